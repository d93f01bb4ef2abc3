//! The hottest functions and the busiest sites, counted in bounded memory.

mod own_code;
mod print;
mod units;

pub use units::Grouped;

use crate::profile::{
    Amount, Kind, Limits, Span, SymbolId, Symbols, UNKNOWN, rank, root_note, subject,
};
use foldhash::HashMap;
use own_code::Call;
use stackglot_model::{Exception, Fate, Frame, JvmWork, Record, ThreadState, Trigger};
use std::collections::BTreeMap;
use std::sync::Arc;
use strum::VariantArray;

/// The packages of the JDK's own classes. A site in one of them is shown with its caller.
const JDK_PACKAGES: [&str; 4] = ["java.", "javax.", "jdk.", "sun."];

pub(crate) struct Summary {
    symbols: Symbols,
    sections: Vec<Section>,
    span: Span,
    records: u64,
    limits: Limits,
}

/// One trigger's records. Time is shown by function, and everything else by site.
struct Section {
    trigger: Trigger,
    total: Amount,
    functions: HashMap<SymbolId, FunctionCost>,
    sites: HashMap<Site, SiteCost>,
    /// Of the application's functions.
    calls: HashMap<Call, Amount>,
    states: HashMap<ThreadState, Amount>,
    /// Of `wall`: waiting with none of the application's code, such as an idle pool's.
    idle: Amount,
    /// The JVM's own work, by name.
    jvm: BTreeMap<Arc<str>, Amount>,
    unknown: Amount,
    /// Of the functions and sites that were forgotten for lack of room.
    other: Amount,
}

#[derive(Default)]
struct FunctionCost {
    /// While it was the top frame.
    top: Amount,
    /// While it was the innermost guest function.
    own: Amount,
    /// While it was anywhere on the stack.
    total: Amount,
    is_guest: bool,
    is_app: bool,
    /// The last record in which it was seen, so that recursion counts once.
    seen_in: u64,
}

#[derive(Default)]
struct SiteCost {
    amount: Amount,
    /// There may have been more.
    at_least: bool,
    /// Of an error: how many have ended a thread, and the first message and deepest cause that came.
    uncaught: u64,
    message: Option<String>,
    cause: Option<String>,
}

