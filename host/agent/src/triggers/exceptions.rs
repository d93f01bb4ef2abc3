//! The `exception` trigger: joins the JVM's hooks to the pipeline.

use super::Memory;
use super::recent_locals;
use super::thread::ThisThread;
use stackglot_jvm::{
    CurrentThread, HeapObject, HookId, HookPoint, JniHeap, NewThrowable, ObjectMap, SyncWalk,
};
use stackglot_model::Exception;
use stackglot_pipeline::{
    ClassMatch, Event, KeptThrowable, Kind, NewTrace, PendingLocals, Published, Throwable,
    replace_trace,
};
use stackglot_plan::Extent;
use stackglot_resolve::Plugin;
use std::sync::{Arc, LazyLock};

/// The guest objects that throwables have carried, under any rules.
static CARRIED: LazyLock<ObjectMap<()>> = LazyLock::new(ObjectMap::default);

pub(super) struct KnownClass {
    matched: Arc<ClassMatch>,
    /// The hooks at which its exceptions are complete.
    complete: Vec<HookId>,
    kinds: ObjectMap<Arc<Kind>>,
}

/// Where guest runtimes finish their exceptions.
pub(crate) fn points(plugins: &[Arc<dyn Plugin>]) -> Vec<HookPoint> {
    let granted = plugins.iter().filter(|plugin| plugin.grants().heap);
    let families = granted.flat_map(|plugin| &plugin.manifest().exceptions);
    families
        .flat_map(|family| family.points())
        .map(|(class, method)| HookPoint { class: class.to_owned(), method: method.to_owned() })
        .collect()
}

#[inline]
pub(crate) fn offer(published: &Published<Memory>, throwable: &NewThrowable<'_>) {
    with_class(published, throwable, |class| {
        let (made, is_preallocated) =
            (Made { throwable, class }, throwable.point == HookId::PREALLOCATED);
        // The JVM shares a preallocated one among throws.
        if !is_preallocated {
            replace_trace(&published.rules, &class.matched, &made.event());
        }
        if !class.matched.is_ignored()
            && (is_preallocated || class.complete.contains(&throwable.point))
        {
            published.offer(&class.matched, &made.event());
        }
    });
}

/// Says whether the JVM's own walk can be left out.
#[inline]
pub(crate) fn fill_trace(published: &Published<Memory>, throwable: &NewThrowable<'_>) -> bool {
    let mut is_filled = false;
    with_class(published, throwable, |class| {
        is_filled = class.matched.is_traced()
            && stackglot_pipeline::fill_trace(
                &published.rules,
                &class.matched,
                &Made { throwable, class }.event(),
            );
    });
    is_filled
}

#[inline]
fn with_class(
    published: &Published<Memory>,
    throwable: &NewThrowable<'_>,
    visit: impl FnOnce(&KnownClass),
) {
    let meet = |lineage| {
        let (matched, hook) = ClassMatch::of_exception(&published.rules, lineage, HookId::of);
        let complete = hook.unwrap_or_else(|| vec![HookId::THROWABLE]);
        KnownClass { matched: Arc::new(matched), complete, kinds: ObjectMap::default() }
    };
    throwable.with_class(&published.memory.exceptions, meet, visit);
}

struct Made<'e, 'a> {
    throwable: &'e NewThrowable<'a>,
    class: &'e KnownClass,
}

impl<'e, 'a> Made<'e, 'a> {
    #[inline]
    fn event(&self) -> Event<'_, ThisThread<'e, 'a>> {
        // A preallocated throwable comes from no hook, and with no stack or heap to spare.
        let is_preallocated = self.throwable.point == HookId::PREALLOCATED;
        let thread = ThisThread {
            reads_slots: !is_preallocated,
            ..ThisThread::new(&self.throwable.current)
        };
        let hook_frames = if is_preallocated { 0 } else { CurrentThread::HOOK_FRAMES };
        Event { throwable: Some(self), ..Event::new(thread, hook_frames) }
    }
}

impl<'a> Throwable<ThisThread<'_, 'a>> for Made<'_, 'a> {
    fn message(&self) -> Option<String> {
        self.throwable.message()
    }

    fn cause(&self, with_messages: bool) -> Option<Box<Exception>> {
        self.throwable.cause(with_messages)
    }

    fn heap(&self) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        self.throwable.heap()
    }

    fn kind(&self, heap: &JniHeap<'a>, object: &HeapObject<'a>) -> Option<Arc<Kind>> {
        heap.get_or_insert(&self.class.kinds, object, Arc::default)
    }

    fn is_first_to_carry(&self, heap: &JniHeap<'a>, object: &HeapObject<'a>) -> bool {
        let mut is_first = false;
        heap.get_or_insert(&CARRIED, object, || is_first = true).is_none() || is_first
    }

    fn set_trace(&self, trace: NewTrace<'_, SyncWalk<'a>>) -> bool {
        match trace {
            NewTrace::Empty => self.throwable.clear_trace(),
            NewTrace::Host(stack, frames) => self.throwable.set_host_trace(stack, frames),
            NewTrace::Shown(frames) => self.throwable.set_trace(frames),
        }
    }

    fn keep_locals(&self, locals: PendingLocals) {
        if let Some(throwable) = self.throwable.weak() {
            recent_locals::keep(throwable, locals);
        }
    }

    fn keep(&self) -> Option<Box<KeptThrowable>> {
        let soft = self.throwable.soft()?;
        Some(Box::new(move |plan| {
            soft.read(|heap, it| stackglot_plan::copy(heap, plan, Some(it), Extent::Whole))
        }))
    }
}
