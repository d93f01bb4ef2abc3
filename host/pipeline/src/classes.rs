//! Which policies want an event's class. It is worked out once for each class and rule set.

use crate::gate::Gate;
use crate::rule_set::{PolicySet, RuleSet};
use stackglot_model::{Cache, Patterns, Snapshot, Trigger};
use stackglot_plan::Path;
use stackglot_policy::Trace;
use stackglot_resolve::{GuestException, GuestExceptions, Ignore, hash};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

/// What C2 comes to throw with no constructor, under `OmitStackTraceInFastThrow`.
const FAST_THROWN: [&str; 5] = [
    "java.lang.ArithmeticException",
    "java.lang.ArrayIndexOutOfBoundsException",
    "java.lang.ArrayStoreException",
    "java.lang.ClassCastException",
    "java.lang.NullPointerException",
];

/// Stands for any kind of it that the JDK does not know for a lock.
const SYNCHRONIZER: &str = "java.util.concurrent.locks.AbstractQueuedSynchronizer";

/// What a rule set makes of one JVM class under one trigger, or of a mark's tag.
// Apart from its reference count, which the worker keeps changing.
#[repr(align(128))]
pub struct ClassMatch {
    pub(crate) trigger: Trigger,
    /// Its name, then its superclasses'.
    pub(crate) lineage: Vec<Arc<str>>,
    /// How many of those lie at or below a class that a runtime uses for control flow.
    internal: usize,
    /// The [[ignore]] tables that say more than its class: a guest, and a place in its manifest.
    pub(crate) ignores: Vec<(usize, usize)>,
    /// It is `java.lang.Exception` itself.
    pub(crate) is_plain: bool,
    pub(crate) is_null_pointer: bool,
    /// It is neither an `Exception` nor an `Error`, as those are that only hold a stack.
    pub(crate) is_bare: bool,
    /// It is `Throwable`, `Exception`, `RuntimeException`, `Error`, or another as general in `java.lang`.
    pub(crate) is_general: bool,
    /// Whether any policy at all has its trigger.
    has_policies: bool,
    /// Hot code may throw one that the JVM has made in advance.
    pub(crate) is_fast_throw: bool,
    /// It overrides `getMessage` or `getCause`.
    pub(crate) is_computed: bool,
    /// Until then, on the coarse clock, each one's origin is kept: an error of this class has lacked that.
    pub(crate) keeps_origins_until: AtomicU64,
    /// The policies that may set its trace.
    pub(crate) tracing: PolicySet,
    /// The first of them is `fast`, on any thread and at any place.
    pub(crate) is_always_fast: bool,
    /// One of them changes the trace's frames.
    pub may_lose_frames: bool,
    pub(crate) host: NameMatch,
    pub(crate) family: Option<Family>,
    /// The plugin whose objects it stands for, and the place of their table in its manifest.
    pub(crate) guest_objects: Option<(usize, usize)>,
    /// It may be a guest's object or lock, which only the worker can name.
    pub(crate) is_named_later: bool,
}

/// The name that an event's class goes by, and the policies that want it.
#[derive(Clone)]
pub(crate) struct NameMatch {
    pub(crate) name: Arc<str>,
    pub(crate) hash: u64,
    pub(crate) policies: PolicySet,
}

/// Says that a JVM class carries guest exceptions.
pub(crate) struct Family {
    pub(crate) guest: usize,
    /// Its place in the manifest.
    index: usize,
    /// The kind of those that have no kind object.
    pub(crate) sole_kind: Arc<Kind>,
}

/// What is remembered about one guest exception class.
pub struct Kind {
    serial: u64,
    /// By the serial of the next object's kind, where several objects make one.
    with_next: Cache<u64, Arc<Kind>, 64>,
    /// The worker sets it, once a plugin has named an exception of this kind.
    pub(crate) matched: OnceLock<NameMatch>,
    pub(crate) read_once: OnceLock<Snapshot>,
}

impl Default for Kind {
    fn default() -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let (with_next, matched, read_once) = Default::default();
        Self { serial: SERIAL.fetch_add(1, Ordering::Relaxed), with_next, matched, read_once }
    }
}

impl Kind {
    /// The kind of this one's objects, followed by another's or by none.
    pub(crate) fn with_next(&self, next: Option<&Self>) -> Arc<Self> {
        self.with_next.get_or_insert_with(next.map_or(0, |next| next.serial), Arc::default)
    }
}

impl Family {
    pub(crate) fn description<'a>(&self, rules: &'a RuleSet) -> &'a GuestExceptions {
        &rules.resolver.guests[self.guest].manifest().exceptions[self.index]
    }
}

