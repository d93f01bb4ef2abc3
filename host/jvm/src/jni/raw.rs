//! Every call that goes straight to JNI's function table, in three groups, each with its reason.

use super::{BootClass, Env, FieldId, JavaMethod, Local, Object};
use crate::Error;
use crate::vm_structs::jvm_symbol;
use jvmti_bindings::sys::jni::{self as sys, JNIEnv, jobject};
use stackglot_plan::Value;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{NonNull, null, null_mut};
use std::sync::OnceLock;

/// The caller supplies the `unsafe` block.
macro_rules! jni {
    ($env:expr, $function:ident $(, $argument:expr)*) => {{
        let env = $env.raw();
        ((**env).$function)(env $(, $argument)*)
    }};
}

/// Calls that a capture makes for each object or field.
///
/// The crate asks `ExceptionCheck` before every call, which doubles the cost of most of these, and its
/// `Env` takes another 22 ns to make. `examples/jni_cost.rs` measures that. On JDK 25, in nanoseconds, and
/// with `DeleteLocalRef` where the call makes a reference:
///
/// | Call | Raw | Crate | Call | Raw | Crate |
/// |---|---|---|---|---|---|
/// | `GetLongField` | 2 | 15 | `GetObjectClass`, `NewLocalRef` | 32 | 46 |
/// | `GetObjectField` | 29 | 54 | `GetArrayLength` | 10 | 21 |
/// | `SetObjectField` | 13 | 28 | `GetObjectArrayElement` | 37 | 50 |
/// | `IsSameObject`, `IsInstanceOf` | 14 | 25 | `SetObjectArrayElement` | 32 | 43 |
/// | `EnsureLocalCapacity` | 2 | 13 | `GetLongArrayRegion` | 26 | 40 |
///
/// It has no `GetStringLength` or `GetStringRegion`, and would copy a whole string to read its start.
impl<'a> Env<'a> {
    #[inline]
    pub(crate) fn has_exception(self) -> bool {
        // SAFETY: it is allowed at any time.
        unsafe { jni!(self, ExceptionCheck) != 0 }
    }

    /// Says that many local references are about to be live, which `-Xcheck:jni` wants to know.
    #[inline]
    pub fn ensure_local_capacity(self, count: usize) {
        // SAFETY: a count that the JVM refuses only makes it return an error.
        unsafe { jni!(self, EnsureLocalCapacity, count.min(1 << 16) as i32) };
    }

    #[inline]
    pub(crate) fn local(self, object: Object<'_>) -> Option<Local<'a>> {
        // SAFETY: it is a live reference.
        unsafe { self.local_raw(object.raw()) }
    }

    /// # Safety
    /// `object` is a reference, which may be weak and cleared.
    #[inline]
    pub(super) unsafe fn local_raw(self, object: jobject) -> Option<Local<'a>> {
        // SAFETY: by the contract; the result is null or a new local reference.
        unsafe { self.own(jni!(self, NewLocalRef, object)) }
    }

    /// Whether they are one object.
    #[inline]
    pub fn same(self, a: Object<'_>, b: Object<'_>) -> bool {
        // SAFETY: both are live references.
        unsafe { self.same_raw(a.raw(), b.raw()) }
    }

    /// # Safety
    /// Each is null or a reference, which may be weak and cleared.
    #[inline]
    pub(super) unsafe fn same_raw(self, a: jobject, b: jobject) -> bool {
        // SAFETY: by the contract.
        unsafe { jni!(self, IsSameObject, a, b) != 0 }
    }

