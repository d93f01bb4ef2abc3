//! Writing to what cannot be mended afterwards: pipes, terminals and devices.

use super::batch::{Batch, Failure};
use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::pipe::PIPE_BUF;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

/// How long to wait for a reader that is behind: at a time, and in all for one batch. The other
/// sinks wait meanwhile.
const PATIENCE: Duration = Duration::from_millis(250);
const BATCH_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Stream {
    /// The last write ended inside a record.
    torn: bool,
    /// The reader has used up our patience, and gets no more until it reads again.
    stalled: bool,
}

impl Stream {
    pub(crate) fn write(&mut self, fd: impl AsFd, batch: &Batch) -> Result<(), Failure> {
        let deadline = Instant::now() + BATCH_PATIENCE;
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
    pub(crate) fn write_to_stderr(&mut self, batch: &Batch) -> Result<(), Failure> {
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
        let deadline = deadline.min(Instant::now() + PATIENCE);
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
