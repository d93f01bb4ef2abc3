//! Throwables that the JVM makes with no constructor. Only JVMTI's exception event shows them, and its
//! capability slows every throw for the life of the JVM.

use crate::events::{Quiet, contained};
use crate::jni::{Env, Object};
use crate::jvmti::LiveMethod;
use crate::{Here, NewThrowable, PointId};
use jvmti_bindings::sys::jni::{JNIEnv, jmethodID, jobject};
use jvmti_bindings::sys::jvmti::{jlocation, jvmtiEnv};

/// What the JVM allocates bare: always, or once the code that throws it is hot.
const CLASSES: [&str; 7] = [
    "java.lang.StackOverflowError",
    "java.lang.OutOfMemoryError",
    "java.lang.NullPointerException",
    "java.lang.ArithmeticException",
    "java.lang.ArrayIndexOutOfBoundsException",
    "java.lang.ArrayStoreException",
    "java.lang.ClassCastException",
];
const ATHROW: u8 = 0xbf;

pub(crate) unsafe extern "system" fn exception(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jobject,
    method: jmethodID,
    location: jlocation,
    throwable: jobject,
    _catch_method: jmethodID,
    _catch_location: jlocation,
) {
    let quiet = Quiet::enter();
    if quiet.was_quiet {
        return;
    }
    contained(|jvm| {
        // SAFETY: the JVM passes this thread's environment, references that last for this call, and the
        // method of the top frame.
        let (env, thread, object, method) = unsafe {
            (
                Env::from_raw(env),
                Object::from_raw(thread),
                Object::from_raw(throwable),
                LiveMethod::new(method as usize),
            )
        };
        let (Some(Ok(jdk)), Some(thread), Some(object)) = (jvm.jdk.get(), thread, object) else {
            return;
        };
        // The constructors of those classes always set it.
        // SAFETY: it is a reference field of `Throwable`.
        if unsafe { env.object_field(object, jdk.suppressed) }.is_some() {
            return;
        }
        let Some(class) = env.class_of(object) else { return };
        let Some(name) =
            jvm.jvmti.class_name(class.get()).ok().filter(|name| CLASSES.contains(&&**name))
        else {
            return;
        };
        // A `finally` or a `catch` is passing it on.
        if jvm
            .jvmti
            .bytecode(method)
            .is_some_and(|code| code.get(location as usize) == Some(&ATHROW))
        {
            return;
        }
        let name_hash =
            name.bytes().fold(0_u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let here = Here { jvm, jdk, env, thread, may_run_java: true, left: &Default::default() };
        jvm.listener.throwable_made(&NewThrowable {
            here,
            object,
            class: class.get(),
            name_hash,
            point: PointId::THROWN,
        });
    });
}
