//! A stack that was read on behalf of another thread: by a signal handler, or while it stood still.

use crate::locals::Slots;
use crate::plan::Plan;
use crate::{HostFrame, Lock, Methods, Snapshot, Thread};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

/// Raw frames and the interpreters' state, from one instant.
#[derive(Clone)]
pub struct Sample {
    /// When it was taken.
    pub time: SystemTime,
    /// The same, among all samples.
    pub moment: Moment,
    /// Whose stack it is.
    pub thread: Thread,
    /// The table that the frames' ids refer to.
    pub methods: Arc<dyn Methods>,
    /// Innermost first.
    pub frames: Vec<HostFrame>,
    /// Whether they reach the bottom of the stack.
    pub is_whole: bool,
    /// What the JVM said of the event.
    pub message: Option<String>,
    /// What read plans gave.
    pub states: Vec<PlanResult>,
    /// The slots of some frames, each with the frame's place.
    pub slots: Vec<(usize, Slots)>,
    /// Each with the place of its frame.
    pub locks: Vec<(usize, Lock)>,
}

impl Sample {
    /// One whose stack is unknown, taken now.
    pub fn new(thread: Thread, methods: Arc<dyn Methods>) -> Self {
        let (frames, is_whole, message, states, slots, locks) = Default::default();
        let (time, moment) = (SystemTime::now(), Moment::next());
        Self { time, moment, thread, methods, frames, is_whole, message, states, slots, locks }
    }
}

/// What one read plan gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlanResult {
    /// Its place in [`Plans::all`].
    pub plan: usize,
    /// The copy.
    pub snapshot: Snapshot,
}

/// The read plans to carry out for a sample. A signal handler calls these methods, so none of them
/// may allocate or lock.
pub trait Plans: Send + Sync {
    /// Every plan, and how much of its lists to copy.
    fn all(&self) -> &[(Plan, crate::heap::Extent)];
    /// Whether a stack with these frames may need a plan.
    fn is_needed(&self, plan: usize, frames: &[HostFrame]) -> bool;
    /// Whether the variables of this frame may be shown.
    fn has_variables(&self, frame: HostFrame) -> bool;
    /// The most host frames that are of use.
    fn depth(&self) -> usize;
}

/// A clock that advances with each sample, so that a thread can tell cheaply whether any has been
/// taken since it last looked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(u64);

static SAMPLES: AtomicU64 = AtomicU64::new(0);

impl Moment {
    /// Later than every sample so far, and no later than the next.
    #[inline]
    pub fn now() -> Self {
        Self(SAMPLES.load(Ordering::Acquire))
    }

    /// The moment of a new sample.
    #[inline]
    pub fn next() -> Self {
        Self(SAMPLES.fetch_add(1, Ordering::AcqRel))
    }
}
