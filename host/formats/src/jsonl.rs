//! One JSON object a line.
//!
//! This is the agent's busiest loop. Frames share their functions, so each function is encoded once, and
//! after that a frame is one copy and a line number. A stack that keeps coming is one copy.

use crate::MAX_RECORD_SIZE;
use crate::decoder::WrittenLocal;
use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use stackglot_model::locals::NoLocals;
use stackglot_model::{Code, Exception, Frame, Frames, Function, Record, Thread, needs_escape};
use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

/// The most bytes of encoded functions and stacks that are remembered. Past that, all are forgotten.
const MAX_REMEMBERED: usize = 2 << 20;

/// Writes records as lines of `jsonl`.
#[derive(Default)]
pub struct JsonEncoder {
    /// By address. Holding the function keeps its address from being used again.
    functions: HashMap<usize, (Arc<Function>, Box<[u8]>)>,
    /// Likewise.
    stacks: HashMap<[usize; 2], (Frames, Box<[u8]>)>,
    remembered: usize,
    /// In milliseconds.
    time: Last<u128>,
    thread: Last<Thread>,
    exception: Last<Option<Exception>>,
}

/// The latest value of a part that records often repeat, and its text.
#[derive(Default)]
struct Last<T>(Option<T>, Vec<u8>);

impl<T: Clone + PartialEq> Last<T> {
    #[inline]
    fn append(&mut self, value: &T, out: &mut Vec<u8>, encode: impl FnOnce(&mut Vec<u8>)) {
        if self.0.as_ref() != Some(value) {
            self.1.clear();
            encode(&mut self.1);
            self.0 = Some(value.clone());
        }
        out.extend_from_slice(&self.1);
    }
}

impl JsonEncoder {
    /// Appends one line. A record that would be longer than [`MAX_RECORD_SIZE`] loses its variables,
    /// its causes' frames, and then its outer frames.
    pub fn encode(&mut self, record: &Record, out: &mut Vec<u8>) {
        let (start, mut record) = (out.len(), Cow::Borrowed(record));
        self.encode_whole(&record, out);
        while out.len() - start > MAX_RECORD_SIZE && shorten(record.to_mut()) {
            out.truncate(start);
            self.encode_whole(&record, out);
        }
    }

    fn encode_whole(&mut self, record: &Record, out: &mut Vec<u8>) {
        self.head(record, out);
        let id = record.frames.id().filter(|_| record.locals.is_empty() && record.locks.is_empty());
        if let Some((_, encoded)) = id.and_then(|id| self.stacks.get(&id)) {
            return out.extend_from_slice(encoded);
        }
        let start = out.len();
        self.frames(record, out);
        if let Some(id) = id.filter(|_| out.len() - start < MAX_REMEMBERED / 16) {
            self.make_room(out.len() - start);
            self.stacks.insert(id, (record.frames.clone(), out[start..].into()));
        }
    }

