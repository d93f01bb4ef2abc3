//! The self-check. No answer of the native walker is used until whole walks of it have agreed with JVMTI
//! on this JVM, first of any frames and then of compiled ones.
//!
//! A thread of the agent's supplies such stacks. Captures that come before it has finished count too.

use super::{Native, Walker, warn_of_fallback};
use crate::jni::Env;
use crate::jni::jvalue;
use crate::vm::catch_panic;
use parking_lot::{Condvar, Mutex};
use stackglot_unwind::compare::{Verdict, compare};
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// Its source is in `host/java/src/hooks`.
const CLASS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/java/lang/StackglotCheck.class"));
/// C1 compiles a method after some 200 calls.
const CALLS: i32 = 512;
/// How many walks must agree, for each kind of frame.
const AGREEMENTS: u32 = 2;
/// How many may differ. One can, by bad luck, if a class is redefined between the two walks.
const DISAGREEMENTS: u32 = 3;
/// A deeper stack is not compared.
const MAX_FRAMES: usize = 2048;
/// For how long the JIT is given reason to compile the check's class.
const COMPILE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct SelfCheck {
    stacks: AtomicU32,
    compiled: AtomicU32,
    disagreements: AtomicU32,
    /// When its thread started, for as long as that runs.
    running_since: Mutex<Option<Instant>>,
    ended: Condvar,
}

impl SelfCheck {
    #[inline]
    pub(super) fn covers_stacks(&self) -> bool {
        self.stacks.load(Ordering::Relaxed) >= AGREEMENTS && !self.has_failed()
    }

    #[inline]
    pub(super) fn covers_compiled_code(&self) -> bool {
        self.compiled.load(Ordering::Relaxed) >= AGREEMENTS
    }

    #[inline]
    pub(super) fn has_failed(&self) -> bool {
        self.disagreements.load(Ordering::Relaxed) >= DISAGREEMENTS
    }

    fn is_settled(&self) -> bool {
        self.has_failed() || (self.covers_stacks() && self.covers_compiled_code())
    }

    fn end(&self) {
        *self.running_since.lock() = None;
        self.ended.notify_all();
    }
}

impl Walker {
    /// Starts the check's thread, the first time.
    pub(crate) fn start_self_check(&'static self) {
        static STARTED: Once = Once::new();
        STARTED.call_once(|| {
            *self.self_check.running_since.lock() = Some(Instant::now());
            let run = || {
                catch_panic(|| self.vm.attached(|env| self.run_self_check(env)));
                self.self_check.end();
            };
            let builder = std::thread::Builder::new().name("stackglot-check".into());
            if self.native.is_none() || builder.stack_size(512 << 10).spawn(run).is_err() {
                self.self_check.end();
            }
        });
    }

    /// Whether the native walker may yet come to serve samples and dumps.
    pub fn is_unchecked(&self) -> bool {
        self.native.is_some() && !self.self_check.is_settled()
    }

    /// Waits until the check has passed, failed or given up, or has been running for this long.
    pub fn await_self_check(&self, timeout: Duration) {
        let SelfCheck { running_since, ended, .. } = &self.self_check;
        let mut since = running_since.lock();
        if let Some(start) = *since {
            ended.wait_while_until(&mut since, |since| since.is_some(), start + timeout);
        }
    }

    /// For each call of the check's native method. All but the last few only make the JIT count.
    pub(crate) fn on_self_check_call(&self, env: Env<'_>, calls_left: i32) {
        if calls_left < AGREEMENTS.cast_signed() {
            self.compare_with_jvmti(env);
        }
    }

    fn run_self_check(&self, env: Env<'_>) {
        let (check, start) = (&self.self_check, Instant::now());
        // With no compiler there is nothing of its to decode.
        if self.vm.structs().is_some_and(|structs| !structs.flag("UseCompiler")) {
            check.compiled.store(AGREEMENTS, Ordering::Relaxed);
        }
        let Ok(class) = env.define_class(CLASS) else { return };
        let Ok(method) = env.static_method_id(class.get(), c"run", c"(I)V") else { return };
        // SAFETY: it is a static method of that class, which takes an `int`.
        let run =
            || unsafe { env.invoke_static(class.get(), method, &[jvalue { i: CALLS }]) }.is_ok();
        while run() && !check.is_settled() && start.elapsed() < COMPILE_TIMEOUT {
            if check.covers_stacks() {
                std::thread::sleep(Duration::from_micros(200) + start.elapsed() / 16);
            }
        }
        if !check.is_settled() {
            stackglot_model::notice(
                "the JIT has not compiled the native walker's self-check, so samples and dumps go \
                 through JVMTI until a capture has met compiled code"
                    .to_owned(),
            );
        }
    }

    /// Sets a walk of the current thread beside JVMTI's. A virtual thread's stack may go on in the heap,
    /// and JVMTI leaves frames out of a carrier's, so neither counts.
    pub(super) fn compare_with_jvmti(&self, env: Env<'_>) -> Option<()> {
        let check = &self.self_check;
        let Native { layout, memory, .. } = self.native.as_ref().filter(|_| !check.is_settled())?;
        let thread = self.own_subject(env)?;
        let thread = self.vm.threads()?.checked(env, thread.get())?;
        let address = thread.address().filter(|_| !thread.is_carrying())?;
        let expected = self.vm.jvmti.stack_trace(thread.object, MAX_FRAMES).ok()?;
        (1..MAX_FRAMES).contains(&expected.len()).then_some(())?;
        let expected = Vec::from_iter(expected.iter().map(|(id, bci)| (id.address(), *bci)));
        match compare(memory, layout, address, &expected) {
            Verdict::Agrees { has_compiled } => {
                check.stacks.fetch_add(1, Ordering::Relaxed);
                check.compiled.fetch_add(has_compiled.into(), Ordering::Relaxed);
            }
            Verdict::Differs => {
                if check.disagreements.fetch_add(1, Ordering::Relaxed) + 1 == DISAGREEMENTS {
                    warn_of_fallback("its self-check disagrees with this JVM");
                }
            }
            Verdict::Unfinished => {}
        }
        check.is_settled().then(|| check.end())
    }
}
