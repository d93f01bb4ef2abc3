//! The triggers `alloc`, `lock` and `jni-error`, which a thread reports of itself.

use super::Memory;
use stackglot_jvm::{HeapObject, JniHeap, Occurrence, SyncWalk};
use stackglot_model::locals::Slots;
use stackglot_model::{Lock, Thread, Trigger};
use stackglot_pipeline::{Amount, Event, Published};
use std::sync::Arc;

#[inline]
pub(crate) fn offer(Published { live, memory }: &Published<Memory>, occurrence: &Occurrence<'_>) {
    let classes =
        if occurrence.trigger == Trigger::Alloc { &memory.allocated } else { &memory.locked };
    occurrence.with_class(
        classes,
        |lineage| Arc::new(live.match_object(occurrence.trigger, lineage)),
        |class| {
            if !class.is_ignored() {
                live.offer(class, &Occurred(occurrence));
            }
        },
    );
}

struct Occurred<'o, 'a>(&'o Occurrence<'a>);

impl<'a> Event for Occurred<'_, 'a> {
    type Stack = SyncWalk<'a>;
    type Heap = JniHeap<'a>;

    #[inline]
    fn hook_frames(&self) -> usize {
        self.0.hook_frames
    }

    fn thread_name(&self) -> String {
        self.0.here.thread_name()
    }

    fn thread(&self) -> Thread {
        Thread { state: self.0.state, ..self.0.here.thread() }
    }

    #[inline]
    fn stack(&self) -> Option<SyncWalk<'a>> {
        self.0.here.stack()
    }

    fn stack_room(&self) -> usize {
        self.0.here.stack_room()
    }

    fn heap(&self) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        self.0.here.heap()
    }

    fn slots(&self, places: &[usize], is_secret: &dyn Fn(&str) -> bool) -> Vec<Slots> {
        self.0.here.slots(places, is_secret)
    }

    #[inline]
    fn amount(&self) -> Amount {
        Amount { size: self.0.size, value: self.0.value }
    }

    #[inline]
    fn locks(&self) -> Vec<(usize, Lock)> {
        self.0.here.locks()
    }

    fn message(&self) -> Option<String> {
        self.0.message.clone()
    }
}
