//! The JVM's files, by the paths that it knows and with the rights that it has.
//!
//! Whoever runs the JVM can plant links and swap folders, and we may be root. So no path leads out of
//! the JVM's own root, and all is done as its user.

use super::process::{Process, User};
use anyhow::{Context, Result};
use rustix::fs::{AtFlags, Dir, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// HotSpot's own folder for attaching, whatever `java.io.tmpdir` says.
pub(super) const TMP: &str = "/tmp";

pub(super) struct Files {
    root: File,
    /// Whether each path means the same to the JVM as to us.
    pub(super) are_ours: bool,
    user: User,
}

impl Files {
    pub(super) fn of(process: &Process) -> Result<Self> {
        let root = process.open("root").with_context(|| process.closed_to_us())?;
        let is_ours = |name| {
            let theirs = process.open(name).and_then(|file| file.metadata());
            is_same_file(theirs, Path::new("/proc/self").join(name).metadata())
        };
        let are_ours = is_ours("root") && is_ours("ns/mnt");
        Ok(Self { root, are_ours, user: process.user.clone() })
    }

    /// Runs `work` as the JVM's user. That is also the only way in for root, if the JVM has a user
    /// namespace in which root is nobody.
    pub(super) fn as_user<T: Send>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        let User { uid, gid, groups } = &self.user;
        if *uid == rustix::process::geteuid() {
            return work();
        }
        // These calls change only the calling thread.
        let work = || {
            rustix::thread::set_thread_groups(groups)?;
            rustix::thread::set_thread_res_gid(None, *gid, None)?;
            rustix::thread::set_thread_res_uid(None, *uid, None)?;
            work()
        };
        let outcome = std::thread::scope(|scope| scope.spawn(work).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// A file that this creates is for the JVM's user alone.
    pub(super) fn open(&self, path: impl AsRef<Path>, flags: OFlags) -> io::Result<File> {
        let (path, flags) = (path.as_ref(), flags | OFlags::CLOEXEC);
        let mode = Mode::from_raw_mode(if flags.contains(OFlags::CREATE) { 0o600 } else { 0 });
        let open = || match self.are_ours {
            true => rustix::fs::open(path, flags, mode),
            false => rustix::fs::openat2(&self.root, path, flags, mode, ResolveFlags::IN_ROOT),
        };
        self.as_user(|| {
            // The kernel gives up if a rename anywhere races with a `..`.
            match (0..8).map(|_| open()).find(|opened| !matches!(opened, Err(Errno::AGAIN))) {
                Some(Err(Errno::NOSYS)) => {
                    Err(io::Error::other("reaching into a container takes Linux 5.6 or later"))
                }
                opened => Ok(opened.unwrap_or(Err(Errno::AGAIN))?.into()),
            }
        })
    }

    /// Opens a regular file to read. Nothing else is opened at all, since a device may act on that.
    pub(super) fn file(&self, path: impl AsRef<Path>) -> io::Result<File> {
        let found = self.open(path, OFlags::PATH)?;
        if !found.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        self.as_user(|| File::open(by_descriptor(&found)))
    }

    /// The first `limit` bytes of a file.
    pub(super) fn read(&self, path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file(path)?.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Writes a file that must not exist yet.
    pub(super) fn create(&self, path: &Path, bytes: &[u8]) -> io::Result<File> {
        let mut file = self.open(path, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL)?;
        file.write_all(bytes)?;
        Ok(file)
    }

    pub(super) fn make_folder(&self, path: &Path) -> io::Result<()> {
        self.beside(path, |parent, name| rustix::fs::mkdirat(parent, name, Mode::RWXU))
    }

    pub(super) fn remove(&self, path: &Path) -> io::Result<()> {
        self.beside(path, |parent, name| rustix::fs::unlinkat(parent, name, AtFlags::empty()))
    }

    /// Renames within one folder.
    pub(super) fn rename(&self, path: &Path, to: &OsStr) -> io::Result<()> {
        self.beside(path, |parent, name| rustix::fs::renameat(parent, name, parent, to))
    }

    fn beside(
        &self,
        path: &Path,
        work: impl FnOnce(&File, &OsStr) -> rustix::io::Result<()> + Send,
    ) -> io::Result<()> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let parent = self.open(parent, OFlags::PATH | OFlags::DIRECTORY)?;
        self.as_user(|| Ok(work(&parent, name)?))
    }

    /// A new folder in the JVM's /tmp that only its user can enter.
    pub(super) fn private_folder(&self) -> Result<PrivateFolder<'_>> {
        let path = Path::new(TMP).join(format!("stackglot-attach-{:016x}", unguessable()));
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW;
        let made = self.make_folder(&path).and_then(|()| self.open(&path, flags));
        let folder =
            made.context("cannot make a folder in the JVM's /tmp, which attaching needs")?;
        Ok(PrivateFolder { files: self, path, folder })
    }
}

/// It is removed when dropped, with the files in it.
pub(super) struct PrivateFolder<'a> {
    files: &'a Files,
    /// As the JVM sees it.
    pub(super) path: PathBuf,
    pub(super) folder: File,
}

impl Drop for PrivateFolder<'_> {
    fn drop(&mut self) {
        let _ = self.files.as_user(|| {
            for entry in Dir::read_from(&self.folder)?.map_while(Result::ok) {
                let _ = rustix::fs::unlinkat(&self.folder, entry.file_name(), AtFlags::empty());
            }
            Ok(())
        });
        let _ = self.files.beside(&self.path, |parent, name| {
            rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR)
        });
    }
}

/// A path to what is already open, for calls that take no descriptor.
pub(super) fn by_descriptor(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

pub(super) fn is_same_file(a: io::Result<Metadata>, b: io::Result<Metadata>) -> bool {
    matches!((a, b), (Ok(a), Ok(b)) if (a.dev(), a.ino()) == (b.dev(), b.ino()))
}

pub(super) fn unguessable() -> u64 {
    RandomState::new().hash_one(())
}
