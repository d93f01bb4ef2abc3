//! A flame graph or a pprof profile, read back as records.

use crate::profile::{Amount, Jvm, Kind, NO_FRAMES, Symbol, TRUNCATED, UNKNOWN};
use crate::{flame, pprof};
use serde::Deserialize;
use serde::de::IntoDeserializer;
use stackglot_model::{Code, Exception, Frame, Function, Record, ThreadState, Trigger};
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The largest profile, in bytes, once any gzip is undone. Each is read whole.
const MAX_SIZE: u64 = 256 << 20;

/// A file that has stacks and their totals, but no threads, policies or times of events.
pub struct Loaded {
    pub(crate) jvms: Vec<Jvm>,
    /// The times of the first event and of the last.
    pub(crate) span: [SystemTime; 2],
    pub(crate) stacks: Box<dyn Iterator<Item = io::Result<Stack>>>,
}

/// The events that have one stack.
pub(crate) struct Stack {
    pub(crate) trigger: Trigger,
    pub(crate) amount: Amount,
    pub(crate) at_least: bool,
    pub(crate) labels: BTreeMap<String, String>,
    /// Innermost first, each with its line or 0.
    pub(crate) entries: Vec<(Entry, u32)>,
}

/// A symbol, ready to be part of many records.
#[derive(Clone)]
pub(crate) struct Entry(Kind, Arc<Function>);

impl Entry {
    pub(crate) fn new(Symbol { name, file, lang, kind, plain }: Symbol, is_app: bool) -> Self {
        let (name, qualified) = plain.map_or((name.clone(), None), |plain| (plain, Some(name)));
        let function = Function {
            lang: lang.unwrap_or_else(|| "jvm".into()),
            name,
            qualified,
            file,
            builtin: matches!(kind, Kind::Builtin | Kind::Note),
            is_context: kind == Kind::Context,
            code: if is_app { Code::App } else { Code::Dependency },
            ..Function::default()
        };
        Self(kind, Arc::new(function))
    }
}

pub(crate) fn damaged(why: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("it is cut short or damaged: {why:.200}"))
}

pub(crate) fn since_1970(time: Duration) -> SystemTime {
    UNIX_EPOCH.checked_add(time).unwrap_or(UNIX_EPOCH)
}

fn whole(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input.take(MAX_SIZE + 1).read_to_end(&mut bytes)? as u64 > MAX_SIZE {
        return Err(io::Error::other(format!("it holds more than {} MiB", MAX_SIZE >> 20)));
    }
    Ok(bytes)
}

impl Loaded {
    /// Reads a page.
    pub fn flame(input: impl Read) -> io::Result<Self> {
        flame::read(&whole(input)?)
    }

    /// Reads a profile whose gzip has been undone.
    pub fn pprof(input: impl Read) -> io::Result<Self> {
        pprof::read(whole(input)?)
    }

    /// The JVMs that it is of.
    pub fn jvms(&self) -> &[Jvm] {
        &self.jvms
    }

    /// One for each stack. The first has the time of the first event, and the others that of the last.
    pub fn records(self) -> impl Iterator<Item = io::Result<Record>> {
        let Self { jvms, span: [first, last], stacks } = self;
        let (jvm, mut first) = (<[Jvm; 1]>::try_from(jvms).ok(), Some(first));
        stacks.map(move |stack| {
            let mut record = stack?.into_record();
            let is_live = record.trigger == Trigger::Live;
            record.time = first.take_if(|_| !is_live).unwrap_or(last);
            if let Some([Jvm { main, pid, started }]) = &jvm {
                (record.main, record.pid) = (Some(main.clone()), *pid);
                record.started = started.filter(|_| is_live);
            }
            Ok(record)
        })
    }
}

impl Stack {
    fn into_record(self) -> Record {
        let Self { trigger, amount, at_least, labels, entries } = self;
        let mut record = Record {
            weight: amount.count,
            value: trigger.unit().map(|_| amount.value),
            at_least,
            labels: Arc::new(labels),
            ..Record::new(0, trigger.name().into(), trigger)
        };
        let mut frames = Vec::with_capacity(entries.len());
        for (Entry(kind, function), line) in entries {
            match (kind, &*function.name) {
                (Kind::Subject, _) => set_subject(&mut record, function.name.clone()),
                (Kind::Note, UNKNOWN | TRUNCATED) => record.truncated = true,
                (Kind::Note, NO_FRAMES) | (Kind::Labels, _) => {}
                _ => frames.push(Frame {
                    function,
                    line: Some(line).filter(|line| *line > 0),
                    unresolved: kind == Kind::Unresolved,
                }),
            }
        }
        Record { frames: frames.into(), ..record }
    }
}

fn set_subject(record: &mut Record, subject: Arc<str>) {
    match record.trigger {
        Trigger::Exception | Trigger::Error => record.exception = Some(Exception::of(subject)),
        Trigger::Mark => record.tag = Some(subject),
        Trigger::Alloc | Trigger::Live | Trigger::Lock => record.class = Some(subject),
        Trigger::Wall | Trigger::Dump => {
            let state: Result<_, serde::de::value::Error> =
                ThreadState::deserialize((*subject).into_deserializer());
            record.thread.state = state.ok();
        }
        Trigger::JniError => record.message = Some(subject.to_string()),
        Trigger::Cpu => {}
    }
}
