//! The objects that are live. Unlike events, they do not add up: each set takes the place of the last.

use stackglot_model::Record;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

/// How often a file of records gets a snapshot. A JVM that leaks may well be killed.
const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(300);

/// One policy's live objects.
#[derive(Clone)]
pub struct LiveSet {
    /// When they were last seen.
    pub time: SystemTime,
    /// By stack and class.
    pub sites: Arc<[LiveSite]>,
}

/// The live objects of one class that one stack has allocated.
pub struct LiveSite {
    /// Of one of them.
    pub record: Arc<Record>,
    /// An estimate of how many there are.
    pub objects: u64,
    /// And of their size.
    pub bytes: u64,
}

/// Each policy's latest set.
#[derive(Default)]
pub(crate) struct LiveSets {
    by_policy: BTreeMap<Arc<str>, LiveSet>,
    /// Since when a file of records has lacked them.
    unwritten_since: Option<Instant>,
}

impl LiveSets {
    /// Says whether there is, or was, anything to show.
    pub(crate) fn replace(&mut self, policy: &Arc<str>, set: LiveSet) -> bool {
        if set.sites.is_empty() {
            return self.by_policy.remove(policy).is_some();
        }
        self.by_policy.insert(policy.clone(), set);
        self.unwritten_since.get_or_insert_with(Instant::now);
        true
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_policy.is_empty()
    }

    pub(crate) fn is_due(&self) -> bool {
        self.unwritten_since.is_some_and(|since| since.elapsed() >= SNAPSHOT_INTERVAL)
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = Record> {
        self.by_policy.values().flat_map(|set| {
            set.sites.iter().map(|site| Record {
                time: set.time,
                weight: site.objects,
                value: Some(site.bytes),
                ..Record::clone(&site.record)
            })
        })
    }

    pub(crate) fn take_unwritten(&mut self) -> impl Iterator<Item = Record> {
        self.unwritten_since.take().map(|_| self.records()).into_iter().flatten()
    }
}
