//! The current thread, inside one of the agent's native methods or of the JVM's events.

use crate::jni::{Env, Object};
use crate::jvm::Jdk;
use crate::threads::JavaThread;
use crate::{HeapObject, JniHeap, Jvm, SyncWalk, frame_locals, thread_stack};
use stackglot_model::locals::Slots;
use stackglot_model::{Lock, Thread};
use std::cell::Cell;

/// The current thread.
#[derive(Clone, Copy)]
pub struct Here<'a> {
    /// Its JVM.
    pub jvm: &'static Jvm,
    pub(crate) jdk: &'static Jdk,
    /// Its JNI environment.
    pub env: Env<'a>,
    /// A `Thread`.
    pub(crate) thread: Object<'a>,
    /// Not so at an allocation or a lock, which the JDK's own code may be halfway through.
    pub(crate) may_run_java: bool,
    /// How many references all its readers of the heap have left for the JVM to free, when the call returns.
    pub(crate) left: &'a Cell<usize>,
}

impl<'a> Here<'a> {
    /// How many frames a native method of the agent's, with its caller, puts on the stack.
    pub const HOOK_FRAMES: usize = 2;

    /// The thread's name.
    pub fn thread_name(&self) -> String {
        self.java_thread().name()
    }

    /// The thread, but for its name.
    pub fn thread(&self) -> Thread {
        self.java_thread().identity()
    }

    /// Its `Thread`.
    #[inline]
    pub fn java_thread(&self) -> JavaThread<'a> {
        // SAFETY: it is a `Thread`.
        unsafe { self.jdk.threads.of(self.env, self.thread) }
    }

    /// The monitors that its frames hold, each with the place of its frame.
    pub fn locks(&self) -> Vec<(usize, Lock)> {
        self.may_run_java.then(|| frame_locals::monitors(self)).flatten().unwrap_or_default()
    }

    /// A walk of its stack.
    #[inline]
    pub fn stack(&self) -> Option<SyncWalk<'a>> {
        Some(self.jvm.walker()?.walk(self.env))
    }

    /// How many bytes of its stack are unused.
    pub fn stack_room(&self) -> usize {
        thread_stack::room_left().unwrap_or(0)
    }

    /// The slots of the frames at `places`, for as many as can be read. The values of fields whose names
    /// are secret are left out.
    pub fn slots(&self, places: &[usize], is_secret: &dyn Fn(&str) -> bool) -> Vec<Slots> {
        self.may_run_java
            .then(|| frame_locals::slots(self, places, is_secret))
            .flatten()
            .unwrap_or_default()
    }

    /// A reader of the heap, and the thread as an object of it.
    pub fn heap(&self) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        self.heap_with(self.thread)
    }

    pub(crate) fn heap_with(&self, object: Object<'_>) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        let heap = JniHeap::here(self);
        let object = heap.object(object)?;
        Some((heap, object))
    }
}
