//! Ends a watcher's wait from another thread.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Stops one [`Watcher`](super::Watcher) for good.
#[derive(Clone, Default)]
pub struct Stopper(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    is_stopped: bool,
    waker: Option<mio::Waker>,
}

impl Stopper {
    /// Ends the watcher's wait, and every later one.
    pub fn stop(&self) {
        let mut state = self.state();
        state.is_stopped = true;
        // Failing that, the watcher notices at its next look.
        state.waker.as_ref().map(mio::Waker::wake);
        self.0.1.notify_all();
    }

    /// Whether [`stop`](Self::stop) has been called.
    pub fn is_stopped(&self) -> bool {
        self.state().is_stopped
    }

    pub(super) fn sleep(&self, limit: Duration) {
        drop(self.0.1.wait_timeout_while(self.state(), limit, |state| !state.is_stopped));
    }

    pub(super) fn also_wake(&self, waker: mio::Waker) {
        self.state().waker = Some(waker);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
