//! What each slot of a method holds, at every instruction at once.

use super::flow::Flow;
use super::parameters;
use crate::{Access, ClassFile, Kind, access};
use std::ops::Range;

/// Later slots hold nothing that is known.
const SLOTS: usize = u64::BITS as usize;

/// What one slot holds at one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Held {
    /// A long or double takes the next one too.
    pub slot: u16,
    /// As instructions know it.
    pub kind: Kind,
    /// Whether the method may read it again before writing it.
    pub is_live: bool,
    /// Whether it is a parameter that the method never changes.
    pub is_fixed: bool,
}

impl Held {
    /// The place of its value among a frame's slots. A long or double is in the second of its two.
    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.slot) + usize::from(matches!(self.kind, Kind::Long | Kind::Double))
    }
}

/// Looking something up neither allocates nor locks.
#[derive(Debug)]
pub struct SlotTable {
    states: Box<[State]>,
    /// Which of those holds, by bytecode index.
    places: Box<[u16]>,
    fixed: u64,
    /// Every name of a slot, with where it holds: from the class file, and `this`, `argN` and `slotN`.
    pub names: Vec<(String, u16, Range<u32>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct State {
    /// The kind that every path to here agrees on.
    kinds: [Option<Kind>; SLOTS],
    live: u64,
}

fn bit(slot: u16) -> u64 {
    1_u64.checked_shl(slot.into()).unwrap_or(0)
}

impl State {
    fn store(&mut self, slot: u16, kind: Option<Kind>, width: u16) {
        let slot = usize::from(slot);
        if let Some(below) = slot.checked_sub(1).and_then(|below| self.kinds.get_mut(below)) {
            below.take_if(|kind| kind.slots() == 2);
        }
        let mut covered = self.kinds.iter_mut().skip(slot).take(width.into());
        covered.next().into_iter().for_each(|first| *first = kind);
        covered.for_each(|second| *second = None);
    }
}

impl SlotTable {
    /// `None` for a damaged class, or a method without code. Of one with subroutines (`jsr`), or too tangled to
    /// analyse quickly, it knows only the parameters that never change.
    pub fn of(class_file: &[u8], method: &str, descriptor: &str) -> Option<Self> {
        let class = ClassFile::parse(class_file)?;
        let method = class.method(method, descriptor)?;
        let (code, is_static) = (class.code(method)?, method.access & access::STATIC != 0);
        let parameters = parameters(is_static, descriptor, &[])?;
        let mut entry = State { kinds: [None; SLOTS], live: 0 };
        parameters.iter().for_each(|it| entry.store(it.slot, Some(it.kind.stored()), 1));
        let mut unchanged = entry;
        for instruction in crate::instructions(code.bytes) {
            match instruction.access() {
                Some(Access::Store(slot, kind)) => unchanged.store(slot, None, kind.slots()),
                _ => instruction
                    .incremented()
                    .into_iter()
                    .for_each(|it| unchanged.store(it, None, 1)),
            }
        }
        let fixed =
            (0..).zip(unchanged.kinds).fold(0, |all, (at, it)| all | it.map_or(0, |_| bit(at)));

        let declared = code.variables.iter().filter(|it| usize::from(it.slot) < SLOTS).map(|it| {
            let start = u32::from(it.start);
            (it.name.decode().into_owned(), it.slot, start..start + u32::from(it.length))
        });
        let numbered = (0..code.max_locals.min(SLOTS as u16)).map(|at| (format!("slot{at}"), at));
        let everywhere = parameters.into_iter().map(|it| (it.name, it.slot)).chain(numbered);
        let names = declared.chain(everywhere.map(|(name, slot)| (name, slot, 0..u32::MAX)));
        let states = Flow::of(&code).and_then(|flow| analyse(flow, entry));
        let states = states.unwrap_or([(0, unchanged)].into());
        let place = |bci| states.partition_point(|it| usize::from(it.0) <= bci).saturating_sub(1);
        let places = (0..code.bytes.len()).map(|bci| place(bci) as u16).collect();
        let states = states.iter().map(|(_, state)| *state).collect();
        Some(Self { states, places, fixed, names: names.collect() })
    }

    /// What a frame that is stopped in the instruction at `bci` has in this slot.
    #[inline]
    pub fn held(&self, bci: u16, slot: u16) -> Option<Held> {
        let place = *self.places.get(usize::from(bci))?;
        let State { kinds, live } = self.states.get(usize::from(place))?;
        let kind = (*kinds.get(usize::from(slot))?)?;
        Some(Held {
            slot,
            kind,
            is_live: live & bit(slot) != 0,
            is_fixed: self.fixed & bit(slot) != 0,
        })
    }

    /// The same for every slot that holds something.
    pub fn all_held(&self, bci: u16) -> impl Iterator<Item = Held> {
        (0..SLOTS as u16).filter_map(move |slot| self.held(bci, slot))
    }
}

/// Forwards for the kinds, and backwards for what is live. Each state holds from its bytecode index up to the next one's.
fn analyse(mut flow: Flow<'_>, entry: State) -> Option<Box<[(u16, State)]>> {
    let count = flow.instructions.len();
    let (mut states, mut pending) = (vec![None; count], vec![0]);
    states[0] = Some(entry);
    while let Some(index) = pending.pop() {
        flow.spend(4 * (1 + flow.successors[index].len()))?;
        let before: State = states[index]?;
        let mut after = before;
        if let Some(Access::Store(slot, kind)) = flow.instructions[index].access() {
            after.store(slot, Some(kind), kind.slots());
        }
        for edge in &flow.successors[index] {
            let (mut merged, known) =
                (if edge.is_thrown { before } else { after }, states[edge.other]);
            for (kind, other) in merged.kinds.iter_mut().zip(known.iter().flat_map(|it| it.kinds)) {
                kind.take_if(|kind| Some(*kind) != other);
            }
            if states[edge.other].replace(merged) != Some(merged) {
                pending.push(edge.other);
            }
        }
    }

    let mut live = vec![0; count];
    pending.extend(0..count);
    while let Some(index) = pending.pop() {
        flow.spend(1 + flow.successors[index].len())?;
        let (read, written) = match flow.instructions[index].access() {
            Some(Access::Load(slot)) => (bit(slot), 0),
            Some(Access::Store(slot, _)) => (0, bit(slot)),
            None => (0, 0),
        };
        let later = flow.successors[index].iter();
        let now = later
            .fold(read, |all, it| all | live[it.other] & !(if it.is_thrown { 0 } else { written }));
        if std::mem::replace(&mut live[index], now) != now {
            pending.extend(flow.predecessors[index].iter().map(|edge| edge.other));
        }
    }

    let mut table = Vec::from_iter((0..count).map(|index| {
        let mut state = states[index].unwrap_or(State { kinds: [None; SLOTS], live: 0 });
        // A thread can be stopped halfway through a store.
        if let Some(Access::Store(slot, kind)) = flow.instructions[index].access() {
            state.store(slot, None, kind.slots());
        }
        (flow.instructions[index].bci, State { live: live[index], ..state })
    }));
    table.dedup_by_key(|(_, state)| *state);
    Some(table.into())
}
