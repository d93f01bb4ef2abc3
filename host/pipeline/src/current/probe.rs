//! Learns about an event only what is asked, and each thing once.

use super::heap::LazyHeap;
use super::now::{Wanted, contexts_of, has_contexts};
use super::walk::Walk;
use crate::classes::{ClassMatch, Kind, NameMatch};
use crate::event::{Event, EventThread};
use crate::gate::{Facts, coarse_now};
use crate::rule_set::{PLUGIN_STACK, PolicySet, RuleSet};
use crate::within;
use stackglot_model::{Frame, View};
use stackglot_plan::Plan;
use stackglot_policy::Policy;
use stackglot_resolve::{Question, Resolution, Site, hash};
use std::sync::Arc;

/// More than the pipeline's own calls take, on their way to a plugin.
const HOST_STACK: usize = 32 << 10;

pub(super) struct Probe<'a, T: EventThread> {
    pub(super) rules: &'a RuleSet,
    pub(super) class: &'a ClassMatch,
    pub(super) event: &'a Event<'a, T>,
    /// Its guest class, if a plugin is to name it.
    pub(super) kind: Option<Arc<Kind>>,
    pub(super) heap: LazyHeap<'a, T>,
    pub(super) thread_name: Option<String>,
    message: Option<String>,
    pub(super) walk: Option<Walk<T::Stack>>,
    pub(super) site: Option<(View, Option<u64>)>,
    /// The frames so far have settled it, with no guest's state.
    pub(super) has_plain_site: bool,
}

impl<'a, T: EventThread> Probe<'a, T> {
    #[inline]
    pub(super) fn new(rules: &'a RuleSet, class: &'a ClassMatch, event: &'a Event<'a, T>) -> Self {
        let (heap, (kind, thread_name, message, walk, site, has_plain_site)) =
            (LazyHeap::new(event), Default::default());
        let mut probe = Self {
            rules,
            class,
            event,
            kind,
            heap,
            thread_name,
            message,
            walk,
            site,
            has_plain_site,
        };
        if class.family.as_ref().is_some_and(|it| rules.resolver.guests[it.guest].may_read_heap()) {
            probe.kind = probe.find_kind();
        }
        probe
    }

    fn find_kind(&self) -> Option<Arc<Kind>> {
        let (family, throwable) = (self.class.family.as_ref()?, self.event.throwable?);
        let Some(paths) = &family.description(self.rules).kind else {
            return Some(family.sole_kind.clone());
        };
        let (heap, object) = self.heap.get()?;
        let kind_at = |path| throwable.kind(heap, &stackglot_plan::find(heap, object, path)?);
        let mut kinds = paths.all().iter().map(kind_at);
        // With no object to remember it by, each exception is a kind of its own.
        let first = kinds.next().flatten().unwrap_or_default();
        Some(kinds.fold(first, |kind, next| kind.with_next(next.as_deref())))
    }

    #[inline]
    pub(super) fn name(&self) -> Option<&NameMatch> {
        self.class.name(self.kind.as_deref())
    }

    fn thread_name(&mut self) -> &str {
        self.thread_name.get_or_insert_with(|| self.event.thread.name())
    }

    #[inline]
    pub(super) fn of_its_thread(&mut self, policies: PolicySet) -> PolicySet {
        self.rules.of_thread(policies, || self.thread_name())
    }

    pub(super) fn walk(&mut self) -> Option<&mut Walk<T::Stack>> {
        if self.walk.is_none() {
            self.walk = Walk::start(self.event, &self.rules.resolver, &self.class.lineage);
        }
        self.walk.as_mut()
    }

    /// `None` if only the resolved frames can tell.
    #[inline]
    pub(super) fn is_within(&mut self, policy: usize) -> Option<bool> {
        let rules = self.rules;
        let Some(patterns) = &rules.gates[policy].policy.within else { return Some(true) };
        let contexts = contexts_of(rules, &self.event.thread);
        let walk = self.walk()?;
        walk.reach_bottom();
        rules.within[policy].matches(patterns, walk.scan(), &contexts)
    }

    /// Like [`is_within`](Self::is_within), but for a policy with locals it calls plugins if it can
    /// with no wait, since that costs far less than copying locals in vain.
    #[inline]
    pub(super) fn is_within_before_locals(&mut self, index: usize) -> Option<bool> {
        self.is_within(index).or_else(|| {
            let (policy, resolver) = (&self.rules.gates[index].policy, &self.rules.resolver);
            let has_room = || self.event.thread.stack_room() >= PLUGIN_STACK + HOST_STACK;
            let is_worth_it = policy.locals
                && (resolver.guests.is_empty() || (has_room() && resolver.has_woken()));
            is_worth_it.then(|| self.resolves_within(policy))?
        })
    }

    /// The same for `trace`, which cannot be left to the worker.
    #[inline]
    pub(super) fn is_within_at_once(&mut self, index: usize) -> Option<bool> {
        self.is_within(index).or_else(|| self.resolves_within(&self.rules.gates[index].policy))
    }