impl ClassMatch {
    fn named(trigger: Trigger, name: Arc<str>, policies: PolicySet) -> Self {
        Self {
            trigger,
            lineage: Vec::new(),
            internal: 0,
            ignores: Vec::new(),
            is_plain: false,
            is_null_pointer: false,
            is_bare: false,
            is_general: false,
            has_policies: true,
            is_fast_throw: false,
            is_computed: false,
            keeps_origins_until: AtomicU64::new(0),
            tracing: PolicySet::default(),
            is_always_fast: false,
            may_lose_frames: false,
            host: NameMatch { hash: hash(&name), name, policies },
            family: None,
            guest_objects: None,
            is_named_later: false,
        }
    }

    /// `None` until a plugin has named an exception of this kind, or the object.
    #[inline]
    pub(crate) fn name<'a>(&'a self, kind: Option<&'a Kind>) -> Option<&'a NameMatch> {
        kind.map_or((!self.is_named_later).then_some(&self.host), |kind| kind.matched.get())
    }

    /// Whether no event of this class can be wanted.
    #[inline]
    pub fn is_ignored(&self) -> bool {
        self.host.policies.is_empty()
            && !(self.has_policies && (self.family.is_some() || self.is_named_later))
    }

    /// From one of its throwables to that of its guest's cause.
    pub fn guest_cause<'a>(&self, rules: &'a RuleSet) -> Option<&'a Path> {
        self.readable_description(rules)?.cause.as_ref()
    }

    /// That of its family, if the plugin may read the heap just now.
    #[inline]
    fn readable_description<'a>(&self, rules: &'a RuleSet) -> Option<&'a GuestExceptions> {
        let family = self.family.as_ref()?;
        rules.resolver.guests[family.guest].may_read_heap().then(|| family.description(rules))
    }

    /// The path to the guest's object if its family has [`GuestExceptions::unlinked`], and whether this class
    /// is the one that such an object does not lead back to.
    #[inline]
    pub fn unlinked<'a>(&self, rules: &'a RuleSet) -> Option<(&'a Path, bool)> {
        let GuestExceptions { unlinked, class, .. } = self.readable_description(rules)?;
        Some((unlinked.as_ref()?, **class == *self.host.name))
    }

    /// Whether a runtime uses it for control flow, or as a wrapper.
    pub fn is_internal(&self) -> bool {
        self.internal > 0
    }

    /// Whether a policy may set its trace.
    #[inline]
    pub fn is_traced(&self) -> bool {
        !self.tracing.is_empty()
    }

    /// Matches the names that a plugin gives, together with the JVM's.
    pub(crate) fn match_guest(&self, rules: &RuleSet, guest: Option<&GuestException>) -> NameMatch {
        let name =
            guest.map_or_else(|| self.lineage[0].clone(), |guest| guest.class.as_str().into());
        let guest_names =
            guest.iter().flat_map(|guest| guest.ancestors.iter().chain([&guest.class]));
        let names = guest_names.map(String::as_str).chain(self.lineage.iter().map(|name| &**name));
        // What has been reported was not control flow, unless it has ended the program on purpose.
        let is_error = self.trigger == Trigger::Error;
        let exits =
            self.family.iter().filter(|_| is_error).flat_map(|it| &it.description(rules).exits);
        let tables =
            self.family.iter().flat_map(|it| &rules.resolver.guests[it.guest].manifest().ignore);
        let listed = exits.chain(tables.filter(|_| !is_error).flat_map(|it| &it.guest_class));
        let listed =
            listed.map(String::as_str).filter(|listed| names.clone().any(|name| name == *listed));
        let internal: Vec<_> = listed
            .chain(
                self.lineage[..if is_error { 0 } else { self.internal }].iter().map(|name| &**name),
            )
            .collect();
        let policies = rules.select(|gate| match &gate.policy.class {
            _ if !gate.captures(self.trigger) => false,
            None => internal.is_empty(),
            Some(patterns) => {
                let mut own = internal.iter().copied().chain([&*name]);
                patterns.accepts(names.clone())
                    && (internal.is_empty() || own.any(|name| patterns.singles_out(name)))
            }
        });
        NameMatch { hash: hash(&name), name, policies }
    }

    /// For a mark.
    pub fn of_tag(rules: &RuleSet, tag: &str) -> Self {
        let policies = rules.select(|Gate { policy, .. }| {
            policy.on == Trigger::Mark && policy.tag.as_ref().is_none_or(|tags| tags.accepts([tag]))
        });
        Self::named(Trigger::Mark, tag.into(), policies)
    }

    /// For an allocation or a lock. `lineage` is a class's name and then its superclasses'; an event
    /// that has no class has none.
    pub fn of_object(rules: &RuleSet, trigger: Trigger, lineage: &[Arc<str>]) -> Self {
        let guests =
            || rules.resolver.guests.iter().enumerate().filter(|(_, guest)| guest.may_read_heap());
        let guest_objects = lineage.iter().find_map(|class| {
            guests().find_map(|(guest, plugin)| {
                Some((guest, plugin.manifest().objects.iter().position(|it| *it.class == **class)?))
            })
        });
        let may_be_guests_lock = trigger == Trigger::Lock
            && lineage
                .first()
                .is_some_and(|class| class.starts_with("java.util.concurrent.locks."))
            && guests().any(|(_, guest)| !guest.manifest().locks.is_empty());
        let mut class = Self {
            lineage: lineage.to_vec(),
            has_policies: !rules.select(|gate| gate.captures(trigger)).is_empty(),
            guest_objects,
            is_named_later: guest_objects.is_some() || may_be_guests_lock,
            ..Self::named(trigger, Arc::default(), PolicySet::default())
        };
        class.host = class.match_object(rules, &[]);
        class
    }

    /// Matches the names of an object's guest class, together with the JVM's.
    pub(crate) fn match_object(&self, rules: &RuleSet, guest_names: &[String]) -> NameMatch {
        let names =
            guest_names.iter().map(String::as_str).chain(self.lineage.iter().map(|name| &**name));
        let is_no_lock =
            self.trigger == Trigger::Lock && names.clone().next() == Some(SYNCHRONIZER);
        let policies = rules.select(|Gate { policy, .. }| {
            policy.on == self.trigger
                && !is_no_lock
                && policy.class.as_ref().is_none_or(|class| class.accepts(names.clone()))
        });
        let name: Arc<str> = names.clone().next().unwrap_or_default().into();
        NameMatch { hash: hash(&name), name, policies }
    }

    /// `lineage` is a class's name and then its superclasses', and is never empty. `is_computed` says that
    /// it overrides `getMessage` or `getCause`. `hook` looks up the hook on a class and method. The result has
    /// the hooks at which exceptions of this class are complete, unless that is `Throwable`'s own.
    pub fn of_exception<H>(
        rules: &RuleSet,
        trigger: Trigger,
        lineage: Vec<Arc<str>>,
        is_computed: bool,
        hook: impl Fn(&str, &str) -> Option<H>,
    ) -> (Self, Option<Vec<H>>) {
        let guests =
            || rules.resolver.guests.iter().enumerate().filter(|(_, guest)| guest.may_read_heap());
        let is_internal = |class: &Arc<str>| {
            guests().any(|(_, plugin)| plugin.manifest().ignored_classes().any(|c| **c == **class))
        };
        let family_of = |class: &Arc<str>| {
            guests().find_map(|(guest, plugin)| {
                let families = &plugin.manifest().exceptions;
                let index = families.iter().position(|family| *family.class == **class)?;
                let hooks = families[index].points().map(|(class, method)| hook(class, method));
                let hook = hooks.collect::<Option<_>>()?;
                Some((Family { guest, index, sole_kind: Arc::default() }, hook))
            })
        };
        let (family, hook) = lineage.iter().find_map(family_of).unzip();
        let internal = lineage.iter().rposition(is_internal).map_or(0, |index| index + 1);
        let tables = guests().flat_map(|(guest, it)| {
            it.manifest().ignore.iter().enumerate().map(move |table| (guest, table))
        });
        let is_for_it = |table: &Ignore| {
            table.is_conditional()
                && lineage.iter().any(|own| table.class.iter().any(|it| **it == **own))
        };
        let ignores = tables
            .filter(|(_, (_, table))| is_for_it(table))
            .map(|(guest, (place, _))| (guest, place))
            .collect();

        let unmatched = Self::named(trigger, lineage[0].clone(), PolicySet::default());
        let is_bare =
            !lineage.iter().any(|it| matches!(&**it, "java.lang.Exception" | "java.lang.Error"));
        let is_plain = &*lineage[0] == "java.lang.Exception";
        let is_null_pointer =
            lineage.iter().any(|name| &**name == "java.lang.NullPointerException");
        // A bare `Throwable` is made to read the stack, and a runtime reads the traces of its own.
        let is_spared = lineage.len() <= 2 || family.is_some() || internal > 0;
        let tracing = rules.select(|Gate { policy, .. }| {
            let accepts =
                |patterns: &Patterns| patterns.accepts(lineage.iter().map(|name| &**name));
            policy.trace.is_some_and(|trace| !(is_spared && trace.changes_frames()))
                && policy.class.as_ref().is_none_or(accepts)
        });
        let mut traced = tracing.iter().map(|index| &rules.gates[index].policy);
        let is_always_fast = traced.clone().next().is_some_and(|first| {
            first.trace == Some(Trace::Fast) && first.thread.is_none() && first.within.is_none()
        });
        let may_lose_frames = traced.any(|it| it.trace.is_some_and(Trace::changes_frames));
        let mut class = Self {
            is_fast_throw: FAST_THROWN.contains(&&*lineage[0]),
            is_bare,
            is_general: lineage.len() <= 4 && lineage[0].starts_with("java.lang."),
            has_policies: !rules.select(|gate| gate.captures(trigger)).is_empty(),
            is_computed,
            lineage,
            internal,
            ignores,
            is_plain,
            is_null_pointer,
            tracing,
            is_always_fast,
            may_lose_frames,
            family,
            ..unmatched
        };
        class.host = class.match_guest(rules, None);
        (class, hook)
    }
}
