//! Stops threads for a moment.
//!
//! Two threads that suspend each other would hang, so only one at a time may. It could still come to
//! wait for a thread that it has stopped, so a watchdog resumes them all if it takes too long.
//!
//! Before JDK 22, a thread can be suspended while it holds a lock that a virtual thread needs to finish
//! mounting, and resuming it then waits for that for ever (JDK-8311218). Before 24, the caller may hold such
//! a lock itself. So there, nobody is suspended once virtual threads are in use.

use parking_lot::{Mutex, MutexGuard};
use stackglot_jvm::{Env, Global, JavaThread, Jvm};
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

const SUSPENSION_TIMEOUT: Duration = Duration::from_secs(2);
/// The same while the current thread may need a collection, and a suspended one may be holding that up.
const CRITICAL_TIMEOUT: Duration = Duration::from_millis(200);
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
/// How often the watchdog checks, and for how long after the last suspension.
const WATCHDOG_INTERVAL: Duration = Duration::from_millis(50);
const WATCHDOG_IDLE_TIMEOUT: Duration = Duration::from_millis(500);

pub(crate) const TOO_SLOW: &str = "the JVM was too busy for threads to be stopped briefly";

/// Held by the one thread that may suspend others.
static SUSPENDER: Mutex<()> = Mutex::new(());
static WATCHDOG: Mutex<Watchdog> = Mutex::new(Watchdog {
    threads: Vec::new(),
    since: None,
    limit: SUSPENSION_TIMEOUT,
    is_suspending: false,
});

struct Watchdog {
    threads: Vec<Arc<Global>>,
    /// When the last suspension began; `None` while there is no watchdog.
    since: Option<Instant>,
    limit: Duration,
    is_suspending: bool,
}

/// Its threads go on when it is dropped.
pub(crate) struct Suspension {
    jvm: &'static Jvm,
    start: Instant,
    _suspender: MutexGuard<'static, ()>,
}

impl Suspension {
    /// The error says why not.
    pub(crate) fn begin(jvm: &'static Jvm) -> Result<Self, &'static str> {
        let _suspender = SUSPENDER.try_lock_for(LOCK_TIMEOUT).ok_or(TOO_SLOW)?;
        if is_unsafe(jvm) {
            return Err(
                "this JDK can hang if a thread is suspended while virtual threads are in use",
            );
        }
        jvm.jvmti
            .hold_can_suspend(true)
            .map_err(|_| "a debugger has the sole right to stop threads")?;
        let mut suspension = Self { jvm, start: Instant::now(), _suspender };
        let mut watchdog = WATCHDOG.lock();
        (watchdog.is_suspending, watchdog.limit) = (true, SUSPENSION_TIMEOUT);
        let has_watchdog = watchdog.since.replace(suspension.start).is_some();
        drop(watchdog);
        if !has_watchdog {
            let since = start_watchdog(jvm).map(|()| Instant::now());
            WATCHDOG.lock().since = since;
            suspension.start = since.ok_or(TOO_SLOW)?;
        }
        Ok(suspension)
    }

    /// Says whether the thread is now stopped.
    pub(crate) fn add(&mut self, env: Env<'_>, thread: JavaThread<'_>) -> bool {
        let Some(global) = Global::new(env, thread.object) else { return false };
        WATCHDOG.lock().threads.push(Arc::new(global));
        let (is_stopped, is_ours) = self.jvm.jvmti.suspend(thread.object);
        if !is_ours {
            WATCHDOG.lock().threads.pop();
        }
        is_stopped
    }

    /// Whether the watchdog may have resumed its threads.
    pub(crate) fn has_timed_out(&self) -> bool {
        self.start.elapsed() >= WATCHDOG.lock().limit
    }

    /// For when the current thread is about to allocate, and a suspended one is in native code. If that has
    /// an array pinned, most collectors wait for it.
    pub(crate) fn shorten_timeout(&self) {
        let limit = &mut WATCHDOG.lock().limit;
        *limit = (*limit).min(self.start.elapsed() + CRITICAL_TIMEOUT);
    }
}

impl Drop for Suspension {
    fn drop(&mut self) {
        let threads = WATCHDOG.lock().threads.clone();
        threads.iter().for_each(|thread| self.jvm.jvmti.resume(thread.get()));
        let mut watchdog = WATCHDOG.lock();
        (watchdog.threads, watchdog.is_suspending) = (Vec::new(), false);
        drop(watchdog);
        self.jvm.jvmti.hold_can_suspend(false).ok();
    }
}

/// The first virtual thread is about to be made. It waits for the end of a suspension that is under way.
pub fn await_suspension(jvm: &Jvm) {
    if is_unsafe(jvm) {
        drop(SUSPENDER.try_lock_for(LOCK_TIMEOUT));
    }
}

fn is_unsafe(jvm: &Jvm) -> bool {
    jvm.has_virtual_threads() && jvm.release().runs_code_in_transitions()
}

/// It attaches before anybody is stopped, since that runs Java code.
fn start_watchdog(jvm: &'static Jvm) -> Option<()> {
    let (sender, attached) = channel();
    let watch = move |env: Env<'_>| {
        sender.send(()).ok();
        while let Some(overdue) = overdue_threads() {
            overdue.iter().for_each(|thread| jvm.jvmti.resume(thread.get()));
        }
        env.release_dropped();
    };
    std::thread::Builder::new()
        .name("stackglot-guard".into())
        .spawn(move || jvm.attached(watch))
        .ok()?;
    attached.recv_timeout(LOCK_TIMEOUT).ok()
}

/// After a moment; `None` once there is nothing more to watch.
fn overdue_threads() -> Option<Vec<Arc<Global>>> {
    std::thread::sleep(WATCHDOG_INTERVAL);
    let mut watchdog = WATCHDOG.lock();
    let elapsed = watchdog.since?.elapsed();
    if !watchdog.is_suspending && elapsed >= WATCHDOG_IDLE_TIMEOUT {
        watchdog.since = None;
    }
    watchdog
        .since
        .map(|_| if elapsed >= watchdog.limit { watchdog.threads.clone() } else { Vec::new() })
}
