//! Events by site, and allocations also by function and by class.

use super::Place;
use super::own_code::hottest_line;
use super::print::Printer;
use super::table::{MAX_NAME, first, shortened};
use super::units::{Grouped, counted};
use crate::profile::{Amount, Kind, SymbolId, Symbols, responsible, root_note, subject};
use foldhash::HashMap;
use stackglot_model::{Exception, Fate, Record, Trigger};
use std::cmp::Reverse;
use std::hash::Hash;
use std::io;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Site {
    subject: Option<SymbolId>,
    top: Place,
    /// The application's nearest frame, if the top one is not its own.
    caller: Option<Place>,
    /// The class of an error's root cause.
    cause: Option<SymbolId>,
}

#[derive(Default)]
pub(super) struct SiteCost {
    pub(super) amount: Amount,
    /// There may have been more.
    pub(super) at_least: bool,
    /// Of an error: how many have ended a thread, and the first message and deepest cause that came.
    uncaught: u64,
    message: Option<String>,
    cause: Option<String>,
}

impl Site {
    pub(super) fn of(record: &Record, symbols: &mut Symbols) -> Self {
        let frames = &record.frames;
        let caller = responsible(frames).filter(|&index| index > 0);
        let top = match frames.first() {
            Some(frame) => (symbols.of_frame(frame), frame.line),
            None => (symbols.of_text(Kind::Note, root_note(record).unwrap_or_default()), None),
        };
        let error = record.exception.as_ref().filter(|_| record.trigger == Trigger::Error);
        Self {
            cause: error
                .and_then(Exception::root_cause)
                .map(|it| symbols.of_text(Kind::Subject, &it.class)),
            subject: subject(record).map(|subject| symbols.of_text(Kind::Subject, subject)),
            top,
            caller: caller.map(|index| (symbols.of_frame(&frames[index]), frames[index].line)),
        }
    }

    pub(super) fn symbols(&self) -> impl Iterator<Item = SymbolId> {
        [self.subject, self.cause, Some(self.top.0), self.caller.map(|at| at.0)]
            .into_iter()
            .flatten()
    }

    fn responsible(&self) -> Place {
        self.caller.unwrap_or(self.top)
    }
}

impl SiteCost {
    pub(super) fn add(&mut self, record: &Record) {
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
        let start = |text: &str| text.chars().take(MAX_NAME + 1).collect();
        if self.message.is_none() {
            self.message = error.message.as_deref().map(start);
        }
        if let (None, Some(Exception { class, message, .. })) = (&self.cause, error.root_cause()) {
            let message = message.as_ref().map(|message| format!(": {message}"));
            self.cause = Some(start(&format!("{class}{}", message.unwrap_or_default())));
        }
    }
}

impl Printer<'_> {
    pub(super) fn sites(&mut self) -> io::Result<()> {
        let Self { section, symbols, scale, .. } = *self;
        if matches!(scale.trigger, Trigger::Alloc | Trigger::Live) && !section.sites.is_empty() {
            self.allocating_functions()?;
            self.classes()?;
            self.title("site")?;
        }
        let named = |(id, line): Place| (symbols.get(id), line);
        let busiest = first(&section.sites, self.style.rows, |(site, cost)| {
            let subject = site.subject.map(|id| symbols.get(id));
            (Reverse(scale.size(cost.amount)), subject, named(site.top), site.caller.map(named))
        });
        busiest.iter().try_for_each(|(site, cost)| self.site(site, cost))?;
        match section.sites.len() - busiest.len() {
            0 => Ok(()),
            rest => self.title(&format!("and {}", counted(rest as u64, "more site"))),
        }
    }

    fn site(&mut self, site: &Site, cost: &SiteCost) -> io::Result<()> {
        let (&SiteCost { amount, uncaught, .. }, symbols) = (cost, self.symbols);
        let columns = self.columns(amount, if cost.at_least { "≥" } else { "" });
        let subject = site.subject.map(|id| shortened(&symbols.get(id).name) + " ");
        let out = &mut self.out;
        write!(out, "{columns}{}at {}", subject.unwrap_or_default(), symbols.describe(site.top))?;
        if self.scale.trigger == Trigger::Lock && self.section.total.value > 0 {
            write!(out, ", in {}", counted(amount.count, "wait"))?;
        }
        match uncaught {
            0 => writeln!(out)?,
            _ if uncaught == amount.count => writeln!(out, ", uncaught")?,
            _ => writeln!(out, ", {} of them uncaught", Grouped(uncaught))?,
        }
        let details = [
            site.caller.map(|caller| format!("from {}", symbols.describe(caller))),
            cost.message.as_ref().map(|message| format!("\"{}\"", shortened(message))),
            cost.cause.as_ref().map(|cause| format!("caused by {}", shortened(cause))),
        ];
        details.into_iter().flatten().try_for_each(|detail| writeln!(out, "{:23}{detail}", ""))
    }

    fn allocating_functions(&mut self) -> io::Result<()> {
        let (has_lines, symbols, scale) = (self.style.lines, self.symbols, self.scale);
        let key = |site: &Site| (site.responsible().0, site.responsible().1.filter(|_| has_lines));
        self.title(if has_lines { "line" } else { "function, at its hottest line" })?;
        for (place, amount) in
            self.largest(|site| Some(key(site)), |(id, line)| (symbols.get(id), line))
        {
            let sites = self.section.sites.iter().filter(|(site, _)| key(site) == place);
            let sizes = sites.map(|(site, cost)| (site.responsible().1, scale.size(cost.amount)));
            let (columns, line) = (self.columns(amount, ""), hottest_line(sizes).0);
            writeln!(self.out, "{columns}{}", symbols.describe((place.0, line)))?;
        }
        Ok(())
    }

    fn classes(&mut self) -> io::Result<()> {
        let symbols = self.symbols;
        self.title("class")?;
        for (class, amount) in self.largest(|site| site.subject, |id| symbols.get(id)) {
            let (columns, name) = (self.columns(amount, ""), shortened(&symbols.get(class).name));
            writeln!(self.out, "{columns}{name}, {}", counted(amount.count, "object"))?;
        }
        Ok(())
    }

    /// The sites, added up by `key`. Equal sums are in the order of their `name`.
    fn largest<K: Copy + Eq + Hash, N: Ord>(
        &self,
        key: impl Fn(&Site) -> Option<K>,
        name: impl Fn(K) -> N,
    ) -> Vec<(K, Amount)> {
        let mut sums = HashMap::<K, Amount>::default();
        for (site, cost) in &self.section.sites {
            key(site).into_iter().for_each(|key| *sums.entry(key).or_default() += cost.amount);
        }
        first(sums, self.style.rows, |&(key, sum)| (Reverse(self.scale.size(sum)), name(key)))
    }
}
