//! Makes a call on a thread of the agent's, for an application's thread that must not wait for it for ever.
//!
//! Before JDK 24, a virtual thread that is mounting or unmounting can wait for a lock of the application's,
//! and JVMTI waits for that thread. The caller may be the one that holds the lock.

use parking_lot::Mutex;
use stackglot_jvm::{Env, Jvm};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};
use std::time::Duration;

const CALL_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a delegate stays for another call.
const IDLE_TIMEOUT: Duration = Duration::from_millis(500);

/// While so many calls have not returned in time, no more are made.
const MAX_STUCK: usize = 4;

type Call = Box<dyn FnOnce(Env<'_>) + Send>;

/// The delegates that have answered their last call. Some may have ended since.
static IDLE: Mutex<Vec<Sender<Call>>> = Mutex::new(Vec::new());
/// The work of those calls, which lives until they return.
static STUCK: Mutex<Vec<Weak<dyn Send + Sync>>> = Mutex::new(Vec::new());

/// `None` if it has not returned in time. Its thread then ends when it does.
pub(super) fn call<T: Send + 'static>(
    jvm: &'static Jvm,
    work: impl Fn(Env<'_>) -> T + Send + Sync + 'static,
) -> Option<T> {
    STUCK.lock().retain(|work| work.strong_count() > 0);
    (STUCK.lock().len() < MAX_STUCK).then_some(())?;
    let work = Arc::new(work);
    let weak = Arc::downgrade(&work);
    loop {
        let idle = IDLE.lock().pop();
        let is_new = idle.is_none();
        let (delegate, (answer, answered), work) =
            (idle.or_else(|| start(jvm))?, channel(), work.clone());
        delegate.send(Box::new(move |env| drop(answer.send(work(env))))).ok();
        match answered.recv_timeout(CALL_TIMEOUT) {
            Ok(result) => {
                IDLE.lock().push(delegate);
                return Some(result);
            }
            Err(RecvTimeoutError::Disconnected) if !is_new => {}
            Err(_) => {
                STUCK.lock().push(weak);
                return None;
            }
        }
    }
}

fn start(jvm: &'static Jvm) -> Option<Sender<Call>> {
    let (delegate, calls) = channel::<Call>();
    let serve = move || {
        let served = jvm.attached(|env| {
            while let Ok(call) = calls.recv_timeout(IDLE_TIMEOUT) {
                call(env);
            }
            env.release_dropped();
        });
        drop((served, calls));
    };
    let builder = std::thread::Builder::new().name("stackglot-call".into());
    builder.spawn(serve).ok().map(|_| delegate)
}
