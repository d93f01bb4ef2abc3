//! What became of each event that a policy matched.

use crossbeam_utils::CachePadded;
use serde::Serialize;
use std::sync::atomic::{AtomicU64, Ordering};

/// A counter that any thread may raise.
#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::SeqCst);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::SeqCst)
    }

    pub(crate) fn take(&self) -> u64 {
        // Most are zero, and a load is cheaper than a swap.
        if self.get() == 0 { 0 } else { self.0.swap(0, Ordering::Relaxed) }
    }
}

/// One policy's counters. They go with its name, through reloads.
#[derive(Default)]
pub(crate) struct Counts {
    /// Matched and skipped in one step, and so counted in neither of those.
    pub(crate) turned_away: Count,
    pub(crate) matched: Count,
    pub(crate) skipped: Count,
    pub(crate) dropped: Count,
    /// The worker raises this one, so it has its own cache line.
    pub(crate) written: CachePadded<Count>,
}

/// One policy's counts. Once nothing is under way, `matched` is the sum of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    /// Events that passed `class`, `thread` and `within`.
    pub matched: u64,
    /// Records that reached all of their sinks.
    pub written: u64,
    /// Events that the decider or the rate turned down.
    pub skipped: u64,
    /// Events lost to a full queue or a failing sink.
    pub dropped: u64,
}

impl Counts {
    /// An event that was skipped or dropped is to have a record after all.
    pub(crate) fn reopen(&self) {
        let Tally { skipped, dropped, .. } = self.tally();
        let count = if skipped == 0 && dropped > 0 { &self.dropped } else { &self.skipped };
        count.add(1_u64.wrapping_neg());
    }

    /// Records that were counted as written have been lost after all.
    pub(crate) fn take_back(&self, lost: u64) {
        let less = |written: u64| Some(written.saturating_sub(lost));
        let before = self.written.0.fetch_update(Ordering::SeqCst, Ordering::SeqCst, less);
        self.dropped.add(lost.min(before.unwrap_or(0)));
    }

    pub(crate) fn tally(&self) -> Tally {
        let (written, skipped, dropped) =
            (self.written.get(), self.skipped.get(), self.dropped.get());
        let turned_away = self.turned_away.get();
        Tally {
            matched: self.matched.get() + turned_away,
            written,
            skipped: skipped.wrapping_add(turned_away).cast_signed().max(0).cast_unsigned(),
            dropped,
        }
    }
}

impl Tally {
    pub(crate) fn under_way(&self) -> u64 {
        self.matched.saturating_sub(self.written + self.skipped + self.dropped)
    }
}
