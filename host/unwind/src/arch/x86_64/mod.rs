//! HotSpot's machine code on x86-64.

mod calls;
mod instructions;
mod interrupted;
mod machine;

pub(super) use instructions::jumps_back;
pub(super) use interrupted::X86_64;
pub(super) use machine::PRESERVED;

use super::registers::FLAGS;
use super::{Registers, SafeFetchCode};
use crate::memory::Memory;
use std::ops::Range;

const RAX: usize = 0;
const RCX: usize = 1;
const RBX: usize = 3;
const R13: usize = 13;

/// `push rax; push rbp; mov rbp, rsp`, with which the interpreter starts a frame.
const FRAME_START: [u8; 5] = [0x50, 0x55, 0x48, 0x8b, 0xec];
/// `mov r11, [rbp - 8]; leave`, with which it ends a native method's frame.
const NATIVE_FRAME_END: [u8; 5] = [0x4c, 0x8b, 0x5d, 0xf8, 0xc9];

pub(super) const SAFE_FETCH: SafeFetchCode = SafeFetchCode {
    // `mov rax, [rdi]; ret`, and where a fault goes on.
    linked: b"\x8b\x07\xc3\x89\xf0\xc3\x48\x8b\x07\xc3\x48\x89\xf0\xc3",
    // `mov rsi, [rdi]; mov rax, rsi; ret`
    generated: b"\x8b\x37\x48\x8b\xc6\xc3\x48\x8b\x37\x48\x8b\xc6\xc3",
    starts: [6, 6],
};

pub(super) fn framed_part(memory: &impl Memory, entry: Range<usize>) -> Range<usize> {
    let [from, to] = [FRAME_START, NATIVE_FRAME_END].map(|code| {
        let mut here = entry.clone().map_while(|at| memory.read(at).ok());
        here.position(|bytes: [u8; _]| bytes == code)
            .map_or(entry.end, |at| entry.start + at + code.len())
    });
    from..to
}

pub(super) fn was_in_kernel(registers: &Registers) -> bool {
    // `syscall` leaves its return address there. A call that will be restarted is two bytes back.
    matches!(registers.get(RCX).wrapping_sub(registers.pc()), 0 | 2)
}

/// Whether the interrupted instruction is to be run again: after a page fault, or in the middle of a `rep`.
pub(super) fn is_resumed(registers: &Registers) -> bool {
    const RESUME_FLAG: usize = 1 << 16;
    registers.get(FLAGS) & RESUME_FLAG != 0
}
