//! Decider plugins: what they are asked, and what they answer.

use stackglot_model::{Frame, Trigger};

/// One policy's use of a decider plugin.
pub trait Decider: Send + Sync {
    /// Asks for a verdict. Safe on an application thread, however full its stack: it never waits,
    /// compiles or writes a message.
    fn decide(&self, event: &Question<'_>) -> Result<Verdict, NoVerdict>;
}

/// Why a decider did not answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoVerdict {
    /// No instance is free just now.
    Busy,
    /// It trapped, or has been set aside.
    Failed,
}

/// What a decider is told.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    /// The kind of event.
    pub trigger: Trigger,
    /// Equal for events of one site; 0 unless the decider works per site.
    pub site: u64,
    /// Nanoseconds on the monotonic clock.
    pub time: u64,
    /// The event's bytes or nanoseconds, or 0.
    pub size: u64,
    /// How many events a lease has answered since the last question.
    pub leased: u64,
    /// The class of the exception, the new object or the lock; or a mark's tag.
    pub class: Option<&'a str>,
    /// Its message, if the decider asks for messages and may see them.
    pub message: Option<&'a str>,
    /// The thread's name.
    pub thread: &'a str,
    /// The top frames, after [`Action::Peek`].
    pub frames: Option<&'a [Frame]>,
}

impl Question<'_> {
    /// One of which only the trigger is known.
    #[inline]
    pub fn about(trigger: Trigger) -> Self {
        let (site, time, size, leased, class, message, thread, frames) = Default::default();
        Self { trigger, site, time, size, leased, class, message, thread, frames }
    }
}

/// A decider's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// What to do.
    pub action: Action,
    /// For how many more events it holds; 0 is no such bound.
    pub lease_events: u32,
    /// For how long it holds; 0 is no such bound. With neither bound there is no lease.
    pub lease_nanos: u64,
}

/// What to do with an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Add it to its site's weight, and no more.
    Skip,
    /// It is none of the policy's, and adds no weight.
    Ignore,
    /// Capture this many frames; 0 leaves it to the policy.
    Capture(u32),
    /// Ask again with this many frames.
    Peek(u32),
}
