//! The current thread, inside one of the agent's native methods.

use crate::jni::{Env, FieldId, Object};
use crate::jvm::Jdk;
use crate::{Cursor, HeapObject, JniHeap, Jvm, frame_locals, thread_stack};
use stackglot_stack::Thread;
use stackglot_stack::locals::Slots;

/// The most characters kept of a message or a name. A longer one ends in `…`.
const MAX_TEXT: u32 = 16_384;

/// The top two frames of its stack are the native method and its caller, which are the agent's own.
#[derive(Clone, Copy)]
pub struct Here<'a> {
    pub(crate) jvm: &'static Jvm,
    pub(crate) jdk: &'static Jdk,
    pub(crate) env: Env<'a>,
    /// A `Thread`.
    pub(crate) thread: Object<'a>,
}

impl<'a> Here<'a> {
    /// How many frames the agent puts on the stack.
    pub const HOOK_FRAMES: usize = 2;

    /// The thread's name.
    pub fn thread_name(&self) -> String {
        // SAFETY: a thread's name is a `String`.
        unsafe { self.text_field(self.thread, self.jdk.thread_name) }.unwrap_or_default()
    }

    /// The thread, but for its name.
    pub fn thread(&self) -> Thread {
        // SAFETY: it is a `long` field of `Thread`.
        let id = unsafe { self.env.long_field(self.thread, self.jdk.thread_id) };
        let is_virtual =
            self.jdk.virtual_thread.is_some_and(|c| self.env.is_instance(self.thread, c));
        Thread { id, is_virtual, ..Thread::default() }
    }

    /// A walk of its stack.
    #[inline]
    pub fn stack(&self) -> Option<Cursor<'a>> {
        Some(self.jvm.walker()?.cursor(self.env))
    }

    /// How many bytes of its stack are unused.
    pub fn stack_room(&self) -> usize {
        thread_stack::room_left().unwrap_or(0)
    }

    /// The slots of the frames at `places`, for as many as can be read. The values of fields whose names
    /// are secret are left out.
    pub fn slots(&self, places: &[usize], is_secret: &dyn Fn(&str) -> bool) -> Vec<Slots> {
        frame_locals::slots(self, places, is_secret).unwrap_or_default()
    }

    /// A reader of the heap, and the thread as an object of it.
    pub fn heap(&self) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        self.heap_with(self.thread)
    }

    pub(crate) fn heap_with(&self, object: Object<'_>) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        let heap = JniHeap::new(self.jvm, self.env, Some(self.thread));
        let object = heap.object(object)?;
        Some((heap, object))
    }

    /// # Safety
    /// `field` is a `String` field of `object`'s class.
    pub(crate) unsafe fn text_field(&self, object: Object<'_>, field: FieldId) -> Option<String> {
        // SAFETY: by the contract.
        unsafe { text(self.env, self.env.object_field(object, field)?.get()) }
    }
}

/// # Safety
/// `string` is a `String`.
pub(crate) unsafe fn text(env: Env<'_>, string: Object<'_>) -> Option<String> {
    let mut text = Vec::new();
    // SAFETY: by the contract.
    if unsafe { env.append_text(string, MAX_TEXT, &mut text) } {
        text.extend("…".bytes());
    }
    String::from_utf8(text).ok()
}
