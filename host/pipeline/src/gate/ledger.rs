//! A policy's sites, each with the weight of its events that no record has yet.

use super::decide::Lease;
use super::rate::Share;
use crate::queue::Queue;
use crate::rule_set::PolicySet;
use crate::weight::{Carried, Weight};
use foldhash::HashMap;
use parking_lot::RwLock;
use stackglot_resolve::hash;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

/// The most sites of one policy. The events of any more are counted by class, as `[other]`.
pub(crate) const MAX_SITES: usize = 4096;
/// The most classes that have an `[other]` of their own.
const MAX_OTHERS: usize = 256;
pub(crate) const OTHER: &str = "[other]";

pub(crate) struct Ledger {
    /// Never held across a call to a plugin or the JVM.
    sites: RwLock<HashMap<u64, Arc<Site>>>,
    /// Some site may be owed a record.
    is_owing: AtomicBool,
    queue: Arc<Queue>,
}

#[derive(Default)]
pub(crate) struct Site {
    pub(crate) key: u64,
    /// The class or tag of its events.
    pub(crate) class: Arc<str>,
    /// It stands for all of its class that have no site.
    pub(crate) is_other: bool,
    /// Events that other policies count are kept apart from those that none does.
    pub(crate) counted_by: PolicySet,
    pub(super) lease: Lease,
    pub(crate) share: Share,
    pub(crate) owed: Carried,
    /// On the coarse clock.
    pub(crate) last_event: AtomicU64,
    /// A capture of it has been kept, or is on its way.
    pub(crate) has_stack: AtomicBool,
    /// The JVM may have thrown more here with no constructor.
    pub(crate) at_least: AtomicBool,
}

impl Ledger {
    pub(crate) fn new(queue: Arc<Queue>) -> Self {
        Self { sites: RwLock::default(), is_owing: AtomicBool::new(false), queue }
    }

    #[inline]
    pub(super) fn site(&self, key: u64, class: &Arc<str>, counted_by: PolicySet) -> Arc<Site> {
        self.find(key, class, counted_by, false, MAX_SITES)
            .unwrap_or_else(|| self.other(class, counted_by))
    }

    #[cold]
    pub(crate) fn other(&self, class: &Arc<str>, counted_by: PolicySet) -> Arc<Site> {
        let find = |class: &Arc<str>, limit| {
            self.find(hash((OTHER, class)), class, counted_by, true, limit)
        };
        let any = || find(&OTHER.into(), usize::MAX);
        find(class, MAX_SITES + MAX_OTHERS).or_else(any).unwrap_or_default()
    }

    #[inline]
    fn find(
        &self,
        key: u64,
        class: &Arc<str>,
        counted_by: PolicySet,
        is_other: bool,
        limit: usize,
    ) -> Option<Arc<Site>> {
        let key = if counted_by.is_empty() { key } else { hash((key, counted_by)) };
        let sites = self.sites.read();
        if let Some(site) = sites.get(&key) {
            return Some(site.clone());
        }
        (sites.len() < limit).then(|| drop(sites))?;
        let new = || {
            Arc::new(Site { key, class: class.clone(), is_other, counted_by, ..Site::default() })
        };
        Some(self.sites.write().entry(key).or_insert_with(new).clone())
    }

    /// Adds to what a site is owed, and sees to it that the worker will look.
    #[inline]
    pub(crate) fn owe(&self, site: &Site, weight: Weight) {
        site.owed.add(weight);
        if !self.is_owing.load(SeqCst) && !self.is_owing.swap(true, SeqCst) {
            self.queue.wake_worker();
        }
    }

    pub(crate) fn is_owing(&self) -> bool {
        self.is_owing.load(SeqCst)
    }

    /// Comes before the sites are looked at, so that no weight which is added meanwhile is missed.
    pub(crate) fn set_owing(&self, is_owing: bool) {
        self.is_owing.store(is_owing, SeqCst);
    }

    pub(crate) fn sites(&self) -> Vec<Arc<Site>> {
        self.sites.read().values().cloned().collect()
    }

    /// If it is nearly full, forgets the sites without an event since `time` that `may_go` accepts.
    pub(crate) fn make_room(&self, time: u64, mut may_go: impl FnMut(&Site) -> bool) {
        if self.sites.read().len() > MAX_SITES / 4 * 3 {
            self.sites.write().retain(|_, site| {
                Arc::strong_count(site) > 1 || site.last_event.load(Relaxed) > time || !may_go(site)
            });
        }
    }
}
