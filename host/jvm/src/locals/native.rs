//! Any stopped thread's slots, from the words of its stack. An address is followed only by loads that
//! survive a fault, and only as far as the classes that are loaded say.

use super::{IsSecret, SlotSource, read};
use crate::heap::{Address, RawClasses, RawHeap, Renderer};
use crate::walker::AsyncWalker;
use crate::{Env, JniHeap};
use stackglot_model::locals::{Slot, Slots, Tier};
use stackglot_plan::Heap;
use stackglot_unwind::release::Encoding;
use stackglot_unwind::{Oop, StackTop};
use std::cell::OnceCell;

/// The most classes that are looked up for one value.
const MAX_CLASSES: usize = 80;

/// Reads the variables of stacks that stand still, on the current thread.
pub struct NativeSlots<'a> {
    env: Env<'a>,
    walker: AsyncWalker,
    classes: OnceCell<Option<RawClasses>>,
}

struct Fetched<'s, 'a>(&'s NativeSlots<'a>, Vec<Slots<Oop>>);

impl<'a> NativeSlots<'a> {
    /// It can serve many stacks.
    pub fn new(env: Env<'a>, walker: AsyncWalker) -> Self {
        Self { env, walker, classes: OnceCell::new() }
    }

    /// The slots of the frames at `places` in the stack of the heap's thread, for as many as can be read.
    /// With no `top`, all its frames are on the heap. `None` if a collection has run meanwhile.
    pub fn slots(
        &self,
        top: Option<&StackTop>,
        heap: &JniHeap<'_>,
        places: &[usize],
        is_secret: IsSecret<'_>,
    ) -> Option<Vec<Slots>> {
        let (unwinder, limit) = (self.walker.unwinder(), places.last().map_or(0, |last| last + 1));
        let collections = unwinder.collections();
        let (mut frames, goes_on) =
            top.map_or((Vec::new(), true), |top| unwinder.slots(top, limit));
        if goes_on {
            unwinder.slots_of_chunks(heap, &heap.thread()?, &mut frames, limit);
        }
        let slots = read(&Fetched(self, frames), places, is_secret);
        let is_unmoved = collections.is_some() && unwinder.collections() == collections;
        (is_unmoved || self.encoding().is_none()).then_some(slots)
    }

    /// A concurrent collector leaves stale references on a stack that is not running.
    fn encoding(&self) -> Option<Encoding> {
        self.walker.encoding().filter(|it| !it.is_concurrent())
    }
}

impl SlotSource for Fetched<'_, '_> {
    type Object = Oop;
    const GOES_PAST_LIMIT: bool = true;

    fn frame(&self, place: usize) -> Option<(Tier, impl Iterator<Item = Slot<Oop>>)> {
        self.1.get(place).map(|frame| (frame.tier, frame.slots.iter().cloned()))
    }

    fn render(&self, oop: &Oop, is_secret: IsSecret<'_>) -> Option<String> {
        let NativeSlots { env, walker, classes } = self.0;
        let encoding = self.0.encoding()?;
        let address = match *oop {
            Oop::Wide(address) => address,
            Oop::Narrow(narrow) => encoding.widen(narrow)?,
        };
        (address.is_multiple_of(8) && address >= 4096).then_some(())?;
        let classes = classes.get_or_init(|| walker.raw_classes()).as_ref()?;
        for _ in 0..MAX_CLASSES {
            let heap = RawHeap::new(classes);
            let text = Renderer { heap: &heap, is_secret }.try_object(&Address(address));
            let Some(missed) = heap.missed.get() else { return text };
            classes.learn(*env, missed)?;
        }
        None
    }
}
