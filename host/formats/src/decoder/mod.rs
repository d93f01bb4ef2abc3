//! From a line of `jsonl` back to a record.

mod written;

use foldhash::HashMap;
use memchr::{memchr, memmem};
use serde::Deserialize;
use stackglot_model::locals::NoLocals;
use stackglot_model::{Code, Frame, Function, Record};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};
use written::{Text, WrittenFrame, WrittenRecord};

pub(crate) use written::WrittenLocal;

/// The longest line of `jsonl`, in bytes, that is written or read.
pub const MAX_RECORD_SIZE: usize = 16 << 20;
/// About how many bytes of functions and frames are remembered. Past that, all are forgotten.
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
    /// By their text.
    frames: HashMap<Box<[u8]>, Frame>,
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
        if self.remembered > MAX_REMEMBERED {
            *self = Self::default();
        }
        if let Some(record) = self.usual_record(line) {
            return Ok(record);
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

    /// Most of a file is the same frames over and over, so each is parsed once. This takes a line as
    /// sinks write it, with no brace inside a frame, and leaves any other to the general parser.
    fn usual_record(&mut self, line: &[u8]) -> Option<Record> {
        const KEY: &[u8] = br#","frames":["#;
        let (head, rest) = line.split_at(memmem::find(line, KEY)? + KEY.len());
        let mut rest = rest.strip_suffix(b"]}")?;
        let mut frames = Vec::with_capacity(rest.len() / 64);
        while !rest.is_empty() {
            if !frames.is_empty() {
                rest = rest.strip_prefix(b",")?;
            }
            let text;
            (text, rest) = rest.split_at(memchr(b'}', rest)? + 1);
            frames.push(self.frames.get(text).cloned().or_else(|| self.new_frame(text))?);
        }
        let head = [str::from_utf8(head).ok()?, "]}"].concat();
        let written: WrittenRecord<'_> = serde_json::from_str(&head).ok()?;
        Some(Record {
            frames: frames.into(),
            ..self.record(Some(written).filter(|w| w.v == 1)?).ok()?
        })
    }

    fn new_frame(&mut self, text: &[u8]) -> Option<Frame> {
        // Locals and locks are objects, so a whole frame that ends at its first brace has neither.
        let written: WrittenFrame<'_> = serde_json::from_str(str::from_utf8(text).ok()?).ok()?;
        let frame = written.no_locals.is_none().then(|| self.frame(&written))?;
        self.remembered += text.len() + 96;
        self.frames.insert(text.into(), frame.clone());
        Some(frame)
    }

    fn frame(&mut self, written: &WrittenFrame<'_>) -> Frame {
        Frame {
            function: self.function(written),
            line: written.line,
            unresolved: written.unresolved,
        }
    }

    fn record(&mut self, written: WrittenRecord<'_>) -> Result<Record, BadLine> {
        let mut frames = Vec::with_capacity(written.frames.len());
        let (mut locals, mut locks) = (Vec::new(), Vec::new());
        let depth = written.frames.len();
        for (index, frame) in written.frames.into_iter().enumerate() {
            frames.push(self.frame(&frame));
            let read = frame
                .locals
                .map(|all| all.into_iter().map(|(name, it)| (name, it.read())).collect());
            if let Some(variables) = read.map(Ok).or(frame.no_locals.map(Err)) {
                locals.resize(depth, Err(NoLocals::Unknown));
                locals[index] = variables;
            }
            locks.extend(frame.locks.into_iter().map(|lock| (index, lock)));
        }
        let own = |all: &Vec<_>| Vec::from_iter(all.iter().map(|it| self.frame(it))).into();
        Ok(Record {
            cause_frames: written.cause_frames.iter().map(own).collect(),
            time: written.time.map_or(Ok(UNIX_EPOCH), |time| parse_time(&time.0))?,
            pid: written.pid,
            main: written.main,
            started: written.started,
            counted_by: written.counted_by,
            host_class: written.host_class,
            policy: written.policy.0.into(),
            trigger: written.trigger,
            weight: written.weight.unwrap_or(1),
            at_least: written.at_least,
            is_repeat: written.repeat,
            value: written.value,
            thread: written.thread,
            trace_id: written.trace_id,
            span_id: written.span_id,
            labels: Arc::new(written.labels),
            plugins: written.plugins,
            exception: written.exception,
            tag: written.tag,
            class: written.class,
            message: written.message,
            truncated: written.truncated,
            frames: frames.into(),
            locals,
            locks,
        })
    }

    fn function(&mut self, frame: &WrittenFrame<'_>) -> Arc<Function> {
        let (file, owner) = (Text::of(&frame.file), Text::of(&frame.owner));
        let (lang, name) = (&*frame.lang.0, &*frame.function.0);
        let (qualified, flags) =
            (Text::of(&frame.qualified), [frame.builtin, frame.is_async, frame.context, frame.app]);
        let fields = (lang, name, [file, owner, qualified], flags);
        let hash = self.functions.hasher().hash_one(fields);
        if let Some(known) = self.functions.get(&hash) {
            let flags = [known.builtin, known.is_async, known.is_context, known.code == Code::App];
            let optional = [&known.file, &known.owner, &known.qualified].map(Option::as_deref);
            if fields == (&*known.lang, &*known.name, optional, flags) {
                return known.clone();
            }
        }
        let function = Arc::new(Function {
            lang: lang.into(),
            name: name.into(),
            file: file.map(Arc::from),
            owner: owner.map(Arc::from),
            qualified: qualified.map(Arc::from),
            builtin: frame.builtin,
            is_async: frame.is_async,
            is_context: frame.context,
            code: if frame.app { Code::App } else { Code::Dependency },
        });
        self.remembered += footprint(&function);
        self.functions.insert(hash, function.clone());
        function
    }
}

/// About how much memory a function takes, with its place in a table.
pub(crate) fn footprint(function: &Function) -> usize {
    let optional = [&function.file, &function.owner, &function.qualified].into_iter().flatten();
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
