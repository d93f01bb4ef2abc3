//! The few instruction patterns by which HotSpot's code builds a frame, removes it, and calls out.

use crate::memory::Memory;
use stackglot_model::WalkEnd;
use std::ops::Range;

const PUSH_RBP: u8 = 0x55;
const POP_RBP: u8 = 0x5d;
const RET: u8 = 0xc3;
const JUMP: u8 = 0xe9;
/// No prologue reaches further than this before its frame has its size.
const MAX_PROLOGUE: usize = 96;
/// The most instructions between a leaf call and the jump back from its out-of-line code.
const MAX_RESTORES: usize = 80;
/// The most bytes from anywhere in such code to that jump.
const MAX_SLOW_PATH: usize = 768;

/// How much of a compiled method's frame exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Framing {
    /// The return address is at the top of the stack.
    Bare,
    /// The caller's frame pointer is, and then the return address.
    Linked,
    /// All of it, but the caller's frame pointer may be only in its register.
    Sized,
    Whole,
}

/// For an address between a method's entry and the end of its prologue. `size` is the frame's.
pub(super) fn in_prologue(
    memory: &impl Memory,
    entry: usize,
    pc: usize,
    size: usize,
) -> Result<Framing, WalkEnd> {
    let (mut at, mut framing) = (entry, Framing::Bare);
    while at < pc && at - entry < MAX_PROLOGUE {
        let (length, subtracted) = match memory.read::<[u8; 7]>(at)? {
            [0x48, 0x83, 0xec, amount, ..] => (4, amount.into()),
            [0x48, 0x81, 0xec, a, b, c, d] => (7, u32::from_le_bytes([a, b, c, d]) as usize),
            // The write that checks for a stack overflow.
            [0x89, 0x84, 0x24, ..] => (7, 0),
            // A check that the class is initialised starts with its address.
            [0x49, 0xba, ..] => (10, 0),
            [0x0f, 0x84 | 0x85, ..] => (6, 0),
            [JUMP, ..] => (5, 0),
            [PUSH_RBP, ..] => {
                framing = if size == 16 { Framing::Whole } else { Framing::Linked };
                (1, 0)
            }
            _ => (1, 0),
        };
        match framing {
            Framing::Bare if subtracted + 8 == size => return Ok(Framing::Sized),
            Framing::Linked if subtracted + 16 == size => return Ok(Framing::Whole),
            Framing::Whole => break,
            _ => at += length,
        }
    }
    Ok(framing)
}

/// For an address past the prologue: `add rsp; pop rbp; cmp rsp, [poll]; ja; ret` removes the frame.
pub(super) fn in_body(memory: &impl Memory, pc: usize) -> Result<Framing, WalkEnd> {
    let ends_add = |end: usize| {
        let before = memory.read::<[u8; 7]>(end - 7)?;
        Ok(matches!(before, [.., 0x48, 0x83, 0xc4, _] | [0x48, 0x81, 0xc4, ..]))
    };
    let ends_poll = |end: usize| {
        let before = memory.read::<[u8; 7]>(end - 7)?;
        Ok::<_, WalkEnd>(matches!(before, [.., 0x49, 0x3b, 0x67, _] | [0x49, 0x3b, 0xa7, ..]))
    };
    Ok(match memory.read::<[u8; 3]>(pc)? {
        [POP_RBP, ..] if ends_add(pc)? || ends_poll_soon(memory, pc + 1)? => Framing::Linked,
        [RET, ..] | [0x49, 0x3b, 0x67 | 0xa7] => Framing::Bare,
        // Before 16 the poll is `test eax, [r10]`.
        [0x41, 0x85, 0x02] if memory.read::<u8>(pc + 3)? == RET => Framing::Bare,
        [0x0f, 0x87, _] if ends_poll(pc)? => Framing::Bare,
        _ if memory.read::<u8>(pc - 1)? == POP_RBP && ends_add(pc - 1)? => Framing::Bare,
        _ if is_after_return_poll(memory, pc) => Framing::Bare,
        _ => Framing::Whole,
    })
}

