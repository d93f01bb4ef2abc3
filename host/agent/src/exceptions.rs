//! The `exception` trigger: joins the JVM's hooks to the pipeline.

use stackglot_hotspot::{
    Cursor, HeapObject, JniHeap, Jvm, KeptObject, NewThrowable, ObjectMap, Point, PointId,
};
use stackglot_pipeline::plugin::Plugin;
use stackglot_pipeline::{ClassMatch, KeptThrowable, Kind, Published, Throwable};
use stackglot_stack::heap::{self, Extent, Surprise};
use stackglot_stack::plan::Plan;
use stackglot_stack::{Exception, Snapshot, Thread};
use std::sync::{Arc, LazyLock};

/// What is remembered about exception classes while one rule set is in force.
#[derive(Default)]
pub(crate) struct Memory(ObjectMap<KnownClass>);

/// The guest objects that throwables have carried, under any rules.
static CARRIED: LazyLock<ObjectMap<()>> = LazyLock::new(ObjectMap::default);

struct KnownClass {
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
    let meet = |jvm: &Jvm, lineage| {
        let (matched, hook) =
            rules.live.match_class(lineage, |class, method| jvm.placed(class, method));
        let complete = hook.unwrap_or_else(|| vec![PointId::THROWABLE]);
        KnownClass { matched: Arc::new(matched), complete, kinds: ObjectMap::default() }
    };
    throwable.with_class(&rules.memory.0, meet, |class| {
        if !class.matched.is_ignored() && class.complete.contains(&throwable.point()) {
            rules.live.exception(&class.matched, &Event { throwable, class });
        }
    });
}

struct Event<'e, 'a> {
    throwable: &'e NewThrowable<'a>,
    class: &'e KnownClass,
}

impl<'a> Throwable for Event<'_, 'a> {
    type Stack = Cursor<'a>;
    type Heap = JniHeap<'a>;

    const HOOK_FRAMES: usize = NewThrowable::HOOK_FRAMES;

    fn thread_name(&self) -> String {
        self.throwable.thread_name()
    }

    fn thread(&self) -> Thread {
        self.throwable.thread()
    }

    fn message(&self) -> Option<String> {
        self.throwable.message()
    }

    fn cause(&self, with_messages: bool) -> Option<Box<Exception>> {
        self.throwable.cause(with_messages)
    }

    fn stack(&self) -> Option<Cursor<'a>> {
        self.throwable.stack()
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

    fn keep(&self) -> Option<Box<dyn KeptThrowable>> {
        Some(Box::new(Kept(self.throwable.keep()?)))
    }
}

struct Kept(KeptObject);

impl KeptThrowable for Kept {
    fn copy(&self, plan: &Plan) -> Option<(Snapshot, Option<Surprise>)> {
        self.0.read(|heap, object| heap::copy(heap, plan, Some(object), Extent::Whole))
    }
}
