//! A throwable that has just been made, on the thread that made it.

use crate::jni::{Env, FieldId, Object};
use crate::jvm::Jdk;
use crate::{Cursor, HeapObject, JniHeap, Jvm, KeptObject, ObjectMap, PointId};
use stackglot_stack::{Exception, Thread};
use std::sync::Arc;

/// The most characters kept of a message or a thread's name. A longer one ends in `…`.
const MAX_TEXT: u32 = 16_384;
/// The most causes that are followed.
const MAX_CAUSES: usize = 8;

/// A throwable at a hook. The top frames of the thread's stack are the hook's own.
pub struct NewThrowable<'a> {
    pub(crate) jvm: &'static Jvm,
    pub(crate) jdk: &'static Jdk,
    pub(crate) env: Env<'a>,
    pub(crate) object: Object<'a>,
    pub(crate) class: Object<'a>,
    /// Of the class's name. Its identity hash would shift the ones that the application sees.
    pub(crate) name_hash: u32,
    pub(crate) point: PointId,
    pub(crate) thread: Object<'a>,
}

impl<'a> NewThrowable<'a> {
    /// How many frames the hook itself puts on the stack.
    pub const HOOK_FRAMES: usize = 2;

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
        let make =
            || self.jvm.lineage(self.env, self.class).ok().map(|names| make(self.jvm, names));
        map.with(self.env, self.class, self.name_hash, make, visit);
    }

    /// The current thread's name.
    pub fn thread_name(&self) -> String {
        // SAFETY: the hook passes a `Thread`, whose name is a `String`.
        unsafe { self.text_field(self.thread, self.jdk.thread_name) }.unwrap_or_default()
    }

    /// The current thread, but for its name.
    pub fn thread(&self) -> Thread {
        // SAFETY: the hook passes a `Thread`.
        let id = unsafe { self.env.long_field(self.thread, self.jdk.thread_id) };
        let is_virtual =
            self.jdk.virtual_thread.is_some_and(|c| self.env.is_instance(self.thread, c));
        Thread { id, name: String::new(), is_virtual }
    }

    /// The message that the constructor was given. `getMessage` is application code.
    pub fn message(&self) -> Option<String> {
        // SAFETY: the hook passes a `Throwable`, whose message is a `String`.
        unsafe { self.text_field(self.object, self.jdk.message) }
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
        let cause = unsafe { self.env.object_field(effect, self.jdk.cause) }?;
        let cause = cause.get();
        // A throwable with no cause yet has itself in that field.
        let seen = self.env.same(cause, effect) || effects.iter().any(|e| self.env.same(cause, *e));
        if seen || effects.len() == MAX_CAUSES {
            return None;
        }
        Some(Box::new(Exception {
            class: self.jvm.jvmti.class_name(self.env.class_of(cause)?.get()).ok()?.into(),
            host_class: None,
            // SAFETY: a cause is a `Throwable`, whose message is a `String`.
            message: messages
                .then(|| unsafe { self.text_field(cause, self.jdk.message) })
                .flatten(),
            cause: self.cause_of(cause, messages, &[effects, &[effect]].concat()),
        }))
    }

    /// # Safety
    /// `field` is a `String` field of `object`'s class.
    unsafe fn text_field(&self, object: Object<'_>, field: FieldId) -> Option<String> {
        let mut text = Vec::new();
        // SAFETY: by the contract.
        if unsafe {
            self.env.append_text(self.env.object_field(object, field)?.get(), MAX_TEXT, &mut text)
        } {
            text.extend("…".bytes());
        }
        String::from_utf8(text).ok()
    }

    /// A walk of the current thread's stack.
    #[inline]
    pub fn stack(&self) -> Option<Cursor<'a>> {
        Some(self.jvm.walker()?.cursor(self.env))
    }

    /// The throwable, for later.
    pub fn keep(&self) -> Option<KeptObject> {
        KeptObject::new(self.jvm, &self.jdk.soft_references, self.env, self.object)
    }

    /// A reader of the heap, and the throwable as an object of it.
    pub fn heap(&self) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        let heap = JniHeap::new(self.jvm, self.env, Some(self.thread));
        let object = heap.object(self.object)?;
        Some((heap, object))
    }
}
