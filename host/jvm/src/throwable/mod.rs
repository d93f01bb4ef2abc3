//! A throwable that has just been made, on the thread that made it.

use crate::jni::{Object, Weak};
use crate::{HeapObject, Here, JniHeap, Jvm, KeptObject, ObjectMap, PointId, SyncWalk};
use stackglot_model::{Exception, Frame, HostFrame, Stack};
use std::sync::Arc;

/// The most causes that are followed.
const MAX_CAUSES: usize = 8;

/// A throwable at a hook. The top frames of the thread's stack are the hook's own.
pub struct NewThrowable<'a> {
    /// Its thread.
    pub here: Here<'a>,
    pub(crate) object: Object<'a>,
    pub(crate) class: Object<'a>,
    /// Of the class's name. Its identity hash would shift the ones that the application sees.
    pub(crate) name_hash: u32,
    pub(crate) point: PointId,
}

/// Tells one throwable from others, and does not keep it alive.
pub struct WeakThrowable(pub(crate) Weak);

impl<'a> NewThrowable<'a> {
    /// The hook that it has reached.
    #[inline]
    pub fn point(&self) -> PointId {
        self.point
    }

    /// Calls `visit` with what `map` remembers of the throwable's class. The first time, `make`
    /// supplies that from the names of the class and its superclasses.
    #[inline]
    pub fn with_class<V>(
        &self,
        map: &ObjectMap<V>,
        make: impl FnOnce(&Jvm, Vec<Arc<str>>) -> V,
        visit: impl FnOnce(&V),
    ) {
        let make = || {
            self.here
                .jvm
                .lineage(self.here.env, self.class)
                .ok()
                .map(|names| make(self.here.jvm, names))
        };
        map.with(self.here.env, self.class, self.name_hash, make, visit);
    }

    /// The message that the constructor was given. `getMessage` is application code.
    pub fn message(&self) -> Option<String> {
        // SAFETY: the hook passes a `Throwable`, whose message is a `String`.
        unsafe { self.here.env.text_field(self.object, self.here.jdk.message) }
    }

    /// The chain of causes.
    pub fn cause(&self, with_messages: bool) -> Option<Box<Exception>> {
        self.cause_of(self.object, with_messages, &[])
    }

    /// `effects` holds the throwables above `effect`, so that a loop is listed once.
    fn cause_of(
        &self,
        effect: Object<'_>,
        messages: bool,
        effects: &[Object<'_>],
    ) -> Option<Box<Exception>> {
        // SAFETY: `effect` is a `Throwable`.
        let cause = unsafe { self.here.env.object_field(effect, self.here.jdk.cause) }?;
        let cause = cause.get();
        // A throwable with no cause yet has itself in that field.
        let seen = self.here.env.same(cause, effect)
            || effects.iter().any(|e| self.here.env.same(cause, *e));
        if seen || effects.len() == MAX_CAUSES {
            return None;
        }
        Some(Box::new(Exception {
            class: self
                .here
                .jvm
                .jvmti
                .class_name(self.here.env.class_of(cause)?.get())
                .ok()?
                .into(),
            host_class: None,
            // SAFETY: a cause is a `Throwable`, whose message is a `String`.
            message: messages
                .then(|| unsafe { self.here.env.text_field(cause, self.here.jdk.message) })
                .flatten(),
            cause: self.cause_of(cause, messages, &[effects, &[effect]].concat()),
        }))
    }

    /// Makes these frames of `walk` its own trace, and says whether that worked.
    #[inline]
    pub fn set_host_trace(&self, walk: &SyncWalk<'_>, frames: &[HostFrame]) -> bool {
        let table = (walk.methods(), walk.traces());
        // SAFETY: the hook passes a `Throwable`.
        unsafe {
            self.here.jdk.traces.set_host(
                (self.here.jvm, self.here.env),
                self.object,
                table,
                frames,
            )
        }
        .is_some()
    }

    /// Makes its own trace empty.
    #[inline]
    pub fn clear_trace(&self) {
        // SAFETY: the hook passes a `Throwable`.
        unsafe { self.here.jdk.traces.clear(self.here.env, self.object) };
    }

    /// Makes these frames its own trace, and says whether that worked.
    pub fn set_trace(&self, frames: &[Frame]) -> bool {
        // SAFETY: the hook passes a `Throwable`.
        unsafe { self.here.jdk.traces.set_named(self.here.env, self.object, frames) }.is_some()
    }

    /// A way to know it again.
    pub fn weak(&self) -> Option<WeakThrowable> {
        Weak::new(self.here.env, self.object).map(WeakThrowable)
    }

    /// The throwable, for later.
    pub fn keep(&self) -> Option<KeptObject> {
        KeptObject::new(self.here.jvm, &self.here.jdk.soft_references, self.here.env, self.object)
    }

    /// A reader of the heap, and the throwable as an object of it.
    pub fn heap(&self) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        self.here.heap_with(self.object)
    }
}
