//! Reads the heap for an event.

use crate::event::{Event, EventThread, Object};
use smallvec::SmallVec;
use stackglot_model::{GuestState, Purpose};
use stackglot_plan::GuestPlan;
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

    #[inline]
    pub(super) fn read<'p>(&self, plans: impl Iterator<Item = &'p GuestPlan>) -> Vec<GuestState> {
        self.read_rows(plans, None)
    }

    /// With `rows`, paired lists have no more.
    #[inline]
    pub(super) fn read_rows<'p>(
        &self,
        plans: impl Iterator<Item = &'p GuestPlan>,
        rows: Option<u32>,
    ) -> Vec<GuestState> {
        let plans = SmallVec::<[_; 4]>::from_iter(plans);
        if plans.is_empty() {
            return Vec::new();
        }
        self.event.thread.read_state(|| self.get(), &plans, rows)
    }

    /// Tells apart the places at which a guest's interpreter can be.
    pub(super) fn state_top(&self, resolver: &Resolver, guest: usize) -> Option<u64> {
        let plans =
            resolver.plans(|purpose| purpose == Purpose::Site).filter(|plan| plan.guest == guest);
        self.read(plans).first().map(|state| hash(&state.snapshot))
    }
}
