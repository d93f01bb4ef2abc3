//! Records for people to read.

use stackglot_model::locals::NoLocals;
use stackglot_model::{Escaped, Exception, Lock, Record};
use std::io::{self, Write};

/// Appends `record` in the `text` format.
pub fn encode_text(record: &Record, out: &mut Vec<u8>) {
    // Writing to a vector cannot fail.
    let _ = write_record(record, out);
}

fn write_record(record: &Record, out: &mut impl Write) -> io::Result<()> {
    write!(out, "[{}]", Escaped(&record.policy))?;
    if let Ok(time) = jiff::Timestamp::try_from(record.time) {
        write!(out, " {time:.3}")?;
    }
    let kind = if record.thread.is_virtual { "virtual thread" } else { "thread" };
    write!(out, " pid {}, {kind} \"{}\"", record.pid, Escaped(&record.thread.name))?;
    if let Some(id) = record.trace_id {
        write!(out, ", trace {id}")?;
    }
    for (name, value) in record.labels.iter() {
        write!(out, ", {}={}", Escaped(name), Escaped(value))?;
    }
    if let Some(fate) = record.exception.as_ref().and_then(|exception| exception.fate) {
        write!(out, ", {fate}")?;
    }
    if record.weight != 1 || record.at_least || record.is_repeat {
        let bound = if record.at_least { "at least " } else { "" };
        let more = if record.is_repeat { " more" } else { "" };
        let noun = if record.weight == 1 { "event" } else { "events" };
        write!(out, ", stands for {bound}{}{more} {noun}", record.weight)?;
    }
    writeln!(out)?;

    let mut exceptions = std::iter::successors(record.exception.as_ref(), |e| e.cause.as_deref());
    if let Some(outermost) = exceptions.next() {
        write_exception("", outermost, out)?;
    }
    if let Some(tag) = &record.tag {
        writeln!(out, "  mark {}", Escaped(tag))?;
    }
    if let Some(message) = &record.message {
        writeln!(out, "  {}: {}", record.trigger.name(), Escaped(message))?;
    }
    for (index, frame) in record.frames.iter().enumerate() {
        let (lang, name) =
            (Escaped(&frame.function.lang).to_string(), Escaped(&frame.function.name));
        writeln!(out, "    {lang:<7} {name}{}{}", frame.place(), frame.marks())?;
        for (_, lock) in record.locks.iter().filter(|(at, _)| *at == index) {
            write_lock(lock, out)?;
        }
        let why = match record.locals.get(index) {
            Some(Err(NoLocals::NotRead)) => Some("were not read"),
            Some(Err(NoLocals::NoClassFile)) => Some("need a class file that is gone"),
            Some(Err(NoLocals::Unsupported)) => Some("are not given by its plugin"),
            _ => None,
        };
        why.into_iter().try_for_each(|why| writeln!(out, "              (its variables {why})"))?;
        for (name, local) in record.locals.get(index).into_iter().flatten().flatten() {
            match local.state() {
                Ok(value) => writeln!(out, "              {} = {}", Escaped(name), Escaped(value))?,
                Err(state) => writeln!(out, "              {} is {state}", Escaped(name))?,
            }
        }
    }
    if record.truncated {
        writeln!(out, "    ... more frames follow")?;
    }
    exceptions.try_for_each(|cause| write_exception("caused by ", cause, out))
}

fn write_exception(lead: &str, exception: &Exception, out: &mut impl Write) -> io::Result<()> {
    write!(out, "  {lead}{}", Escaped(&exception.class))?;
    if let Some(message) = &exception.message {
        write!(out, ": {}", Escaped(message))?;
    } else if exception.message_state.is_some() {
        write!(out, ", whose message is unavailable")?;
    }
    writeln!(out)?;
    let mut data = exception.data.iter();
    data.try_for_each(|(name, value)| writeln!(out, "      {} = {}", Escaped(name), Escaped(value)))
}

fn write_lock(lock: &Lock, out: &mut impl Write) -> io::Result<()> {
    write!(out, "              {} {}@{:x}", lock.state, Escaped(&lock.class), lock.id)?;
    if let Some(owner) = &lock.owner {
        write!(out, ", held by \"{}\"", Escaped(&owner.name))?;
    }
    writeln!(out)
}
