//! Follows class loading and redefinition, and places the hooks in classes as they come.

use super::listener::{LISTENER, Listener, ThreadArgument, callback};
use super::{locks, throwables};
use crate::hook::{HOOKS, HookPoint, Switches};
use crate::jni::{Env, Object};
use crate::jvmti::{self, source_map};
use crate::throwable::ThrowableFields;
use crate::{Error, Jvm, Jvmti, locals, transitions};
use jvmti_bindings::sys::jvmti::{JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, JVMTI_EVENT_CLASS_PREPARE};
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering};

static IS_WATCHING: AtomicBool = AtomicBool::new(false);
static HAS_SEEN_ALL: AtomicBool = AtomicBool::new(false);

/// Whether every loaded class has been seen. Until then it is not known what can hang this JVM.
pub fn has_seen_all_classes() -> bool {
    HAS_SEEN_ALL.load(Ordering::Acquire)
}

/// Starts to follow class loading and redefinition, which the walker relies on.
pub fn watch_classes(jvm: &'static Jvm, env: Env<'_>) -> Result<(), Error> {
    ThrowableFields::prepare(env, jvm.release())?;
    jvm.prepare(env, LISTENER.wait().forbids_native_walker())?;
    if !IS_WATCHING.load(Ordering::Acquire) {
        jvm.jvmti.set_event(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, true)?;
        // Switching an event can wait for virtual threads, so `Stacks.of` must not have to.
        jvm.jvmti.set_event(JVMTI_EVENT_CLASS_PREPARE, true)?;
        jvm.next_epoch();
        IS_WATCHING.store(true, Ordering::Release);
        jvm.walker().inspect(|walker| walker.start_self_check());
    }
    Ok(())
}

/// Hooks `Throwable` and each of `points`, in classes loaded now or later, and tells the listener of
/// every class that is already loaded. With no hook switched on, it only does the latter. Read plans
/// will start at `static_fields`.
pub fn install_hooks(
    jvm: &'static Jvm,
    env: Env<'_>,
    points: &[HookPoint],
    static_fields: &[String],
    switches: Switches,
) -> Result<(), Error> {
    if let Err(error) = HOOKS.define_class(env, switches) {
        // The other triggers need no hook.
        return install_hooks(jvm, env, &[], static_fields, Switches::default()).and(Err(error));
    }
    if switches.parks {
        locks::prepare(env)?;
    }
    HOOKS.add(env, points, switches);
    if switches.locals {
        locals::prepare(jvm, env);
    }
    jvm.heap.statics.expect(static_fields);
    watch_classes(jvm, env)?;
    // Now, so that no capture has to.
    jvm.unsafe_access(env);

    let (listener, place_hooks) = (*LISTENER.wait(), HOOKS.pending(jvm.jvmti, env));
    for class in jvm.jvmti.loaded_classes(env)? {
        let name = jvm.jvmti.class_name(class.get())?;
        announce(jvm, listener, &name);
        jvm.heap.statics.note(jvm, env, class.get(), || Some(name.clone()));
        transitions::note_class(env, class.get(), || Some(name.clone()));
        if let Some(stratum) = jvm.jvmti.stratum(class.get()) {
            listener.stratum_loading(&stratum);
        }
        place_hooks(class.get(), name);
    }
    jvm.note_pin_tracing();
    HAS_SEEN_ALL.store(true, Ordering::Release);
    throwables::switch(jvm.jvmti, switches.constructors)?;
    HOOKS.switch(env, switches)
}

/// Makes every hook return at once, and stops watching classes.
pub fn disable_hooks(jvm: &Jvm, env: Env<'_>) -> Result<(), Error> {
    throwables::switch(jvm.jvmti, false)?;
    HOOKS.switch(env, Switches::default())?;
    jvm.jvmti.set_event(JVMTI_EVENT_CLASS_PREPARE, false)?;
    jvm.heap.statics.forget();
    jvm.class_index.forget(env);
    [&IS_WATCHING, &HAS_SEEN_ALL].iter().for_each(|flag| flag.store(false, Ordering::Release));
    HOOKS.set_all_pending();
    let outcome = jvm.jvmti.set_event(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, false);
    transitions::note_possible();
    outcome
}

/// A class of this name is being loaded, or has been.
fn announce(jvm: &Jvm, listener: &dyn Listener, name: &str) {
    if name.starts_with("java.lang.VirtualThread$") && jvm.set_has_virtual_threads() {
        transitions::note_possible();
        listener.virtual_threads_starting(jvm);
    }
    jvm.heap.statics.loading(name);
    listener.class_loading(name);
}

pub(super) extern "system" fn class_prepare(
    _: Jvmti,
    env: Env<'_>,
    _: ThreadArgument<'_>,
    class: Option<Object<'_>>,
) {
    let Some(class) = class else { return };
    callback(|jvm, _| {
        env.preserving_exception(|| {
            transitions::note_class(env, class, || jvm.jvmti.class_name(class).ok());
            jvm.heap.statics.note(jvm, env, class, || jvm.jvmti.class_name(class).ok());
            if jvm.class_index.is_following() {
                jvm.class_index.note(env, class);
            }
        });
    });
}

/// `env` is null until the JVM has started, when nothing is redefined yet.
pub(super) unsafe extern "system" fn class_file_load(
    _: Jvmti,
    env: Env<'_>,
    redefined: Option<Object<'_>>,
    _loader: Option<Object<'_>>,
    name: *const c_char,
    _domain: Option<Object<'_>>,
    size: i32,
    bytes: *const u8,
    new_size: *mut i32,
    new_bytes: *mut *mut u8,
) {
    callback(|jvm, listener| {
        jvmti::is_wanted(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK).then_some(())?;
        // SAFETY: the JVM passes `size` bytes, and a name that is null or a C string.
        let (bytes, name) = unsafe {
            let name = (!name.is_null()).then(|| jvmti::decode(CStr::from_ptr(name)));
            (std::slice::from_raw_parts(bytes, size as usize), name)
        };
        let name = name.unwrap_or_default().replace('/', ".");
        if let Some(class) = redefined {
            env.preserving_exception(|| jvm.heap.class_files.redefining(env, class));
        } else {
            announce(jvm, listener, &name);
            source_map::strata_in(bytes).for_each(|stratum| listener.stratum_loading(stratum));
        }
        let replacement = HOOKS.rewrite(&name, bytes)?;
        let copy = jvm.jvmti.allocate_copy(&replacement).ok()?;
        // SAFETY: both are the event's out-parameters.
        unsafe { (*new_size, *new_bytes) = (replacement.len() as i32, copy) };
        Some(())
    });
}
