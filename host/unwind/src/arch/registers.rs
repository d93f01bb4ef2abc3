//! The registers of a thread that a signal has stopped.

use super::{Processor, aarch64, x86_64};
use crate::memory::Memory;

/// The places of the flags and the program counter. Before those are the general registers by their numbers and,
/// on x86-64, the low words of the vector registers, where its compilers keep spilled integers and references.
pub(super) const FLAGS: usize = 32;
const PC: usize = 33;

/// Every register that can hold a variable, or tell where a thread is.
#[derive(Clone, Copy, Debug)]
pub struct Registers(pub [u64; Self::COUNT]);

impl Registers {
    /// How many words they are.
    pub const COUNT: usize = PC + 1;

    /// Those of the code that a signal has interrupted. `vectors` is what its context points to.
    #[cfg(target_arch = "x86_64")]
    pub fn of_signal(context: &libc::ucontext_t, vectors: Option<&libc::_libc_fpstate>) -> Self {
        use libc::*;
        let order = [
            REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9,
            REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
        ];
        let general = |index: &c_int| {
            context.uc_mcontext.gregs.get(*index as usize).map_or(0, |it| it.cast_unsigned())
        };
        let low = |index: usize| match vectors.and_then(|it| it._xmm.get(index)) {
            Some(&_libc_xmmreg { element: [low, high, ..] }) => {
                u64::from(high) << 32 | u64::from(low)
            }
            None => 0,
        };
        Self(std::array::from_fn(|place| match order.get(place) {
            Some(index) => general(index),
            None if place == FLAGS => general(&REG_EFL),
            None if place == PC => general(&REG_RIP),
            None => low(place - order.len()),
        }))
    }

    /// Those of the code that a signal has interrupted.
    #[cfg(target_arch = "aarch64")]
    pub fn of_signal(context: &libc::ucontext_t) -> Self {
        let libc::mcontext_t { regs, sp, pc, pstate, .. } = &context.uc_mcontext;
        Self(std::array::from_fn(|place| match regs.get(place) {
            Some(value) => *value,
            None if place == FLAGS => *pstate,
            None if place == PC => *pc,
            None => *sp,
        }))
    }

    #[inline]
    pub(super) fn get(&self, place: usize) -> usize {
        self.0.get(place).map_or(0, |it| *it as usize)
    }

    #[inline]
    pub(super) fn pc(&self) -> usize {
        self.get(PC)
    }

    /// Whether the thread has just left a system call.
    pub fn was_in_kernel<M: Memory>(&self, memory: &M) -> bool {
        match M::PROCESSOR {
            Processor::X86_64 => x86_64::was_in_kernel(self),
            Processor::Aarch64 => aarch64::was_in_kernel(memory, self.pc()),
        }
    }

    /// Whether it may have just been in the kernel for a page fault.
    pub fn may_have_faulted<M: Memory>(&self, memory: &M) -> bool {
        match M::PROCESSOR {
            Processor::X86_64 => x86_64::is_resumed(self),
            Processor::Aarch64 => aarch64::accesses_memory(memory, self.pc()),
        }
    }
}
