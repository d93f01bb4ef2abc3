//! The threads' perf events, as a signal handler finds and varies them.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use stackglot_threads::system;
use std::ffi::c_int;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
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
pub(crate) struct Vacancy(&'static Slot);

/// A counter that handlers can find until this is dropped.
pub(crate) struct Listed {
    slot: &'static Slot,
    owner: u64,
    _counter: Counter,
}

impl Vacancy {
    pub(crate) fn find() -> Option<Self> {
        SLOTS.iter().find(|slot| slot.owner.load(Ordering::Acquire) == 0).map(Self)
    }

    pub(crate) fn fill(self, counter: Counter, seat: usize, interval: u64) -> Listed {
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
pub(crate) fn on_signal(descriptor: c_int) -> Option<usize> {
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

/// Like a timer, but exact, and silent while the thread is in the kernel: a perf event.
pub(crate) struct Counter(OwnedFd);

impl Counter {
    pub(crate) fn new(kernel_id: i32, period: u64) -> std::io::Result<Self> {
        const SOFTWARE: u64 = 1;
        const TASK_CLOCK: u64 = 1;
        const EXCLUDE_KERNEL: u64 = 1 << 5;
        const CLOSE_ON_EXEC: u64 = 8;
        // The first version of `perf_event_attr`.
        let attributes: [u64; 8] =
            [SOFTWARE | 64 << 32, TASK_CLOCK, period, 0, 0, EXCLUDE_KERNEL, 0, 0];
        // SAFETY: the call reads as many bytes as the struct states, and gives a new descriptor.
        unsafe {
            match libc::syscall(
                libc::SYS_perf_event_open,
                &raw const attributes,
                kernel_id,
                -1,
                -1,
                CLOSE_ON_EXEC,
            ) {
                ..0 => Err(std::io::Error::last_os_error()),
                descriptor => Ok(Self(OwnedFd::from_raw_fd(descriptor as c_int))),
            }
        }
    }

    pub(crate) fn descriptor(&self) -> c_int {
        self.0.as_raw_fd()
    }

    /// Has the counter with this descriptor begin a period of this length.
    pub(crate) fn restart(descriptor: c_int, period: u64) {
        const SET_PERIOD: libc::c_ulong = 0x4008_2404;
        // SAFETY: the call reads one integer.
        unsafe { libc::ioctl(descriptor, SET_PERIOD, &raw const period) };
    }

    /// Says whether the thread will get signals.
    pub(crate) fn aim(&self, kernel_id: i32, signal: c_int) -> bool {
        const SET_SIGNAL: c_int = 10;
        const SET_OWNER: c_int = 15;
        const A_THREAD: c_int = 0;
        let (descriptor, owner) = (self.descriptor(), [A_THREAD, kernel_id]);
        // SAFETY: the descriptor is this value's own, and the second call reads two integers.
        unsafe {
            libc::fcntl(descriptor, SET_SIGNAL, signal) == 0
                && libc::fcntl(descriptor, SET_OWNER, &raw const owner) == 0
                && libc::fcntl(descriptor, libc::F_SETFL, libc::O_ASYNC) == 0
        }
    }
}
