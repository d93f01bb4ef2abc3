//! Records that were read from files, written in another format.

use crate::aggregate::{Aggregate, is_streamed};
use crate::profile::Limits;
use crate::text::encode_text;
use stackglot_model::Record;
use stackglot_policy::Format;
use std::io::{self, Write};

/// Writes what a sink would, with room for more, and only once.
pub struct Report<W> {
    format: Format,
    limits: Limits,
    aggregated: Option<Aggregate>,
    full_ones: u64,
    buffer: Vec<u8>,
    out: W,
}

impl<W: Write> Report<W> {
    /// A summary has up to `rows` rows in each table.
    pub fn new(format: Format, rows: usize, out: W) -> Self {
        let limits = Limits { rows, ..Limits::REPORT };
        Self {
            format,
            limits,
            aggregated: Some(Aggregate::new(format, limits, 0)),
            full_ones: 0,
            buffer: Vec::new(),
            out,
        }
    }

    /// Adds the record that was read from `line`. `jsonl` passes the line on, with any fields that
    /// only a later version knows.
    pub fn push(&mut self, record: &Record, line: &[u8]) -> io::Result<()> {
        if !is_streamed(self.format, record.trigger) {
            let new = || Aggregate::new(self.format, self.limits, self.full_ones);
            self.aggregated.get_or_insert_with(new).add(record);
            let full = self.aggregated.take_if(|aggregated| aggregated.is_full());
            self.full_ones += u64::from(full.is_some());
            return full.map_or(Ok(()), |full| full.write("", &mut self.out));
        }
        self.buffer.clear();
        match self.format {
            Format::Jsonl => self.buffer.extend([line, b"\n"].into_iter().flatten()),
            _ => encode_text(record, &mut self.buffer),
        }
        self.out.write_all(&self.buffer)
    }

    /// Writes what has been aggregated, and flushes.
    pub fn finish(mut self) -> io::Result<W> {
        if let Some(aggregated) = &self.aggregated {
            aggregated.write("", &mut self.out)?;
        }
        self.out.flush().map(|()| self.out)
    }
}
