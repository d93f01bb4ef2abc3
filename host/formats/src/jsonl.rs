//! One JSON object a line.
//!
//! Written by hand because this is the agent's busiest loop. Frames share their functions, so each
//! function is encoded once, and after that a frame is one copy and a line number.

use crate::MAX_RECORD_SIZE;
use foldhash::HashMap;
use stackglot_model::locals::Locals;
use stackglot_model::{Exception, Function, Lock, Record};
use std::borrow::Cow;
use std::io::Write;
use std::sync::Arc;

/// The most bytes of encoded functions that are remembered. Past that, all are forgotten.
const MAX_REMEMBERED: usize = 2 << 20;

/// Writes records as lines of `jsonl`.
#[derive(Default)]
pub struct JsonEncoder {
    /// By address. Holding the function keeps its address from being used again.
    functions: HashMap<usize, (Arc<Function>, Box<[u8]>)>,
    remembered: usize,
}

impl JsonEncoder {
    /// Appends one line. A record that would be longer than [`MAX_RECORD_SIZE`] loses its variables,
    /// and then its outer frames.
    pub fn encode(&mut self, record: &Record, out: &mut Vec<u8>) {
        let (start, mut record) = (out.len(), Cow::Borrowed(record));
        self.encode_whole(&record, out);
        while out.len() - start > MAX_RECORD_SIZE && shorten(record.to_mut()) {
            out.truncate(start);
            self.encode_whole(&record, out);
        }
    }

