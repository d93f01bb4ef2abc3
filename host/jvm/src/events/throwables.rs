//! Throwables: from the hooks in their constructors, and from JVMTI's `Exception` event.
//!
//! Only that event shows the ones that the JVM preallocates, and its capability slows every throw for the
//! life of the JVM.

use super::listener::{ThreadArgument, on_thread};
use crate::jni::{Env, Object};
use crate::jvmti::{Capabilities, Jvmti, LiveMethod};
use crate::throwable::{HAS_EXCEPTION_EVENT, PREALLOCATED, ThrowableFields, name_hash};
use crate::{Error, HookId, NewThrowable};
use jvmti_bindings::sys::jvmti::JVMTI_EVENT_EXCEPTION;
use std::sync::atomic::Ordering;

const ATHROW: u8 = 0xbf;

/// Makes the hooks also report what the JVM throws with no constructor, at a cost to every throw from now
/// on. It works only while the agent is being loaded.
pub fn report_preallocated_throwables(jvmti: Jvmti) -> Result<(), Error> {
    jvmti.set_capability(Capabilities::set_can_generate_exception_events, true)?;
    HAS_EXCEPTION_EVENT.store(true, Ordering::Relaxed);
    Ok(())
}

pub(super) fn switch(jvmti: Jvmti, is_on: bool) -> Result<(), Error> {
    match HAS_EXCEPTION_EVENT.load(Ordering::Relaxed) {
        true => jvmti.set_event(JVMTI_EVENT_EXCEPTION, is_on),
        false => Ok(()),
    }
}

/// The native half of the hook class. The JVM finds it by name: registering it instead would make
/// the JVM print a warning on the application's standard output.
#[unsafe(no_mangle)]
extern "system" fn Java_java_lang_StackglotHook_capture(
    env: Env<'_>,
    _: Object<'_>,
    throwable: Option<Object<'_>>,
    class: Option<Object<'_>>,
    name_hash: u32,
    point: i32,
    thread: ThreadArgument<'_>,
) -> bool {
    let is_filled = on_thread(env, thread, |&current, listener| {
        let (fields, point) = (ThrowableFields::get()?, HookId(point as u16));
        let throwable =
            NewThrowable { current, fields, object: throwable?, class: class?, name_hash, point };
        if point == HookId::FILL_IN_STACK_TRACE {
            return Some(listener.fill_in_stack_trace(&throwable));
        }
        listener.throwable_constructed(&throwable);
        None
    });
    is_filled.unwrap_or(false)
}

#[unsafe(no_mangle)]
extern "system" fn Java_java_lang_StackglotHook_read(
    env: Env<'_>,
    _: Object<'_>,
    object: Option<Object<'_>>,
    name_hash: u32,
    point: i32,
    thread: ThreadArgument<'_>,
) {
    on_thread(env, thread, |current, listener| {
        object.map(|it| listener.throwable_read(current, it, name_hash, HookId(point as u16)))
    });
}

#[unsafe(no_mangle)]
extern "system" fn Java_java_lang_StackglotHook_take(
    env: Env<'_>,
    _: Object<'_>,
    object: Option<Object<'_>>,
    point: i32,
    thread: ThreadArgument<'_>,
) {
    on_thread(env, thread, |current, listener| {
        object.map(|object| listener.backtrace_starting(current, object, HookId(point as u16)))
    });
}

pub(super) extern "system" fn exception(
    jvmti: Jvmti,
    env: Env<'_>,
    thread: ThreadArgument<'_>,
    method: LiveMethod,
    location: i64,
    throwable: Option<Object<'_>>,
    _catch_method: usize,
    _catch_location: i64,
) {
    on_thread(env, thread, |&current, listener| {
        crate::jvmti::is_wanted(JVMTI_EVENT_EXCEPTION).then_some(())?;
        let (object, fields) = (throwable?, ThrowableFields::get()?);
        // The constructors of those classes always set it.
        // SAFETY: it is a reference field of `Throwable`.
        if unsafe { env.object_field(object, fields.suppressed) }.is_some() {
            return None;
        }
        let class = env.class_of(object)?;
        let name =
            jvmti.class_name(class.get()).ok().filter(|name| PREALLOCATED.contains(&&**name))?;
        // A `finally` or a `catch` is passing it on.
        if jvmti.bytecode(method).is_some_and(|code| code.get(location as usize) == Some(&ATHROW)) {
            return None;
        }
        let name_hash = name_hash(&name);
        let (class, point) = (class.get(), HookId::PREALLOCATED);
        listener.throwable_constructed(&NewThrowable {
            current,
            fields,
            object,
            class,
            name_hash,
            point,
        });
        Some(())
    });
}