    #[inline]
    pub(crate) fn class_of(self, object: Object<'_>) -> Option<Local<'a>> {
        // SAFETY: `object` is live, and the result is a new local reference.
        unsafe { self.own(jni!(self, GetObjectClass, object.raw())) }
    }

    #[inline]
    pub(crate) fn is_instance(self, object: Object<'_>, class: BootClass) -> bool {
        // SAFETY: both are live references, and the second is a class.
        unsafe { jni!(self, IsInstanceOf, object.raw(), class.get().raw()) != 0 }
    }

    /// # Safety
    /// Both are classes.
    pub(crate) unsafe fn is_assignable(self, class: Object<'_>, to: Object<'_>) -> bool {
        // SAFETY: by the contract.
        unsafe { jni!(self, IsAssignableFrom, class.raw(), to.raw()) != 0 }
    }

    /// # Safety
    /// `field` is a `long` field of `object`'s class.
    pub(crate) unsafe fn set_long_field(self, object: Object<'_>, field: FieldId, value: i64) {
        // SAFETY: by the contract.
        unsafe { jni!(self, SetLongField, object.raw(), field.0 as sys::jfieldID, value) }
    }

    /// # Safety
    /// `field` is an `int` field of `object`'s class.
    #[inline]
    pub(crate) unsafe fn set_int_field(self, object: Object<'_>, field: FieldId, value: i32) {
        // SAFETY: by the contract.
        unsafe { jni!(self, SetIntField, object.raw(), field.0 as sys::jfieldID, value) }
    }

    /// # Safety
    /// `array` is an `Object[]` that has this index.
    #[inline]
    pub(crate) unsafe fn store(self, array: Object<'_>, index: u32, value: Option<Object<'_>>) {
        let value = value.map_or(null_mut(), Object::raw);
        // SAFETY: by the contract, so that it cannot throw.
        unsafe { jni!(self, SetObjectArrayElement, array.raw(), index.cast_signed(), value) };
    }

    /// # Safety
    /// `field` is of `object`'s class, and its descriptor starts with `kind`.
    #[inline(always)]
    pub(crate) unsafe fn field(
        self,
        object: Object<'_>,
        field: FieldId,
        kind: u8,
    ) -> Value<Local<'a>> {
        let (raw, id) = (object.raw(), field.0 as sys::jfieldID);
        // SAFETY: by the contract.
        unsafe {
            match kind {
                b'Z' => Value::Int(jni!(self, GetBooleanField, raw, id).into()),
                b'B' => Value::Int(jni!(self, GetByteField, raw, id).into()),
                b'C' => Value::Int(jni!(self, GetCharField, raw, id).into()),
                b'S' => Value::Int(jni!(self, GetShortField, raw, id).into()),
                b'I' => Value::Int(self.int_field(object, field).into()),
                b'J' => Value::Int(self.long_field(object, field)),
                b'F' => Value::Float(jni!(self, GetFloatField, raw, id).into()),
                b'D' => Value::Float(jni!(self, GetDoubleField, raw, id)),
                b'L' | b'[' => self.object_field(object, field).map_or(Value::Null, Value::Object),
                _ => Value::Missing,
            }
        }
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
        unsafe { self.own(jni!(self, GetObjectField, object.raw(), field.0 as _)) }
    }

    /// # Safety
    /// `field` is an `int` field of `object`'s class.
    #[inline]
    pub(crate) unsafe fn int_field(self, object: Object<'_>, field: FieldId) -> i32 {
        // SAFETY: by the contract.
        unsafe { jni!(self, GetIntField, object.raw(), field.0 as _) }
    }

    /// # Safety
    /// `field` is a `long` field of `object`'s class.
    #[inline]
    pub(crate) unsafe fn long_field(self, object: Object<'_>, field: FieldId) -> i64 {
        // SAFETY: by the contract.
        unsafe { jni!(self, GetLongField, object.raw(), field.0 as _) }
    }

    /// # Safety
    /// `field` is a static `long` field of `class`.
    #[inline]
    pub(crate) unsafe fn static_long_field(self, class: BootClass, field: FieldId) -> i64 {
        // SAFETY: by the contract.
        unsafe { jni!(self, GetStaticLongField, class.get().raw().cast(), field.0 as _) }
    }

