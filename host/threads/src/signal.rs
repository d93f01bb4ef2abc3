//! The signal that the agent's timers send: which it is, and the entry of its handler.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::os;
use stackglot_jvm::{Env, Jvm};
use stackglot_unwind::Registers;
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// The first that nobody else handles is used. `SIGURG` does no harm if something resets its handler, as
/// the default is to ignore it. Other profilers prefer the last two.
const SIGNALS: [c_int; 5] =
    [libc::SIGURG, libc::SIGSTKFLT, libc::SIGPWR, libc::SIGVTALRM, libc::SIGPROF];
/// More stack than a sample takes, with the JVM's recovery from a fault.
const STACK_NEEDED: usize = 26 << 10;
const POLL_IN: c_int = 1;
const PTHREAD_KEYS_MAX: libc::pthread_key_t = 1024;

/// The key under which HotSpot keeps each thread's `JavaThread`, for its own signal handlers.
static THREAD_KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
/// Takes the signals of holds.
pub(crate) static ON_HOLD: OnceLock<fn(usize, &Interrupted) -> Option<()>> = OnceLock::new();
/// Takes all the others, inside the signal handler.
pub static ON_SAMPLE: OnceLock<fn(Source, &Interrupted) -> Option<()>> = OnceLock::new();
/// How many signals came where their handler could not run safely.
pub static REFUSED: AtomicU64 = AtomicU64::new(0);

/// A signal that the agent handled when it was claimed.
#[derive(Clone, Copy)]
pub struct Signal(pub c_int);

/// What a timer is for.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// A `cpu` sample, of the thread in this slot of the sampler's.
    Cpu(usize),
    /// A `wall` sample, likewise.
    Wall(usize),
    /// The hold in this slot.
    Hold(usize),
}

/// Where a signal has come from.
#[derive(Clone, Copy)]
pub enum Source {
    /// The timer has expired so many times.
    Timer(Purpose, u64, os::TimerId),
    /// The perf event with this descriptor.
    PerfEvent(c_int),
}

/// The thread that a signal has stopped.
pub struct Interrupted {
    /// The address of its `JavaThread`.
    pub thread: usize,
    /// Where it has stopped.
    pub registers: Registers,
}

/// The parts of a `siginfo_t` that a timer or a descriptor fills.
#[repr(C)]
struct SigInfo {
    _signal_and_errno: [c_int; 2],
    code: c_int,
    _padding: c_int,
    timer: os::TimerId,
    overruns: c_int,
    token_or_descriptor: c_int,
}

impl Signal {
    /// The error says why the agent cannot use signals.
    pub fn claim(jvm: &'static Jvm, env: Env<'_>) -> Result<Self, &'static str> {
        if !os::has_harmless_timers() {
            return Err(
                "before Linux 5.9, or 5.16 on aarch64, a CPU timer can interrupt a system call",
            );
        }
        find_thread_key(jvm, env).ok_or("this JVM's threads cannot be told apart")?;
        // One that is ours already comes first, so that two users of it agree.
        let mut signals = SIGNALS.map(Self).into_iter();
        (signals.clone().find(|signal| signal.is_ours()))
            .or_else(|| signals.find(|signal| os::install_handler(signal.0, handle)))
            .ok_or("SIGURG, SIGSTKFLT, SIGPWR, SIGVTALRM and SIGPROF all have other handlers")
    }

    /// Not so once something has installed a handler over ours.
    pub fn is_ours(self) -> bool {
        os::handler_of(self.0) == handle as os::Handler as usize
    }
}

impl Purpose {
    /// What a timer's signal carries for it.
    pub fn token(self) -> usize {
        match self {
            Self::Cpu(slot) => slot << 2,
            Self::Wall(slot) => slot << 2 | 1,
            Self::Hold(slot) => slot << 2 | 2,
        }
    }

    fn of(token: usize) -> Self {
        match token & 3 {
            0 => Self::Cpu(token >> 2),
            1 => Self::Wall(token >> 2),
            _ => Self::Hold(token >> 2),
        }
    }
}

/// Makes [`current_vm_thread`] work.
pub fn find_thread_key(jvm: &Jvm, env: Env<'_>) -> Option<()> {
    let own = jvm.walker()?.own_thread(env)?;
    let find = || (0..PTHREAD_KEYS_MAX).find(|key| thread_specific(*key) == Some(own));
    THREAD_KEY.set(THREAD_KEY.get().copied().or_else(find)?).ok();
    Some(())
}

/// The address of the current thread's `JavaThread`. A signal handler may call this.
pub fn current_vm_thread() -> Option<usize> {
    thread_specific(*THREAD_KEY.get()?)
}

fn thread_specific(key: libc::pthread_key_t) -> Option<usize> {
    // SAFETY: glibc gives null for a key that is not in use, and neither locks nor allocates.
    Some(unsafe { libc::pthread_getspecific(key) } as usize).filter(|address| *address != 0)
}

/// Whether the current thread is inside a signal handler of the agent's, and so must not allocate or lock.
pub fn is_in_signal_handler() -> bool {
    // Only such a handler blocks these and lets faults through.
    let mask = os::blocked_signals();
    SIGNALS.iter().all(|signal| os::has_signal(&mask, *signal))
        && !os::has_signal(&mask, libc::SIGSEGV)
}

extern "C" fn handle(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both structs, and `errno` is this thread's.
    unsafe {
        let (errno, context) = (*libc::__errno_location(), &*context.cast::<libc::ucontext_t>());
        let room = (&raw const errno as usize).wrapping_sub(context.uc_stack.ss_sp as usize);
        // A fault ends the process while its signal is blocked, as in another library's handler of it.
        let can_fault = [libc::SIGSEGV, libc::SIGBUS]
            .iter()
            .all(|fault| !os::has_signal(&context.uc_sigmask, *fault));
        if can_fault && room >= STACK_NEEDED.min(context.uc_stack.ss_size) {
            let dispatch = || dispatch(&*info.cast::<SigInfo>(), context);
            catch_unwind(AssertUnwindSafe(dispatch)).ok();
        } else {
            REFUSED.fetch_add(1, Ordering::Relaxed);
        }
        *libc::__errno_location() = errno;
    }
}

/// Those of the code that a signal has interrupted. `context` is as the kernel has passed it.
fn registers(context: &libc::ucontext_t) -> Registers {
    Registers::of_signal(
        context,
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the kernel has left null there, or the address of what it has saved beside the context.
        unsafe {
            context.uc_mcontext.fpregs.as_ref()
        },
    )
}

fn dispatch(info: &SigInfo, context: &libc::ucontext_t) -> Option<()> {
    let source = match info.code {
        libc::SI_TIMER => Source::Timer(
            Purpose::of(info.token_or_descriptor as usize),
            1 + info.overruns.max(0) as u64,
            info.timer,
        ),
        POLL_IN => Source::PerfEvent(info.token_or_descriptor),
        _ => return None,
    };
    let interrupted = &Interrupted { thread: current_vm_thread()?, registers: registers(context) };
    match source {
        Source::Timer(Purpose::Hold(slot), ..) => ON_HOLD.get()?(slot, interrupted),
        _ => ON_SAMPLE.get()?(source, interrupted),
    }
}
