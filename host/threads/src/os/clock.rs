use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::null_mut;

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

/// In nanoseconds, for all of its threads, also those that have ended.
pub fn process_cpu_time() -> u64 {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or(0)
}

/// The nanoseconds between two of the kernel's ticks.
pub fn tick() -> u64 {
    let mut time = timespec(0);
    // SAFETY: the call writes one struct.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    time.tv_nsec as u64
}

/// In nanoseconds.
pub fn now() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

/// Before Linux 5.9, or 5.16 on aarch64, a [`CpuTimer`] can signal a thread that is about to block, and so interrupt its call.
pub(crate) fn has_harmless_timers() -> bool {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let first = [5_u32, if cfg!(target_arch = "aarch64") { 16 } else { 9 }];
    release.split(['.', '-']).take(2).map(|number| number.parse().unwrap_or(0)).ge(first)
}

fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    let mut time = timespec(0);
    // SAFETY: the call writes one struct.
    let outcome = unsafe { libc::clock_gettime(clock, &mut time) };
    (outcome == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// Signals a thread when it has used some CPU time. The kernel looks only at its own ticks, and sends
/// the signal when the thread leaves the kernel, so no system call is ever interrupted.
pub struct CpuTimer(usize);

impl CpuTimer {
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

impl Drop for CpuTimer {
    fn drop(&mut self) {
        // SAFETY: the timer is this value's own.
        unsafe { libc::timer_delete(self.0 as libc::timer_t) };
    }
}

/// The kernel's number for the timer that has sent a signal. It is not given to another timer for a long time.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct TimerId(c_int);

impl TimerId {
    /// Moves its next expiry, and so all later ones, by up to so many nanoseconds. Gives by how many it has. A
    /// signal handler may call this.
    pub fn shift(self, nanoseconds: i64) -> i64 {
        /// One that has expired already would be sent at once.
        const SOONEST: i64 = 100_000;
        let mut times = libc::itimerspec { it_value: timespec(0), it_interval: timespec(0) };
        // SAFETY: the call writes one struct, and refuses a timer that has been deleted.
        if unsafe { libc::syscall(libc::SYS_timer_gettime, self.0, &raw mut times) } != 0 {
            return 0;
        }
        let left = times.it_value.tv_sec * 1_000_000_000 + times.it_value.tv_nsec;
        let next = (left + nanoseconds).max(SOONEST);
        times.it_value = timespec(next.cast_unsigned());
        // SAFETY: likewise, but it reads the struct.
        let outcome =
            unsafe { libc::syscall(libc::SYS_timer_settime, self.0, 0, &raw const times, 0_usize) };
        if outcome == 0 { next - left } else { 0 }
    }
}
