//! Which records a report is made of.

use super::one_of;
use anyhow::Result;
use clap::error::ErrorKind;
use jiff::{Timestamp, civil, tz::TimeZone};
use stackglot_formats::{Grouped, context_of};
use stackglot_model::{Escaped, Function, Patterns, Record, TraceId, Trigger};
use std::collections::BTreeSet;
use std::time::SystemTime;

/// The most names of each kind that an explanation lists.
const MAX_LISTED: usize = 8;

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct Filter {
    /// Only records of the policies with this name; `!GLOB` leaves them out. Can be repeated
    #[arg(long, value_name = "GLOB")]
    policy: Vec<String>,
    /// Only records of the threads with this name; `!GLOB` leaves them out. Can be repeated
    #[arg(long, value_name = "GLOB")]
    thread: Vec<String>,
    /// Only records with a frame of this function or file; `!GLOB` leaves them out. Can be repeated
    #[arg(long, value_name = "GLOB")]
    within: Vec<String>,
    /// Only exceptions, objects and locks of this class; `!GLOB` leaves them out. Can be repeated
    #[arg(long, value_name = "GLOB")]
    class: Vec<String>,
    /// Only records of the trace with this id, or of the pushed context with this name. Can be repeated
    #[arg(long, value_name = "ID")]
    trace: Vec<String>,
    /// Only records of this trigger. Can be repeated
    #[arg(long, value_delimiter = ',', value_parser = one_of::<Trigger>())]
    trigger: Vec<Trigger>,
    /// Only records from this time on: 2026-01-02T03:04:05Z, or 15m for so long ago
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<SystemTime>,
    /// Only records before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<SystemTime>,
}

/// A time with no zone is in UTC, as records are.
fn parse_time(text: &str) -> Result<SystemTime, &'static str> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    let time = match text.parse::<Timestamp>().ok().or_else(in_utc) {
        Some(time) => time.try_into().ok(),
        None => {
            humantime::parse_duration(text).ok().and_then(|ago| SystemTime::now().checked_sub(ago))
        }
    };
    time.ok_or("write a time such as 2026-01-02T03:04:05Z, or how long ago, such as 15m")
}

/// From the id alone, or from a `traceparent` header.
fn trace_id(text: &str) -> Option<TraceId> {
    text.trim().split('-').take(2).find_map(TraceId::parse)
}

impl Filter {
    pub(super) fn compile(&self) -> Result<Sieve<'_>> {
        let usage = |message: String| clap::Error::raw(ErrorKind::ValueValidation, message + "\n");
        if self.since.zip(self.until).is_some_and(|(since, until)| since >= until) {
            return Err(usage("--since must be before --until".into()).into());
        }
        let patterns = |flag: &str, globs: &[String]| {
            Patterns::new(globs.to_vec()).map_err(|why| usage(format!("{flag}: {why}")))
        };
        Ok(Sieve {
            filter: self,
            policy: patterns("--policy", &self.policy)?,
            thread: patterns("--thread", &self.thread)?,
            within: patterns("--within", &self.within)?,
            class: patterns("--class", &self.class)?,
            traces: self.trace.iter().filter_map(|it| trace_id(it)).collect(),
            refused: Some(Refused::default()),
        })
    }
}

/// A filter in use.
pub(super) struct Sieve<'a> {
    filter: &'a Filter,
    policy: Patterns,
    thread: Patterns,
    within: Patterns,
    class: Patterns,
    traces: Vec<TraceId>,
    /// Until a record passes.
    refused: Option<Refused>,
}

/// What the records that did not pass were like.
#[derive(Default)]
struct Refused {
    count: u64,
    /// Their policies, threads, triggers, classes, and traces or contexts.
    names: [BTreeSet<String>; 5],
    span: Option<(SystemTime, SystemTime)>,
}

