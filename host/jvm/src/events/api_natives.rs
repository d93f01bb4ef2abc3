//! The native methods of the Java API's class `stackglot.Native`. The JVM finds them by name, for a
//! copy of that class in any loader. No panic passes them.

use super::api::{Api, Threads};
use super::listener::{callback, on_thread};
use crate::jni::{BootClass, Env, Local, Object, get_or_make};
use crate::{Here, Jvm};
use jvmti_bindings::sys::jni::{JNIEnv, jboolean, jclass, jint, jlong, jobject};
use std::ptr::null_mut;
use std::sync::OnceLock;

/// The one version of `stackglot.Native` so far.
const VERSION: jint = 1;
/// What `caller` and `nearestGuest` give when the Java side must do without the agent.
const NO_ANSWER: jlong = -1;
const MAX_PUSHED_STRINGS: u32 = 4 * 128;

/// Refuses a call from code that the agent itself has set off.
///
/// # Safety
/// `env` is this thread's, and `thread` is null or a `Thread`; both last for the call.
#[inline]
unsafe fn serve<T>(
    env: *mut JNIEnv,
    thread: jobject,
    work: impl FnOnce(&dyn Api, &Here<'_>) -> Option<T>,
) -> Option<T> {
    // SAFETY: by the contract.
    unsafe { on_thread(env, thread, |here, listener| work(listener.api()?, &here)) }
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_link(
    _: *mut JNIEnv,
    _: jclass,
    version: jint,
) -> jboolean {
    let is_linked = callback(|jvm, listener| {
        listener.api().filter(|_| version == VERSION).inspect(|api| api.link(jvm)).is_some()
    });
    is_linked.unwrap_or(false).into()
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_capture(
    env: *mut JNIEnv,
    _: jclass,
    thread: jobject,
    depth: jint,
) -> jobject {
    let capture = |api: &dyn Api, here: &Here<'_>| {
        let mut array = None;
        api.capture(here, depth.max(1).cast_unsigned(), &mut |keys| {
            array = here.env.new_longs(keys).map(|a| a.leak().raw())
        });
        array
    };
    // SAFETY: the JVM passes this thread's environment, and a `Thread`.
    unsafe { serve(env, thread, capture) }.unwrap_or(null_mut())
}

/// # Safety
/// `env` is this thread's, and `array` is null or an array of objects; both last for the call.
unsafe fn serve_threads(
    env: *mut JNIEnv,
    array: jobject,
    work: impl FnOnce(&dyn Api, &Here<'_>, &Threads<'_>) -> Option<jobject>,
) -> jobject {
    let work = |api: &dyn Api, here: &Here<'_>| {
        // SAFETY: by the contract.
        let threads = unsafe {
            let array = Object::from_raw(array)?;
            let count = here.env.array_length(array);
            here.env.ensure_local_capacity(count as usize + 64);
            Threads((0..count).map(|at| here.env.object_element(array, at)).collect::<Option<_>>()?)
        };
        work(api, here, &threads)
    };
    // SAFETY: by the contract.
    unsafe {
        let current = Jvm::get().and_then(|jvm| jvm.jvmti.current_thread(Env::from_raw(env)));
        current.and_then(|current| serve(env, current.get().raw(), work)).unwrap_or(null_mut())
    }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_of(
    env: *mut JNIEnv,
    _: jclass,
    threads: jobject,
    depth: jint,
) -> jobject {
    let read = |api: &dyn Api, here: &Here<'_>, threads: &Threads<'_>| {
        Some(
            here.env.new_longs(&api.of(here, threads, depth.max(1).cast_unsigned())?)?.leak().raw(),
        )
    };
    // SAFETY: the JVM passes this thread's environment, and null or a `Thread[]`.
    unsafe { serve_threads(env, threads, read) }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_ofWithLocals(
    env: *mut JNIEnv,
    _: jclass,
    threads: jobject,
    depth: jint,
) -> jobject {
    let read = |api: &dyn Api, here: &Here<'_>, threads: &Threads<'_>| {
        Some(
            strings(here.env, &api.of_with_locals(here, threads, depth.max(1).cast_unsigned())?)?
                .leak()
                .raw(),
        )
    };
    // SAFETY: the JVM passes this thread's environment, and null or a `Thread[]`.
    unsafe { serve_threads(env, threads, read) }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_caller(
    env: *mut JNIEnv,
    _: jclass,
    thread: jobject,
) -> jlong {
    // SAFETY: the JVM passes this thread's environment, and a `Thread`.
    unsafe { serve(env, thread, |api, here| api.caller(here)) }.map_or(NO_ANSWER, u64::cast_signed)
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_nearestGuest(
    env: *mut JNIEnv,
    _: jclass,
    thread: jobject,
) -> jlong {
    // SAFETY: the JVM passes this thread's environment, and a `Thread`.
    unsafe { serve(env, thread, |api, here| api.nearest_guest(here)) }
        .map_or(NO_ANSWER, u64::cast_signed)
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_describe(
    env: *mut JNIEnv,
    _: jclass,
    key: jlong,
) -> jobject {
    // SAFETY: the JVM passes this thread's environment.
    let env = unsafe { Env::from_raw(env) };
    let array =
        callback(|_, listener| strings(env, &listener.api()?.describe(key.cast_unsigned())?));
    array.flatten().map_or(null_mut(), |array| array.leak().raw())
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_mark(
    env: *mut JNIEnv,
    _: jclass,
    thread: jobject,
    tag: jobject,
) {
    let mark = |api: &dyn Api, here: &Here<'_>| {
        // SAFETY: the JVM passes null or a `String`.
        api.mark(here, &unsafe { here.env.text(Object::from_raw(tag)?) }?);
        Some(())
    };
    // SAFETY: the JVM passes this thread's environment, and a `Thread`.
    unsafe { serve(env, thread, mark) };
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_push(
    env: *mut JNIEnv,
    _: jclass,
    thread: jobject,
    frames: jobject,
    is_adopted: jboolean,
) -> jlong {
    let push = |api: &dyn Api, here: &Here<'_>| {
        // SAFETY: the JVM passes null or a `String[]`.
        let parts = unsafe { texts(here.env, Object::from_raw(frames)?) }?;
        api.push(here, parts.as_chunks().0, is_adopted != 0)
    };
    // SAFETY: the JVM passes this thread's environment, and a `Thread`.
    unsafe { serve(env, thread, push) }.map_or(0, u64::cast_signed)
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_pop(
    env: *mut JNIEnv,
    _: jclass,
    owner: jobject,
    token: jlong,
) {
    let pop = |api: &dyn Api, owner: &Here<'_>| {
        api.pop(owner.thread().id, token.cast_unsigned());
        Some(())
    };
    // SAFETY: the JVM passes this thread's environment, and a `Thread`, of which only the id is read.
    unsafe { serve(env, owner, pop) };
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_localsOf(
    env: *mut JNIEnv,
    _: jclass,
    thread: jobject,
    throwable: jobject,
) -> jobject {
    let find = |api: &dyn Api, here: &Here<'_>| {
        // SAFETY: the JVM passes null, or a reference that lasts for this call.
        let throwable = unsafe { Object::from_raw(throwable) }?;
        let texts = api.locals_of(here, &|known| known.0.refers_to(here.env, throwable))?;
        Some(strings(here.env, &texts)?.leak().raw())
    };
    // SAFETY: the JVM passes this thread's environment, and a `Thread`.
    unsafe { serve(env, thread, find) }.unwrap_or(null_mut())
}

/// An array that cannot be made leaves an error pending, since null would mean something else.
fn strings<'a>(env: Env<'a>, texts: &[Option<String>]) -> Option<Local<'a>> {
    static STRING: OnceLock<Option<BootClass>> = OnceLock::new();
    let class = (*get_or_make(&STRING, || env.boot_class(c"java/lang/String").ok()))?;
    let array = env.new_array(class, texts.len())?;
    for (index, text) in (0..).zip(texts) {
        let Some(text) = text else { continue };
        // SAFETY: it is an array of objects.
        unsafe { env.set_element(array.get(), index, env.new_string(text)?.get()) }.ok()?;
    }
    Some(array)
}

/// # Safety
/// `array` is a `String[]`.
unsafe fn texts(env: Env<'_>, array: Object<'_>) -> Option<Vec<Option<String>>> {
    // SAFETY: by the contract.
    unsafe {
        let count = Some(env.array_length(array)).filter(|count| *count <= MAX_PUSHED_STRINGS)?;
        Some((0..count).map(|index| env.text(env.object_element(array, index)?.get())).collect())
    }
}
