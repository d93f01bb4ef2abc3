//! Lets the hook class take over `Throwable.fillInStackTrace`, just before the JVM's own walk.
//!
//! ```java
//! if (stackTrace != null || backtrace != null) {
//!     if (StackglotHook.fills(this)) return this;    // added
//!     fillInStackTrace(0);
//!     stackTrace = UNASSIGNED_STACK;
//! }
//! return this;
//! ```

use super::class;
use ristretto_classfile::ClassFile;
use ristretto_classfile::attributes::{Attribute, Instruction, StackFrame};

pub(super) const METHOD: &str = "fillInStackTrace";
/// Places count instructions: where the call goes, and where the method returns.
const WALK: u16 = 6;
const END: u16 = 13;
const ADDED: u16 = 3;

/// Refuses a method of any other shape than the one above.
pub(super) fn add_hook(file: &mut ClassFile<'_>) -> Result<(), String> {
    use Instruction::*;
    let text = |error: ristretto_classfile::Error| error.to_string();
    let pool = &mut file.constant_pool;
    let hook_class = pool.add_class(class::NAME).map_err(text)?;
    let fills =
        pool.add_method_ref(hook_class, class::FILLS, class::FILLS_DESCRIPTOR).map_err(text)?;

    let is_named =
        |index| pool.try_get_utf8(index).is_ok_and(|name| name.as_bytes() == METHOD.as_bytes());
    let named = file.methods.iter_mut().filter(|method| is_named(method.name_index));
    let body =
        named.flat_map(|method| &mut method.attributes).find_map(|attribute| match attribute {
            Attribute::Code { code, attributes, exception_table, .. }
                if exception_table.is_empty() =>
            {
                Some((code, attributes))
            }
            _ => None,
        });
    let unknown = || format!("`{METHOD}` is not as this agent knows it");
    let (code, attributes) = body.ok_or_else(unknown)?;
    let [
        Aload_0,
        Getfield(_),
        Ifnonnull(WALK),
        Aload_0,
        Getfield(_),
        Ifnull(skip @ END),
        walk @ ..,
        Aload_0,
        Areturn,
    ] = &mut code[..]
    else {
        return Err(unknown());
    };
    let [Aload_0, Iconst_0, Invokevirtual(_), Pop, Aload_0, Getstatic(_), Putfield(_)] = walk
    else {
        return Err(unknown());
    };
    *skip += ADDED;
    code.splice(
        usize::from(WALK)..usize::from(WALK),
        [Aload_0, Invokestatic(fills), Ifne(END + ADDED)],
    );

    attributes.retain(|attribute| {
        matches!(attribute, Attribute::StackMapTable { .. } | Attribute::LineNumberTable { .. })
    });
    for attribute in attributes {
        match attribute {
            Attribute::StackMapTable { frames, .. } => match &mut frames[..] {
                [StackFrame::SameFrame { .. }, StackFrame::SameFrame { frame_type }] => {
                    *frame_type += ADDED as u8
                }
                _ => return Err(unknown()),
            },
            Attribute::LineNumberTable { line_numbers, .. } => {
                let later = line_numbers.iter_mut().filter(|line| line.start_pc > WALK);
                later.for_each(|line| line.start_pc += ADDED);
            }
            _ => {}
        }
    }
    Ok(())
}
