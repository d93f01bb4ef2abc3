//! Stops a running thread inside the signal handler, where JVMTI cannot suspend it.
//!
//! The thread goes on by itself as soon as the JVM waits for it, or after a moment. So a reader that needs
//! a lock which the thread holds is only late, and finds that the hold has ended.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

mod slot;

use crate::os::{CpuTimer, Futex, Limits, cpu_time};
use crate::signal::{Interrupted, ON_HOLD, Purpose, Signal};
use slot::Slot;
use stackglot_jvm::{AsyncWalker, Env, JavaThread, Jvm, VmThread};
use stackglot_unwind::StackTop;
use std::time::{Duration, Instant};

const MAX_HOLDS: usize = 64;
const HOLD_TIMEOUT: Duration = Duration::from_millis(100);
/// How often a held thread looks whether the JVM is waiting for it.
const POLL_INTERVAL: Duration = Duration::from_micros(250);
/// How long running threads are given to stop. Each has to be on a processor at one of the kernel's ticks.
const STOP_TIMEOUT: Duration = Duration::from_millis(60);
const STOP_INTERVAL: Duration = Duration::from_micros(300);

static SLOTS: [Slot; MAX_HOLDS] = bytemuck::zeroed();

/// One reader's holds. Their places never change, since fingerprints refer to them.
#[derive(Default)]
pub(crate) struct Holds(Vec<Option<Hold>>);

/// A request that a thread stop when it has next used some CPU time. It goes on when this is dropped.
struct Hold {
    slot: &'static Slot,
    timer: Option<CpuTimer>,
    /// The address of its `JavaThread`.
    thread: usize,
    kernel_id: i32,
}

impl Holds {
    /// Stops these threads, or their carriers, if they go on running. It keeps to the agent's share of timers.
    pub(crate) fn add(
        &mut self,
        jvm: &'static Jvm,
        env: Env<'_>,
        walker: &AsyncWalker,
        threads: &[JavaThread<'_>],
    ) {
        let Ok(signal) = Signal::claim(jvm, env) else { return };
        ON_HOLD.get_or_init(|| on_signal);
        let mut timers_left = Limits::read().timers(0);
        let mut request = |platform: JavaThread<'_>| {
            let thread = platform.address()?;
            let is_active = |hold: &Hold| hold.slot.is_pending() || hold.slot.registers().is_some();
            if !self.0.iter().flatten().any(|hold| hold.thread == thread && is_active(hold)) {
                let kernel_id = walker.thread(thread).kernel_id()?;
                timers_left = timers_left.checked_sub(1)?;
                self.0.push(Some(Hold::request(signal, thread, kernel_id)?));
            }
            Some(())
        };
        for thread in threads {
            thread.on_carrier(&mut request).unwrap_or_else(|| request(*thread));
        }
        self.await_stops(walker);
    }

    fn await_stops(&mut self, walker: &AsyncWalker) {
        let (start, mut clocks) = (Instant::now(), vec![None; self.0.len()]);
        while start.elapsed() < STOP_TIMEOUT {
            let mut is_any_running = false;
            for (hold, clock) in self.0.iter().zip(&mut clocks) {
                if let Some(hold) = hold.as_ref().filter(|hold| hold.slot.is_pending()) {
                    let earlier = std::mem::replace(clock, cpu_time(hold.kernel_id));
                    is_any_running |= earlier != *clock || walker.thread(hold.thread).is_in_java();
                }
            }
            if !is_any_running {
                break;
            }
            std::thread::sleep(STOP_INTERVAL);
        }
        // A thread that has blocked meanwhile must not be stopped later.
        self.0
            .iter_mut()
            .for_each(|hold| drop(hold.take_if(|hold| hold.slot.registers().is_none())));
    }

    /// The place of the hold in which the thread with this `JavaThread` is waiting.
    pub(crate) fn find(&self, thread: usize) -> Option<usize> {
        let is_it = |hold: &Hold| hold.thread == thread && hold.slot.registers().is_some();
        self.0.iter().position(|hold| hold.as_ref().is_some_and(is_it))
    }

    /// `None` once the thread has gone on.
    pub(crate) fn stack_top(&self, place: usize) -> Option<StackTop> {
        let hold = self.0.get(place)?.as_ref()?;
        Some(StackTop::Interrupted(hold.thread, hold.slot.registers()?))
    }

    /// Whether the thread has stayed for all that has been read of it.
    pub(crate) fn is_still_held(&self, place: usize) -> bool {
        self.0.get(place).and_then(Option::as_ref).is_some_and(|hold| hold.slot.is_still_held())
    }
}

impl Hold {
    fn request(signal: Signal, thread: usize, kernel_id: i32) -> Option<Self> {
        let (index, slot) = SLOTS.iter().enumerate().find(|(_, slot)| slot.request(thread))?;
        let timer = CpuTimer::new(kernel_id, signal.0, Purpose::Hold(index).token());
        let hold = Self { slot, timer, thread, kernel_id };
        hold.timer.as_ref()?.fire_soon();
        Some(hold)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.timer = None;
        while !self.slot.release() {
            std::thread::yield_now();
        }
    }
}

fn on_signal(slot: usize, interrupted: &Interrupted) -> Option<()> {
    let (slot, thread) = (SLOTS.get(slot)?, Jvm::get()?.walker()?.vm_thread(interrupted.thread)?);
    let wait = |state: &Futex, held| wait_in_handler(thread, state, held, HOLD_TIMEOUT);
    slot.hold(interrupted.thread, interrupted.registers, wait)
}

/// Waits while `futex` has this value, but not for long, and not while the JVM is waiting for the thread.
pub fn wait_in_handler(thread: VmThread, futex: &Futex, value: u32, timeout: Duration) {
    let start = Instant::now();
    while futex.get() == value && !thread.is_awaited() && start.elapsed() < timeout {
        futex.wait(value, POLL_INTERVAL);
    }
}
