//! Carries what is known at the start of `takes_backtrace` or `own_trace` to the Java trace that follows.

use super::Memory;
use stackglot_jvm::{CurrentThread, HookId, Object};
use stackglot_pipeline::{GuestTrace, Published};
use stackglot_plan::Heap;
use std::cell::Cell;

/// What the thread's next Java trace may be for.
#[derive(Clone, Copy, Default)]
pub(super) struct Pending {
    pub(super) exception: Option<GuestTrace>,
    /// The guest that will discard some of its frames.
    pub(super) own: Option<usize>,
}

thread_local! {
    /// With the serial of its rules, and its Java thread: a virtual one may change its carrier in between.
    static PENDING: Cell<Option<(Pending, u64, i64)>> = const { Cell::new(None) };
}

pub(crate) fn starting(
    published: &Published<Memory>,
    current: &CurrentThread<'_>,
    receiver: Object<'_>,
    point: HookId,
) {
    let (Published { rules, memory, .. }, mut pending) = (published, take(published, current));
    let is_here = |(class, method)| point.is(class, method);
    let guests = rules.resolver.guests.iter().enumerate();
    for (index, guest) in guests.filter(|(_, guest)| guest.may_read_heap()) {
        let manifest = guest.manifest();
        if manifest.backtrace_point().is_some_and(is_here) {
            pending.exception = current.heap_with(receiver).and_then(|(heap, exception)| {
                let table =
                    manifest.objects.iter().find(|it| heap.is_instance(&exception, &it.class));
                let class = memory.guest_objects.classes.of(&heap, &exception, table?)?;
                GuestTrace::of(rules, index, &class, current.stack_room())
            });
        }
        if let Some(trace) = manifest.own_trace.as_ref().filter(|it| is_here(it.point())) {
            let find =
                || current.heap_with(receiver).map(|(heap, it)| trace.applies_to(&heap, &it));
            let applies = memory.own_traces.among_few(current.env, receiver, index as u32, find);
            pending.own = (applies == Some(true)).then_some(index);
        }
    }
    let is_wanted = pending.exception.is_some() || pending.own.is_some();
    PENDING.set(is_wanted.then(|| (pending, rules.serial, current.thread.id())));
}

#[inline]
pub(super) fn take(published: &Published<Memory>, current: &CurrentThread<'_>) -> Pending {
    let is_ours =
        |(_, rules, thread): &_| (*rules, *thread) == (published.rules.serial, current.thread.id());
    PENDING.take().filter(is_ours).map(|(pending, ..)| pending).unwrap_or_default()
}
