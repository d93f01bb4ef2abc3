//! The events and hooks by which the JVM calls the agent. No panic passes these functions.

use crate::jni::{Env, Object};
use crate::jvmti::{self, Jvmti};
use crate::triggers::{allocations, locks};
use crate::{Api, Error, Here, Jvm, NewThrowable, Occurrence, PointId, source_map, thrown};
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

    /// A thread has allocated an object, waited for a lock, or reported a JNI error.
    fn occurred(&self, _occurrence: &Occurrence<'_>) {}

    /// The process is about to abort.
    fn aborting(&self) {}

    /// A platform thread has started, while [that is reported](Jvmti::report_thread_starts).
    fn thread_started(&self, _thread: &Here<'_>) {}

    /// One is about to end, while [that is reported](Jvmti::report_thread_ends).
    fn thread_ending(&self, _thread: &Here<'_>) {}

    /// The first virtual thread is about to be made, while classes are watched.
    fn virtual_threads_starting(&self, _jvm: &Jvm) {}

    /// What serves the Java API.
    fn api(&self) -> Option<&dyn Api> {
        None
    }

    /// Whether every stack is to come from JVMTI.
    fn forbids_native_walker(&self) -> bool {
        false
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
    callbacks.ClassPrepare = Some(class_prepare);
    callbacks.ThreadStart = Some(thread_start);
    callbacks.ThreadEnd = Some(thread_end);
    callbacks.SampledObjectAlloc = Some(allocations::sampled);
    callbacks.MonitorContendedEnter = Some(locks::entering);
    callbacks.MonitorContendedEntered = Some(locks::entered);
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

/// Runs `work` for an event of the application's own, which can come at almost any place in the JDK.
///
/// # Safety
/// `env` is this thread's, and `thread` is null or its `Thread`; both last for the call.
#[inline]
pub(crate) unsafe fn on_thread(env: *mut JNIEnv, thread: jobject, work: impl FnOnce(Here<'_>)) {
    let quiet = Quiet::enter();
    contained(|jvm| {
        // SAFETY: by the contract.
        let (env, thread) = unsafe { (Env::from_raw(env), Object::from_raw(thread)) };
        if let (false, Some(jdk), Some(thread)) = (quiet.was_quiet, jvm.jdk(), thread) {
            env.preserving_exception(|| {
                work(Here { jvm, jdk, env, thread, may_run_java: false, left: &Cell::new(0) })
            });
        }
    });
}

unsafe extern "system" fn class_prepare(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    _: jobject,
    class: jclass,
) {
    // SAFETY: the JVM passes this thread's environment, and a reference that lasts for this call.
    if let (env, Some(class)) = unsafe { (Env::from_raw(env), Object::from_raw(class)) } {
        contained(|jvm| {
            env.preserving_exception(|| {
                crate::transitions::note_class(env, class, || jvm.jvmti.class_name(class).ok());
                if jvm.class_index.is_following() {
                    jvm.class_index.note(env, class);
                }
            });
        });
    }
}

unsafe extern "system" fn thread_start(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: the JVM passes this thread's environment, and its `Thread`.
    unsafe { on_thread(env, thread, |here| here.jvm.listener.thread_started(&here)) };
}

unsafe extern "system" fn thread_end(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: the JVM passes this thread's environment, and its `Thread`.
    unsafe {
        // Native code may detach without having asked, and `-Xcheck:jni` would blame our next call.
        Env::from_raw(env).has_exception();
        on_thread(env, thread, |here| here.jvm.listener.thread_ending(&here));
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
    env: *mut JNIEnv,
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
        // SAFETY: the JVM passes null, or a reference that lasts for this call.
        if let Some(class) = unsafe { Object::from_raw(redefined) } {
            jvm.next_epoch();
            // SAFETY: by then the JVM has started, and passes this thread's environment.
            let env = unsafe { Env::from_raw(env) };
            env.preserving_exception(|| jvm.class_files.redefining(jvm.jvmti, env, class));
        } else {
            jvm.note_class(&name);
            source_map::strata_in(bytes).for_each(|stratum| jvm.listener.stratum_loading(stratum));
        }
        if let Some(replacement) = jvm.hooks.rewrite(jvm, &name, bytes)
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
                here: Here { jvm, jdk, env, thread, may_run_java: true, left: &Cell::new(0) },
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
