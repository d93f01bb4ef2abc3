//! A capture on its way to the worker, with the policies that may want it.

use crate::classes::{ClassMatch, Kind, NameMatch};
use crate::event::KeptThrowable;
use crate::frames;
use crate::gate::{Claim, Gate, coarse_now};
use crate::objects::{KeptObject, WeakObject};
use crate::rule_set::{PolicySet, RuleSet};
use smallvec::SmallVec;
use stackglot_model::{Capture, ClassFileHold, Exception, Fate, View};
use stackglot_resolve::{RepeatedStack, Resolution, RoleTable};
use std::sync::Arc;

pub(crate) struct Job {
    pub(crate) capture: Capture,
    /// In place of the capture's frames and their state: all that a view shows of them.
    pub(crate) shown: Option<(View, RepeatedStack)>,
    pub(crate) rules: Arc<RuleSet>,
    pub(crate) claims: Claims,
    /// When it was taken, on the coarse monotonic clock.
    pub(crate) tick: u64,
    pub(crate) class: Arc<ClassMatch>,
    pub(crate) cause: Option<Box<Exception>>,
    /// Of an error, outermost first. Their claims are never counted.
    pub(crate) causes: Vec<Job>,
    /// The guest class, if a plugin is to name the exception.
    pub(crate) kind: Option<Arc<Kind>>,
    /// For what is set after its hook, and for what its class computes.
    pub(crate) throwable: Option<Box<dyn KeptThrowable>>,
    /// Of an allocation or a lock, if it has a guest class.
    pub(crate) object: Option<Arc<dyn KeptObject>>,
    /// For `live`.
    pub(crate) weak: Option<Arc<dyn WeakObject>>,
    /// Of an error.
    pub(crate) fate: Option<Fate>,
    /// The JVM may throw more like it with no constructor.
    pub(crate) at_least: bool,
    pub(crate) _class_files: Option<ClassFileHold>,
    /// The event's own bytes or nanoseconds.
    pub(crate) size: u64,
}

pub(crate) type Claims = SmallVec<[Claim; 1]>;

/// Counts an event that will go no further. `class` is `None` for a guest class that has no name yet.
pub(crate) fn drop_claims(gates: &[Gate], claims: &[Claim], class: Option<&NameMatch>) {
    let class = class.map(|class| &class.name);
    let mut counted = PolicySet::default();
    for mut claim in claims.iter().cloned() {
        let gate = &gates[claim.policy];
        gate.yield_to(counted, &mut claim);
        if gate.drop_event(&claim, class) {
            counted.add(claim.policy);
        }
    }
}

impl Job {
    /// One that has no more than its capture.
    #[inline]
    pub(crate) fn new(
        rules: &Arc<RuleSet>,
        class: &Arc<ClassMatch>,
        capture: Capture,
        claims: Claims,
    ) -> Self {
        let (cause, kind, throwable, fate, at_least, _class_files, size) = Default::default();
        let (object, weak, shown, causes) = Default::default();
        let (rules, class, tick) = (rules.clone(), class.clone(), coarse_now());
        Self {
            capture,
            shown,
            rules,
            claims,
            tick,
            class,
            cause,
            causes,
            kind,
            throwable,
            object,
            weak,
            fate,
            at_least,
            _class_files,
            size,
        }
    }

    /// A resolution of its capture. `roles` is its resolver's table for the capture's methods.
    #[inline]
    pub(crate) fn resolution<'a>(&'a self, roles: &'a RoleTable) -> Resolution<'a> {
        let mut resolution = Resolution::new(&self.rules.resolver, roles, &self.capture);
        resolution.keeps_top_frame =
            self.class.trigger.is_of_exceptions() && self.class.family.is_none();
        resolution.given = self.shown.as_ref();
        resolution
    }

    /// If only one view is wanted, and that has been shown for this very stack, the worker needs nothing else.
    /// The raw stack's memory then serves this thread's next capture, while it is still in the cache.
    #[inline]
    pub(crate) fn take_repeated(&mut self, view: Option<View>) -> Option<()> {
        let (view, roles) = (view?, self.rules.resolver.roles(&*self.capture.methods));
        self.shown = Some((view, self.resolution(&roles).repeated(view)?));
        self.capture.states.clear();
        frames::give_back(std::mem::take(&mut self.capture.frames));
        Some(())
    }

    /// Counts it as dropped.
    pub(crate) fn drop_claims(&self) {
        drop_claims(&self.rules.gates, &self.claims, self.class.name(self.kind.as_deref()));
    }

    /// Roughly the memory that it holds.
    pub(crate) fn bytes(&self) -> usize {
        let causes = std::iter::successors(self.cause.as_deref(), |cause| cause.cause.as_deref());
        let messages = causes.flat_map(|cause| &cause.message);
        size_of::<Self>()
            + self.capture.heap_bytes()
            + messages.map(String::len).sum::<usize>()
            + self.causes.iter().map(Self::bytes).sum::<usize>()
    }

    /// Whether the worker will call the JVM again and again.
    pub(crate) fn needs_the_jvm(&self) -> bool {
        self.throwable.is_some()
            || self.object.is_some()
            || self.weak.is_some()
            || self.capture.slots.is_some()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        frames::recycle(std::mem::take(&mut self.capture.frames));
    }
}
