//! Reads a method's instructions, as far as is needed to see what it calls.

use crate::class_file::{Body, ClassFile, Target};
use stackglot_source_map::instruction_size;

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

/// The instructions in order. They stop short if the code is damaged.
pub(crate) fn steps<'a>(class: &ClassFile<'a>, body: &Body<'a>) -> impl Iterator<Item = Step<'a>> {
    let (code, mut offset) = (body.code, 0_usize);
    std::iter::from_fn(move || {
        let instruction = code.get(offset..)?.get(..instruction_size(code, offset)?)?;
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
    let constant = || u16::from_be_bytes([instruction[1], instruction[2]]);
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
