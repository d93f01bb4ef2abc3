//! Takes an event through match, decide and rate as far as its thread can, and queues its capture.

use super::last_site::LastSite;
use super::now::{has_contexts, place_contexts};
use super::probe::Probe;
use super::{makers, screen, slots};
use crate::classes::ClassMatch;
use crate::event::{Event, EventThread, PendingLocals};
use crate::gate::{Claim, Facts, MAX_PEEK, Stage};
use crate::job::{Claims, Job, drop_claims};
use crate::objects::LOCK_DEPTH;
use crate::queue::Queue;
use crate::rule_set::{PolicySet, RuleSet};
use crate::weight::Weight;
use stackglot_model::{Capture, ClassFileHold, GuestState, Purpose, Thread, Trigger, View};
use stackglot_plan::{Extent, GuestPlan};
use stackglot_policy::Policy;
use stackglot_resolve::hold_class_files;
use std::sync::Arc;
use std::time::SystemTime;

/// What a capture must hold beside its frames.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs<'p> {
    pub(super) state: bool,
    pub(super) site: bool,
    /// The first policy that wants them.
    pub(super) locals: Option<&'p Policy>,
    /// The walk has been cut, and no more elements of paired lists are of use.
    pub(super) rows: Option<u32>,
}

#[inline]
pub(crate) fn offer<T: EventThread>(
    rules: &Arc<RuleSet>,
    queue: &Queue,
    class: &Arc<ClassMatch>,
    event: &Event<'_, T>,
) -> Option<u64> {
    let mut probe = Probe::new(rules, class, event);
    let (is_named, policies) = (probe.name().is_some(), candidates(&mut probe));
    if policies.is_empty() || screen::is_no_event(&mut probe) {
        return None;
    }

    // The policies that are sure to count it, and those of which only the worker can tell.
    let (mut claims, mut draw, mut counted, mut unsure) =
        (Claims::new(), None, PolicySet::default(), PolicySet::default());
    for index in policies.iter() {
        let gate = &rules.gates[index];
        let Some(own) = Weight::of(event.amount, &gate.policy, gate.finest, &mut draw) else {
            continue;
        };
        let names_no_class = gate.policy.class.as_ref().is_none_or(|it| it.only_excludes());
        if names_no_class && makers::only_holds_a_stack(&mut probe) {
            continue;
        }
        let mut claim = Claim::new(index, own);
        gate.yield_to(counted, &mut claim);
        let can_advance = is_named && unsure.and(gate.overlaps.policies).is_empty();
        let is_wanted = match probe.has_message_of(&gate.policy) {
            Some(false) => false,
            has_message => match probe.is_within_before_locals(index) {
                Some(true) if can_advance && has_message.is_some() => {
                    advance(rules, &mut probe, &mut claim, &mut counted)
                }
                is_within => is_within != Some(false),
            },
        };
        if is_wanted {
            if !counted.contains(index) {
                unsure.add(index);
            }
            claims.push(claim);
        }
    }
    if let Some(first) = claims.first() {
        let view = rules.gates[first.policy].policy.frames;
        if queue.has_room(|| probe.rough_site(view)) && probe.walk().is_some() {
            capture(rules, queue, class, &mut probe, claims);
        } else {
            queue.note_overflow();
            drop_claims(&rules.gates, &claims, probe.name());
        }
    }
    probe.site.filter(|(view, _)| *view == View::Mixed)?.1
}

#[inline]
fn advance<T: EventThread>(
    rules: &Arc<RuleSet>,
    probe: &mut Probe<'_, T>,
    claim: &mut Claim,
    counted: &mut PolicySet,
) -> bool {
    let gate = &rules.gates[claim.policy];
    let last =
        (gate.needs_site() && probe.event.throwable.is_some() && gate.overlaps.policies.is_empty())
            .then(|| LastSite::take(rules, probe, claim));
    let goes_on = gate.advance(claim, probe);
    if gate.counts(claim) {
        counted.add(claim.policy);
    }
    if let Some(last) = last.filter(|_| !goes_on) {
        last.keep(rules, probe, claim);
    }
    goes_on
}

