//! What a reader and a held thread's signal handler tell each other.

use crate::os::Futex;
use stackglot_unwind::Registers;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

/// The states of a slot. Whichever of the reader and the handler finishes last frees it.
const FREE: u32 = 0;
const CLAIMED: u32 = 1;
const REQUESTED: u32 = 2;
const ENTERING: u32 = 3;
const HELD: u32 = 4;
const RELEASED: u32 = 5;
const EXPIRED: u32 = 6;

#[derive(bytemuck::Zeroable)]
pub(super) struct Slot {
    state: Futex,
    thread: AtomicUsize,
    registers: [AtomicU64; Registers::COUNT],
}

impl Slot {
    /// Takes it for the thread with this `JavaThread`, and says whether it was free.
    pub(super) fn request(&self, thread: usize) -> bool {
        let is_free = self.state.compare_and_set(FREE, CLAIMED);
        if is_free {
            self.thread.store(thread, Ordering::Relaxed);
            self.state.set(REQUESTED);
        }
        is_free
    }

    /// Whether the thread has yet to get its signal.
    pub(super) fn is_pending(&self) -> bool {
        matches!(self.state.get(), REQUESTED | ENTERING)
    }

    /// Where the thread has stopped, for as long as it stays there.
    pub(super) fn registers(&self) -> Option<Registers> {
        (self.state.get() == HELD).then_some(())?;
        Some(Registers(self.registers.each_ref().map(|it| it.load(Ordering::Relaxed))))
    }

    pub(super) fn is_still_held(&self) -> bool {
        self.state.is_still(HELD)
    }

    /// Lets the thread go on. It fails while a handler is filling the slot.
    pub(super) fn release(&self) -> bool {
        self.state.compare_and_set(REQUESTED, FREE)
            || self.state.compare_and_set(HELD, RELEASED)
            || self.state.compare_and_set(EXPIRED, FREE)
    }

    /// The handler's part. `wait` returns when the futex has lost that value, or sooner.
    pub(super) fn hold(
        &self,
        thread: usize,
        registers: Registers,
        wait: impl FnOnce(&Futex, u32),
    ) -> Option<()> {
        self.state.compare_and_set(REQUESTED, ENTERING).then_some(())?;
        // The signal may be that of an earlier request.
        if self.thread.load(Ordering::Relaxed) != thread {
            self.state.set(REQUESTED);
            return None;
        }
        for (register, value) in self.registers.iter().zip(registers.0) {
            register.store(value, Ordering::Relaxed);
        }
        self.state.set(HELD);
        wait(&self.state, HELD);
        (!self.state.compare_and_set(HELD, EXPIRED)).then(|| self.state.set(FREE))
    }
}
