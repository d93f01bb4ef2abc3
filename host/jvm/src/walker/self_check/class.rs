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

use crate::jni::{Env, JavaMethod, Local, jvalue};
use ristretto_classfile::attributes::{Attribute, Instruction};
use ristretto_classfile::{ClassAccessFlags, ClassFile, JAVA_5, Method, MethodAccessFlags, Result};

/// C1 compiles a method after some 200 calls.
const CALLS: i32 = 512;

pub(super) struct CheckClass<'a> {
    class: Local<'a>,
    run: JavaMethod,
}

impl<'a> CheckClass<'a> {
    pub(super) fn define(env: Env<'a>) -> Option<Self> {
        let class = env.define_class(&class_file().ok()?).ok()?;
        let run = env.static_method_id(class.get(), c"run", c"(I)V").ok()?;
        Some(Self { class, run })
    }

    pub(super) fn run(&self, env: Env<'_>) -> Option<()> {
        // SAFETY: it is a static method of that class, which takes an `int`.
        unsafe { env.invoke_static(self.class.get(), self.run, &[jvalue { i: CALLS }]) }
            .ok()
            .map(drop)
    }
}

fn class_file() -> Result<Vec<u8>> {
    use Instruction::*;
    // Java 5's format needs no stack maps.
    let mut class = ClassFile { version: JAVA_5, ..ClassFile::default() };
    let pool = &mut class.constant_pool;
    class.access_flags = ClassAccessFlags::FINAL | ClassAccessFlags::SUPER;
    class.this_class = pool.add_class("java/lang/StackglotCheck")?;
    class.super_class = pool.add_class("java/lang/Object")?;
    let mut call = |name| pool.add_method_ref(class.this_class, name, "(I)V").map(Invokestatic);
    let methods = [
        ("run", vec![Iinc(0, -1), Iload_0, call("outer")?, Iload_0, Ifgt(0), Return]),
        ("outer", vec![Iload_0, call("inner")?, Return]),
        ("inner", vec![Iload_0, call("walk")?, Return]),
        ("walk", Vec::new()),
    ];
    for (name, code) in methods {
        let mut method = Method {
            access_flags: MethodAccessFlags::STATIC,
            name_index: pool.add_utf8(name)?,
            descriptor_index: pool.add_utf8("(I)V")?,
            attributes: Vec::new(),
        };
        if code.is_empty() {
            method.access_flags |= MethodAccessFlags::NATIVE;
        } else {
            method.attributes.push(Attribute::Code {
                name_index: pool.add_utf8("Code")?,
                max_stack: 1,
                max_locals: 1,
                code,
                exception_table: Vec::new(),
                attributes: Vec::new(),
            });
        }
        class.methods.push(method);
    }
    let mut bytes = Vec::new();
    class.to_bytes(&mut bytes).map(|()| bytes)
}
