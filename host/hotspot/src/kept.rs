//! An object that an agent thread reads a moment later.

use crate::jni::{Env, Object, Weak, jni};
use crate::{HeapObject, JniHeap, Jvm};
use jvmti_bindings::sys::jni::jobject;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The most objects that are kept alive at once, so that a backlog cannot fill the application's heap.
const MAX_HELD: usize = 1024;

static HELD: AtomicUsize = AtomicUsize::new(0);

/// An object for later. While many are waiting, it may be collected first.
pub struct KeptObject {
    jvm: &'static Jvm,
    reference: Reference,
}

enum Reference {
    Strong(usize),
    Weak(Weak),
}

impl KeptObject {
    pub(crate) fn new(jvm: &'static Jvm, env: Env<'_>, object: Object<'_>) -> Option<Self> {
        if HELD.load(Ordering::Relaxed) >= MAX_HELD {
            return Some(Self { jvm, reference: Reference::Weak(Weak::new(env, object)?) });
        }
        // SAFETY: `object` is live.
        let global = unsafe { jni!(env, NewGlobalRef, object.raw()) };
        (!global.is_null()).then(|| {
            HELD.fetch_add(1, Ordering::Relaxed);
            Self { jvm, reference: Reference::Strong(global as usize) }
        })
    }

    /// Calls `read` with the object, if it is still there.
    pub fn read<T>(
        &self,
        read: impl for<'a> FnOnce(&JniHeap<'a>, &HeapObject<'a>) -> T,
    ) -> Option<T> {
        let attached = self.jvm.attached(|env| {
            let local = match &self.reference {
                // SAFETY: the global reference is this value's own; the result is a new local one.
                Reference::Strong(global) => unsafe {
                    env.own(jni!(env, NewLocalRef, *global as jobject))
                },
                Reference::Weak(weak) => weak.upgrade(env),
            };
            let heap = JniHeap::new(self.jvm, env, None);
            Some(read(&heap, &heap.adopt(local?, false)))
        });
        attached.ok()?
    }
}

impl Drop for KeptObject {
    fn drop(&mut self) {
        if let Reference::Strong(global) = self.reference {
            // SAFETY: the global reference is this value's own.
            self.jvm.attached(|env| unsafe { jni!(env, DeleteGlobalRef, global as jobject) }).ok();
            HELD.fetch_sub(1, Ordering::Relaxed);
        }
    }
}
