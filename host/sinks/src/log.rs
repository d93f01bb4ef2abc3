//! Records that are written as they come.

use crate::destination::Destination;
use stackglot_formats::{JsonEncoder, encode_text};
use stackglot_model::Record;
use stackglot_model::stream::Batch;
use stackglot_policy::{Format, Sink};
use std::path::Path;

/// The most buffer space that is kept after a flush, in bytes.
const KEPT_CAPACITY: usize = 4 << 20;

pub(crate) struct Log {
    /// Text needs none.
    encoder: Option<JsonEncoder>,
    destination: Destination,
    batch: Batch,
}

impl Log {
    pub(crate) fn new(name: &str, sink: &Sink, output_dir: Option<&Path>) -> Self {
        let encoder = (sink.format == Format::Jsonl).then(JsonEncoder::default);
        let destination = Destination::new(name, sink, output_dir);
        Self { encoder, destination, batch: Batch::default() }
    }

    pub(crate) fn adjust(&mut self, sink: &Sink) {
        self.destination.adjust(sink);
    }

    pub(crate) fn push(&mut self, record: &Record) {
        let out = &mut self.batch.bytes;
        match &mut self.encoder {
            Some(encoder) => encoder.encode(record, out),
            None => {
                out.extend(self.destination.lead().bytes());
                encode_text(record, out);
            }
        }
        self.batch.ends.push(out.len());
    }

    pub(crate) fn buffered(&self) -> usize {
        self.batch.bytes.len()
    }

    pub(crate) fn flush(&mut self) -> usize {
        if self.batch.ends.is_empty() {
            return 0;
        }
        let whole = self.destination.append(&self.batch);
        self.batch.ends.clear();
        self.batch.bytes.clear();
        self.batch.bytes.shrink_to(KEPT_CAPACITY);
        whole
    }
}
