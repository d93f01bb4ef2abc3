//! What the formats that add records up have in common.

mod jvms;
mod symbols;
mod tree;

pub use jvms::Jvm;
pub(crate) use jvms::Jvms;
pub(crate) use symbols::{Kind, Symbol, SymbolId, Symbols};
pub(crate) use tree::{Node, Shape, Tree};

use stackglot_model::{Frame, JvmWork, Record, Trigger, is_of_the_jdk};
use std::ops::AddAssign;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use strum::VariantArray;

/// The frame of a sample whose stack could not be walked.
pub(crate) const UNKNOWN: &str = "[unknown]";
/// The frame of a record whose policy shows none of its frames.
pub(crate) const NO_FRAMES: &str = "[no frames]";
/// The root of a stack that goes on below its last frame.
pub(crate) const TRUNCATED: &str = "[truncated]";
/// What takes the place of the rarest stacks once memory is used up.
pub(crate) const OTHER: &str = "[other]";

/// How much an aggregate holds.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Nodes of a call tree.
    pub(crate) nodes: usize,
    /// Functions and sites of a summary.
    pub(crate) entries: usize,
    /// Bytes of names.
    pub(crate) names: usize,
    /// About how many bytes of memory a chunk of JFR events takes when it is full.
    pub chunk: usize,
}

/// How tables are laid out.
#[derive(Clone, Copy)]
pub struct Style {
    /// The most rows in each.
    pub rows: usize,
    /// What they are sorted by, if not each by its own choice.
    pub order: Option<Order>,
    /// Whether each line of a function has a row.
    pub lines: bool,
}

/// What functions are ranked by.
#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
pub enum Order {
    /// Without the functions that they call.
    #[strum(serialize = "self")]
    Own,
    /// With them.
    #[strum(serialize = "total")]
    Total,
}

impl Style {
    /// That of a sink.
    pub const SINK: Self = Self { rows: 10, order: None, lines: false };
}

impl Limits {
    /// Inside someone's JVM.
    pub const SINK: Self =
        Self { nodes: 200_000, entries: 50_000, names: 12 << 20, chunk: 16 << 20 };
    /// In a process of its own.
    pub(crate) const REPORT: Self =
        Self { nodes: 800_000, entries: 200_000, names: 32 << 20, chunk: 16 << 20 };
}

/// What stands below a record's frames, or in their place.
pub(crate) fn root_note(record: &Record) -> Option<&'static str> {
    match (record.frames.is_empty(), record.truncated) {
        (true, true) => Some(UNKNOWN),
        (true, false) => Some(NO_FRAMES),
        (false, true) => Some(TRUNCATED),
        (false, false) => None,
    }
}

/// What a record is about, beside its stack: a class, a tag or a thread's state.
pub(crate) fn subject(record: &Record) -> Option<&str> {
    match record.trigger {
        Trigger::Exception | Trigger::Error => {
            record.exception.as_ref().map(|exception| &*exception.class)
        }
        Trigger::Mark => record.tag.as_deref(),
        Trigger::Alloc | Trigger::Live | Trigger::Lock => record.class.as_deref(),
        Trigger::Wall | Trigger::Dump => record.thread.state.map(Into::into),
        Trigger::JniError => record.message.as_deref(),
        Trigger::Cpu => None,
    }
}

/// The kind of the JVM's own work that a record is of.
pub(crate) fn jvm_work(record: &Record) -> Option<&'static str> {
    let [Frame { function, .. }] = &record.frames[..] else { return None };
    let mut names = JvmWork::VARIANTS.iter().map(<&str>::from);
    names.find(|name| *name == &*function.name && &*function.lang == "jvm")
}

/// An unresolved frame counts, or its time would be laid to the guest function that called it.
pub(crate) fn is_running_guest_code(frame: &Frame) -> bool {
    let function = &frame.function;
    frame.unresolved
        || !(matches!(&*function.lang, "java" | "jvm")
            || function.builtin
            || function.is_async
            || function.is_context)
}

