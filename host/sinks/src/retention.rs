//! Deleting a sink's oldest files: this JVM's, and those of JVMs that have ended.

use crate::folder::{Folder, Names};
use crate::names::{self, Position};
use crate::owners::{Owner, Owners, Registration};
use rustix::fs::{FileType, Stat};
use rustix::io::Errno;
use stackglot_policy::Sink;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// How many full files are kept by size, without `max_files`.
pub(crate) const DEFAULT_FILES_BY_SIZE: u32 = 5;
/// How many smaller ones may share their room.
const MAX_SMALL_FILES: usize = 1000;
/// How long another machine must have written nothing to count as gone. It may only be restarting,
/// and not every shared disk shows its locks.
const OTHER_MACHINE_TIMEOUT: Duration = Duration::from_hours(7 * 24);
/// A scratch file of this age was left by a JVM that was killed while it wrote.
const SCRATCH_TIMEOUT: Duration = Duration::from_hours(1);

pub(crate) struct Retention {
    sink: Sink,
    output_dir: Option<PathBuf>,
    registration: Option<Registration>,
}

struct Candidate {
    /// The owner file of the JVM that wrote it, unless that had our path.
    owner: Option<OsString>,
    name: OsString,
    position: Position,
    stat: Stat,
}

impl Retention {
    pub(crate) fn new(sink: &Sink, output_dir: Option<&Path>) -> Self {
        Self { sink: sink.clone(), output_dir: output_dir.map(Path::to_owned), registration: None }
    }

    pub(crate) fn adjust(&mut self, sink: &Sink) {
        self.sink = sink.clone();
    }

    /// Marks this JVM's files as the sink's, and as in use. It comes before they are opened. If it
    /// fails they are still written, and no later JVM deletes them.
    pub(crate) fn register(&mut self) {
        if self.is_on() && !self.registration.as_ref().is_some_and(Registration::is_in_place) {
            self.registration = self.owners().and_then(|owners| owners.register().ok());
        }
    }

    /// Deletes what is past the limit, now that `current` has been started. An old file that cannot
    /// be deleted harms no new one, so nothing is reported.
    pub(crate) fn trim(&self, current: &OsStr) {
        if let Some(path) = self.sink.path.as_ref().filter(|_| self.is_on()) {
            let _ = self.trim_files_of(path, current);
        }
    }

    fn is_on(&self) -> bool {
        self.sink.max_files.is_some() || self.sink.max_size.is_some()
    }

    fn owners(&self) -> Option<Owners> {
        let (pattern, path) = self.sink.pattern.as_ref().zip(self.sink.path.as_ref())?;
        Owners::open(pattern, path, self.output_dir.as_deref()).ok()
    }

    fn folder_of(&self, path: &Path) -> io::Result<(Folder, OsString)> {
        Folder::of(path, self.output_dir.as_deref())
    }

    fn trim_files_of(&self, path: &Path, current: &OsStr) -> io::Result<()> {
        let (folder, name) = match path.file_name().filter(|_| self.sink.window.is_some()) {
            // The path itself is no file of the sink's, so a link there is not followed.
            Some(name) => (self.folder_of(&path.with_file_name(current))?.0, name.to_owned()),
            None => self.folder_of(path)?,
        };
        let (names, owners) = (folder.names()?, self.owners());
        remove_stale_scratch(&folder, &names);
        let mut files = self.files_of(&name, &folder, &names);
        if let Some(owners) = &owners {
            files.extend(self.files_of_ended(owners)?);
        }
        files.sort_by_cached_key(|file| {
            let is_current = file.owner.is_none() && file.name == current;
            let Position { time, number } = &file.position;
            Reverse((is_current, time.clone(), modified(&file.stat), Reverse(*number)))
        });
        for file in &files[self.how_many_fit(&files)..] {
            let _ = match file.owner.as_ref().zip(owners.as_ref()) {
                Some((owner, owners)) => self.remove_of_ended(owners, owner, file),
                None => remove_if_unused(&folder, &file.name, &file.stat),
            };
        }
        Ok(())
    }

    /// Without `max_files`, many short runs keep as many bytes as one long run would.
    fn how_many_fit(&self, newest_first: &[Candidate]) -> usize {
        let most = self.sink.max_files.map(|most| most as usize).unwrap_or_else(|| {
            let room = self.sink.max_size.unwrap_or(0).saturating_mul(DEFAULT_FILES_BY_SIZE.into());
            // The current file will fill up.
            let mut used = self.sink.max_size.unwrap_or(0);
            let fitting = newest_first.iter().skip(1).take_while(|file| {
                used = used.saturating_add(file.stat.st_size as u64);
                used <= room
            });
            (1 + fitting.count()).clamp(DEFAULT_FILES_BY_SIZE as usize, MAX_SMALL_FILES)
        });
        most.min(newest_first.len())
    }

