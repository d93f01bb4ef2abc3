//! Resolves the current thread's stack at once, where the answer cannot wait for the worker.

use super::heap::LazyHeap;
use super::walk::Walk;
use crate::contexts;
use crate::event::{Event, EventThread};
use crate::rule_set::RuleSet;
use stackglot_model::{Capture, Context, PlacedContexts, Purpose, View};
use stackglot_resolve::{Resolution, Resolved};
use std::sync::Arc;

/// A longer top of a stack seldom comes again.
const MAX_KEY_BYTES: usize = 2048;

/// What is wanted of the current thread's stack.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub(super) view: View,
    pub(super) depth: u32,
    /// Whether frames that the application has pushed count.
    pub(super) with_contexts: bool,
}

impl Wanted {
    /// `None` if it takes a plugin call that this thread cannot make.
    pub(super) fn resolve<T: EventThread>(
        self,
        rules: &RuleSet,
        event: &Event<'_, T>,
        walk: &mut Walk<T::Stack>,
    ) -> Option<Resolved> {
        self.resolve_top(rules, event, walk).or_else(|| {
            self.ask(rules, event, walk, |resolution| resolution.resolve(self.view, self.depth))
        })
    }

    /// From no more of the stack, and of paired lists, than the wanted frames take. `None` unless that settles them.
    fn resolve_top<T: EventThread>(
        self,
        rules: &RuleSet,
        event: &Event<'_, T>,
        walk: &mut Walk<T::Stack>,
    ) -> Option<Resolved> {
        let (Self { view, depth, with_contexts }, resolver) = (self, &*rules.resolver);
        if resolver.guests.is_empty() || with_contexts && has_contexts(rules, &event.thread) {
            return None;
        }
        let (count, rows) = walk.paired_prefix(view, depth, &resolver.guests)?;
        let (roles, mut capture) = (walk.roles(resolver), walk.copy(Some(count)));
        capture.is_whole = false;
        if rows > 0 {
            let plans = resolver.plans(|purpose| purpose == Purpose::Frames);
            let plans = plans.filter(|plan| roles.may_need(&capture.frames, plan));
            capture.states = LazyHeap::new(event).read_rows(plans, Some(rows));
        }
        let key =
            (rows > 0).then(|| top_key(self, &capture)).filter(|it| it.len() <= MAX_KEY_BYTES);
        if let Some(frames) = key.as_ref().and_then(|key| rules.tops.get(key)) {
            return Some(Resolved::of_top(frames.to_vec()));
        }
        (rows == 0 || rules.can_call_plugins(event.thread.stack_room())).then_some(())?;
        let mut resolution = Resolution::new(resolver, &roles, &capture);
        let frames = resolution.frames(view);
        (frames.len() > depth as usize && !frames.iter().any(|it| it.unresolved)).then_some(())?;
        let resolved = resolution.resolve(view, depth);
        key.map(|key| rules.tops.insert(key, resolved.frames[..].into()));
        Some(resolved)
    }

    /// The same, for any question about as much of the stack.
    pub(super) fn ask<T: EventThread, R>(
        self,
        rules: &RuleSet,
        event: &Event<'_, T>,
        walk: &mut Walk<T::Stack>,
        ask: impl FnOnce(&mut Resolution<'_>) -> R,
    ) -> Option<R> {
        let resolver = &*rules.resolver;
        walk.cover(self.view, self.depth);
        let contexts = self.with_contexts.then(|| place_contexts(rules, &event.thread, walk));
        walk.deepen_for(resolver);
        let (scan, roles, mut capture) = (walk.scan(), walk.roles(resolver), walk.copy(None));
        capture.contexts = contexts.unwrap_or_default();
        if self.view != View::Host && scan.may_call(None) {
            rules.can_call_plugins(event.thread.stack_room()).then_some(())?;
            // Most stacks need no state, once their methods are known.
            resolver.classify(&roles, &capture);
            let plans = resolver
                .plans(|purpose| purpose == Purpose::Frames)
                .filter(|plan| scan.may_need(plan));
            capture.states = LazyHeap::new(event).read(plans);
        }
        Some(ask(&mut Resolution::new(resolver, &roles, &capture)))
    }
}

/// All that the top frames depend on.
fn top_key(Wanted { view, depth, .. }: Wanted, capture: &Capture) -> Vec<u8> {
    let head = [capture.methods.serial(), view as u64, depth.into(), capture.frames.len() as u64];
    let mut key = Vec::with_capacity(MAX_KEY_BYTES / 4);
    for word in head.into_iter().chain(capture.frames.iter().map(|frame| frame.0)) {
        key.extend_from_slice(&word.to_ne_bytes());
    }
    capture.states.iter().for_each(|state| key.extend_from_slice(&state.snapshot.0));
    key
}

#[inline]
pub(super) fn has_contexts(rules: &RuleSet, thread: &impl EventThread) -> bool {
    !rules.contexts.is_empty() && rules.contexts.has(thread.identity().id)
}

/// Oldest first.
#[inline]
pub(super) fn contexts_of(rules: &RuleSet, thread: &impl EventThread) -> Vec<Arc<Context>> {
    if rules.contexts.is_empty() { Vec::new() } else { rules.contexts.of(thread.identity().id) }
}

/// Walks as far as it takes to place the thread's contexts.
#[inline]
pub(super) fn place_contexts<T: EventThread>(
    rules: &RuleSet,
    thread: &T,
    walk: &mut Walk<T::Stack>,
) -> PlacedContexts {
    let contexts = contexts_of(rules, thread);
    if contexts.iter().any(|context| context.anchor.is_some()) {
        walk.reach_bottom();
    }
    if contexts.is_empty() || !walk.is_whole() {
        return Vec::new();
    }
    contexts::place(contexts, walk.scan().methods.serial(), walk.scan().frames)
}
