//! Stands in for JNI's `FatalError`, to report the stack before the process dies.

use super::listener::{Listener, on_current_thread, on_event};
use super::occurrence::Occurrence;
use crate::jni::Env;
use crate::{CurrentThread, Error, Jvmti};
use jvmti_bindings::sys::jni::JNIEnv;
use stackglot_model::Trigger;
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

type FatalError = unsafe extern "system" fn(*mut JNIEnv, *const c_char);

static ORIGINAL: OnceLock<FatalError> = OnceLock::new();
/// Whether the table leads here. It may do so by way of another agent, and then cannot be put back.
static IS_PLACED: AtomicBool = AtomicBool::new(false);
static IS_WANTED: AtomicBool = AtomicBool::new(false);
/// The abort that follows needs no second report.
static HAS_REPORTED: AtomicBool = AtomicBool::new(false);

/// Whether a call of `FatalError` has been reported. A signal handler may call this.
pub fn has_reported_fatal_error() -> bool {
    HAS_REPORTED.load(Ordering::Acquire)
}

pub(super) fn set(jvmti: Jvmti, is_wanted: bool) -> Result<(), Error> {
    IS_WANTED.store(is_wanted, Ordering::Relaxed);
    if IS_PLACED.load(Ordering::Relaxed) == is_wanted {
        return Ok(());
    }
    // SAFETY: ours ends by calling the original.
    unsafe {
        jvmti.change_jni(|table| {
            let original = *ORIGINAL.get_or_init(|| table.FatalError);
            if is_wanted || std::ptr::fn_addr_eq(table.FatalError, fatal_error as FatalError) {
                table.FatalError = if is_wanted { fatal_error } else { original };
                IS_PLACED.store(is_wanted, Ordering::Relaxed);
            }
        })
    }
}

unsafe extern "system" fn fatal_error(raw: *mut JNIEnv, message: *const c_char) {
    // SAFETY: the caller passes its own environment, and null or a C string.
    let (env, text) =
        unsafe { (Env::from_raw(raw), (!message.is_null()).then(|| CStr::from_ptr(message))) };
    let report = |current: &CurrentThread<'_>, listener: &dyn Listener| {
        let current = CurrentThread { may_run_java: true, ..*current };
        let message = text.map(|text| text.to_string_lossy().into_owned());
        listener.occurred(&Occurrence {
            message,
            ..Occurrence::new(current, Trigger::JniError, None, 0)
        });
        listener.aborting();
    };
    if IS_WANTED.load(Ordering::Relaxed) {
        on_current_thread(env, |thread| on_event(env, thread, report));
        HAS_REPORTED.store(true, Ordering::Release);
    }
    // SAFETY: these are the caller's own arguments.
    ORIGINAL.get().inspect(|original| unsafe { original(raw, message) });
}