    /// How many more bytes the heap can take before it must be collected, as `Runtime` tells it.
    pub(crate) fn heap_room(self) -> Option<i64> {
        let ask = |name| {
            let function = jvm_function(name)?;
            // SAFETY: each takes nothing and gives a number, on a thread that is attached.
            Some(unsafe { std::mem::transmute::<usize, extern "C" fn() -> i64>(function)() })
        };
        Some(ask("JVM_MaxMemory")? - ask("JVM_TotalMemory")? + ask("JVM_FreeMemory")?)
    }

    /// # Safety
    /// `field` is of `object`'s class, and can hold `value`.
    #[inline]
    pub(crate) unsafe fn set_field(self, object: Object<'_>, field: FieldId, value: Object<'_>) {
        // SAFETY: by the contract.
        unsafe { jni!(self, SetObjectField, object.raw(), field.0 as _, value.raw()) }
    }

    /// # Safety
    /// `array` is an array.
    #[inline]
    pub(crate) unsafe fn array_length(self, array: Object<'_>) -> u32 {
        // SAFETY: by the contract.
        unsafe { jni!(self, GetArrayLength, array.raw()) }.cast_unsigned()
    }

    /// `Missing` past the end.
    ///
    /// # Safety
    /// `array` is an array, and the descriptor of its elements starts with `kind`.
    #[inline(always)]
    pub(crate) unsafe fn element(
        self,
        array: Object<'_>,
        index: u32,
        kind: u8,
    ) -> Value<Local<'a>> {
        let (raw, index) = (array.raw(), index.cast_signed());
        macro_rules! one {
            ($function:ident, $type:ty) => {{
                let mut element = <$type>::default();
                jni!(self, $function, raw, index, 1, &mut element);
                element.into()
            }};
        }
        // SAFETY: by the contract; JNI checks the index, and an object is a new local reference.
        let value = unsafe {
            match kind {
                b'Z' => Value::Int(one!(GetBooleanArrayRegion, u8)),
                b'B' => Value::Int(one!(GetByteArrayRegion, i8)),
                b'C' => Value::Int(one!(GetCharArrayRegion, u16)),
                b'S' => Value::Int(one!(GetShortArrayRegion, i16)),
                b'I' => Value::Int(one!(GetIntArrayRegion, i32)),
                b'J' => Value::Int(one!(GetLongArrayRegion, i64)),
                b'F' => Value::Float(one!(GetFloatArrayRegion, f32)),
                b'D' => Value::Float(one!(GetDoubleArrayRegion, f64)),
                _ => self
                    .own(jni!(self, GetObjectArrayElement, raw, index))
                    .map_or(Value::Null, Value::Object),
            }
        };
        self.check("read an array").map_or(Value::Missing, |()| value)
    }

    /// # Safety
    /// `array` is an array of objects.
    #[inline]
    pub(crate) unsafe fn object_element(self, array: Object<'_>, index: u32) -> Option<Local<'a>> {
        // SAFETY: by the contract.
        unsafe { self.element(array, index, b'L') }.into_object()
    }

    /// # Safety
    /// `array` is an array of objects.
    #[inline]
    pub(crate) unsafe fn set_element(
        self,
        array: Object<'_>,
        index: u32,
        value: Object<'_>,
    ) -> Result<(), Error> {
        // SAFETY: by the contract; JNI checks the index and the value's class.
        unsafe { jni!(self, SetObjectArrayElement, array.raw(), index.cast_signed(), value.raw()) };
        self.check("fill an array")
    }

    /// # Safety
    /// `array` is a `byte[]`.
    pub(crate) unsafe fn byte_region(
        self,
        array: Object<'_>,
        start: u32,
        out: &mut [u8],
    ) -> Result<(), Error> {
        let (count, to) = (out.len() as i32, out.as_mut_ptr().cast());
        // SAFETY: by the contract; `out` has room for the region, which JNI checks.
        unsafe { jni!(self, GetByteArrayRegion, array.raw(), start.cast_signed(), count, to) };
        self.check("read an array")
    }

    /// In UTF-16 units.
    ///
    /// # Safety
    /// `string` is a `java.lang.String`.
    #[inline]
    pub(crate) unsafe fn string_length(self, string: Object<'_>) -> usize {
        // SAFETY: by the contract.
        unsafe { jni!(self, GetStringLength, string.raw()) as usize }
    }

    /// # Safety
    /// `string` is a `java.lang.String`.
    #[inline]
    pub(crate) unsafe fn string_region(
        self,
        string: Object<'_>,
        start: usize,
        out: &mut [u16],
    ) -> Result<(), Error> {
        let (count, to) = (out.len() as i32, out.as_mut_ptr());
        // SAFETY: by the contract; `out` has room for the region, which JNI checks.
        unsafe { jni!(self, GetStringRegion, string.raw(), start as i32, count, to) };
        self.check("read a string")
    }
}

