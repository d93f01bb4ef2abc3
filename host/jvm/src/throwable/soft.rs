//! An object that an agent thread reads a moment later.

use crate::heap::HeapContext;
use crate::jni::{BootClass, Env, FieldId, Global, JavaMethod, Object, Weak};
use crate::{Error, HeapObject, JniHeap};
use std::sync::atomic::{AtomicUsize, Ordering};

/// The most objects that are held softly at once, so that a backlog does not burden the collector.
const MAX_HELD: usize = 1024;

static HELD: AtomicUsize = AtomicUsize::new(0);

/// `java.lang.ref.SoftReference`, which the JVM clears before it runs out of memory.
pub(crate) struct SoftReferences {
    class: BootClass,
    constructor: JavaMethod,
    referent: FieldId,
}

/// An object for later. It is let go if the heap runs short, or while many are waiting.
pub struct SoftObject {
    heap: &'static HeapContext,
    /// A `SoftReference`, and that class's field.
    soft: Option<(Global, FieldId)>,
    /// In its place.
    weak: Option<Weak>,
}

impl SoftReferences {
    pub(crate) fn find(env: Env<'_>) -> Result<Self, Error> {
        let class = env.boot_class(c"java/lang/ref/SoftReference")?;
        let constructor = env.method_id(class.get(), c"<init>", c"(Ljava/lang/Object;)V")?;
        let referent = env.field_id(class.get(), c"referent", c"Ljava/lang/Object;")?;
        Ok(Self { class, constructor, referent })
    }
}

impl SoftObject {
    pub(crate) fn new(
        heap: &'static HeapContext,
        soft: &SoftReferences,
        env: Env<'_>,
        object: Object<'_>,
    ) -> Option<Self> {
        let hold = || {
            // SAFETY: the constructor is of that class, and takes one object.
            let made =
                unsafe { env.new_object(soft.class, soft.constructor, &[object.argument()]) };
            Global::new(env, made?.get()).inspect(|_| _ = HELD.fetch_add(1, Ordering::Relaxed))
        };
        Some(match (HELD.load(Ordering::Relaxed) < MAX_HELD).then(hold).flatten() {
            Some(held) => Self { heap, soft: Some((held, soft.referent)), weak: None },
            None => Self { heap, soft: None, weak: Some(Weak::new(env, object)?) },
        })
    }

    /// Calls `read` with the object, if it is still there.
    pub fn read<T>(
        &self,
        read: impl for<'a> FnOnce(&JniHeap<'a>, &HeapObject<'a>) -> T,
    ) -> Option<T> {
        let attached = self.heap.vm.attached(|env| {
            let local = match &self.soft {
                // SAFETY: the field is of its class.
                Some((soft, referent)) => unsafe { env.object_field(soft.get(), *referent) },
                None => self.weak.as_ref()?.upgrade(env),
            };
            let heap = JniHeap::new(self.heap, env);
            Some(read(&heap, &heap.adopt(local?, false)))
        });
        attached.ok()?
    }
}

impl Drop for SoftObject {
    fn drop(&mut self) {
        if self.soft.take().map(drop).is_some() {
            self.heap.vm.attached(|env| env.release_dropped()).ok();
            HELD.fetch_sub(1, Ordering::Relaxed);
        }
    }
}
