//! The events and hooks by which the JVM calls the agent. No panic passes these functions.

use crate::jni::{Env, Object};
use crate::jvmti::{self, Jvmti};
use crate::{Api, Error, Here, Jvm, NewThrowable, PointId, class_file, source_map, thrown};
use jvmti_bindings::sys::jni::{JNIEnv, jboolean, jclass, jint, jobject};
use jvmti_bindings::sys::jvmti::{self as sys, jvmtiEnv};
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Receives the JVM's events, each on the thread where it happens.
pub trait Listener: Sync {
    /// The JVM is ready, and the application has not begun.
    fn started(&self, jvm: &'static Jvm, env: Env<'_>);

    /// The JVM is about to exit.
    fn stopping(&self) {}

    /// A class is being loaded, while classes are watched.
    fn class_loading(&self, _name: &str) {}

    /// A class with a source map of this default stratum is being loaded, likewise.
    fn stratum_loading(&self, _stratum: &str) {}

    /// A throwable has reached a hook.
    fn throwable_made(&self, _throwable: &NewThrowable<'_>) {}

    /// The JVM is about to walk the stack for a throwable. Says whether it need not.
    fn trace_filling(&self, _throwable: &NewThrowable<'_>) -> bool {
        false
    }

    /// What serves the Java API.
    fn api(&self) -> Option<&dyn Api> {
        None
    }

    /// Something that the user should be told, once.
    fn warn(&self, message: String);
}

thread_local! {
    static QUIET: Cell<bool> = const { Cell::new(false) };
}

/// While one exists, throwables made on this thread are the agent's own, and go unreported.
pub(crate) struct Quiet {
    pub(crate) was_quiet: bool,
}

impl Quiet {
    #[inline]
    pub(crate) fn enter() -> Self {
        Self { was_quiet: QUIET.replace(true) }
    }
}

impl Drop for Quiet {
    #[inline]
    fn drop(&mut self) {
        QUIET.set(self.was_quiet);
    }
}

pub(crate) fn subscribe(jvmti: Jvmti) -> Result<(), Error> {
    let mut callbacks = sys::jvmtiEventCallbacks::default();
    callbacks.VMInit = Some(vm_init);
    callbacks.VMDeath = Some(vm_death);
    callbacks.ClassFileLoadHook = Some(class_file_load);
    callbacks.Exception = Some(thrown::exception);
    jvmti.set_callbacks(&callbacks)?;
    jvmti.set_event(sys::JVMTI_EVENT_VM_INIT, true)?;
    jvmti.set_event(sys::JVMTI_EVENT_VM_DEATH, true)
}

#[inline]
pub(crate) fn contained(work: impl FnOnce(&'static Jvm)) {
    if let Some(jvm) = Jvm::get() {
        // The panic hook has already reported it.
        catch_unwind(AssertUnwindSafe(|| work(jvm))).ok();
    }
}

unsafe extern "system" fn vm_init(_: *mut jvmtiEnv, env: *mut JNIEnv, _: jobject) {
    // SAFETY: the JVM passes this thread's environment.
    let env = unsafe { Env::from_raw(env) };
    let _quiet = Quiet::enter();
    contained(|jvm| jvm.listener.started(jvm, env));
}

unsafe extern "system" fn vm_death(_: *mut jvmtiEnv, _: *mut JNIEnv) {
    contained(|jvm| jvm.listener.stopping());
}

unsafe extern "system" fn class_file_load(
    _: *mut jvmtiEnv,
    _: *mut JNIEnv,
    redefined: jclass,
    _loader: jobject,
    name: *const c_char,
    _domain: jobject,
    size: jint,
    bytes: *const u8,
    new_size: *mut jint,
    new_bytes: *mut *mut u8,
) {
    contained(|jvm| {
        // SAFETY: the JVM passes `size` bytes, and a name that is null or a C string.
        let (bytes, name) = unsafe {
            let name = (!name.is_null()).then(|| jvmti::decode(CStr::from_ptr(name)));
            (std::slice::from_raw_parts(bytes, size as usize), name)
        };
        let name = name.unwrap_or_default().replace('/', ".");
        let replacement = if redefined.is_null() {
            jvm.listener.class_loading(&name);
            source_map::strata_in(bytes).for_each(|stratum| jvm.listener.stratum_loading(stratum));
            jvm.hooks.rewrite(jvm, &name, bytes)
        } else {
            class_file::intercept(&name, bytes).or_else(|| {
                jvm.next_epoch();
                jvm.hooks.rewrite(jvm, &name, bytes)
            })
        };
        if let Some(replacement) = replacement
            && let Ok(copy) = jvm.jvmti.hand_over(&replacement)
        {
            // SAFETY: both are the event's out-parameters.
            unsafe { (*new_size, *new_bytes) = (replacement.len() as jint, copy) };
        }
    });
}

/// The native half of the hook class. The JVM finds it by name: registering it instead would make
/// the JVM print a warning on the application's standard output.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_java_lang_StackglotHook_capture(
    env: *mut JNIEnv,
    _: jclass,
    throwable: jobject,
    class: jobject,
    name_hash: jint,
    point: jint,
    thread: jobject,
) -> jboolean {
    let (quiet, mut is_filled) = (Quiet::enter(), false);
    if quiet.was_quiet {
        return 0;
    }
    contained(|jvm| {
        let Some(Ok(jdk)) = jvm.jdk.get() else { return };
        // SAFETY: the JVM passes this thread's environment, and references that last for this call.
        let (env, objects) = unsafe {
            (Env::from_raw(env), [throwable, class, thread].map(|raw| Object::from_raw(raw)))
        };
        if let [Some(object), Some(class), Some(thread)] = objects {
            let (name_hash, point) = (name_hash as u32, PointId(point as u16));
            let throwable = NewThrowable {
                here: Here { jvm, jdk, env, thread },
                object,
                class,
                name_hash,
                point,
            };
            match point {
                PointId::FILLING => is_filled = jvm.listener.trace_filling(&throwable),
                _ => jvm.listener.throwable_made(&throwable),
            }
        }
    });
    is_filled.into()
}
