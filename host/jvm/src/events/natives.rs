//! What a native method of the agent's own needs: its arguments as safe types, and its results.
//!
//! Only the JVM makes these arguments, and it passes the types that the Java class declares.

use super::listener::{callback, on_current_thread, on_thread};
use crate::jni::{BootClass, Env, Local, Object, get_or_make};
use crate::{CurrentThread, Jvm};
use std::ffi::CStr;
use std::sync::OnceLock;

pub use super::listener::ThreadArgument;

/// Null or a `String`.
#[repr(transparent)]
pub struct StringArgument<'a>(Option<Object<'a>>);

/// Null or an array of `T`s.
#[repr(transparent)]
pub struct ArrayArgument<'a, T>(Option<Object<'a>>, std::marker::PhantomData<T>);

/// Runs `work` for a native method. No panic passes it.
pub fn serve<T>(work: impl FnOnce(&'static Jvm) -> Option<T>) -> Option<T> {
    callback(|jvm, _| work(jvm))?
}

/// The same with a thread, unless the agent has caused the call itself. With none, it is the current one.
#[inline]
pub fn serve_thread<T>(
    env: Env<'_>,
    thread: Option<ThreadArgument<'_>>,
    work: impl FnOnce(&CurrentThread<'_>) -> Option<T>,
) -> Option<T> {
    let serve = |thread: ThreadArgument<'_>| on_thread(env, thread, |current, _| work(current));
    if let Some(thread) = thread { serve(thread) } else { on_current_thread(env, serve)? }
}

/// Sets a static flag in each copy of a class that is in use. One that lacks the flag is left alone.
pub fn raise_flag(jvm: &Jvm, env: Env<'_>, class: &str, flag: &CStr) {
    for class in jvm.jvmti.initialised_classes(env, class) {
        env.set_static_flag(class.get(), flag, true).ok();
    }
}

impl StringArgument<'_> {
    /// Its text.
    pub fn get(self, env: Env<'_>) -> Option<String> {
        // SAFETY: it is a string.
        unsafe { env.text(self.0?) }
    }
}

impl<T> ArrayArgument<'_, T> {
    /// Its elements, unless it has more than `max`.
    pub fn get(self, env: Env<'_>, max: u32) -> Option<Vec<Option<Local<'_>>>> {
        // SAFETY: it is an array of objects.
        unsafe {
            let (array, count) =
                (self.0?, Some(env.array_length(self.0?)).filter(|count| *count <= max)?);
            env.ensure_local_capacity(count as usize + 64);
            Some((0..count).map(|at| env.object_element(array, at)).collect())
        }
    }
}

impl ArrayArgument<'_, String> {
    /// The text of each element, likewise.
    pub fn texts(self, env: Env<'_>, max: u32) -> Option<Vec<Option<String>>> {
        let text = |it: &Option<Local<'_>>| StringArgument(it.as_ref().map(Local::get)).get(env);
        Some(self.get(env, max)?.iter().map(text).collect())
    }
}

/// A `long[]`. One that cannot be made leaves an error pending, since null would mean something else.
#[inline]
pub fn longs<'a>(env: Env<'a>, values: &[u64]) -> Option<Object<'a>> {
    Some(env.new_longs(values)?.leak())
}

/// A `String[]`, likewise.
pub fn strings<'a>(env: Env<'a>, texts: &[Option<String>]) -> Option<Object<'a>> {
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