impl Drop for Local<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this value owns the reference, and its frame is still current.
        unsafe { jni!(self.0, DeleteLocalRef, self.1.as_ptr()) }
    }
}

type LookUp =
    unsafe extern "system" fn(*mut JNIEnv, jobject, *const c_char, *const c_char) -> *mut c_void;

fn jvm_function(name: &str) -> Option<usize> {
    let vm = JavaVm(::jni::JavaVM::singleton().ok()?).raw();
    // SAFETY: it lives as long as the process.
    jvm_symbol(unsafe { (**vm).GetEnv } as usize, name)
}

/// Calls that can throw.
///
/// The crate would clear the exception, and then find out its class with `Class.forName` and the thread's
/// context class loader, which is the application's code. A lookup fails wherever a JDK lacks the member,
/// and an allocation whenever the heap is full.
///
/// Those that give an `Option` leave their exception pending. Only `-Xcheck:jni` checks that a `class` is one.
impl<'a> Env<'a> {
    /// `FindClass` would ask the loader of the native method that is running.
    pub(crate) fn load_boot_class(self, name: &CStr) -> Option<Local<'a>> {
        type Find = unsafe extern "C" fn(*mut JNIEnv, *const c_char) -> jobject;
        static FIND: OnceLock<Option<usize>> = OnceLock::new();
        let find = FIND.get_or_init(|| jvm_function("JVM_FindClassFromBootLoader"));
        // SAFETY: the function has had this type since JDK 6, and gives a new local reference.
        unsafe { self.own(std::mem::transmute::<usize, Find>((*find)?)(self.raw(), name.as_ptr())) }
    }

    /// The class that a loader has been asked for by this name. It loads none.
    ///
    /// # Safety
    /// `loader` is a `ClassLoader`, or `None` for the JVM's own, and `name` is a string.
    pub(crate) unsafe fn loaded_class(
        self,
        loader: Option<Object<'_>>,
        name: Object<'_>,
    ) -> Option<Local<'a>> {
        type Find = unsafe extern "C" fn(*mut JNIEnv, jobject, jobject) -> jobject;
        static FIND: OnceLock<Option<usize>> = OnceLock::new();
        let (find, loader) = (
            FIND.get_or_init(|| jvm_function("JVM_FindLoadedClass")),
            loader.map_or(null_mut(), Object::raw),
        );
        // SAFETY: by the contract. It is `ClassLoader.findLoadedClass0`, and gives a new local reference.
        unsafe {
            self.own(std::mem::transmute::<usize, Find>((*find)?)(self.raw(), loader, name.raw()))
        }
    }

    /// # Safety
    /// `class` is a class.
    pub(crate) unsafe fn protection_domain(self, class: Object<'_>) -> Option<Local<'a>> {
        type Get = unsafe extern "C" fn(*mut JNIEnv, jobject) -> jobject;
        static GET: OnceLock<Option<usize>> = OnceLock::new();
        // SAFETY: by the contract. The function gives a new local reference; JDK 25 has a field in its place.
        unsafe {
            match *GET.get_or_init(|| jvm_function("JVM_GetProtectionDomain")) {
                Some(get) => {
                    self.own(std::mem::transmute::<usize, Get>(get)(self.raw(), class.raw()))
                }
                None => self.declared_field(
                    class,
                    c"java/lang/Class",
                    c"protectionDomain",
                    c"Ljava/security/ProtectionDomain;",
                ),
            }
        }
    }

    /// In the boot loader.
    pub(crate) fn define_class(self, file: &[u8]) -> Result<Local<'a>, Error> {
        let (start, size) = (file.as_ptr().cast(), file.len() as i32);
        // SAFETY: the call reads `size` bytes, and the result is a new local reference.
        let class = unsafe { self.own(jni!(self, DefineClass, null(), null_mut(), start, size)) };
        self.checked("define a class", class)
    }

    pub(super) fn look_up(
        self,
        function: fn(&sys::JNINativeInterface_) -> LookUp,
        class: Object<'_>,
        name: &CStr,
        descriptor: &CStr,
    ) -> Result<usize, Error> {
        // SAFETY: the table is the JVM's, the class is live, and both names are C strings.
        let id = unsafe {
            function(&**self.raw())(self.raw(), class.raw(), name.as_ptr(), descriptor.as_ptr())
        };
        self.check("find a field or method of the JDK").map(|()| id as usize)
    }

    pub(crate) fn field_id(
        self,
        class: Object<'_>,
        name: &CStr,
        of: &CStr,
    ) -> Result<FieldId, Error> {
        self.look_up(|table| table.GetFieldID, class, name, of).map(FieldId)
    }

    pub(crate) fn method_id(
        self,
        class: Object<'_>,
        name: &CStr,
        of: &CStr,
    ) -> Result<JavaMethod, Error> {
        JavaMethod::new(self.look_up(|table| table.GetMethodID, class, name, of)?, of)
    }

    pub(crate) fn static_method_id(
        self,
        class: Object<'_>,
        name: &CStr,
        of: &CStr,
    ) -> Result<JavaMethod, Error> {
        JavaMethod::new(self.look_up(|table| table.GetStaticMethodID, class, name, of)?, of)
    }

    pub(crate) fn new_string(self, text: &str) -> Option<Local<'a>> {
        let units: Vec<u16> = text.encode_utf16().collect();
        // SAFETY: the call reads that many units, and the result is a new local reference.
        unsafe { self.own(jni!(self, NewString, units.as_ptr(), units.len() as i32)) }
    }

    #[inline]
    pub(crate) fn new_longs(self, values: &[u64]) -> Option<Local<'a>> {
        let count = values.len() as i32;
        // SAFETY: the array is a new local reference, with room for the values.
        unsafe {
            let array = self.own(jni!(self, NewLongArray, count))?;
            jni!(self, SetLongArrayRegion, array.get().raw(), 0, count, values.as_ptr().cast());
            Some(array)
        }
    }

    /// Of nulls.
    pub(crate) fn new_array(self, class: BootClass, count: usize) -> Option<Local<'a>> {
        // SAFETY: it is a class, and the result is a new local reference.
        unsafe { self.own(jni!(self, NewObjectArray, count as i32, class.get().raw(), null_mut())) }
    }

    /// The class of arrays of this one.
    ///
    /// # Safety
    /// `class` is a class, and no primitive type.
    pub(crate) unsafe fn array_class(self, class: Object<'_>) -> Option<Local<'a>> {
        // SAFETY: by the contract, and the result is a new local reference.
        let array = unsafe { self.own(jni!(self, NewObjectArray, 0, class.raw(), null_mut())) };
        self.class_of(self.checked("make an array", array).ok()?.get())
    }

    /// Calls `work` in a critical region, where ZGC begins no phase.
    ///
    /// # Safety
    /// `array` is an array of primitives, and `work` neither calls the JVM nor blocks.
    pub(crate) unsafe fn critical<T>(
        self,
        array: Object<'_>,
        work: impl FnOnce() -> T,
    ) -> Option<T> {
        // SAFETY: by the contract.
        unsafe {
            let elements =
                NonNull::new(jni!(self, GetPrimitiveArrayCritical, array.raw(), null_mut()))?;
            let result = work();
            jni!(self, ReleasePrimitiveArrayCritical, array.raw(), elements.as_ptr(), 0);
            Some(result)
        }
    }

    pub(super) fn new_weak(self, object: Object<'_>) -> Option<NonNull<c_void>> {
        // SAFETY: `object` is live.
        NonNull::new(unsafe { jni!(self, NewWeakGlobalRef, object.raw()) })
    }
}

