//! The JVMTI events and native methods by which the JVM calls the agent. No panic passes them.
//!
//! Each kind has a module with its callbacks and its switch, so that it costs nothing while it is off.

mod allocations;
mod class_loading;
mod jni_errors;
mod listener;
mod locks;
pub mod natives;
mod occurrence;
mod throwables;

pub use class_loading::{disable_hooks, has_seen_all_classes, install_hooks, watch_classes};
pub use jni_errors::has_reported_fatal_error;
pub use listener::Listener;
pub use occurrence::Occurrence;
pub use throwables::report_preallocated_throwables;

use crate::jni::{Env, Object};
use crate::jvmti::is_wanted;
use crate::vm::ReentrancyGuard;
use crate::{Error, Jvm, Jvmti, Vm};
use jvmti_bindings::sys::jvmti as sys;
use listener::{LISTENER, ThreadArgument, callback, on_event};
use parking_lot::Mutex;
use stackglot_model::{Trigger, notice};
use std::ffi::c_void;
use std::mem::transmute;
use std::sync::atomic::{AtomicU32, Ordering};

/// The process's id, from `VMInit` to `VMDeath`.
static RUNNING_IN: AtomicU32 = AtomicU32::new(0);

/// What to report, each with its least spacing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Triggers {
    /// Bytes.
    pub alloc: Option<u64>,
    /// Nanoseconds of waiting.
    pub lock: Option<u64>,
    /// Fatal errors in the use of JNI.
    pub jni_errors: bool,
}

/// Connects to the JVM, and sends its events to `listener`.
///
/// # Safety
/// `vm` is the `JavaVM` that was passed to `Agent_OnLoad` or `Agent_OnAttach`, which is still running.
pub unsafe fn connect(
    vm: *mut c_void,
    listener: &'static dyn Listener,
) -> Result<&'static Jvm, Error> {
    if Jvm::get().is_some() {
        return Err(Error::AlreadyLoaded);
    }
    // SAFETY: by the contract.
    let vm = unsafe { Vm::connect(vm) }?;
    LISTENER.get_or_init(|| listener);
    let jvm = Jvm::init(vm);
    let mut callbacks = sys::jvmtiEventCallbacks::default();
    macro_rules! set {
        ($($event:ident = $function:path,)*) => {$(
            // SAFETY: it takes the event's arguments, as types that have the same layout.
            callbacks.$event = unsafe { transmute::<*const (), Option<_>>($function as *const ()) };
        )*};
    }
    set! {
        VMInit = vm_init,
        VMDeath = vm_death,
        ThreadStart = thread_start,
        ThreadEnd = thread_end,
        ClassFileLoadHook = class_loading::class_file_load,
        ClassPrepare = class_loading::class_prepare,
        Exception = throwables::exception,
        SampledObjectAlloc = allocations::sampled,
        MonitorContendedEnter = locks::entering,
        MonitorContendedEntered = locks::entered,
    }
    jvm.jvmti.set_callbacks(&callbacks)?;
    jvm.jvmti.set_event(sys::JVMTI_EVENT_VM_INIT, true)?;
    jvm.jvmti.set_event(sys::JVMTI_EVENT_VM_DEATH, true)?;
    Ok(jvm)
}

/// Reports these from now on, and no others. Each is tried, whatever became of those before it.
/// Gives what is reported now.
pub fn switch_triggers(vm: &Vm, wanted: Triggers) -> Triggers {
    /// Held while the JVM is told, and so never by an application's thread.
    static CURRENT: Mutex<Triggers> =
        Mutex::new(Triggers { alloc: None, lock: None, jni_errors: false });

    fn switch<T: Copy + PartialEq>(
        trigger: Trigger,
        current: &mut T,
        wanted: T,
        set: impl FnOnce(T) -> Result<(), Error>,
    ) {
        if wanted != *current {
            match set(wanted) {
                Ok(()) => *current = wanted,
                Err(error) => {
                    notice(format_args!("`{}` captures nothing: {error}", trigger.name()))
                }
            }
        }
    }
    let (jvmti, now) = (vm.jvmti, &mut *CURRENT.lock());
    switch(Trigger::Alloc, &mut now.alloc, wanted.alloc, |to| allocations::set(vm, to));
    switch(Trigger::Lock, &mut now.lock, wanted.lock, |to| locks::set(jvmti, to));
    switch(Trigger::JniError, &mut now.jni_errors, wanted.jni_errors, |to| {
        jni_errors::set(jvmti, to)
    });
    *now
}

/// Tells the listener that the process is about to abort.
pub fn report_abort() {
    LISTENER.get().inspect(|listener| listener.aborting());
}

extern "system" fn vm_init(_: Jvmti, env: Env<'_>, _: ThreadArgument<'_>) {
    let _guard = ReentrancyGuard::enter();
    callback(|jvm, listener| listener.started(jvm, env));
    RUNNING_IN.store(std::process::id(), Ordering::Relaxed);
    // SAFETY: the library is never unloaded, and the function takes nothing.
    unsafe { libc::atexit(process_exit) };
    if !has_seen_all_classes() {
        crate::transitions::note_possible();
    }
}

extern "system" fn vm_death(_: Jvmti, _: Env<'_>) {
    RUNNING_IN.store(0, Ordering::Relaxed);
    callback(|_, listener| listener.stopping());
}

/// With a full heap `DestroyJavaVM` fails, and the launcher returns from `main` with no `VMDeath`. Any other
/// thread may be inside the VM, where it must not wait.
extern "C" fn process_exit() {
    if rustix::thread::gettid().as_raw_pid().cast_unsigned()
        == RUNNING_IN.swap(0, Ordering::Relaxed)
    {
        callback(|_, listener| listener.stopping());
    }
}

extern "system" fn thread_start(_: Jvmti, env: Env<'_>, thread: ThreadArgument<'_>) {
    if is_wanted(sys::JVMTI_EVENT_THREAD_START) {
        on_event(env, thread, |current, listener| listener.thread_started(current));
    }
}

extern "system" fn thread_end(_: Jvmti, env: Env<'_>, thread: ThreadArgument<'_>) {
    if is_wanted(sys::JVMTI_EVENT_THREAD_END) {
        // Native code may detach without having asked, and `-Xcheck:jni` would blame our next call.
        env.has_exception();
        on_event(env, thread, |current, listener| listener.thread_ending(current));
    }
}

/// The native method of the walker's self-check.
#[unsafe(no_mangle)]
extern "system" fn Java_java_lang_StackglotCheck_walk(env: Env<'_>, _: Object<'_>, left: i32) {
    callback(|jvm, _| jvm.walker().map(|walker| walker.on_self_check_call(env, left)));
}
