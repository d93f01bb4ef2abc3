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

use crate::jni::{Env, Local, jni};
use jvmti_bindings::sys::jni::{jmethodID, jvalue};
use ristretto_classfile::attributes::{Attribute, Instruction};
use ristretto_classfile::{ClassAccessFlags, ClassFile, JAVA_5, Method, MethodAccessFlags, Result};
use std::ptr::{null, null_mut};

/// C1 compiles a method after some 200 calls.
const CALLS: i32 = 512;

pub(super) struct CheckClass<'a> {
    class: Local<'a>,
    run: jmethodID,
}

impl<'a> CheckClass<'a> {
    pub(super) fn define(env: Env<'a>) -> Option<Self> {
        let bytes = class_file().ok()?;
        let (start, size) = (bytes.as_ptr().cast(), bytes.len() as i32);
        // SAFETY: the first call reads `size` bytes, and gives a new local reference to a class.
        unsafe {
            let class = env.own(jni!(env, DefineClass, null(), null_mut(), start, size));
            let class = env.check("define a class").ok().and(class)?;
            let (name, descriptor) = (c"run".as_ptr(), c"(I)V".as_ptr());
            let run = jni!(env, GetStaticMethodID, class.get().raw(), name, descriptor);
            env.check("find a method").ok().map(|()| Self { class, run })
        }
    }

    pub(super) fn run(&self, env: Env<'_>) -> Option<()> {
        let class = self.class.get().raw();
        // SAFETY: it is a static method of that class, which takes an `int`.
        unsafe { jni!(env, CallStaticVoidMethodA, class, self.run, &jvalue { i: CALLS }) };
        env.check("call a method").ok()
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
