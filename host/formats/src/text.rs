//! Records for people to read.

use stackglot_model::{Exception, Frame, Lock, Record};
use std::fmt::{self, Write as _};
use std::io::{self, Write};

/// Shows text on one line, with escapes in place of whatever a terminal would obey.
pub struct Harmless<'a>(pub &'a str);

impl fmt::Display for Harmless<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains(is_hazard) {
            return f.write_str(self.0);
        }
        self.0.chars().try_for_each(|c| {
            if is_hazard(c) { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
        })
    }
}

/// Control characters, line and paragraph separators, and overrides of the writing direction.
pub(crate) fn is_hazard(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) fn encode(record: &Record, out: &mut Vec<u8>) {
    // Writing to a vector cannot fail.
    let _ = write_record(record, out);
}

fn write_record(record: &Record, out: &mut impl Write) -> io::Result<()> {
    write!(out, "[{}]", Harmless(&record.policy))?;
    if let Ok(time) = jiff::Timestamp::try_from(record.time) {
        write!(out, " {time:.3}")?;
    }
    let kind = if record.thread.is_virtual { "virtual thread" } else { "thread" };
    write!(out, " pid {}, {kind} \"{}\"", record.pid, Harmless(&record.thread.name))?;
    for (name, value) in record.labels.iter() {
        write!(out, ", {}={}", Harmless(name), Harmless(value))?;
    }
    if record.weight != 1 {
        write!(out, ", stands for {} events", record.weight)?;
    }
    writeln!(out)?;

    let mut exceptions = std::iter::successors(record.exception.as_ref(), |e| e.cause.as_deref());
    if let Some(outermost) = exceptions.next() {
        write_exception("", outermost, out)?;
    }
    if let Some(tag) = &record.tag {
        writeln!(out, "  mark {}", Harmless(tag))?;
    }
    if let Some(message) = &record.message {
        writeln!(out, "  {}: {}", record.trigger.name(), Harmless(message))?;
    }
    for (index, frame) in record.frames.iter().enumerate() {
        write_frame(frame, out)?;
        for (_, lock) in record.locks.iter().filter(|(at, _)| *at == index) {
            write_lock(lock, out)?;
        }
        for (name, local) in record.locals.get(index).into_iter().flatten().flatten() {
            match local.state() {
                Ok(value) => {
                    writeln!(out, "              {} = {}", Harmless(name), Harmless(value))?
                }
                Err(state) => writeln!(out, "              {} is {state}", Harmless(name))?,
            }
        }
    }
    if record.truncated {
        writeln!(out, "    ... more frames follow")?;
    }
    exceptions.try_for_each(|cause| write_exception("caused by ", cause, out))
}

fn write_exception(lead: &str, exception: &Exception, out: &mut impl Write) -> io::Result<()> {
    write!(out, "  {lead}{}", Harmless(&exception.class))?;
    if let Some(message) = &exception.message {
        write!(out, ": {}", Harmless(message))?;
    }
    writeln!(out)
}

fn write_lock(lock: &Lock, out: &mut impl Write) -> io::Result<()> {
    write!(out, "              {} {}@{:x}", lock.state.name(), Harmless(&lock.class), lock.id)?;
    if let Some((_, name)) = &lock.owner {
        write!(out, ", held by \"{}\"", Harmless(name))?;
    }
    writeln!(out)
}

fn write_frame(frame: &Frame, out: &mut impl Write) -> io::Result<()> {
    let function = &frame.function;
    write!(out, "    {:<7} {}", Harmless(&function.lang).to_string(), Harmless(&function.name))?;
    match (&function.file, frame.line) {
        (Some(file), Some(line)) => write!(out, " ({}:{line})", Harmless(file))?,
        (Some(file), None) => write!(out, " ({})", Harmless(file))?,
        (None, Some(line)) => write!(out, " (line {line})")?,
        (None, None) => {}
    }
    if function.builtin {
        write!(out, " [builtin]")?;
    }
    if function.is_async {
        write!(out, " [async]")?;
    }
    if frame.unresolved {
        write!(out, " [unresolved]")?;
    }
    writeln!(out)
}