    fn encode_whole(&mut self, record: &Record, out: &mut Vec<u8>) {
        head(record, out);
        out.extend(br#","frames":["#);
        for (index, frame) in record.frames.iter().enumerate() {
            self.function(&frame.function, out);
            if let Some(line) = frame.line {
                number(out, r#","line":"#, line);
            }
            if frame.unresolved {
                out.extend(br#","unresolved":true"#);
            }
            if let Some(Some(variables)) = record.locals.get(index) {
                locals(out, variables);
            }
            if !record.locks.is_empty() {
                locks(
                    out,
                    record.locks.iter().filter(|(at, _)| *at == index).map(|(_, lock)| lock),
                );
            }
            out.extend(b"},");
        }
        out.pop_if(|last| *last == b',');
        out.extend(b"]}\n");
    }

    fn function(&mut self, function: &Arc<Function>, out: &mut Vec<u8>) {
        let address = Arc::as_ptr(function).addr();
        if let Some((_, encoded)) = self.functions.get(&address) {
            return out.extend_from_slice(encoded);
        }
        let start = out.len();
        open_frame(function, out);
        // One that only this frame holds will not be seen again.
        if Arc::strong_count(function) > 1 {
            if self.remembered > MAX_REMEMBERED {
                *self = Self::default();
            }
            self.remembered += out.len() - start;
            self.functions.insert(address, (Arc::clone(function), out[start..].into()));
        }
    }
}

/// Returns whether there was anything left to take away.
fn shorten(record: &mut Record) -> bool {
    if !std::mem::take(&mut record.locals).is_empty() {
        return true;
    }
    if record.frames.is_empty() {
        return false;
    }
    record.frames.truncate(record.frames.len() / 2);
    record.truncated = true;
    true
}

/// Everything before the frames.
fn head(record: &Record, out: &mut Vec<u8>) {
    out.extend(br#"{"v":1"#);
    if let Ok(time) = jiff::Timestamp::try_from(record.time) {
        let _ = write!(out, r#","time":"{time:.3}""#);
    }
    number(out, r#","pid":"#, record.pid);
    string(out, r#","policy":"#, &record.policy);
    string(out, r#","trigger":"#, record.trigger.name());
    number(out, r#","weight":"#, record.weight);
    if let Some((value, unit)) = record.value.zip(record.trigger.unit()) {
        number(out, r#","value":"#, value);
        string(out, r#","unit":"#, unit);
    }
    number(out, r#","thread":{"id":"#, record.thread.id);
    string(out, r#","name":"#, &record.thread.name);
    boolean(out, r#","virtual":"#, record.thread.is_virtual);
    if let Some(state) = record.thread.state {
        string(out, r#","state":"#, state.name());
    }
    if let Some(carrier) = &record.thread.carrier {
        string(out, r#","carrier":"#, carrier);
    }
    if record.thread.is_deadlocked {
        out.extend(br#","deadlocked":true"#);
    }
    out.extend(br#"},"labels":{"#);
    for (index, (name, value)) in record.labels.iter().enumerate() {
        string(out, comma(index), name);
        string(out, ":", value);
    }
    out.extend(br#"},"plugins":["#);
    for (index, plugin) in record.plugins.iter().enumerate() {
        string(out, comma(index), plugin);
    }
    out.push(b']');
    if let Some(outermost) = &record.exception {
        exception(out, outermost);
    }
    if let Some(tag) = &record.tag {
        string(out, r#","tag":"#, tag);
    }
    if let Some(class) = &record.class {
        string(out, r#","class":"#, class);
    }
    if let Some(message) = &record.message {
        string(out, r#","message":"#, message);
    }
    boolean(out, r#","truncated":"#, record.truncated);
}

fn exception(out: &mut Vec<u8>, outermost: &Exception) {
    let mut open = 0;
    for each in std::iter::successors(Some(outermost), |each| each.cause.as_deref()) {
        let key = if open == 0 { r#","exception":{"class":"# } else { r#","cause":{"class":"# };
        string(out, key, &each.class);
        if let Some(class) = &each.host_class {
            string(out, r#","host_class":"#, class);
        }
        if let Some(message) = &each.message {
            string(out, r#","message":"#, message);
        }
        open += 1;
    }
    out.extend(std::iter::repeat_n(b'}', open));
}

fn locals(out: &mut Vec<u8>, variables: &Locals) {
    out.extend(br#","locals":{"#);
    for (index, (name, local)) in variables.iter().enumerate() {
        string(out, comma(index), name);
        match local.state() {
            Ok(value) => string(out, r#":{"value":"#, value),
            Err(state) => string(out, r#":{"state":"#, state),
        }
        out.push(b'}');
    }
    out.push(b'}');
}

fn locks<'a>(out: &mut Vec<u8>, locks: impl Iterator<Item = &'a Lock>) {
    let start = out.len();
    for (index, lock) in locks.enumerate() {
        let key = if index == 0 { r#","locks":[{"state":"# } else { r#",{"state":"# };
        string(out, key, lock.state.name());
        string(out, r#","class":"#, &lock.class);
        number(out, r#","id":"#, lock.id);
        if let Some((id, name)) = &lock.owner {
            number(out, r#","owner":{"id":"#, *id);
            string(out, r#","name":"#, name);
            out.push(b'}');
        }
        out.push(b'}');
    }
    if out.len() > start {
        out.push(b']');
    }
}

fn open_frame(function: &Function, out: &mut Vec<u8>) {
    string(out, r#"{"lang":"#, &function.lang);
    string(out, r#","function":"#, &function.name);
    if let Some(owner) = &function.owner {
        string(out, r#","owner":"#, owner);
    }
    if function.builtin {
        out.extend(br#","builtin":true"#);
    }
    if function.is_context {
        out.extend(br#","context":true"#);
    }
    if function.is_async {
        out.extend(br#","async":true"#);
    }
    if let Some(file) = &function.file {
        string(out, r#","file":"#, file);
    }
}

fn comma(index: usize) -> &'static str {
    if index == 0 { "" } else { "," }
}

fn boolean(out: &mut Vec<u8>, before: &str, value: bool) {
    out.extend(before.as_bytes());
    out.extend(if value { "true" } else { "false" }.as_bytes());
}

#[inline(always)]
fn number(out: &mut Vec<u8>, before: &str, value: impl itoa::Integer) {
    out.extend(before.as_bytes());
    out.extend(itoa::Buffer::new().format(value).as_bytes());
}

fn string(out: &mut Vec<u8>, before: &str, text: &str) {
    out.extend(before.as_bytes());
    out.push(b'"');
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\') {
        out.extend(text.as_bytes());
    } else {
        escape(out, text);
    }
    out.push(b'"');
}

/// Beyond what JSON demands, this escapes what some readers take for the end of a line and what a
/// terminal would obey.
fn escape(out: &mut Vec<u8>, text: &str) {
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend([b'\\', c as u8]),
            '\n' => out.extend(br"\n"),
            '\t' => out.extend(br"\t"),
            c if stackglot_model::needs_escape(c) => {
                let _ = write!(out, "\\u{:04x}", u32::from(c));
            }
            c => out.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
}
