//! The JVMTI calls that the agent makes. JVMTI checks the kind of each reference that it is given.

use crate::jni::{Env, FieldId, Local, Object};
use crate::{Error, source_map};
use jvmti_bindings::sys::jni::{jclass, jmethodID};
use jvmti_bindings::sys::jvmti::{self as sys, jvmtiEnv, jvmtiError, jvmtiFrameInfo};
use std::ffi::{CStr, c_char};
use std::ptr::{null_mut, slice_from_raw_parts};

/// Calls a function of the JVMTI table, and gives a `Result`. The caller supplies the `unsafe` block.
macro_rules! jvmti {
    ($jvmti:expr, $function:ident $(, $argument:expr)*) => {{
        let env = $jvmti.0 as *mut jvmtiEnv;
        match (*(*env).functions).$function.map(|function| function(env $(, $argument)*)) {
            Some(jvmtiError::NONE) => Ok(()),
            error => Err(Error::Jvmti(stringify!($function), error.map_or(-1, jvmtiError::raw))),
        }
    }};
}

const ACC_STATIC: i32 = 0x8;

/// A JVMTI environment that is never disposed of. Any attached thread may use it.
#[derive(Clone, Copy)]
pub(crate) struct Jvmti(usize);

/// A `jmethodID` of a method that is on the current thread's stack, so that its class is loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LiveMethod(usize);

impl LiveMethod {
    /// # Safety
    /// `id` is a `jmethodID`, and the value is used only while the method is on this thread's stack.
    pub(crate) unsafe fn new(id: usize) -> Self {
        Self(id)
    }

    pub(crate) fn address(self) -> usize {
        self.0
    }

    fn raw(self) -> jmethodID {
        self.0 as jmethodID
    }
}

/// An instance field, as its class declares it.
pub(crate) struct DeclaredField {
    pub(crate) id: FieldId,
    pub(crate) name: String,
    pub(crate) descriptor: String,
}

impl Jvmti {
    /// # Safety
    /// `raw` is an environment from `GetEnv`.
    pub(crate) unsafe fn from_raw(raw: *mut jvmtiEnv) -> Self {
        Self(raw as usize)
    }

    /// An address inside the JVM's own library.
    pub(crate) fn address_in_jvm(self) -> usize {
        // SAFETY: the environment lives as long as the process.
        unsafe { (*(self.0 as *mut jvmtiEnv)).functions as usize }
    }

    /// The JDK's feature release, such as 21.
    pub(crate) fn release(self) -> Result<u32, Error> {
        let mut version = 0;
        // SAFETY: the call writes one integer.
        unsafe { jvmti!(self, GetVersionNumber, &mut version) }?;
        Ok((version as u32 >> 16) & 0xfff)
    }

    /// Takes only capabilities that cost the application nothing.
    pub(crate) fn add_capabilities(self) -> Result<(), Error> {
        let mut wanted = sys::jvmtiCapabilities::default();
        wanted.set_can_retransform_classes(true);
        wanted.set_can_get_source_file_name(true);
        wanted.set_can_get_line_numbers(true);
        // Without it the JVM discards source maps as it loads classes.
        wanted.set_can_get_source_debug_extension(true);
        // SAFETY: the call reads one struct.
        unsafe { jvmti!(self, AddCapabilities, &wanted) }
    }

    pub(crate) fn add_exception_capabilities(self) -> Result<(), Error> {
        let mut wanted = sys::jvmtiCapabilities::default();
        wanted.set_can_generate_exception_events(true);
        wanted.set_can_get_bytecodes(true);
        // SAFETY: the call reads one struct.
        unsafe { jvmti!(self, AddCapabilities, &wanted) }
    }

    pub(crate) fn add_locals_capability(self) -> Result<(), Error> {
        let mut wanted = sys::jvmtiCapabilities::default();
        wanted.set_can_access_local_variables(true);
        // SAFETY: the call reads one struct.
        unsafe { jvmti!(self, AddCapabilities, &wanted) }
    }

    pub(crate) fn set_callbacks(self, callbacks: &sys::jvmtiEventCallbacks) -> Result<(), Error> {
        let size = size_of_val(callbacks) as i32;
        // SAFETY: the call copies at most `size` bytes.
        unsafe { jvmti!(self, SetEventCallbacks, callbacks, size) }
    }

    pub(crate) fn set_event(self, event: sys::jvmtiEvent, on: bool) -> Result<(), Error> {
        let mode = if on { sys::JVMTI_ENABLE } else { sys::JVMTI_DISABLE };
        // SAFETY: a null thread means every thread.
        unsafe { jvmti!(self, SetEventNotificationMode, mode, event, null_mut()) }
    }

