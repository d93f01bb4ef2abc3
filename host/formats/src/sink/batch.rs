//! Bytes on their way out, and how far they got.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

/// Encoded records, each of which ends in a newline.
#[derive(Clone, Default)]
pub(crate) struct Batch {
    pub(crate) bytes: Vec<u8>,
    /// Where each record ends.
    pub(crate) ends: Vec<usize>,
}

impl Batch {
    /// The records that fill this range of bytes.
    pub(super) fn part(&self, range: Range<usize>) -> Cow<'_, Self> {
        if range.len() == self.bytes.len() {
            return Cow::Borrowed(self);
        }
        let ends = &self.ends[self.records_within(range.start)..self.records_within(range.end)];
        let ends = ends.iter().map(|end| end - range.start).collect();
        Cow::Owned(Self { bytes: self.bytes[range].to_vec(), ends })
    }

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
