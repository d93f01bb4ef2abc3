//! One plugin with one table of settings: its grants and limits, and its count of faults.

use crate::fault::{Fault, excerpt};
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use stackglot_model::{Escaped, Grants};
use stackglot_policy::PluginSettings;
use stackglot_resolve::Manifest;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// A plugin is set aside at this many faults, unless it has gone [`FAULT_RESET_INTERVAL`] without one.
const MAX_FAULTS: u32 = 5;
const FAULT_RESET_INTERVAL: Duration = Duration::from_secs(600);
const LOG_LINES: u32 = 10;
const LOG_PERIOD: Duration = Duration::from_secs(60);
/// The most instances of a language plugin, and of a decider for one policy.
pub(crate) const MAX_SLOTS: usize = 8;

/// For a plugin's author: it takes each line that is logged, with no limit.
pub static WHOLE_LOG: OnceLock<fn(&str)> = OnceLock::new();

/// Its methods return messages, since only the caller knows whether this thread may write them.
pub(crate) struct Registration {
    pub manifest: Arc<Manifest>,
    pub settings: PluginSettings,
    pub grants: Grants,
    /// How messages name it.
    pub label: String,
    set_aside: AtomicBool,
    grants_reported: AtomicBool,
    faults: Mutex<PeriodCount>,
    log_lines: Mutex<PeriodCount>,
    /// One for each slot, so that threads do not share a cache line.
    calls: [CachePadded<AtomicU64>; MAX_SLOTS],
}

struct PeriodCount {
    count: u32,
    since: Instant,
}

impl PeriodCount {
    fn new() -> Self {
        Self { count: 0, since: Instant::now() }
    }

    /// Counts one more, starting afresh if `period` has passed.
    fn add(&mut self, period: Duration) -> u32 {
        if self.since.elapsed() > period {
            *self = Self::new();
        }
        self.count = self.count.saturating_add(1);
        self.count
    }
}

/// How messages name the plugin in `file`, or the bundled one.
pub(crate) fn label(name: &str, file: Option<&Path>) -> String {
    match file {
        Some(file) => format!("plugin `{name}` ({})", file.display()),
        None => format!("plugin `{name}`"),
    }
}

/// The grants that a plugin must have to do all that it declares.
pub fn needed_grants(manifest: &Manifest) -> Grants {
    Grants {
        heap: manifest.reads_heap(),
        class_files: manifest.class_files,
        messages: manifest.decider.is_some_and(|decider| decider.messages),
        locals: manifest.reads_locals(),
        labels: !manifest.labels.is_empty(),
    }
}

impl Registration {
    pub(crate) fn new(
        manifest: Arc<Manifest>,
        file: Option<&Path>,
        settings: PluginSettings,
        grants: Grants,
    ) -> Self {
        Self {
            label: label(&manifest.name, file),
            manifest,
            settings,
            grants,
            set_aside: AtomicBool::new(false),
            grants_reported: AtomicBool::new(false),
            faults: Mutex::new(PeriodCount::new()),
            log_lines: Mutex::new(PeriodCount::new()),
            calls: Default::default(),
        }
    }

    pub(crate) fn count_call(&self, slot: usize) {
        self.calls[slot].fetch_add(1, Relaxed);
    }

    pub(crate) fn calls(&self) -> u64 {
        self.calls.iter().map(|calls| calls.load(Relaxed)).sum()
    }

    pub(crate) fn is_set_aside(&self) -> bool {
        self.set_aside.load(Relaxed)
    }

    /// Stops all further calls. Only the first reason gives a message.
    pub(crate) fn set_aside(&self, why: &str) -> Option<String> {
        let first = !self.set_aside.swap(true, Relaxed);
        let label = &self.label;
        first.then(|| format!("{label} is set aside until its file or settings change: {why}"))
    }

    /// Counts a fault. Only the first of a series gives a message.
    pub(crate) fn fault(&self, function: &str, fault: &Fault) -> Option<String> {
        let count = {
            let mut faults = self.faults.lock();
            let count = faults.add(FAULT_RESET_INTERVAL);
            faults.since = Instant::now();
            count
        };
        if count >= MAX_FAULTS {
            self.set_aside.store(true, Relaxed);
        }
        (count == 1).then(|| {
            format!(
                "{} failed in `{function}`: {fault}. It is restarted; after {MAX_FAULTS} failures it \
                 is set aside until its file or settings change",
                self.label
            )
        })
    }

    pub(crate) fn log(&self, text: &str) -> Option<String> {
        let name = &self.manifest.name;
        if let Some(write) = WHOLE_LOG.get() {
            write(&format!("plugin `{name}` says: {}", Escaped(text)));
            return None;
        }
        let count = self.log_lines.lock().add(LOG_PERIOD);
        match count {
            ..=LOG_LINES => Some(format!("plugin `{name}` says: {}", excerpt(text))),
            _ if count == LOG_LINES + 1 => Some(format!(
                "plugin `{name}` logs more than {LOG_LINES} lines a minute; the rest are dropped"
            )),
            _ => None,
        }
    }

    /// Names the grants that it needs and lacks, once.
    pub(crate) fn missing_grants(&self) -> Option<String> {
        let (needs, has) = (needed_grants(&self.manifest), self.grants.names());
        let missing = Vec::from_iter(needs.names().into_iter().filter(|name| !has.contains(name)));
        (!missing.is_empty() && self.should_report_grants()).then(|| {
            format!(
                "{} runs without `{}`, which it needs. If you trust it, put this in the policy \
                 file:\n[plugin.{}]\nallow = {:?}",
                self.label,
                missing.join("` and `"),
                self.manifest.name,
                Grants::named(&[needs.names(), has].concat()).names(),
            )
        })
    }

    /// It has called `function` and got nothing. `key` is what its manifest must say to use that.
    pub(crate) fn refused(&self, function: &str, key: &str, grant: &str) -> Option<String> {
        if self.grants_reported.load(Relaxed) {
            return None;
        }
        self.missing_grants().or_else(|| {
            self.should_report_grants().then(|| {
                format!(
                    "{} gets nothing from `{function}`: its manifest must say `{key} = true`, and \
                     the policy file:\n[plugin.{}]\nallow = [\"{grant}\"]",
                    self.label, self.manifest.name
                )
            })
        })
    }

    fn should_report_grants(&self) -> bool {
        !self.grants_reported.swap(true, Relaxed)
    }
}
