//! The triggers `alloc`, `lock` and `jni-error`, which a thread reports of itself.

use super::Memory;
use super::thread::ThisThread;
use stackglot_jvm::Occurrence;
use stackglot_pipeline::{Amount, ClassMatch, Event, Published};
use std::sync::Arc;

#[inline]
pub(crate) fn offer(published: &Published<Memory>, occurrence: &Occurrence<'_>) {
    let &Occurrence { trigger, size, value, state, .. } = occurrence;
    occurrence.with_class(
        &published.memory.objects[trigger as usize],
        |lineage| Arc::new(ClassMatch::of_object(&published.rules, trigger, lineage)),
        |class| {
            if !class.is_ignored() {
                let thread =
                    ThisThread { state, reads_locks: true, ..ThisThread::new(&occurrence.current) };
                let (amount, message) = (Amount { size, value }, occurrence.message.as_deref());
                published.offer(
                    class,
                    &Event { amount, message, ..Event::new(thread, occurrence.hook_frames) },
                );
            }
        },
    );
}
