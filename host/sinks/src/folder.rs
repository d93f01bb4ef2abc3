//! The folder of a sink's file, held open, so that all that is done to its files stays inside it.

use crate::names;
use rustix::fs::{
    self as sys, AtFlags, Dir, FileType, FlockOperation, Mode, OFlags, RenameFlags, Stat,
};
use rustix::io::Errno;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

pub(crate) const OWNER_ONLY: Mode = Mode::RUSR.union(Mode::WUSR);
/// For a file that anyone may have put there.
const UNTRUSTED_FILE: OFlags =
    OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);
const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// The names in a folder, in the order of their bytes.
pub(crate) type Names = BTreeSet<Vec<u8>>;

pub(crate) struct Folder {
    fd: OwnedFd,
    /// Whether it is below `output_dir`, where no link is followed.
    is_confined: bool,
}

impl Folder {
    /// Opens the folder of `path`, making it if need be, and gives the file's name in it.
    pub(crate) fn of(path: &Path, output_dir: Option<&Path>) -> io::Result<(Self, OsString)> {
        if let Some(output_dir) = output_dir {
            return Self::below(output_dir, path);
        }
        // A link is written through, and not replaced.
        let target = path.canonicalize().ok().or_else(|| missing_target(path));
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

    /// A folder below this one. It is not made, and no link is followed.
    pub(crate) fn descend(&self, path: &Path) -> io::Result<Self> {
        let mut fd = self.fd.try_clone()?;
        for name in path {
            fd = sys::openat(&fd, name, FOLDER | OFlags::NOFOLLOW, Mode::empty())?;
        }
        Ok(Self { fd, is_confined: true })
    }

    /// `NONBLOCK`, because opening a pipe would otherwise wait for a reader.
    pub(crate) fn open_to_append(&self, name: &OsStr) -> io::Result<File> {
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

    pub(crate) fn open_or_create(&self, name: &OsStr) -> io::Result<File> {
        Ok(sys::openat(&self.fd, name, OFlags::RDWR | OFlags::CREATE | UNTRUSTED_FILE, OWNER_ONLY)?
            .into())
    }

    /// Makes a hidden file, for `work` to fill and rename. It comes back open for reading, and counts
    /// as in use until it is closed.
    pub(crate) fn with_scratch<T>(
        &self,
        mode: Mode,
        work: impl FnOnce(&File, &OsStr) -> io::Result<T>,
    ) -> io::Result<(File, T)> {
        let (name, flags) = (names::scratch(), OFlags::RDWR | OFlags::CREATE | OFlags::EXCL);
        let file = File::from(sys::openat(&self.fd, &name, flags | OFlags::CLOEXEC, mode)?);
        // Shared, since on SMB an exclusive lock keeps readers out. Some disks have no locks.
        let _ = file.try_lock_shared();
        let outcome = work(&file, &name).inspect_err(|_| drop(self.remove(&name)))?;
        Ok((file, outcome))
    }

    /// Locks a plain file, unless its writer still holds it. On a disk with no locks, the error is
    /// `Unsupported`.
    pub(crate) fn lock_if_unused(&self, name: &OsStr) -> io::Result<Option<File>> {
        if !FileType::from_raw_mode(self.stat(name)?.st_mode).is_file() {
            return Ok(None);
        }
        let lock = |access| {
            let fd = sys::openat(&self.fd, name, access | UNTRUSTED_FILE, Mode::empty())?;
            sys::flock(&fd, FlockOperation::NonBlockingLockExclusive).map(|()| File::from(fd))
        };
        // NFS gives this lock only to a writer.
        let locked = lock(OFlags::RDONLY)
            .or_else(|error| if error == Errno::BADF { lock(OFlags::RDWR) } else { Err(error) });
        match locked {
            Ok(file) => Ok(self.holds(name, &file).then_some(file)),
            Err(Errno::WOULDBLOCK) => Ok(None),
            Err(Errno::NOLCK | Errno::NOSYS | Errno::NOTSUP) => {
                Err(io::ErrorKind::Unsupported.into())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Makes room for a new file of this name: it becomes number 1, number 1 becomes 2, and so on,
    /// until there would be more than `max_files`.
    pub(crate) fn move_aside(&self, name: &OsStr, max_files: u32) -> io::Result<()> {
        let numbered = |number| names::numbered(name, number);
        let count = (0..).take_while(|&number| self.has_file(&numbered(number))).count() as u32;
        (0..count).rev().try_for_each(|number| match number + 1 < max_files {
            true => self.rename(&numbered(number), &numbered(number + 1)),
            false => self.remove(&numbered(number)),
        })
    }

    pub(crate) fn names(&self) -> io::Result<Names> {
        let listing = sys::openat(&self.fd, ".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
        Dir::new(listing)?.map(|entry| Ok(entry?.file_name().to_bytes().to_vec())).collect()
    }

    pub(crate) fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        Ok(sys::statat(&self.fd, name, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Whether this name is that of `file`.
    pub(crate) fn holds(&self, name: &OsStr, file: &File) -> bool {
        let both = self.stat(name).ok().zip(sys::fstat(file).ok());
        both.is_some_and(|(a, b)| (a.st_dev, a.st_ino) == (b.st_dev, b.st_ino))
    }

    fn has_file(&self, name: &OsStr) -> bool {
        self.stat(name).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file())
    }

    pub(crate) fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        Ok(sys::renameat(&self.fd, from, &self.fd, to)?)
    }

    /// Renames a file unless `to` exists, and returns whether it did.
    pub(crate) fn rename_if_free(&self, from: &OsStr, to: &OsStr) -> io::Result<bool> {
        match sys::renameat_with(&self.fd, from, &self.fd, to, RenameFlags::NOREPLACE) {
            Ok(()) => return Ok(true),
            Err(Errno::EXIST) => return Ok(false),
            // NFS does not have the flag.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP | Errno::PERM) => {}
            Err(error) => return Err(error.into()),
        }
        match sys::linkat(&self.fd, from, &self.fd, to, AtFlags::empty()) {
            Ok(()) => self.remove(from).map(|()| true).inspect_err(|_| drop(self.remove(to))),
            Err(Errno::EXIST) => Ok(false),
            // Nor has every disk hard links.
            Err(_) if self.stat(to).is_ok() => Ok(false),
            Err(_) => self.rename(from, to).map(|()| true),
        }
    }

    pub(crate) fn exchange(&self, one: &OsStr, other: &OsStr) -> io::Result<()> {
        Ok(sys::renameat_with(&self.fd, one, &self.fd, other, RenameFlags::EXCHANGE)?)
    }

    pub(crate) fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(sys::unlinkat(&self.fd, name, AtFlags::empty())?)
    }

    /// Deletes the folder at `path` below this one, and then those above it, while they are empty.
    pub(crate) fn remove_empty_folders(&self, path: &Path) {
        for (parent, name) in path.ancestors().filter_map(|at| at.parent().zip(at.file_name())) {
            if let Ok(parent) = self.descend(parent) {
                let _ = sys::unlinkat(&parent.fd, name, AtFlags::REMOVEDIR);
            }
        }
    }
}

/// Where a link leads, if nothing is there yet.
fn missing_target(link: &Path) -> Option<PathBuf> {
    let target = link.read_link().ok().filter(|_| !link.exists())?;
    Some(link.parent()?.join(target))
}
