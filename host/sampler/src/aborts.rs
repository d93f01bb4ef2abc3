//! Reports the errors that `-Xcheck:jni` finds. The JVM tells no agent of those, and just aborts, so the
//! thread waits in a handler of that signal while another reads its stack.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::SinkSource;
use parking_lot::Mutex;
use stackglot_jvm::{Env, Jvm, VmThread};
use stackglot_model::{Capture, Trigger};
use stackglot_threads::system::{self, Futex, ThreadKey};
use stackglot_threads::{Others, Reading};
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

/// The longest that the abort is put off. The thread holds up any safepoint meanwhile.
const PATIENCE: Duration = Duration::from_secs(5);
const MESSAGE: &str = "a check of -Xcheck:jni failed; the JVM has printed which";
const IDLE: u32 = 0;
const ASKED: u32 = 1;
const DONE: u32 = 2;

/// And the JVM's handler of faults, which it replaces when it has crashed.
static KNOWN: OnceLock<(ThreadKey, usize)> = OnceLock::new();
static IS_WANTED: AtomicBool = AtomicBool::new(false);
static STEP: Futex = Futex::new(DONE);
static ABORTING: AtomicUsize = AtomicUsize::new(0);
static READER: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);

/// Switches those reports on or off.
pub fn report_aborts(
    jvm: &'static Jvm,
    env: Env<'_>,
    sinks: &'static dyn SinkSource,
    is_wanted: bool,
) {
    if IS_WANTED.swap(is_wanted, Ordering::AcqRel) == is_wanted {
        return;
    }
    let earlier = READER.lock().take();
    if let Some(reader) = earlier {
        STEP.set(DONE);
        reader.join().ok();
    }
    if is_wanted && jvm.checks_jni() && start(jvm, env, sinks).is_none() {
        stackglot_model::notice(
            "`jni-error` sees FatalError, but cannot see the errors of -Xcheck:jni in this JVM"
                .to_owned(),
        );
    }
}

fn start(jvm: &'static Jvm, env: Env<'_>, sinks: &'static dyn SinkSource) -> Option<()> {
    jvm.walker()?.await_self_check(PATIENCE);
    jvm.walker()?.async_walker(env)?;
    KNOWN.set((ThreadKey::find(jvm, env)?, system::handler_of(libc::SIGSEGV))).ok();
    system::claim_signal(libc::SIGABRT, on_abort).then_some(())?;
    STEP.set(IDLE);
    let wait = move || {
        while STEP.get() == IDLE {
            STEP.wait(IDLE, Duration::from_hours(1));
        }
        if STEP.get() == ASKED {
            jvm.attached(|env| report(jvm, env, sinks)).ok();
            STEP.set(DONE);
        }
    };
    *READER.lock() =
        Some(std::thread::Builder::new().name("stackglot-abort".into()).spawn(wait).ok()?);
    Some(())
}

fn report(jvm: &'static Jvm, env: Env<'_>, sinks: &dyn SinkSource) -> Option<()> {
    let others = Others::new(jvm, env)?;
    let audience = sinks.audience(&[Trigger::JniError], others.methods())?;
    let sample = others
        .read_aborting(ABORTING.load(Ordering::Acquire), &Reading::frames(audience.plans()))?;
    audience.hear(Trigger::JniError, 0, Capture { message: Some(MESSAGE.to_owned()), ..sample });
    stackglot_jvm::events::report_abort();
    Some(())
}

extern "C" fn on_abort(signal: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
    if let Some((key, fault_handler)) = KNOWN.get()
        && system::handler_of(libc::SIGSEGV) == *fault_handler
        && !stackglot_jvm::events::has_reported_fatal_error()
        && let Some(jvm) = Jvm::get()
        && let Some(thread) = key.current()
        && jvm.walker().and_then(|walker| walker.vm_thread(thread)).is_some_and(VmThread::is_in_vm)
        && ABORTING.compare_exchange(0, thread, Ordering::AcqRel, Ordering::Acquire).is_ok()
        && STEP.change(IDLE, ASKED)
    {
        STEP.wait(ASKED, PATIENCE);
    }
    // SAFETY: both calls are allowed in a handler, and do what would have happened without it.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
