//! Follows a method's control flow: backwards for what a slot holds, forwards for whether it is live.
//!
//! Every function gives `None` once the budget is spent.

use crate::Kind;
use crate::class_file::Method;
use crate::instruction::{self, Access, Instruction};

/// Steps for one answer: some tens of milliseconds.
const BUDGET: usize = 8_000_000;

/// What an edge to a handler costs. It takes memory too, and there can be very many.
const HANDLER_EDGE_STEPS: usize = 16;

#[derive(Clone, Copy)]
struct Edge {
    /// The index of the instruction at the other end.
    other: usize,
    /// An instruction that throws has not had its effect.
    is_thrown: bool,
}

pub(crate) struct Flow {
    instructions: Vec<Instruction>,
    successors: Vec<Vec<Edge>>,
    predecessors: Vec<Vec<Edge>>,
    budget: usize,
}

impl Flow {
    pub fn of(method: &Method<'_>) -> Option<Self> {
        let instructions = instruction::decode(method.code)?;
        let count = instructions.len();
        let edges = vec![Vec::new(); count];
        let mut flow =
            Self { instructions, successors: edges.clone(), predecessors: edges, budget: BUDGET };
        for from in 0..count {
            for target in std::mem::take(&mut flow.instructions[from].targets) {
                flow.link(from, target, false)?;
            }
            flow.spend(method.handlers.len())?;
            let offset = flow.instructions[from].offset;
            for handler in method.handlers.iter().filter(|it| it.range.contains(&offset)) {
                flow.spend(HANDLER_EDGE_STEPS)?;
                flow.link(from, handler.target, true)?;
                if handler.catches_all {
                    break;
                }
            }
        }
        Some(flow)
    }

    fn link(&mut self, from: usize, target: usize, is_thrown: bool) -> Option<()> {
        let to = self.index_of(target)?;
        self.successors[from].push(Edge { other: to, is_thrown });
        self.predecessors[to].push(Edge { other: from, is_thrown });
        Some(())
    }

    pub fn index_of(&self, offset: usize) -> Option<usize> {
        self.instructions.binary_search_by_key(&offset, |instruction| instruction.offset).ok()
    }

    pub fn is_call(&self, index: usize) -> bool {
        self.instructions[index].is_call
    }

    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(steps)?;
        Some(())
    }

    /// The kind that `slot` holds before instruction `here`, if every path agrees on one.
    pub fn held(&mut self, here: usize, slot: u16, on_entry: Option<Kind>) -> Option<Option<Kind>> {
        let mut search = self.search_from(here)?;
        let (mut held, mut passed_a_store_above) = (None, false);
        let mut agrees = |kind: Option<Kind>| kind.is_some_and(|it| *held.get_or_insert(it) == it);
        while let Some(index) = search.pending.pop() {
            self.spend(1 + self.predecessors[index].len())?;
            if index == 0 && !agrees(on_entry) {
                return Some(None);
            }
            for edge in &self.predecessors[index] {
                match self.instructions[edge.other].access.filter(|_| !edge.is_thrown) {
                    Some(Access::Store(to, kind)) if to == slot => {
                        if !agrees(Some(kind)) {
                            return Some(None);
                        }
                    }
                    // A long or double next door covers this slot.
                    Some(Access::Store(to, kind)) if kind.slots() == 2 && follows(slot, to) => {
                        return Some(None);
                    }
                    Some(Access::Store(to, _)) if follows(to, slot) => {
                        passed_a_store_above = true;
                        search.visit(edge.other);
                    }
                    _ => search.visit(edge.other),
                }
            }
        }
        // A store to its second half destroys a long or double.
        Some(held.filter(|kind| kind.slots() == 1 || !passed_a_store_above))
    }

    /// Whether some path from `here` reads `slot` before it writes it.
    pub fn is_live(&mut self, here: usize, slot: u16) -> Option<bool> {
        let mut search = self.search_from(here)?;
        while let Some(index) = search.pending.pop() {
            self.spend(1 + self.successors[index].len())?;
            let is_written = match self.instructions[index].access {
                Some(Access::Load(from)) if from == slot => return Some(true),
                Some(Access::Store(to, kind)) => {
                    to == slot || (kind.slots() == 2 && follows(slot, to))
                }
                _ => false,
            };
            for edge in self.successors[index].iter().filter(|it| it.is_thrown || !is_written) {
                search.visit(edge.other);
            }
        }
        Some(false)
    }

    fn search_from(&mut self, start: usize) -> Option<Search> {
        let count = self.instructions.len();
        self.spend(1 + count / 64)?;
        let mut search = Search { seen: vec![false; count], pending: Vec::new() };
        search.visit(start);
        Some(search)
    }
}

fn follows(slot: u16, other: u16) -> bool {
    slot.checked_sub(1) == Some(other)
}

/// Visits each instruction at most once.
struct Search {
    seen: Vec<bool>,
    pending: Vec<usize>,
}

impl Search {
    fn visit(&mut self, index: usize) {
        if !std::mem::replace(&mut self.seen[index], true) {
            self.pending.push(index);
        }
    }
}
