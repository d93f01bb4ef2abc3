//! The kernel's file events.
//!
//! Folders are asked only about names and closed files, and only the watched files about writes.
//! So a sink that is busy beside the policy causes no event at all.

use super::Stopper;
use mio::unix::SourceFd;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long a new file counts as being written when no close follows. One that was made by `link`
/// is never closed.
const CREATION_PATIENCE: Duration = Duration::from_secs(10);
/// The most new files that are remembered.
const MAX_CREATED: usize = 1024;
/// The most events that one look reads, so that a storm of them cannot hold it up.
const MAX_EVENTS: usize = 1 << 15;

/// The kernel's number for one watched inode.
type Watch = i32;

#[derive(Default)]
pub(super) struct News {
    pub(super) any: bool,
    pub(super) folder_added: bool,
    /// Watched files that were written to.
    pub(super) modified: Vec<PathBuf>,
}

pub(super) struct Events {
    inotify: OwnedFd,
    poll: mio::Poll,
    /// Folders, with their links followed.
    folders: HashMap<Watch, PathBuf>,
    files: HashMap<PathBuf, Watch>,
    /// Files that were written to and not closed since.
    open: HashSet<Watch>,
    /// Files that were created and not closed since. Their first writes come before their watch.
    created: HashMap<PathBuf, Instant>,
}

impl Events {
    pub(super) fn new(stopper: &Stopper) -> io::Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let poll = mio::Poll::new()?;
        let source = &mut SourceFd(&inotify.as_raw_fd());
        poll.registry().register(source, mio::Token(0), mio::Interest::READABLE)?;
        stopper.also_wake(mio::Waker::new(poll.registry(), mio::Token(1))?);
        let (folders, files, open, created) = Default::default();
        Ok(Self { inotify, poll, folders, files, open, created })
    }

    /// Watches these and nothing else. What cannot be watched is left to polling.
    pub(super) fn aim<'a>(
        &mut self,
        folders: impl Iterator<Item = PathBuf>,
        files: impl Iterator<Item = &'a Path>,
    ) {
        let watch = |path: &Path, flags| inotify::add_watch(&self.inotify, path, flags).ok();
        let names =
            WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ONLYDIR;
        let folders = folders.filter_map(|folder| {
            Some((watch(&folder, names | WatchFlags::CLOSE_WRITE)?, folder.canonicalize().ok()?))
        });
        let writes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let files = files.filter_map(|file| Some((file.to_owned(), watch(file, writes)?)));
        let (folders, files) = (folders.collect(), files.collect());

        let before = self.watches();
        (self.folders, self.files) = (folders, files);
        for unwanted in before.difference(&self.watches()) {
            // The watch of a deleted file is gone already.
            let _ = inotify::remove_watch(&self.inotify, *unwanted);
            self.open.remove(unwanted);
        }
    }

    fn watches(&self) -> HashSet<Watch> {
        self.folders.keys().chain(self.files.values()).copied().collect()
    }

    /// Returns whether an event came within `limit`.
    pub(super) fn wait(&mut self, limit: Duration) -> bool {
        let mut ready = mio::Events::with_capacity(1);
        if self.poll.poll(&mut ready, Some(limit)).is_err() {
            // A signal, as a rule; but whatever it is, it must not make the caller spin.
            std::thread::sleep(limit.min(Duration::from_millis(10)));
        }
        !ready.is_empty()
    }

    pub(super) fn drain(&mut self) -> News {
        let (mut news, mut modified) = (News::default(), HashSet::new());
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        for _ in 0..MAX_EVENTS {
            let Ok(event) = reader.next() else { break };
            let (watch, kind) = (event.wd(), event.events());
            news.any = true;
            if kind.contains(ReadFlags::QUEUE_OVERFLOW) {
                // A close may be among the events that were lost.
                self.open.clear();
                self.created.clear();
            } else if kind.contains(ReadFlags::ISDIR) {
                news.folder_added |= kind.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO);
            } else if let (Some(folder), Some(name)) = (self.folders.get(&watch), event.file_name())
            {
                let file = folder.join(OsStr::from_bytes(name.to_bytes()));
                self.created.remove(&file);
                if kind.contains(ReadFlags::CREATE) && self.created.len() < MAX_CREATED {
                    self.created.insert(file, Instant::now());
                }
            } else if kind.contains(ReadFlags::MODIFY) {
                self.open.insert(watch);
                modified.insert(watch);
            } else if kind.intersects(ReadFlags::CLOSE_WRITE | ReadFlags::IGNORED) {
                self.open.remove(&watch);
            }
        }
        self.created.retain(|_, at| at.elapsed() < CREATION_PATIENCE);
        let written = self.files.iter().filter(|(_, watch)| modified.contains(*watch));
        news.modified = written.map(|(file, _)| file.clone()).collect();
        news
    }

    /// Whether something has made or changed the file, and still holds it open.
    pub(super) fn is_being_written(&self, file: &Path) -> bool {
        let is_new = || {
            file.canonicalize().is_ok_and(|real| self.created.contains_key(&real))
                && file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.nlink() == 1)
        };
        self.files.get(file).is_some_and(|watch| self.open.contains(watch))
            || (!self.created.is_empty() && is_new())
    }
}
