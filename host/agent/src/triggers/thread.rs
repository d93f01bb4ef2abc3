//! The current thread, as the pipeline reads it.

use stackglot_jvm::{CurrentThread, HeapObject, JniHeap, Object, Reading, SyncWalk};
use stackglot_model::locals::Slots;
use stackglot_model::{GuestState, Labels, Lock, Thread, ThreadState};
use stackglot_pipeline::EventThread;
use stackglot_plan::{AttachedFrames, GuestPlan};

pub(crate) struct ThisThread<'t, 'a> {
    pub(super) current: &'t CurrentThread<'a>,
    /// Of an event that has one.
    pub(super) throwable: Option<Object<'a>>,
    /// What it was doing, where that is not plain from the trigger.
    pub(super) state: Option<ThreadState>,
    pub(super) reads_slots: bool,
    pub(super) reads_locks: bool,
}

impl<'t, 'a> ThisThread<'t, 'a> {
    #[inline]
    pub(crate) fn new(current: &'t CurrentThread<'a>) -> Self {
        Self { current, throwable: None, state: None, reads_slots: true, reads_locks: false }
    }
}

impl<'a> EventThread for ThisThread<'_, 'a> {
    type Stack = SyncWalk<'a>;
    type Heap = JniHeap<'a>;

    fn name(&self) -> String {
        self.current.thread.name()
    }

    fn identity(&self) -> Thread {
        Thread { state: self.state, ..self.current.thread.identity() }
    }

    #[inline]
    fn stack(&self) -> Option<SyncWalk<'a>> {
        self.current.stack()
    }

    fn stack_room(&self) -> usize {
        self.current.stack_room()
    }

    fn heap(&self) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        self.current.heap()
    }

    fn read_state<'h>(
        &self,
        heap: impl FnOnce() -> Option<&'h (JniHeap<'a>, HeapObject<'a>)>,
        plans: &[&GuestPlan],
        rows: Option<u32>,
        frames: Option<(AttachedFrames<'_>, &SyncWalk<'a>)>,
    ) -> Vec<GuestState>
    where
        Self: 'h,
    {
        self.current.read_state(
            self.throwable.unwrap_or(self.current.thread.object),
            heap,
            Reading { plans, rows, frames: frames.map(|(frames, _)| frames) },
            frames.map(|(_, walk)| walk),
        )
    }

    #[inline]
    fn read_labels(&self, plans: &[GuestPlan]) -> Option<Labels> {
        self.current.read_labels(plans)
    }

    fn slots(&self, places: &[usize], is_secret: &dyn Fn(&str) -> bool) -> Vec<Slots> {
        if self.reads_slots { self.current.slots(places, is_secret) } else { Vec::new() }
    }

    #[inline]
    fn locks(&self) -> Vec<(usize, Lock)> {
        if self.reads_locks { self.current.locks() } else { Vec::new() }
    }
}
