//! Follows a method's control flow: backwards for what a slot holds, forwards for whether it is live.
//!
//! Every function gives `None` once the budget is spent.

use crate::{Access, Code, Instruction, Kind, instructions};

/// Steps for one answer: some tens of milliseconds.
const BUDGET: usize = 8_000_000;

/// What an edge to a handler costs. It takes memory too, and there can be very many.
const HANDLER_EDGE_STEPS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Edge {
    /// The index of the instruction at the other end.
    pub other: usize,
    /// An instruction that throws has not had its effect.
    pub is_thrown: bool,
}

pub(super) struct Flow<'a> {
    pub instructions: Vec<Instruction<'a>>,
    pub successors: Vec<Vec<Edge>>,
    pub predecessors: Vec<Vec<Edge>>,
    budget: usize,
}

impl<'a> Flow<'a> {
    pub fn of(code: &Code<'a>) -> Option<Self> {
        let instructions: Vec<_> = instructions(code.bytes).collect();
        instructions.last().filter(|last| last.end() == code.bytes.len())?;
        let count = instructions.len();
        let edges = vec![Vec::new(); count];
        let mut flow =
            Self { instructions, successors: edges.clone(), predecessors: edges, budget: BUDGET };
        let mut targets = Vec::new();
        for from in 0..count {
            let instruction = flow.instructions[from];
            instruction.successors(|target| targets.push(target))?;
            for target in targets.drain(..) {
                flow.link(from, target, false)?;
            }
            flow.spend(code.handlers.len())?;
            for handler in
                code.handlers.iter().filter(|it| (it.start..it.end).contains(&instruction.bci))
            {
                flow.spend(HANDLER_EDGE_STEPS)?;
                flow.link(from, handler.target, true)?;
                if handler.catch_type == 0 {
                    break;
                }
            }
        }
        Some(flow)
    }

    fn link(&mut self, from: usize, target: u16, is_thrown: bool) -> Option<()> {
        let to = self.index_of(target)?;
        self.successors[from].push(Edge { other: to, is_thrown });
        self.predecessors[to].push(Edge { other: from, is_thrown });
        Some(())
    }

    pub fn index_of(&self, bci: u16) -> Option<usize> {
        self.instructions.binary_search_by_key(&bci, |instruction| instruction.bci).ok()
    }

    pub fn is_call(&self, index: usize) -> bool {
        self.instructions[index].is_call()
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
                match self.instructions[edge.other].access().filter(|_| !edge.is_thrown) {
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
            let is_written = match self.instructions[index].access() {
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
