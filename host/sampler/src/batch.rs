//! The buffers in which signal handlers leave samples. A handler has a buffer to itself while it
//! writes, and so does the sampler while it reads.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::Audience;
use stackglot_jvm::{AsyncWalker, RawClasses};
use stackglot_model::{HostFrame, Moment, Snapshot, WalkEnd};
use stackglot_plan::ROOM_AFTER_LIMIT;
use stackglot_unwind::{MAX_FRAMES, SPARE_FRAMES, UnresolvedMethod};
use std::ops::{Deref, DerefMut, Range};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::SystemTime;

const LANE_COUNT: usize = 8;
const NOTES: usize = 1024;
const FRAMES: usize = 4 * MAX_FRAMES;
const STATES: usize = 4 * NOTES;
/// The most plans, and bytes of what they copy, that a handler takes on. The sampler reads any more.
pub(crate) const MAX_STATES: usize = 64;
pub(crate) const MAX_STATE_BYTES: usize = 256 << 10;
const BYTES: usize = 4 * MAX_STATE_BYTES;

/// Null while a handler or the sampler has the batch, and while nothing is sampled.
pub(crate) static LANES: [Lane; LANE_COUNT] =
    [const { Lane(AtomicPtr::new(null_mut())) }; LANE_COUNT];

/// All that a handler works from.
pub(crate) struct Setup {
    pub(crate) sight: AsyncWalker,
    pub(crate) classes: Option<Arc<RawClasses>>,
    pub(crate) audience: Box<dyn Audience>,
    /// Of `cpu`, in nanoseconds.
    pub(crate) interval: u64,
}

/// One sample. Its ranges are places in its batch.
pub(crate) struct Note {
    pub(crate) seat: usize,
    pub(crate) time: SystemTime,
    pub(crate) moment: Moment,
    pub(crate) epoch: u32,
    /// The nanoseconds that it stands for.
    pub(crate) cpu: u64,
    pub(crate) wall: u64,
    pub(crate) ending: WalkEnd,
    pub(crate) frames: Range<usize>,
    pub(crate) strangers: Range<usize>,
    pub(crate) states: Range<usize>,
    /// The id and the name of a virtual thread.
    pub(crate) mounted: Option<(i64, Range<usize>)>,
    /// Its thread is waiting for the sampler to read the heap, for as long as its gate has this value.
    pub(crate) ticket: Option<u32>,
    /// A `Klass` that the handler did not know.
    pub(crate) missed: Option<usize>,
}

/// No vector ever grows. Its pages cost nothing until they are used.
pub(crate) struct Batch {
    pub(crate) setup: Arc<Setup>,
    pub(crate) notes: Vec<Note>,
    pub(crate) frames: Vec<HostFrame>,
    pub(crate) strangers: Vec<UnresolvedMethod>,
    /// A plan, and its bytes.
    pub(crate) states: Vec<(usize, Range<usize>)>,
    pub(crate) bytes: Snapshot,
}

impl Batch {
    pub(crate) fn new(setup: Arc<Setup>) -> Box<Self> {
        Box::new(Self {
            setup,
            notes: Vec::with_capacity(NOTES),
            frames: Vec::with_capacity(FRAMES + SPARE_FRAMES),
            strangers: Vec::with_capacity(FRAMES + SPARE_FRAMES),
            states: Vec::with_capacity(STATES),
            bytes: Snapshot(Vec::with_capacity(BYTES + 4 * ROOM_AFTER_LIMIT)),
        })
    }

    pub(crate) fn clear(&mut self) {
        self.notes.clear();
        self.frames.clear();
        self.strangers.clear();
        self.states.clear();
        self.bytes.0.clear();
    }

    /// Whether the largest sample would fit.
    pub(crate) fn has_room(&self) -> bool {
        self.notes.len() < NOTES
            && self.frames.len() + MAX_FRAMES <= FRAMES
            && self.states.len() + MAX_STATES <= STATES
            && self.bytes.0.len() + MAX_STATE_BYTES <= BYTES
    }

    pub(crate) fn is_filling(&self) -> bool {
        self.notes.len() > NOTES / 2
            || self.frames.len() > FRAMES / 2
            || self.bytes.0.len() > BYTES / 2
    }
}

pub(crate) struct Lane(AtomicPtr<Batch>);

/// A batch that goes back to its lane.
pub(crate) struct Borrowed(&'static Lane, *mut Batch);

impl Lane {
    /// The caller has the lane until it calls [`put`](Self::put).
    pub(crate) fn take(&self) -> Option<Box<Batch>> {
        let batch = self.0.swap(null_mut(), Ordering::Acquire);
        // SAFETY: it came from a box, and the swap has made it the caller's alone.
        (!batch.is_null()).then(|| unsafe { Box::from_raw(batch) })
    }

    pub(crate) fn put(&self, batch: Box<Batch>) {
        self.0.store(Box::into_raw(batch), Ordering::Release);
    }

    pub(crate) fn borrow(&'static self) -> Option<Borrowed> {
        self.take().map(|batch| Borrowed(self, Box::into_raw(batch)))
    }
}

impl Deref for Borrowed {
    type Target = Batch;

    fn deref(&self) -> &Batch {
        // SAFETY: it is this value's alone.
        unsafe { &*self.1 }
    }
}

impl DerefMut for Borrowed {
    fn deref_mut(&mut self) -> &mut Batch {
        // SAFETY: it is this value's alone.
        unsafe { &mut *self.1 }
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        self.0.0.store(self.1, Ordering::Release);
    }
}
