//! The JVMTI calls that the agent makes. JVMTI checks the kind of each reference that it is given.

use crate::jni::{Env, Local, Object};
use crate::{Error, transitions};
use jvmti_bindings::sys::jni::{JNINativeInterface_, jobject};
use jvmti_bindings::sys::jvmti::{self as sys, jvmtiEnv};
use std::ffi::{CStr, c_char};
use std::ptr::{null_mut, slice_from_raw_parts};
use std::sync::atomic::{AtomicBool, Ordering};

/// Calls a function of the JVMTI table, and gives a `Result`. The caller supplies the `unsafe` block.
macro_rules! jvmti {
    ($jvmti:expr, $function:ident $(, $argument:expr)*) => {{
        let env = $jvmti.0 as *mut ::jvmti_bindings::sys::jvmti::jvmtiEnv;
        type Code = ::jvmti_bindings::sys::jvmti::jvmtiError;
        match (*(*env).functions).$function.map(|function| function(env $(, $argument)*)) {
            Some(Code::NONE) => Ok(()),
            error => Err(Error::Jvmti(stringify!($function), error.map_or(-1, Code::raw))),
        }
    }};
}

/// Calls a function whose last argument receives its result, and gives that.
macro_rules! jvmti_get {
    ($jvmti:expr, $function:ident $(, $argument:expr)*) => {{
        let mut result = Default::default();
        jvmti!($jvmti, $function $(, $argument)*, &mut result).map(|()| result)
    }};
}

/// Calls a function whose last arguments receive a count and an array, and gives a copy of that.
macro_rules! jvmti_array {
    ($jvmti:expr, $function:ident $(, $argument:expr)*) => {{
        let (mut count, mut items) = (0, null_mut());
        jvmti!($jvmti, $function $(, $argument)*, &mut count, &mut items)
            .map(|()| $jvmti.take_array(items, count))
    }};
}

mod classes;
mod methods;
pub(crate) mod source_map;
mod threads;

pub(crate) use methods::LiveMethod;
pub(crate) use sys::jvmtiCapabilities as Capabilities;
pub(crate) use threads::Trace;

/// Above the highest event's number.
const EVENTS: usize = 128;
static WANTED: [AtomicBool; EVENTS] = [const { AtomicBool::new(false) }; EVENTS];

#[inline]
pub(crate) fn is_wanted(event: sys::jvmtiEvent) -> bool {
    WANTED[event as usize].load(Ordering::Acquire)
}

/// A JVMTI environment that is never disposed of. Any attached thread may use it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Jvmti(usize);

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
        // SAFETY: the call writes one integer.
        let version = unsafe { jvmti_get!(self, GetVersionNumber) }?;
        // Before JDK 9, JVMTI had versions of its own, which all begin with 1.
        Ok(((version as u32 >> 16) & 0xfff).max(8))
    }

    /// Takes a capability, or gives it back.
    pub(crate) fn set_capability(
        self,
        choose: fn(&mut Capabilities, bool),
        is_wanted: bool,
    ) -> Result<(), Error> {
        let mut chosen = Capabilities::default();
        choose(&mut chosen, true);
        // SAFETY: either call reads one struct.
        unsafe {
            match is_wanted {
                true => jvmti!(self, AddCapabilities, &chosen),
                false => jvmti!(self, RelinquishCapabilities, &chosen),
            }
        }
    }

    /// In bytes; 0 is every allocation.
    pub(crate) fn set_sampling_interval(self, interval: u64) -> Result<(), Error> {
        // SAFETY: it takes a number.
        unsafe {
            jvmti!(self, SetHeapSamplingInterval, i32::try_from(interval).unwrap_or(i32::MAX))
        }
    }

    /// Changes the table of JNI functions, for every thread.
    ///
    /// # Safety
    /// Whatever `change` puts there does the work of what it replaces.
    pub(crate) unsafe fn change_jni(
        self,
        change: impl FnOnce(&mut JNINativeInterface_),
    ) -> Result<(), Error> {
        // SAFETY: on success the first call has allocated a whole table, which the second copies.
        unsafe {
            let table = jvmti_get!(self, GetJNIFunctionTable)?;
            change(&mut *table);
            let outcome = jvmti!(self, SetJNIFunctionTable, table);
            jvmti!(self, Deallocate, table.cast()).and(outcome)
        }
    }

    pub(crate) fn set_callbacks(self, callbacks: &sys::jvmtiEventCallbacks) -> Result<(), Error> {
        let size = size_of_val(callbacks) as i32;
        self.await_transitions()?;
        // SAFETY: the call copies at most `size` bytes.
        unsafe { jvmti!(self, SetEventCallbacks, callbacks, size) }
    }

    /// Where switching could stop every virtual thread, an event stays on, so its callback asks [`is_wanted`].
    pub(crate) fn set_event(self, event: sys::jvmtiEvent, on: bool) -> Result<(), Error> {
        static ENABLED: [AtomicBool; EVENTS] = [const { AtomicBool::new(false) }; EVENTS];
        WANTED[event as usize].store(on, Ordering::Release);
        let enabled = &ENABLED[event as usize];
        if enabled.load(Ordering::Acquire) == on || (!on && transitions::can_deadlock()) {
            return Ok(());
        }
        self.await_transitions()?;
        let mode = if on { sys::JVMTI_ENABLE } else { sys::JVMTI_DISABLE };
        // SAFETY: a null thread means every thread.
        unsafe { jvmti!(self, SetEventNotificationMode, mode, event, null_mut()) }?;
        enabled.store(on, Ordering::Release);
        Ok(())
    }

    fn await_transitions(self) -> Result<(), Error> {
        transitions::await_prompt(self.address_in_jvm(), transitions::SWITCH_TIMEOUT)
            .then_some(())
            .ok_or(Error::StuckTransition)
    }

    /// Copies `bytes` into memory that the JVM will free.
    pub(crate) fn allocate_copy(self, bytes: &[u8]) -> Result<*mut u8, Error> {
        // SAFETY: on success, `copy` has room for `bytes`.
        unsafe {
            let copy = jvmti_get!(self, Allocate, bytes.len() as i64)?;
            copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Ok(copy)
        }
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

    /// # Safety
    /// They are new local references, and nothing else deletes them.
    unsafe fn own_all(env: Env<'_>, references: Vec<jobject>) -> Vec<Local<'_>> {
        env.ensure_local_capacity(references.len() + 64);
        // SAFETY: by the contract.
        references.into_iter().filter_map(|raw| unsafe { env.own(raw) }).collect()
    }

    #[inline]
    pub(crate) fn identity_hash(self, object: Object<'_>) -> Option<u32> {
        // SAFETY: the call writes one integer.
        unsafe { jvmti_get!(self, GetObjectHashCode, object.raw()) }.ok().map(i32::cast_unsigned)
    }
}

/// The JVM's modified UTF-8, as text.
pub(crate) fn decode(text: &CStr) -> String {
    simd_cesu8::mutf8::decode_lossy(text.to_bytes()).into_owned()
}
