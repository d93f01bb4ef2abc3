//! All that depends on the processor. A [`Memory`] says which it has, so any machine can replay another's.

mod aarch64;
mod machine;
mod registers;
mod search;
mod x86_64;

pub(crate) use machine::{Machine, Run, Step};
pub use registers::Registers;

use crate::memory::Memory;
use std::ops::Range;

/// Where a call leaves its return address and the caller's frame pointer, in bytes below the caller's
/// stack pointer. An interpreted callee's frame pointer points to the second.
pub(crate) const RETURN_ADDRESS: usize = 8;
pub(crate) const LINK: usize = 16;
/// Slots of an interpreter frame, in bytes below its frame pointer.
pub(crate) const SENDER_SP: usize = 8;
pub(crate) const LAST_SP: usize = 16;
pub(crate) const METHOD: usize = 24;
/// The smallest that either processor has.
pub(crate) const PAGE_SIZE: usize = 4096;

/// A processor for which HotSpot generates code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Processor {
    /// Also called amd64.
    X86_64,
    /// Also called arm64.
    Aarch64,
}

/// The machine code of `SafeFetch32` and of `SafeFetchN`, which follows it.
pub struct SafeFetchCode {
    /// In the JVM's library.
    pub linked: &'static [u8],
    /// As stubs, in JDK 8, 11 and early updates of 17.
    pub generated: &'static [u8],
    /// Where `SafeFetchN` starts in each.
    pub starts: [usize; 2],
}

impl Processor {
    /// The one that this code runs on.
    #[cfg(target_arch = "aarch64")]
    pub const OWN: Self = Self::Aarch64;
    /// The one that this code runs on.
    #[cfg(target_arch = "x86_64")]
    pub const OWN: Self = Self::X86_64;

    const fn either(self, x86_64: usize, aarch64: usize) -> usize {
        match self {
            Self::X86_64 => x86_64,
            Self::Aarch64 => aarch64,
        }
    }

    /// Two more slots of an interpreter frame.
    pub(crate) const fn locals(self) -> usize {
        self.either(56, 64)
    }

    pub(crate) const fn bcp(self) -> usize {
        self.either(64, 72)
    }

    /// The slot of an entry frame that points to its `JavaCallWrapper`.
    pub(crate) const fn call_wrapper(self) -> usize {
        self.either(48, 64)
    }

    /// The places of the stack pointer and the frame pointer among the [`Registers`]. HotSpot's `VMReg` is
    /// twice that. The second is the one register in which C2 keeps a value across a call.
    pub(crate) const fn sp(self) -> usize {
        self.either(4, 31)
    }

    pub(crate) const fn fp(self) -> usize {
        self.either(5, 29)
    }

    /// The interpreter's bytecode pointer.
    const fn bcp_register(self) -> usize {
        self.either(13, 22)
    }

    /// How many of the registers are general ones.
    const fn general_registers(self) -> usize {
        self.either(16, 31)
    }

    /// By which the function is found, as HotSpot does not export it.
    pub const fn safe_fetch(self) -> SafeFetchCode {
        match self {
            Self::X86_64 => x86_64::SAFE_FETCH,
            Self::Aarch64 => aarch64::SAFE_FETCH,
        }
    }

    /// How far below the end of its frame a stub of this size has saved a general register: the stub of a
    /// safepoint's poll, or one of C1's. A small one saves none.
    pub(crate) fn saved_register(self, place: usize, is_poll: bool, size: usize) -> Option<usize> {
        let below_link = match self {
            // The poll's stub saves the flags first.
            Self::X86_64 if place < 16 => (if is_poll { 24 } else { 8 }) + place * 8,
            Self::Aarch64 if place < 30 => (30 - place) * 8,
            _ => return None,
        };
        (size > 256).then_some(LINK + below_link)
    }
}

/// The addresses of one of the interpreter's entries at which the frame pointer is that of its method's frame.
/// An intrinsic's entry has none, and gives the end for both bounds.
pub(crate) fn framed_part<M: Memory>(memory: &M, entry: Range<usize>) -> Range<usize> {
    match M::PROCESSOR {
        Processor::X86_64 => x86_64::framed_part(memory, entry),
        Processor::Aarch64 => aarch64::framed_part(memory, entry),
    }
}
