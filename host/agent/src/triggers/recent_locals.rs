//! The last captures that have locals, by their throwables.

use parking_lot::Mutex;
use stackglot_jvm::{Env, Object, Weak};
use stackglot_pipeline::PendingLocals;
use std::collections::VecDeque;
use std::sync::Arc;

const KEPT: usize = 64;

type Entry = Arc<(Weak, PendingLocals)>;

/// Newest first.
static RECENT: Mutex<VecDeque<Entry>> = Mutex::new(VecDeque::new());

pub(crate) fn keep(throwable: Weak, locals: PendingLocals) {
    let mut recent = RECENT.lock();
    recent.push_front(Arc::new((throwable, locals)));
    let oldest = (recent.len() > KEPT).then(|| recent.pop_back());
    // It may be the last to hold a plugin, which is slow to free.
    drop(recent);
    drop(oldest);
}

/// Comparing calls the JVM, so it runs with no lock held.
pub(crate) fn find(env: Env<'_>, throwable: Object<'_>) -> Option<Entry> {
    let recent = RECENT.lock().clone();
    recent.into_iter().find(|entry| entry.0.refers_to(env, throwable))
}
