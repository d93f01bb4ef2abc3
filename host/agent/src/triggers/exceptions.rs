//! The `exception` trigger: joins the JVM's hooks to the pipeline.

use super::Memory;
use crate::api::recent;
use stackglot_jvm::{
    HeapObject, Here, JniHeap, NewThrowable, ObjectMap, Point, PointId, SoftObject, SyncWalk,
};
use stackglot_model::locals::Slots;
use stackglot_model::{Exception, Frame, HostFrame, Snapshot, Surprise, Thread};
use stackglot_pipeline::{ClassMatch, Event, KeptCapture, KeptThrowable, Kind, Published};
use stackglot_plan::{Extent, Plan};
use stackglot_resolve::Plugin;
use std::sync::{Arc, LazyLock};

/// The guest objects that throwables have carried, under any rules.
static CARRIED: LazyLock<ObjectMap<()>> = LazyLock::new(ObjectMap::default);

pub(super) struct KnownClass {
    matched: Arc<ClassMatch>,
    /// The hooks at which its exceptions are complete.
    complete: Vec<PointId>,
    kinds: ObjectMap<Arc<Kind>>,
}

/// Where guest runtimes finish their exceptions.
pub(crate) fn points(plugins: &[Arc<dyn Plugin>]) -> Vec<Point> {
    let granted = plugins.iter().filter(|plugin| plugin.grants().heap);
    let families = granted.flat_map(|plugin| &plugin.manifest().exceptions);
    families
        .flat_map(|family| family.points())
        .map(|(class, method)| Point { class: class.to_owned(), method: method.to_owned() })
        .collect()
}

#[inline]
pub(crate) fn offer(rules: &Published<Memory>, throwable: &NewThrowable<'_>) {
    with_class(rules, throwable, |class| {
        let is_bare = throwable.point() == PointId::THROWN;
        // The JVM shares a bare one among throws.
        if !is_bare {
            rules.live.replace_trace(&class.matched, &Made { throwable, class });
        }
        if !class.matched.is_ignored() && (is_bare || class.complete.contains(&throwable.point())) {
            rules.live.offer(&class.matched, &Made { throwable, class });
        }
    });
}

/// Says whether the JVM's own walk can be left out.
#[inline]
pub(crate) fn fill_trace(rules: &Published<Memory>, throwable: &NewThrowable<'_>) -> bool {
    let mut is_filled = false;
    with_class(rules, throwable, |class| {
        is_filled = class.matched.is_traced()
            && rules.live.fill_trace(&class.matched, &Made { throwable, class });
    });
    is_filled
}

#[inline]
fn with_class(
    rules: &Published<Memory>,
    throwable: &NewThrowable<'_>,
    visit: impl FnOnce(&KnownClass),
) {
    let meet = |lineage| {
        let (matched, hook) = rules.live.match_class(lineage, PointId::of);
        let complete = hook.unwrap_or_else(|| vec![PointId::THROWABLE]);
        KnownClass { matched: Arc::new(matched), complete, kinds: ObjectMap::default() }
    };
    throwable.with_class(&rules.memory.exceptions, meet, visit);
}

struct Made<'e, 'a> {
    throwable: &'e NewThrowable<'a>,
    class: &'e KnownClass,
}

impl<'a> Event for Made<'_, 'a> {
    type Stack = SyncWalk<'a>;
    type Heap = JniHeap<'a>;

    #[inline]
    fn hook_frames(&self) -> usize {
        if self.throwable.point() == PointId::THROWN { 0 } else { Here::HOOK_FRAMES }
    }

    fn thread_name(&self) -> String {
        self.throwable.here.thread_name()
    }

    fn thread(&self) -> Thread {
        self.throwable.here.thread()
    }

    fn message(&self) -> Option<String> {
        self.throwable.message()
    }

    fn cause(&self, with_messages: bool) -> Option<Box<Exception>> {
        self.throwable.cause(with_messages)
    }

    fn stack(&self) -> Option<SyncWalk<'a>> {
        self.throwable.here.stack()
    }

    fn heap(&self) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        self.throwable.heap()
    }

    fn kind(&self, heap: &JniHeap<'a>, object: &HeapObject<'a>) -> Option<Arc<Kind>> {
        heap.remembered(&self.class.kinds, object, Arc::default)
    }

    fn is_first_to_carry(&self, heap: &JniHeap<'a>, object: &HeapObject<'a>) -> bool {
        let mut is_first = false;
        heap.remembered(&CARRIED, object, || is_first = true).is_none() || is_first
    }

    fn set_host_trace(&self, stack: &SyncWalk<'a>, frames: &[HostFrame]) -> bool {
        self.throwable.set_host_trace(stack, frames)
    }

    #[inline]
    fn clear_trace(&self) -> bool {
        self.throwable.clear_trace();
        true
    }

    fn set_trace(&self, frames: &[Frame]) -> bool {
        self.throwable.set_trace(frames)
    }

    fn slots(&self, places: &[usize], is_secret: &dyn Fn(&str) -> bool) -> Vec<Slots> {
        // A bare throwable comes with no stack or heap to spare.
        if self.throwable.point() == PointId::THROWN {
            Vec::new()
        } else {
            self.throwable.here.slots(places, is_secret)
        }
    }

    fn keep_locals(&self, capture: KeptCapture) {
        if let Some(throwable) = self.throwable.weak() {
            recent::keep(throwable, capture);
        }
    }

    fn stack_room(&self) -> usize {
        self.throwable.here.stack_room()
    }

    fn keep(&self) -> Option<Box<dyn KeptThrowable>> {
        Some(Box::new(Kept(self.throwable.keep()?)))
    }
}

struct Kept(SoftObject);

impl KeptThrowable for Kept {
    fn copy(&self, plan: &Plan) -> Option<(Snapshot, Option<Surprise>)> {
        self.0.read(|heap, object| stackglot_plan::copy(heap, plan, Some(object), Extent::Whole))
    }
}
