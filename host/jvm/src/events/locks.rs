//! Waits for monitors, and for the locks of `java.util.concurrent`.

use super::Occurrence;
use crate::events::on_thread;
use crate::jni::{BootClass, Env, Object};
use crate::jvmti::{Capabilities, Jvmti};
use crate::{Error, Here};
use foldhash::HashMap;
use jvmti_bindings::sys::jni::{JNIEnv, jclass, jobject};
use jvmti_bindings::sys::jvmti::{self as sys, jvmtiEnv};
use parking_lot::Mutex;
use stackglot_model::{ThreadState, Trigger};
use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

const CAPABILITY: Capabilities = |wanted, on| wanted.set_can_generate_monitor_events(on);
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

#[derive(Default)]
pub(crate) struct Locks {
    threshold: AtomicU64,
    classes: OnceLock<Vec<(BootClass, BootClass)>>,
    /// By thread id, since a virtual thread may wake on another carrier.
    waits: [Mutex<HashMap<i64, Wait>>; SHARDS],
}

struct Wait {
    start: Instant,
    /// For a park.
    lock: Option<BootClass>,
}

impl Locks {
    /// Loads what the hook needs, which it could not do itself in the middle of a park.
    pub(crate) fn prepare(&self, env: Env<'_>) -> Result<(), Error> {
        if self.classes.get().is_none() {
            env.boot_class(c"java/util/concurrent/locks/LockSupport")?;
            let load = |(blocker, lock)| Ok((env.boot_class(blocker)?, env.boot_class(lock)?));
            self.classes.set(PARKED_ON.into_iter().map(load).collect::<Result<_, Error>>()?).ok();
        }
        Ok(())
    }

    pub(super) fn set(&self, jvmti: Jvmti, threshold: Option<u64>) -> Result<(), Error> {
        self.threshold.store(threshold.unwrap_or(u64::MAX), Ordering::Relaxed);
        jvmti.hold(CAPABILITY, true)?;
        jvmti.set_event(sys::JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, threshold.is_some())?;
        jvmti.set_event(sys::JVMTI_EVENT_MONITOR_CONTENDED_ENTER, threshold.is_some())?;
        if threshold.is_none() {
            self.waits.iter().for_each(|waits| *waits.lock() = HashMap::default());
        }
        Ok(())
    }

    fn begin(&self, here: &Here<'_>, lock: Option<BootClass>) {
        if self.threshold.load(Ordering::Relaxed) != u64::MAX {
            let id = here.java_thread().id();
            self.waits[id as usize % SHARDS]
                .lock()
                .insert(id, Wait { start: Instant::now(), lock });
        }
    }

    /// How long the thread has waited, and for what, if that is long enough.
    fn end(&self, here: &Here<'_>) -> Option<(u64, Option<BootClass>)> {
        let id = here.java_thread().id();
        let Wait { start, lock } = self.waits[id as usize % SHARDS].lock().remove(&id)?;
        let waited = start.elapsed().as_nanos() as u64;
        (waited >= self.threshold.load(Ordering::Relaxed)).then_some((waited, lock))
    }
}

pub(crate) unsafe extern "system" fn entering(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jobject,
    _: jobject,
) {
    // SAFETY: the JVM passes this thread's environment, and its `Thread`.
    unsafe { on_thread(env, thread, |here| here.jvm.watching.locks.begin(&here, None)) };
}

pub(crate) unsafe extern "system" fn entered(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jobject,
    monitor: jobject,
) {
    // SAFETY: the JVM passes a reference that lasts for this call.
    let Some(monitor) = (unsafe { Object::from_raw(monitor) }) else { return };
    let report = |here: Here<'_>| {
        if let Some((waited, None)) = here.jvm.watching.locks.end(&here)
            && let Some(class) = here.env.class_of(monitor)
        {
            Occurrence {
                state: Some(ThreadState::Blocked),
                ..Occurrence::new(here, Trigger::Lock, Some(class.get()), waited)
            }
            .report();
        }
    };
    // SAFETY: the JVM passes this thread's environment, and its `Thread`.
    unsafe { on_thread(env, thread, report) };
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
    let note = |here: Here<'_>| {
        let locks = &here.jvm.watching.locks;
        if let Some(blocker) = blocker {
            let mut classes = locks.classes.get().into_iter().flatten();
            if let Some((_, lock)) =
                classes.find(|(class, _)| here.env.is_instance(blocker, *class))
            {
                locks.begin(&here, Some(*lock));
            }
        } else if let Some((waited, Some(lock))) = locks.end(&here) {
            let occurrence = Occurrence::new(here, Trigger::Lock, Some(lock.get()), waited);
            Occurrence {
                hook_frames: PARK_FRAMES,
                state: Some(ThreadState::Waiting),
                ..occurrence
            }
            .report();
        }
    };
    // SAFETY: the JVM passes this thread's environment, and null or a `Thread`.
    unsafe { on_thread(env, thread, note) };
}
