//! Reports the errors that `-Xcheck:jni` finds. The JVM tells no agent of those, and just aborts, so the
//! thread waits in a handler of that signal while another reads its stack.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::session::SinkSource;
use parking_lot::Mutex;
use stackglot_jvm::{Env, Jvm, VmThread, events};
use stackglot_model::{Capture, Trigger, notice};
use stackglot_threads::StackReader;
use stackglot_threads::os::{self, Futex};
use stackglot_threads::signal::{current_vm_thread, find_thread_key};
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

/// The longest that the abort is put off. The thread holds up any safepoint meanwhile.
const REPORT_TIMEOUT: Duration = Duration::from_secs(5);
const MESSAGE: &str = "a check of -Xcheck:jni failed; the JVM has printed which";
const IDLE: u32 = 0;
const ASKED: u32 = 1;
const DONE: u32 = 2;

/// The JVM's handler of faults, which it replaces when it has crashed.
static FAULT_HANDLER: OnceLock<usize> = OnceLock::new();
static IS_WANTED: AtomicBool = AtomicBool::new(false);
static STATE: Futex = Futex::new(DONE);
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
        STATE.set(DONE);
        reader.join().ok();
    }
    if is_wanted && jvm.checks_jni() && start(jvm, env, sinks).is_none() {
        notice("`jni-error` sees FatalError, but cannot see the errors of -Xcheck:jni in this JVM");
    }
}

fn start(jvm: &'static Jvm, env: Env<'_>, sinks: &'static dyn SinkSource) -> Option<()> {
    jvm.walker()?.await_self_check(REPORT_TIMEOUT);
    jvm.walker()?.async_walker(env)?;
    find_thread_key(jvm, env)?;
    FAULT_HANDLER.get_or_init(|| os::handler_of(libc::SIGSEGV));
    os::install_handler(libc::SIGABRT, on_abort).then_some(())?;
    STATE.set(IDLE);
    let wait = move || {
        while STATE.get() == IDLE {
            STATE.wait(IDLE, Duration::from_hours(1));
        }
        if STATE.get() == ASKED {
            jvm.attached(|env| report(jvm, env, sinks)).ok();
            STATE.set(DONE);
        }
    };
    *READER.lock() =
        Some(std::thread::Builder::new().name("stackglot-abort".into()).spawn(wait).ok()?);
    Some(())
}

fn report(jvm: &'static Jvm, env: Env<'_>, sinks: &dyn SinkSource) -> Option<()> {
    let reader = StackReader::new(jvm, env)?;
    let sink = sinks.sink(&[Trigger::JniError], &*reader.methods)?;
    let capture = reader.read_aborting(ABORTING.load(Ordering::Acquire), sink.plans())?;
    sink.accept(Trigger::JniError, 0, Capture { message: Some(MESSAGE.to_owned()), ..capture });
    events::report_abort();
    Some(())
}

extern "C" fn on_abort(signal: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
    if FAULT_HANDLER.get() == Some(&os::handler_of(libc::SIGSEGV))
        && !events::has_reported_fatal_error()
        && let Some(jvm) = Jvm::get()
        && let Some(thread) = current_vm_thread()
        && jvm.walker().and_then(|walker| walker.vm_thread(thread)).is_some_and(VmThread::is_in_vm)
        && ABORTING.compare_exchange(0, thread, Ordering::AcqRel, Ordering::Acquire).is_ok()
        && STATE.compare_and_set(IDLE, ASKED)
    {
        STATE.wait(ASKED, REPORT_TIMEOUT);
    }
    // SAFETY: both calls are allowed in a handler, and do what would have happened without it.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