    /// Copies `bytes` into memory that the JVM will free.
    pub(crate) fn hand_over(self, bytes: &[u8]) -> Result<*mut u8, Error> {
        let mut copy = null_mut();
        // SAFETY: on success, `copy` has room for `bytes`.
        unsafe {
            jvmti!(self, Allocate, bytes.len() as i64, &mut copy)?;
            copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        Ok(copy)
    }

    /// # Safety
    /// JVMTI allocated `count` items at `items`, and nothing else frees them.
    unsafe fn take_array<T: Copy>(self, items: *mut T, count: i32) -> Vec<T> {
        if items.is_null() {
            return Vec::new();
        }
        // SAFETY: by the contract.
        unsafe {
            let copy = (*slice_from_raw_parts(items, count as usize)).to_vec();
            jvmti!(self, Deallocate, items.cast()).ok();
            copy
        }
    }

    /// # Safety
    /// JVMTI allocated the C string `text`, and nothing else frees it.
    unsafe fn take_text(self, text: *mut c_char) -> String {
        // SAFETY: by the contract.
        unsafe {
            let copy = decode(CStr::from_ptr(text));
            jvmti!(self, Deallocate, text.cast()).ok();
            copy
        }
    }

    /// The name that `Class.getName` gives.
    pub(crate) fn class_name(self, class: Object<'_>) -> Result<String, Error> {
        let mut signature = null_mut();
        // SAFETY: on success the call has allocated the string.
        let signature = unsafe {
            jvmti!(self, GetClassSignature, class.raw(), &mut signature, null_mut())?;
            self.take_text(signature)
        };
        let plain = signature.strip_prefix('L').and_then(|name| name.strip_suffix(';'));
        // A hidden class has a dot where its name has a slash.
        let swap = |c| match c {
            '/' => '.',
            '.' => '/',
            other => other,
        };
        Ok(plain.unwrap_or(&signature).chars().map(swap).collect())
    }

    pub(crate) fn source_file(self, class: Object<'_>) -> Option<String> {
        let mut name = null_mut();
        // SAFETY: on success the call has allocated the string.
        unsafe {
            jvmti!(self, GetSourceFileName, class.raw(), &mut name).ok()?;
            Some(self.take_text(name))
        }
    }

    /// The default stratum of the class's source map.
    pub(crate) fn stratum(self, class: Object<'_>) -> Option<String> {
        let mut map = null_mut();
        // SAFETY: on success the call has allocated the string.
        let map = unsafe {
            jvmti!(self, GetSourceDebugExtension, class.raw(), &mut map).ok()?;
            self.take_text(map)
        };
        source_map::stratum(map.as_bytes()).map(str::to_owned)
    }

    /// The loaded class of this name that has the same defining loader as `class`.
    pub(crate) fn class_beside<'a>(
        self,
        env: Env<'a>,
        class: Object<'_>,
        name: &str,
    ) -> Option<Local<'a>> {
        if self.class_name(class).ok()? == name {
            return env.local(class);
        }
        let loader_of = |class: Object<'_>| {
            let mut loader = null_mut();
            // SAFETY: the result is a new local reference, or null for the JVM's own loader.
            unsafe {
                jvmti!(self, GetClassLoader, class.raw(), &mut loader)
                    .ok()
                    .and_then(|()| env.own(loader))
            }
        };
        let loader = loader_of(class)?;
        let (mut count, mut classes): (_, *mut jclass) = (0, null_mut());
        // SAFETY: on success the call has allocated `count` new local references.
        let visible = unsafe {
            jvmti!(self, GetClassLoaderClasses, loader.get().raw(), &mut count, &mut classes)
                .ok()?;
            self.take_references(env, classes, count)
        };
        let named =
            visible.into_iter().find(|c| self.class_name(c.get()).is_ok_and(|n| n == name))?;
        env.same(loader_of(named.get())?.get(), loader.get()).then_some(named)
    }

    pub(crate) fn instance_fields(self, class: Object<'_>) -> Result<Vec<DeclaredField>, Error> {
        let (mut count, mut ids) = (0, null_mut());
        // SAFETY: on success the call has allocated `count` ids.
        let ids = unsafe {
            jvmti!(self, GetClassFields, class.raw(), &mut count, &mut ids)?;
            self.take_array(ids, count)
        };
        let mut fields = Vec::new();
        for id in ids {
            let (mut access, mut name, mut descriptor) = (0, null_mut(), null_mut());
            // SAFETY: `id` is a field of `class`; on success the second call has allocated both strings.
            let (name, descriptor) = unsafe {
                jvmti!(self, GetFieldModifiers, class.raw(), id, &mut access)?;
                if access & ACC_STATIC != 0 {
                    continue;
                }
                jvmti!(
                    self,
                    GetFieldName,
                    class.raw(),
                    id,
                    &mut name,
                    &mut descriptor,
                    null_mut()
                )?;
                (self.take_text(name), self.take_text(descriptor))
            };
            fields.push(DeclaredField { id: FieldId(id as usize), name, descriptor });
        }
        Ok(fields)
    }

    pub(crate) fn loaded_classes(self, env: Env<'_>) -> Result<Vec<Local<'_>>, Error> {
        let (mut count, mut classes): (_, *mut jclass) = (0, null_mut());
        // SAFETY: on success the call has allocated `count` new local references.
        unsafe {
            jvmti!(self, GetLoadedClasses, &mut count, &mut classes)?;
            Ok(self.take_references(env, classes, count))
        }
    }

    /// # Safety
    /// JVMTI allocated `count` new local references at `items`, and nothing else frees them.
    unsafe fn take_references(
        self,
        env: Env<'_>,
        items: *mut jclass,
        count: i32,
    ) -> Vec<Local<'_>> {
        env.expect_locals(count as usize + 64);
        // SAFETY: by the contract.
        unsafe {
            self.take_array(items, count).into_iter().filter_map(|raw| env.own(raw)).collect()
        }
    }

    pub(crate) fn current_thread(self, env: Env<'_>) -> Option<Local<'_>> {
        let mut thread = null_mut();
        // SAFETY: the result is a new local reference.
        unsafe {
            jvmti!(self, GetCurrentThread, &mut thread).ok()?;
            env.own(thread)
        }
    }

    pub(crate) fn retransform(self, class: Object<'_>) -> Result<(), Error> {
        // SAFETY: the call reads one live reference.
        unsafe { jvmti!(self, RetransformClasses, 1, &class.raw()) }
    }

    #[inline]
    pub(crate) fn identity_hash(self, object: Object<'_>) -> Option<u32> {
        let mut hash = 0;
        // SAFETY: the call writes one integer.
        unsafe { jvmti!(self, GetObjectHashCode, object.raw(), &mut hash) }.ok()?;
        Some(hash as u32)
    }

    /// At most `max` frames of the current thread, each with its bytecode index.
    pub(crate) fn stack_trace(self, max: usize) -> Result<Vec<(LiveMethod, i32)>, Error> {
        let mut frames = Vec::<jvmtiFrameInfo>::with_capacity(max);
        let mut count = 0;
        // SAFETY: the call fills `count` frames, and no more than there is room for.
        unsafe {
            jvmti!(
                self,
                GetStackTrace,
                null_mut(),
                0,
                max as i32,
                frames.as_mut_ptr(),
                &mut count
            )?;
            frames.set_len(count as usize);
        }
        Ok(frames.iter().map(|f| (LiveMethod(f.method as usize), f.location as i32)).collect())
    }

    /// The name and the descriptor.
    pub(crate) fn method_name(self, method: LiveMethod) -> Result<(String, String), Error> {
        let (mut name, mut descriptor) = (null_mut(), null_mut());
        // SAFETY: the method is live; on success the call has allocated both strings.
        unsafe {
            jvmti!(self, GetMethodName, method.raw(), &mut name, &mut descriptor, null_mut())?;
            Ok((self.take_text(name), self.take_text(descriptor)))
        }
    }

    pub(crate) fn method_class(self, env: Env<'_>, method: LiveMethod) -> Result<Local<'_>, Error> {
        let mut class = null_mut();
        // SAFETY: the method is live, and the result is a new local reference.
        unsafe {
            jvmti!(self, GetMethodDeclaringClass, method.raw(), &mut class)?;
            env.own(class).ok_or(Error::Jni("find a method's class"))
        }
    }

    /// Gives every method of the class a `jmethodID`, which is never freed.
    pub(crate) fn make_method_ids(self, class: Object<'_>) {
        let (mut count, mut ids) = (0, null_mut());
        // SAFETY: the list stays null unless the call has allocated it.
        unsafe {
            jvmti!(self, GetClassMethods, class.raw(), &mut count, &mut ids).ok();
            self.take_array(ids, count);
        }
    }

    pub(crate) fn method_access(self, method: LiveMethod) -> Result<u16, Error> {
        let mut access = 0;
        // SAFETY: the method is live, and the call writes one integer.
        unsafe { jvmti!(self, GetMethodModifiers, method.raw(), &mut access) }?;
        Ok(access as u16)
    }

    pub(crate) fn opcode(self, method: LiveMethod, bci: i64) -> Option<u8> {
        let (mut count, mut code) = (0, null_mut());
        // SAFETY: the method is live; the code stays null unless the call has allocated it.
        let code = unsafe {
            jvmti!(self, GetBytecodes, method.raw(), &mut count, &mut code).ok();
            self.take_array(code, count)
        };
        code.get(usize::try_from(bci).ok()?).copied()
    }

    pub(crate) fn is_obsolete(self, method: LiveMethod) -> Result<bool, Error> {
        let mut obsolete = 0;
        // SAFETY: the method is live, and the call writes one boolean.
        unsafe { jvmti!(self, IsMethodObsolete, method.raw(), &mut obsolete) }?;
        Ok(obsolete != 0)
    }

    /// Empty for a native method, or one compiled without lines.
    pub(crate) fn method_lines(self, method: LiveMethod) -> Box<[(u16, u16)]> {
        let (mut count, mut table) = (0, null_mut());
        // SAFETY: the method is live; the table stays null unless the call has allocated it.
        let table = unsafe {
            jvmti!(self, GetLineNumberTable, method.raw(), &mut count, &mut table).ok();
            self.take_array(table, count)
        };
        table.iter().map(|entry| (entry.start_location as u16, entry.line_number as u16)).collect()
    }
}

/// The JVM's modified UTF-8, as text.
pub(crate) fn decode(text: &CStr) -> String {
    simd_cesu8::mutf8::decode_lossy(text.to_bytes()).into_owned()
}
