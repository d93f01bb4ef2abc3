//! Reads the variables of JVM frames, without deoptimising them. JVMTI needs a capability for that which
//! slows the whole JVM, and stops every thread for each slot.
//!
//! Only the fetching of a frame's slots is done in two ways. [`NativeSlots`] serves any thread, but finds
//! objects by address. That fails under ZGC and Shenandoah, for constants and dead variables, and without the
//! native walker. The JDK's `LiveStackFrame` has all of those, but serves only the current thread.

mod live;
mod native;
mod stack_walker;

pub(crate) use live::LiveVariables;
pub use native::NativeSlots;
pub(crate) use stack_walker::prepare;

use stackglot_model::locals::{MAX_TEXT_OF_SLOTS, Slot, Slots, Tier};

/// Whether a field's name marks it as secret, so that its value is left out.
type IsSecret<'s> = &'s dyn Fn(&str) -> bool;

/// Fetches the slots of one stack.
trait SlotSource {
    type Object;
    /// Whether frames past the limit on text still get their primitives.
    const GOES_PAST_LIMIT: bool;

    /// Of the frame at this place from the top.
    fn frame(&self, place: usize) -> Option<(Tier, impl Iterator<Item = Slot<Self::Object>>)>;

    /// `None` if there is no such object.
    fn render(&self, object: &Self::Object, is_secret: IsSecret<'_>) -> Option<String>;
}

/// The frames at `places`, with their objects as text, for as many as can be read.
fn read<S: SlotSource>(source: &S, places: &[usize], is_secret: IsSecret<'_>) -> Vec<Slots> {
    let mut room = MAX_TEXT_OF_SLOTS;
    let read_frame = |place: &usize| {
        let (tier, slots) = (room > 0 || S::GOES_PAST_LIMIT).then(|| source.frame(*place))??;
        let mut render = |object| {
            let text = (room > 0).then(|| source.render(&object, is_secret))??;
            room = room.saturating_sub(text.len());
            Some(text)
        };
        let slots = slots.map(|slot| match slot {
            Slot::Bits(bits) => Slot::Bits(bits),
            Slot::Null => Slot::Null,
            Slot::Gone => Slot::Gone,
            Slot::Object(object) => render(object).map_or(Slot::Gone, Slot::Object),
            Slot::Word(bits, object) => Slot::Word(bits, object.and_then(&mut render)),
        });
        Some(Slots { tier, slots: slots.collect() })
    };
    places.iter().map_while(read_frame).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every frame has an object of a third of the limit, a number, and the same object again.
    struct Large<const GOES_ON: bool>;

    impl<const GOES_ON: bool> SlotSource for Large<GOES_ON> {
        type Object = usize;
        const GOES_PAST_LIMIT: bool = GOES_ON;

        fn frame(&self, place: usize) -> Option<(Tier, impl Iterator<Item = Slot<usize>>)> {
            let object = Slot::Object(MAX_TEXT_OF_SLOTS / 3 + 1);
            (place < 9).then(|| (Tier::C1, [object.clone(), Slot::Bits(7), object].into_iter()))
        }

        fn render(&self, size: &usize, _: IsSecret<'_>) -> Option<String> {
            Some("x".repeat(*size))
        }
    }

    fn shapes(source: &impl SlotSource, places: &[usize]) -> Vec<String> {
        let letter = |slot: &Slot| match slot {
            Slot::Object(_) => 'o',
            Slot::Bits(7) => '7',
            _ => '-',
        };
        read(source, places, &|_| false)
            .iter()
            .map(|it| it.slots.iter().map(letter).collect())
            .collect()
    }

    #[test]
    fn no_object_is_rendered_past_the_limit_and_no_frame_after_a_missing_one() {
        assert_eq!(shapes(&Large::<false>, &[0, 2, 4]), ["o7o", "o7-"]);
        assert_eq!(shapes(&Large::<true>, &[0, 2, 4]), ["o7o", "o7-", "-7-"]);
        assert_eq!(shapes(&Large::<true>, &[0, 9, 4]), ["o7o"]);
    }
}
