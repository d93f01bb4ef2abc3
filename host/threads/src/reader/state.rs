//! Carries out read plans for a thread that is not running.

use super::{Fingerprint, StackReader};
use stackglot_jvm::{JavaThread, JniHeap, Reading, StillStack};
use stackglot_model::{Capture, GuestState};
use stackglot_plan::{AttachedFrames, Plans};
use stackglot_unwind::StackTop;
use std::ops::Deref;

/// A thread whose frames the native walker has given.
#[derive(Clone, Copy)]
pub(crate) struct Stop<'s> {
    pub(super) thread: JavaThread<'s>,
    pub(super) fingerprint: Option<Fingerprint>,
    pub(super) is_unchanged: &'s dyn Fn() -> bool,
}

impl StackReader<'_> {
    /// With no `stop`, the variables of frames are missing.
    pub(crate) fn read_state<'h>(
        &self,
        capture: &Capture,
        heap: &impl Deref<Target = JniHeap<'h>>,
        plans: &dyn Plans,
        stop: Option<Stop<'_>>,
    ) -> Vec<GuestState> {
        let needed = plans.needed(&capture.frames);
        if needed.is_empty() {
            return Vec::new();
        }
        plans.attach(&*self.methods, &capture.frames);
        let attached = |attachments| AttachedFrames {
            frames: &capture.frames,
            skipped: self.api_frames(capture),
            attachments,
        };
        let reading =
            Reading { plans: &needed, rows: None, frames: plans.attachments().map(attached) };
        let read = |stack: Option<&StillStack<'_>>| self.jvm.read_state(heap, reading, stack, None);
        let stop = stop.filter(|_| reading.frames.is_some());
        stop.and_then(|stop| self.with_stack(stop, |stack| read(Some(stack))))
            .unwrap_or_else(|| read(None))
    }

    fn with_stack<T>(
        &self,
        Stop { thread, fingerprint, is_unchanged }: Stop<'_>,
        read: impl FnOnce(&StillStack<'_>) -> T,
    ) -> Option<T> {
        let unwinder = self.walker.as_ref()?.unwinder();
        let address =
            thread.on_carrier(|carrier| carrier.address()).unwrap_or_else(|| thread.address());
        let top = match fingerprint {
            Some(Fingerprint::Chunks(_)) => None,
            Some(Fingerprint::Held(place)) => Some(self.holds.borrow().stack_top(place)?),
            _ => Some(unwinder.stack_top(address?).ok()?),
        };
        let start = match top {
            Some(top) => Some((unwinder.start(&top)?, address?)),
            None => None,
        };
        // The hash of chunks takes JNI calls, and is checked afterwards.
        let is_still = || top.is_none() || is_unchanged();
        let process = || !self.is_in_transition && self.jvm.process_frames(thread);
        Some(read(&StillStack {
            unwinder,
            start,
            registers: top.as_ref().and_then(StackTop::registers),
            is_still: &is_still,
            process: &process,
        }))
    }
}
