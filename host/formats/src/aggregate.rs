//! Records aggregated for a format that is written whole.

use crate::jfr::Chunk;
use crate::profile::{Limits, Tree};
use crate::summary::Summary;
use crate::{flame, folded, pprof};
use stackglot_model::{Record, Trigger};
use stackglot_policy::Format;
use std::io::{self, Write};

/// The records of one file, in the form that its format needs.
pub struct Aggregate(Contents);

enum Contents {
    Summary(Summary),
    Tree(Tree, fn(&Tree, &mut dyn Write) -> io::Result<()>),
    Jfr(Chunk),
}

/// Whether `format` writes a record of `trigger` as it comes, and does not aggregate it.
pub fn is_streamed(format: Format, trigger: Trigger) -> bool {
    let is_sample =
        matches!(trigger, Trigger::Cpu | Trigger::Wall | Trigger::Alloc | Trigger::Lock);
    format == Format::Jsonl || format == Format::Text && !is_sample
}

impl Aggregate {
    /// `place` is how many [full](Self::is_full) ones come before it in its file.
    pub fn new(format: Format, limits: Limits, place: u64) -> Self {
        Self(match format {
            Format::Jsonl | Format::Text | Format::Summary => {
                Contents::Summary(Summary::new(limits))
            }
            Format::Folded => Contents::Tree(Tree::new(folded::SHAPE, limits), folded::write),
            Format::Flame => Contents::Tree(Tree::new(flame::SHAPE, limits), flame::write),
            Format::Pprof => Contents::Tree(Tree::new(pprof::SHAPE, limits), pprof::write),
            Format::Jfr => Contents::Jfr(Chunk::new(place)),
        })
    }

    /// Adds a record.
    pub fn add(&mut self, record: &Record) {
        match &mut self.0 {
            Contents::Summary(summary) => summary.add(record),
            Contents::Tree(tree, _) => tree.add(record),
            Contents::Jfr(chunk) => chunk.add(record),
        }
    }

    /// Whether it must be written, and followed in the same file by a new one. Only JFR, which keeps
    /// every event, fills up: the others make room.
    pub fn is_full(&self) -> bool {
        matches!(&self.0, Contents::Jfr(chunk) if chunk.is_full())
    }

    /// `lead` starts each heading of a summary.
    pub fn write(&self, lead: &str, out: &mut dyn Write) -> io::Result<()> {
        match &self.0 {
            Contents::Summary(summary) => summary.write(lead, out),
            Contents::Tree(tree, write) => write(tree, out),
            Contents::Jfr(chunk) => chunk.write(out),
        }
    }
}
