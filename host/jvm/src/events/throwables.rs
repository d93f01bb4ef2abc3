//! Throwables: from the hooks in their constructors, and from JVMTI's `Exception` event.
//!
//! Only that event shows the ones that the JVM preallocates, and its capability slows every throw for the
//! life of the JVM.

use super::listener::{Listener, on_thread};
use crate::jni::Object;
use crate::jvmti::{Capabilities, Jvmti, LiveMethod};
use crate::throwable::ThrowableFields;
use crate::{Error, Here, NewThrowable, PointId};
use jvmti_bindings::sys::jni::{JNIEnv, jboolean, jclass, jint, jmethodID, jobject};
use jvmti_bindings::sys::jvmti::{JVMTI_EVENT_EXCEPTION, jlocation, jvmtiEnv};
use std::sync::atomic::{AtomicBool, Ordering};

/// What the JVM makes with no constructor: always, or once the code that throws it is hot.
const PREALLOCATED: [&str; 7] = [
    "java.lang.StackOverflowError",
    "java.lang.OutOfMemoryError",
    "java.lang.NullPointerException",
    "java.lang.ArithmeticException",
    "java.lang.ArrayIndexOutOfBoundsException",
    "java.lang.ArrayStoreException",
    "java.lang.ClassCastException",
];
const ATHROW: u8 = 0xbf;

static HAS_EXCEPTION_EVENT: AtomicBool = AtomicBool::new(false);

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
unsafe extern "system" fn Java_java_lang_StackglotHook_capture(
    env: *mut JNIEnv,
    _: jclass,
    throwable: jobject,
    class: jobject,
    name_hash: jint,
    point: jint,
    thread: jobject,
) -> jboolean {
    let report = |here: Here<'_>, listener: &dyn Listener| {
        // SAFETY: the JVM passes references that last for this call.
        let (object, class) = unsafe { (Object::from_raw(throwable)?, Object::from_raw(class)?) };
        let (fields, name_hash, point) =
            (ThrowableFields::get()?, name_hash as u32, PointId(point as u16));
        let throwable = NewThrowable { here, fields, object, class, name_hash, point };
        if point == PointId::FILLING {
            return Some(listener.trace_filling(&throwable));
        }
        listener.throwable_made(&throwable);
        None
    };
    // SAFETY: the JVM passes this thread's environment, and its `Thread`.
    unsafe { on_thread(env, thread, report) }.unwrap_or(false).into()
}

pub(super) unsafe extern "system" fn exception(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jobject,
    method: jmethodID,
    location: jlocation,
    throwable: jobject,
    _catch_method: jmethodID,
    _catch_location: jlocation,
) {
    let report = |here: Here<'_>, listener: &dyn Listener| {
        let (env, jvmti, fields) = (here.env, here.jvm.jvmti, ThrowableFields::get()?);
        // SAFETY: the JVM passes a reference that lasts for this call, and the method of the top frame.
        let (object, method) =
            unsafe { (Object::from_raw(throwable)?, LiveMethod::new(method as usize)) };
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
        let name_hash =
            name.bytes().fold(0_u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let (class, point) = (class.get(), PointId::THROWN);
        listener.throwable_made(&NewThrowable { here, fields, object, class, name_hash, point });
        Some(())
    };
    // SAFETY: the JVM passes this thread's environment, and its `Thread`.
    unsafe { on_thread(env, thread, report) };
}
