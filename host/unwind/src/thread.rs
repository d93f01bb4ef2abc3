//! The state of a thread, as its `JavaThread` has it.

use crate::memory::{Memory, Word};
use crate::release::{DISARMED, ThreadLayout};
use stackglot_model::WalkEnd;
use std::sync::atomic::{Ordering, fence};

/// A `JavaThread`, which may have been freed.
#[derive(Clone, Copy)]
pub struct VmThread<'a, M> {
    /// Where it is.
    pub address: usize,
    pub(crate) layout: &'a ThreadLayout,
    /// What it is read through.
    pub memory: M,
}

impl<'a, M: Memory + Copy> VmThread<'a, M> {
    /// Nothing is read yet.
    pub fn new(memory: M, layout: &'a ThreadLayout, address: usize) -> Self {
        Self { address, layout, memory }
    }

    pub(crate) fn field<T: Word>(self, offset: usize) -> Result<T, WalkEnd> {
        self.memory.field(self.address, offset)
    }

    /// Its low bit is set while the JVM wants something of the thread. The rest is a concurrent collector's
    /// watermark: the frames below that address are up to date.
    pub fn poll_word(self) -> Option<usize> {
        self.layout.read_poll_word(&self.memory, self.address, self.layout.poll_word?)
    }

    /// The kernel's id for it.
    pub fn kernel_id(self) -> Option<i32> {
        self.memory.field(self.field(self.layout.os_thread).ok()?, self.layout.kernel_id).ok()
    }

    /// `None` if it is suspended, and that does not show there.
    #[inline]
    fn state(self) -> Option<u32> {
        let is_set = |(flags, bit)| self.field::<u32>(flags).is_ok_and(|it| it & bit != 0);
        self.field(self.layout.state).ok().filter(|_| !self.layout.suspended.is_some_and(is_set))
    }

    /// Whether it is running Java code.
    pub fn is_in_java(self) -> bool {
        self.state() == Some(self.layout.in_java)
    }

    /// Whether it is running the JVM's own code.
    pub fn is_in_vm(self) -> bool {
        self.state() == Some(self.layout.in_vm)
    }

    pub(crate) fn is_deoptimising(self) -> Result<bool, WalkEnd> {
        Ok(self.field::<usize>(self.layout.vframe_array)? != 0)
    }

    /// Whether a safepoint or a handshake may be waiting for it.
    pub fn is_awaited(self) -> bool {
        self.state().is_some_and(|it| [self.layout.in_java, self.layout.in_vm].contains(&it))
            && self.poll_word().is_none_or(|word| word & 1 == 1)
    }

    /// Whether no safepoint can pass before it goes on.
    pub fn is_still(self) -> bool {
        // A thread says that it is in the VM just before it finds that a safepoint is under way.
        let Some(state) = self.state() else { return false };
        let is_disarmed = || {
            // A signal can come between its store of the state and the fence that follows that.
            fence(Ordering::SeqCst);
            self.poll_word() == Some(DISARMED)
        };
        state == self.layout.in_java || state == self.layout.in_vm && is_disarmed()
    }

    /// The address of the handle of its `Thread`.
    pub fn handle(self) -> Option<usize> {
        if self.layout.is_before_watermarks {
            return Some(self.address + self.layout.object);
        }
        self.field(self.layout.object).ok().filter(|handle| *handle != 0)
    }
}