    /// Judges `within` by the resolved frames, as the worker does.
    fn resolves_within(&mut self, policy: &Policy) -> Option<bool> {
        let wanted = Wanted { view: View::Mixed, depth: u32::MAX, with_contexts: true };
        wanted.ask(self.rules, self.event, self.walk()?, |it| within::accepts(policy, it))
    }

    /// Whether its message is one of the policy's. `None` if only the worker can tell.
    #[inline]
    pub(super) fn has_message_of(&mut self, policy: &Policy) -> Option<bool> {
        let Some(patterns) = &policy.message_matches else { return Some(true) };
        Some(patterns.accepts([self.message()?.unwrap_or_default()]))
    }

    fn message(&mut self) -> Option<Option<&str>> {
        // A guest's message is for its plugin to give, and a computed one needs the finished object.
        (self.kind.is_none() && !self.class.is_computed).then_some(())?;
        self.message = self.message.take().or_else(|| self.event.read_message());
        Some(self.message.as_deref())
    }

    /// What reads the backtrace that a guest exception was given, if it was given one.
    #[inline]
    pub(super) fn backtrace_plan(&self) -> Option<&'a Plan> {
        let family =
            self.class.family.as_ref().filter(|_| self.kind.is_some())?.description(self.rules);
        let (path, (heap, object)) = (family.has_backtrace.as_ref()?, self.heap.get()?);
        stackglot_plan::find(heap, object, path).map(|_| &family.backtrace)
    }

    #[inline]
    fn site_key(&mut self, view: View) -> Option<u64> {
        if let Some((_, site)) = self.site.filter(|(known, _)| *known == view) {
            return site;
        }
        let (class, rules) = (self.name()?.hash, self.rules);
        let has_backtrace = self.backtrace_plan().is_some();
        let site = self.walk()?.site(&rules.resolver, view);
        self.has_plain_site = matches!(site, Site::Known(_)) && self.class.family.is_none();
        let site = match site {
            _ if has_backtrace => None,
            Site::Known(site) | Site::SoFar(site) => Some(hash((class, site))),
            Site::InState(start, guest) => {
                let top = self.heap.state_top(&rules.resolver, guest, self.walk.as_mut());
                top.and_then(|top| rules.sites_by_state.get(&hash((class, start, top))))
            }
            Site::Unknown => None,
        };
        self.site = Some((view, site));
        site
    }

    /// The site or, before plugins have been asked, something at least as particular.
    pub(super) fn rough_site(&mut self, view: View) -> u64 {
        self.site_key(view).unwrap_or_else(|| {
            let resolver = &self.rules.resolver;
            self.walk();
            let tops = (0..resolver.guests.len())
                .map(|guest| self.heap.state_top(resolver, guest, self.walk.as_mut()));
            let (class, states) = (self.class.host.hash, tops.collect::<Vec<_>>());
            let frames = self.walk().map(|walk| {
                walk.cover(View::Host, 32);
                hash(walk.scan().frames)
            });
            hash((class, states, frames))
        })
    }
}

impl<T: EventThread> Facts for Probe<'_, T> {
    #[inline]
    fn site(&mut self, view: View) -> Option<(u64, &Arc<str>)> {
        Some((self.site_key(view)?, &self.name()?.name))
    }

    #[inline]
    fn is_at_least(&mut self) -> bool {
        let Some(throwable) = self.event.throwable.filter(|_| self.class.is_fast_throw) else {
            return false;
        };
        self.walk().is_some_and(|walk| {
            walk.reach(1);
            walk.scan()
                .frames
                .first()
                .is_some_and(|top| throwable.may_be_omitted(&walk.stack, *top))
        })
    }

    fn peek(&mut self, view: View, depth: u32) -> Option<Vec<Frame>> {
        if has_contexts(self.rules, &self.event.thread) {
            return None;
        }
        let (resolver, walk) = (&self.rules.resolver, self.walk()?);
        walk.cover(view, depth);
        let (scan, capture) = (walk.scan(), walk.copy(walk.scan().covering(view, depth)));
        // A language plugin's call is left to the worker.
        if view != View::Host && scan.roles.is_some_and(|it| it.may_call(&capture.frames, None)) {
            return None;
        }
        Some(
            Resolution::new(resolver, &walk.roles(resolver), &capture)
                .resolve(view, depth)
                .frames
                .to_vec(),
        )
    }

    fn question(&mut self, with_message: bool) -> Option<Question<'_>> {
        if with_message {
            self.message()?;
        }
        self.thread_name();
        Some(Question {
            size: self.event.amount.size,
            class: Some(&self.name()?.name),
            message: self.message.as_deref().filter(|_| with_message),
            thread: self.thread_name.as_ref()?,
            ..Question::about(self.class.trigger)
        })
    }

    #[inline]
    fn time(&self) -> u64 {
        coarse_now()
    }

    #[inline]
    fn can_wait(&self) -> bool {
        false
    }
}
