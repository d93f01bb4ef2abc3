//! The requests that have taken the most wall time: traces, or else the contexts that the application has pushed.

use super::own_code::Call;
use super::print::Printer;
use super::table::{first, shortened};
use super::units::counted;
use crate::profile::{Amount, Symbols, responsible};
use foldhash::HashMap;
use stackglot_model::{Frame, Record, TraceId};
use std::cmp::Reverse;
use std::io;
use std::sync::Arc;

/// How many places are counted for each.
const MAX_PLACES: usize = 4;

/// The name of the outermost context that has been pushed on a record's thread.
pub fn context_of(record: &Record) -> Option<&Arc<str>> {
    let mut functions = record.frames.iter().rev().map(|frame| &frame.function);
    functions.find(|it| it.is_context && !it.is_async).map(|it| &it.name)
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Request {
    Trace(TraceId),
    Context(Arc<str>),
}

#[derive(Default)]
pub(super) struct Requests {
    all: HashMap<Request, Cost>,
    records: u64,
    /// Some have been forgotten, and may have come again.
    has_forgotten: bool,
}

#[derive(Default)]
struct Cost {
    amount: Amount,
    /// The number of its latest record.
    last: u64,
    /// Any that has over a fifth of the time is sure to be there.
    places: Vec<Place>,
}

/// A frame and what it was calling.
struct Place {
    frame: Frame,
    callee: Option<Frame>,
    /// The first that was seen there.
    thread: i64,
    /// At most the true one.
    time: u64,
}

impl Place {
    fn awaits_a_thread(&self) -> bool {
        let name = self.callee.as_ref().map_or("", |it| &it.function.name);
        name.starts_with("java.util.concurrent.") || name == "java.lang.Thread.join"
    }
}

impl Requests {
    pub(super) fn add(&mut self, record: &Record, limit: usize) {
        let context = || Some(Request::Context(context_of(record)?.clone()));
        let Some(request) = record.trace_id.map(Request::Trace).or_else(context) else { return };
        self.records += 1;
        let (cost, amount) = (self.all.entry(request).or_default(), Amount::of(record));
        cost.last = self.records;
        cost.amount += amount;
        let is_code = |frame: &Frame| frame.is_app() && !frame.function.is_context;
        if let Some(at) =
            record.frames.iter().position(is_code).or_else(|| responsible(&record.frames))
        {
            cost.add_place(record, at, amount.value);
        }
        if self.all.len() > limit {
            self.prune(limit);
        }
    }

    /// Keeps the longest quarter, and those that may still be going on.
    fn prune(&mut self, limit: usize) {
        let mut sizes = Vec::from_iter(self.all.values().map(|cost| cost.amount.value));
        let threshold = *sizes.select_nth_unstable(limit / 4 * 3).1;
        let recent = self.records.saturating_sub(limit as u64 / 4);
        self.all.retain(|_, cost| cost.amount.value > threshold || cost.last > recent);
        self.has_forgotten = true;
    }
}

impl Cost {
    /// By the method of Misra and Gries.
    fn add_place(&mut self, record: &Record, at: usize, time: u64) {
        let (frame, callee) = (&record.frames[at], Call::callee(record, at));
        let is_same = |it: &&mut Place| {
            it.frame == *frame
                && it.callee.as_ref().map(|it| &it.function) == callee.map(|it| &it.function)
        };
        match self.places.iter_mut().find(is_same) {
            Some(place) => place.time = place.time.saturating_add(time),
            None => {
                let (frame, callee, thread) = (frame.clone(), callee.cloned(), record.thread.id);
                self.places.reserve_exact(1);
                self.places.push(Place { frame, callee, thread, time });
            }
        }
        if self.places.len() > MAX_PLACES {
            let least = self.places.iter().map(|it| it.time).min().unwrap_or(0);
            self.places.iter_mut().for_each(|it| it.time -= least);
            self.places.retain(|it| it.time > 0);
        }
    }

    /// The longest place, if that has a quarter of its time. A thread that waits for another of the request's is not to blame.
    fn main_place(&self) -> Option<String> {
        let is_explained = |wait: &Place| {
            let is_its_work = |it: &Place| {
                it.thread != wait.thread && it.time >= wait.time / 2 && !it.awaits_a_thread()
            };
            wait.awaits_a_thread() && self.places.iter().any(is_its_work)
        };
        let waits: u64 = self.places.iter().filter(|it| is_explained(it)).map(|it| it.time).sum();
        let longest = self.places.iter().filter(|it| !is_explained(it)).max_by_key(|it| it.time);
        let Place { frame, callee, .. } =
            longest.filter(|it| it.time > self.amount.value.saturating_sub(waits) / 4)?;
        let mut symbols = Symbols::default();
        let place = (symbols.of_frame(frame), frame.line);
        let library = callee.as_ref().map(|callee| symbols.of_frame(callee));
        Some(symbols.describe_call(Call { place, library }))
    }
}

impl Printer<'_> {
    pub(super) fn requests(&mut self) -> io::Result<()> {
        let Requests { all, has_forgotten, .. } = &self.section.requests;
        if all.is_empty() {
            return Ok(());
        }
        self.title(
            "trace or context, and where it has spent the most; `report --trace` shows one",
        )?;
        let longest = first(all, self.style.rows, |(it, cost)| (Reverse(cost.amount.value), *it));
        for (request, cost) in &longest {
            let name = match request {
                Request::Trace(id) => id.to_string(),
                Request::Context(name) => shortened(name),
            };
            let columns = self.columns(cost.amount, if *has_forgotten { "≥" } else { "" });
            let place = cost.main_place().map(|place| format!("  {place}")).unwrap_or_default();
            writeln!(self.out, "{columns}{name}{place}")?;
        }
        match all.len() - longest.len() {
            0 => Ok(()),
            _ if *has_forgotten => self.title("and many shorter ones"),
            rest => self.title(&format!("and {}", counted(rest as u64, "shorter one"))),
        }
    }
}
