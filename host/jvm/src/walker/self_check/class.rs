//! A class whose calls give the self-check interpreted frames, and soon compiled and inlined ones.
//!
//! ```java
//! final class StackglotCheck {
//!     static void run(int calls) { do { outer(--calls); } while (calls > 0); }
//!     static void outer(int left) { inner(left); }
//!     static void inner(int left) { walk(left); }
//!     static native void walk(int left);
//! }
//! ```

use crate::jni::{Env, jvalue};
use stackglot_classfile::access::{FINAL, NATIVE, STATIC, SUPER};
use stackglot_classfile::opcode::*;
use stackglot_classfile::write::{ClassFile, Code, TooLarge};

/// C1 compiles a method after some 200 calls.
const CALLS: i32 = 512;

/// Defines the class, and gives a function that runs it and says whether that worked.
pub(super) fn define(env: Env<'_>) -> Option<impl Fn() -> bool> {
    let class = env.define_class(&class_file().ok()?).ok()?;
    let run = env.static_method_id(class.get(), c"run", c"(I)V").ok()?;
    // SAFETY: it is a static method of that class, which takes an `int`.
    Some(move || unsafe { env.invoke_static(class.get(), run, &[jvalue { i: CALLS }]) }.is_ok())
}

fn class_file() -> Result<Vec<u8>, TooLarge> {
    const NAME: &str = "java/lang/StackglotCheck";
    let mut class = ClassFile::new(FINAL | SUPER, NAME)?;
    for (name, callee) in [("run", "outer"), ("outer", "inner"), ("inner", "walk")] {
        let call = with_operand(INVOKESTATIC, class.pool.add_member(NAME, callee, "(I)V")?);
        let mut bytecodes = [&[ILOAD_0][..], &call].concat();
        if name == "run" {
            let repeat = with_operand(IFGT, (-8_i16).cast_unsigned());
            bytecodes = [&[IINC, 0, u8::MAX][..], &bytecodes, &[ILOAD_0], &repeat].concat();
        }
        bytecodes.push(RETURN);
        let code = Code { max_stack: 1, max_locals: 1, bytecodes, ..Code::default() };
        class.add(STATIC, name, "(I)V", Some(code))?;
    }
    class.add(STATIC | NATIVE, "walk", "(I)V", None)?;
    class.encode()
}
