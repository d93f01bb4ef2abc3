//! Resolves the current thread's stack at once, where the answer cannot wait for the worker.

use super::heap::LazyHeap;
use super::walk::Walk;
use crate::contexts;
use crate::event::{Event, EventThread};
use crate::rule_set::RuleSet;
use stackglot_model::{Context, PlacedContexts, Purpose, View};
use stackglot_resolve::{Resolution, Resolved};
use std::sync::Arc;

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
            let needs = roles.needs(&capture.frames);
            let plans = plans.filter(|plan| needs.include(plan));
            capture.states = LazyHeap::new(event)
                .read(plans, Some(rows), || walk.attached(resolver, Some(count)));
        }
        (rows == 0 || rules.can_call_plugins(event.thread.stack_room())).then_some(())?;
        let mut resolved = Resolution::new(resolver, &roles, &capture).resolve(view, u32::MAX);
        let frames = &mut resolved.frames;
        (frames.len() > depth as usize && !frames.iter().any(|it| it.unresolved)).then_some(())?;
        frames.truncate(depth as usize);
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
            let (plans, needs) = (resolver.plans(|it| it == Purpose::Frames), scan.needs());
            let plans = plans.filter(|plan| needs.include(plan));
            capture.states =
                LazyHeap::new(event).read(plans, None, || walk.attached(resolver, None));
        }
        Some(ask(&mut Resolution::new(resolver, &roles, &capture)))
    }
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
