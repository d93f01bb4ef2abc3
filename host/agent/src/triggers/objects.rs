//! The object of an allocation or a lock, as the pipeline reads it.
//!
//! An object that is kept while a collection runs grows older, and `live` would count it. So the next sampled
//! allocation reads the last one's guest class, and lets it go. The worker does that only when none follows soon.

use super::Memory;
use parking_lot::Mutex;
use stackglot_jvm::{HeapObject, JniHeap, ObjectMap, Occurrence, SoftObject};
use stackglot_pipeline::{EventObject, GuestClass, KeptObject, Published, WeakObject};
use stackglot_plan::Extent;
use stackglot_resolve::Resolver;
use std::cell::OnceCell;
use std::sync::Arc;

/// What is remembered while one rule set is in force.
#[derive(Default)]
pub(crate) struct GuestObjects {
    pub(super) classes: Arc<GuestClasses>,
    last: Mutex<std::sync::Weak<Kept>>,
}

/// By the object that stands for each.
#[derive(Default)]
pub(super) struct GuestClasses(ObjectMap<Arc<GuestClass>>);

impl GuestClasses {
    /// The class of an object, by its plugin's table.
    pub(super) fn of<'a>(
        &self,
        heap: &JniHeap<'a>,
        object: &HeapObject<'a>,
        table: &stackglot_resolve::GuestObjects,
    ) -> Option<Arc<GuestClass>> {
        let kind = stackglot_plan::find(heap, object, &table.kind)?;
        let copy = || stackglot_plan::copy(heap, &table.read, Some(&kind), Extent::Whole).0;
        heap.get_or_insert(&self.0, &kind, || Arc::new(GuestClass::new(copy())))
    }
}

impl GuestObjects {
    #[inline]
    pub(super) fn read_last(&self) {
        let last = self.last.try_lock().and_then(|mut last| std::mem::take(&mut *last).upgrade());
        last.map(|last| last.guest_class());
    }
}

pub(super) struct ThisObject<'o, 'a> {
    published: &'o Published<Memory>,
    occurrence: &'o Occurrence<'a>,
    /// One for `alloc` and `live` together.
    kept: OnceCell<Option<Arc<Kept>>>,
}

struct Kept {
    classes: Arc<GuestClasses>,
    resolver: Arc<Resolver>,
    guest: usize,
    table: usize,
    /// Never held across a call to the JVM.
    state: Mutex<State>,
}

#[derive(Clone)]
enum State {
    Unread(Arc<SoftObject>),
    Read(Arc<GuestClass>),
}

struct Weak(stackglot_jvm::WeakObject);

pub(crate) fn weak(object: Option<stackglot_jvm::WeakObject>) -> Option<Arc<dyn WeakObject>> {
    Some(Arc::new(Weak(object?)))
}

impl<'o, 'a> ThisObject<'o, 'a> {
    pub(super) fn new(published: &'o Published<Memory>, occurrence: &'o Occurrence<'a>) -> Self {
        Self { published, occurrence, kept: OnceCell::new() }
    }
}

impl EventObject for ThisObject<'_, '_> {
    fn keep(&self, guest: usize, table: usize) -> Option<Arc<dyn KeptObject>> {
        let Published { rules, memory, .. } = self.published;
        let kept = self.kept.get_or_init(|| {
            let state = Mutex::new(State::Unread(Arc::new(self.occurrence.soft()?)));
            let (classes, resolver) =
                (memory.guest_objects.classes.clone(), rules.resolver.clone());
            let kept = Arc::new(Kept { classes, resolver, guest, table, state });
            memory
                .guest_objects
                .last
                .try_lock()
                .into_iter()
                .for_each(|mut last| *last = Arc::downgrade(&kept));
            Some(kept)
        });
        Some(kept.clone()?)
    }

    fn weak(&self) -> Option<Arc<dyn WeakObject>> {
        weak(self.occurrence.weak())
    }
}

impl KeptObject for Kept {
    fn guest_class(&self) -> Option<Arc<GuestClass>> {
        let state = self.state.lock().clone();
        let object = match state {
            State::Read(class) => return Some(class),
            State::Unread(object) => object,
        };
        let table = &self.resolver.guests[self.guest].manifest().objects[self.table];
        let class = object.read(|heap, object| self.classes.of(heap, object, table))??;
        *self.state.lock() = State::Read(class.clone());
        Some(class)
    }
}

impl WeakObject for Weak {
    fn is_collected(&self) -> bool {
        self.0.is_collected()
    }
}