/// The policies that want the event, as far as its class and its thread tell.
#[inline]
pub(super) fn candidates<T: EventThread>(probe: &mut Probe<'_, T>) -> PolicySet {
    let (rules, trigger) = (probe.rules, probe.class.trigger);
    let named = probe.name().map(|name| name.policies);
    probe.of_its_thread(named.unwrap_or_else(|| rules.select(|gate| gate.captures(trigger))))
}

/// Copies all that the claims may need. The probe has begun its walk.
#[inline(never)]
fn capture<T: EventThread>(
    rules: &Arc<RuleSet>,
    queue: &Queue,
    class: &Arc<ClassMatch>,
    probe: &mut Probe<'_, T>,
    claims: Claims,
) {
    let (at_least, mut needs) =
        (probe.is_at_least(), Needs { state: rules.is_recording, ..Needs::default() });
    let mut sole_view = None;
    for Claim { policy, stage, site, .. } in &claims {
        let (gate, Some(walk)) = (&rules.gates[*policy], &mut probe.walk) else { continue };
        let (policy, lacks_site) = (&gate.policy, gate.needs_site() && site.is_none());
        let needs_bottom = policy.within.is_some() || rules.is_recording || lacks_site;
        let may_cut = claims.len() == 1 && !needs_bottom && !policy.locals && !class.is_named_later;
        if may_cut && !has_contexts(rules, &probe.event.thread) {
            let depth = gate.decisions.as_ref().map_or(0, |_| MAX_PEEK).max(policy.depth);
            needs.rows = walk.cut_at_pairs(policy.frames, depth, &rules.resolver.guests);
            sole_view = matches!(stage, Stage::Admitted { .. }).then_some(policy.frames);
        }
        match stage {
            _ if needs_bottom => walk.reach_bottom(),
            Stage::Admitted { depth, .. } | Stage::Held { depth } => {
                walk.cover(policy.frames, *depth)
            }
            _ if gate.decisions.is_some() => walk.cover(policy.frames, policy.depth.max(MAX_PEEK)),
            _ => walk.cover(policy.frames, policy.depth),
        }
        if class.is_named_later {
            walk.reach(LOCK_DEPTH);
        }
        needs.add(policy);
        needs.site |=
            gate.needs_site() && !matches!(stage, Stage::Admitted { .. } | Stage::Held { .. });
    }
    let Some((capture, class_files)) = copy_stack(rules, probe, needs) else {
        return drop_claims(&rules.gates, &claims, probe.name());
    };
    let mut job = Job::new(rules, class, capture, claims);
    (job._class_files, job.at_least, job.size) = (class_files, at_least, probe.event.amount.size);
    job.take_repeated(sole_view);
    describe(probe, &mut job);
    queue.push(job);
}

impl<'p> Needs<'p> {
    #[inline]
    pub(super) fn add(&mut self, policy: &'p Policy) {
        self.state |= policy.frames != View::Host || policy.within.is_some();
        self.locals = self.locals.or(policy.locals.then_some(policy));
    }
}

