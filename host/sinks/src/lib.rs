//! Sinks: where a live JVM's records go, and what happens when they cannot.
#![forbid(unsafe_code)]

mod aggregator;
mod claim;
mod destination;
mod file;
mod file_id;
mod folder;
mod names;
mod once;
mod owners;
mod retention;
mod snapshot;

pub use once::write_keeping_earlier;

use aggregator::Aggregator;
use destination::Destination;
use stackglot_formats::{JsonEncoder, encode_text, is_streamed};
use stackglot_model::Record;
use stackglot_model::stream::Batch;
use stackglot_policy::{Format, Sink};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

/// The most buffer space that is kept after a flush, in bytes.
const KEPT_CAPACITY: usize = 4 << 20;

/// Writes one sink's records. It may block on a slow disk, so it belongs on an agent thread.
///
/// A record is either buffered, until [`flush`](Self::flush), or added to an aggregate, which is
/// written by [`tick`](Self::tick), [`write_all`](Self::write_all) and [`close`](Self::close).
pub struct Writer {
    format: Format,
    encoder: JsonEncoder,
    buffer: Batch,
    destination: Destination,
    aggregator: Aggregator,
}

impl Writer {
    /// Opens nothing until there is a record to write. With `output_dir`, only files below that
    /// folder are written.
    pub fn new(name: &str, sink: &Sink, output_dir: Option<&Path>) -> Self {
        let aggregator = Aggregator::new(name, sink, output_dir);
        let destination = Destination::new(name, sink, output_dir);
        let (encoder, buffer) = Default::default();
        Self { format: sink.format, encoder, buffer, destination, aggregator }
    }

    /// Takes on the other keys of `sink`, which has the same format, path and window.
    pub fn adjust(&mut self, sink: &Sink) {
        self.destination.adjust(sink);
        self.aggregator.adjust(sink);
    }

    /// Adds a record, and returns whether it is buffered.
    pub fn push(&mut self, record: &Record) -> bool {
        if !is_streamed(self.format, record.trigger) {
            self.aggregator.push(record);
            return false;
        }
        let out = &mut self.buffer.bytes;
        if self.format == Format::Jsonl {
            self.encoder.encode(record, out);
        } else {
            out.extend(self.destination.lead().bytes());
            encode_text(record, out);
        }
        self.buffer.ends.push(out.len());
        true
    }

    /// The size of the buffer, in bytes.
    pub fn buffered(&self) -> usize {
        self.buffer.bytes.len()
    }

    /// Empties the buffer, and returns how many of its records, from the first on, were written
    /// whole. The rest are lost, and the failure is reported once.
    pub fn flush(&mut self) -> usize {
        if self.buffer.ends.is_empty() {
            return 0;
        }
        let whole = self.destination.append(&self.buffer);
        self.buffer.ends.clear();
        self.buffer.bytes.clear();
        self.buffer.bytes.shrink_to(KEPT_CAPACITY);
        whole
    }

    /// Whether closing it would write an aggregate or a summary.
    pub fn has_aggregate(&self) -> bool {
        self.aggregator.has_aggregate()
    }

    /// When [`tick`](Self::tick) next has work.
    pub fn due(&self) -> Option<Instant> {
        self.aggregator.due()
    }

    /// Rewrites the aggregate or ends its window, if that is due by `now`.
    pub fn tick(&mut self, now: Instant) {
        self.aggregator.tick(now);
    }

    /// Rewrites the aggregate if it has changed. One that can be written only once is left for later.
    pub fn write_all(&mut self) {
        self.aggregator.save();
    }

    /// Writes the aggregate for the last time, and says where a flame graph is.
    pub fn close(&mut self) {
        self.aggregator.close();
    }

    /// How many aggregated records of each policy have been lost since this was last asked.
    pub fn take_lost(&mut self) -> Vec<(Arc<str>, u64)> {
        self.aggregator.take_lost()
    }
}
