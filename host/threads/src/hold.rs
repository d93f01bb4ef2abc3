//! Stops a running thread inside the signal handler, where JVMTI cannot suspend it.
//!
//! The thread goes on by itself as soon as the JVM waits for it, or after a moment. So a reader that needs
//! a lock which the thread holds is only late, and finds that the hold has ended.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::limits::Limits;
use crate::signal::{Interrupted, ON_HOLD, Purpose, Signal};
use crate::system::{Futex, Timer};
use stackglot_jvm::{Env, Jvm, VmThread};
use stackglot_unwind::Registers;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

const MAX_HOLDS: usize = 64;
const HOLD_TIMEOUT: Duration = Duration::from_millis(100);
/// How often a held thread looks whether the JVM is waiting for it.
const POLL_INTERVAL: Duration = Duration::from_micros(250);

/// The steps of a slot. Whichever of the reader and the handler finishes last frees it.
const FREE: u32 = 0;
const CLAIMED: u32 = 1;
const REQUESTED: u32 = 2;
const ENTERING: u32 = 3;
const HELD: u32 = 4;
const RELEASED: u32 = 5;
const EXPIRED: u32 = 6;

struct Slot {
    step: Futex,
    thread: AtomicUsize,
    registers: [AtomicUsize; Registers::COUNT],
}

static SLOTS: [Slot; MAX_HOLDS] = [const {
    Slot {
        step: Futex::new(FREE),
        thread: AtomicUsize::new(0),
        registers: [const { AtomicUsize::new(0) }; _],
    }
}; MAX_HOLDS];

/// Makes holds, within the agent's share of timers.
pub(crate) struct Holder {
    signal: Signal,
    timers_left: usize,
}

/// A request that a thread stop when it has next used some CPU time. It goes on when this is dropped.
pub(crate) struct Hold {
    slot: &'static Slot,
    timer: Option<Timer>,
}

impl Holder {
    pub(crate) fn new(jvm: &'static Jvm, env: Env<'_>) -> Option<Self> {
        ON_HOLD.get_or_init(|| on_signal);
        Some(Self { signal: Signal::claim(jvm, env).ok()?, timers_left: Limits::read().timers(0) })
    }

    pub(crate) fn request(&mut self, thread: usize, kernel_id: i32) -> Option<Hold> {
        self.timers_left = self.timers_left.checked_sub(1)?;
        let (index, slot) =
            SLOTS.iter().enumerate().find(|(_, slot)| slot.step.change(FREE, CLAIMED))?;
        slot.thread.store(thread, Ordering::Relaxed);
        slot.step.set(REQUESTED);
        let hold = Hold {
            slot,
            timer: Timer::new(kernel_id, self.signal.0, Purpose::Hold(index).token()),
        };
        hold.timer.as_ref()?.fire_soon();
        Some(hold)
    }
}

impl Hold {
    /// Whether the thread has yet to get its signal.
    pub(crate) fn is_pending(&self) -> bool {
        matches!(self.slot.step.get(), REQUESTED | ENTERING)
    }

    /// Where the thread has stopped, for as long as it stays there.
    pub(crate) fn registers(&self) -> Option<Registers> {
        (self.slot.step.get() == HELD).then_some(())?;
        let words = self.slot.registers.each_ref().map(|register| register.load(Ordering::Relaxed));
        Some(Registers::of_words(words))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.timer = None;
        let step = &self.slot.step;
        while !(step.change(REQUESTED, FREE)
            || step.change(HELD, RELEASED)
            || step.change(EXPIRED, FREE))
        {
            std::thread::yield_now();
        }
    }
}

fn on_signal(slot: usize, interrupted: Interrupted) -> Option<()> {
    let (slot, thread) = (SLOTS.get(slot)?, Jvm::get()?.walker()?.vm_thread(interrupted.thread)?);
    slot.step.change(REQUESTED, ENTERING).then_some(())?;
    // The signal may be that of an earlier request.
    if slot.thread.load(Ordering::Relaxed) != interrupted.thread {
        slot.step.set(REQUESTED);
        return None;
    }
    for (register, value) in slot.registers.iter().zip(interrupted.registers.words()) {
        register.store(value, Ordering::Relaxed);
    }
    slot.step.set(HELD);
    stand_still(thread, &slot.step, HELD, HOLD_TIMEOUT);
    (!slot.step.change(HELD, EXPIRED)).then(|| slot.step.set(FREE))
}

/// Waits while `gate` has this value, but not for long, and not while the JVM is waiting for the thread.
pub fn stand_still(thread: VmThread, gate: &Futex, value: u32, timeout: Duration) {
    let start = Instant::now();
    while gate.get() == value && !thread.is_awaited() && start.elapsed() < timeout {
        gate.wait(value, POLL_INTERVAL);
    }
}
