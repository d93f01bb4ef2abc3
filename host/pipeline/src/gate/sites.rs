//! A fixed amount of state for each of the sites seen lately.

use std::sync::atomic::{AtomicU64, Ordering};

const SLOTS: usize = 4096;
const PROBES: usize = 8;

/// State that can be handed to another site.
pub(super) trait SiteState: Default {
    fn reset(&self);
}

pub(super) struct Sites<T> {
    slots: Box<[(AtomicU64, T)]>,
    evictions: AtomicU64,
}

impl<T: SiteState> Sites<T> {
    pub(super) fn new() -> Self {
        Self {
            slots: (0..SLOTS).map(|_| Default::default()).collect(),
            evictions: AtomicU64::new(0),
        }
    }

    /// `site` is a hash. When its neighbourhood is full, one of the others is forgotten.
    #[inline]
    pub(super) fn get(&self, site: u64) -> &T {
        let key = site.max(1);
        let slot = |probe: usize| &self.slots[(key as usize).wrapping_add(probe) % SLOTS];
        for (owner, state) in (0..PROBES).map(slot) {
            let mut found = owner.load(Ordering::Relaxed);
            if found == 0 {
                let claim = owner.compare_exchange(0, key, Ordering::Relaxed, Ordering::Relaxed);
                found = claim.err().unwrap_or(key);
            }
            if found == key {
                return state;
            }
        }
        let (owner, state) = slot(self.evictions.fetch_add(1, Ordering::Relaxed) as usize % PROBES);
        owner.store(key, Ordering::Relaxed);
        state.reset();
        state
    }
}
