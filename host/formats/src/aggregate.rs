//! Records gathered for a format that is written whole.

use crate::jfr::Chunk;
use crate::profile::{Limits, Tree};
use crate::summary::Summary;
use crate::{flame, folded, pprof};
use stackglot_model::{Record, Trigger};
use stackglot_policy::Format;
use std::io::{self, Write};

pub(crate) enum Aggregate {
    Summary(Summary),
    Tree(Tree, fn(&Tree, &mut dyn Write) -> io::Result<()>),
    Jfr(Chunk),
}

/// Whether `format` writes a record of `trigger` as it comes, and does not gather it.
pub(crate) fn is_streamed(format: Format, trigger: Trigger) -> bool {
    let is_sample =
        matches!(trigger, Trigger::Cpu | Trigger::Wall | Trigger::Alloc | Trigger::Lock);
    format == Format::Jsonl || format == Format::Text && !is_sample
}

impl Aggregate {
    /// `place` is how many [full](Self::is_full) ones come before it in its file.
    pub(crate) fn new(format: Format, limits: Limits, place: u64) -> Self {
        match format {
            Format::Jsonl | Format::Text | Format::Summary => Self::Summary(Summary::new(limits)),
            Format::Folded => Self::Tree(Tree::new(folded::SHAPE, limits), folded::write),
            Format::Flame => Self::Tree(Tree::new(flame::SHAPE, limits), flame::write),
            Format::Pprof => Self::Tree(Tree::new(pprof::SHAPE, limits), pprof::write),
            Format::Jfr => Self::Jfr(Chunk::new(place)),
        }
    }

    pub(crate) fn add(&mut self, record: &Record) {
        match self {
            Self::Summary(summary) => summary.add(record),
            Self::Tree(tree, _) => tree.add(record),
            Self::Jfr(chunk) => chunk.add(record),
        }
    }

    /// Whether it must be written, and followed in the same file by a new one. Only JFR, which keeps
    /// every event, fills up: the others make room.
    pub(crate) fn is_full(&self) -> bool {
        matches!(self, Self::Jfr(chunk) if chunk.is_full())
    }

    /// `lead` starts each heading of a summary.
    pub(crate) fn write(&self, lead: &str, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Summary(summary) => summary.write(lead, out),
            Self::Tree(tree, write) => write(tree, out),
            Self::Jfr(chunk) => chunk.write(out),
        }
    }
}
