//! The threads' perf events, as a signal handler finds and varies them.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use super::system::{self, Counter};
use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering};

/// Each takes a file descriptor.
const MAX_COUNTERS: usize = 256;
/// Set while a handler uses the descriptor, which must not be closed and given to the application.
const IN_USE: u64 = 1 << 31;
/// A period is kept for this many samples: a new one loses the time since the signal was due.
const RUN: u64 = 8;

struct Slot {
    /// A descriptor plus one in the high half, and its seat's number in the low. Or 0.
    owner: AtomicU64,
    /// The mean of its periods, in nanoseconds.
    interval: AtomicU64,
    /// What the last period added by chance. The next one takes it back, so that totals stay true.
    extra: AtomicU64,
    signals: AtomicU64,
}

static SLOTS: [Slot; MAX_COUNTERS] = [const {
    Slot {
        owner: AtomicU64::new(0),
        interval: AtomicU64::new(0),
        extra: AtomicU64::new(0),
        signals: AtomicU64::new(0),
    }
}; MAX_COUNTERS];

/// A place for a counter. Only one thread may look for these.
pub(super) struct Vacancy(&'static Slot);

/// A counter that handlers can find until this is dropped.
pub(super) struct Listed {
    slot: &'static Slot,
    owner: u64,
    _counter: Counter,
}

impl Vacancy {
    pub(super) fn find() -> Option<Self> {
        SLOTS.iter().find(|slot| slot.owner.load(Ordering::Acquire) == 0).map(Self)
    }

    pub(super) fn fill(self, counter: Counter, seat: usize, interval: u64) -> Listed {
        let owner = (counter.descriptor() as u64 + 1) << 32 | seat as u64;
        self.0.interval.store(interval, Ordering::Relaxed);
        self.0.extra.store(max_extra(interval) / 2, Ordering::Relaxed);
        self.0.owner.store(owner, Ordering::Release);
        Listed { slot: self.0, owner, _counter: counter }
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        while !self.slot.change(self.owner, 0) {
            std::thread::yield_now();
        }
    }
}

/// With much less, a program that paces itself by the clock still falls into step.
fn max_extra(interval: u64) -> u64 {
    interval / 4 * 3
}

impl Slot {
    fn draw_period(&self) -> u64 {
        let interval = self.interval.load(Ordering::Relaxed);
        let chance = system::now().wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let extra = ((u128::from(chance) * u128::from(max_extra(interval))) >> 64) as u64;
        interval - self.extra.swap(extra, Ordering::Relaxed) + extra
    }

    fn change(&self, from: u64, to: u64) -> bool {
        self.owner.compare_exchange(from, to, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}

/// Gives the seat whose counter has this descriptor, and at times draws it a new period. A fixed one
/// falls into step with a program that has a rhythm, and favours some part of it.
pub(super) fn on_signal(descriptor: c_int) -> Option<usize> {
    let (slot, owner) = SLOTS
        .iter()
        .map(|slot| (slot, slot.owner.load(Ordering::Acquire) & !IN_USE))
        .find(|(_, owner)| owner >> 32 == descriptor as u64 + 1)?;
    if slot.signals.fetch_add(1, Ordering::Relaxed) % RUN == 0 && slot.change(owner, owner | IN_USE)
    {
        Counter::restart(descriptor, slot.draw_period());
        slot.owner.store(owner, Ordering::Release);
    }
    Some(owner as u32 as usize)
}