/// What the crate does only by attaching threads in its own way: never as daemons, so that the JVM's exit
/// would wait for them, and whenever a global or weak reference is dropped.
impl Env<'_> {
    /// # Safety
    /// `global` is a global reference that is not used again.
    pub(super) unsafe fn delete_global(self, global: jobject) {
        // SAFETY: by the contract.
        unsafe { jni!(self, DeleteGlobalRef, global) }
    }

    /// # Safety
    /// `weak` is a weak reference that is not used again.
    pub(super) unsafe fn delete_weak(self, weak: jobject) {
        // SAFETY: by the contract.
        unsafe { jni!(self, DeleteWeakGlobalRef, weak) }
    }
}

/// The JVM's invocation interface. The crate has neither daemon threads nor other interfaces than JNI.
pub(crate) struct JavaVm(::jni::JavaVM);

impl JavaVm {
    /// # Safety
    /// `raw` is the process's `JavaVM`.
    pub(crate) unsafe fn from_raw(raw: *mut c_void) -> Self {
        // SAFETY: by the contract.
        Self(unsafe { ::jni::JavaVM::from_raw(raw.cast()) })
    }

    fn raw(&self) -> *mut sys::JavaVM {
        self.0.get_raw().cast()
    }

    /// The environment of JNI or JVMTI that `version` names, or JNI's error code.
    pub(crate) fn get_env(&self, version: i32) -> Result<*mut c_void, i32> {
        let mut env = null_mut();
        // SAFETY: the `JavaVM` lives as long as the process, and the call writes one pointer.
        match unsafe { ((**self.raw()).GetEnv)(self.raw(), &mut env, version) } {
            sys::JNI_OK => Ok(env),
            error => Err(error),
        }
    }

