//! Hands Java the class files that the agent makes.

use jvmti_bindings::sys::jni::{JNIEnv, jbyteArray, jclass, jint};
use stackglot_jvm::{Env, Object};
use std::ptr::null_mut;

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_Rebuilt_fileOf(
    env: *mut JNIEnv,
    _: jclass,
    class: jclass,
) -> jbyteArray {
    let jvm = crate::JVM.get().expect("the JVM has started");
    // SAFETY: the JVM passes this thread's environment and a reference, and the array has room.
    unsafe {
        let file = Object::from_raw(class).and_then(|it| jvm.class_file(Env::from_raw(env), it));
        let Some(file) = file else { return null_mut() };
        let array = ((**env).NewByteArray)(env, file.len() as jint);
        if !array.is_null() {
            ((**env).SetByteArrayRegion)(env, array, 0, file.len() as jint, file.as_ptr().cast());
        }
        array
    }
}
