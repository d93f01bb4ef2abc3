//! The few JNI calls that the agent makes.

use crate::Error;
use crate::vm_structs::jvm_symbol;
use jvmti_bindings::sys::jni::{JNIEnv, jfieldID, jobject};
use parking_lot::Mutex;
use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::OnceLock;

/// Calls a function of the JNI table. The caller supplies the `unsafe` block.
macro_rules! jni {
    ($env:expr, $function:ident $(, $argument:expr)*) => {{
        let env = $env.raw();
        ((**env).$function)(env $(, $argument)*)
    }};
}
pub(crate) use jni;

/// The current thread's JNI environment, for as long as its local references last.
#[derive(Clone, Copy)]
pub struct Env<'a>(*mut JNIEnv, PhantomData<&'a ()>);

/// A borrowed reference to an object, never null.
#[derive(Clone, Copy)]
pub struct Object<'a>(NonNull<c_void>, PhantomData<&'a ()>);

/// A local reference that is deleted when dropped, so that long reads hold few of them.
pub struct Local<'a>(Env<'a>, NonNull<c_void>);

/// A reference to a class that is never unloaded, or another object that lasts. It is never deleted.
#[derive(Clone, Copy)]
pub(crate) struct BootClass(usize);

/// A reference that does not keep its object alive.
pub(crate) struct Weak(usize);

/// A reference that keeps its object alive.
pub struct Global(usize);

/// An instance field. It is valid while its class is loaded.
#[derive(Clone, Copy)]
pub(crate) struct FieldId(pub(crate) usize);

/// References are dropped where there may be no JNI environment, and deleted when the next is made.
static DROPPED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static DROPPED_GLOBALS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

impl<'a> Env<'a> {
    /// # Safety
    /// `raw` is the current thread's environment, and the thread stays in this native frame for `'a`.
    pub unsafe fn from_raw(raw: *mut JNIEnv) -> Self {
        Self(raw, PhantomData)
    }

    #[inline]
    pub(crate) fn raw(self) -> *mut JNIEnv {
        self.0
    }

