//! The kernel's clocks, timers and signals.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use stackglot_jvm::{Env, Jvm};
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

/// A handler of signals.
pub type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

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

    /// Gives the new value, and wakes nobody.
    pub fn raise(&self) -> u32 {
        self.0.fetch_add(1, Ordering::AcqRel).wrapping_add(1)
    }

    /// Says whether it was `from`.
    pub fn change(&self, from: u32, to: u32) -> bool {
        self.0
            .compare_exchange(from, to, Ordering::AcqRel, Ordering::Acquire)
            .inspect(|_| self.wake())
            .is_ok()
    }

    /// Wakes those that wait.
    pub fn wake(&self) {
        // SAFETY: the address is this value's own.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                self.0.as_ptr(),
                libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG,
                i32::MAX,
            )
        };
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

/// The key under which HotSpot keeps each thread's own structure, for its own signal handlers.
#[derive(Clone, Copy)]
pub struct ThreadKey(libc::pthread_key_t);

impl ThreadKey {
    const MAX: libc::pthread_key_t = 1024;

    /// `None` if no key holds the current thread's.
    pub fn find(jvm: &Jvm, env: Env<'_>) -> Option<Self> {
        let address = jvm.walker()?.own_thread(env)?;
        (0..Self::MAX).map(Self).find(|key| key.current() == Some(address))
    }

    /// The address of the current thread's structure.
    #[inline]
    pub fn current(self) -> Option<usize> {
        // SAFETY: glibc gives null for a key that is not in use, and neither locks nor allocates.
        Some(unsafe { libc::pthread_getspecific(self.0) } as usize).filter(|address| *address != 0)
    }
}

/// The address of the signal's handler.
pub fn handler_of(signal: c_int) -> usize {
    // SAFETY: zero bytes are a `sigaction`, and the call only fills it.
    unsafe {
        let mut current: libc::sigaction = zeroed();
        libc::sigaction(signal, null(), &mut current);
        current.sa_sigaction
    }
}

pub(crate) fn blocked_signals() -> libc::sigset_t {
    // SAFETY: zero bytes are a set, and the call only fills it.
    unsafe {
        let mut mask = zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut mask);
        mask
    }
}

pub(crate) fn has(set: &libc::sigset_t, signal: c_int) -> bool {
    // SAFETY: the call reads one set.
    unsafe { libc::sigismember(set, signal) == 1 }
}

/// Installs a handler for good, unless someone else has one. Says whether it is in place. It runs on the
/// thread's alternate stack if there is one, since Go code, for one, has no room on its own.
pub fn claim_signal(signal: c_int, handler: Handler) -> bool {
    if handler_of(signal) == libc::SIG_DFL {
        // SAFETY: zero bytes are a `sigaction`, and the handler has the form that the flags name.
        unsafe {
            let mut action: libc::sigaction = zeroed();
            (action.sa_sigaction, action.sa_flags) =
                (handler as usize, libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK);
            // Another profiler's signal waits, and so finds the application's code and not ours.
            libc::sigfillset(&mut action.sa_mask);
            for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
                libc::sigdelset(&mut action.sa_mask, fault);
            }
            libc::sigaction(signal, &action, null_mut());
        }
    }
    handler_of(signal) == handler as usize
}

fn timespec(nanoseconds: u64) -> libc::timespec {
    libc::timespec {
        tv_sec: (nanoseconds / 1_000_000_000) as i64,
        tv_nsec: (nanoseconds % 1_000_000_000) as i64,
    }
}

fn clock_of(kernel_id: i32) -> libc::clockid_t {
    const OF_THREAD_BY_SCHEDULER: i32 = 6;
    !kernel_id << 3 | OF_THREAD_BY_SCHEDULER
}

/// In nanoseconds, for one of this process's threads.
pub fn cpu_time(kernel_id: i32) -> Option<u64> {
    read_clock(clock_of(kernel_id))
}

/// Of the current thread.
pub fn own_cpu_time() -> Duration {
    Duration::from_nanos(read_clock(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0))
}

/// In nanoseconds.
pub fn now() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

/// Before Linux 5.9, a [`Timer`] can signal a thread that is about to block, and so interrupt its call.
pub(crate) fn has_harmless_timers() -> bool {
    // SAFETY: zero bytes are a `utsname`, which the call fills with C strings.
    let release = unsafe {
        let mut names: libc::utsname = zeroed();
        libc::uname(&mut names);
        std::ffi::CStr::from_ptr(names.release.as_ptr()).to_string_lossy().into_owned()
    };
    release.split(['.', '-']).take(2).map(|number| number.parse().unwrap_or(0)).ge([5_u32, 9])
}

fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    let mut time = timespec(0);
    // SAFETY: the call writes one struct.
    let outcome = unsafe { libc::clock_gettime(clock, &mut time) };
    (outcome == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// Signals a thread when it has used some CPU time. The kernel looks only at its own ticks, and sends
/// the signal when the thread leaves the kernel, so no system call is ever interrupted.
pub struct Timer(usize);

impl Timer {
    /// Its signal carries `token`.
    pub fn new(kernel_id: i32, signal: c_int, token: usize) -> Option<Self> {
        let mut timer = null_mut();
        // SAFETY: zero bytes are a `sigevent`; the call reads it, and writes one id.
        let outcome = unsafe {
            let mut event: libc::sigevent = zeroed();
            (event.sigev_notify, event.sigev_notify_thread_id) = (libc::SIGEV_THREAD_ID, kernel_id);
            (event.sigev_signo, event.sigev_value.sival_ptr) = (signal, token as *mut c_void);
            libc::timer_create(clock_of(kernel_id), &mut event, &mut timer)
        };
        (outcome == 0).then(|| Self(timer as usize))
    }

    /// Once. One that had expired already would be sent at once, perhaps into a system call.
    pub fn fire_soon(&self) {
        self.set(100_000, 0);
    }

    /// In nanoseconds. With a period of 0 it fires once.
    pub fn set(&self, first: u64, period: u64) {
        let times =
            libc::itimerspec { it_value: timespec(first.max(1)), it_interval: timespec(period) };
        // SAFETY: the timer is this value's own, and the call reads one struct.
        unsafe { libc::timer_settime(self.0 as libc::timer_t, 0, &times, null_mut()) };
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer is this value's own.
        unsafe { libc::timer_delete(self.0 as libc::timer_t) };
    }
}
