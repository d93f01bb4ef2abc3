//! The buffers in which signal handlers leave samples. A handler has a buffer to itself while it
//! writes, and so does the sampler while it reads.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::session::{SampleSink, Session, Weight};
use crate::slot::SLOTS;
use atomic_refcell::AtomicRefCell;
use stackglot_jvm::{AsyncWalker, Miss, RawClasses};
use stackglot_model::{HostFrame, Moment, Snapshot, WalkEnd};
use stackglot_plan::ROOM_AFTER_LIMIT;
use stackglot_unwind::{MAX_FRAMES, Registers, SPARE_FRAMES, Start, UnresolvedMethod};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

const SAMPLES: usize = 1024;
const FRAMES: usize = 4 * MAX_FRAMES;
pub(crate) const TOPS: usize = 32;
const STATES: usize = 4 * SAMPLES;
/// The most plans, and bytes of what they copy, that a handler takes on. The sampler reads any more.
pub(crate) const MAX_STATES: usize = 64;
pub(crate) const MAX_STATE_BYTES: usize = 256 << 10;
/// In characters, of up to four bytes.
pub(crate) const MAX_NAME: u32 = 256;
const BYTES: usize = 4 * MAX_STATE_BYTES;

/// Empty while nothing is sampled. Borrowing one is an atomic operation that never waits.
pub(crate) static BUFFERS: [AtomicRefCell<Option<SampleBuffer>>; 8] =
    [const { AtomicRefCell::new(None) }; _];

/// All that a handler works from.
pub(crate) struct Context {
    pub(crate) walker: AsyncWalker,
    pub(crate) classes: Option<Arc<RawClasses>>,
    pub(crate) sink: Box<dyn SampleSink>,
    /// Of `cpu`, in nanoseconds.
    pub(crate) interval: u64,
}

impl Context {
    /// `None` if nobody wants samples just now.
    pub(crate) fn new(session: Session<'_>, earlier: Option<&Self>) -> Option<Self> {
        let Session { jvm, env, schedule, .. } = session;
        let walker = jvm.walker()?.async_walker(env)?;
        let sink = session.sink(&*walker.methods)?;
        let fresh = || walker.raw_classes().filter(|it| it.add_strings(env).is_some());
        let kept = earlier.and_then(|it| it.classes.clone()).filter(|classes| !classes.is_full());
        let classes = kept.or_else(|| fresh().map(Arc::new));
        Some(Self { walker, classes, sink, interval: schedule.cpu.unwrap_or(0) })
    }

    pub(crate) fn is_current(&self) -> bool {
        self.sink.is_current()
            && self.walker.is_current()
            && !self.classes.as_ref().is_some_and(|classes| classes.is_full())
    }
}

/// One sample. Its ranges are places in its buffer.
pub(crate) struct RawSample {
    pub(crate) slot: usize,
    pub(crate) time: SystemTime,
    pub(crate) moment: Moment,
    pub(crate) epoch: u32,
    pub(crate) weight: Weight,
    pub(crate) end: WalkEnd,
    pub(crate) frames: Range<usize>,
    pub(crate) unresolved: Range<usize>,
    pub(crate) states: Range<usize>,
    /// Its platform thread's name, if the handler could read that.
    pub(crate) name: Option<Range<usize>>,
    /// The id and the name of a virtual thread.
    pub(crate) mounted: Option<(i64, Range<usize>)>,
    /// Its thread is waiting for the sampler to read the heap, for as long as its `wait_sequence` has this value.
    pub(crate) wait: Option<u32>,
    /// What the handler has lacked.
    pub(crate) missed: Option<Miss>,
    /// How many of its frames were known to have reads when those were carried out.
    pub(crate) attached: usize,
    /// A concurrent collector has yet to bring the JVM's own reference to its thread up to date.
    pub(crate) has_stale_root: bool,
}

impl RawSample {
    /// Whether the walk has failed in a virtual thread's older frames. One that had failed before still has labels.
    pub(crate) fn has_failed_since(&self, end: WalkEnd) -> bool {
        end.is_failure() && end != self.end
    }

    /// Whether its frames may be a virtual thread's.
    pub(crate) fn may_be_virtual(&self) -> bool {
        matches!(self.end, WalkEnd::Continuation | WalkEnd::ReturnBarrier)
            || (self.end.is_cut()
                && SLOTS.get(self.slot).is_some_and(|it| it.is_carrier.load(Ordering::Relaxed)))
    }
}

/// No vector ever grows. Its pages cost nothing until they are used.
pub(crate) struct SampleBuffer {
    pub(crate) context: Arc<Context>,
    pub(crate) samples: Vec<RawSample>,
    pub(crate) frames: Vec<HostFrame>,
    pub(crate) unresolved: Vec<UnresolvedMethod>,
    /// A plan, and its bytes.
    pub(crate) states: Vec<(usize, Range<usize>)>,
    pub(crate) bytes: Snapshot,
    /// For samples whose threads wait, by their places: where their frames' variables are.
    pub(crate) tops: Vec<(usize, Start, Registers)>,
}

impl SampleBuffer {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            samples: Vec::with_capacity(SAMPLES),
            frames: Vec::with_capacity(FRAMES + SPARE_FRAMES),
            unresolved: Vec::with_capacity(FRAMES + SPARE_FRAMES),
            states: Vec::with_capacity(STATES),
            tops: Vec::with_capacity(TOPS),
            bytes: Snapshot(Vec::with_capacity(BYTES + 4 * ROOM_AFTER_LIMIT)),
        }
    }

    pub(crate) fn clear(&mut self) {
        self.samples.clear();
        self.frames.clear();
        self.unresolved.clear();
        self.states.clear();
        self.bytes.0.clear();
        self.tops.clear();
    }

    /// Whether the largest sample would fit.
    pub(crate) fn has_room(&self) -> bool {
        self.samples.len() < SAMPLES
            && self.frames.len() + MAX_FRAMES <= FRAMES
            && self.states.len() + MAX_STATES <= STATES
            && self.bytes.0.len() + 4 * MAX_NAME as usize + MAX_STATE_BYTES <= BYTES
    }

    pub(crate) fn is_filling(&self) -> bool {
        self.samples.len() > SAMPLES / 2
            || self.frames.len() > FRAMES / 2
            || self.bytes.0.len() > BYTES / 2
    }
}
