//! Runs the plans of language plugins for a capture.

use crate::compiled::Plan;
use crate::heap::{Extent, Heap};
use crate::reader::{Reader, copy};
use stackglot_model::{GuestState, HostFrame, PlanError, Purpose, Snapshot};

/// One plan of one language plugin.
#[derive(Clone)]
pub struct GuestPlan {
    /// The plugin's place among those that are awake.
    pub guest: usize,
    /// What the copy is for.
    pub purpose: Purpose,
    /// What to read.
    pub reads: Plan,
}

impl GuestPlan {
    fn extent(&self) -> Extent {
        if self.purpose == Purpose::Site { Extent::Top } else { Extent::Whole }
    }

    /// Carries it out at the end of `out`, and stops once that has `limit` bytes. It allocates nothing if
    /// `out` has [`ROOM_AFTER_LIMIT`](crate::ROOM_AFTER_LIMIT) more than that, and than what the heap appends.
    pub fn append<H: Heap>(
        &self,
        heap: &H,
        start: &H::Object,
        out: &mut Snapshot,
        limit: usize,
    ) -> Option<PlanError> {
        let error;
        let mut reader = Reader::new(heap, self.extent());
        (reader.out, reader.limit) = (std::mem::take(out), limit);
        (*out, error) = reader.run(&self.reads, Some(start));
        error
    }

    /// Carries it out. Reads that name no root begin at `start`. With `rows`, a paired list has no more.
    pub fn read<H: Heap>(
        &self,
        heap: &H,
        start: Option<&H::Object>,
        rows: Option<u32>,
    ) -> GuestState {
        let (snapshot, error) = copy(
            heap,
            &self.reads,
            start,
            rows.filter(|_| self.purpose == Purpose::Frames).map_or(self.extent(), Extent::Rows),
        );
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
}

impl dyn Plans + '_ {
    /// Carries out those that these frames may need, for the heap's thread. This allocates.
    pub fn read<H: Heap>(&self, heap: &H, frames: &[HostFrame]) -> Vec<GuestState> {
        let plans = self.all().iter().enumerate();
        let mut needed = plans.filter(|(index, _)| self.is_needed(*index, frames)).peekable();
        let thread = needed.peek().and_then(|_| heap.thread());
        needed.map(|(_, plan)| plan.read(heap, thread.as_ref(), None)).collect()
    }
}
