//! What a decider is told.

use crate::host;
use std::time::Duration;

/// The kind of an event: a policy's `on`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trigger {
    /// An exception was made.
    #[default]
    Exception,
    /// A sample of CPU time.
    Cpu,
    /// A sample of elapsed time.
    Wall,
    /// A sample of allocation.
    Alloc,
    /// A wait for a lock.
    Lock,
    /// The application set a mark.
    Mark,
    /// A misuse of JNI.
    JniError,
}

/// An event that a policy has matched. The methods that return text call the host.
#[derive(Debug)]
pub struct Event {
    pub(crate) trigger: Trigger,
    pub(crate) site: u64,
    pub(crate) nanos: u64,
    pub(crate) size: u64,
    pub(crate) leased: u64,
    pub(crate) peeked: bool,
}

/// A frame as the policy shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PeekedFrame {
    /// Its language.
    pub lang: String,
    /// Its function.
    pub function: String,
    /// Its source file.
    pub file: Option<String>,
    /// Its line.
    pub line: Option<u32>,
}

impl Event {
    /// The kind of event.
    pub fn trigger(&self) -> Trigger {
        self.trigger
    }

    /// Equal for events of one class at one top frame. 0 unless the manifest says `per_site`.
    pub fn site(&self) -> u64 {
        self.site
    }

    /// The time on a clock that never goes back. Its zero means nothing.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.nanos)
    }

    /// Bytes or nanoseconds, for triggers that have a size; else 0.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// How many events a lease has answered since the last call: for this site with `per_site`,
    /// else for the policy.
    pub fn leased(&self) -> u64 {
        self.leased
    }

    /// The class of the exception or the allocated object.
    pub fn class(&self) -> Option<String> {
        host::class()
    }

    /// The exception's message. The manifest must say `messages`, which the operator must grant.
    pub fn message(&self) -> Option<String> {
        host::message()
    }

    /// The name of the event's thread.
    pub fn thread_name(&self) -> String {
        host::thread_name()
    }

    /// The top frames, once the plugin has answered [`Verdict::peek`](crate::Verdict::peek).
    pub fn frames(&self) -> Option<Vec<PeekedFrame>> {
        self.peeked.then(host::frames)
    }

    /// One of the policy's counters.
    pub fn counter(&self, key: u64) -> Counter<'_> {
        Counter { key, _during: self }
    }
}

/// A number that all threads share. It starts at 0, and each operation is atomic. When a policy
/// has too many counters, old ones are forgotten.
#[derive(Clone, Copy, Debug)]
pub struct Counter<'a> {
    key: u64,
    _during: &'a Event,
}

impl Counter<'_> {
    /// Adds to it, and returns the sum.
    pub fn add(&self, amount: i64) -> i64 {
        host::add(self.key, amount)
    }

    /// Sets it, and returns what it was.
    pub fn swap(&self, value: i64) -> i64 {
        host::swap(self.key, value)
    }

    /// Its value.
    pub fn get(&self) -> i64 {
        self.add(0)
    }
}
