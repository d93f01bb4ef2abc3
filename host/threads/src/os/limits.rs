//! How much is free of the limits that the agent shares with the application.

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use std::fs;

/// Of the queued signals that would be free without us, our timers take one in so many. The limit is for
/// all of a user's processes, and NIO needs one to close a channel that a thread is reading.
const TIMER_SHARE: usize = 8;
/// The same for descriptors.
const DESCRIPTOR_SHARE: usize = 32;
/// With so many free for certain, descriptors are not counted.
const PLENTY_OF_DESCRIPTORS: usize = 1 << 14;

/// What `/proc` says of the current thread just now. What is not known is not free.
pub struct Limits(String);

impl Limits {
    /// With no descriptor free, it knows only how many signals were queued the last time.
    pub fn read() -> Self {
        static LAST_SIGNALS: Mutex<String> = Mutex::new(String::new());
        let Ok(status) = fs::read("/proc/thread-self/status") else {
            return Self(LAST_SIGNALS.lock().clone());
        };
        let limits = Self(String::from_utf8_lossy(&status).into_owned());
        *LAST_SIGNALS.lock() = format!("SigQ:{}", limits.value("SigQ").unwrap_or_default());
        limits
    }

    fn value(&self, key: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).map(str::trim)
    }

    /// Whether a seccomp filter may be in force. One can answer a system call that the JVM does not make
    /// by killing the process, and cannot be asked beforehand.
    pub fn is_filtered(&self) -> bool {
        self.value("Name").is_none() || self.value("Seccomp").is_some_and(|mode| mode != "0")
    }

    /// How many timers the agent may have in all, if it has `own` now.
    pub fn timers(&self, own: usize) -> usize {
        let free = || {
            let (queued, limit) = self.value("SigQ")?.split_once('/')?;
            let others = queued.parse::<usize>().ok()?.saturating_sub(own);
            Some(limit.parse::<usize>().ok()?.saturating_sub(others))
        };
        free().unwrap_or(0) / TIMER_SHARE
    }

    /// The same for descriptors.
    pub fn descriptors(&self, own: usize) -> usize {
        let free = || {
            let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) as usize;
            let at_least = limit.saturating_sub(self.value("FDSize")?.parse().ok()?);
            if at_least >= PLENTY_OF_DESCRIPTORS {
                return Some(at_least);
            }
            let open = fs::read_dir("/proc/self/fd").ok()?.count();
            Some(limit.saturating_sub(open.saturating_sub(own)))
        };
        free().unwrap_or(0) / DESCRIPTOR_SHARE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_share_of_timers_is_of_what_others_have_left() {
        let limits =
            Limits("Name:\tjava\nSigQ:\t60/200\nSeccomp:\t0\nSeccomp_filters:\t0\n".into());
        assert_eq!([0, 20, 60].map(|own| limits.timers(own)), [17, 20, 25]);
        assert!(!limits.is_filtered());
        assert_eq!(Limits("SigQ:\t300/200\n".into()).timers(25), 0);
    }

    #[test]
    fn what_cannot_be_read_allows_nothing() {
        let limits = Limits(String::new());
        assert_eq!((limits.timers(9), limits.descriptors(9), limits.is_filtered()), (0, 0, true));
        assert!(Limits("Name:\tjava\nSeccomp_filters:\t1\nSeccomp:\t2\n".into()).is_filtered());
    }
}
