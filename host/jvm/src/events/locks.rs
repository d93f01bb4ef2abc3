//! Waits for monitors, and for the locks of `java.util.concurrent`.

use super::listener::{Listener, on_event};
use super::occurrence::Occurrence;
use crate::jni::{BootClass, Env, Object};
use crate::jvmti::{Capabilities, Jvmti};
use crate::{Error, Here};
use foldhash::HashMap;
use jvmti_bindings::sys::jni::{JNIEnv, jclass, jobject};
use jvmti_bindings::sys::jvmti::{self as sys, jvmtiEnv};
use parking_lot::Mutex;
use stackglot_model::{ThreadState, Trigger};
use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::Instant;

/// What threads park on, and the lock that users know. A park on anything else is a wait for work.
const PARKED_ON: [(&CStr, &CStr); 3] = [
    (c"java/util/concurrent/locks/ReentrantLock$Sync", c"java/util/concurrent/locks/ReentrantLock"),
    (
        c"java/util/concurrent/locks/ReentrantReadWriteLock$Sync",
        c"java/util/concurrent/locks/ReentrantReadWriteLock",
    ),
    (c"java/util/concurrent/locks/StampedLock", c"java/util/concurrent/locks/StampedLock"),
];
/// The native method, its caller, and `setBlocker`.
const PARK_FRAMES: usize = Here::HOOK_FRAMES + 1;
const SHARDS: usize = 32;

/// In nanoseconds.
static THRESHOLD: AtomicU64 = AtomicU64::new(0);
/// Those of `PARKED_ON`.
static CLASSES: OnceLock<Vec<(BootClass, BootClass)>> = OnceLock::new();
/// By thread id, since a virtual thread may wake on another carrier.
static WAITS: LazyLock<[Mutex<HashMap<i64, Wait>>; SHARDS]> = LazyLock::new(Default::default);

struct Wait {
    start: Instant,
    /// For a park.
    lock: Option<BootClass>,
}

/// Loads what the hook needs, which it could not do itself in the middle of a park.
pub(super) fn prepare(env: Env<'_>) -> Result<(), Error> {
    if CLASSES.get().is_none() {
        env.boot_class(c"java/util/concurrent/locks/LockSupport")?;
        let load = |(blocker, lock)| Ok((env.boot_class(blocker)?, env.boot_class(lock)?));
        CLASSES.set(PARKED_ON.into_iter().map(load).collect::<Result<_, Error>>()?).ok();
    }
    Ok(())
}

pub(super) fn set(jvmti: Jvmti, threshold: Option<u64>) -> Result<(), Error> {
    THRESHOLD.store(threshold.unwrap_or(u64::MAX), Ordering::Relaxed);
    jvmti.set_capability(Capabilities::set_can_generate_monitor_events, true)?;
    jvmti.set_event(sys::JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, threshold.is_some())?;
    jvmti.set_event(sys::JVMTI_EVENT_MONITOR_CONTENDED_ENTER, threshold.is_some())?;
    if threshold.is_none() {
        WAITS.iter().for_each(|waits| *waits.lock() = HashMap::default());
    }
    Ok(())
}

fn begin(here: &Here<'_>, lock: Option<BootClass>) {
    if THRESHOLD.load(Ordering::Relaxed) != u64::MAX {
        let id = here.java_thread().id();
        WAITS[id as usize % SHARDS].lock().insert(id, Wait { start: Instant::now(), lock });
    }
}

/// How long the thread has waited, and for what, if that is long enough.
fn end(here: &Here<'_>) -> Option<(u64, Option<BootClass>)> {
    let id = here.java_thread().id();
    let Wait { start, lock } = WAITS[id as usize % SHARDS].lock().remove(&id)?;
    let waited = start.elapsed().as_nanos() as u64;
    (waited >= THRESHOLD.load(Ordering::Relaxed)).then_some((waited, lock))
}

pub(super) unsafe extern "system" fn entering(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jobject,
    _: jobject,
) {
    // SAFETY: the JVM passes this thread's environment, and its `Thread`.
    unsafe { on_event(env, thread, |here, _| begin(&here, None)) };
}

pub(super) unsafe extern "system" fn entered(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jobject,
    monitor: jobject,
) {
    // SAFETY: the JVM passes a reference that lasts for this call.
    let Some(monitor) = (unsafe { Object::from_raw(monitor) }) else { return };
    let report = |here: Here<'_>, listener: &dyn Listener| {
        if let Some((waited, None)) = end(&here)
            && let Some(class) = here.env.class_of(monitor)
        {
            listener.occurred(&Occurrence {
                state: Some(ThreadState::Blocked),
                ..Occurrence::new(here, Trigger::Lock, Some(class.get()), waited)
            });
        }
    };
    // SAFETY: the JVM passes this thread's environment, and its `Thread`.
    unsafe { on_event(env, thread, report) };
}

/// A thread is about to park on `blocker` or, if that is null, has woken.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_java_lang_StackglotHook_parked(
    env: *mut JNIEnv,
    _: jclass,
    thread: jobject,
    blocker: jobject,
) {
    // SAFETY: the JVM passes null, or a reference that lasts for this call.
    let blocker = unsafe { Object::from_raw(blocker) };
    let note = |here: Here<'_>, listener: &dyn Listener| {
        if let Some(blocker) = blocker {
            let mut classes = CLASSES.get().into_iter().flatten();
            if let Some((_, lock)) =
                classes.find(|(class, _)| here.env.is_instance(blocker, *class))
            {
                begin(&here, Some(*lock));
            }
        } else if let Some((waited, Some(lock))) = end(&here) {
            let occurrence = Occurrence::new(here, Trigger::Lock, Some(lock.get()), waited);
            listener.occurred(&Occurrence {
                hook_frames: PARK_FRAMES,
                state: Some(ThreadState::Waiting),
                ..occurrence
            });
        }
    };
    // SAFETY: the JVM passes this thread's environment, and null or a `Thread`.
    unsafe { on_event(env, thread, note) };
}
