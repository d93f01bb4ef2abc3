//! The rules and plugins in force at one moment. A capture keeps the set that it began with, so a
//! reload or a plugin swap is never seen halfway.

use crate::contexts::Contexts;
use crate::current::Reports;
use crate::gate::Gate;
use crate::secrets;
use crate::within::WithinFilter;
use stackglot_model::locals::Local;
use stackglot_model::{Cache, Capture, Trigger, View, notice};
use stackglot_policy::Rules;
use stackglot_resolve::{Plugin, Resolution, Resolved, Resolver};
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

/// The stack that a plugin call may take: Wasm's own share, the host's, and the JVM's guard pages.
pub(crate) const PLUGIN_STACK: usize = 512 << 10;
/// How long a thread waits for a plugin that has just woken to be compiled.
const COMPILE_TIMEOUT: Duration = Duration::from_secs(5);

/// A name that holds one of these, in any letter case and with any `_` or `-`, is secret.
const SECRETS: [&str; 10] = [
    "password",
    "passwd",
    "pwd",
    "secret",
    "token",
    "credential",
    "apikey",
    "privatekey",
    "authorization",
    "cookie",
];

/// A set of policies, by the places of their gates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct PolicySet(u64);

const _: () = assert!(stackglot_policy::MAX_POLICIES <= u64::BITS as usize);

impl PolicySet {
    fn of(gates: &[Gate], mut wanted: impl FnMut(&Gate) -> bool) -> Self {
        let chosen = gates.iter().enumerate().filter(|(_, gate)| wanted(gate));
        Self(chosen.fold(0, |set, (index, _)| set | 1 << index))
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub(crate) fn contains(self, policy: usize) -> bool {
        self.0 >> policy & 1 == 1
    }

    #[inline]
    pub(crate) fn add(&mut self, policy: usize) {
        self.0 |= 1 << policy;
    }

    #[inline]
    pub(crate) fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub(crate) fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    #[inline]
    pub(crate) fn iter(mut self) -> impl Iterator<Item = usize> + Clone {
        std::iter::from_fn(move || {
            let first = self.0.trailing_zeros() as usize;
            (!self.is_empty()).then(|| self.0 &= self.0 - 1).map(|()| first)
        })
    }
}

/// One whole rule set.
// Apart from its reference count, which the worker keeps changing.
#[repr(align(128))]
pub struct RuleSet {
    /// No other has it.
    pub serial: u64,
    pub(crate) config: Arc<Rules>,
    /// For each policy, by spacing and then in the order of the file.
    pub(crate) gates: Arc<[Gate]>,
    /// For each policy.
    pub(crate) within: Box<[WithinFilter]>,
    /// The language plugins that are awake.
    pub resolver: Arc<Resolver>,
    pub(crate) contexts: Arc<Contexts>,
    /// Raw captures are being recorded, so they hold everything whatever the policies ask for.
    pub(crate) is_recording: bool,
    /// The policies that have a `thread` key.
    by_thread: PolicySet,
    /// Whether any policy is on marks.
    pub has_marks: bool,
    /// Whether any is on `live`.
    pub has_live: bool,
    /// Whether any policy on errors wants locals.
    pub(crate) has_error_locals: bool,
    /// The sites that the top of a guest's state has been seen to stand for, by a hash of that.
    pub(crate) sites_by_state: Cache<u64, u64, 16_384>,
    pub(crate) reports: Reports,
}

thread_local! {
    /// The policies that this thread's name last matched, and under which rules.
    static LAST_THREAD_MATCH: RefCell<(u64, String, PolicySet)> = RefCell::default();
}

impl RuleSet {
    pub(crate) fn new(
        config: Arc<Rules>,
        gates: Arc<[Gate]>,
        resolver: Arc<Resolver>,
        contexts: Arc<Contexts>,
        is_recording: bool,
    ) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        Self {
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            within: gates.iter().map(|_| WithinFilter::default()).collect(),
            by_thread: PolicySet::of(&gates, |gate| gate.policy.thread.is_some()),
            has_marks: gates.iter().any(|gate| gate.policy.on == Trigger::Mark),
            has_live: gates.iter().any(|gate| gate.policy.on == Trigger::Live),
            has_error_locals: gates
                .iter()
                .any(|it| it.policy.on == Trigger::Error && it.policy.locals),
            sites_by_state: Cache::default(),
            reports: Reports::default(),
            config,
            gates,
            resolver,
            contexts,
            is_recording,
        }
    }

    /// One for a single reading of stacks, with these plugins awake too, in place of any of the same names.
    pub fn with_plugins(&self, plugins: Vec<Arc<dyn Plugin>>) -> Self {
        let (own, config) = (self.resolver.plugins(), self.config.clone());
        let kept: Vec<_> = own
            .filter(|it| plugins.iter().all(|new| new.manifest().name != it.manifest().name))
            .cloned()
            .collect();
        let resolver = Resolver::new(kept.into_iter().chain(plugins), self.resolver.locals);
        Self::new(config, Arc::default(), Arc::new(resolver), self.contexts.clone(), false)
    }

    /// Resolves a capture on a thread that can call the plugins.
    pub(crate) fn resolve_with_locals(
        &self,
        capture: &Capture,
        view: View,
        depth: u32,
    ) -> Resolved {
        let roles = self.resolver.roles(&*capture.methods);
        let mut resolution = Resolution::new(&self.resolver, &roles, capture);
        let mut resolved = resolution.resolve(view, depth);
        self.add_locals(&resolution, &mut resolved);
        resolved
    }

    pub(crate) fn add_locals(&self, resolution: &Resolution<'_>, resolved: &mut Resolved) {
        resolution.add_locals(resolved, &|name| self.is_secret(name));
        for (_, local) in resolved.locals.iter_mut().flatten().flatten() {
            if let Local::Value(text) = local {
                self.redact(text);
            }
        }
    }

    /// Hides the secrets in a message or a value.
    pub(crate) fn redact(&self, text: &mut String) {
        secrets::redact(text, &|key| self.is_secret(key));
    }

    /// Whether the value of a variable or field of this name is hidden.
    pub fn is_secret(&self, name: &str) -> bool {
        let lower = name.to_lowercase();
        let letters = lower.replace(['_', '-'], "");
        SECRETS.iter().any(|secret| letters.contains(secret))
            || self.config.redact.as_ref().is_some_and(|patterns| patterns.accepts([name, &lower]))
    }

    /// Whether an application thread, with so much of its stack unused, can call the plugins. It waits
    /// for the worker, which alone compiles them.
    pub fn can_call_plugins(&self, stack_room: usize) -> bool {
        if !self.resolver.guests.is_empty() && stack_room < PLUGIN_STACK {
            static TOLD: Once = Once::new();
            TOLD.call_once(|| notice("a thread with less than 512 KiB of stack free gets Java frames from the Java API and from `trace`; raise -Xss if that is not a stack overflow"));
            return false;
        }
        self.resolver.await_woken(COMPILE_TIMEOUT)
    }

    pub(crate) fn select(&self, wanted: impl FnMut(&Gate) -> bool) -> PolicySet {
        PolicySet::of(&self.gates, wanted)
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
        let select = || {
            let own =
                self.resolver.guests.iter().filter_map(|guest| guest.manifest().thread_name(name));
            let names: Vec<_> = own.chain([name]).collect();
            self.select(|gate| {
                gate.policy.thread.as_ref().is_none_or(|it| it.accepts(names.iter().copied()))
            })
        };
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
