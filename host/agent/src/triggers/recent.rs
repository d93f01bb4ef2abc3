//! What is remembered of the last few throwables, without keeping them alive.
//!
//! They are not hashed, since an identity hash would shift the ones that the application sees.

use parking_lot::Mutex;
use stackglot_jvm::{Env, NewThrowable, Object, Weak};
use stackglot_pipeline::PendingLocals;
use std::collections::VecDeque;
use std::sync::Arc;

/// The last captures that have locals.
pub(crate) static LOCALS: Recent<PendingLocals> = Recent::new(64, usize::MAX);

/// What is looked for is usually among so many of the newest.
const NEWEST: usize = 16;

/// A hash of its class, its bytes, and the throwable with its value.
type Entry<V> = (u32, usize, Arc<(Weak, V)>);

pub(crate) struct Recent<V> {
    /// Newest first, and the sum of their bytes.
    entries: Mutex<(VecDeque<Entry<V>>, usize)>,
    max_count: usize,
    max_bytes: usize,
}

impl<V> Recent<V> {
    pub(super) const fn new(max_count: usize, max_bytes: usize) -> Self {
        Self { entries: Mutex::new((VecDeque::new(), 0)), max_count, max_bytes }
    }

    pub(super) fn keep(&self, throwable: &NewThrowable<'_>, value: V, bytes: usize) {
        self.keep_by(throwable, throwable.object(), value, bytes);
    }

    /// It will be found by `key`, which is the throwable or an object that it carries.
    pub(super) fn keep_by(
        &self,
        throwable: &NewThrowable<'_>,
        key: Object<'_>,
        value: V,
        bytes: usize,
    ) {
        let Some(weak) = Weak::new(throwable.current.env, key) else { return };
        let mut guard = self.entries.lock();
        let (entries, total) = &mut *guard;
        entries.push_front((throwable.class_hash(), bytes, Arc::new((weak, value))));
        *total += bytes;
        let oldest = std::iter::from_fn(|| {
            let is_full = entries.len() > self.max_count || *total > self.max_bytes;
            is_full.then(|| entries.pop_back())?.inspect(|(_, bytes, _)| *total -= bytes)
        });
        let oldest: Vec<_> = oldest.collect();
        // One may be the last to hold a plugin, which is slow to free.
        drop(guard);
        drop(oldest);
    }

    pub(super) fn of(&self, throwable: &NewThrowable<'_>) -> Option<Arc<(Weak, V)>> {
        self.find(throwable.current.env, throwable.object(), Some(throwable.class_hash()))
    }

    /// `class` is the throwable's class hash, if that is known.
    pub(crate) fn find(
        &self,
        env: Env<'_>,
        throwable: Object<'_>,
        class: Option<u32>,
    ) -> Option<Arc<(Weak, V)>> {
        [NEWEST, usize::MAX].into_iter().find_map(|count| {
            let entries = self.entries.lock();
            let alike =
                entries.0.iter().filter(|(own, ..)| class.is_none_or(|class| class == *own));
            let alike: Vec<_> = alike.take(count).map(|(.., entry)| entry.clone()).collect();
            // Comparing calls the JVM.
            drop(entries);
            alike.into_iter().find(|entry| entry.0.refers_to(env, throwable))
        })
    }
}
