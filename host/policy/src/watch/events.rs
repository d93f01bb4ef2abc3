//! The kernel's file events, through `notify`.
//!
//! Folders are asked only about names and closed files, and only the watched files about writes, so a
//! log that is busy beside the policy causes no event at all. That takes two of `notify`'s watchers,
//! since each has one mask for all its paths.

use notify::event::{AccessKind, CreateKind, EventKindMask as Mask, ModifyKind};
use notify::{Config, Event, EventKind, INotifyWatcher, RecursiveMode, WatchPathConfig, Watcher};
use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long a new file counts as being written when no close follows. One that was made by `link`
/// is never closed.
const CREATION_TIMEOUT: Duration = Duration::from_secs(10);
/// The most new files that are remembered.
const MAX_CREATED: usize = 1024;

/// What the events since the last poll have said.
#[derive(Default)]
pub(super) struct Pending {
    pub(super) any: bool,
    pub(super) folder_added: bool,
    /// Watched files that were written to.
    pub(super) modified: HashSet<PathBuf>,
}

#[derive(Default)]
struct State {
    is_stopped: bool,
    pending: Pending,
    /// The inodes of files that were written to and not closed since.
    open: HashSet<u64>,
    /// Files that were created and not closed since. Their first writes come before their watch.
    created: HashMap<PathBuf, Instant>,
}

impl State {
    fn folder_event(&mut self, event: Event) {
        for path in event.paths {
            self.created.remove(&path);
            match event.kind {
                EventKind::Create(CreateKind::Folder) => self.pending.folder_added = true,
                EventKind::Create(_) if self.created.len() < MAX_CREATED => {
                    self.created.insert(path, Instant::now());
                }
                EventKind::Modify(ModifyKind::Name(_)) if path.is_dir() => {
                    self.pending.folder_added = true
                }
                _ => {}
            }
        }
    }

    fn file_event(&mut self, event: Event) {
        let inode = event.user_data().unwrap_or_default();
        match event.kind {
            EventKind::Modify(ModifyKind::Data(_)) => {
                self.open.insert(inode);
                self.pending.modified.extend(event.paths);
            }
            EventKind::Access(AccessKind::Close(_)) | EventKind::Remove(_) => {
                _ = self.open.remove(&inode)
            }
            _ => {}
        }
    }
}

/// Stops one [`Watcher`](super::Watcher) for good, from any thread.
#[derive(Clone, Default)]
pub struct Stopper(Arc<(Mutex<State>, Condvar)>);

impl Stopper {
    /// Ends the watcher's wait, and every later one.
    pub fn stop(&self) {
        self.state().is_stopped = true;
        self.0.1.notify_all();
    }

    /// Whether [`stop`](Self::stop) has been called.
    pub fn is_stopped(&self) -> bool {
        self.state().is_stopped
    }

    /// Returns whether an event came within `limit`.
    pub(super) fn wait(&self, limit: Duration) -> bool {
        let is_quiet = |state: &mut State| !state.is_stopped && !state.pending.any;
        let woken = self.0.1.wait_timeout_while(self.state(), limit, is_quiet);
        woken.unwrap_or_else(PoisonError::into_inner).0.pending.any
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Its two threads sleep until there is an event, and end when it is dropped.
pub(super) struct Events {
    folders: INotifyWatcher,
    files: INotifyWatcher,
    shared: Stopper,
}

impl Events {
    pub(super) fn new(shared: &Stopper) -> notify::Result<Self> {
        let start = |mask, handle: fn(&mut State, Event)| {
            let shared = shared.clone();
            let handler = move |event: notify::Result<Event>| {
                let mut state = shared.state();
                match event {
                    Ok(event) if !event.need_rescan() => handle(&mut state, event),
                    // A close may be among the events that were lost.
                    _ => (state.open, state.created) = Default::default(),
                }
                if !std::mem::replace(&mut state.pending.any, true) {
                    shared.0.1.notify_all();
                }
            };
            INotifyWatcher::new(
                handler,
                Config::default().with_event_kinds(mask | Mask::ACCESS_CLOSE),
            )
        };
        Ok(Self {
            folders: start(Mask::CREATE | Mask::REMOVE | Mask::MODIFY_NAME, State::folder_event)?,
            files: start(Mask::MODIFY_DATA | Mask::MODIFY_META | Mask::REMOVE, State::file_event)?,
            shared: shared.clone(),
        })
    }

    /// Watches these and nothing else. What cannot be watched is left to polling.
    pub(super) fn watch<'a>(
        &mut self,
        folders: impl Iterator<Item = PathBuf>,
        files: impl Iterator<Item = &'a Path>,
    ) {
        watch_only(&mut self.folders, folders.filter_map(|folder| folder.canonicalize().ok()));
        let inodes = watch_only(&mut self.files, files.map(Path::to_owned));
        self.shared.state().open.retain(|inode| inodes.contains(inode));
    }

    /// Returns once every event that the kernel has queued has been handled.
    pub(super) fn catch_up(&mut self) {
        for watcher in [&mut self.folders, &mut self.files] {
            // An update makes the thread read its queue, and it answers the next request only afterwards.
            let _ = (watcher.update_paths(Vec::new()), watcher.watched_paths());
        }
    }

    pub(super) fn take(&self) -> Pending {
        let mut state = self.shared.state();
        state.created.retain(|_, at| at.elapsed() < CREATION_TIMEOUT);
        std::mem::take(&mut state.pending)
    }

    /// Whether something has made or changed the file, and still holds it open.
    pub(super) fn is_being_written(&self, file: &Path) -> bool {
        let (Ok(metadata), Ok(real)) = (file.metadata(), file.canonicalize()) else { return false };
        let state = self.shared.state();
        let is_new = state.created.contains_key(&real);
        state.open.contains(&metadata.ino())
            || (is_new && metadata.is_file() && metadata.nlink() == 1)
    }
}

/// Returns the inodes that are now watched. Each event carries its own.
fn watch_only(watcher: &mut INotifyWatcher, paths: impl Iterator<Item = PathBuf>) -> Vec<u64> {
    let watch = |path: PathBuf| {
        let inode = path.metadata().ok()?.ino();
        let config = WatchPathConfig::new(RecursiveMode::NonRecursive).with_user_data(inode);
        watcher.watch_with(&path, config).ok().map(|()| (path, inode))
    };
    let wanted: HashMap<_, _> = paths.filter_map(watch).collect();
    for old in
        watcher.watched_paths().into_iter().flatten().filter(|old| !wanted.contains_key(&old.path))
    {
        // The watch of a deleted file may be gone already.
        let _ = watcher.unwatch(&old.path);
    }
    wanted.into_values().collect()
}
