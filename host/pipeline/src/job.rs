//! A capture on its way to the worker, with the policies that may want it.

use crate::classes::{ClassMatch, Kind};
use crate::event::KeptThrowable;
use crate::frames;
use crate::gate::{Gate, Stage};
use crate::rule_set::RuleSet;
use crate::weight::Weight;
use smallvec::SmallVec;
use stackglot_model::locals::Slot;
use stackglot_model::{Capture, ClassFileHold, Exception};
use std::sync::Arc;

pub(crate) struct Job {
    pub(crate) capture: Capture,
    pub(crate) rules: Arc<RuleSet>,
    pub(crate) claims: Claims,
    /// When it was taken, on the coarse monotonic clock.
    pub(crate) tick: u64,
    pub(crate) class: Arc<ClassMatch>,
    pub(crate) cause: Option<Box<Exception>>,
    /// The guest class, if a plugin is to name the exception.
    pub(crate) kind: Option<Arc<Kind>>,
    /// For `read_later`.
    pub(crate) throwable: Option<Box<KeptThrowable>>,
    pub(crate) _class_files: Option<ClassFileHold>,
    /// The event's own bytes or nanoseconds.
    pub(crate) size: u64,
}

pub(crate) type Claims = SmallVec<[Claim; 1]>;

/// One policy's claim on an event.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub(crate) policy: usize,
    pub(crate) stage: Stage,
    /// Of this event alone.
    pub(crate) own: Weight,
}

/// Counts an event that will go no further.
pub(crate) fn drop_claims(gates: &[Gate], claims: &[Claim]) {
    claims.iter().for_each(|claim| gates[claim.policy].drop_event(claim.stage));
}

impl Job {
    /// Roughly the memory that it holds.
    pub(crate) fn bytes(&self) -> usize {
        let Capture { thread, frames, message, states, slots, .. } = &self.capture;
        let causes = std::iter::successors(self.cause.as_deref(), |cause| cause.cause.as_deref());
        let messages = causes.flat_map(|cause| &cause.message).chain(message);
        let slots = slots.as_deref().unwrap_or_default().iter().flat_map(|(_, frame)| &frame.slots);
        let text = |slot: &Slot| if let Slot::Object(text) = slot { text.len() } else { 0 };
        size_of::<Self>()
            + frames.capacity() * size_of::<stackglot_model::HostFrame>()
            + thread.name.len()
            + messages.map(String::len).sum::<usize>()
            + slots.map(|slot| size_of::<Slot>() + text(slot)).sum::<usize>()
            + states.iter().map(|state| state.snapshot.0.len()).sum::<usize>()
    }

    /// Whether the worker will call the JVM again and again.
    pub(crate) fn needs_the_jvm(&self) -> bool {
        self.throwable.is_some() || self.capture.slots.is_some()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        frames::recycle(std::mem::take(&mut self.capture.frames));
    }
}
