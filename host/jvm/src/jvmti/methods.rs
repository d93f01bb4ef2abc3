//! What JVMTI says of methods.

use super::Jvmti;
use crate::Error;
use crate::jni::{BootClass, Env, Local, Object};
use jvmti_bindings::sys::jni::jmethodID;
use jvmti_bindings::sys::jvmti::jvmtiError;
use std::ptr::null_mut;

/// A `jmethodID` of a method that is on some thread's stack, so that its class is loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct LiveMethod(usize);

impl LiveMethod {
    /// # Safety
    /// `id` is a `jmethodID`, and the value is used only while the method is on a stack, or to
    /// get a reference to its class, for which JVMTI checks it.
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

impl Jvmti {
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
        // SAFETY: the method is live, and the result is a new local reference.
        let class = unsafe { env.own(jvmti_get!(self, GetMethodDeclaringClass, method.raw())?) };
        class.ok_or(Error::Jni("find a method's class"))
    }

    /// Gives every method of the class a `jmethodID`, which is never freed.
    pub(crate) fn make_method_ids(self, class: Object<'_>) {
        self.method_ids(class).ok();
    }

    /// The methods of a class that is never unloaded.
    pub(crate) fn class_methods(self, class: BootClass) -> Result<Vec<LiveMethod>, Error> {
        Ok(self.method_ids(class.get())?.into_iter().map(|id| LiveMethod(id as usize)).collect())
    }

    fn method_ids(self, class: Object<'_>) -> Result<Vec<jmethodID>, Error> {
        // SAFETY: it takes a reference.
        unsafe { jvmti_array!(self, GetClassMethods, class.raw()) }
    }

    pub(crate) fn method_access(self, method: LiveMethod) -> Result<u16, Error> {
        // SAFETY: the method is live, and the call writes one integer.
        unsafe { jvmti_get!(self, GetMethodModifiers, method.raw()) }.map(|it| it as u16)
    }

    /// Empty for a native method.
    pub(crate) fn bytecode(self, method: LiveMethod) -> Option<Vec<u8>> {
        // SAFETY: the method is live.
        match unsafe { jvmti_array!(self, GetBytecodes, method.raw()) } {
            Err(Error::Jvmti(_, code)) if code == jvmtiError::NATIVE_METHOD.raw() => {
                Some(Vec::new())
            }
            outcome => outcome.ok(),
        }
    }

    pub(crate) fn is_obsolete(self, method: LiveMethod) -> Result<bool, Error> {
        // SAFETY: the method is live, and the call writes one boolean.
        unsafe { jvmti_get!(self, IsMethodObsolete, method.raw()) }.map(|it| it != 0)
    }

    /// Empty for a native method, or one compiled without lines.
    pub(crate) fn method_lines(self, method: LiveMethod) -> Box<[(u16, u16)]> {
        // SAFETY: the method is live.
        let table =
            unsafe { jvmti_array!(self, GetLineNumberTable, method.raw()) }.unwrap_or_default();
        table.iter().map(|entry| (entry.start_location as u16, entry.line_number as u16)).collect()
    }
}
