//! The records of a `jsonl` file, one at a time.

use crate::decoder::{BadLine, Decoder, MAX_RECORD_SIZE};
use stackglot_model::Record;
use std::io::{self, BufRead, Read};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Reads records from lines. Blank lines, carriage returns and byte order marks are passed over.
pub struct Reader<R> {
    input: R,
    decoder: Decoder,
    line: Vec<u8>,
    line_number: u64,
    /// The last line was refused before its end.
    is_inside_a_line: bool,
}

impl<R: BufRead> Reader<R> {
    /// Starts at the first line.
    pub fn new(input: R) -> Self {
        let decoder = Decoder::default();
        Self { input, decoder, line: Vec::new(), line_number: 0, is_inside_a_line: false }
    }

    /// The next record, or what is wrong with its line, or nothing at the end. Reading can go on
    /// after a bad line.
    pub fn read(&mut self) -> io::Result<Option<Result<Record, BadLine>>> {
        if std::mem::take(&mut self.is_inside_a_line) {
            self.input.skip_until(b'\n')?;
        }
        let most = MAX_RECORD_SIZE + BYTE_ORDER_MARK.len() + b"\r\n".len();
        loop {
            self.line.clear();
            if (&mut self.input).take(most as u64).read_until(b'\n', &mut self.line)? == 0 {
                return Ok(None);
            }
            self.line_number += 1;
            if self.line.len() == most && !self.line.ends_with(b"\n") {
                self.is_inside_a_line = true;
                return Ok(Some(Err(BadLine::TooLong)));
            }
            let line = bare(&self.line);
            if !line.is_empty() {
                return Ok(Some(self.decoder.decode(line)));
            }
        }
    }

    /// The line that was read last, without its end.
    pub fn line(&self) -> &[u8] {
        bare(&self.line)
    }

    /// That line's number, from 1.
    pub fn line_number(&self) -> u64 {
        self.line_number
    }
}

/// Files that were joined with `cat` can have a mark on any line.
fn bare(line: &[u8]) -> &[u8] {
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii()
}
