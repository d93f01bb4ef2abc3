//! Tells the hook class when a thread is about to park on an object, and when it has woken.
//!
//! ```java
//! private static void setBlocker(Thread t, Object arg) {
//!     U.putReferenceOpaque(t, PARKBLOCKER, arg);
//!     StackglotHook.parks(t, arg);    // added
//! }
//! ```

use super::class;
use super::rewrite::Refusal;
use stackglot_classfile::opcode::*;
use stackglot_classfile::{Editor, instructions};

pub(super) const CLASS: &str = "java.util.concurrent.locks.LockSupport";
pub(super) const METHOD: &str = "setBlocker";

/// Refuses a method of any other shape than the one above.
pub(super) fn add_hook(editor: &mut Editor<'_>) -> Result<(), Refusal> {
    const SHAPE: [u8; 6] = [GETSTATIC, ALOAD_0, GETSTATIC, ALOAD_1, INVOKEVIRTUAL, RETURN];
    let (file, descriptor) = (editor.class, class::PARK_DESCRIPTOR);
    let code = file.method(METHOD, descriptor).and_then(|method| file.code(method));
    let code = code.filter(|code| instructions(code.bytes).map(|it| it.opcode).eq(SHAPE));
    let code = code.ok_or(Refusal::UnknownShape(METHOD))?;
    let call =
        with_operand(INVOKESTATIC, editor.pool.add_member(class::NAME, "parks", descriptor)?);
    let end = code.bytes.len() - 1;
    let added = [ALOAD_0, ALOAD_1].into_iter().chain(call);
    Ok(editor.change(&code, |code| drop(code.bytecodes.splice(end..end, added)))?)
}
