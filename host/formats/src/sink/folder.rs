//! The folder of a sink's file, held open, so that all that is done to its files stays inside it.

use super::names;
use rustix::fs::{self as sys, AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const OWNER_ONLY: Mode = Mode::RUSR.union(Mode::WUSR);
const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

pub(super) struct Folder {
    fd: OwnedFd,
    /// Whether it is below `output_dir`, where no link is followed.
    is_confined: bool,
}

impl Folder {
    /// Opens the folder of `path`, making it if need be, and gives the file's name in it.
    pub(super) fn of(path: &Path, output_dir: Option<&Path>) -> io::Result<(Self, OsString)> {
        if let Some(output_dir) = output_dir {
            return Self::below(output_dir, path);
        }
        // A link is written through, and not replaced.
        let target = path.canonicalize();
        let path = target.as_deref().unwrap_or(path);
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::ISDIR)?;
        let folder = Path::new(".").join(folder);
        let fd = match sys::open(&folder, FOLDER, Mode::empty()) {
            Err(Errno::NOENT) => {
                fs::create_dir_all(&folder)?;
                sys::open(&folder, FOLDER, Mode::empty())?
            }
            opened => opened?,
        };
        Ok((Self { fd, is_confined: false }, name.to_owned()))
    }

    /// Descends one name at a time and follows no link, so that a link made after the path was
    /// checked cannot lead outside.
    fn below(output_dir: &Path, path: &Path) -> io::Result<(Self, OsString)> {
        let outside =
            || io::Error::other(format!("it is outside output_dir={}", output_dir.display()));
        let below = stackglot_policy::path_below(output_dir, path).ok_or_else(outside)?;
        let mut names = below.iter();
        let file_name = names.next_back().ok_or_else(outside)?;
        fs::create_dir_all(output_dir)?;
        let mut fd = sys::open(output_dir, FOLDER, Mode::empty())?;
        for name in names {
            match sys::mkdirat(&fd, name, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
            fd = sys::openat(&fd, name, FOLDER | OFlags::NOFOLLOW, Mode::empty())?;
        }
        Ok((Self { fd, is_confined: true }, file_name.to_owned()))
    }

    /// `NONBLOCK`, because opening a pipe would otherwise wait for a reader.
    pub(super) fn open_to_append(&self, name: &OsStr) -> io::Result<File> {
        let mut flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::NONBLOCK;
        flags.set(OFlags::NOFOLLOW, self.is_confined);
        match sys::openat(&self.fd, name, flags | OFlags::NOCTTY | OFlags::CLOEXEC, OWNER_ONLY) {
            Err(Errno::LOOP) if self.is_confined => {
                Err(io::Error::other("it is a link that may lead outside output_dir"))
            }
            Err(Errno::NXIO) => Err(io::Error::other("nothing is reading from it")),
            opened => Ok(opened?.into()),
        }
    }

    /// Fills a new file, and puts it in place in one step. It comes back open for reading.
    pub(super) fn replace(
        &self,
        name: &OsStr,
        fill: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<File> {
        let scratch = format!(".stackglot-{:016x}.tmp", RandomState::new().hash_one(name));
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = File::from(sys::openat(&self.fd, &scratch, flags, OWNER_ONLY)?);
        let outcome = fill(&file).and_then(|()| self.rename(scratch.as_ref(), name));
        outcome.map(|()| file).inspect_err(|_| drop(self.remove(scratch.as_ref())))
    }

    /// Makes room for a new file of this name: it becomes number 1, number 1 becomes 2, and so on,
    /// until there would be more than `max_files`.
    pub(super) fn move_aside(&self, name: &OsStr, max_files: u32) -> io::Result<()> {
        let numbered = |number| names::numbered(name, number);
        let count = (0..).take_while(|&number| self.has_file(&numbered(number))).count() as u32;
        (0..count).rev().try_for_each(|number| match number + 1 < max_files {
            true => self.rename(&numbered(number), &numbered(number + 1)),
            false => self.remove(&numbered(number)),
        })
    }

    /// Deletes all but the newest `max_files` of the windows of the file with this name.
    pub(super) fn trim_windows(&self, name: &OsStr, max_files: u32) -> io::Result<()> {
        let listing = sys::openat(&self.fd, ".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
        let mut windows: Vec<OsString> = (Dir::new(listing)?.map_while(Result::ok))
            .map(|entry| OsStr::from_bytes(entry.file_name().to_bytes()).to_owned())
            .filter(|other| names::window_order(name, other).is_some())
            .collect();
        windows.sort_by_cached_key(|other| names::window_order(name, other));
        windows.iter().rev().skip(max_files as usize).try_for_each(|old| self.remove(old))
    }

    pub(super) fn has_file(&self, name: &OsStr) -> bool {
        sys::statat(&self.fd, name, AtFlags::SYMLINK_NOFOLLOW)
            .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file())
    }

    fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        Ok(sys::renameat(&self.fd, from, &self.fd, to)?)
    }

    fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(sys::unlinkat(&self.fd, name, AtFlags::empty())?)
    }
}
