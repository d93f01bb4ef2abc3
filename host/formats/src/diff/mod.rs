//! Two sets of records, compared function by function.

mod lines;
mod noise;
mod print;

use crate::flame::{self, Base};
use crate::profile::{
    Amount, Jvm, Jvms, Kind, Limits, OTHER, Order, Style, Symbol, SymbolId, Symbols, Tree,
    is_running_guest_code, jvm_work, responsible, root_note, subject,
};
use crate::summary::{is_of_time, section_of};
use foldhash::HashMap;
use lines::Callee;
use stackglot_model::{Frame, Record, Trigger};
use stackglot_policy::Format;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// Which of the two sets a record is of.
#[derive(Clone, Copy)]
pub enum Side {
    /// What the other is compared with.
    Before,
    /// The other.
    After,
}

/// Says what has changed, as a table or as a flame graph.
pub struct Comparison {
    style: Style,
    symbols: Symbols,
    sections: Vec<(Trigger, Section)>,
    entries: usize,
    records: u64,
    jvms: [Jvms; 2],
    trees: Option<[Tree; 2]>,
}

/// One trigger's records. Each pair is by [`Side`].
#[derive(Default)]
struct Section {
    totals: [Amount; 2],
    /// The JVM's own work, by name. It varies from run to run whatever the program does.
    jvm: BTreeMap<&'static str, [Amount; 2]>,
    costs: HashMap<Key, Cost>,
    /// Whether the second table differs from the first.
    has_libraries: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    /// It is of the second table, where the application's functions have the time of their libraries.
    is_apps: bool,
    subject: Option<SymbolId>,
    function: SymbolId,
    line: Option<u32>,
}

#[derive(Default)]
struct Cost {
    own: [Amount; 2],
    total: [Amount; 2],
    callees: [Callee; 2],
    /// The last record in which it was seen, so that recursion counts once.
    seen_in: u64,
}

impl Comparison {
    /// `None` if the format cannot show a comparison.
    pub fn new(format: Format, style: Style) -> Option<Self> {
        let Limits { nodes, names, .. } = Limits::REPORT;
        let half = Limits { nodes: nodes / 2, names: names / 2, ..Limits::REPORT };
        let trees = match format {
            Format::Summary => None,
            Format::Flame => Some([(); 2].map(|()| Tree::new(flame::SHAPE, half))),
            _ => return None,
        };
        let (symbols, sections, entries, records, jvms) = Default::default();
        Some(Self { style, symbols, sections, entries, records, jvms, trees })
    }

    /// Names a JVM that the records do not.
    pub fn add_jvm(&mut self, side: Side, jvm: &Jvm) {
        self.jvms[side as usize].add(jvm.clone());
    }

    /// Adds a record.
    pub fn add(&mut self, side: Side, record: &Record) {
        let (side, amount, frames) = (side as usize, Amount::of(record), &record.frames);
        self.jvms[side].add_of(record);
        self.trees.iter_mut().for_each(|trees| trees[side].add(record));
        self.records += 1;
        let Self { style, symbols, entries, .. } = self;
        let section = section_of(&mut self.sections, record.trigger);
        section.totals[side] += amount;
        if let Some(work) = jvm_work(record) {
            section.jvm.entry(work).or_default()[side] += amount;
            return;
        }
        let is_by_total = style.order == Some(Order::Total);
        let own = match is_of_time(record.trigger) {
            true => frames.iter().position(is_running_guest_code),
            false => responsible(frames),
        };
        let own = own.unwrap_or(0);
        let subject = subject(record).filter(|_| !is_of_time(record.trigger) && !is_by_total);
        let has_two_tables = is_of_time(record.trigger) && !is_by_total;
        let of_app = frames.iter().position(Frame::is_app).filter(|_| has_two_tables);
        section.has_libraries |= of_app.is_some_and(|index| index != own);
        let indices = if is_by_total { 0..frames.len().max(1) } else { own..own + 1 };
        for (index, is_apps) in indices.map(|it| (it, false)).chain(of_app.map(|it| (it, true))) {
            let has_room = symbols.bytes() < Limits::REPORT.names;
            let key = has_room.then(|| Key {
                is_apps,
                subject: subject.map(|subject| symbols.of_text(Kind::Subject, subject)),
                function: match frames.get(index) {
                    Some(frame) => symbols.of_frame(frame),
                    None => symbols.of_text(Kind::Note, root_note(record).unwrap_or_default()),
                },
                line: frames.get(index).and_then(|frame| frame.line).filter(|_| style.lines),
            });
            let key = key
                .filter(|key| *entries < Limits::REPORT.entries || section.costs.contains_key(key));
            let other = || Key {
                is_apps,
                subject: None,
                function: symbols.of_text(Kind::Note, OTHER),
                line: None,
            };
            let cost = section.costs.entry(key.unwrap_or_else(other)).or_insert_with(|| {
                *entries += 1;
                Cost::default()
            });
            if let Some(callee) = frames[..index.min(frames.len())].last().filter(|_| style.lines) {
                cost.callees[side].vote(&callee.function.name, amount.count);
            }
            if index == own || is_apps {
                cost.own[side] += amount;
            }
            if std::mem::replace(&mut cost.seen_in, self.records) != self.records {
                cost.total[side] += amount;
            }
        }
    }

    /// Writes it whole.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some([before, after]) = &self.trees else { return self.write_tables(out) };
        let scale = |(trigger, section): &(Trigger, Section)| {
            (*trigger, self.noise(*trigger, section).factor)
        };
        let scales = self.sections.iter().map(scale).collect();
        let base = Base { tree: before, jvms: &self.jvms[0], scales };
        flame::write_page(after, &self.jvms[1], Some(base), out)
    }

    /// A section's costs, by function. Two versions of a program are often in two folders, so a file
    /// goes by its last name.
    fn by_function<'s>(&self, section: &'s Section, is_apps: bool) -> Vec<Vec<(Key, &'s Cost)>> {
        let mut functions = BTreeMap::<_, Vec<_>>::new();
        for (&key, cost) in section.costs.iter().filter(|(key, _)| key.is_apps == is_apps) {
            let Symbol { name, file, lang, kind, .. } = self.symbols.get(key.function);
            let file = file.as_deref().and_then(|file| file.rsplit('/').next());
            let subject = key.subject.map(|id| self.symbols.get(id));
            functions.entry((name, file, lang, kind, subject)).or_default().push((key, cost));
        }
        functions.into_values().collect()
    }
}
