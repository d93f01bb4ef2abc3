//! Finds the runs of the interpreter that are in progress. A run is one `interpretLoop` among the
//! JVM's frames, and a chain of calls on the heap.
//!
//! The context lists dead runs too. Up to 1.8, a `yield` leaves the loop without taking its entry
//! off the list, so every later exit takes off the wrong one. In 1.9, a frame that a tail call has
//! replaced can stay linked as if it were an outer run.

use crate::bytecode::{self, Series};
use stackglot_sdk::Value;

/// The reads of the fields in which an `ObjArray` keeps its first elements.
const OLDEST: [&str; 5] = ["old5", "old4", "old3", "old2", "old1"];

/// What a context lists, newest first. Each entry is the innermost frame of some run.
pub(crate) struct Entries<'a> {
    list: Vec<Value<'a>>,
    series: Series,
    /// There are older ones, which were not copied.
    is_cut: bool,
}

impl<'a> Entries<'a> {
    /// `None` if the context's fields are unknown.
    pub(crate) fn read(context: Value<'a>) -> Option<Self> {
        let (current, outer) = (context.get("current"), context.get("outer"));
        let mut entries = Self { list: Vec::new(), series: Series::V1_7, is_cut: false };
        if current.is_null() {
            return Some(entries);
        }
        entries.add_all(current);
        if entries.list.first()?.get("linked").int().is_some() {
            entries.series = Series::V1_9;
        } else if let Some(size) = outer.get("count").int() {
            let size = usize::try_from(size).ok()?;
            if size > OLDEST.len() {
                entries.add_all(outer.get("data"));
            }
            OLDEST.iter().take(size).rev().for_each(|field| entries.add(outer.get(field)));
        } else if !outer.is_null() {
            outer.get("deque").items().next()?;
            entries.series = Series::V1_8;
            entries.add_all(outer.get("deque"));
        }
        Some(entries)
    }

    fn add_all(&mut self, list: Value<'a>) {
        list.items().filter(|entry| !entry.is_null()).for_each(|entry| self.add(entry));
        self.is_cut |= list.is_cut() || list.is_missing();
    }

    fn add(&mut self, entry: Value<'a>) {
        // Once the copy has reached its limit, fields are missing.
        let calls = entry.get("calls");
        self.is_cut |= calls.items().next().is_none();
        if !self.is_cut {
            self.list.push(entry);
        }
        // Without its outermost frame, a run cannot be told from those that follow.
        self.is_cut |= calls.is_cut();
    }

    /// Whether this is a Rhino that links its runs.
    pub(crate) fn is_linked(&self) -> bool {
        self.series == Series::V1_9
    }

    /// Whether some run may be in progress.
    pub(crate) fn is_busy(&self) -> bool {
        self.is_cut || self.list.iter().any(|&entry| !self.series.has_ended(entry))
    }

    /// The runs of the thread's `loops` loops, or of as many as were copied; `None` if it is not
    /// certain which they are.
    pub(crate) fn running(self, loops: usize) -> Option<Vec<Value<'a>>> {
        if loops == 1 && self.list.len() == 1 && !self.is_cut {
            return Some(self.list);
        }
        let roots: Vec<Root> = self.list.iter().map(|&entry| Root::of(entry)).collect();
        let is_repeat = |index: usize| roots[..index].contains(&roots[index]);
        let is_live = |&index: &usize| {
            let entry = self.list[index];
            if self.is_linked() {
                return index == 0 || !self.series.has_ended(entry);
            }
            // Of the entries that share a root, the newest says where that run is.
            !is_repeat(index)
                && !self.series.has_ended(entry)
                && entry.get("frozen").bool() != Some(true)
                && !was_outlived(&roots[..index], &roots[index + 1..])
        };
        let live: Vec<_> = (0..roots.len()).filter(is_live).map(|index| self.list[index]).collect();

        // A run that an exception has ended has no mark, and only the count gives it away. So a
        // list that has leaked is of no use unless it is whole.
        let is_certain = if self.is_cut {
            live.len() <= loops && (self.is_linked() || live.len() == roots.len())
        } else {
            live.len() == loops
        };
        if is_certain {
            return Some(live);
        }
        // Each loop has an entry. So with no more entries than loops, all are live, even a
        // generator that has just marked itself as finished.
        let are_all_live = roots.len() == loops && !(0..loops).any(is_repeat);
        (are_all_live && !self.is_linked() && !self.is_cut).then_some(self.list)
    }
}

/// The outermost frame of a run.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Root {
    id: Option<i64>,
    /// A generator does not: it can be resumed from anywhere.
    runs_once: bool,
}

impl Root {
    fn of(entry: Value) -> Self {
        let calls = entry.get("calls");
        let root = calls.items().last();
        let first_op = root.and_then(|frame| frame.get("code").get("first_op").int());
        let is_function = first_op.is_some_and(|op| !bytecode::starts_generator(op));
        Self {
            id: root.and_then(|frame| frame.get("id").int()),
            runs_once: is_function && !calls.is_cut(),
        }
    }
}

/// Whether an entry lies between two entries of one run, and so began and ended within it.
fn was_outlived(newer: &[Root], older: &[Root]) -> bool {
    newer.iter().any(|root| root.runs_once && older.contains(root))
}
