//! Remembers the host's answers, within a bound, so that the steady state makes no host calls.

use foldhash::fast::FixedState;
use std::cell::RefCell;
use std::collections::HashMap;

/// Small enough that all of an instance's caches stay far below the default memory limit.
const MAX_ENTRIES: usize = 7000;

/// A map that starts again when it is full.
pub(crate) struct Cache<T>(RefCell<HashMap<u64, T, FixedState>>);

impl<T> Cache<T> {
    pub(crate) const fn new() -> Self {
        Self(RefCell::new(HashMap::with_hasher(FixedState::with_seed(0))))
    }

    pub(crate) fn find<R>(&self, key: u64, read: impl FnOnce(&T) -> Option<R>) -> Option<R> {
        self.0.borrow().get(&key).and_then(read)
    }

    pub(crate) fn insert(&self, key: u64, value: T) {
        let mut entries = self.0.borrow_mut();
        if entries.len() >= MAX_ENTRIES {
            entries.clear();
        }
        entries.insert(key, value);
    }

    pub(crate) fn get_or_ask(&self, key: u64, ask: impl FnOnce() -> T) -> T
    where
        T: Clone,
    {
        self.find(key, |value| Some(value.clone())).unwrap_or_else(|| {
            let value = ask();
            self.insert(key, value.clone());
            value
        })
    }
}
