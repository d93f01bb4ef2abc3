//! The hottest functions and the busiest sites, counted in bounded memory.

mod functions;
mod own_code;
mod print;
mod requests;
mod sites;
pub(crate) mod table;
pub(crate) mod units;

pub use requests::context_of;
pub use units::Grouped;

use crate::profile::{
    Amount, Limits, Order, Span, Style, SymbolId, Symbols, UNKNOWN, jvm_work, rank, root_note,
};
use foldhash::HashMap;
use functions::FunctionCost;
use own_code::Call;
use requests::Requests;
use sites::{Site, SiteCost};
use stackglot_model::{Frame, Record, ThreadState, Trigger};
use std::collections::BTreeMap;

pub(crate) struct Summary {
    symbols: Symbols,
    sections: Vec<(Trigger, Section)>,
    span: Span,
    records: u64,
    limits: Limits,
    style: Style,
}

/// One trigger's records. Time is shown by function, and everything else by site.
#[derive(Default)]
struct Section {
    total: Amount,
    /// They have lines only if the style asks for those.
    functions: HashMap<Place, FunctionCost>,
    sites: HashMap<Site, SiteCost>,
    /// Of the application's functions.
    calls: HashMap<Call, Amount>,
    /// Of `wall`: by the application's innermost frame.
    waits: HashMap<(Call, ThreadState), Amount>,
    states: HashMap<ThreadState, Amount>,
    /// Of `wall`.
    requests: Requests,
    /// Of `wall`: with none of the application's code, such as an idle pool's.
    idle: Amount,
    /// The JVM's own work, by name.
    jvm: BTreeMap<&'static str, Amount>,
    unknown: Amount,
    /// Of the functions and sites that were forgotten for lack of room.
    other: Amount,
}

/// A function and a line in it.
pub(crate) type Place = (SymbolId, Option<u32>);

pub(crate) fn is_of_time(trigger: Trigger) -> bool {
    matches!(trigger, Trigger::Cpu | Trigger::Wall)
}

/// Errors come first.
pub(crate) fn section_order(trigger: Trigger) -> (bool, usize) {
    (trigger != Trigger::Error, rank(trigger))
}

/// The trigger's section, which is added in its place if it is new.
pub(crate) fn section_of<S: Default>(sections: &mut Vec<(Trigger, S)>, trigger: Trigger) -> &mut S {
    let found = sections.binary_search_by_key(&section_order(trigger), |it| section_order(it.0));
    let place = found.unwrap_or_else(|place| {
        sections.insert(place, (trigger, S::default()));
        place
    });
    &mut sections[place].1
}

impl Summary {
    pub(crate) fn new(limits: Limits, style: Style) -> Self {
        let (symbols, sections, span) = Default::default();
        Self { symbols, sections, span, records: 0, limits, style }
    }

    pub(crate) fn add(&mut self, record: &Record) {
        let (trigger, amount, symbols) = (record.trigger, Amount::of(record), &mut self.symbols);
        self.records += 1;
        self.span.include(record.time);
        let section = section_of(&mut self.sections, trigger);
        section.total += amount;
        if root_note(record) == Some(UNKNOWN) {
            section.unknown += amount;
        }
        if let Some(work) = jvm_work(record) {
            *section.jvm.entry(work).or_default() += amount;
        }
        if let Some(state) = record.thread.state.filter(|_| trigger == Trigger::Wall) {
            *section.states.entry(state).or_default() += amount;
            match record.frames.iter().position(Frame::is_app) {
                Some(index) => {
                    *section.waits.entry((Call::at(record, index, symbols), state)).or_default() +=
                        amount
                }
                None => section.idle += amount,
            }
        }
        if trigger == Trigger::Wall {
            section.requests.add(record, self.limits.entries / 2);
        }
        if is_of_time(trigger) || self.style.order == Some(Order::Total) {
            section.add_to_functions(record, self.records, self.style.lines, symbols);
        } else {
            section.sites.entry(Site::of(record, symbols)).or_default().add(record);
        }
        if self.entries() > self.limits.entries || self.symbols.bytes() > self.limits.names {
            self.prune();
            while self.symbols.bytes() > self.limits.names / 2 {
                self.prune();
            }
        }
    }

    pub(crate) fn forget(&mut self, trigger: Trigger) {
        self.sections.retain(|(own, _)| *own != trigger);
    }

    fn entries(&self) -> usize {
        let count =
            |it: &Section| it.functions.len() + it.sites.len() + it.calls.len() + it.waits.len();
        self.sections.iter().map(|(_, section)| count(section)).sum()
    }

    /// Forgets at least the colder half of the entries.
    fn prune(&mut self) {
        let mut shares = Vec::with_capacity(self.entries());
        for (_, section) in &self.sections {
            let totals = section.functions.values().map(|cost| &cost.total);
            shares.extend(
                totals
                    .chain(section.sites.values().map(|site| &site.amount))
                    .chain(section.calls.values())
                    .chain(section.waits.values())
                    .map(|a| a.share_of(section.total)),
            );
        }
        let middle = shares.len() / 2;
        let threshold = *shares.select_nth_unstable_by(middle, f64::total_cmp).1;
        for (_, Section { total, functions, sites, calls, waits, other, .. }) in &mut self.sections
        {
            let is_cold = |amount: &Amount| amount.share_of(*total) <= threshold;
            let forgotten = functions.extract_if(|_, cost| is_cold(&cost.total));
            forgotten.for_each(|(_, cost)| *other += cost.top);
            calls.retain(|_, amount| !is_cold(amount));
            waits.retain(|_, amount| !is_cold(amount));
            let forgotten = sites.extract_if(|_, site| is_cold(&site.amount));
            forgotten.for_each(|(_, site)| *other += site.amount);
        }
        self.symbols.keep_only(self.sections.iter().flat_map(|(_, section)| {
            let calls = section.calls.keys().chain(section.waits.keys().map(|(call, _)| call));
            (section.functions.keys().map(|(function, _)| *function))
                .chain(calls.flat_map(|call| [Some(call.place.0), call.library]).flatten())
                .chain(section.sites.keys().flat_map(Site::symbols))
        }));
    }
}
