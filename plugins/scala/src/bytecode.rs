//! Reads a method's instructions, as far as is needed to see what it calls.

use crate::class_file::{Body, ClassFile, Target};
use stackglot_sdk::classfile::opcode::*;
use stackglot_sdk::classfile::{Access, Instruction, instructions};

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
    instructions(body.code).map(|instruction| step(class, instruction).unwrap_or(Step::Other))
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

fn step<'a>(class: &ClassFile<'a>, instruction: Instruction) -> Option<Step<'a>> {
    match instruction.opcode {
        // `getstatic` is for the boxed unit.
        POP | POP2 | IRETURN..=RETURN | GETSTATIC | CHECKCAST => Some(Step::Adapt),
        INVOKEVIRTUAL..=INVOKEINTERFACE => {
            class.target(instruction.constant()?).map(|target| match target.class {
                b"scala/runtime/BoxesRunTime" => Step::Adapt,
                _ => Step::Call(target),
            })
        }
        INVOKEDYNAMIC => class.lambda(instruction.constant()?).map(Step::Lambda),
        _ => match instruction.access()? {
            Access::Load(slot) => Some(Step::Load(slot.into())),
            Access::Store(..) => None,
        },
    }
}
