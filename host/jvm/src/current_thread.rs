//! The current thread, inside one of the agent's native methods or of the JVM's events.

use crate::jni::{Env, Object};
use crate::{HeapObject, JavaThread, JniHeap, Jvm, SyncWalk};
use std::cell::Cell;

/// The current thread.
#[derive(Clone, Copy)]
pub struct CurrentThread<'a> {
    /// Its JVM.
    pub jvm: &'static Jvm,
    /// Its JNI environment.
    pub env: Env<'a>,
    /// Its `Thread`.
    pub thread: JavaThread<'a>,
    /// Not so at an allocation or a lock, which the JDK's own code may be halfway through.
    pub(crate) may_run_java: bool,
    /// How many references all its readers of the heap have left for the JVM to free, when the call returns.
    pub(crate) leaked: &'a Cell<usize>,
}

impl<'a> CurrentThread<'a> {
    /// How many frames a native method of the agent's, with its caller, puts on the stack.
    pub const HOOK_FRAMES: usize = 2;

    /// A walk of its stack.
    #[inline]
    pub fn stack(&self) -> Option<SyncWalk<'a>> {
        Some(self.jvm.walker()?.walk(self.env))
    }

    /// How many bytes of its stack are unused.
    pub fn stack_room(&self) -> usize {
        stacker::remaining_stack().unwrap_or(0)
    }

    /// A reader of the heap, and the thread as an object of it.
    pub fn heap(&self) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        self.heap_with(self.thread.object)
    }

    /// The same with any object.
    pub fn heap_with(&self, object: Object<'_>) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        let mut heap = JniHeap::of(self.jvm.heap, self.env, self.thread.object);
        heap.leaked = Some(self.leaked);
        let object = heap.object(object)?;
        Some((heap, object))
    }
}
