//! Keeps the agent from reporting what it causes itself, and its panics from reaching the JVM.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    static IS_IN_AGENT: Cell<bool> = const { Cell::new(false) };
}

/// While one exists, this thread's events are the agent's own, and go unreported.
pub(crate) struct ReentrancyGuard {
    /// Whether another one exists already.
    pub(crate) is_nested: bool,
}

impl ReentrancyGuard {
    #[inline]
    pub(crate) fn enter() -> Self {
        Self { is_nested: IS_IN_AGENT.replace(true) }
    }
}

impl Drop for ReentrancyGuard {
    #[inline]
    fn drop(&mut self) {
        IS_IN_AGENT.set(self.is_nested);
    }
}

/// `None` after a panic, which the panic hook has reported.
#[inline]
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