fn ends_poll_soon(memory: &impl Memory, at: usize) -> Result<bool, WalkEnd> {
    Ok(matches!(memory.read::<[u8; 3]>(at)?, [0x49, 0x3b, 0x67 | 0xa7] | [RET, ..]))
}

/// Where that `ja` leads: `mov r10, POLL; mov [r15 + offset], r10; jmp`. The first may be a `lea`.
fn is_after_return_poll(memory: &impl Memory, pc: usize) -> bool {
    [pc, pc - 7, pc + 7, pc + 10].into_iter().any(|store| {
        let Ok([0x4d, 0x89, 0x97, .., JUMP]) = memory.read::<[u8; 8]>(store) else { return false };
        let poll = match memory.read::<[u8; 10]>(store - 10) {
            Ok([.., 0x4c, 0x8d, 0x15, a, b, c, d]) if pc + 7 >= store => {
                store.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]) as isize)
            }
            Ok([0x49, 0xba, address @ ..]) => usize::from_le_bytes(address),
            _ => return false,
        };
        ends_poll_soon(memory, poll) == Ok(true)
    })
}

/// The method of a `mov rbx, METHOD; jmp` that starts here, by which compiled code calls an interpreted one.
pub(super) fn call_stubs_method(memory: &impl Memory, at: usize) -> Option<usize> {
    let Ok([0x48, 0xbb, method @ .., JUMP]) = memory.read::<[u8; 11]>(at) else { return None };
    Some(usize::from_le_bytes(method))
}

pub(super) fn is_in_call_stub(memory: &impl Memory, pc: usize) -> bool {
    [pc, pc - 10].into_iter().any(|at| call_stubs_method(memory, at).is_some())
}

/// Whether this is the `jmp` through a register by which a stub leaves, having popped its return address.
pub(super) fn jumps_after_pop(memory: &impl Memory, pc: usize) -> bool {
    matches!(memory.read::<[u8; 3]>(pc.wrapping_sub(1)), Ok([0x58..=0x5f, 0xff, 0xe0..=0xe7]))
}

/// What comes before a return address in `rax` is put back on the stack.
#[derive(Clone, Copy)]
pub(super) enum Stacking {
    /// `rsp` is the caller's, and is yet to be saved in `r13`.
    SavesSp,
    /// At most, `rsp` moves.
    Moves,
}

/// For an address in `mov r13, rsp; sub rsp; and rsp; push rax`, where all but the last may be missing.
pub(super) fn before_stacking_rax(memory: &impl Memory, mut pc: usize) -> Option<Stacking> {
    let mut stacking = Stacking::Moves;
    for _ in 0..4 {
        pc += match memory.read::<[u8; 4]>(pc).ok()? {
            [0x50, ..] | [0x48, 0x89, 0x04, 0x24] => return Some(stacking),
            [0x4c, 0x8b, 0xec, _] => {
                stacking = Stacking::SavesSp;
                3
            }
            [0x48, 0x83, 0xec | 0xe4, _] => 4,
            [0x48, 0x81, 0xec, _] => 7,
            _ => return None,
        };
    }
    None
}

/// Where the call that returns to this address went, if it names its target.
pub(super) fn call_target(memory: &impl Memory, return_address: usize) -> Option<usize> {
    match memory.read::<[u8; 13]>(return_address.checked_sub(13)?).ok()? {
        [0x49, 0xba, target @ .., 0x41, 0xff, 0xd2] => Some(usize::from_le_bytes(target)),
        [_, 0x48, 0xb8, target @ .., 0xff, 0xd0] => Some(usize::from_le_bytes(target)),
        [.., 0xe8, a, b, c, d] => {
            Some(return_address.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]) as isize))
        }
        _ => None,
    }
}

/// The targets within `earlier` of the next jumps after its end.
pub(in crate::arch) fn jumps_back(
    memory: &impl Memory,
    earlier: Range<usize>,
) -> impl Iterator<Item = usize> {
    (earlier.end..earlier.end + MAX_SLOW_PATH).filter_map(move |at| {
        let (length, distance) = match memory.read::<[u8; 6]>(at).ok()? {
            [JUMP, a, b, c, d, _] => (5, [a, b, c, d]),
            [0x0f, 0x80..=0x8f, distance @ ..] => (6, distance),
            _ => return None,
        };
        Some((at + length).wrapping_add_signed(i32::from_le_bytes(distance) as isize))
            .filter(|target| earlier.contains(target))
    })
}

