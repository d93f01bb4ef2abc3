//! A sink's file, which other processes may share, rotate or delete.

use crate::file_id::{FileId, identity, is_at, is_same_as};
use crate::folder::Folder;
use crate::retention::{DEFAULT_FILES_BY_SIZE, Retention};
use rustix::fs as sys;
use stackglot_model::stream::{Batch, Failure, Stream};
use stackglot_policy::Sink;
use std::fs::{File, Metadata, TryLockError};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long to wait for another process to finish its write.
const LOCK_TIMEOUT: Duration = Duration::from_millis(250);
/// How often in a row another process may be the first to fill a new file.
const MAX_RACES: u32 = 16;

pub(crate) struct SinkFile {
    path: PathBuf,
    output_dir: Option<PathBuf>,
    /// The most bytes in a file, and the most files.
    rotation: Option<(u64, u32)>,
    retention: Retention,
    open: Option<Open>,
}

struct Open {
    file: File,
    identity: FileId,
    kind: Kind,
}

enum Kind {
    Regular(Regular),
    Stream(Stream),
}

impl SinkFile {
    pub(crate) fn new(path: &Path, sink: &Sink, output_dir: Option<&Path>) -> Self {
        Self {
            path: path.to_owned(),
            output_dir: output_dir.map(Path::to_owned),
            rotation: rotation(sink),
            retention: Retention::new(sink, output_dir),
            open: None,
        }
    }

    pub(crate) fn adjust(&mut self, sink: &Sink) {
        self.retention.adjust(sink);
        if self.rotation != rotation(sink) {
            self.rotation = rotation(sink);
            // Opening it again applies the new limits.
            self.open.take_if(|open| matches!(open.kind, Kind::Regular(_)));
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn append(&mut self, batch: &Batch) -> Result<(), Failure> {
        let (mut done, mut races) = (0, 0);
        while done < batch.bytes.len() {
            let outcome = self.append_what_fits(batch, done, races < MAX_RACES);
            let length = outcome.map_err(|f| Failure { written: done + f.written, ..f })?;
            (done, races) = (done + length, if length == 0 { races + 1 } else { 0 });
        }
        Ok(())
    }

    /// Writes records from the byte `from` on, and returns their length. If none fits, it moves the
    /// file aside instead.
    fn append_what_fits(
        &mut self,
        batch: &Batch,
        from: usize,
        may_rotate: bool,
    ) -> Result<usize, Failure> {
        let open = match self.open.take().filter(|open| is_at(&self.path, open.identity)) {
            Some(open) => open,
            None => self.open()?,
        };
        let Open { file, identity, kind } = self.open.insert(open);
        let regular = match kind {
            Kind::Regular(regular) => regular,
            Kind::Stream(stream) => {
                let rest = batch.part(from..batch.bytes.len());
                return stream.write(file, &rest).map(|()| rest.bytes.len());
            }
        };
        let lock = regular.lock(file);
        let mut end = batch.bytes.len();
        if let Some((max_size, max_files)) = self.rotation.filter(|_| may_rotate) {
            // Another process may have moved it aside while we waited for the lock.
            if !is_at(&self.path, *identity) {
                return Ok(0);
            }
            let size = file.metadata()?.len();
            let room = max_size.saturating_sub(size).min(end as u64) as usize;
            end = batch.boundary_within(from + room);
            if end == from && size > 0 {
                let (folder, name) = Folder::of(&self.path, self.output_dir.as_deref())?;
                return Ok(folder.move_aside(&name, max_files).map(|()| 0)?);
            }
            // A record that is larger than a file gets one to itself.
            end = end.max(batch.ends[batch.records_within(from)]);
        }
        let part = batch.part(from..end);
        match lock {
            Some(_) => regular.append_locked(file, &part)?,
            None => write_batch(file, &part)?,
        }
        Ok(end - from)
    }

    fn open(&mut self) -> io::Result<Open> {
        if self.rotation.is_some() {
            self.retention.register();
        }
        let (folder, name) = Folder::of(&self.path, self.output_dir.as_deref())?;
        let file = folder.open_to_append(&name)?;
        let metadata = file.metadata()?;
        if is_standard_output(&metadata) {
            return Err(io::Error::other("it is the application's standard output"));
        }
        let kind = if metadata.is_file() {
            if self.rotation.is_some() {
                self.retention.trim(&name);
            }
            Kind::Regular(Regular::default())
        } else {
            Kind::Stream(Stream::default())
        };
        Ok(Open { file, identity: identity(&metadata), kind })
    }
}

fn rotation(sink: &Sink) -> Option<(u64, u32)> {
    sink.max_size.map(|size| (size, sink.max_files.unwrap_or(DEFAULT_FILES_BY_SIZE)))
}

fn is_standard_output(file: &Metadata) -> bool {
    let is_null = file.file_type().is_char_device() && file.rdev() == sys::makedev(1, 3);
    !is_null && is_same_as(io::stdout(), file)
}

/// Appending keeps whole writes apart by itself. The lock is for rotation and repair: while it is
/// held, a file that ends inside a line was torn, and is not just being written by another JVM.
#[derive(Default)]
struct Regular {
    /// The length of the file after our last whole write.
    end: u64,
    lock_is_stuck: bool,
}

struct Lock<'a>(&'a File);

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Regular {
    fn append_locked(&mut self, mut file: &File, batch: &Batch) -> Result<(), Failure> {
        let mut start = file.metadata()?.len();
        if start != self.end && ends_inside_a_line(file, start) {
            file.write_all(b"\n")?;
            start += 1;
        }
        write_batch(file, batch).inspect_err(|failure| {
            let nobody_else_wrote =
                file.metadata().is_ok_and(|now| now.len() == start + failure.written as u64);
            if failure.written > 0 && nobody_else_wrote {
                // If this fails too, the next write starts with a newline.
                let _ = file.set_len(start + batch.boundary_within(failure.written) as u64);
            }
        })?;
        self.end = start + batch.bytes.len() as u64;
        Ok(())
    }

    /// A holder that never lets go is waited for only once.
    fn lock<'a>(&mut self, file: &'a File) -> Option<Lock<'a>> {
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock)
                    if !self.lock_is_stuck && start.elapsed() < LOCK_TIMEOUT =>
                {
                    std::thread::sleep(Duration::from_micros(200));
                }
                outcome => {
                    self.lock_is_stuck = outcome.is_err();
                    return outcome.ok().map(|()| Lock(file));
                }
            }
        }
    }
}

/// The file is open only for writing, and a second descriptor is not worth keeping.
fn ends_inside_a_line(file: &File, length: u64) -> bool {
    let mut byte = [0];
    length > 0
        && File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))
            .is_ok_and(|reader| reader.read_exact_at(&mut byte, length - 1).is_ok())
        && byte != *b"\n"
}

fn write_batch(mut file: &File, batch: &Batch) -> Result<(), Failure> {
    let mut written = 0;
    while written < batch.bytes.len() {
        match file.write(&batch.bytes[written..]) {
            Ok(0) => return Err(Failure { written, cause: io::ErrorKind::WriteZero.into() }),
            Ok(length) => written += length,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(Failure { written, cause }),
        }
    }
    Ok(())
}
