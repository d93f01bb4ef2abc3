//! HotSpot's machine code on aarch64.

mod interrupted;
mod machine;

pub(super) use interrupted::Aarch64;
pub(super) use machine::{Follow, PRESERVED};

use super::{Processor, SafeFetchCode};
use crate::memory::Memory;
use std::ops::Range;

/// The method that is being entered.
const METHOD_REGISTER: usize = 12;
const FP: usize = Processor::Aarch64.fp();
const LR: usize = 30;
const SP: usize = Processor::Aarch64.sp();

/// `add fp, sp, #80`, by which the interpreter points to a new frame.
const SET_FP: u32 = 0x9101_43fd;
/// `stp xzr, REGISTER, [sp, #64]`, by which it then stores the caller's stack pointer.
const STORE_SENDER_SP: u32 = 0xa904_03ff;
const SECOND_REGISTER: u32 = 31 << 10;
/// `ldp fp, lr, [sp], #16`
const LEAVE: u32 = 0xa8c1_7bfd;
const RET: u32 = 0xd65f_03c0;
const SVC: u32 = 0xd400_0001;
/// The most bytes from anywhere in a slow path to its jump back.
const MAX_SLOW_PATH: usize = 512;

pub(super) const SAFE_FETCH: SafeFetchCode = SafeFetchCode {
    // `ldr x0, [x0]; ret`, and where a fault goes on.
    linked: b"\x00\x00\x40\xb9\xc0\x03\x5f\xd6\xe0\x03\x01\xaa\xc0\x03\x5f\xd6\
              \x00\x00\x40\xf9\xc0\x03\x5f\xd6\xe0\x03\x01\xaa\xc0\x03\x5f\xd6",
    // `ldr x1, [x0]; mov x0, x1; ret`
    generated: b"\x01\x00\x40\xb9\xe0\x03\x01\xaa\xc0\x03\x5f\xd6\
                 \x01\x00\x40\xf9\xe0\x03\x01\xaa\xc0\x03\x5f\xd6",
    starts: [16, 12],
};

fn instructions(memory: &impl Memory, code: Range<usize>) -> impl Iterator<Item = (usize, u32)> {
    code.step_by(4).map_while(|at| Some((at, memory.read(at).ok()?)))
}

pub(super) fn framed_part(memory: &impl Memory, entry: Range<usize>) -> Range<usize> {
    let mut framing = instructions(memory, entry.clone()).skip_while(|(_, it)| *it != SET_FP);
    let last = framing.find(|(_, it)| it & !SECOND_REGISTER == STORE_SENDER_SP);
    last.map_or(entry.end, |(at, _)| at + 4)..entry.end
}

/// The targets within `earlier` of the next jumps after its end.
pub(super) fn jumps_back(
    memory: &impl Memory,
    earlier: Range<usize>,
) -> impl Iterator<Item = usize> {
    let targets = instructions(memory, earlier.end..earlier.end + MAX_SLOW_PATH)
        .filter_map(|(at, it)| machine::jump_target(at, it));
    targets.filter(move |target| earlier.contains(target))
}

pub(super) fn was_in_kernel(memory: &impl Memory, pc: usize) -> bool {
    // A call that will be restarted is the next instruction.
    [pc.wrapping_sub(4), pc].iter().any(|at| memory.read(*at) == Ok(SVC))
}

pub(super) fn accesses_memory(memory: &impl Memory, pc: usize) -> bool {
    /// `dc zva`, by which new pages are often first touched.
    const ZERO_BLOCK: u32 = 0xd50b_7420;
    memory.read(pc).is_ok_and(|it: u32| machine::is_load_or_store(it) || it & !31 == ZERO_BLOCK)
}
