//! Who receives the events, and the one way from a callback to it.

use super::occurrence::Occurrence;
use crate::jni::{Env, Object};
use crate::vm::{ReentrancyGuard, catch_panic};
use crate::{CurrentThread, HookId, Jvm, NewThrowable};
use std::cell::Cell;
use std::sync::OnceLock;

pub(super) static LISTENER: OnceLock<&'static dyn Listener> = OnceLock::new();

/// Receives the JVM's events, each on the thread where it happens.
pub trait Listener: Sync {
    /// The JVM is ready, and the application has not begun.
    fn started(&self, jvm: &'static Jvm, env: Env<'_>);

    /// The JVM is about to exit.
    fn stopping(&self) {}

    /// A class is being loaded, while classes are watched.
    fn class_loading(&self, _name: &str) {}

    /// A class with a source map of this default stratum is being loaded, likewise.
    fn stratum_loading(&self, _stratum: &str) {}

    /// A throwable has reached a hook.
    fn throwable_constructed(&self, _throwable: &NewThrowable<'_>) {}

    /// A throwable, or an object that leads to one, has reached the start of a method that reads or reports it.
    fn throwable_read(
        &self,
        _current: &CurrentThread<'_>,
        _object: Object<'_>,
        _class_hash: u32,
        _point: HookId,
    ) {
    }

    /// A method that will take a Java trace for a guest has been called on this object.
    fn backtrace_starting(
        &self,
        _current: &CurrentThread<'_>,
        _object: Object<'_>,
        _point: HookId,
    ) {
    }

    /// The JVM is about to walk the stack for a throwable. Says whether it need not.
    fn fill_in_stack_trace(&self, _throwable: &NewThrowable<'_>) -> bool {
        false
    }

    /// A thread has allocated an object, waited for a lock, or reported a JNI error.
    fn occurred(&self, _occurrence: &Occurrence<'_>) {}

    /// The process is about to abort.
    fn aborting(&self) {}

    /// A platform thread has started, while [that is reported](Jvmti::report_thread_starts).
    fn thread_started(&self, _thread: &CurrentThread<'_>) {}

    /// One is about to end, while [that is reported](Jvmti::report_thread_ends).
    fn thread_ending(&self, _thread: &CurrentThread<'_>) {}

    /// The first virtual thread is about to be made, while classes are watched.
    fn virtual_threads_starting(&self, _jvm: &Jvm) {}

    /// Whether every stack is to come from JVMTI.
    fn forbids_native_walker(&self) -> bool {
        false
    }
}

/// Runs `work` for a callback. No panic passes it.
#[inline]
pub(super) fn callback<T>(work: impl FnOnce(&'static Jvm, &dyn Listener) -> T) -> Option<T> {
    let (jvm, listener) = (Jvm::get()?, *LISTENER.get()?);
    catch_panic(|| work(jvm, listener))
}

/// Null or a `Thread`. Only the JVM makes one, as an argument of a callback.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct ThreadArgument<'a>(Option<Object<'a>>);

/// The same on an application's thread, unless the agent has caused the call itself.
#[inline]
pub(super) fn on_thread<T>(
    env: Env<'_>,
    thread: ThreadArgument<'_>,
    work: impl FnOnce(&CurrentThread<'_>, &dyn Listener) -> Option<T>,
) -> Option<T> {
    let guard = ReentrancyGuard::enter();
    if guard.is_nested {
        return None;
    }
    callback(|jvm, listener| {
        // SAFETY: it is a `Thread`.
        let thread = unsafe { jvm.threads()?.of(env, thread.0?) };
        work(
            &CurrentThread { jvm, env, thread, may_run_java: true, leaked: &Cell::new(0) },
            listener,
        )
    })?
}

/// For a callback that is not given its thread.
pub(super) fn on_current_thread<T>(
    env: Env<'_>,
    work: impl FnOnce(ThreadArgument<'_>) -> T,
) -> Option<T> {
    callback(|jvm, _| Some(work(ThreadArgument(Some(jvm.jvmti.current_thread(env)?.get())))))?
}

/// For an event that can come at almost any place in the JDK, even with an exception pending.
#[inline]
pub(super) fn on_event(
    env: Env<'_>,
    thread: ThreadArgument<'_>,
    work: impl FnOnce(&CurrentThread<'_>, &dyn Listener),
) {
    on_thread(env, thread, |current, listener| {
        env.preserving_exception(|| {
            work(&CurrentThread { may_run_java: false, ..*current }, listener)
        });
        Some(())
    });
}
