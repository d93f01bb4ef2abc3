//! Carries a guest exception's policies from the start of `takes_backtrace` to the Java trace that it asks for.

use super::Memory;
use stackglot_jvm::{CurrentThread, HookId, Object};
use stackglot_pipeline::{GuestTrace, Published};
use stackglot_plan::Heap;
use std::cell::Cell;

thread_local! {
    /// With the serial of its rules, and its Java thread: a virtual one may change its carrier in between.
    static PENDING: Cell<Option<(GuestTrace, u64, i64)>> = const { Cell::new(None) };
}

pub(crate) fn starting(
    published: &Published<Memory>,
    current: &CurrentThread<'_>,
    exception: Object<'_>,
    point: HookId,
) {
    let rules = &published.rules;
    let find = || {
        let mut guests = rules.resolver.guests.iter().enumerate();
        let (index, guest) = guests.find(|(_, guest)| {
            let own = guest.manifest().backtrace_point().filter(|_| guest.may_read_heap());
            own.is_some_and(|(class, method)| HookId::of(class, method) == Some(point))
        })?;
        let (heap, exception) = current.heap_with(exception)?;
        let table =
            guest.manifest().objects.iter().find(|it| heap.is_instance(&exception, &it.class))?;
        let class = published.memory.guest_objects.classes.of(&heap, &exception, table)?;
        GuestTrace::of(rules, index, &class, current.stack_room())
    };
    PENDING.set(find().map(|trace| (trace, rules.serial, current.thread.id())));
}

#[inline]
pub(super) fn take(
    published: &Published<Memory>,
    current: &CurrentThread<'_>,
) -> Option<GuestTrace> {
    let (trace, rules, thread) = PENDING.take()?;
    (rules == published.rules.serial && thread == current.thread.id()).then_some(trace)
}
