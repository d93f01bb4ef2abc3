//! One JSON object a line.
//!
//! Written by hand because this is the agent's busiest loop: most names need no escape, and are
//! checked in bulk and copied whole.

use stackglot_stack::{Exception, Frame, Record, Trigger};
use std::io::Write;

pub(crate) fn encode(record: &Record, out: &mut Vec<u8>) {
    out.extend(br#"{"v":1"#);
    if let Ok(time) = jiff::Timestamp::try_from(record.time) {
        let _ = write!(out, r#","time":"{time:.3}""#);
    }
    number(out, r#","pid":"#, record.pid);
    string(out, r#","policy":"#, &record.policy);
    let trigger = match record.trigger {
        Trigger::Exception => "exception",
    };
    string(out, r#","trigger":"#, trigger);
    number(out, r#","weight":"#, record.weight);
    number(out, r#","thread":{"id":"#, record.thread.id);
    string(out, r#","name":"#, &record.thread.name);
    boolean(out, r#","virtual":"#, record.thread.is_virtual);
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
    boolean(out, r#","truncated":"#, record.truncated);
    out.extend(br#","frames":["#);
    for (index, each) in record.frames.iter().enumerate() {
        out.extend(comma(index).as_bytes());
        frame(out, each);
    }
    out.extend(b"]}\n");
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

fn frame(out: &mut Vec<u8>, frame: &Frame) {
    let function = &*frame.function;
    string(out, r#"{"lang":"#, &function.lang);
    string(out, r#","function":"#, &function.name);
    if let Some(file) = &function.file {
        string(out, r#","file":"#, file);
    }
    if let Some(line) = frame.line {
        number(out, r#","line":"#, line);
    }
    if let Some(owner) = &function.owner {
        string(out, r#","owner":"#, owner);
    }
    if function.builtin {
        out.extend(br#","builtin":true"#);
    }
    if frame.unresolved {
        out.extend(br#","unresolved":true"#);
    }
    out.push(b'}');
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

#[inline(always)]
fn string(out: &mut Vec<u8>, before: &str, text: &str) {
    out.extend(before.as_bytes());
    out.push(b'"');
    if is_plain(text.as_bytes()) {
        out.extend(text.as_bytes());
    } else {
        escape(out, text);
    }
    out.push(b'"');
}

/// Whether every byte is printable ASCII that JSON takes as it is.
fn is_plain(bytes: &[u8]) -> bool {
    // No early exit within a block, so that each is one vector comparison.
    fn block(bytes: &[u8]) -> bool {
        let special = |b: u8| (b.wrapping_sub(b' ') > b'~' - b' ') | (b == b'"') | (b == b'\\');
        !bytes.iter().fold(false, |found, &b| found | special(b))
    }
    if let Some(last) = bytes.last_chunk::<16>() {
        bytes.as_chunks::<16>().0.iter().all(|chunk| block(chunk)) && block(last)
    } else if let (Some(first), Some(last)) = (bytes.first_chunk::<8>(), bytes.last_chunk::<8>()) {
        block(first) & block(last)
    } else {
        block(bytes)
    }
}

/// Beyond what JSON demands, this escapes what some readers take for the end of a line and what a
/// terminal would obey.
#[cold]
fn escape(out: &mut Vec<u8>, text: &str) {
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend([b'\\', c as u8]),
            '\n' => out.extend(br"\n"),
            '\t' => out.extend(br"\t"),
            c if crate::text::is_hazard(c) => {
                let _ = write!(out, "\\u{:04x}", u32::from(c));
            }
            c => out.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
}