/// The place of the frame to which an event is laid: the application's nearest, or else the nearest that
/// users may know.
pub(crate) fn responsible(frames: &[Frame]) -> Option<usize> {
    (frames.iter().position(Frame::is_app))
        .or_else(|| frames.iter().position(is_running_guest_code))
        .or_else(|| frames.iter().position(|frame| !is_of_the_jdk(&frame.function.name)))
}

/// The triggers in the order in which they are shown, each with a heading and a word for one event.
const SECTIONS: [(Trigger, &str, &str); Trigger::VARIANTS.len()] = [
    (Trigger::Cpu, "CPU time", "sample"),
    (Trigger::Wall, "Wall time", "sample"),
    (Trigger::Alloc, "Allocations", "object"),
    (Trigger::Live, "Live objects", "object"),
    (Trigger::Lock, "Lock waits", "wait"),
    (Trigger::Error, "Errors", "error"),
    (Trigger::Exception, "Exceptions", "exception"),
    (Trigger::JniError, "JNI errors", "error"),
    (Trigger::Mark, "Marks", "mark"),
    (Trigger::Dump, "Threads", "thread"),
];

pub(crate) fn triggers() -> [Trigger; SECTIONS.len()] {
    SECTIONS.map(|(trigger, ..)| trigger)
}

pub(crate) fn rank(trigger: Trigger) -> usize {
    SECTIONS.iter().position(|section| section.0 == trigger).unwrap_or_default()
}

pub(crate) fn words(trigger: Trigger) -> (&'static str, &'static str) {
    let (_, heading, noun) = SECTIONS[rank(trigger)];
    (heading, noun)
}

/// The names of a trigger's count and value, which are Go's own where it has them.
pub(crate) fn sample_types(trigger: Trigger) -> &'static [&'static str] {
    match trigger {
        Trigger::Cpu => &["samples", "cpu"],
        Trigger::Wall => &["wall_samples", "wall"],
        Trigger::Alloc => &["alloc_objects", "alloc_space"],
        Trigger::Live => &["inuse_objects", "inuse_space"],
        Trigger::Lock => &["contentions", "delay"],
        Trigger::Exception => &["exceptions"],
        Trigger::Error => &["errors"],
        Trigger::JniError => &["jni_errors"],
        Trigger::Mark => &["marks"],
        Trigger::Dump => &["threads"],
    }
}

/// A sum of records of one trigger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Amount {
    /// Of their weights.
    pub(crate) count: u64,
    /// Of their values.
    pub(crate) value: u64,
}

impl Amount {
    pub(crate) fn of(record: &Record) -> Self {
        // In a dump the value is CPU time, but it is threads that are counted.
        let is_measured = record.trigger.unit().is_some() && record.trigger != Trigger::Dump;
        Self { count: record.weight, value: record.value.filter(|_| is_measured).unwrap_or(0) }
    }

    pub(crate) fn is_zero(self) -> bool {
        self == Self::default()
    }

    /// What entries are ranked by: the value, or the count where `whole` has no values.
    pub(crate) fn size_in(self, whole: Self) -> u64 {
        if whole.value > 0 { self.value } else { self.count }
    }

    /// Its part of `whole`: by value, or by count where there are no values.
    pub(crate) fn share_of(self, whole: Self) -> f64 {
        match whole.value {
            0 => self.count as f64 / whole.count.max(1) as f64,
            value => self.value as f64 / value as f64,
        }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.value = self.value.saturating_add(other.value);
    }
}

/// The times of the first and the last record, since 1970.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span(pub(crate) Option<(Duration, Duration)>);

impl Span {
    pub(crate) fn include(&mut self, time: SystemTime) {
        if let Some(time) = time.duration_since(UNIX_EPOCH).ok().filter(|time| !time.is_zero()) {
            let (first, last) = self.0.unwrap_or((time, time));
            self.0 = Some((first.min(time), last.max(time)));
        }
    }
}

/// As binary formats hold a number: signed, in 64 bits.
pub(crate) fn signed(number: impl TryInto<i64>) -> u64 {
    number.try_into().unwrap_or(i64::MAX).cast_unsigned()
}
