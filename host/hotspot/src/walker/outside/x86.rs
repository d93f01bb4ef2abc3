//! The few instruction patterns by which HotSpot's code builds a frame, removes it, and calls out.

use super::super::memory::{Memory, Stuck};
use std::ops::Range;

const PUSH_RBP: u8 = 0x55;
const POP_RBP: u8 = 0x5d;
const RET: u8 = 0xc3;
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
) -> Result<Framing, Stuck> {
    let (mut at, mut framing) = (entry, Framing::Bare);
    while at < pc && at < entry + MAX_PROLOGUE {
        let (length, subtracted) = match memory.read::<[u8; 7]>(at)? {
            [0x48, 0x83, 0xec, amount, ..] => (4, amount.into()),
            [0x48, 0x81, 0xec, a, b, c, d] => (7, u32::from_le_bytes([a, b, c, d]) as usize),
            // The write that checks for a stack overflow.
            [0x89, 0x84, 0x24, ..] => (7, 0),
            // A check that the class is initialised starts with its address.
            [0x49, 0xba, ..] => (10, 0),
            [0x0f, 0x84 | 0x85, ..] => (6, 0),
            [0xe9, ..] => (5, 0),
            [PUSH_RBP, ..] => {
                framing = if size == 16 { Framing::Whole } else { Framing::Linked };
                (1, 0)
            }
            _ => (1, 0),
        };
        match framing {
            Framing::Bare if subtracted == size - 8 => return Ok(Framing::Sized),
            Framing::Linked if subtracted == size - 16 => return Ok(Framing::Whole),
            Framing::Whole => break,
            _ => at += length,
        }
    }
    Ok(framing)
}

/// For an address past the prologue: `add rsp; pop rbp; cmp rsp, [poll]; ja; ret` removes the frame.
pub(super) fn in_body(memory: &impl Memory, pc: usize) -> Result<Framing, Stuck> {
    let ends_add = |end: usize| {
        let before = memory.read::<[u8; 7]>(end - 7)?;
        Ok(matches!(before, [.., 0x48, 0x83, 0xc4, _] | [0x48, 0x81, 0xc4, ..]))
    };
    let ends_poll = |end: usize| {
        let before = memory.read::<[u8; 7]>(end - 7)?;
        Ok::<_, Stuck>(matches!(before, [.., 0x49, 0x3b, 0x67, _] | [0x49, 0x3b, 0xa7, ..]))
    };
    Ok(match memory.read::<[u8; 3]>(pc)? {
        [POP_RBP, ..] if ends_add(pc)? || ends_poll_soon(memory, pc + 1)? => Framing::Linked,
        [RET, ..] | [0x49, 0x3b, 0x67 | 0xa7] => Framing::Bare,
        [0x0f, 0x87, _] if ends_poll(pc)? => Framing::Bare,
        _ if memory.read::<u8>(pc - 1)? == POP_RBP && ends_add(pc - 1)? => Framing::Bare,
        _ => Framing::Whole,
    })
}

fn ends_poll_soon(memory: &impl Memory, at: usize) -> Result<bool, Stuck> {
    Ok(matches!(memory.read::<[u8; 3]>(at)?, [0x49, 0x3b, 0x67 | 0xa7] | [RET, ..]))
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
pub(super) fn jumps_back(
    memory: &impl Memory,
    earlier: Range<usize>,
) -> impl Iterator<Item = usize> {
    (earlier.end..earlier.end + MAX_SLOW_PATH).filter_map(move |at| {
        let (length, distance) = match memory.read::<[u8; 6]>(at).ok()? {
            [0xe9, a, b, c, d, _] => (5, [a, b, c, d]),
            [0x0f, 0x80..=0x8f, distance @ ..] => (6, distance),
            _ => return None,
        };
        Some((at + length).wrapping_add_signed(i32::from_le_bytes(distance) as isize))
            .filter(|target| earlier.contains(target))
    })
}

/// A collector's barrier saves registers around its call. This is how many bytes of stack the code from
/// `pc` on gives back before it does anything else.
pub(super) fn saved_bytes(memory: &impl Memory, mut pc: usize) -> Result<usize, Stuck> {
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
    use super::super::super::memory::Probed;
    use super::Framing::*;
    use super::*;

    /// What `ask` says at the start of each instruction, and after the last.
    fn along(
        code: &[&[u8]],
        ask: impl Fn(&Probed<'_>, usize, usize) -> Result<Framing, Stuck>,
    ) -> Vec<Framing> {
        let bytes = [&[0x90; 16][..], &code.concat(), &[0x90; 16]].concat();
        let entry = bytes.as_ptr() as usize + 16;
        // SAFETY: nothing is trusted.
        let memory = unsafe { Probed::new(Default::default()) };
        (0..=code.len())
            .map(|count| ask(&memory, entry, entry + code[..count].concat().len()).unwrap())
            .collect()
    }

    #[test]
    fn a_prologue_builds_its_frame_step_by_step() {
        let ask = |memory: &Probed<'_>, entry, pc| in_prologue(memory, entry, pc, 0x30);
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
