//! What a reader's captures have lacked, and why.

use std::cell::Cell;

const GAPS: &str = "so running threads have no locks, and some may have only their Java frames";
const SPREAD: &str = "a set of stacks may not be from one instant, since this JVM could not safely read \
    them together";

#[derive(Default)]
pub(crate) struct Shortfalls {
    /// Why running threads are not suspended. Later snapshots do not try again.
    pub(crate) cannot_suspend: Cell<Option<&'static str>>,
    /// Whether a capture lacks something for that reason.
    pub(crate) has_gaps: Cell<bool>,
    /// Why locks are missing.
    pub(crate) no_locks: Cell<Option<&'static str>>,
    /// Whether a set may not be from one instant.
    pub(crate) is_spread: Cell<bool>,
}

impl Shortfalls {
    pub(crate) fn messages(&self) -> Vec<String> {
        let gaps = self.cannot_suspend.get().filter(|_| self.has_gaps.get());
        let others = self.no_locks.get().into_iter().chain(self.is_spread.get().then_some(SPREAD));
        gaps.map(|why| format!("{why}, {GAPS}"))
            .into_iter()
            .chain(others.map(str::to_owned))
            .collect()
    }
}
