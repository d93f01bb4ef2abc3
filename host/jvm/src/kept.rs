//! An object that an agent thread reads a moment later.

use crate::jni::{BootClass, Env, FieldId, Object, Weak, jni};
use crate::{Error, HeapObject, JniHeap, Jvm};
use jvmti_bindings::sys::jni::{jmethodID, jobject, jvalue};
use std::sync::atomic::{AtomicUsize, Ordering};

/// The most objects that are held softly at once, so that a backlog does not burden the collector.
const MAX_HELD: usize = 1024;

static HELD: AtomicUsize = AtomicUsize::new(0);

/// `java.lang.ref.SoftReference`, which the JVM clears before it runs out of memory.
pub(crate) struct SoftReferences {
    class: BootClass,
    constructor: usize,
    referent: FieldId,
}

/// An object for later. It is let go if the heap runs short, or while many are waiting.
pub struct KeptObject {
    jvm: &'static Jvm,
    reference: Reference,
}

enum Reference {
    /// A global reference to a `SoftReference`, and that class's field.
    Soft(usize, FieldId),
    Weak(Weak),
}

impl SoftReferences {
    pub(crate) fn find(env: Env<'_>) -> Result<Self, Error> {
        let class = env.boot_class(c"java/lang/ref/SoftReference")?;
        let descriptor = c"(Ljava/lang/Object;)V".as_ptr();
        // SAFETY: the class is live, and both names are C strings.
        let constructor =
            unsafe { jni!(env, GetMethodID, class.get().raw(), c"<init>".as_ptr(), descriptor) };
        env.check("find a constructor of the JDK")?;
        let referent = env.field_id(class.get(), c"referent", c"Ljava/lang/Object;")?;
        Ok(Self { class, constructor: constructor as usize, referent })
    }

    fn hold(&self, env: Env<'_>, object: Object<'_>) -> Option<Reference> {
        let (class, constructor) = (self.class.get().raw(), self.constructor as jmethodID);
        // SAFETY: the constructor is of that class, and takes one object; the result is a new local reference.
        let soft = unsafe {
            env.own(jni!(env, NewObjectA, class, constructor, &jvalue { l: object.raw() }))
        };
        let soft = env.check("make a soft reference").ok().and(soft)?;
        // SAFETY: `soft` is live.
        let global = unsafe { jni!(env, NewGlobalRef, soft.get().raw()) };
        (!global.is_null()).then(|| {
            HELD.fetch_add(1, Ordering::Relaxed);
            Reference::Soft(global as usize, self.referent)
        })
    }
}

impl KeptObject {
    pub(crate) fn new(
        jvm: &'static Jvm,
        soft: &SoftReferences,
        env: Env<'_>,
        object: Object<'_>,
    ) -> Option<Self> {
        let held =
            (HELD.load(Ordering::Relaxed) < MAX_HELD).then(|| soft.hold(env, object)).flatten();
        Some(Self { jvm, reference: held.or_else(|| Weak::new(env, object).map(Reference::Weak))? })
    }

    /// Calls `read` with the object, if it is still there.
    pub fn read<T>(
        &self,
        read: impl for<'a> FnOnce(&JniHeap<'a>, &HeapObject<'a>) -> T,
    ) -> Option<T> {
        let attached = self.jvm.attached(|env| {
            let local = match &self.reference {
                // SAFETY: the global reference is this value's own, and the field is of its class.
                Reference::Soft(global, referent) => unsafe {
                    env.object_field(Object::from_raw(*global as jobject)?, *referent)
                },
                Reference::Weak(weak) => weak.upgrade(env),
            };
            let heap = JniHeap::new(self.jvm, env);
            Some(read(&heap, &heap.adopt(local?, false)))
        });
        attached.ok()?
    }
}

impl Drop for KeptObject {
    fn drop(&mut self) {
        if let Reference::Soft(global, _) = self.reference {
            // SAFETY: the global reference is this value's own.
            self.jvm.attached(|env| unsafe { jni!(env, DeleteGlobalRef, global as jobject) }).ok();
            HELD.fetch_sub(1, Ordering::Relaxed);
        }
    }
}