    /// The files that the sink makes where its path ends in `name`.
    fn files_of(&self, name: &OsStr, folder: &Folder, names: &Names) -> Vec<Candidate> {
        let stem = names::stem(name);
        let alike = names.range(stem.to_vec()..).take_while(|other| other.starts_with(stem));
        let placed = alike.map(|other| OsStr::from_bytes(other)).filter_map(|other| {
            Some((names::position(name, other, self.sink.window.is_some())?, other))
        });
        let mut placed: Vec<_> = placed.collect();
        placed.sort_by(|(a, _), (b, _)| a.cmp(b));
        // A sink numbers its files from 1 with no gap. Any other number may be a date, or a pid.
        let mut last = Position::default();
        placed.retain(|(position, _)| {
            let follows = position.number <= 1
                || (position.time == last.time && position.number - 1 == last.number);
            follows.then(|| last = position.clone()).is_some()
        });
        let candidate = |(position, other): (Position, &OsStr)| {
            let stat = folder.stat(other).ok()?;
            let is_file = FileType::from_raw_mode(stat.st_mode).is_file();
            is_file.then(|| Candidate { owner: None, name: other.to_owned(), position, stat })
        };
        placed.into_iter().filter_map(candidate).collect()
    }

    fn files_of_ended(&self, owners: &Owners) -> io::Result<Vec<Candidate>> {
        let (mut all, mut listings) = (Vec::new(), HashMap::new());
        for owner_name in owners.others()? {
            let Some((owner, _lock)) = owners.lock_if_ended(&owner_name) else { continue };
            let Some((parent, name)) = owner.path.parent().zip(owner.path.file_name()) else {
                continue;
            };
            let files = owners.folder.descend(parent).and_then(|folder| {
                let names = match listings.entry(parent.to_owned()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(folder.names()?),
                };
                Ok(self.files_of(name, &folder, names))
            });
            let files = files.unwrap_or_default();
            if files.is_empty() {
                self.forget_if_empty(owners, &owner_name, &owner);
            } else if owner.is_on_the_machine_of(&owners.own)
                || files.iter().all(|file| age(&file.stat) > OTHER_MACHINE_TIMEOUT)
            {
                let owned = |file| Candidate { owner: Some(owner_name.clone()), ..file };
                all.extend(files.into_iter().map(owned));
            }
        }
        Ok(all)
    }

    fn remove_of_ended(&self, owners: &Owners, name: &OsStr, file: &Candidate) -> io::Result<()> {
        let Some((owner, _lock)) = owners.lock_if_ended(name) else { return Ok(()) };
        let folder = owners.folder.descend(owner.path.parent().ok_or(Errno::NOENT)?)?;
        remove_if_unused(&folder, &file.name, &file.stat)?;
        self.forget_if_empty(owners, name, &owner);
        Ok(())
    }

    /// Deletes an owner file whose files are gone, and the folders of its own that this leaves empty.
    fn forget_if_empty(&self, owners: &Owners, owner_name: &OsStr, owner: &Owner) {
        let Some((parent, name)) = owner.path.parent().zip(owner.path.file_name()) else { return };
        let is_empty = (owners.folder.descend(parent))
            .and_then(|folder| Ok(self.files_of(name, &folder, &folder.names()?).is_empty()));
        if is_empty.unwrap_or_else(|error| error.kind() == io::ErrorKind::NotFound) {
            owners.folder.remove_empty_folders(parent);
            let _ = owners.folder.remove(owner_name);
        }
    }
}

/// `listed` is the file as it was judged. A rotation may have given its name to another since.
fn remove_if_unused(folder: &Folder, name: &OsStr, listed: &Stat) -> io::Result<()> {
    let _lock = match folder.lock_if_unused(name) {
        Ok(None) => return Ok(()),
        // A disk that has no locks must not fill up.
        Err(error) if error.kind() == io::ErrorKind::Unsupported => None,
        locked => locked?,
    };
    let now = folder.stat(name)?;
    let is_same = now.st_ino == listed.st_ino && modified(&now) == modified(listed);
    if is_same { folder.remove(name) } else { Ok(()) }
}

fn remove_stale_scratch(folder: &Folder, names: &Names) {
    for name in names.iter().map(|name| OsStr::from_bytes(name)).filter(|n| names::is_scratch(n)) {
        if let Some(stat) = folder.stat(name).ok().filter(|stat| age(stat) > SCRATCH_TIMEOUT) {
            let _ = remove_if_unused(folder, name, &stat);
        }
    }
}

fn modified(stat: &Stat) -> SystemTime {
    let since = Duration::new(stat.st_mtime.max(0) as u64, stat.st_mtime_nsec as u32);
    UNIX_EPOCH.checked_add(since).unwrap_or(UNIX_EPOCH)
}

fn age(stat: &Stat) -> Duration {
    modified(stat).elapsed().unwrap_or_default()
}
