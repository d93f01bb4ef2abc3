//! A set of watched paths, and when a change to them has settled.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// The quiet time after a change that events announced. It covers a save made in several steps.
const SETTLE: Duration = Duration::from_millis(12);
/// The quiet time after a change that only polling found, when nothing is known of its writer.
const SETTLE_UNANNOUNCED: Duration = Duration::from_millis(350);
/// The quiet time after a file has gone or been emptied, which is how many saves begin.
const SETTLE_GONE: Duration = Duration::from_millis(500);
/// How long saves in quick succession can put off a report.
const MAX_DELAY: Duration = Duration::from_millis(500);
/// How far the clock that stamps files can lag.
const FILE_CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    identity: (u64, u64),
    size: u64,
    modified: (i64, i64),
    changed: SystemTime,
}

impl From<Metadata> for Stamp {
    fn from(file: Metadata) -> Self {
        let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
        Self {
            identity: (file.dev(), file.ino()),
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: SystemTime::UNIX_EPOCH + changed,
        }
    }
}

/// The files that exist at one moment.
pub(super) type Listing = BTreeMap<PathBuf, Stamp>;

struct Unsettled {
    first: Instant,
    last: Instant,
    announced: bool,
}

pub(super) struct PathSet {
    paths: Vec<PathBuf>,
    seen: Listing,
    reported: Listing,
    unsettled: Option<Unsettled>,
}

impl PathSet {
    /// Each path is a file, or a folder that stands for its `.wasm` files.
    pub(super) fn new(paths: Vec<PathBuf>) -> Self {
        let seen = scan(&paths);
        Self { paths, reported: seen.clone(), seen, unsettled: None }
    }

    pub(super) fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        self.seen.keys().map(PathBuf::as_path)
    }

    /// The folders in which a change of names can change what the paths lead to.
    pub(super) fn folders(&self) -> BTreeSet<PathBuf> {
        let mut folders = BTreeSet::new();
        for path in self.paths.iter().chain(self.seen.keys()) {
            let links = path.ancestors().filter(|ancestor| ancestor.is_symlink());
            folders.extend(links.filter_map(Path::parent).map(Path::to_owned));
            let real = path.canonicalize().unwrap_or_else(|_| path.clone());
            folders.extend(real.ancestors().find(|ancestor| ancestor.is_dir()).map(Path::to_owned));
        }
        folders
    }

    pub(super) fn scan(&self) -> Listing {
        scan(&self.paths)
    }

    pub(super) fn differs(&self, listing: &Listing) -> bool {
        *listing != self.seen
    }

    /// Takes in a new listing, and the files that were written to, whose stamps may be too coarse to
    /// show it. Returns whether anything has changed.
    pub(super) fn update(
        &mut self,
        listing: Listing,
        announced: bool,
        modified: &HashSet<PathBuf>,
    ) -> bool {
        let changed =
            self.differs(&listing) || modified.iter().any(|file| listing.contains_key(file));
        if changed {
            self.seen = listing;
            self.unsettle(announced);
        }
        changed
    }

    pub(super) fn suspect_changes_since(&mut self, time: SystemTime) {
        let listed = self.paths.iter().filter_map(|path| fs::metadata(path).ok().map(Stamp::from));
        if listed
            .chain(self.seen.values().copied())
            .any(|stamp| stamp.changed + FILE_CLOCK_TICK >= time)
        {
            self.unsettle(false);
        }
    }

    fn unsettle(&mut self, announced: bool) {
        let last = Instant::now();
        let first = self.unsettled.as_ref().map_or(last, |unsettled| unsettled.first);
        self.unsettled = Some(Unsettled { first, last, announced });
    }

    pub(super) fn has_changed(&self) -> bool {
        self.unsettled.is_some()
    }

    /// Whether time alone will settle a change. After that, only a busy writer holds it up.
    pub(super) fn is_settling(&self, now: Instant) -> bool {
        self.unsettled.as_ref().is_some_and(|unsettled| now <= unsettled.last + SETTLE_GONE * 2)
    }

    /// Whether there is a change to report. Each is reported once.
    pub(super) fn take_settled(&mut self, now: Instant, is_busy: impl Fn(&Path) -> bool) -> bool {
        let Some(Unsettled { first, last, announced }) = self.unsettled else { return false };
        let gone = self.reported.keys().any(|file| !self.seen.contains_key(file));
        let due = if gone || self.seen.values().any(|stamp| stamp.size == 0) {
            last + SETTLE_GONE
        } else if announced {
            (last + SETTLE).min(first + MAX_DELAY)
        } else {
            last + SETTLE_UNANNOUNCED
        };
        if now < due || self.files().any(is_busy) {
            return false;
        }
        self.unsettled = None;
        self.reported = self.seen.clone();
        true
    }
}

fn scan(paths: &[PathBuf]) -> Listing {
    let mut listing = Listing::new();
    for path in paths {
        match fs::metadata(path) {
            Ok(folder) if folder.is_dir() => {
                for file in crate::plugin_files(path).unwrap_or_default() {
                    listing.extend(fs::metadata(&file).map(|metadata| (file, metadata.into())));
                }
            }
            found => listing.extend(found.map(|metadata| (path.clone(), metadata.into()))),
        }
    }
    listing
}
