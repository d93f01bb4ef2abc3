//! A sink: buffers records, and writes them whole.

use crate::file::SinkFile;
use crate::stream::Stream;
use crate::{jsonl, notice, routine, text};
use stackglot_policy::{Format, Sink};
use stackglot_stack::Record;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

/// How long a sink must go without a failure to count as mended. A nearly full disk or a slow pipe
/// fails on and off, and that is one problem.
const MENDED_AFTER: Duration = Duration::from_secs(10);
/// The most buffer space that is kept after a flush, in bytes.
const KEPT_CAPACITY: usize = 4 << 20;

/// Encoded records, each of which ends in a newline.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) bytes: Vec<u8>,
    /// Where each record ends.
    pub(crate) ends: Vec<usize>,
}

impl Batch {
    /// How many records lie wholly within the first `length` bytes.
    pub(crate) fn records_within(&self, length: usize) -> usize {
        self.ends.partition_point(|&end| end <= length)
    }

    /// Where the last of those records ends.
    pub(crate) fn boundary_within(&self, length: usize) -> usize {
        self.ends[..self.records_within(length)].last().copied().unwrap_or(0)
    }
}

/// A batch that was not written in full.
pub(crate) struct Failure {
    /// How many of its bytes were written.
    pub(crate) written: usize,
    pub(crate) cause: io::Error,
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self { written: 0, cause }
    }
}

enum Encoder {
    Jsonl(jsonl::Encoder),
    Text,
}

enum Destination {
    StandardError(Stream),
    File(SinkFile),
}

/// Writes one sink's records. It may block on a slow disk, so it belongs on an agent thread.
pub struct Writer {
    name: String,
    encoder: Encoder,
    destination: Destination,
    batch: Batch,
    last_failure: Option<Instant>,
}

impl Writer {
    /// Opens nothing until there is a record to write. With `output_dir`, only files below that
    /// folder are written.
    pub fn new(name: &str, sink: &Sink, output_dir: Option<&Path>) -> Self {
        let destination = match &sink.path {
            Some(path) => Destination::File(SinkFile::new(path, output_dir)),
            None => Destination::StandardError(Stream::default()),
        };
        let encoder = match sink.format {
            Format::Jsonl => Encoder::Jsonl(jsonl::Encoder::default()),
            _ => Encoder::Text,
        };
        let (name, batch) = (name.to_owned(), Batch::default());
        Self { name, encoder, destination, batch, last_failure: None }
    }

    /// Adds a record to the buffer.
    pub fn push(&mut self, record: &Record) {
        let out = &mut self.batch.bytes;
        match &mut self.encoder {
            Encoder::Jsonl(encoder) => encoder.encode(record, out),
            Encoder::Text => {
                if let Destination::StandardError(_) = self.destination {
                    out.extend(b"stackglot: ");
                }
                text::encode(record, out);
            }
        }
        self.batch.ends.push(out.len());
    }

    /// The size of the buffer, in bytes.
    pub fn buffered(&self) -> usize {
        self.batch.bytes.len()
    }

    /// Empties the buffer, and returns how many of its records, from the first on, were written
    /// whole. The rest are lost, and the failure is reported once.
    pub fn flush(&mut self) -> usize {
        if self.batch.ends.is_empty() {
            return 0;
        }
        let outcome = match &mut self.destination {
            Destination::StandardError(stream) => stream.write_to_stderr(&self.batch),
            Destination::File(file) => file.append(&self.batch),
        };
        let whole = match outcome {
            Ok(()) => {
                if self.last_failure.take_if(|at| at.elapsed() > MENDED_AFTER).is_some() {
                    routine(format_args!("the sink `{}` is being written again", self.name));
                }
                self.batch.ends.len()
            }
            Err(failure) => {
                self.report(&failure.cause);
                self.batch.records_within(failure.written)
            }
        };
        self.batch.ends.clear();
        self.batch.bytes.clear();
        self.batch.bytes.shrink_to(KEPT_CAPACITY);
        whole
    }

    fn report(&mut self, cause: &io::Error) {
        if self.last_failure.replace(Instant::now()).is_some() {
            return;
        }
        if let Destination::File(file) = &self.destination {
            notice(format_args!(
                "the sink `{}` cannot write {}: {cause}; its records are dropped until it can",
                self.name,
                file.path().display()
            ));
        }
    }
}
