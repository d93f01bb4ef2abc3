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
use super::rewrite::Refusal;
use stackglot_classfile::Editor;
use stackglot_classfile::opcode::*;
use stackglot_classfile::write::encode_table;

pub(super) const METHOD: &str = "fillInStackTrace";
/// Bytecode indices: where the call goes, and where `return this` starts.
const WALK: u8 = 14;
const END: u8 = 27;
/// The size of what is added.
const ADDED: u8 = 7;

/// Refuses a method of any other shape than the one above.
pub(super) fn add_hook(editor: &mut Editor<'_>) -> Result<(), Refusal> {
    const TO_WALK: u8 = WALK - 4;
    const TO_END: u8 = END - 11;
    let file = editor.class;
    let code = file.method(METHOD, "()Ljava/lang/Throwable;").and_then(|method| file.code(method));
    let code = code.filter(|code| {
        #[rustfmt::skip]
        let is_known = matches!(code.bytes, [
            ALOAD_0, GETFIELD, _, _, IFNONNULL, 0, TO_WALK,
            ALOAD_0, GETFIELD, _, _, IFNULL, 0, TO_END,
            ALOAD_0, ICONST_0, INVOKEVIRTUAL, _, _, POP,
            ALOAD_0, GETSTATIC, _, _, PUTFIELD, _, _,
            ALOAD_0, ARETURN,
        ]);
        is_known && code.handlers.is_empty() && code.stack_map.is_none_or(|it| it == stack_map(END))
    });
    let code = code.ok_or(Refusal::UnknownShape(METHOD))?;

    let fills = editor.pool.add_member(class::NAME, "fills", "(Ljava/lang/Object;)Z")?;
    let test = [with_operand(INVOKESTATIC, fills), with_operand(IFNE, (3 + END - WALK).into())];
    let moved = |bci: u16| if bci > WALK.into() { bci + u16::from(ADDED) } else { bci };
    let lines = Vec::from_iter(code.lines.iter().map(|&(start, line)| [moved(start), line]));
    let attributes = editor.pool.attributes([
        ("LineNumberTable", Some(encode_table(&lines)?)),
        // A JVM drops the stack maps of classes that it does not verify.
        ("StackMapTable", code.stack_map.map(|_| stack_map(END + ADDED).into())),
    ])?;
    Ok(editor.change(&code, |new| {
        let walk = usize::from(WALK);
        new.bytecodes[walk - 1] += ADDED;
        new.bytecodes.splice(walk..walk, [&[ALOAD_0], test.as_flattened()].concat());
        new.attributes = attributes;
    })?)
}

/// Two `same_frame`s, at the walk and at `end`.
fn stack_map(end: u8) -> [u8; 4] {
    [0, 2, WALK, end - WALK - 1]
}
