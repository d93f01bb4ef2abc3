//! Learns about an exception only what is asked, and each thing once.

use super::now::{Wanted, can_call_at_once};
use super::walk::Walk;
use super::{Event, top_of_state};
use crate::classes::{ClassMatch, Kind, NameMatch};
use crate::gate::{Facts, coarse_now};
use crate::live::{Live, PolicySet};
use crate::scan::{Scan, hash};
use crate::view::Source;
use crate::within;
use stackglot_model::{Frame, View};
use stackglot_plan::Heap;
use stackglot_policy::Policy;
use stackglot_resolve::Question;
use std::sync::Arc;

type Rooted<T> = (<T as Event>::Heap, <<T as Event>::Heap as Heap>::Object);

pub(super) struct Probe<'a, T: Event> {
    pub(super) live: &'a Live,
    pub(super) class: &'a ClassMatch,
    pub(super) throwable: &'a T,
    /// Its guest class, if a plugin is to name it.
    pub(super) kind: Option<Arc<Kind>>,
    thread_name: Option<String>,
    message: Option<String>,
    heap: Option<Rooted<T>>,
    walk: Option<Walk<T::Stack>>,
    site: Option<(View, Option<u64>)>,
}

impl<'a, T: Event> Probe<'a, T> {
    #[inline]
    pub(super) fn new(live: &'a Live, class: &'a ClassMatch, throwable: &'a T) -> Self {
        let (kind, thread_name, message, heap, walk, site) = Default::default();
        let mut probe =
            Self { live, class, throwable, kind, thread_name, message, heap, walk, site };
        if class.family.as_ref().is_some_and(|family| live.guests.all[family.guest].is_heeded()) {
            probe.kind = probe.find_kind();
        }
        probe
    }

    fn find_kind(&mut self) -> Option<Arc<Kind>> {
        let (family, throwable) = (self.class.family.as_ref()?, self.throwable);
        let Some(paths) = &family.description(self.live).kind else {
            return Some(family.sole_kind.clone());
        };
        let (heap, object) = self.heap()?;
        let kind_at = |path| throwable.kind(heap, &stackglot_plan::find(heap, object, path)?);
        let mut kinds = paths.all().iter().map(kind_at);
        // With no object to remember it by, each exception is a kind of its own.
        let first = kinds.next().flatten().unwrap_or_default();
        Some(kinds.fold(first, |kind, next| kind.with_next(next.as_deref())))
    }

    /// `None` until a plugin has named an exception of this kind.
    #[inline]
    pub(super) fn name(&self) -> Option<&NameMatch> {
        self.kind.as_ref().map_or(Some(&self.class.host), |kind| kind.matched.get())
    }

    pub(super) fn thread_name(&mut self) -> &str {
        self.thread_name.get_or_insert_with(|| self.throwable.thread_name())
    }

    #[inline]
    pub(super) fn of_its_thread(&mut self, policies: PolicySet) -> PolicySet {
        self.live.of_thread(policies, || self.thread_name())
    }

    pub(super) fn into_thread_name(self) -> String {
        self.thread_name.unwrap_or_else(|| self.throwable.thread_name())
    }

    pub(super) fn heap(&mut self) -> Option<&Rooted<T>> {
        if self.heap.is_none() {
            self.heap = self.throwable.heap();
        }
        self.heap.as_ref()
    }

    pub(super) fn walk(&mut self) -> Option<&mut Walk<T::Stack>> {
        if self.walk.is_none() {
            let (guests, lineage) = (&self.live.guests, &self.class.lineage);
            self.walk = Some(Walk::start(
                self.throwable.stack()?,
                guests,
                self.throwable.hook_frames(),
                lineage,
            ));
        }
        self.walk.as_mut()
    }

    pub(super) fn take_walk(&mut self) -> Option<Walk<T::Stack>> {
        self.walk.take()
    }

