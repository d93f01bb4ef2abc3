use rustix::thread::futex::{self, Flags, Timespec};
use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::time::Duration;

/// A number that threads can wait on, even in a signal handler.
#[derive(bytemuck::Zeroable)]
pub struct Futex(AtomicU32);

impl Futex {
    /// With this value.
    pub const fn new(value: u32) -> Self {
        Self(AtomicU32::new(value))
    }

    /// Its value.
    #[inline]
    pub fn get(&self) -> u32 {
        self.0.load(Ordering::Acquire)
    }

    /// Whether it has this value after all that the caller has read. An acquiring load could be done before that.
    #[inline]
    pub fn is_still(&self, value: u32) -> bool {
        fence(Ordering::Acquire);
        self.0.load(Ordering::Relaxed) == value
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
        let exchanged = self.0.compare_exchange(from, to, Ordering::AcqRel, Ordering::Acquire);
        // Whoever sees what the caller writes next must learn of the change from `is_still`.
        fence(Ordering::Release);
        exchanged.inspect(|_| self.wake()).is_ok()
    }

    /// Wakes those that wait.
    pub fn wake(&self) {
        futex::wake(&self.0, Flags::PRIVATE, i32::MAX.cast_unsigned()).ok();
    }

    /// Sleeps if it is still `value`. It may wake early.
    pub fn wait(&self, value: u32, timeout: Duration) {
        futex::wait(&self.0, Flags::PRIVATE, value, Timespec::try_from(timeout).ok().as_ref()).ok();
    }
}
