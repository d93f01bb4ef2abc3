//! Perf events, which signal a thread like a CPU timer, but exactly, and not while it is in the kernel.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use stackglot_threads::os;
use std::ffi::c_int;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};

/// Each takes a file descriptor.
const MAX_EVENTS: usize = 256;
/// Set while a handler uses the descriptor, which must not be closed and given to the application.
const IN_USE: u64 = 1 << 31;
/// A period is kept for this many samples: a new one loses the time since the signal was due.
const SAMPLES_PER_PERIOD: u64 = 8;

/// A perf event, as a signal handler finds it.
#[derive(bytemuck::Zeroable)]
struct Entry {
    /// A descriptor plus one in the high half, and its thread's slot in the low. Or 0.
    owner: AtomicU64,
    /// The mean of its periods, in nanoseconds.
    interval: AtomicU64,
    /// What the last period added by chance. The next one takes it back, so that totals stay true.
    jitter: AtomicU64,
    signals: AtomicU64,
}

static ENTRIES: [Entry; MAX_EVENTS] = bytemuck::zeroed();

/// One thread's task clock.
pub(crate) struct PerfEvent {
    descriptor: OwnedFd,
    interval: u64,
}

/// A perf event that handlers can find until this is dropped.
pub(crate) struct Registered {
    entry: &'static Entry,
    owner: u64,
    _event: PerfEvent,
}

impl PerfEvent {
    pub(crate) fn open(kernel_id: i32, interval: u64) -> std::io::Result<Self> {
        let mut attr = perf_event_attr::default();
        (attr.size, attr.type_) = (sys::PERF_ATTR_SIZE_VER0, sys::PERF_TYPE_SOFTWARE);
        (attr.config, attr.sample_period) = (sys::PERF_COUNT_SW_TASK_CLOCK.into(), interval);
        attr.set_exclude_kernel(1);
        let flags = sys::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: the call reads no more bytes than the struct has, and gives a new descriptor.
        unsafe {
            match perf_event_open_sys::perf_event_open(&mut attr, kernel_id, -1, -1, flags) {
                ..0 => Err(std::io::Error::last_os_error()),
                raw => Ok(Self { descriptor: OwnedFd::from_raw_fd(raw), interval }),
            }
        }
    }

    /// Has it signal the thread in this slot. Only one thread may call this.
    pub(crate) fn register(self, slot: usize, kernel_id: i32, signal: c_int) -> Option<Registered> {
        const F_SETSIG: c_int = 10;
        const F_SETOWN_EX: c_int = 15;
        const F_OWNER_TID: c_int = 0;
        let entry = ENTRIES.iter().find(|entry| entry.owner.load(Ordering::Acquire) == 0)?;
        let (descriptor, thread) = (self.descriptor.as_raw_fd(), [F_OWNER_TID, kernel_id]);
        // SAFETY: the descriptor is this value's own, and the second call reads two integers.
        let sends_signals = unsafe {
            libc::fcntl(descriptor, F_SETSIG, signal) == 0
                && libc::fcntl(descriptor, F_SETOWN_EX, &raw const thread) == 0
                && libc::fcntl(descriptor, libc::F_SETFL, libc::O_ASYNC) == 0
        };
        let owner = sends_signals.then_some((descriptor as u64 + 1) << 32 | slot as u64)?;
        entry.set_interval(self.interval);
        entry.owner.store(owner, Ordering::Release);
        Some(Registered { entry, owner, _event: self })
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        while !self.entry.change_owner(self.owner, 0) {
            std::thread::yield_now();
        }
    }
}

/// With much less, a program that paces itself by the clock still falls into step.
fn max_jitter(interval: u64) -> u64 {
    interval / 4 * 3
}

impl Entry {
    fn set_interval(&self, interval: u64) {
        self.interval.store(interval, Ordering::Relaxed);
        self.jitter.store(max_jitter(interval) / 2, Ordering::Relaxed);
    }

    fn next_period(&self, seed: u64) -> u64 {
        let interval = self.interval.load(Ordering::Relaxed);
        let random = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let jitter = ((u128::from(random) * u128::from(max_jitter(interval))) >> 64) as u64;
        interval - self.jitter.swap(jitter, Ordering::Relaxed) + jitter
    }

    fn change_owner(&self, from: u64, to: u64) -> bool {
        self.owner.compare_exchange(from, to, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}

/// Gives the slot of the thread whose perf event has this descriptor, and at times sets a new period. A fixed
/// one falls into step with a periodic program, and favours some part of it.
pub(crate) fn on_signal(descriptor: c_int) -> Option<usize> {
    let (entry, owner) = ENTRIES
        .iter()
        .map(|entry| (entry, entry.owner.load(Ordering::Acquire) & !IN_USE))
        .find(|(_, owner)| owner >> 32 == descriptor as u64 + 1)?;
    if entry.signals.fetch_add(1, Ordering::Relaxed) % SAMPLES_PER_PERIOD == 0
        && entry.change_owner(owner, owner | IN_USE)
    {
        let period = entry.next_period(os::now());
        // SAFETY: the descriptor stays open while it is in use, and the call reads one integer.
        unsafe { libc::ioctl(descriptor, sys::PERIOD.into(), &raw const period) };
        entry.owner.store(owner, Ordering::Release);
    }
    Some(owner as u32 as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_vary_widely_and_their_sum_does_not_drift() {
        const INTERVAL: u64 = 10_000_000;
        let [.., entry] = &ENTRIES;
        entry.set_interval(INTERVAL);
        let (mut sum, mut shortest, mut longest) = (0, u64::MAX, 0);
        for count in 1..=10_000 {
            let period = entry.next_period(sum);
            (sum, shortest, longest) = (sum + period, shortest.min(period), longest.max(period));
            assert!(sum.abs_diff(count * INTERVAL) < INTERVAL / 2, "after {count} periods");
        }
        assert!((INTERVAL / 4..INTERVAL / 2).contains(&shortest) && longest > INTERVAL / 2 * 3);
    }
}