/// A function and a line in it.
type Place = (SymbolId, Option<u32>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Site {
    subject: Option<SymbolId>,
    top: Place,
    /// The application's nearest frame, if the top one is not its own.
    caller: Option<Place>,
    /// The class of an error's root cause.
    cause: Option<SymbolId>,
}

impl Summary {
    pub(crate) fn new(limits: Limits) -> Self {
        let (symbols, sections, span) = Default::default();
        Self { symbols, sections, span, records: 0, limits }
    }

    pub(crate) fn add(&mut self, record: &Record) {
        let (trigger, amount) = (record.trigger, Amount::of(record));
        let order = |trigger| (trigger != Trigger::Error, rank(trigger));
        let found = self.sections.binary_search_by_key(&order(trigger), |s| order(s.trigger));
        let place = found.unwrap_or_else(|place| {
            let (total, functions, sites, calls, states, idle, jvm, unknown, other) =
                Default::default();
            self.sections.insert(
                place,
                Section {
                    trigger,
                    total,
                    functions,
                    sites,
                    calls,
                    states,
                    idle,
                    jvm,
                    unknown,
                    other,
                },
            );
            place
        });
        self.records += 1;
        self.span.include(record.time);
        let section = &mut self.sections[place];
        section.total += amount;
        if root_note(record) == Some(UNKNOWN) {
            section.unknown += amount;
        }
        if matches!(trigger, Trigger::Cpu | Trigger::Wall) {
            section.add_time(record, self.records, &mut self.symbols);
        } else {
            section.sites.entry(site(record, &mut self.symbols)).or_default().add(record);
        }
        if self.entries() > self.limits.entries || self.symbols.bytes() > self.limits.names {
            self.prune();
            while self.symbols.bytes() > self.limits.names / 2 {
                self.prune();
            }
        }
    }

    fn entries(&self) -> usize {
        self.sections
            .iter()
            .map(|section| section.functions.len() + section.sites.len() + section.calls.len())
            .sum()
    }

    /// Forgets at least the colder half of the entries.
    fn prune(&mut self) {
        let mut shares = Vec::with_capacity(self.entries());
        for section in &self.sections {
            let totals = section.functions.values().map(|heat| &heat.total);
            shares.extend(
                totals
                    .chain(section.sites.values().map(|site| &site.amount))
                    .chain(section.calls.values())
                    .map(|a| a.share_of(section.total)),
            );
        }
        let middle = shares.len() / 2;
        let threshold = *shares.select_nth_unstable_by(middle, f64::total_cmp).1;
        for Section { total, functions, sites, calls, other, .. } in &mut self.sections {
            let is_cold = |amount: &Amount| amount.share_of(*total) <= threshold;
            let forgotten = functions.extract_if(|_, heat| is_cold(&heat.total));
            forgotten.for_each(|(_, heat)| *other += heat.top);
            let is_kept = |id: &SymbolId| functions.contains_key(id);
            calls.retain(|call, amount| {
                !is_cold(amount) && is_kept(&call.function) && call.library.iter().all(is_kept)
            });
            let forgotten = sites.extract_if(|_, site| is_cold(&site.amount));
            forgotten.for_each(|(_, site)| *other += site.amount);
        }
        let of_site =
            |site: &Site| [site.subject, site.cause, Some(site.top.0), site.caller.map(|at| at.0)];
        self.symbols.keep_only(self.sections.iter().flat_map(|section| {
            section
                .functions
                .keys()
                .copied()
                .chain(section.sites.keys().flat_map(of_site).flatten())
        }));
    }
}

impl SiteCost {
    fn add(&mut self, record: &Record) {
        self.amount += Amount::of(record);
        self.at_least |= record.at_least;
        let Some(error) = record.exception.as_ref().filter(|_| record.trigger == Trigger::Error)
        else {
            return;
        };
        if error.fate == Some(Fate::Uncaught) {
            self.uncaught = self.uncaught.saturating_add(record.weight);
        }
        // The rest of a long text is never shown.
        let start = |text: &str| text.chars().take(print::MAX_NAME + 1).collect();
        if self.message.is_none() {
            self.message = error.message.as_deref().map(start);
        }
        if let (None, Some(Exception { class, message, .. })) = (&self.cause, error.root_cause()) {
            let message = message.as_ref().map(|message| format!(": {message}"));
            self.cause = Some(start(&format!("{class}{}", message.unwrap_or_default())));
        }
    }
}

impl Section {
    fn add_time(&mut self, record: &Record, serial: u64, symbols: &mut Symbols) {
        let amount = Amount::of(record);
        if let Some(state) = record.thread.state.filter(|_| self.trigger == Trigger::Wall) {
            *self.states.entry(state).or_default() += amount;
            if state != ThreadState::Runnable && !record.frames.iter().any(Frame::is_app) {
                self.idle += amount;
            }
        }
        if let [Frame { function, .. }] = &record.frames[..]
            && &*function.lang == "jvm"
            && JvmWork::VARIANTS.iter().any(|work| <&str>::from(work) == &*function.name)
        {
            *self.jvm.entry(function.name.clone()).or_default() += amount;
        }
        if let Some(note) = root_note(record).filter(|_| record.frames.is_empty()) {
            let heat = self.functions.entry(symbols.of_text(Kind::Note, note)).or_default();
            heat.top += amount;
            heat.total += amount;
        }
        let innermost_guest = record.frames.iter().position(is_running_guest_code);
        for (index, frame) in record.frames.iter().enumerate() {
            let function = symbols.of_frame(frame);
            let heat = self.functions.entry(function).or_default();
            heat.is_app |= frame.is_app();
            heat.is_guest |= is_running_guest_code(frame);
            if index == 0 {
                heat.top += amount;
            }
            if Some(index) == innermost_guest {
                heat.own += amount;
            }
            if std::mem::replace(&mut heat.seen_in, serial) != serial {
                heat.total += amount;
                if frame.is_app() {
                    *self.calls.entry(Call::at(record, index, function, symbols)).or_default() +=
                        amount;
                }
            }
        }
    }
}

/// An unresolved frame counts, or its time would be laid to the guest function that called it.
fn is_running_guest_code(frame: &Frame) -> bool {
    let function = &frame.function;
    frame.unresolved
        || !(&*function.lang == "java"
            || function.builtin
            || function.is_async
            || function.is_context)
}

fn site(record: &Record, symbols: &mut Symbols) -> Site {
    let frames = &record.frames;
    let is_outside_the_jdk = |frame: &Frame| {
        !JDK_PACKAGES.iter().any(|package| frame.function.name.starts_with(package))
    };
    let caller = (frames.iter().position(Frame::is_app))
        .or_else(|| frames.iter().position(is_running_guest_code))
        .or_else(|| frames.iter().position(is_outside_the_jdk))
        .filter(|&index| index > 0);
    let top = match frames.first() {
        Some(frame) => (symbols.of_frame(frame), frame.line),
        None => (symbols.of_text(Kind::Note, root_note(record).unwrap_or_default()), None),
    };
    let error = record.exception.as_ref().filter(|_| record.trigger == Trigger::Error);
    Site {
        cause: error
            .and_then(Exception::root_cause)
            .map(|it| symbols.of_text(Kind::Subject, &it.class)),
        subject: subject(record).map(|subject| symbols.of_text(Kind::Subject, subject)),
        top,
        caller: caller.map(|index| (symbols.of_frame(&frames[index]), frames[index].line)),
    }
}
