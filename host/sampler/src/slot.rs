//! What the signal handler knows of each sampled thread.

use stackglot_threads::os::Futex;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize};

pub(crate) const MAX_THREADS: usize = 1 << 15;

/// One thread's state. Its timers' signals carry its place in [`SLOTS`].
#[derive(bytemuck::Zeroable)]
pub(crate) struct ThreadSlot {
    /// The `JavaThread`, or 0.
    pub(crate) address: AtomicUsize,
    /// Nanoseconds of `wall` time that its next sample stands for.
    pub(crate) pending_wall: AtomicU64,
    /// Intervals of CPU time that it stands for, beside its own.
    pub(crate) pending_intervals: AtomicU64,
    /// Nanoseconds of CPU time that its samples so far stand for.
    pub(crate) sampled_cpu: AtomicU64,
    /// Its CPU time when sampling began.
    pub(crate) first_seen: AtomicU64,
    /// By how many nanoseconds its timer has been moved in all.
    pub(crate) jitter: AtomicI64,
    /// For a new thread: its CPU time until which a tick still finds a sample due from before it began. Or 0.
    pub(crate) due_until: AtomicU64,
    /// When the next may be taken, in nanoseconds of the monotonic clock.
    pub(crate) throttled_until: AtomicU64,
    /// Rises when the thread begins to wait for the sampler, and again when that is over.
    pub(crate) wait_sequence: Futex,
    pub(crate) is_carrier: AtomicBool,
    pub(crate) wants_perf_event: AtomicBool,
    pub(crate) has_perf_event: AtomicBool,
    /// It is not about to get a perf event, so nothing but its handler sets its timer.
    pub(crate) has_only_a_timer: AtomicBool,
    /// Its name has been seen to change.
    pub(crate) is_renamed: AtomicBool,
    /// Its last sample has been put off until generational ZGC has brought its frames up to date.
    pub(crate) is_put_off: AtomicBool,
}

pub(crate) static SLOTS: [ThreadSlot; MAX_THREADS] = bytemuck::zeroed();

impl ThreadSlot {
    /// Ends the wait with this number, and says whether it was still under way.
    pub(crate) fn end_wait(&self, wait: u32) -> bool {
        self.wait_sequence.compare_and_set(wait, wait.wrapping_add(1))
    }
}