    /// `None` if only the worker can tell.
    #[inline]
    pub(super) fn is_within(&mut self, policy: usize) -> Option<bool> {
        let live = self.live;
        let Some(patterns) = &live.gates[policy].policy.within else { return Some(true) };
        let contexts = live.contexts_of(self.throwable);
        let walk = self.walk()?;
        walk.reach_bottom();
        live.sieves[policy].matches(patterns, walk.scan(), &contexts)
    }

    /// Like [`is_within`](Self::is_within), but for a policy with locals it calls plugins if it must,
    /// since that costs far less than copying locals in vain.
    #[inline]
    pub(super) fn is_within_before_locals(&mut self, index: usize) -> Option<bool> {
        self.is_within(index).or_else(|| {
            let (policy, guests) = (&self.live.gates[index].policy, &self.live.guests);
            let is_worth_it = policy.locals && can_call_at_once(self.throwable, guests);
            is_worth_it.then(|| self.shows_within(policy))?
        })
    }

    /// Judges `within` by the finished frames, as the worker does.
    pub(super) fn shows_within(&mut self, policy: &Policy) -> Option<bool> {
        let mut frames = self.show(View::Mixed, u32::MAX)?;
        if policy.frames == View::Host {
            frames.extend(self.show(View::Host, u32::MAX)?);
        }
        Some(within::accepts(policy.within.as_ref()?, &frames))
    }

    pub(super) fn show(&mut self, view: View, depth: u32) -> Option<Vec<Frame>> {
        let (live, throwable) = (self.live, self.throwable);
        let mut frames =
            live.show(throwable, self.walk()?, Wanted { view, depth, with_contexts: true })?;
        frames.truncate(depth as usize);
        Some(frames)
    }

    fn state_top(&mut self, guest: usize) -> Option<u64> {
        let plan = self.live.guests.all[guest].plan()?;
        let (heap, throwable) = self.heap()?;
        Some(top_of_state(heap, throwable, plan))
    }

    /// The site or, before plugins have been asked, something at least as particular.
    pub(super) fn rough_site(&mut self, view: View) -> u64 {
        self.site(view).unwrap_or_else(|| {
            let states: Vec<_> =
                (0..self.live.guests.all.len()).map(|guest| self.state_top(guest)).collect();
            let class = self.class.host.hash;
            let frames = self.walk().map(|walk| {
                walk.cover(View::Host, 32);
                hash(walk.scan().frames)
            });
            hash((class, states, frames))
        })
    }
}

impl<T: Event> Facts for Probe<'_, T> {
    fn site(&mut self, view: View) -> Option<u64> {
        if let Some((_, site)) = self.site.filter(|(known, _)| *known == view) {
            return site;
        }
        let class = self.name()?.hash;
        let site = self.walk()?.top(view).site(class, |guest| self.state_top(guest));
        self.site = Some((view, site));
        site
    }

    fn peek(&mut self, view: View, depth: u32) -> Option<Vec<Frame>> {
        if self.live.has_contexts(self.throwable) {
            return None;
        }
        let guests = &self.live.guests;
        let walk = self.walk()?;
        walk.cover(view, depth);
        let scan = walk.scan();
        let frames = &scan.frames[..scan.covering(view, depth).unwrap_or(scan.frames.len())];
        if view != View::Host && (Scan { frames, ..scan }).may_need(None) {
            return None;
        }
        let meanings = &walk.meanings.clone().unwrap_or_else(|| guests.meanings(scan.methods));
        let source = Source { guests, meanings, methods: scan.methods, frames, contexts: &[] };
        let mut shown = source.show(view, &Vec::new()).frames;
        shown.truncate(depth as usize);
        Some(shown)
    }

    fn question(&mut self, with_message: bool) -> Option<Question<'_>> {
        if with_message {
            // A guest's message is for its plugin to give.
            self.kind.is_none().then_some(())?;
            self.message = self.throwable.message();
        }
        self.thread_name();
        let message = self.message.as_deref().filter(|_| with_message);
        Some(Question::about(
            (self.class.trigger, self.throwable.amount().size),
            &self.name()?.name,
            message,
            self.thread_name.as_ref()?,
        ))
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
