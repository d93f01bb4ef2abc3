//! Runs the plans of language plugins for a capture.

use crate::compiled::Plan;
use crate::frames::{Attachments, Stack};
use crate::heap::{Extent, Heap};
use crate::once::Remembered;
use crate::reader::{Reader, USUAL_SIZE};
use stackglot_model::{GuestState, HostFrame, Methods, PlanError, Purpose, Snapshot};
use std::sync::Arc;

/// In bytes.
const USUAL_LABELS: usize = 256;

/// One plan of one plugin.
#[derive(Clone)]
pub struct GuestPlan {
    /// The plugin's place among those of its kind that are awake.
    pub guest: usize,
    /// What the copy is for.
    pub purpose: Purpose,
    /// What to read.
    pub reads: Plan,
    /// Without it, `once` has no effect.
    pub remembered: Option<Arc<Remembered>>,
}

impl GuestPlan {
    #[inline]
    fn reader<'a, H: Heap>(
        &'a self,
        heap: &'a H,
        stack: Option<Stack<'a, H::Object>>,
        rows: Option<u32>,
    ) -> Reader<'a, H> {
        let extent = match (self.purpose, rows) {
            (Purpose::Site, _) => Extent::Top,
            (Purpose::Frames, Some(rows)) => Extent::Rows(rows),
            _ => Extent::Whole,
        };
        let mut reader = Reader::new(heap, extent);
        (reader.guest, reader.stack, reader.remembered) =
            (self.guest, stack, self.remembered.as_deref());
        reader.explains &= self.purpose != Purpose::Labels;
        reader
    }

    /// Carries it out at the end of `out`, and stops once that has `limit` bytes. It allocates nothing if
    /// `out` has [`ROOM_AFTER_LIMIT`](crate::ROOM_AFTER_LIMIT) more than that, and than what the heap appends.
    pub fn append<H: Heap>(
        &self,
        heap: &H,
        stack: Option<Stack<'_, H::Object>>,
        out: &mut Snapshot,
        limit: usize,
    ) -> Option<PlanError> {
        let error;
        let mut reader = self.reader(heap, stack, None);
        (reader.out, reader.limit, reader.explains) = (std::mem::take(out), limit, false);
        (*out, error) = reader.run(&self.reads, heap.thread().as_ref());
        error
    }

    /// Carries it out. Reads that name no root begin at `start`. With `rows`, a paired list has no more.
    pub fn read<H: Heap>(
        &self,
        heap: &H,
        start: Option<&H::Object>,
        stack: Option<Stack<'_, H::Object>>,
        rows: Option<u32>,
    ) -> GuestState {
        let room = if self.purpose == Purpose::Labels { USUAL_LABELS } else { USUAL_SIZE };
        let (snapshot, error) =
            self.reader(heap, stack, rows).with_room(room).run(&self.reads, start);
        GuestState { error, ..self.state(snapshot) }
    }

    /// A copy that it has given, as a capture holds it.
    pub fn state(&self, snapshot: Snapshot) -> GuestState {
        GuestState { guest: self.guest, purpose: self.purpose, snapshot, error: None }
    }
}

/// What to read when a stack is captured on its thread's behalf. A signal handler calls these methods,
/// so none of them may allocate or lock.
pub trait Plans: Send + Sync {
    /// Every plan.
    fn all(&self) -> &[GuestPlan];
    /// Whether a stack with these frames may need the plan at this place of [`all`](Self::all).
    fn is_needed(&self, plan: usize, frames: &[HostFrame]) -> bool;
    /// Whether the variables of this frame may be shown.
    fn has_variables(&self, frame: HostFrame) -> bool;
    /// The most host frames that are of use.
    fn depth(&self) -> usize;
    /// Which methods have reads, if any plan has such.
    fn attachments(&self) -> Option<&Attachments>;
    /// Adds these frames' methods to those. No signal handler calls this one.
    fn attach(&self, methods: &dyn Methods, frames: &[HostFrame]);
}

impl dyn Plans + '_ {
    /// Those that these frames may need. This allocates.
    pub fn needed(&self, frames: &[HostFrame]) -> Vec<&GuestPlan> {
        let plans = self.all().iter().enumerate();
        plans.filter(|(index, _)| self.is_needed(*index, frames)).map(|(_, plan)| plan).collect()
    }
}
