//! The triggers `alloc`, `live`, `lock` and `jni-error`, which a thread reports of itself.

use super::Memory;
use super::objects::ThisObject;
use super::thread::ThisThread;
use stackglot_jvm::Occurrence;
use stackglot_model::Trigger;
use stackglot_pipeline::{Amount, ClassMatch, Event, Published};
use std::sync::Arc;

#[inline]
pub(crate) fn offer(published: &Published<Memory>, occurrence: &Occurrence<'_>) {
    let object = ThisObject::new(published, occurrence);
    if occurrence.trigger == Trigger::Alloc {
        published.memory.guest_objects.read_last();
        if published.rules.has_live {
            offer_as(Trigger::Live, published, occurrence, &object);
        }
    }
    offer_as(occurrence.trigger, published, occurrence, &object);
}

#[inline]
fn offer_as(
    trigger: Trigger,
    published: &Published<Memory>,
    occurrence: &Occurrence<'_>,
    object: &ThisObject<'_, '_>,
) {
    let &Occurrence { size, value, state, .. } = occurrence;
    occurrence.with_class(
        &published.memory.objects[trigger as usize],
        |lineage| Arc::new(ClassMatch::of_object(&published.rules, trigger, lineage)),
        |class| {
            if !class.is_ignored() {
                let reads_locks = trigger != Trigger::Live;
                let thread =
                    ThisThread { state, reads_locks, ..ThisThread::new(&occurrence.current) };
                let (amount, message) = (Amount { size, value }, occurrence.message.as_deref());
                let event = Event::new(thread, occurrence.hook_frames);
                published.offer(class, &Event { amount, message, object: Some(object), ..event });
            }
        },
    );
}
