//! The native methods of the Java API's class `stackglot.Native`. The JVM finds them by name, for a
//! copy of that class in any loader, and passes arguments of the types that the class declares.

use super::api::{Api, Threads};
use super::listener::{ThreadArgument, callback, on_current_thread, on_thread};
use crate::CurrentThread;
use crate::jni::{BootClass, Env, Object, get_or_make};
use std::sync::OnceLock;

/// The one version of `stackglot.Native` so far.
const VERSION: i32 = 1;
/// What `caller` and `nearestGuest` give when the Java side must do without the agent.
const NO_ANSWER: u64 = u64::MAX;
const MAX_PUSHED_STRINGS: u32 = 4 * 128;

type Nullable<'a> = Option<Object<'a>>;

#[inline]
fn serve<T>(
    env: Env<'_>,
    thread: ThreadArgument<'_>,
    work: impl FnOnce(&dyn Api, &CurrentThread<'_>) -> Option<T>,
) -> Option<T> {
    on_thread(env, thread, |current, listener| work(listener.api()?, current))
}

/// # Safety
/// `array` is an array of objects.
unsafe fn serve_threads<T>(
    env: Env<'_>,
    array: Object<'_>,
    work: impl FnOnce(&dyn Api, &CurrentThread<'_>, &Threads<'_>) -> Option<T>,
) -> Option<T> {
    // SAFETY: by the contract.
    let threads = || unsafe {
        let count = env.array_length(array);
        env.ensure_local_capacity(count as usize + 64);
        (0..count).map(|at| env.object_element(array, at)).collect::<Option<_>>().map(Threads)
    };
    on_current_thread(env, |thread| {
        serve(env, thread, |api, current| work(api, current, &threads()?))
    })?
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_link(_: Env<'_>, _: Object<'_>, version: i32) -> bool {
    let is_linked = callback(|jvm, listener| {
        listener.api().filter(|_| version == VERSION).inspect(|api| api.link(jvm)).is_some()
    });
    is_linked.unwrap_or(false)
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_capture<'a>(
    env: Env<'a>,
    _: Object<'_>,
    thread: ThreadArgument<'_>,
    depth: i32,
) -> Nullable<'a> {
    serve(env, thread, |api, current| {
        let mut array = None;
        api.capture(current, depth.max(1).cast_unsigned(), &mut |keys| array = env.new_longs(keys));
        Some(array?.leak())
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_of<'a>(
    env: Env<'a>,
    _: Object<'_>,
    threads: Nullable<'_>,
    depth: i32,
) -> Nullable<'a> {
    let read = |api: &dyn Api, current: &CurrentThread<'_>, threads: &Threads<'_>| {
        Some(env.new_longs(&api.of(current, threads, depth.max(1).cast_unsigned())?)?.leak())
    };
    // SAFETY: the JVM passes a `Thread[]`.
    unsafe { serve_threads(env, threads?, read) }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_ofWithLocals<'a>(
    env: Env<'a>,
    _: Object<'_>,
    threads: Nullable<'_>,
    depth: i32,
) -> Nullable<'a> {
    let read = |api: &dyn Api, current: &CurrentThread<'_>, threads: &Threads<'_>| {
        strings(env, &api.of_with_locals(current, threads, depth.max(1).cast_unsigned())?)
    };
    // SAFETY: the JVM passes a `Thread[]`.
    unsafe { serve_threads(env, threads?, read) }
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_caller(
    env: Env<'_>,
    _: Object<'_>,
    thread: ThreadArgument<'_>,
) -> u64 {
    serve(env, thread, |api, current| api.caller(current)).unwrap_or(NO_ANSWER)
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_nearestGuest(
    env: Env<'_>,
    _: Object<'_>,
    thread: ThreadArgument<'_>,
) -> u64 {
    serve(env, thread, |api, current| api.nearest_guest(current)).unwrap_or(NO_ANSWER)
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_describe<'a>(
    env: Env<'a>,
    _: Object<'_>,
    key: u64,
) -> Nullable<'a> {
    callback(|_, listener| strings(env, &listener.api()?.describe(key)?))?
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_mark(
    env: Env<'_>,
    _: Object<'_>,
    thread: ThreadArgument<'_>,
    tag: Nullable<'_>,
) {
    // SAFETY: the JVM passes a `String`.
    serve(env, thread, |api, current| unsafe { env.text(tag?) }.map(|tag| api.mark(current, &tag)));
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_stackglot_Native_push(
    env: Env<'_>,
    _: Object<'_>,
    thread: ThreadArgument<'_>,
    frames: Nullable<'_>,
    is_adopted: u8,
) -> u64 {
    // SAFETY: the JVM passes a `String[]`.
    let parts = |array| unsafe {
        let count = Some(env.array_length(array)).filter(|count| *count <= MAX_PUSHED_STRINGS)?;
        Some(Vec::from_iter((0..count).map(|at| env.text(env.object_element(array, at)?.get()))))
    };
    serve(env, thread, |api, current| {
        api.push(current, parts(frames?)?.as_chunks().0, is_adopted != 0)
    })
    .unwrap_or(0)
}

/// `owner` need not be the current thread: only its id is read.
#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_pop(
    env: Env<'_>,
    _: Object<'_>,
    owner: ThreadArgument<'_>,
    token: u64,
) {
    serve(env, owner, |api, owner| {
        api.pop(owner.thread.id(), token);
        Some(())
    });
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_localsOf<'a>(
    env: Env<'a>,
    _: Object<'_>,
    thread: ThreadArgument<'_>,
    throwable: Nullable<'_>,
) -> Nullable<'a> {
    let throwable = throwable?;
    serve(env, thread, |api, current| {
        strings(env, &api.locals_of(current, &|known| known.0.refers_to(env, throwable))?)
    })
}

/// An array that cannot be made leaves an error pending, since null would mean something else.
fn strings<'a>(env: Env<'a>, texts: &[Option<String>]) -> Nullable<'a> {
    static STRING: OnceLock<Option<BootClass>> = OnceLock::new();
    let class = (*get_or_make(&STRING, || env.boot_class(c"java/lang/String").ok()))?;
    let array = env.new_array(class, texts.len())?;
    for (index, text) in (0..).zip(texts) {
        let Some(text) = text else { continue };
        // SAFETY: it is an array of objects.
        unsafe { env.set_element(array.get(), index, env.new_string(text)?.get()) }.ok()?;
    }
    Some(array.leak())
}
