//! A thread dump, for people to read.

mod groups;

use groups::{Group, awaited, deadlocks, groups};
use stackglot_model::{Escaped, Frame, Lock, LockState, Record, Thread};
use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::io::{self, Write};

/// The most threads of a group that are named, and the most owners of its locks.
const MAX_NAMES: usize = 6;
/// What stands under a frame starts here.
const DETAIL_INDENT: &str = "              ";

const PLAIN: &str = "";
const BOLD: &str = "1";
const FAINT: &str = "2";
const BOLD_RED: &str = "1;31";
const LOCK: &str = "33";
/// For the guest languages, in the order in which they are met. Java stays plain.
const GUESTS: [&str; 4] = ["36", "35", "32", "34"];

/// Writes the records of one dump: deadlocks first, and then each stack once, busiest first.
pub fn write_dump(records: &[Record], in_colour: bool, out: &mut impl Write) -> io::Result<()> {
    let mut page = Page { out, in_colour, guests: Vec::new() };
    deadlocks(records).iter().try_for_each(|cycle| page.deadlock(cycle))?;
    groups(records).iter().try_for_each(|group| page.group(group))
}

struct Page<'a, W> {
    out: &'a mut W,
    in_colour: bool,
    guests: Vec<&'a str>,
}

impl<'a, W: Write> Page<'a, W> {
    fn paint(&mut self, style: &str, text: impl Display) -> io::Result<()> {
        match self.in_colour && !style.is_empty() {
            true => write!(self.out, "\x1b[{style}m{text}\x1b[0m"),
            false => write!(self.out, "{text}"),
        }
    }

    fn line(&mut self, indent: &str, style: &str, text: impl Display) -> io::Result<()> {
        write!(self.out, "{indent}")?;
        self.paint(style, text)?;
        writeln!(self.out)
    }

    fn deadlock(&mut self, cycle: &[&Record]) -> io::Result<()> {
        self.line("\n", BOLD_RED, "Deadlock:")?;
        for record in cycle {
            write!(self.out, "  {}", Named::of(&record.thread))?;
            if let Some((lock, _)) = awaited(record) {
                write!(self.out, " waits for {}", objects(&[lock]))?;
            }
            writeln!(self.out)?;
        }
        Ok(())
    }

    fn group(&mut self, group: &Group<'a>) -> io::Result<()> {
        self.heading(group)?;
        let first = group.members[0];
        for (at, frame) in first.frames.iter().enumerate() {
            self.frame(frame)?;
            self.locks(group, at)?;
            for (name, local) in first.locals.get(at).into_iter().flatten().flatten() {
                let name = Escaped(name);
                match local.state() {
                    Ok(value) => writeln!(self.out, "{DETAIL_INDENT}{name} = {}", Escaped(value))?,
                    Err(state) => {
                        self.line(DETAIL_INDENT, FAINT, format_args!("{name} is {state}"))?
                    }
                }
            }
        }
        match (first.frames.is_empty(), first.truncated) {
            (true, true) => self.line("    ", FAINT, "(the stack could not be read)"),
            (true, false) => self.line("    ", FAINT, "(no Java frames)"),
            (false, true) => self.line("    ", FAINT, "... more frames follow"),
            (false, false) => Ok(()),
        }
    }

    fn heading(&mut self, Group { members, busy }: &Group<'_>) -> io::Result<()> {
        let thread = &members[0].thread;
        let kind = if thread.is_virtual { "virtual thread" } else { "thread" };
        writeln!(self.out)?;
        match members.len() {
            1 => self.paint(BOLD, format_args!("{kind} {}", Named::of(thread)))?,
            count => self.paint(BOLD, format_args!("{count} {kind}s"))?,
        }
        if let Some(state) = thread.state {
            write!(self.out, ", {state}")?;
        }
        if *busy > 0 {
            write!(self.out, ", {} of CPU just before", milliseconds(*busy))?;
        }
        if thread.is_deadlocked {
            self.paint(PLAIN, ", ")?;
            self.paint(BOLD_RED, "deadlocked")?;
        }
        if members.len() > 1 {
            write!(
                self.out,
                "\n  {}",
                some_of(members.iter().map(|each| Named::of(&each.thread)))
            )?;
        }
        let traces: BTreeSet<_> = members.iter().filter_map(|each| each.trace_id).collect();
        if !traces.is_empty() {
            let noun = if traces.len() == 1 { "trace" } else { "traces" };
            write!(self.out, "\n  for the {noun} {}", some_of(traces.iter()))?;
        }
        writeln!(self.out)
    }

