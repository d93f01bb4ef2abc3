//! A finished capture, ready for a sink.

use crate::locals::{Local, Locals, NoLocals};
use crate::{Frame, Frames, SpanId, TraceId};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;
use strum::{Display, IntoStaticStr, VariantArray};

/// The kind of event that starts a capture.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Trigger {
    /// An exception was made.
    Exception,
    /// An exception has ended a thread, or the application has read its trace.
    Error,
    /// A thread has used some CPU time.
    Cpu,
    /// Some time has passed, whatever the thread was doing.
    Wall,
    /// A thread has allocated some bytes.
    Alloc,
    /// An allocation has outlasted a collection, and is still there.
    Live,
    /// A thread has had to wait for a lock.
    Lock,
    /// The application called `Stacks.mark`.
    Mark,
    /// Native code has reported or made an error in its use of JNI.
    JniError,
    /// Someone asked for every thread's stack. No policy has this trigger.
    Dump,
}

impl Trigger {
    /// As policy files and records spell it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether its events are throwables.
    pub fn is_of_exceptions(self) -> bool {
        matches!(self, Self::Exception | Self::Error)
    }

    /// Whether its events are of an object, and so have a class.
    pub fn is_of_objects(self) -> bool {
        matches!(self, Self::Alloc | Self::Live | Self::Lock)
    }

    /// What its records' values count, if they have any.
    pub fn unit(self) -> Option<&'static str> {
        match self {
            Self::Cpu | Self::Wall | Self::Lock | Self::Dump => Some("nanoseconds"),
            Self::Alloc | Self::Live => Some("bytes"),
            Self::Exception | Self::Error | Self::Mark | Self::JniError => None,
        }
    }
}

/// The thread on which a stack was captured.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    /// `Thread.getId`.
    pub id: i64,
    /// `Thread.getName`.
    pub name: String,
    /// Whether it is a virtual thread.
    #[serde(rename = "virtual")]
    pub is_virtual: bool,
    /// What it was doing, where that is not plain from the trigger.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<ThreadState>,
    /// The name of the platform thread that a virtual one was running on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub carrier: Option<Box<str>>,
    /// In a dump: it waits for a lock whose owner waits, in the end, for one of its own.
    #[serde(rename = "deadlocked", skip_serializing_if = "std::ops::Not::not")]
    pub is_deadlocked: bool,
}

/// `Thread.State`, of a thread that is alive.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum ThreadState {
    /// Running, or inside a native method.
    Runnable,
    /// Waiting to enter a monitor.
    Blocked,
    /// Waiting or parked, with no time limit.
    Waiting,
    /// The same with one, or asleep.
    TimedWaiting,
}

/// A lock that a frame holds or waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    /// What the frame does with it.
    pub state: LockState,
    /// The class of the locked object.
    pub class: Arc<str>,
    /// That object's identity hash.
    #[serde(default)]
    pub id: u32,
    /// The other thread that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<LockOwner>,
}

/// The thread that holds a lock.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct LockOwner {
    /// `Thread.getId`.
    pub id: i64,
    /// `Thread.getName`.
    pub name: String,
}

impl Lock {
    /// Whether its frame waits for another thread to release it.
    pub fn is_contended(&self) -> bool {
        self.state == LockState::Entering
            || (self.state == LockState::Parked && self.owner.is_some())
    }
}

/// What a frame does with a lock.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum LockState {
    /// It holds the monitor.
    Held,
    /// It waits to enter the monitor.
    Entering,
    /// It is inside `Object.wait`.
    Waiting,
    /// It is parked, with this as its blocker.
    Parked,
}

/// An exception, under its guest name where it has one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exception {
    /// The class that users know it by.
    pub class: Arc<str>,
    /// The JVM class that carries a guest exception.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_class: Option<Arc<str>>,
    /// The message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Why there is none, if it may have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_state: Option<MessageState>,
    /// Values that the language keeps with it, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub data: BTreeMap<String, String>,
    /// What has made it an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fate: Option<Fate>,
    /// The exception that caused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Box<Exception>>,
}

impl Exception {
    /// One of which only the class is known.
    pub fn of(class: Arc<str>) -> Self {
        Self { class, ..Self::default() }
    }

    /// Outermost first.
    pub fn causes(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(self.cause.as_deref(), |cause| cause.cause.as_deref())
    }

    /// The last of its causes.
    pub fn root_cause(&self) -> Option<&Self> {
        self.causes().last()
    }

