//! Calls into the JDK's own Java code. Whatever that throws is cleared, and gives `None`.

use crate::jni::{BootClass, Env, Local, Object, jni};
use jvmti_bindings::sys::jni::jvalue;
use std::ffi::CStr;

impl<'a> Env<'a> {
    pub(crate) fn string(self, text: &str) -> Option<Local<'a>> {
        let units: Vec<u16> = text.encode_utf16().collect();
        // SAFETY: the call reads that many units, and the result is a new local reference.
        let string = unsafe { self.own(jni!(self, NewString, units.as_ptr(), units.len() as i32)) };
        self.check("make a string").ok().and(string)
    }

    /// With no heap left, the JVM's own error is left pending for the caller.
    #[inline]
    pub(crate) fn longs(self, values: &[u64]) -> Option<Local<'a>> {
        let count = values.len() as i32;
        // SAFETY: the array is a new local reference, with room for the values.
        unsafe {
            let array = self.own(jni!(self, NewLongArray, count))?;
            jni!(self, SetLongArrayRegion, array.get().raw(), 0, count, values.as_ptr().cast());
            Some(array)
        }
    }

    /// # Safety
    /// `arguments` are those of `descriptor`.
    pub(crate) unsafe fn construct(
        self,
        class: BootClass,
        descriptor: &CStr,
        arguments: &[jvalue],
    ) -> Option<Local<'a>> {
        let class = class.get().raw();
        // SAFETY: by the contract; the result is a new local reference.
        unsafe {
            let method = jni!(self, GetMethodID, class, c"<init>".as_ptr(), descriptor.as_ptr());
            self.check("find a constructor").ok()?;
            let object = self.own(jni!(self, NewObjectA, class, method, arguments.as_ptr()));
            self.check("make an object").ok().and(object)
        }
    }

    /// # Safety
    /// The method returns a reference, and takes just `argument`, if there is one.
    pub(crate) unsafe fn call(
        self,
        object: Object<'_>,
        name: &CStr,
        descriptor: &CStr,
        argument: Option<Object<'_>>,
    ) -> Option<Local<'a>> {
        let class = self.class_of(object)?;
        let argument = argument.map(|argument| jvalue { l: argument.raw() });
        // SAFETY: by the contract; the method is looked up in the object's own class.
        unsafe {
            let method =
                jni!(self, GetMethodID, class.get().raw(), name.as_ptr(), descriptor.as_ptr());
            self.check("find a method").ok()?;
            let result = self.own(jni!(
                self,
                CallObjectMethodA,
                object.raw(),
                method,
                argument.as_slice().as_ptr()
            ));
            self.check("call a method").ok().and(result)
        }
    }

    /// # Safety
    /// As for [`call`](Self::call).
    pub(crate) unsafe fn call_static(
        self,
        class: &CStr,
        name: &CStr,
        descriptor: &CStr,
        argument: Option<Object<'_>>,
    ) -> Option<Local<'a>> {
        let argument = argument.map(|argument| jvalue { l: argument.raw() });
        // SAFETY: by the contract; the result is a new local reference.
        unsafe {
            let class = self.find_class(class)?;
            let class = class.get().raw();
            let method = jni!(self, GetStaticMethodID, class, name.as_ptr(), descriptor.as_ptr());
            self.check("find a method").ok()?;
            let result = self.own(jni!(
                self,
                CallStaticObjectMethodA,
                class,
                method,
                argument.as_slice().as_ptr()
            ));
            self.check("call a method").ok().and(result)
        }
    }
}
