//! The native methods of the Java API's class `stackglot.Native`. The JVM finds them by name, for a
//! copy of that class in any loader. No panic passes them.

use crate::events::{Quiet, contained};
use crate::here::Here;
use crate::jni::{BootClass, Env, Local, Object, get_or_make};
use crate::{Jvm, WeakThrowable};
use jvmti_bindings::sys::jni::{JNIEnv, jboolean, jclass, jint, jlong, jobject};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::OnceLock;

/// The one version of `stackglot.Native` so far.
const VERSION: jint = 1;
/// What `caller` and `nearestGuest` give when the Java side must do without the agent.
const NO_ANSWER: jlong = -1;
const MAX_PUSHED_STRINGS: u32 = 4 * 128;

/// Serves the Java API. A key stands for a frame, and is neither 0 nor -1. `None` makes the Java side
/// do without the agent.
pub trait Api: Sync {
    /// A copy of the API has been loaded.
    fn link(&self, jvm: &'static Jvm);
    /// Calls `give` with 1 if the stack goes on or else 0, followed by keys.
    fn capture(&self, here: &Here<'_>, depth: u32, give: &mut dyn FnMut(&[u64]));
    /// For each thread: -1 if it is not alive, or else how many keys it has and what `capture` gives.
    fn of(&self, here: &Here<'_>, threads: &Threads<'_>, depth: u32) -> Option<Vec<u64>>;
    /// The same with frames for keys, and what `locals_of` gives.
    fn of_with_locals(
        &self,
        here: &Here<'_>,
        threads: &Threads<'_>,
        depth: u32,
    ) -> Option<Vec<Option<String>>>;
    /// The key of the second frame, or 0.
    fn caller(&self, here: &Here<'_>) -> Option<u64>;
    /// The key of the first guest frame, or 0.
    fn nearest_guest(&self, here: &Here<'_>) -> Option<u64>;
    /// Language, function, file, line, owner and flags; nothing for a frame that is not shown.
    fn describe(&self, key: u64) -> Option<[Option<String>; 6]>;
    /// What `Native.localsOf` gives, for the throwable that `is_it` knows.
    fn locals_of(
        &self,
        here: &Here<'_>,
        is_it: &dyn Fn(&WeakThrowable) -> bool,
    ) -> Option<Vec<Option<String>>>;
    /// Fires the `mark` policies.
    fn mark(&self, here: &Here<'_>, tag: &str);
    /// Opens a scope of frames, each a language, function, file and line, and gives its token.
    fn push(
        &self,
        here: &Here<'_>,
        frames: &[[Option<String>; 4]],
        is_adopted: bool,
    ) -> Option<u64>;
    /// Closes a scope of the thread with this id.
    fn pop(&self, thread: i64, token: u64);
}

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
    let (quiet, mut result) = (Quiet::enter(), None);
    contained(|jvm| {
        // SAFETY: by the contract.
        let (env, thread) = unsafe { (Env::from_raw(env), Object::from_raw(thread)) };
        if let (false, Some(api), Some(Ok(jdk)), Some(thread)) =
            (quiet.was_quiet, jvm.listener.api(), jvm.jdk.get(), thread)
        {
            result =
                work(api, &Here { jvm, jdk, env, thread, may_run_java: true, left: &Cell::new(0) });
        }
    });
    result
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_link(
    _: *mut JNIEnv,
    _: jclass,
    version: jint,
) -> jboolean {
    let mut is_linked = false;
    contained(|jvm| {
        is_linked =
            jvm.listener.api().filter(|_| version == VERSION).inspect(|api| api.link(jvm)).is_some()
    });
    is_linked.into()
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

/// The objects that the application has passed as threads.
pub struct Threads<'a>(pub Vec<crate::Local<'a>>);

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
    let (env, mut array) = (unsafe { Env::from_raw(env) }, None);
    contained(|jvm| {
        let parts = jvm.listener.api().and_then(|api| api.describe(key.cast_unsigned()));
        array = parts.and_then(|parts| strings(env, &parts));
    });
    array.map_or(null_mut(), |array| array.leak().raw())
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
