//! Takes an event through match, decide and rate as far as its thread can, and queues its capture.

use super::now::place_contexts;
use super::probe::Probe;
use super::{screen, slots};
use crate::classes::ClassMatch;
use crate::event::{Event, EventThread, PendingLocals};
use crate::gate::{Gate, MAX_PEEK, Stage, coarse_now};
use crate::job::{Claim, Claims, Job, drop_claims};
use crate::queue::Queue;
use crate::rule_set::RuleSet;
use crate::weight::Weight;
use stackglot_model::{GuestState, Purpose, Thread, View};
use stackglot_plan::Extent;
use stackglot_resolve::hold_class_files;
use std::sync::Arc;
use std::time::SystemTime;

#[inline]
pub(crate) fn offer<T: EventThread>(
    rules: &Arc<RuleSet>,
    queue: &Queue,
    class: &Arc<ClassMatch>,
    event: &Event<'_, T>,
) {
    let mut probe = Probe::new(rules, class, event);
    let named = probe.name().map(|name| name.policies);
    let policies = named.unwrap_or_else(|| rules.select(Gate::captures_exceptions));
    let policies = probe.of_its_thread(policies);
    if policies.is_empty() || screen::is_no_event(&mut probe) {
        return;
    }

    let mut claims = Claims::new();
    for policy in policies.iter() {
        let gate = &rules.gates[policy];
        let Some(own) = Weight::of(event.amount, &gate.policy, gate.finest) else { continue };
        let stage = match probe.is_within_before_locals(policy) {
            Some(false) => None,
            Some(true) if named.is_some() => gate.enter(own, &mut probe),
            _ => Some(Stage::Unmatched),
        };
        claims.extend(stage.map(|stage| Claim { policy, stage, own }));
    }
    let Some(first) = claims.first() else { return };
    let view = rules.gates[first.policy].policy.frames;
    if queue.has_room(|| probe.rough_site(view)) && probe.walk().is_some() {
        capture(rules, queue, class, &mut probe, claims);
    } else {
        queue.note_overflow();
        drop_claims(&rules.gates, &claims);
    }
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
    let (time, tick, event, resolver) =
        (SystemTime::now(), coarse_now(), probe.event, &*rules.resolver);
    let Some(mut walk) = probe.walk.take() else { return drop_claims(&rules.gates, &claims) };
    let (mut needs_state, mut needs_site, mut needs_messages) = (rules.is_recording, false, false);
    let mut wants_locals = None;
    for Claim { policy, stage, .. } in &claims {
        let gate = &rules.gates[*policy];
        let (policy, is_admitted) = (&gate.policy, matches!(stage, Stage::Admitted { .. }));
        match stage {
            _ if policy.within.is_some() || rules.is_recording => walk.reach_bottom(),
            Stage::Admitted { depth, .. } | Stage::Unrated { depth, .. } => {
                walk.cover(policy.frames, *depth)
            }
            _ if gate.decisions.is_some() => walk.cover(policy.frames, policy.depth.max(MAX_PEEK)),
            _ => walk.cover(policy.frames, policy.depth),
        }
        needs_state |= policy.frames != View::Host || policy.within.is_some();
        needs_site |= !is_admitted && gate.needs_site();
        needs_messages |= policy.message || !is_admitted;
        wants_locals = wants_locals.or(policy.locals.then_some(policy));
    }

    let (mut contexts, mut states) = (Vec::new(), Vec::new());
    if needs_state {
        contexts = place_contexts(rules, &event.thread, &mut walk);
        walk.deepen_for(resolver);
        let is_wanted = |purpose| match purpose {
            Purpose::Site => needs_site,
            Purpose::Variables => wants_locals.is_some(),
            _ => true,
        };
        let plans = resolver.plans(is_wanted).filter(|plan| walk.scan().may_need(plan));
        states = probe.heap.read(plans);
    }
    let slots = wants_locals.map(|_| slots::copy(rules, class, &event.thread, &walk));
    let mut capture = walk.take();
    (capture.time, capture.states, capture.contexts, capture.slots) =
        (time, states, contexts, slots);
    if let Some((policy, throwable)) = wants_locals.zip(event.throwable) {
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
        hold_class_files(resolver, walk.scan().roles.filter(|_| needs_state), &capture);
    let (mut kind, mut throwable) = (None, None);
    if let Some((state, reads_later)) = read_exception(probe) {
        capture.states.push(state);
        kind = probe.kind.take();
        throwable = event.throwable.filter(|_| reads_later).and_then(|it| it.keep());
    }
    let name = probe.thread_name.take().unwrap_or_else(|| event.thread.name());
    capture.thread = Thread { name, ..event.thread.identity() };
    capture.message = needs_messages.then(|| event.read_message()).flatten();
    queue.push(Job {
        capture,
        rules: rules.clone(),
        claims,
        tick,
        class: class.clone(),
        cause: event.throwable.and_then(|it| it.cause(needs_messages)),
        kind,
        throwable,
        _class_files: class_files,
        size: event.amount.size,
    });
}

/// What a plugin needs to name a guest exception, and whether the worker has more to read.
fn read_exception<T: EventThread>(probe: &Probe<'_, T>) -> Option<(GuestState, bool)> {
    let (family, kind) = (probe.class.family.as_ref()?, probe.kind.as_ref()?);
    let (plans, (heap, throwable)) = (family.description(probe.rules), probe.heap.get()?);
    let copy = |plan| stackglot_plan::copy(heap, plan, Some(throwable), Extent::Whole);
    let (snapshot, mut error) = copy(&plans.read);
    if kind.read_once.get().is_none() {
        let (once, its_error) = copy(&plans.read_once);
        kind.read_once.set(once).ok();
        error = error.or(its_error);
    }
    let state = GuestState { guest: family.guest, purpose: Purpose::Exception, snapshot, error };
    Some((state, !plans.read_later.is_empty()))
}
