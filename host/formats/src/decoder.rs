//! From a line of `jsonl` back to a record.

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use stackglot_stack::locals::{Local, Locals};
use stackglot_stack::{
    Exception, Frame, Function, Lock, LockState, Record, Thread, ThreadState, Trigger,
};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

/// The longest line of `jsonl`, in bytes, that is written or read.
pub const MAX_RECORD_SIZE: usize = 16 << 20;
/// About how many bytes of functions are remembered. Past that, all are forgotten.
const MAX_REMEMBERED: usize = 16 << 20;

/// Why a line is not a record.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadLine {
    /// It is the start of one, as a JVM that is killed leaves it.
    #[error("this record was cut short")]
    Torn,
    /// It is longer than [`MAX_RECORD_SIZE`].
    #[error("this line is longer than a record can be, which is {} MiB", MAX_RECORD_SIZE >> 20)]
    TooLong,
    /// It comes from a later Stackglot.
    #[error("this record is of version {0}, which needs a newer Stackglot")]
    Version(u64),
    /// It is something else.
    #[error("this is not a capture record: {0}")]
    Malformed(String),
}

/// Reads records. Equal functions come back as one shared value, as they are in the agent.
#[derive(Default)]
pub struct Decoder {
    /// By the hash of their fields. Of two that collide, the later is kept.
    functions: HashMap<u64, Arc<Function>>,
    remembered: usize,
}

impl Decoder {
    /// Reads one line, with or without its end. Unknown fields are ignored.
    pub fn decode(&mut self, line: &[u8]) -> Result<Record, BadLine> {
        let line = line.trim_ascii();
        if line.len() > MAX_RECORD_SIZE {
            return Err(BadLine::TooLong);
        }
        if !line.starts_with(b"{") {
            return Err(BadLine::Malformed("it is not a JSON object".into()));
        }
        let parsed = match str::from_utf8(line) {
            Ok(text) => serde_json::from_str::<WrittenRecord<'_>>(text),
            Err(error) if error.error_len().is_none() => return Err(BadLine::Torn),
            Err(_) => return Err(BadLine::Malformed("it is not UTF-8".into())),
        };
        match parsed {
            Ok(written) if written.v == 1 => self.record(written),
            Ok(written) => Err(BadLine::Version(written.v)),
            Err(error) => Err(explain(line, &error)),
        }
    }

    fn record(&mut self, written: WrittenRecord<'_>) -> Result<Record, BadLine> {
        let mut frames = Vec::with_capacity(written.frames.len());
        let (mut locals, mut locks) = (Vec::new(), Vec::new());
        let depth = written.frames.len();
        for (index, frame) in written.frames.into_iter().enumerate() {
            let function = self.function(&frame);
            frames.push(Frame { function, line: frame.line, unresolved: frame.unresolved });
            if let Some(WrittenLocals(variables)) = frame.locals {
                locals.resize(depth, None);
                locals[index] = Some(variables);
            }
            locks.extend(frame.locks.into_iter().map(|lock| (index, lock.into())));
        }
        Ok(Record {
            time: written.time.map_or(Ok(UNIX_EPOCH), |time| parse_time(&time.0))?,
            pid: written.pid,
            policy: written.policy.0.into(),
            trigger: written.trigger,
            weight: written.weight.unwrap_or(1),
            value: written.value,
            thread: written.thread.into(),
            labels: Arc::new(written.labels),
            plugins: written.plugins,
            exception: written.exception.map(Exception::from),
            tag: written.tag,
            class: written.class,
            message: written.message,
            truncated: written.truncated,
            frames,
            locals,
            locks,
        })
    }

    fn function(&mut self, frame: &WrittenFrame<'_>) -> Arc<Function> {
        let (file, owner) = (Text::of(&frame.file), Text::of(&frame.owner));
        let (lang, name) = (&*frame.lang.0, &*frame.function.0);
        let fields = (lang, name, file, owner, [frame.builtin, frame.is_async, frame.context]);
        let hash = self.functions.hasher().hash_one(fields);
        if let Some(known) = self.functions.get(&hash) {
            let flags = [known.builtin, known.is_async, known.is_context];
            let (file, owner) = (known.file.as_deref(), known.owner.as_deref());
            if fields == (&*known.lang, &*known.name, file, owner, flags) {
                return known.clone();
            }
        }
        if self.remembered > MAX_REMEMBERED {
            *self = Self::default();
            return self.function(frame);
        }
        let function = Arc::new(Function {
            lang: lang.into(),
            name: name.into(),
            file: file.map(Arc::from),
            owner: owner.map(Arc::from),
            builtin: frame.builtin,
            is_async: frame.is_async,
            is_context: frame.context,
        });
        self.remembered += footprint(&function);
        self.functions.insert(hash, function.clone());
        function
    }
}

