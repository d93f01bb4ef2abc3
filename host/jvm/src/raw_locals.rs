//! Turns the words of another thread's frames into values. An address is followed only by loads that
//! survive a fault, and only as far as the classes that are loaded say.

use crate::heap::{Address, RawClasses, RawHeap, Renderer};
use crate::walker::AsyncWalker;
use crate::{Env, JniHeap};
use stackglot_model::locals::{MAX_FRAMES_WITH_SLOTS, MAX_TEXT_OF_SLOTS, Slot, Slots};
use stackglot_model::{HostFrame, Methods};
use stackglot_plan::{Heap, Plans};
use stackglot_unwind::{FrameWords, RawSlot, StackTop};
use std::cell::OnceCell;

/// The most classes that are looked up for one value.
const MAX_CLASSES: usize = 80;

/// Reads the variables of stacks that stand still.
pub struct RawLocals<'a> {
    env: Env<'a>,
    sight: AsyncWalker,
    classes: OnceCell<Option<RawClasses>>,
}

impl<'a> RawLocals<'a> {
    /// For the current thread to use.
    pub fn new(env: Env<'a>, sight: AsyncWalker) -> Self {
        Self { env, sight, classes: OnceCell::new() }
    }

    /// For `frames`, which follow `skipped` others.
    pub fn slots(
        &self,
        (stopped, heap): (Option<&StackTop>, &JniHeap<'_>),
        (frames, skipped): (&[HostFrame], usize),
        plans: &dyn Plans,
        is_secret: &dyn Fn(&str) -> bool,
    ) -> Option<Vec<(usize, Slots)>> {
        let (sight, limit) = (&self.sight, frames.len() + skipped);
        let collections = sight.unwinder().collections();
        let (mut words, goes_on) =
            stopped.map_or((Vec::new(), true), |stopped| sight.unwinder().slots(stopped, limit));
        if goes_on {
            sight.unwinder().slots_of_chunks(heap, &heap.thread()?, &mut words, limit);
        }
        let is_wanted = |frame: HostFrame| {
            plans.has_variables(frame)
                && sight.methods.get(frame.method()).is_some_and(|method| !method.hidden)
        };
        let wanted = words
            .into_iter()
            .skip(skipped)
            .zip(frames)
            .enumerate()
            .filter(|(_, (_, frame))| is_wanted(**frame));

        let mut room = MAX_TEXT_OF_SLOTS;
        let mut show = |address: usize| {
            let text = (room > 0).then(|| self.render(address, is_secret))??;
            room = room.saturating_sub(text.len());
            Some(text)
        };
        let mut value = |slot| match slot {
            RawSlot::Gone => Slot::Gone,
            RawSlot::Bits(bits) => Slot::Bits(bits),
            RawSlot::Reference(0) | RawSlot::CompressedReference(0) => Slot::Null,
            RawSlot::Reference(address) => show(address).map_or(Slot::Gone, Slot::Object),
            RawSlot::CompressedReference(narrow) => sight
                .encoding()
                .and_then(|encoding| show(encoding.widen(narrow)?))
                .map_or(Slot::Gone, Slot::Object),
            RawSlot::Word(word) => Slot::Word(word as i64, show(word)),
        };
        let of_frame = |(place, (FrameWords { tier, slots }, _))| {
            (place, Slots { tier, slots: slots.into_iter().map(&mut value).collect() })
        };
        let slots = wanted.take(MAX_FRAMES_WITH_SLOTS).map(of_frame).collect();
        // The addresses in the frames hold only until the next collection.
        (sight.encoding().is_none()
            || (collections.is_some() && sight.unwinder().collections() == collections))
            .then_some(slots)
    }

    /// `None` if there is no object at this address.
    fn render(&self, address: usize, is_secret: &dyn Fn(&str) -> bool) -> Option<String> {
        (address.is_multiple_of(8) && address >= 4096).then_some(())?;
        let classes = self.classes.get_or_init(|| self.sight.raw_classes()).as_ref()?;
        for _ in 0..MAX_CLASSES {
            let heap = RawHeap::new(classes);
            let text = Renderer { heap: &heap, is_secret }.try_object(&Address(address));
            let Some(missed) = heap.missed.get() else { return text };
            classes.add_at(self.env, missed)?;
        }
        None
    }
}
