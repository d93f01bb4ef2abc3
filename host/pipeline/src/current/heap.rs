//! Reads the heap for an event.

use super::walk::Walk;
use crate::event::{Event, EventThread, Object};
use smallvec::SmallVec;
use stackglot_model::{GuestState, Labels, Purpose};
use stackglot_plan::{AttachedFrames, GuestPlan};
use stackglot_resolve::{Resolver, hash};
use std::cell::OnceCell;

/// A reader that is made only when it is first needed.
pub(super) struct LazyHeap<'a, T: EventThread> {
    event: &'a Event<'a, T>,
    reader: OnceCell<Option<(T::Heap, Object<T>)>>,
}

impl<'a, T: EventThread> LazyHeap<'a, T> {
    #[inline]
    pub(super) fn new(event: &'a Event<'a, T>) -> Self {
        Self { event, reader: OnceCell::new() }
    }

    /// With the throwable as one of its objects, or else the thread.
    pub(super) fn get(&self) -> Option<&(T::Heap, Object<T>)> {
        let Event { thread, throwable, .. } = self.event;
        self.reader.get_or_init(|| throwable.map_or_else(|| thread.heap(), |it| it.heap())).as_ref()
    }

    /// With `rows`, paired lists have no more. `frames` is asked only if a read is attached to some.
    #[inline]
    pub(super) fn read<'p, 'w>(
        &self,
        plans: impl Iterator<Item = &'p GuestPlan>,
        rows: Option<u32>,
        frames: impl FnOnce() -> Option<(AttachedFrames<'w>, &'w T::Stack)>,
    ) -> Vec<GuestState>
    where
        T::Stack: 'w,
    {
        let plans = SmallVec::<[_; 4]>::from_iter(plans);
        if plans.is_empty() {
            return Vec::new();
        }
        let frames = plans.iter().any(|plan| plan.reads.has_frames()).then(frames).flatten();
        self.event.thread.read_state(|| self.get(), &plans, rows, frames)
    }

    #[inline]
    pub(super) fn labels(&self, resolver: &Resolver) -> Labels {
        match resolver.label_plans() {
            [] => Labels::default(),
            plans => (self.event.thread.read_labels(plans))
                .unwrap_or_else(|| Labels::of(&self.read(plans.iter(), None, || None))),
        }
    }

    /// Tells apart the places at which a guest's interpreter can be.
    pub(super) fn state_top(
        &self,
        resolver: &Resolver,
        guest: usize,
        walk: Option<&mut Walk<T::Stack>>,
    ) -> Option<u64> {
        let plans =
            resolver.plans(|purpose| purpose == Purpose::Site).filter(|plan| plan.guest == guest);
        let frames = move || {
            // As in the capture by which the site was found.
            let walk = walk?;
            walk.reach_bottom();
            Walk::attached(walk, resolver, None)
        };
        self.read(plans, None, frames).first().map(|state| hash(&state.snapshot))
    }
}