/// A collector's barrier saves registers around its call. This is how many bytes of stack the code from
/// `pc` on gives back before it does anything else.
pub(super) fn saved_bytes(memory: &impl Memory, mut pc: usize) -> Result<usize, WalkEnd> {
    let mut bytes = 0;
    // The length of an operand `[rsp + offset]`.
    let on_stack = |mode: u8| match mode & 0xc7 {
        0x04 => Some(2),
        0x44 => Some(3),
        0x84 => Some(6),
        _ => None,
    };
    for _ in 0..MAX_RESTORES {
        let (length, freed) = match memory.read::<[u8; 8]>(pc)? {
            // The method's own epilogue does not count.
            [0x48, 0x83, 0xc4, _, POP_RBP, ..] | [0x48, 0x81, 0xc4, _, _, _, _, POP_RBP] => break,
            [0x48, 0x83, 0xc4, amount, ..] => (4, amount.into()),
            [0x48, 0x81, 0xc4, a, b, c, d, _] => (7, u32::from_le_bytes([a, b, c, d]) as usize),
            [0x58..=0x5f, ..] => (1, 8),
            [0x41, 0x58..=0x5f, ..] => (2, 8),
            [0x48 | 0x49 | 0x4c | 0x4d, 0x8b, 0xc0..=0xff, ..] | [0xc5, 0xf8, 0x77, ..] => (3, 0),
            [0x0f, 0x1f, 0x84, ..] => (8, 0),
            [0x48 | 0x4c, 0x8b, mode, 0x24, ..] if let Some(operand) = on_stack(mode) => {
                (2 + operand, 0)
            }
            [0xc5, _, _, mode, 0x24, ..] if let Some(operand) = on_stack(mode) => (3 + operand, 0),
            [0xc4, _, _, _, mode, 0x24, ..] if let Some(operand) = on_stack(mode) => {
                (4 + operand, 0)
            }
            [0x62, _, _, _, _, mode, 0x24, _] if let Some(operand) = on_stack(mode) => {
                (5 + operand, 0)
            }
            _ => break,
        };
        (pc, bytes) = (pc + length, bytes + freed);
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::Framing::*;
    use super::*;
    use crate::memory::tests::Bytes;

    /// What `ask` says at the start of each instruction, and after the last.
    fn along(
        code: &[&[u8]],
        ask: impl Fn(&Bytes, usize, usize) -> Result<Framing, WalkEnd>,
    ) -> Vec<Framing> {
        let (memory, entry) = (Bytes([&[0x90; 32][..], &code.concat(), &[0x90; 32]].concat()), 32);
        (0..=code.len())
            .map(|count| ask(&memory, entry, entry + code[..count].concat().len()).unwrap())
            .collect()
    }

    #[test]
    fn a_prologue_builds_its_frame_step_by_step() {
        let ask = |memory: &Bytes, entry, pc| in_prologue(memory, entry, pc, 0x30);
        let checked: [&[u8]; _] =
            [&[0x89, 0x84, 0x24, 0, 0x55, 0xfe, 0xff], &[PUSH_RBP], &[0x48, 0x83, 0xec, 0x20]];
        assert_eq!(along(&checked, ask), [Bare, Bare, Linked, Whole]);
        let leaf: [&[u8]; _] =
            [&[0x48, 0x81, 0xec, 0x28, 0, 0, 0], &[0x48, 0x89, 0x6c, 0x24, 0x20]];
        assert_eq!(along(&leaf, ask), [Bare, Sized, Sized]);
    }

    #[test]
    fn an_epilogue_removes_it() {
        let code: [&[u8]; _] = [
            &[0x48, 0x83, 0xc4, 0x20],
            &[POP_RBP],
            &[0x49, 0x3b, 0x67, 0x28],
            &[0x0f, 0x87, 1, 0, 0, 0],
            &[RET],
        ];
        assert_eq!(
            along(&code, |memory, _, pc| in_body(memory, pc)),
            [Whole, Linked, Bare, Bare, Bare, Whole]
        );
    }
}
