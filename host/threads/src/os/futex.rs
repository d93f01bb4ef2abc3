use super::clock::timespec;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

/// A number that threads can wait on, even in a signal handler.
pub struct Futex(AtomicU32);

impl Futex {
    /// With this value.
    pub const fn new(value: u32) -> Self {
        Self(AtomicU32::new(value))
    }

    /// Its value.
    pub fn get(&self) -> u32 {
        self.0.load(Ordering::Acquire)
    }

    /// Sets it, and wakes those that wait.
    pub fn set(&self, value: u32) {
        self.0.store(value, Ordering::Release);
        self.wake();
    }

    /// Adds one, gives the new value, and wakes nobody.
    pub fn increment(&self) -> u32 {
        self.0.fetch_add(1, Ordering::AcqRel).wrapping_add(1)
    }

    /// Says whether it was `from`, and then wakes those that wait.
    pub fn compare_and_set(&self, from: u32, to: u32) -> bool {
        self.0
            .compare_exchange(from, to, Ordering::AcqRel, Ordering::Acquire)
            .inspect(|_| self.wake())
            .is_ok()
    }

    /// Wakes those that wait.
    pub fn wake(&self) {
        let operation = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the address is this value's own.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, i32::MAX) };
    }

    /// Sleeps if it is still `value`. It may wake early.
    pub fn wait(&self, value: u32, limit: Duration) {
        let (operation, limit) =
            (libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG, timespec(limit.as_nanos() as u64));
        // SAFETY: the call reads this value and one struct.
        unsafe {
            libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, value, &raw const limit)
        };
    }
}
