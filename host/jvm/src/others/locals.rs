//! Turns the words of another thread's frames into values. An address is followed only by loads that
//! survive a fault, and only as far as the classes that are loaded say.

use super::Others;
use crate::JniHeap;
use crate::raw_heap::{Address, RawHeap};
use crate::render::Renderer;
use crate::walker::outside::{FrameWords, RawSlot, StackTop};
use stackglot_model::locals::{MAX_FRAMES_WITH_SLOTS, MAX_TEXT_OF_SLOTS, Slot, Slots};
use stackglot_model::{HostFrame, Methods};
use stackglot_plan::{Heap, Plans};

/// The most classes that are looked up for one value.
const MAX_CLASSES: usize = 80;

impl Others<'_> {
    /// For `frames`, which follow `skipped` others.
    pub(super) fn slots(
        &self,
        (stopped, heap): (Option<&StackTop>, &JniHeap<'_>),
        (frames, skipped): (&[HostFrame], usize),
        plans: &dyn Plans,
        is_secret: &dyn Fn(&str) -> bool,
    ) -> Option<Vec<(usize, Slots)>> {
        let (sight, limit) = (self.sight.as_ref()?, frames.len() + skipped);
        let (mut words, goes_on) =
            stopped.map_or((Vec::new(), true), |stopped| sight.slots_of_stopped(stopped, limit));
        if goes_on {
            sight.slots_of_chunks(heap, &heap.thread()?, &mut words, limit);
        }
        let is_wanted = |frame: HostFrame| {
            plans.has_variables(frame)
                && self.names.get(frame.method()).is_some_and(|method| !method.hidden)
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
        Some(wanted.take(MAX_FRAMES_WITH_SLOTS).map(of_frame).collect())
    }

    /// `None` if there is no object at this address.
    fn render(&self, address: usize, is_secret: &dyn Fn(&str) -> bool) -> Option<String> {
        let (jvm, env) = (self.jvm, self.env);
        (address.is_multiple_of(8) && address >= 4096).then_some(())?;
        let classes = self.classes.get_or_init(|| self.sight.as_ref()?.raw_classes()).as_ref()?;
        for _ in 0..MAX_CLASSES {
            let heap = RawHeap::new(classes);
            let text = Renderer { heap: &heap, is_secret }.try_object(&Address(address));
            let Some(missed) = heap.missed.get() else { return text };
            let class = jvm.class_index.find(jvm, env, missed, None)?;
            classes.teach(jvm, env, &jvm.classes.layout(jvm, env, class.get())?)?;
        }
        None
    }
}