/// About how much memory a function takes, with its place in a table.
pub(crate) fn footprint(function: &Function) -> usize {
    let optional = [&function.file, &function.owner].into_iter().flatten();
    240 + [&function.lang, &function.name]
        .into_iter()
        .chain(optional)
        .map(|s| s.len())
        .sum::<usize>()
}

fn parse_time(text: &str) -> Result<SystemTime, BadLine> {
    let time = text.parse::<jiff::Timestamp>().ok().and_then(|time| time.try_into().ok());
    time.ok_or_else(|| {
        BadLine::Malformed("its `time` is not of the form 2026-01-02T03:04:05.678Z".into())
    })
}

fn explain(line: &[u8], error: &serde_json::Error) -> BadLine {
    #[derive(Deserialize)]
    struct Versioned {
        v: u64,
    }
    if error.is_eof() {
        return BadLine::Torn;
    }
    match serde_json::from_slice(line) {
        Ok(Versioned { v }) if v != 1 => BadLine::Version(v),
        _ => {
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            let cause: String = cause.chars().take(200).collect();
            BadLine::Malformed(format!("{cause}, at column {}", error.column()))
        }
    }
}

/// Borrowed from the line unless it has escapes.
#[derive(Default, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Text<'_> {
    fn of(text: &Option<Self>) -> Option<&str> {
        text.as_ref().map(|text| &*text.0)
    }
}

#[derive(Deserialize)]
struct WrittenRecord<'a> {
    v: u64,
    #[serde(borrow)]
    time: Option<Text<'a>>,
    #[serde(default)]
    pid: u32,
    #[serde(default, borrow)]
    policy: Text<'a>,
    trigger: Trigger,
    weight: Option<u64>,
    value: Option<u64>,
    #[serde(default)]
    thread: WrittenThread,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    plugins: Vec<Arc<str>>,
    exception: Option<WrittenException>,
    tag: Option<Arc<str>>,
    class: Option<Arc<str>>,
    message: Option<String>,
    #[serde(default)]
    truncated: bool,
    #[serde(borrow)]
    frames: Vec<WrittenFrame<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenThread {
    id: i64,
    name: String,
    #[serde(rename = "virtual")]
    is_virtual: bool,
    state: Option<ThreadState>,
    carrier: Option<Box<str>>,
    deadlocked: bool,
}

impl From<WrittenThread> for Thread {
    fn from(written: WrittenThread) -> Self {
        let WrittenThread { id, name, is_virtual, state, carrier, deadlocked } = written;
        Self { id, name, is_virtual, state, carrier, is_deadlocked: deadlocked }
    }
}

#[derive(Deserialize)]
struct WrittenException {
    class: Arc<str>,
    host_class: Option<Arc<str>>,
    message: Option<String>,
    cause: Option<Box<WrittenException>>,
}

impl From<WrittenException> for Exception {
    fn from(WrittenException { class, host_class, message, cause }: WrittenException) -> Self {
        Self { class, host_class, message, cause: cause.map(|cause| Box::new((*cause).into())) }
    }
}

#[derive(Deserialize)]
struct WrittenFrame<'a> {
    #[serde(borrow)]
    lang: Text<'a>,
    #[serde(borrow)]
    function: Text<'a>,
    #[serde(borrow)]
    file: Option<Text<'a>>,
    #[serde(borrow)]
    owner: Option<Text<'a>>,
    line: Option<u32>,
    #[serde(default)]
    builtin: bool,
    #[serde(default, rename = "async")]
    is_async: bool,
    #[serde(default)]
    context: bool,
    #[serde(default)]
    unresolved: bool,
    locals: Option<WrittenLocals>,
    #[serde(default)]
    locks: Vec<WrittenLock>,
}

#[derive(Deserialize)]
struct WrittenLock {
    state: LockState,
    class: Arc<str>,
    #[serde(default)]
    id: u32,
    owner: Option<Box<WrittenThread>>,
}

impl From<WrittenLock> for Lock {
    fn from(WrittenLock { state, class, id, owner }: WrittenLock) -> Self {
        Self { state, class, id, owner: owner.map(|owner| (owner.id, owner.name)) }
    }
}

/// In the order in which they were written.
struct WrittenLocals(Locals);

#[derive(Deserialize)]
struct WrittenLocal {
    value: Option<String>,
    state: Option<String>,
}

impl<'de> Deserialize<'de> for WrittenLocals {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for WrittenLocals {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of variables")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, WrittenLocal { value, state })) = map.next_entry()? {
            let local = match (value, state.as_deref()) {
                (_, Some("redacted")) => Local::Redacted,
                (Some(value), _) => Local::Value(value),
                (None, _) => Local::Unavailable,
            };
            self.0.push((name, local));
        }
        Ok(self)
    }
}