    /// # Safety
    /// `raw` is null, or a local reference of this frame that nothing else deletes.
    #[inline]
    pub(crate) unsafe fn own(self, raw: jobject) -> Option<Local<'a>> {
        NonNull::new(raw).map(|raw| Local(self, raw))
    }

    /// Turns a pending exception into an error, so that it never reaches the application.
    pub(crate) fn check(self, what: &'static str) -> Result<(), Error> {
        // SAFETY: both calls are allowed with an exception pending.
        unsafe {
            if jni!(self, ExceptionCheck) == 0 {
                return Ok(());
            }
            jni!(self, ExceptionClear);
        }
        Err(Error::Jni(what))
    }

    /// A class of the boot loader, initialised. `FindClass` would ask the loader of the native method that is
    /// running, which can be the application's code.
    pub(crate) fn find_class(self, name: &CStr) -> Option<Local<'a>> {
        type Find = unsafe extern "C" fn(*mut JNIEnv, *const c_char) -> jobject;
        static FIND: OnceLock<Option<Find>> = OnceLock::new();
        // SAFETY: the function has had this type since JDK 6. It takes a C string, and gives a new local
        // reference. Looking up a method initialises a class, and every class has that one.
        unsafe {
            let find = FIND.get_or_init(|| {
                let mut vm = std::ptr::null_mut();
                (jni!(self, GetJavaVM, &mut vm) == 0).then_some(())?;
                let find = jvm_symbol((**vm).GetEnv as usize, "JVM_FindClassFromBootLoader")?;
                Some(std::mem::transmute::<usize, Find>(find))
            });
            let class = self.own((*find)?(self.raw(), name.as_ptr()));
            let class = self.check("find a class").ok().and(class)?;
            jni!(self, GetMethodID, class.get().raw(), c"hashCode".as_ptr(), c"()I".as_ptr());
            self.check("initialise a class").ok().map(|()| class)
        }
    }

    pub(crate) fn boot_class(self, name: &'static CStr) -> Result<BootClass, Error> {
        self.keep(self.find_class(name).ok_or(Error::Jni("find a class of the JDK"))?.get())
    }

    pub(crate) fn keep(self, class: Object<'_>) -> Result<BootClass, Error> {
        // SAFETY: `class` is a live reference.
        let global = unsafe { jni!(self, NewGlobalRef, class.raw()) };
        if global.is_null() {
            Err(Error::Jni("keep a class"))
        } else {
            Ok(BootClass(global as usize))
        }
    }

    /// The JVM checks that `class` is one only under `-Xcheck:jni`, so every caller passes a class.
    pub(crate) fn field_id(
        self,
        class: Object<'_>,
        name: &CStr,
        of: &CStr,
    ) -> Result<FieldId, Error> {
        // SAFETY: the class is live and both names are C strings.
        let id = unsafe { jni!(self, GetFieldID, class.raw(), name.as_ptr(), of.as_ptr()) };
        self.check("find a field of the JDK")?;
        Ok(FieldId(id as usize))
    }

    #[inline]
    pub(crate) fn class_of(self, object: Object<'_>) -> Option<Local<'a>> {
        // SAFETY: `object` is live, and the result is a new local reference.
        unsafe { self.own(jni!(self, GetObjectClass, object.raw())) }
    }

    /// # Safety
    /// `class` is a `java.lang.Class`.
    pub(crate) unsafe fn superclass(self, class: Object<'_>) -> Option<Local<'a>> {
        // SAFETY: by the contract; the result is a new local reference.
        unsafe { self.own(jni!(self, GetSuperclass, class.raw())) }
    }

    /// Whether they are one object.
    #[inline]
    pub fn same(self, a: Object<'_>, b: Object<'_>) -> bool {
        // SAFETY: both are live references.
        unsafe { jni!(self, IsSameObject, a.raw(), b.raw()) != 0 }
    }

    #[inline]
    pub(crate) fn is_instance(self, object: Object<'_>, class: BootClass) -> bool {
        // SAFETY: both are live references, and the second is a class.
        unsafe { jni!(self, IsInstanceOf, object.raw(), class.get().raw()) != 0 }
    }

    pub(crate) fn local(self, object: Object<'_>) -> Option<Local<'a>> {
        // SAFETY: `object` is live, and the result is a new local reference.
        unsafe { self.own(jni!(self, NewLocalRef, object.raw())) }
    }

    /// Says that many local references are about to be live, which `-Xcheck:jni` wants to know.
    pub fn expect_locals(self, count: usize) {
        // SAFETY: a count that the JVM refuses only makes it return an error.
        unsafe { jni!(self, EnsureLocalCapacity, count.min(1 << 16) as i32) };
    }

    /// # Safety
    /// `field` is a reference field of `object`'s class.
    #[inline]
    pub(crate) unsafe fn object_field(
        self,
        object: Object<'_>,
        field: FieldId,
    ) -> Option<Local<'a>> {
        // SAFETY: by the contract; the result is a new local reference.
        unsafe { self.own(jni!(self, GetObjectField, object.raw(), field.raw())) }
    }

    /// # Safety
    /// `field` is a `long` field of `object`'s class.
    #[inline]
    pub(crate) unsafe fn long_field(self, object: Object<'_>, field: FieldId) -> i64 {
        // SAFETY: by the contract.
        unsafe { jni!(self, GetLongField, object.raw(), field.raw()) }
    }

    /// Appends at most `max` UTF-16 units of a string as UTF-8, and says whether it has more.
    ///
    /// # Safety
    /// `string` is a `java.lang.String`.
    pub(crate) unsafe fn append_text(
        self,
        string: Object<'_>,
        max: u32,
        out: &mut Vec<u8>,
    ) -> bool {
        // SAFETY: by the contract.
        let length = unsafe { jni!(self, GetStringLength, string.raw()) } as usize;
        let count = length.min(max as usize);
        let (mut short, mut long) = ([0; 64], Vec::new());
        let units = short.get_mut(..count).unwrap_or_else(|| {
            long.resize(count, 0);
            &mut long
        });
        // SAFETY: the region lies within the string, and `units` has room for it.
        unsafe { jni!(self, GetStringRegion, string.raw(), 0, count as i32, units.as_mut_ptr()) };
        // It cannot have failed, but `-Xcheck:jni` insists on the question.
        self.check("read a string").ok();
        if units.iter().fold(0, |all, unit| all | unit) < 0x80 {
            out.extend(units.iter().map(|unit| *unit as u8));
        } else {
            out.extend(String::from_utf16_lossy(units).bytes());
        }
        count < length
    }
}

impl Env<'_> {
    /// Deletes the global and weak references that have been dropped.
    pub fn release_dropped(self) {
        let [weak, global] =
            [&DROPPED, &DROPPED_GLOBALS].map(|list| std::mem::take(&mut *list.lock()));
        // SAFETY: each was owned by one `Weak` or `Global`.
        unsafe {
            weak.into_iter().for_each(|raw| jni!(self, DeleteWeakGlobalRef, raw as jobject));
            global.into_iter().for_each(|raw| jni!(self, DeleteGlobalRef, raw as jobject));
        }
    }

    /// Runs `work` with no exception pending, and then puts back the one that was.
    pub(crate) fn sparing_exception(self, work: impl FnOnce()) {
        // In an event, JDK 17's `-Xcheck:jni` counts the references of the frames around it too.
        self.expect_locals(64);
        // SAFETY: these calls are allowed with an exception pending, and the first gives a new local reference.
        unsafe {
            let pending = self.own(jni!(self, ExceptionOccurred));
            pending.iter().for_each(|_| jni!(self, ExceptionClear));
            work();
            pending.map(|pending| jni!(self, Throw, pending.get().raw()));
        }
    }
}