    /// Everything before the frames.
    fn head(&mut self, record: &Record, out: &mut Vec<u8>) {
        out.extend(br#"{"v":1"#);
        let millis =
            record.time.duration_since(UNIX_EPOCH).map_or(u128::MAX, |time| time.as_millis());
        self.time.0.take_if(|_| millis == u128::MAX);
        self.time.append(&millis, out, |out| {
            if let Ok(time) = jiff::Timestamp::try_from(record.time) {
                let _ = write!(out, r#","time":"{time:.3}""#);
            }
        });
        field(out, r#","pid":"#, record.pid);
        optional(out, r#","main":"#, record.main.as_ref());
        optional(out, r#","started":"#, record.started);
        field(out, r#","policy":"#, &record.policy);
        field(out, r#","trigger":"#, record.trigger);
        field(out, r#","weight":"#, record.weight);
        optional(out, r#","at_least":"#, record.at_least.then_some(true));
        optional(out, r#","repeat":"#, record.is_repeat.then_some(true));
        optional(out, r#","counted_by":"#, Some(&record.counted_by).filter(|all| !all.is_empty()));
        if let Some((value, unit)) = record.value.zip(record.trigger.unit()) {
            field(out, r#","value":"#, value);
            field(out, r#","unit":"#, unit);
        }
        self.thread.append(&record.thread, out, |out| field(out, r#","thread":"#, &record.thread));
        optional(out, r#","trace_id":"#, record.trace_id);
        optional(out, r#","span_id":"#, record.span_id);
        field(out, r#","labels":"#, &record.labels);
        field(out, r#","plugins":"#, &record.plugins);
        let exception = &record.exception;
        self.exception
            .append(exception, out, |out| optional(out, r#","exception":"#, exception.as_ref()));
        optional(out, r#","tag":"#, record.tag.as_ref());
        optional(out, r#","class":"#, record.class.as_ref());
        optional(out, r#","host_class":"#, record.host_class.as_ref());
        optional(out, r#","message":"#, record.message.as_ref());
        field(out, r#","truncated":"#, record.truncated);
        for (index, frames) in record.cause_frames.iter().enumerate() {
            out.extend(if index == 0 { br#","cause_frames":[["#.as_slice() } else { b",[" });
            for frame in frames.iter() {
                self.open_frame(frame, out);
                out.extend(b"},");
            }
            out.pop_if(|last| *last == b',');
            out.extend(if index + 1 == record.cause_frames.len() { &b"]]"[..] } else { b"]" });
        }
    }

    fn make_room(&mut self, bytes: usize) {
        if self.remembered > MAX_REMEMBERED {
            *self = Self::default();
        }
        self.remembered += bytes;
    }

    fn frames(&mut self, record: &Record, out: &mut Vec<u8>) {
        out.extend(br#","frames":["#);
        for (index, frame) in record.frames.iter().enumerate() {
            self.open_frame(frame, out);
            match record.locals.get(index) {
                Some(Ok(variables)) => {
                    let written =
                        variables.iter().map(|(name, local)| (name, WrittenLocal::of(local)));
                    field(out, r#","locals":"#, IndexMap::<_, _>::from_iter(written));
                }
                None | Some(Err(NoLocals::Unknown)) => {}
                Some(Err(why)) => field(out, r#","no_locals":"#, why),
            }
            if !record.locks.is_empty() {
                let locks =
                    record.locks.iter().filter(|(at, _)| *at == index).map(|(_, lock)| lock);
                optional(
                    out,
                    r#","locks":"#,
                    Some(Vec::from_iter(locks)).filter(|it| !it.is_empty()),
                );
            }
            out.extend(b"},");
        }
        out.pop_if(|last| *last == b',');
        out.extend(b"]}\n");
    }

    #[inline(always)]
    fn open_frame(&mut self, frame: &Frame, out: &mut Vec<u8>) {
        self.function(&frame.function, out);
        optional(out, r#","line":"#, frame.line);
        optional(out, r#","unresolved":"#, frame.unresolved.then_some(true));
    }

    fn function(&mut self, function: &Arc<Function>, out: &mut Vec<u8>) {
        let address = Arc::as_ptr(function).addr();
        if let Some((_, encoded)) = self.functions.get(&address) {
            return out.extend_from_slice(encoded);
        }
        let start = out.len();
        encode_function(function, out);
        // One that only this frame holds will not be seen again.
        if Arc::strong_count(function) > 1 {
            self.make_room(out.len() - start);
            self.functions.insert(address, (Arc::clone(function), out[start..].into()));
        }
    }
}

/// Returns whether there was anything left to take away.
fn shorten(record: &mut Record) -> bool {
    if !std::mem::take(&mut record.locals).is_empty() || record.cause_frames.pop().is_some() {
        return true;
    }
    if record.frames.is_empty() {
        return false;
    }
    record.frames.truncate(record.frames.len() / 2);
    record.truncated = true;
    true
}

fn encode_function(function: &Function, out: &mut Vec<u8>) {
    field(out, r#"{"lang":"#, &function.lang);
    field(out, r#","function":"#, &function.name);
    optional(out, r#","owner":"#, function.owner.as_ref());
    optional(out, r#","qualified":"#, function.qualified.as_ref());
    optional(out, r#","app":"#, (function.code == Code::App).then_some(true));
    optional(out, r#","builtin":"#, function.builtin.then_some(true));
    optional(out, r#","context":"#, function.is_context.then_some(true));
    optional(out, r#","async":"#, function.is_async.then_some(true));
    optional(out, r#","file":"#, function.file.as_ref());
}

#[inline(always)]
fn optional(out: &mut Vec<u8>, before: &str, value: Option<impl Serialize>) {
    value.into_iter().for_each(|value| field(out, before, value));
}

#[inline(always)]
fn field(out: &mut Vec<u8>, before: &str, value: impl Serialize) {
    out.extend_from_slice(before.as_bytes());
    // Writing to a vector cannot fail.
    let _ = value.serialize(&mut Serializer::with_formatter(out, Escaping));
}

/// Beyond what JSON demands, this escapes what some readers take for the end of a line and what a
/// terminal would obey.
struct Escaping;

impl Formatter for Escaping {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.bytes().all(|byte| byte <= b'~') {
            return out.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|c| match needs_escape(c) {
            true => write!(out, "\\u{:04x}", u32::from(c)),
            false => out.write_all(c.encode_utf8(&mut [0; 4]).as_bytes()),
        })
    }
}
