//! Waits for monitors, and for the locks of `java.util.concurrent`.

use super::listener::{ThreadArgument, on_event};
use super::occurrence::Occurrence;
use crate::jni::{BootClass, Env, Object};
use crate::jvmti::{Capabilities, Jvmti};
use crate::{CurrentThread, Error};
use foldhash::HashMap;
use jvmti_bindings::sys::jvmti as sys;
use parking_lot::Mutex;
use stackglot_model::{ThreadState, Trigger};
use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::Instant;

/// What threads park on, and the lock that users know. A park on anything else is a wait for work.
const PARKED_ON: [(&CStr, &CStr); 4] = [
    (c"java/util/concurrent/locks/ReentrantLock$Sync", c"java/util/concurrent/locks/ReentrantLock"),
    (
        c"java/util/concurrent/locks/ReentrantReadWriteLock$Sync",
        c"java/util/concurrent/locks/ReentrantReadWriteLock",
    ),
    (c"java/util/concurrent/locks/StampedLock", c"java/util/concurrent/locks/StampedLock"),
    // A lock only if a plugin says so, as it may as well be a latch.
    (SYNCHRONIZER, SYNCHRONIZER),
];
const SYNCHRONIZER: &CStr = c"java/util/concurrent/locks/AbstractQueuedSynchronizer";
/// The native method, its caller, and `setBlocker`.
const PARK_FRAMES: usize = CurrentThread::HOOK_FRAMES + 1;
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

fn begin(current: &CurrentThread<'_>, lock: Option<BootClass>) {
    if THRESHOLD.load(Ordering::Relaxed) != u64::MAX {
        let id = current.thread.id();
        WAITS[id as usize % SHARDS].lock().insert(id, Wait { start: Instant::now(), lock });
    }
}

/// How long the thread has waited, and for what, if that is long enough.
fn end(current: &CurrentThread<'_>) -> Option<(u64, Option<BootClass>)> {
    let id = current.thread.id();
    let Wait { start, lock } = WAITS[id as usize % SHARDS].lock().remove(&id)?;
    let waited = start.elapsed().as_nanos() as u64;
    (waited >= THRESHOLD.load(Ordering::Relaxed)).then_some((waited, lock))
}

pub(super) extern "system" fn entering(
    _: Jvmti,
    env: Env<'_>,
    thread: ThreadArgument<'_>,
    _: Option<Object<'_>>,
) {
    on_event(env, thread, |current, _| begin(current, None));
}

pub(super) extern "system" fn entered(
    _: Jvmti,
    env: Env<'_>,
    thread: ThreadArgument<'_>,
    monitor: Option<Object<'_>>,
) {
    on_event(env, thread, |current, listener| {
        if let Some((waited, None)) = end(current)
            && let Some(class) = monitor.and_then(|monitor| env.class_of(monitor))
        {
            let occurrence = Occurrence::new(*current, Trigger::Lock, Some(class.get()), waited);
            let state = Some(ThreadState::Blocked);
            listener.occurred(&Occurrence { state, object: monitor, ..occurrence });
        }
    });
}

/// A thread is about to park on `blocker` or, if that is null, has woken.
#[unsafe(no_mangle)]
extern "system" fn Java_java_lang_StackglotHook_parked(
    env: Env<'_>,
    _: Object<'_>,
    thread: ThreadArgument<'_>,
    blocker: Option<Object<'_>>,
) {
    on_event(env, thread, |current, listener| {
        if let Some(blocker) = blocker {
            let mut classes = CLASSES.get().into_iter().flatten();
            if let Some((_, lock)) = classes.find(|(class, _)| env.is_instance(blocker, *class)) {
                begin(current, Some(*lock));
            }
        } else if let Some((waited, Some(lock))) = end(current) {
            let occurrence = Occurrence::new(*current, Trigger::Lock, Some(lock.get()), waited);
            let state = Some(ThreadState::Waiting);
            listener.occurred(&Occurrence { hook_frames: PARK_FRAMES, state, ..occurrence });
        }
    });
}
