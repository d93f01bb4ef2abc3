//! Noticing that the policy file or a plugin has changed.
//!
//! The truth is what `stat` says of each path, with links followed, so every way of replacing a
//! file looks alike. The kernel's events only say when to poll, and whether a writer is still busy.

mod events;
mod path_set;

pub use events::Stopper;

use events::Events;
use path_set::PathSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// How often to poll with no event. Network file systems send none.
const POLL_INTERVAL: Duration = Duration::from_millis(300);
/// How often to poll while a change is settling.
const SETTLING_INTERVAL: Duration = Duration::from_millis(4);
/// How long to do without events. A process that has asked for them takes longer to exit, which a
/// short-lived JVM would notice.
const EVENTS_AFTER: Duration = Duration::from_millis(150);
/// The longest pause after events that were about other files.
const MAX_BACK_OFF: Duration = Duration::from_millis(100);

/// What has changed. At least one is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    /// The policy file.
    pub policy: bool,
    /// A plugin file, or the set of them.
    pub plugins: bool,
}

/// Watches one policy file and any number of plugins.
pub struct Watcher {
    policy: PathSet,
    plugins: PathSet,
    events: Option<Events>,
    /// When to start asking for events, until that has been tried.
    events_due: Option<Instant>,
    /// When the caller last had reason to read the files.
    last_report: SystemTime,
    stopper: Stopper,
}

impl Watcher {
    /// Notes the file as it is now, so call this before reading it.
    pub fn new(policy: Option<&Path>) -> Self {
        Self {
            policy: PathSet::new(policy.into_iter().map(Path::to_owned).collect()),
            plugins: PathSet::new(Vec::new()),
            events: None,
            events_due: Some(Instant::now() + EVENTS_AFTER),
            last_report: SystemTime::now(),
            stopper: Stopper::default(),
        }
    }

    /// Replaces the set of plugin folders and single plugin files. They need not exist.
    pub fn watch_plugins(&mut self, paths: &[PathBuf]) {
        if self.plugins.paths() != paths {
            self.plugins = PathSet::new(paths.to_vec());
            // The caller may have read them already.
            self.plugins.suspect_changes_since(self.last_report);
            self.update_watches();
        }
    }

    /// A way for another thread to end every wait.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Blocks until something has changed and settled; `None` once it has been stopped.
    pub fn wait(&mut self) -> Option<Change> {
        while !self.stopper.is_stopped() {
            if let Some(change) = self.wait_for(Duration::from_hours(1)) {
                return Some(change);
            }
        }
        None
    }

    /// Like [`wait`](Self::wait), but gives up after about `limit`.
    pub fn wait_for(&mut self, limit: Duration) -> Option<Change> {
        let deadline = Instant::now() + limit;
        let mut back_off = Duration::ZERO;
        loop {
            let now = Instant::now();
            let settling = self.policy.is_settling(now) || self.plugins.is_settling(now);
            let until =
                (now + if settling { SETTLING_INTERVAL } else { POLL_INTERVAL }).min(deadline);
            let woken = self.sleep_until(self.events_due.map_or(until, |due| due.min(until)));
            let changed = self.poll(woken || settling);

            let (events, now) = (self.events.as_ref(), Instant::now());
            let is_busy = |file: &Path| events.is_some_and(|events| events.is_being_written(file));
            let policy = self.policy.take_settled(now, is_busy);
            let plugins = self.plugins.take_settled(now, is_busy);
            if policy || plugins {
                self.last_report = SystemTime::now();
                return Some(Change { policy, plugins });
            }
            if now >= deadline || self.stopper.is_stopped() {
                return None;
            }
            if woken && !changed {
                std::thread::sleep(back_off);
                back_off = (back_off + Duration::from_millis(1)).min(MAX_BACK_OFF);
            }
        }
    }

    /// Whether the policy file has changed again since it was reported. Ask after reading it: if
    /// so, what was read may be half of the next save, and `wait` will report that save.
    pub fn policy_changed_again(&mut self) -> bool {
        self.poll(true);
        self.policy.has_changed()
    }

    /// Returns whether an event cut the sleep short.
    fn sleep_until(&mut self, until: Instant) -> bool {
        let pause = until.saturating_duration_since(Instant::now());
        let woken = self.stopper.wait(pause);
        if self.events_due.take_if(|due| *due <= Instant::now()).is_some() {
            // The user's quota of inotify instances may be spent; polling then does it all.
            self.events = Events::new(&self.stopper).ok();
            self.update_watches();
        }
        woken
    }

    /// Returns whether anything differs from the last poll. If `is_urgent`, writes that `stat` is too
    /// coarse to show count even if their events are still on the way.
    fn poll(&mut self, is_urgent: bool) -> bool {
        // Files first: the events that follow then cover whatever was seen.
        let listings = [self.policy.scan(), self.plugins.scan()];
        let differs = self.policy.differs(&listings[0]) || self.plugins.differs(&listings[1]);
        // An idle poll leaves the threads of the events asleep.
        self.events.iter_mut().filter(|_| differs || is_urgent).for_each(Events::catch_up);
        let pending = self.events.as_ref().map(Events::take).unwrap_or_default();
        let mut changed = false;
        for (set, listing) in [&mut self.policy, &mut self.plugins].into_iter().zip(listings) {
            changed |= set.update(listing, pending.any, &pending.modified);
        }
        if changed || pending.folder_added {
            self.update_watches();
        }
        changed
    }

    fn update_watches(&mut self) {
        if let Some(events) = &mut self.events {
            let sets = [&self.policy, &self.plugins];
            let folders = sets.iter().flat_map(|set| set.folders());
            events.watch(folders, sets.iter().flat_map(|set| set.files()));
        }
    }
}
