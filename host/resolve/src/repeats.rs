//! The stacks that keep coming, as a view shows them.

use crate::view::Resolved;
use smallvec::SmallVec;
use stackglot_model::{Cache, Capture, Frames, View, fingerprint};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const MAX_STACKS: usize = 512;
/// A stack that shows more is not kept.
const MAX_FRAMES: usize = 256;

/// One of them.
#[derive(Clone)]
pub struct RepeatedStack {
    frames: Frames,
    pub(crate) guests: SmallVec<[usize; 4]>,
}

impl From<RepeatedStack> for Resolved {
    #[inline]
    fn from(RepeatedStack { frames, guests }: RepeatedStack) -> Self {
        Self { frames, guests, ..Self::default() }
    }
}

pub(crate) struct RepeatedStacks {
    shown: Cache<u64, RepeatedStack, MAX_STACKS>,
    /// The keys of recent stacks. Only one that comes again is kept.
    recent: Box<[AtomicU32]>,
}

impl Default for RepeatedStacks {
    fn default() -> Self {
        Self { shown: Cache::default(), recent: bytemuck::zeroed_slice_box(MAX_STACKS) }
    }
}

impl RepeatedStacks {
    /// Stands for all that the frames depend on. `None` for a capture that has more than a stack.
    #[inline]
    pub(crate) fn key(capture: &Capture, view: View, keeps_top_frame: bool) -> Option<u64> {
        let Capture { frames, states, contexts, slots, locks, jvm_work, .. } = capture;
        (contexts.is_empty() && slots.is_none() && locks.is_empty() && jvm_work.is_none())
            .then_some(())?;
        let start =
            fingerprint((view as u8, keeps_top_frame, bytemuck::cast_slice::<_, u8>(frames)));
        let states = states.iter().filter(|state| state.purpose.shapes_frames());
        Some(
            states.fold(start, |key, it| {
                fingerprint((key, it.guest, it.purpose as u8, &it.snapshot))
            }),
        )
    }

    #[inline]
    pub(crate) fn get(&self, key: u64) -> Option<RepeatedStack> {
        self.shown.get(&key)
    }

    /// What is unresolved may be so only for now.
    #[inline]
    pub(crate) fn offer(&self, key: u64, Resolved { frames, guests, failed, .. }: &Resolved) {
        let (slot, check) = (&self.recent[key as usize % MAX_STACKS], (key >> 32) as u32);
        if slot.load(Relaxed) != check {
            slot.store(check, Relaxed);
        } else if !failed && frames.len() <= MAX_FRAMES && !frames.iter().any(|it| it.unresolved) {
            self.shown
                .insert(key, RepeatedStack { frames: frames.clone(), guests: guests.clone() });
        }
    }
}
