//! Reads a method's instructions, as far as is needed to see what it calls.

use crate::class_file::{Body, ClassFile, Target, number};

/// What an instruction does.
pub(crate) enum Step<'a> {
    /// Loads this local variable.
    Load(usize),
    Call(Target<'a>),
    /// Makes a lambda with this body.
    Lambda(Target<'a>),
    /// Casts, boxes, unboxes, discards or returns a value.
    Adapt,
    Other,
}

const IINC: u8 = 0x84;
const TABLE_SWITCH: u8 = 0xAA;
const LOOKUP_SWITCH: u8 = 0xAB;
const WIDE: u8 = 0xC4;

/// The instructions in order. They stop short if the code is damaged.
pub(crate) fn steps<'a>(class: &ClassFile<'a>, body: &Body<'a>) -> impl Iterator<Item = Step<'a>> {
    let (code, mut offset) = (body.code, 0_usize);
    std::iter::from_fn(move || {
        let instruction = code.get(offset..)?.get(..size(code, offset)?)?;
        offset += instruction.len();
        Some(step(class, instruction).unwrap_or(Step::Other))
    })
}

/// The methods that this one calls.
pub(crate) fn calls<'a>(
    class: &ClassFile<'a>,
    body: &Body<'a>,
) -> impl Iterator<Item = Target<'a>> {
    steps(class, body).filter_map(|step| match step {
        Step::Call(target) => Some(target),
        _ => None,
    })
}

fn step<'a>(class: &ClassFile<'a>, instruction: &[u8]) -> Option<Step<'a>> {
    let constant = || number(&instruction[1..3]);
    match instruction[0] {
        0x15..=0x19 => Some(Step::Load(instruction[1].into())),
        load @ 0x1A..=0x2D => Some(Step::Load(usize::from(load - 0x1A) % 4)),
        // `pop`, the returns, `getstatic` for the boxed unit, and `checkcast`.
        0x57 | 0x58 | 0xAC..=0xB2 | 0xC0 => Some(Step::Adapt),
        0xB6..=0xB9 => class.target(constant()).map(|target| match target.class {
            b"scala/runtime/BoxesRunTime" => Step::Adapt,
            _ => Step::Call(target),
        }),
        0xBA => class.lambda(constant()).map(Step::Lambda),
        _ => None,
    }
}

fn size(code: &[u8], offset: usize) -> Option<usize> {
    // A switch's operands start at a multiple of four.
    let padded = 4 - offset % 4;
    let operand = |index: usize| {
        Some(i32::from_be_bytes(*code.get(offset + padded + 4 * index..)?.first_chunk()?))
    };
    let words = |count: i64| usize::try_from(count * 4).ok()?.checked_add(padded);
    match *code.get(offset)? {
        TABLE_SWITCH => words(4 + i64::from(operand(2)?) - i64::from(operand(1)?)),
        LOOKUP_SWITCH => words(2 + 2 * i64::from(operand(1)?)),
        WIDE => Some(if *code.get(offset + 1)? == IINC { 6 } else { 4 }),
        0x10 | 0x12 | 0x15..=0x19 | 0x36..=0x3A | 0xA9 | 0xBC => Some(2),
        0x11 | 0x13 | 0x14 | IINC | 0x99..=0xA8 | 0xB2..=0xB8 => Some(3),
        0xBB | 0xBD | 0xC0 | 0xC1 | 0xC6 | 0xC7 => Some(3),
        0xC5 => Some(4),
        0xB9 | 0xBA | 0xC8 | 0xC9 => Some(5),
        _ => Some(1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_is_as_long_as_its_padding_and_cases() {
        let switch = |start: &[u8], operands: &[i32]| {
            let operands = operands.iter().flat_map(|operand| operand.to_be_bytes());
            start.iter().copied().chain(operands).collect::<Vec<u8>>()
        };
        assert_eq!(size(&switch(&[0, TABLE_SWITCH, 0, 0], &[9, -1, 1]), 1), Some(3 + 12 + 12));
        assert_eq!(size(&switch(&[0, 0, 0, LOOKUP_SWITCH], &[9, 2]), 3), Some(1 + 8 + 16));
        assert_eq!(size(&switch(&[0, 0, 0, LOOKUP_SWITCH], &[9, -5]), 3), None);
        assert_eq!(size(&[TABLE_SWITCH, 0], 0), None);
    }
}
