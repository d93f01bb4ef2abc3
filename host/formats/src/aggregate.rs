//! Records aggregated for a format that is written whole.

use crate::jfr::Chunk;
use crate::profile::{Jvm, Jvms, Limits, Shape, Style, Tree};
use crate::summary::Summary;
use crate::{flame, folded, pprof};
use stackglot_model::{Record, Trigger};
use stackglot_policy::Format;
use std::io::{self, Write};

/// The records of one file, in the form that its format needs.
pub struct Aggregate {
    contents: Contents,
    jvms: Jvms,
}

enum Contents {
    Summary(Summary),
    Tree(Tree, fn(&Tree, &Jvms, &mut dyn Write) -> io::Result<()>),
    Jfr(Chunk),
}

/// Whether `format` writes a record of `trigger` as it comes, and does not aggregate it.
pub fn is_streamed(format: Format, trigger: Trigger) -> bool {
    let is_sample = matches!(trigger, Trigger::Cpu | Trigger::Wall) || trigger.is_of_objects();
    format == Format::Jsonl || format == Format::Text && !is_sample
}

impl Aggregate {
    /// `place` is how many [full](Self::is_full) ones come before it in its file.
    pub fn new(format: Format, limits: Limits, style: Style, place: u64) -> Self {
        let tree = |shape| Tree::new(shape, limits);
        let contents = match format {
            Format::Jsonl | Format::Text | Format::Summary | Format::Otlp | Format::Sentry => {
                Contents::Summary(Summary::new(limits, style))
            }
            Format::Folded => {
                Contents::Tree(tree(Shape { lines: style.lines, ..folded::SHAPE }), folded::write)
            }
            Format::Flame => Contents::Tree(tree(flame::SHAPE), flame::write),
            Format::Pprof => Contents::Tree(tree(pprof::SHAPE), pprof::write),
            Format::Jfr => Contents::Jfr(Chunk::new(place, limits.chunk)),
        };
        Self { contents, jvms: Jvms::default() }
    }

    /// Adds a record.
    pub fn add(&mut self, record: &Record) {
        self.jvms.add_of(record);
        match &mut self.contents {
            Contents::Summary(summary) => summary.add(record),
            Contents::Tree(tree, _) => tree.add(record),
            Contents::Jfr(chunk) => chunk.add(record),
        }
    }

    /// Names a JVM that its records do not.
    pub(crate) fn add_jvm(&mut self, jvm: &Jvm) {
        self.jvms.add(jvm.clone());
    }

    /// Calls `write` while it also has these records of `live`. Those do not add up over time: the next
    /// ones take their place.
    pub fn with_live<T>(
        &mut self,
        live: impl Iterator<Item = Record>,
        write: impl FnOnce(&Self) -> T,
    ) -> T {
        if let Contents::Jfr(chunk) = &mut self.contents {
            chunk.begin_live();
        }
        live.for_each(|record| self.add(&record));
        let written = write(self);
        match &mut self.contents {
            Contents::Summary(summary) => summary.forget(Trigger::Live),
            Contents::Tree(tree, _) => tree.forget(Trigger::Live),
            Contents::Jfr(chunk) => chunk.forget_live(),
        }
        written
    }

    /// Whether it must be written, and followed in the same file by a new one. Only JFR, which keeps
    /// every event, fills up: the others make room.
    pub fn is_full(&self) -> bool {
        matches!(&self.contents, Contents::Jfr(chunk) if chunk.is_full())
    }

    /// `lead` starts each heading of a summary.
    pub fn write(&self, lead: &str, out: &mut dyn Write) -> io::Result<()> {
        match &self.contents {
            Contents::Summary(summary) => summary.write(lead, &self.jvms, out),
            Contents::Tree(tree, write) => write(tree, &self.jvms, out),
            Contents::Jfr(chunk) => chunk.write(out),
        }
    }
}
