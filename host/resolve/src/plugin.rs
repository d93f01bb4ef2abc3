//! Plugins, as the host sees them.

use crate::manifest::Manifest;
use stackglot_model::{Frame, Function, Grants, HostFrame, MethodId, Methods, Snapshot, Trigger};
use std::sync::Arc;

/// A plugin call gave no answer. The plugin has already told the user why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failed;

/// One version of one plugin, with one configuration. Any change makes a new value, and what the
/// pipeline remembered of the old one goes with it.
///
/// The methods that run Wasm may block to compile it, so an application thread calls them only once
/// it [has woken](Self::has_woken), and with room on its stack.
pub trait Plugin: Send + Sync {
    /// What it declares.
    fn manifest(&self) -> &Manifest;

    /// What the operator lets it see.
    fn grants(&self) -> Grants;

    /// Of two plugins that own a frame, the higher is asked first.
    fn priority(&self) -> i32;

    /// Its runtime has appeared: compile and start it, and name any grant that it lacks.
    fn wake(&self);

    /// Whether it has been compiled and started, or has failed to.
    fn has_woken(&self) -> bool;

    /// Whether it has failed so often that it is no longer called.
    fn is_set_aside(&self) -> bool;

    /// How many times Wasm has been entered.
    fn calls(&self) -> u64;

    /// What an owned method means.
    fn classify(&self, methods: &Arc<dyn Methods>, method: MethodId) -> Result<Role, Failed>;

    /// Replaces frames. The edits are in order of index, and touch only frames that it owns.
    fn transform(
        &self,
        methods: &Arc<dyn Methods>,
        frames: &[HostFrame],
        state: &Snapshot,
    ) -> Result<Vec<Edit>, Failed>;

    /// The variables of its guest frames. Each is of a frame of the stack that it owns.
    fn variables(
        &self,
        methods: &Arc<dyn Methods>,
        frames: &[HostFrame],
        state: &Snapshot,
    ) -> Result<Vec<GuestVariable>, Failed>;

    /// Names a guest exception.
    fn name_exception(&self, state: &Snapshot) -> Result<Option<GuestException>, Failed>;

    /// Starts a decider with its own counters. `config` is laid over the plugin's own table.
    /// The error is the reason for which the plugin rejects that configuration. A plugin that is
    /// merely broken gives a decider that always fails.
    fn decider(
        &self,
        config: &serde_json::Map<String, serde_json::Value>,
    ) -> Result<Arc<dyn Decider>, String>;
}

/// What a method means, whatever the stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// Leave it.
    Keep,
    /// Plumbing.
    Hide,
    /// Always one guest function.
    Rename(Renamed),
    /// Only `transform` can tell.
    NeedsMore,
}

/// A method that is always one guest function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Renamed {
    /// That function.
    pub function: Arc<Function>,
    /// Where the file and line come from.
    pub location: Location,
    /// Methods, as `CLASS.NAME`. The frame is hidden when it has directly called one of them.
    pub forwards_to: Vec<String>,
}

/// Where a renamed frame's file and line come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// The function's file and the JVM's line.
    Host,
    /// The nearest calling frame of the same plugin.
    Caller,
    /// The function's file and no line.
    NoLine,
}

/// Part of what replaces one host frame. Edits with one index are listed innermost first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    /// The host frame's place in the stack.
    pub index: usize,
    /// What to show there.
    pub show: Show,
}

/// What an [`Edit`] shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Show {
    /// No frame.
    Nothing,
    /// The host frame.
    Host,
    /// The host frame, marked as unresolved.
    Unresolved,
    /// A guest frame.
    Guest(Frame),
}

/// A variable of a guest frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuestVariable {
    /// The host frame's place in the stack.
    pub index: usize,
    /// Which of the frames shown for that one, innermost first.
    pub nth: usize,
    /// Its name.
    pub name: String,
    /// Its value, if that is available.
    pub value: Option<String>,
}

/// A guest exception, as its plugin names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuestException {
    /// Its class.
    pub class: String,
    /// The other names that a policy can match.
    pub ancestors: Vec<String>,
    /// Its message.
    pub message: Option<String>,
    /// The class and message of each cause, nearest first.
    pub causes: Vec<(String, Option<String>)>,
}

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
    /// Equal for events of one class at one top frame; 0 unless the decider works per site.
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

impl<'a> Question<'a> {
    /// The parts that describe an event, with the rest left blank.
    pub fn about(
        (trigger, size): (Trigger, u64),
        class: &'a str,
        message: Option<&'a str>,
        thread: &'a str,
    ) -> Self {
        let class = Some(class).filter(|class| !class.is_empty());
        Self { trigger, site: 0, time: 0, size, leased: 0, class, message, thread, frames: None }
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
    /// Count it, and no more.
    Skip,
    /// Capture this many frames; 0 leaves it to the policy.
    Capture(u32),
    /// Ask again with this many frames.
    Peek(u32),
}