impl Object<'_> {
    /// # Safety
    /// `raw` is null, or a reference that stays valid for the lifetime of the result.
    #[inline]
    pub unsafe fn from_raw(raw: jobject) -> Option<Self> {
        NonNull::new(raw).map(|raw| Self(raw, PhantomData))
    }

    #[inline]
    pub(crate) fn raw(self) -> jobject {
        self.0.as_ptr()
    }
}

impl<'a> Local<'a> {
    /// Leaves it to be freed with its frame.
    #[inline]
    pub(crate) fn leave(self) -> Object<'a> {
        Object(std::mem::ManuallyDrop::new(self).1, PhantomData)
    }

    /// The object.
    #[inline]
    pub fn get(&self) -> Object<'_> {
        Object(self.1, PhantomData)
    }
}

impl Drop for Local<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this value owns the reference, and its frame is still current.
        unsafe { jni!(self.0, DeleteLocalRef, self.1.as_ptr()) }
    }
}

impl BootClass {
    #[inline]
    pub(crate) fn get(self) -> Object<'static> {
        // SAFETY: `Env::keep` refuses a null reference.
        Object(unsafe { NonNull::new_unchecked(self.0 as jobject) }, PhantomData)
    }
}

impl FieldId {
    #[inline]
    pub(crate) fn offset(self) -> usize {
        // An id that `-Xcheck:jni` can verify has a hash of its class above a short offset.
        if self.0 & 1 == 1 { self.0 >> 2 & 0x7f } else { self.0 >> 2 }
    }

    #[inline]
    pub(crate) fn raw(self) -> jfieldID {
        self.0 as jfieldID
    }
}

impl Weak {
    pub(crate) fn new(env: Env<'_>, object: Object<'_>) -> Option<Self> {
        env.release_dropped();
        // SAFETY: `object` is live.
        let weak = unsafe { jni!(env, NewWeakGlobalRef, object.raw()) };
        env.check("make a weak reference").ok()?;
        (!weak.is_null()).then(|| Self(weak as usize))
    }

    #[inline]
    pub(crate) fn refers_to(&self, env: Env<'_>, object: Object<'_>) -> bool {
        // SAFETY: this call accepts a weak reference, cleared or not.
        unsafe { jni!(env, IsSameObject, self.0 as jobject, object.raw()) != 0 }
    }

    /// Unlike an upgrade, this does not keep the object alive.
    pub(crate) fn is_cleared(&self, env: Env<'_>) -> bool {
        // SAFETY: this call accepts a weak reference, cleared or not, and null.
        unsafe { jni!(env, IsSameObject, self.0 as jobject, std::ptr::null_mut()) != 0 }
    }

    /// Where the JVM keeps the object's address, which it clears when the object dies.
    pub(crate) fn slot(&self) -> usize {
        self.0 & !3
    }

    pub(crate) fn upgrade<'a>(&self, env: Env<'a>) -> Option<Local<'a>> {
        // SAFETY: this call accepts a weak reference, and gives null once it is cleared.
        unsafe { env.own(jni!(env, NewLocalRef, self.0 as jobject)) }
    }
}

impl Drop for Weak {
    fn drop(&mut self) {
        DROPPED.lock().push(self.0);
    }
}

impl Global {
    /// `None` if the JVM has no room for it.
    pub fn new(env: Env<'_>, object: Object<'_>) -> Option<Self> {
        env.release_dropped();
        // SAFETY: `object` is live.
        let global = unsafe { jni!(env, NewGlobalRef, object.raw()) };
        (!global.is_null()).then(|| Self(global as usize))
    }

    /// The object.
    #[inline]
    pub fn get(&self) -> Object<'_> {
        // SAFETY: `new` refuses a null reference.
        Object(unsafe { NonNull::new_unchecked(self.0 as jobject) }, PhantomData)
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        DROPPED_GLOBALS.lock().push(self.0);
    }
}
