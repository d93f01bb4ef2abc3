//! What a decider answers.

use std::time::Duration;

/// What to do with an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Add it to its site's weight.
    Skip,
    /// Leave it out of every weight.
    NotMine,
    /// Capture this many frames; 0 leaves it to the policy.
    Capture(u32),
    /// Ask again with this many frames at hand.
    Peek(u32),
}

/// An action, and how long it holds.
///
/// Under a lease, native code repeats the action for later events (of the same site, with
/// `per_site`) and the plugin is not called. A lease with two bounds ends at the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Verdict {
    pub(crate) action: Action,
    pub(crate) lease_events: u32,
    pub(crate) lease_nanos: u64,
}

impl Verdict {
    const fn of(action: Action) -> Self {
        Self { action, lease_events: 0, lease_nanos: 0 }
    }

    /// Write no record. The event is added to the weight of its site.
    pub const fn skip() -> Self {
        Self::of(Action::Skip)
    }

    /// Write no record and add no weight, as if the policy had not matched the event.
    pub const fn not_mine() -> Self {
        Self::of(Action::NotMine)
    }

    /// Capture to the policy's depth.
    pub const fn capture() -> Self {
        Self::of(Action::Capture(0))
    }

    /// Capture the top frames: at least one, and no more than the policy's depth.
    pub const fn capture_top(depth: u32) -> Self {
        Self::of(Action::Capture(if depth == 0 { 1 } else { depth }))
    }

    /// Be asked again, once, with the top frames in [`Event::frames`](crate::Event::frames).
    pub const fn peek(depth: u32) -> Self {
        Self::of(Action::Peek(depth))
    }

    /// Leases the verdict for this many more events. 0 sets no such bound.
    pub const fn lease_events(mut self, events: u32) -> Self {
        self.lease_events = events;
        self
    }

    /// Leases the verdict for this long. Zero sets no such bound.
    pub fn lease_time(mut self, time: Duration) -> Self {
        self.lease_nanos = time.as_nanos().try_into().unwrap_or(u64::MAX);
        self
    }

    /// What it says to do.
    pub const fn action(&self) -> Action {
        self.action
    }
}