/// Ends the probe's walk, and adds all that is gone once its frames have returned.
#[inline]
pub(super) fn copy_stack<T: EventThread>(
    rules: &Arc<RuleSet>,
    probe: &mut Probe<'_, T>,
    needs: Needs<'_>,
) -> Option<(Capture, Option<ClassFileHold>)> {
    let (mut walk, event, resolver) = (probe.walk.take()?, probe.event, &*rules.resolver);
    let (time, mut contexts, mut has_new_methods) = (SystemTime::now(), Vec::new(), false);
    let mut states = Vec::new();
    if needs.state {
        contexts = place_contexts(rules, &event.thread, &mut walk);
        walk.deepen_for(resolver);
        let is_wanted = |purpose| match purpose {
            Purpose::Site => needs.site,
            Purpose::Variables => needs.locals.is_some(),
            _ => true,
        };
        let of_stack = walk.scan().needs();
        has_new_methods = !of_stack.are_known();
        let plans = resolver.plans(is_wanted).filter(|plan| of_stack.include(plan));
        states = probe.heap.read(plans, needs.rows, || walk.attached(resolver, None));
        if let (Some(plan), Some(family)) = (probe.backtrace_plan(), &probe.class.family) {
            let plan = GuestPlan {
                guest: family.guest,
                purpose: Purpose::Backtrace,
                reads: plan.clone(),
                remembered: None,
            };
            states.extend(probe.heap.read([&plan].into_iter(), None, || None));
        }
    }
    let slots = needs.locals.map(|_| slots::copy(rules, probe.class, &event.thread, &walk));
    let mut capture = walk.take();
    (capture.time, capture.states, capture.contexts, capture.slots) =
        (time, states, contexts, slots);
    capture.labels = probe.heap.labels(resolver);
    if let Some((policy, throwable)) = needs.locals.zip(event.throwable) {
        let (view, depth) = (policy.frames, policy.depth);
        throwable.keep_locals(PendingLocals {
            rules: rules.clone(),
            capture: capture.clone(),
            view,
            depth,
        });
    }

    capture.locks = event.thread.locks();
    capture.locks.iter_mut().for_each(|(at, _)| *at = at.saturating_sub(walk.skipped));
    let class_files =
        hold_class_files(resolver, walk.scan().roles.filter(|_| has_new_methods), &capture);
    Some((capture, class_files))
}

/// Adds the thread, and what the event says of itself.
#[inline]
pub(super) fn describe<T: EventThread>(probe: &mut Probe<'_, T>, job: &mut Job) {
    let (event, gates) = (probe.event, &probe.rules.gates);
    let (mut needs_messages, mut reads_later) = (false, false);
    for gate in job.claims.iter().map(|claim| &gates[claim.policy]) {
        needs_messages |= gate.policy.message || gate.judges_messages();
        reads_later |= gate.judges_messages() || gate.shows_causes;
    }
    if let Some(has_later_plan) = read_exception(probe, &mut job.capture.states) {
        job.kind = probe.kind.take();
        reads_later |= has_later_plan;
    }
    let name = probe.thread_name.take().unwrap_or_else(|| event.thread.name());
    job.capture.thread = Thread { name, ..event.thread.identity() };
    job.capture.message = needs_messages.then(|| event.read_message()).flatten();
    if let Some(object) = event.object {
        job.object = probe.class.guest_objects.and_then(|(guest, table)| object.keep(guest, table));
        job.weak = (probe.class.trigger == Trigger::Live).then(|| object.weak()).flatten();
    }
    if let Some(throwable) = event.throwable {
        job.cause = throwable.cause(needs_messages);
        job.throwable = reads_later.then(|| throwable.keep()).flatten();
    }
}

/// Adds what a plugin needs to name a guest exception, and says whether the worker has more to read.
fn read_exception<T: EventThread>(
    probe: &Probe<'_, T>,
    states: &mut Vec<GuestState>,
) -> Option<bool> {
    let (family, kind) = (probe.class.family.as_ref()?, probe.kind.as_ref()?);
    let (plans, (heap, throwable)) = (family.description(probe.rules), probe.heap.get()?);
    let copy = |plan| stackglot_plan::copy(heap, plan, Some(throwable), Extent::Whole);
    let (snapshot, mut error) = copy(&plans.read);
    if kind.read_once.get().is_none() {
        let (once, its_error) = copy(&plans.read_once);
        kind.read_once.set(once).ok();
        error = error.or(its_error);
    }
    states.push(GuestState { guest: family.guest, purpose: Purpose::Exception, snapshot, error });
    Some(!plans.read_later.is_empty())
}
