//! Global and weak references.
//!
//! One can be dropped on any thread. The `jni` crate's would attach that thread to the JVM; these are
//! deleted when the next one is made.

use super::{Env, Local, Object};
use jvmti_bindings::sys::jni::jobject;
use parking_lot::Mutex;
use stackglot_unwind::release::Encoding;
use std::marker::PhantomData;
use std::ptr::NonNull;

/// A reference that keeps its object alive.
pub struct Global(usize);

/// A reference that does not keep its object alive.
pub struct Weak(usize);

static DROPPED_GLOBAL: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static DROPPED_WEAK: Mutex<Vec<usize>> = Mutex::new(Vec::new());

impl Env<'_> {
    /// Deletes the global and weak references that have been dropped.
    pub fn release_dropped(self) {
        let [weak, global] =
            [&DROPPED_WEAK, &DROPPED_GLOBAL].map(|list| std::mem::take(&mut *list.lock()));
        // SAFETY: each was owned by one `Weak` or `Global`.
        unsafe {
            weak.into_iter().for_each(|raw| self.delete_weak(raw as jobject));
            global.into_iter().for_each(|raw| self.delete_global(raw as jobject));
        }
    }
}

impl Global {
    /// `None` if the JVM has no room for it.
    pub fn new(env: Env<'_>, object: Object<'_>) -> Option<Self> {
        env.release_dropped();
        env.new_global(object).map(|global| Self(global.as_ptr() as usize))
    }

    /// Where the JVM keeps the object's address.
    pub(crate) fn slot(&self) -> usize {
        self.0 & !3
    }

    /// The object.
    #[inline]
    pub fn get(&self) -> Object<'_> {
        // SAFETY: it was made from a pointer that is not null.
        Object(unsafe { NonNull::new_unchecked(self.0 as jobject) }, PhantomData)
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        DROPPED_GLOBAL.lock().push(self.0);
    }
}

impl Weak {
    /// `None` if the JVM has no room for it.
    pub fn new(env: Env<'_>, object: Object<'_>) -> Option<Self> {
        env.release_dropped();
        let weak = env.checked("make a weak reference", env.new_weak(object));
        weak.ok().map(|weak| Self(weak.as_ptr() as usize))
    }

    /// Whether it is this object.
    #[inline]
    pub fn refers_to(&self, env: Env<'_>, object: Object<'_>) -> bool {
        // SAFETY: both are references.
        unsafe { env.same_raw(self.0 as jobject, object.raw()) }
    }

    /// Unlike an upgrade, this does not keep the object alive.
    pub(crate) fn is_cleared(&self, env: Env<'_>) -> bool {
        // SAFETY: one is a reference, and the other null.
        unsafe { env.same_raw(self.0 as jobject, std::ptr::null_mut()) }
    }

    /// Where the JVM keeps the object's address, which it clears when the object dies.
    #[inline]
    pub(crate) fn slot(&self) -> usize {
        self.0 & !3
    }

    /// The same with no JNI call, which a signal handler may ask. A concurrent collector clears the slot later, but
    /// before it unloads a class.
    #[inline(always)]
    pub(crate) fn has_null_slot(&self) -> bool {
        // SAFETY: the slot is an aligned word, which the JVM keeps until this reference is deleted.
        Encoding::is_null(unsafe { (self.slot() as *const usize).read_volatile() })
    }

    pub(crate) fn upgrade<'a>(&self, env: Env<'a>) -> Option<Local<'a>> {
        // SAFETY: it is a reference.
        unsafe { env.local_raw(self.0 as jobject) }
    }
}

impl Drop for Weak {
    fn drop(&mut self) {
        DROPPED_WEAK.lock().push(self.0);
    }
}
