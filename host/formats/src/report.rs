//! Records that were read from files, written in another format.

use crate::aggregate::{Aggregate, is_streamed};
use crate::jsonl::JsonEncoder;
use crate::profile::{Jvm, Limits, Style};
use crate::text::encode_text;
use stackglot_model::Record;
use stackglot_policy::Format;
use std::io::{self, Write};

/// Writes what a sink would, with room for more, and only once.
pub struct Report<W> {
    format: Format,
    style: Style,
    aggregated: Option<Aggregate>,
    full_ones: u64,
    encoder: JsonEncoder,
    buffer: Vec<u8>,
    out: W,
}

impl<W: Write> Report<W> {
    /// It has no records yet.
    pub fn new(format: Format, style: Style, out: W) -> Self {
        let aggregated = Some(Aggregate::new(format, Limits::REPORT, style, 0));
        let (full_ones, encoder, buffer) = Default::default();
        Self { format, style, aggregated, full_ones, encoder, buffer, out }
    }

    /// Adds a record. `jsonl` passes on the line that it was read from, with any fields that only a later
    /// version knows.
    pub fn push(&mut self, record: &Record, line: Option<&[u8]>) -> io::Result<()> {
        if !is_streamed(self.format, record.trigger) {
            let new = || Aggregate::new(self.format, Limits::REPORT, self.style, self.full_ones);
            self.aggregated.get_or_insert_with(new).add(record);
            let full = self.aggregated.take_if(|aggregated| aggregated.is_full());
            self.full_ones += u64::from(full.is_some());
            return full.map_or(Ok(()), |full| full.write("", &mut self.out));
        }
        self.buffer.clear();
        match (self.format, line) {
            (Format::Jsonl, Some(line)) => self.buffer.extend([line, b"\n"].into_iter().flatten()),
            (Format::Jsonl, None) => self.encoder.encode(record, &mut self.buffer),
            _ => encode_text(record, &mut self.buffer),
        }
        self.out.write_all(&self.buffer)
    }

    /// Names a JVM that the records do not.
    pub fn add_jvm(&mut self, jvm: &Jvm) {
        self.aggregated.iter_mut().for_each(|aggregated| aggregated.add_jvm(jvm));
    }

    /// Writes what has been aggregated, and flushes.
    pub fn finish(mut self) -> io::Result<W> {
        if let Some(aggregated) = &self.aggregated {
            aggregated.write("", &mut self.out)?;
        }
        self.out.flush().map(|()| self.out)
    }
}