    /// Calls `visit` with this one, and then with each of its causes.
    pub fn for_each(&mut self, mut visit: impl FnMut(&mut Self)) {
        let mut next = Some(self);
        while let Some(exception) = next {
            visit(exception);
            next = exception.cause.as_deref_mut();
        }
    }
}

/// Why an exception has no message in its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MessageState {
    /// Only running the application's code would give it.
    Unavailable,
}

/// What has made an exception an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Fate {
    /// It has ended a thread or a program.
    Uncaught,
    /// The application has read its trace.
    Reported,
}

/// One stack, as one policy asked for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// When the event happened.
    pub time: SystemTime,
    /// The JVM's process id.
    pub pid: u32,
    /// Its main class or jar, and its script.
    pub main: Option<Arc<str>>,
    /// For `live`: when the agent started, in milliseconds since 1970. It tells apart JVMs that have one `pid`.
    pub started: Option<u64>,
    /// The policy's name.
    pub policy: Arc<str>,
    /// What started the capture.
    pub trigger: Trigger,
    /// How many events the record stands for.
    pub weight: u64,
    /// There may have been more, which the JVM has thrown with no constructor.
    pub at_least: bool,
    /// It is a copy of its site's last record, with the weight of the events since.
    pub is_repeat: bool,
    /// Other policies of its sink whose records stand for these events too.
    pub counted_by: Vec<Arc<str>>,
    /// Their total, in the trigger's [unit](Trigger::unit). In a dump, the CPU time used just before.
    pub value: Option<u64>,
    /// Where the event happened.
    pub thread: Thread,
    /// The trace that the thread was working for.
    pub trace_id: Option<TraceId>,
    /// Its current span.
    pub span_id: Option<SpanId>,
    /// The policy file's labels, and those that plugins have read of the thread.
    pub labels: Arc<BTreeMap<String, String>>,
    /// The plugins that shaped the frames or named the exception.
    pub plugins: Vec<Arc<str>>,
    /// The exception, for that trigger.
    pub exception: Option<Exception>,
    /// The tag, for a mark.
    pub tag: Option<Arc<str>>,
    /// The class of what was allocated, or of the lock.
    pub class: Option<Arc<str>>,
    /// The JVM's name for that class, if it is a guest's.
    pub host_class: Option<Arc<str>>,
    /// What a JNI error said.
    pub message: Option<String>,
    /// Whether the stack goes on below the last frame. With no frames, the stack is unknown.
    pub truncated: bool,
    /// Innermost first.
    pub frames: Frames,
    /// For the first causes of an error: the frames that each does not share with the exception above it.
    pub cause_frames: Vec<Frames>,
    /// For each frame, if the policy asks for locals.
    pub locals: Vec<Result<Locals, NoLocals>>,
    /// Each with the place of its frame, in order.
    pub locks: Vec<(usize, Lock)>,
}

impl Record {
    /// One event of which nothing else is known.
    pub fn new(pid: u32, policy: Arc<str>, trigger: Trigger) -> Self {
        let (at_least, is_repeat, value, thread, labels, plugins, exception) = Default::default();
        let (tag, class, message, truncated, frames, locals, locks) = Default::default();
        let (main, started, counted_by, host_class, trace_id, span_id, cause_frames) =
            Default::default();
        #[rustfmt::skip]
        let record = Self {
            time: SystemTime::UNIX_EPOCH, pid, policy, trigger, weight: 1, at_least, is_repeat, value, thread, labels,
            plugins, exception, tag, class, message, truncated, frames, locals, locks, main, started, counted_by, host_class,
            trace_id, span_id, cause_frames,
        };
        record
    }

    /// Its own, and its causes'.
    pub fn all_frames(&self) -> impl Iterator<Item = &Frame> {
        self.frames.iter().chain(self.cause_frames.iter().flat_map(|it| it.iter()))
    }

    /// The size of its messages, data and labels, and of its thread's name.
    pub fn text_bytes(&self) -> usize {
        let chain = std::iter::successors(self.exception.as_ref(), |it| it.cause.as_deref());
        let own = chain.flat_map(|it| it.message.iter().chain(it.data.values()));
        let others = self.message.iter().chain(self.labels.values()).chain([&self.thread.name]);
        own.chain(others).map(String::len).sum()
    }

    /// Roughly the memory that a copy of it holds.
    pub fn bytes(&self) -> usize {
        let locals = self.locals.iter().flatten().flatten();
        let local = |(name, it): &(String, Local)| 64 + name.len() + it.state().map_or(0, str::len);
        size_of::<Self>()
            + self.all_frames().count() * size_of::<Frame>()
            + self.text_bytes()
            + locals.map(local).sum::<usize>()
    }
}
