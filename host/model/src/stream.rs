//! Writing whole lines to pipes, terminals and devices, without blocking on a stalled reader.

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::pipe::PIPE_BUF;
use std::borrow::Cow;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

/// How long to wait for a reader that is behind: at a time, and in all for one batch. The other
/// sinks wait meanwhile.
const WRITE_TIMEOUT: Duration = Duration::from_millis(250);
const BATCH_TIMEOUT: Duration = Duration::from_secs(1);

/// Encoded records, each of which ends in a newline.
#[derive(Clone, Default)]
pub struct Batch {
    /// The records, one after another.
    pub bytes: Vec<u8>,
    /// Where each record ends.
    pub ends: Vec<usize>,
}

impl Batch {
    /// The records that fill this range of bytes.
    pub fn part(&self, range: Range<usize>) -> Cow<'_, Self> {
        if range.len() == self.bytes.len() {
            return Cow::Borrowed(self);
        }
        let ends = &self.ends[self.records_within(range.start)..self.records_within(range.end)];
        let ends = ends.iter().map(|end| end - range.start).collect();
        Cow::Owned(Self { bytes: self.bytes[range].to_vec(), ends })
    }

    /// How many records lie wholly within the first `length` bytes.
    pub fn records_within(&self, length: usize) -> usize {
        self.ends.partition_point(|&end| end <= length)
    }

    /// Where the last of those records ends.
    pub fn boundary_within(&self, length: usize) -> usize {
        self.ends[..self.records_within(length)].last().copied().unwrap_or(0)
    }
}

/// A batch that was not written in full.
pub struct Failure {
    /// How many of its bytes were written.
    pub written: usize,
    /// Why the rest was not.
    pub cause: io::Error,
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self { written: 0, cause }
    }
}

/// The state of writing to one descriptor.
#[derive(Default)]
pub struct Stream {
    /// The last write ended inside a record.
    torn: bool,
    /// The reader has timed out, and is not waited for until it reads again.
    stalled: bool,
}

impl Stream {
    /// Writes `batch` to `fd`, which should not block.
    pub fn write(&mut self, fd: impl AsFd, batch: &Batch) -> Result<(), Failure> {
        let deadline = Instant::now() + BATCH_TIMEOUT;
        if self.torn {
            self.write_some(fd.as_fd(), b"\n", deadline)?;
            self.torn = false;
        }
        let mut written = 0;
        while let Some(&next_end) = batch.ends.get(batch.records_within(written)) {
            // A pipe keeps a write of up to `PIPE_BUF` bytes apart from other writers' bytes.
            let end = batch.boundary_within(written + PIPE_BUF).max(next_end);
            match self.write_some(fd.as_fd(), &batch.bytes[written..end], deadline) {
                Ok(length) => written += length,
                Err(cause) => {
                    self.torn = batch.boundary_within(written) != written;
                    return Err(Failure { written, cause });
                }
            }
        }
        Ok(())
    }

    /// A full pipe would block the thread that serves every sink. Its flags are the application's, so
    /// it is opened again, where that is allowed.
    pub fn write_to_stderr(&mut self, batch: &Batch) -> Result<(), Failure> {
        let is_pipe = fs::fstat(io::stderr())
            .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_fifo());
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        match is_pipe.then(|| fs::open("/proc/self/fd/2", flags, Mode::empty())) {
            Some(Ok(pipe)) => self.write(pipe, batch),
            _ => self.write(io::stderr(), batch),
        }
    }

    fn write_some(
        &mut self,
        fd: BorrowedFd<'_>,
        bytes: &[u8],
        deadline: Instant,
    ) -> io::Result<usize> {
        let deadline = deadline.min(Instant::now() + WRITE_TIMEOUT);
        loop {
            match rustix::io::write(fd, bytes) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(length) => {
                    self.stalled = false;
                    return Ok(length);
                }
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) if self.stalled || Instant::now() > deadline => {
                    self.stalled = true;
                    return Err(io::Error::other("its reader has stopped reading"));
                }
                Err(Errno::AGAIN) => std::thread::sleep(Duration::from_micros(500)),
                Err(error) => return Err(error.into()),
            }
        }
    }
}
