//! A sink's file, which other processes may share, rotate or delete.

use crate::stream::Stream;
use crate::writer::{Batch, Failure};
use rustix::fs::{self as sys, Mode, OFlags};
use rustix::io::Errno;
use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long to wait for another process to finish its write.
const LOCK_PATIENCE: Duration = Duration::from_millis(250);
/// `NONBLOCK`, because opening a pipe would otherwise wait for a reader.
const APPEND: OFlags = OFlags::WRONLY
    .union(OFlags::APPEND)
    .union(OFlags::CREATE)
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY)
    .union(OFlags::CLOEXEC);
const OWNER_ONLY: Mode = Mode::RUSR.union(Mode::WUSR);

pub(crate) struct SinkFile {
    path: PathBuf,
    output_dir: Option<PathBuf>,
    open: Option<Open>,
}

struct Open {
    file: File,
    identity: (u64, u64),
    kind: Kind,
}

enum Kind {
    Regular(Regular),
    Stream(Stream),
}

impl SinkFile {
    pub(crate) fn new(path: &Path, output_dir: Option<&Path>) -> Self {
        Self { path: path.to_owned(), output_dir: output_dir.map(Path::to_owned), open: None }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn append(&mut self, batch: &Batch) -> Result<(), Failure> {
        let current = fs::metadata(&self.path).ok().map(|metadata| identity(&metadata));
        let open = match self.open.take().filter(|open| Some(open.identity) == current) {
            Some(open) => open,
            None => self.open()?,
        };
        let Open { file, kind, .. } = self.open.insert(open);
        match kind {
            Kind::Regular(regular) => regular.append(file, batch),
            Kind::Stream(stream) => stream.write(file, batch),
        }
    }

    fn open(&self) -> io::Result<Open> {
        let opened = match &self.output_dir {
            Some(folder) => open_below(folder, &self.path),
            None => open_anywhere(&self.path),
        };
        let file = File::from(opened.map_err(|error| match Errno::from_io_error(&error) {
            Some(Errno::NXIO) => io::Error::other("nothing is reading from it"),
            _ => error,
        })?);
        let metadata = file.metadata()?;
        if is_standard_output(&metadata) {
            return Err(io::Error::other("it is the application's standard output"));
        }
        let kind = if metadata.is_file() {
            let reader = File::open(format!("/proc/self/fd/{}", file.as_raw_fd())).ok();
            Kind::Regular(Regular { reader, lock_is_stuck: false })
        } else {
            Kind::Stream(Stream::default())
        };
        Ok(Open { file, identity: identity(&metadata), kind })
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

fn is_standard_output(file: &Metadata) -> bool {
    let is_null = file.file_type().is_char_device() && file.rdev() == sys::makedev(1, 3);
    !is_null && sys::fstat(io::stdout()).is_ok_and(|out| (out.st_dev, out.st_ino) == identity(file))
}

fn open_anywhere(path: &Path) -> io::Result<OwnedFd> {
    match (sys::open(path, APPEND, OWNER_ONLY), path.parent()) {
        (Err(Errno::NOENT), Some(folder)) => {
            fs::create_dir_all(folder)?;
            Ok(sys::open(path, APPEND, OWNER_ONLY)?)
        }
        (opened, _) => Ok(opened?),
    }
}

/// Descends one name at a time and follows no link, so that a link made after the path was checked
/// cannot lead outside.
fn open_below(output_dir: &Path, path: &Path) -> io::Result<OwnedFd> {
    let outside = || io::Error::other(format!("it is outside output_dir={}", output_dir.display()));
    let below = stackglot_policy::path_below(output_dir, path).ok_or_else(outside)?;
    let mut names = below.iter();
    let file_name = names.next_back().ok_or_else(outside)?;
    fs::create_dir_all(output_dir)?;
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let mut folder = sys::open(output_dir, flags, Mode::empty())?;
    for name in names {
        match sys::mkdirat(&folder, name, Mode::from_raw_mode(0o777)) {
            Ok(()) | Err(Errno::EXIST) => {}
            Err(error) => return Err(error.into()),
        }
        folder = sys::openat(&folder, name, flags | OFlags::NOFOLLOW, Mode::empty())?;
    }
    match sys::openat(&folder, file_name, APPEND | OFlags::NOFOLLOW, OWNER_ONLY) {
        Err(Errno::LOOP) => Err(outside()),
        opened => Ok(opened?),
    }
}

/// Appending keeps whole writes apart by itself. The lock is for mending: while it is held, a file
/// that ends inside a line was torn, and is not just being written by another JVM.
struct Regular {
    reader: Option<File>,
    lock_is_stuck: bool,
}

impl Regular {
    fn append(&mut self, file: &File, batch: &Batch) -> Result<(), Failure> {
        if !self.lock(file) {
            return write_batch(file, batch);
        }
        let outcome = self.append_locked(file, batch);
        let _ = file.unlock();
        outcome
    }

    fn append_locked(&self, mut file: &File, batch: &Batch) -> Result<(), Failure> {
        let mut start = file.metadata()?.len();
        if self.ends_inside_a_line(start) {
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
        })
    }

    fn ends_inside_a_line(&self, length: u64) -> bool {
        let (Some(reader), Some(last)) = (&self.reader, length.checked_sub(1)) else {
            return false;
        };
        let mut byte = [0];
        reader.read_exact_at(&mut byte, last).is_ok() && byte != *b"\n"
    }

    /// Whether the lock was taken. A holder that never lets go is waited for only once.
    fn lock(&mut self, file: &File) -> bool {
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock)
                    if !self.lock_is_stuck && start.elapsed() < LOCK_PATIENCE =>
                {
                    std::thread::sleep(Duration::from_micros(200));
                }
                outcome => {
                    self.lock_is_stuck = outcome.is_err();
                    return outcome.is_ok();
                }
            }
        }
    }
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
