//! Adds a call to the hook class at the end of a method.
//!
//! The call goes in just before the method's last instruction, which must be its only return. No
//! instruction moves, so every branch, stack map and debug table stays right. A method of any other
//! form is refused: a class that failed verification would break the application.

use super::{PointId, class};
use ristretto_classfile::attributes::{Attribute, Instruction};
use ristretto_classfile::{ClassFile, ConstantPool, MethodAccessFlags};

/// The JVM allows 65,535 bytes of code, and no instruction but a switch takes more than 6.
const MAX_INSTRUCTIONS: usize = 10_000;

pub(super) fn add_hook(
    file: &mut ClassFile<'_>,
    method_name: &str,
    point: PointId,
) -> Result<(), String> {
    let text = |error: ristretto_classfile::Error| error.to_string();
    let pool = &mut file.constant_pool;
    let hook_class = pool.add_class(class::NAME).map_err(text)?;
    let made =
        pool.add_method_ref(hook_class, class::MADE, class::MADE_DESCRIPTOR).map_err(text)?;

    let mut hooked = 0;
    for method in &mut file.methods {
        let skipped = MethodAccessFlags::STATIC | MethodAccessFlags::BRIDGE;
        if method.access_flags.intersects(skipped) || !is_text(pool, method.name_index, method_name)
        {
            continue;
        }
        for attribute in &mut method.attributes {
            let Attribute::Code { code, max_stack, .. } = attribute else { continue };
            if method_name == "<init>" && delegates(code, pool, file.this_class) {
                continue;
            }
            let last = code.pop().filter(|last| is_return(last) && can_append_to(code));
            let last = last.ok_or(format!("`{method_name}` does not end in its only return"))?;
            let point = Instruction::Sipush(point.0.cast_signed());
            code.extend([Instruction::Aload_0, point, Instruction::Invokestatic(made), last]);
            *max_stack = max_stack.saturating_add(2);
            hooked += 1;
        }
    }
    if hooked == 0 {
        return Err(format!("it has no instance method `{method_name}`"));
    }
    if !keeps_this_in_stack_maps(file, method_name) {
        return Err(format!("`{method_name}` gives up its `this`"));
    }
    Ok(())
}

fn is_text(pool: &ConstantPool<'_>, index: u16, text: &str) -> bool {
    pool.try_get_utf8(index).is_ok_and(|found| found.as_bytes() == text.as_bytes())
}

fn is_return(instruction: &Instruction) -> bool {
    use Instruction::*;
    matches!(instruction, Return | Areturn | Ireturn | Lreturn | Freturn | Dreturn)
}

/// Whether every normal exit passes the end, with `this` still in its slot.
fn can_append_to(code: &[Instruction]) -> bool {
    use Instruction::*;
    let overwrites_this = |instruction: &Instruction| {
        matches!(instruction, Astore_0 | Istore_0 | Lstore_0 | Fstore_0 | Dstore_0)
            || matches!(instruction, Astore(0) | Istore(0) | Lstore(0) | Fstore(0) | Dstore(0))
            || matches!(
                instruction,
                Astore_w(0) | Istore_w(0) | Lstore_w(0) | Fstore_w(0) | Dstore_w(0)
            )
    };
    code.len() < MAX_INSTRUCTIONS && !code.iter().any(|i| is_return(i) || overwrites_this(i))
}

/// An optimiser may leave a `this` that is no longer used out of a stack map.
fn keeps_this_in_stack_maps(file: &ClassFile<'_>, method_name: &str) -> bool {
    use ristretto_classfile::attributes::{StackFrame, VerificationType};
    let keeps_this = |frames: &[StackFrame]| {
        // A lower bound on the number of locals, which is all that a chop frame can be checked by.
        let mut locals = 1;
        frames.iter().all(|frame| {
            match frame {
                StackFrame::AppendFrame { locals: added, .. } => locals += added.len() as isize,
                StackFrame::ChopFrame { frame_type, .. } => {
                    locals -= 251 - isize::from(*frame_type)
                }
                StackFrame::FullFrame { locals: all, .. } => {
                    let has_this = all.first().is_some_and(|this| *this != VerificationType::Top);
                    locals = if has_this { all.len() as isize } else { 0 };
                }
                _ => {}
            }
            locals > 0
        })
    };
    let named =
        file.methods.iter().filter(|m| is_text(&file.constant_pool, m.name_index, method_name));
    named.flat_map(|method| &method.attributes).all(|attribute| match attribute {
        Attribute::Code { attributes, .. } => attributes.iter().all(|attribute| match attribute {
            Attribute::StackMapTable { frames, .. } => keeps_this(frames),
            _ => true,
        }),
        _ => true,
    })
}

/// Whether a constructor calls `this(...)`: it then calls more of its class's constructors than it
/// makes objects of that class.
fn delegates(code: &[Instruction], pool: &ConstantPool<'_>, this_class: u16) -> bool {
    let is_this =
        |class: u16| pool.try_get_class(class).ok() == pool.try_get_class(this_class).ok();
    let is_own_constructor = |method: u16| {
        pool.try_get_method_ref(method).is_ok_and(|(class, name_and_type)| {
            let name = pool.try_get_name_and_type(*name_and_type);
            is_this(*class) && name.is_ok_and(|(name, _)| is_text(pool, *name, "<init>"))
        })
    };
    let balance = code.iter().map(|instruction| match instruction {
        Instruction::Invokespecial(method) if is_own_constructor(*method) => 1,
        Instruction::New(class) if is_this(*class) => -1,
        _ => 0,
    });
    balance.sum::<i32>() > 0
}
