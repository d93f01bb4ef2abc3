//! A walk of one thread's stack.

use crate::{HostFrame, Methods};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Why a walk ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WalkEnd {
    /// At the bottom of the stack.
    Bottom,
    /// At the entry of a continuation, which is the bottom of a virtual thread's stack.
    Continuation,
    /// At a continuation's return barrier: the frames that follow are on the heap.
    ReturnBarrier,
    /// It has as many frames as were wanted. There may be more.
    Limit,
    /// At a call from foreign code, which the native walker does not follow.
    Upcall,
    /// The running method is known, and its caller is not.
    NoCaller,
    /// An address could not be read, or a frame lay outside the thread's stack.
    Fault,
    /// At an address that no Java frame returns to, or in a frame that is half built.
    UnknownFrame,
    /// A method has no `jmethodID` yet, or its class has been redefined or unloaded.
    NoMethodId,
    /// The thread is running Java code, or rebuilding a deoptimised frame.
    Running,
    /// The native walker has not yet been checked against JVMTI on this kind of frame.
    Unchecked,
    /// The native walker is switched off, or does not know this JVM.
    Disabled,
    /// No sample was taken while the thread ran.
    NotSampled,
}

impl WalkEnd {
    /// Whether the frames so far are right, and more follow that the walk did not reach.
    #[inline]
    pub fn is_cut(self) -> bool {
        matches!(self, Self::Limit | Self::Upcall | Self::NoCaller)
    }

    /// Whether an asynchronous walk that ended so has no frames that can be trusted.
    #[inline]
    pub fn is_failure(self) -> bool {
        !self.is_cut() && !matches!(self, Self::Bottom | Self::Continuation | Self::ReturnBarrier)
    }
}

/// Counts walks by why they ended. It neither allocates nor locks.
#[derive(Default)]
pub struct WalkEndCounts([AtomicU64; CAUSES.len()]);

/// The names that `status` shows, in the order of [`WalkEnd`].
const CAUSES: [&str; WalkEnd::NotSampled as usize + 1] = [
    "no_frames",
    "continuation",
    "frames_on_heap",
    "depth_limit",
    "upcall",
    "no_caller",
    "bad_address",
    "unknown_frame",
    "no_method_id",
    "running",
    "self_check",
    "walker_off",
    "not_sampled",
];

impl WalkEndCounts {
    /// With every count at zero.
    pub const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; _])
    }

    /// Counts one walk.
    pub fn add(&self, end: WalkEnd) {
        self.0[end as usize].fetch_add(1, Ordering::Relaxed);
    }

    /// The counts that are not zero, by the name of their cause.
    pub fn by_cause(&self) -> BTreeMap<&'static str, u64> {
        let counts = self.0.iter().map(|count| count.load(Ordering::Relaxed));
        CAUSES.into_iter().zip(counts).filter(|(_, count)| *count > 0).collect()
    }
}

/// A walk that can stop and go on, since only plugins know how many host frames make one shown.
pub trait Stack {
    /// Extends `frames`, which holds what earlier calls gave, to at least `wanted` frames.
    fn fill(&mut self, frames: &mut Vec<HostFrame>, wanted: usize) -> WalkEnd;

    /// The table that the frames' ids refer to.
    fn methods(&self) -> &dyn Methods;

    /// The same table, to keep.
    fn share_methods(&self) -> Arc<dyn Methods>;
}
