//! The rules and plugins in force at one moment. A capture keeps the set that it began with, so a
//! reload or a plugin swap is never seen halfway.

use crate::contexts::Contexts;
use crate::gate::Gate;
use crate::guests::Guests;
use crate::locals::Places;
use crate::marks::Tags;
use crate::queue::Queue;
use crate::within::Sieve;
use stackglot_model::Trigger;
use stackglot_policy::Rules;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A set of policies, by their place in the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PolicySet(u64);

const _: () = assert!(stackglot_policy::MAX_POLICIES <= u64::BITS as usize);

impl PolicySet {
    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub(crate) fn contains(self, policy: usize) -> bool {
        self.0 >> policy & 1 == 1
    }

    #[inline]
    pub(crate) fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    #[inline]
    pub(crate) fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let first = self.0.trailing_zeros() as usize;
            (!self.is_empty()).then(|| self.0 &= self.0 - 1).map(|()| first)
        })
    }
}

/// One whole rule set.
// Apart from its reference count, which the worker keeps changing.
#[repr(align(128))]
pub struct Live {
    serial: u64,
    pub(crate) rules: Arc<Rules>,
    pub(crate) gates: Arc<[Gate]>,
    pub(crate) guests: Arc<Guests>,
    pub(crate) queue: Arc<Queue>,
    /// Raw captures are being recorded, so they hold everything whatever the policies ask for.
    pub(crate) is_recording: bool,
    /// The policies that have a `thread` key.
    by_thread: PolicySet,
    /// The policies on marks.
    pub(crate) marking: PolicySet,
    pub(crate) tags: Tags,
    pub(crate) places: Places,
    /// The JIT keeps dead variables.
    pub(crate) has_exact_locals: bool,
    pub(crate) contexts: Arc<Contexts>,
    /// For each policy.
    pub(crate) sieves: Box<[Sieve]>,
}

thread_local! {
    /// The policies that this thread's name last matched, and under which rules.
    static LAST_THREAD_MATCH: RefCell<(u64, String, PolicySet)> = RefCell::default();
}

impl Live {
    pub(crate) fn new(
        rules: Arc<Rules>,
        gates: Arc<[Gate]>,
        guests: Arc<Guests>,
        (queue, contexts): (Arc<Queue>, Arc<Contexts>),
        (is_recording, has_exact_locals): (bool, bool),
    ) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let (serial, by_thread) = (SERIAL.fetch_add(1, Ordering::Relaxed), PolicySet::default());
        let sieves = gates.iter().map(|_| Sieve::default()).collect();
        let (marking, tags, places) = Default::default();
        let mut live = Self {
            serial,
            marking,
            tags,
            places,
            has_exact_locals,
            contexts,
            sieves,
            rules,
            gates,
            guests,
            queue,
            is_recording,
            by_thread,
        };
        live.marking = live.select(|gate| gate.policy.on == Trigger::Mark);
        live.by_thread = live.select(|gate| gate.policy.thread.is_some());
        live
    }

    pub(crate) fn select(&self, mut wanted: impl FnMut(&Gate) -> bool) -> PolicySet {
        let chosen = self.gates.iter().enumerate().filter(|(_, gate)| wanted(gate));
        PolicySet(chosen.fold(0, |set, (index, _)| set | 1 << index))
    }

    /// Those of `policies` that accept a thread. Its name is read only if one of them asks.
    #[inline]
    pub(crate) fn of_thread<'n>(
        &self,
        policies: PolicySet,
        name: impl FnOnce() -> &'n str,
    ) -> PolicySet {
        if policies.and(self.by_thread).is_empty() {
            return policies;
        }
        policies.and(self.match_thread(name()))
    }

    fn match_thread(&self, name: &str) -> PolicySet {
        let select =
            || self.select(|gate| gate.policy.thread.as_ref().is_none_or(|p| p.accepts([name])));
        let remembered = LAST_THREAD_MATCH.try_with(|last| {
            let mut last = last.borrow_mut();
            if last.0 != self.serial || last.1 != name {
                *last = (self.serial, name.to_owned(), select());
            }
            last.2
        });
        remembered.unwrap_or_else(|_| select())
    }
}