impl Sieve<'_> {
    pub(super) fn passes(&mut self, record: &Record) -> bool {
        let Filter { trigger, since, until, within, .. } = self.filter;
        let functions = record.frames.iter().map(|frame| &*frame.function);
        let passes = (trigger.is_empty() || trigger.contains(&record.trigger))
            && since.is_none_or(|since| since <= record.time)
            && until.is_none_or(|until| record.time < until)
            && self.has_trace_of(record)
            && self.policy.accepts([&*record.policy])
            && self.thread.accepts([&*record.thread.name])
            && self.class.accepts(classes(record).flat_map(|name| [name, last_names(name, 1)]))
            && (within.is_empty() || self.within.accepts(functions.flat_map(names)));
        match &mut self.refused {
            Some(refused) if !passes => refused.add(record),
            refused => *refused = None,
        }
        passes
    }

    fn has_trace_of(&self, record: &Record) -> bool {
        let wanted = &self.filter.trace;
        let is_wanted =
            |it: &Function| it.is_context && wanted.iter().any(|name| **name == *it.name);
        wanted.is_empty()
            || record.trace_id.is_some_and(|id| self.traces.contains(&id))
            || record.frames.iter().any(|frame| is_wanted(&frame.function))
    }

    /// Whether the record of another policy, which passes too, stands for the same events.
    pub(super) fn has_counted(&self, record: &Record) -> bool {
        record.counted_by.iter().any(|other| self.policy.accepts([&**other]))
    }

    /// A flag that needs what only `jsonl` keeps.
    pub(super) fn flag_of_events(&self) -> Option<&'static str> {
        let Filter { policy, thread, trace, since, until, .. } = self.filter;
        let flags = [
            ("--policy", !policy.is_empty()),
            ("--thread", !thread.is_empty()),
            ("--trace", !trace.is_empty()),
            ("--since", since.is_some()),
            ("--until", until.is_some()),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    pub(super) fn why_nothing_passed(&self) -> Option<String> {
        let Refused { count, names, span } = self.refused.as_ref()?;
        let Some((first, last)) = span else {
            return Some(
                "there are no records to report; a `jsonl` sink gets one when a policy matches, \
                 and `stackglot status PID` counts the matches"
                    .into(),
            );
        };
        let mut why =
            format!("no record passes the filters, of {} records or stacks", Grouped(*count));
        let Filter { policy, thread, trigger, class, trace, since, until, .. } = self.filter;
        let kinds = [
            ("policies", policy.len()),
            ("threads", thread.len()),
            ("triggers", trigger.len()),
            ("classes", class.len()),
            ("traces and contexts", trace.len()),
        ];
        for ((kind, _), names) in kinds.iter().zip(names).filter(|((_, flags), _)| *flags > 0) {
            let listed: Vec<_> =
                names.iter().take(MAX_LISTED).map(|n| Escaped(n).to_string()).collect();
            let more = if names.len() > MAX_LISTED { ", and more" } else { "" };
            let listed = if listed.is_empty() { "none".to_owned() } else { listed.join(", ") };
            why += &format!("\ntheir {kind}: {listed}{more}");
        }
        if since.or(*until).is_some() {
            let [first, last] =
                [first, last].map(|&time| Timestamp::try_from(time).unwrap_or_default());
            why += &format!("\ntheir times: from {first} to {last}");
        }
        Some(why)
    }
}

/// With a Java method's name as a flame graph shortens it.
fn names(function: &Function) -> impl Iterator<Item = &str> {
    function.names().chain((&*function.lang == "java").then(|| last_names(&function.name, 2)))
}

/// So many parts of a name, from its end.
fn last_names(name: &str, count: usize) -> &str {
    name.rmatch_indices(['.', ':']).nth(count - 1).map_or(name, |(at, _)| &name[at + 1..])
}

/// A guest's class goes by its JVM name too.
fn classes(record: &Record) -> impl Iterator<Item = &str> {
    let thrown = record.exception.iter().flat_map(|it| [Some(&it.class), it.host_class.as_ref()]);
    thrown.flatten().chain(&record.class).chain(&record.host_class).map(|class| &**class)
}

impl Refused {
    fn add(&mut self, record: &Record) {
        self.count += 1;
        let (first, last) = self.span.unwrap_or((record.time, record.time));
        self.span = Some((first.min(record.time), last.max(record.time)));
        let is_listing = self.names[4].len() <= MAX_LISTED;
        let trace = record.trace_id.filter(|_| is_listing).map(|id| id.to_string());
        let trace = trace.as_deref().or_else(|| Some(context_of(record).filter(|_| is_listing)?));
        let own = [&*record.policy, &record.thread.name, record.trigger.name()].map(Some);
        let own = own.into_iter().chain([classes(record).next(), trace]);
        for (names, name) in self.names.iter_mut().zip(own) {
            if let Some(name) = name.filter(|it| names.len() <= MAX_LISTED && !names.contains(*it))
            {
                names.insert(name.to_owned());
            }
        }
    }
}