    fn frame(&mut self, frame: &'a Frame) -> io::Result<()> {
        let function = &frame.function;
        let (style, lang) = (self.style_of(&function.lang), Escaped(&function.lang).to_string());
        write!(self.out, "    ")?;
        self.paint(style, format_args!("{lang:<7} {}", Escaped(&function.name)))?;
        let place = frame.place();
        self.paint(if place.is_empty() { PLAIN } else { FAINT }, place)?;
        writeln!(self.out, "{}", frame.marks())
    }

    fn style_of(&mut self, lang: &'a str) -> &'static str {
        if lang == "java" {
            return PLAIN;
        }
        let place = self.guests.iter().position(|met| *met == lang).unwrap_or_else(|| {
            self.guests.push(lang);
            self.guests.len() - 1
        });
        GUESTS[place % GUESTS.len()]
    }

    fn locks(&mut self, group: &Group<'_>, frame: usize) -> io::Result<()> {
        let locks = group.members[0].locks.iter().enumerate();
        for (index, (_, lock)) in locks.filter(|(_, (at, _))| *at == frame) {
            let verb = match lock.state {
                LockState::Held => "holds",
                LockState::Entering => "waits to lock",
                LockState::Waiting => "waits on",
                LockState::Parked => "parked for",
            };
            let all: Vec<_> = group.members.iter().map(|each| &each.locks[index].1).collect();
            self.line(DETAIL_INDENT, LOCK, format_args!("- {verb} {}", objects(&all)))?;
        }
        Ok(())
    }
}

/// Locks of one class, and their owners.
fn objects(locks: &[&Lock]) -> String {
    let ids: BTreeSet<u32> = locks.iter().map(|lock| lock.id).collect();
    let class = Escaped(&locks[0].class);
    let what = match ids.len() {
        1 => format!("{class}@{:x}", locks[0].id),
        count => format!("{class} ({count} objects)"),
    };
    let owners: BTreeSet<_> = locks.iter().filter_map(|lock| lock.owner.as_ref()).collect();
    let owners = owners.iter().map(|it| Named { id: it.id, name: &it.name, carrier: None });
    if owners.len() == 0 { what } else { format!("{what}, held by {}", some_of(owners)) }
}

fn some_of(all: impl ExactSizeIterator<Item = impl Display>) -> String {
    let others = all.len().saturating_sub(MAX_NAMES);
    let names = all.take(MAX_NAMES).map(|each| each.to_string()).collect::<Vec<_>>().join(", ");
    if others == 0 { names } else { format!("{names} and {others} more") }
}

fn milliseconds(nanoseconds: u64) -> String {
    let digits = if nanoseconds < 1_000_000 { 3 } else { 1 };
    format!("{:.digits$} ms", nanoseconds as f64 / 1e6)
}

struct Named<'a> {
    id: i64,
    name: &'a str,
    carrier: Option<&'a str>,
}

impl<'a> Named<'a> {
    fn of(thread: &'a Thread) -> Self {
        Self { id: thread.id, name: &thread.name, carrier: thread.carrier.as_deref() }
    }
}

impl Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Most virtual threads have no name.
        if !self.name.is_empty() {
            write!(f, "\"{}\" ", Escaped(self.name))?;
        }
        write!(f, "#{}", self.id)?;
        self.carrier.map_or(Ok(()), |carrier| write!(f, " on \"{}\"", Escaped(carrier)))
    }
}

#[cfg(test)]
mod tests;