    /// Runs `work` on the current thread. If that is not attached, it is for just that long.
    pub(crate) fn attached<T>(
        &self,
        name: &CStr,
        group: Option<Object<'_>>,
        work: impl FnOnce(Env<'_>) -> T,
    ) -> Result<T, Error> {
        struct Detach(*mut sys::JavaVM);
        impl Drop for Detach {
            fn drop(&mut self) {
                // SAFETY: this thread attached itself, and has no Java frames.
                unsafe { ((**self.0).DetachCurrentThread)(self.0) };
            }
        }

        let (vm, version) = (self.raw(), sys::JNI_VERSION_1_8);
        let (name, group) = (name.as_ptr().cast_mut(), group.map_or(null_mut(), Object::raw));
        let (mut arguments, mut env) = (sys::JavaVMAttachArgs { version, name, group }, null_mut());
        // SAFETY: either call, on success, gives this thread's environment, and `work` cannot keep it
        // past the detach.
        unsafe {
            if let Ok(env) = self.get_env(version) {
                return Ok(work(Env::from_raw(env.cast())));
            }
            let attach = (**vm).AttachCurrentThreadAsDaemon;
            if attach(vm, &mut env, (&raw mut arguments).cast()) != sys::JNI_OK {
                return Err(Error::Jni("attach a thread"));
            }
            let _detach = Detach(vm);
            Ok(work(Env::from_raw(env.cast())))
        }
    }
}
