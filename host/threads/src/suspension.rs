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

const MAX_SUSPENSION: Duration = Duration::from_secs(2);
/// The same while the current thread may need a collection, and a suspended one may be holding that up.
const MAX_CRITICAL_SUSPENSION: Duration = Duration::from_millis(200);
const TURN_PATIENCE: Duration = Duration::from_secs(5);
/// How often the watchdog looks, and for how long after the last suspension.
const GLANCE: Duration = Duration::from_millis(50);
const LINGER: Duration = Duration::from_millis(500);

pub(crate) const TOO_SLOW: &str = "the JVM was too busy for threads to be stopped briefly";

static TURN: Mutex<()> = Mutex::new(());
static WATCHED: Mutex<Watched> =
    Mutex::new(Watched { threads: Vec::new(), since: None, limit: MAX_SUSPENSION, is_open: false });

struct Watched {
    threads: Vec<Arc<Global>>,
    /// When the last suspension began; `None` while there is no watchdog.
    since: Option<Instant>,
    limit: Duration,
    is_open: bool,
}

/// Its threads go on when it is dropped.
pub(crate) struct Suspension {
    jvm: &'static Jvm,
    start: Instant,
    _turn: MutexGuard<'static, ()>,
}

impl Suspension {
    /// The error says why not.
    pub(crate) fn begin(jvm: &'static Jvm) -> Result<Self, &'static str> {
        let _turn = TURN.try_lock_for(TURN_PATIENCE).ok_or(TOO_SLOW)?;
        if is_unsafe(jvm) {
            return Err(
                "this JDK can hang if a thread is suspended while virtual threads are in use",
            );
        }
        jvm.jvmti
            .hold_can_suspend(true)
            .map_err(|_| "a debugger has the sole right to stop threads")?;
        let mut suspension = Self { jvm, start: Instant::now(), _turn };
        let mut watched = WATCHED.lock();
        (watched.is_open, watched.limit) = (true, MAX_SUSPENSION);
        let is_watched = watched.since.replace(suspension.start).is_some();
        drop(watched);
        if !is_watched {
            let since = start_watchdog(jvm).map(|()| Instant::now());
            WATCHED.lock().since = since;
            suspension.start = since.ok_or(TOO_SLOW)?;
        }
        Ok(suspension)
    }

    /// Says whether the thread is now stopped.
    pub(crate) fn add(&mut self, env: Env<'_>, thread: JavaThread<'_>) -> bool {
        let Some(global) = Global::new(env, thread.object) else { return false };
        WATCHED.lock().threads.push(Arc::new(global));
        let (is_stopped, is_ours) = self.jvm.jvmti.suspend(thread.object);
        if !is_ours {
            WATCHED.lock().threads.pop();
        }
        is_stopped
    }

    /// Whether the watchdog may have resumed its threads.
    pub(crate) fn has_lapsed(&self) -> bool {
        self.start.elapsed() >= WATCHED.lock().limit
    }

    /// For when the current thread is about to allocate, and a suspended one is in native code. If that has
    /// an array pinned, most collectors wait for it.
    pub(crate) fn end_soon(&self) {
        let limit = &mut WATCHED.lock().limit;
        *limit = (*limit).min(self.start.elapsed() + MAX_CRITICAL_SUSPENSION);
    }
}

impl Drop for Suspension {
    fn drop(&mut self) {
        let threads = WATCHED.lock().threads.clone();
        threads.iter().for_each(|thread| self.jvm.jvmti.resume(thread.get()));
        let mut watched = WATCHED.lock();
        (watched.threads, watched.is_open) = (Vec::new(), false);
        drop(watched);
        self.jvm.jvmti.hold_can_suspend(false).ok();
    }
}

/// The first virtual thread is about to be made. It waits for the end of a suspension that is under way.
pub fn await_suspension(jvm: &Jvm) {
    if is_unsafe(jvm) {
        drop(TURN.try_lock_for(TURN_PATIENCE));
    }
}

fn is_unsafe(jvm: &Jvm) -> bool {
    jvm.has_virtual_threads() && jvm.runs_code_in_transitions()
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
    attached.recv_timeout(TURN_PATIENCE).ok()
}

/// After a moment; `None` once there is nothing more to watch.
fn overdue_threads() -> Option<Vec<Arc<Global>>> {
    std::thread::sleep(GLANCE);
    let mut watched = WATCHED.lock();
    let elapsed = watched.since?.elapsed();
    if !watched.is_open && elapsed >= LINGER {
        watched.since = None;
    }
    watched
        .since
        .map(|_| if elapsed >= watched.limit { watched.threads.clone() } else { Vec::new() })
}
