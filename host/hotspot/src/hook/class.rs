//! Builds the class that hooks call, so that building the agent needs no Java compiler.
//!
//! ```java
//! public final class StackglotHook {
//!     private static volatile boolean armed;
//!
//!     public static void made(Object it, int point) {
//!         if (armed && it instanceof Throwable) {
//!             try {
//!                 Class<?> type = it.getClass();
//!                 capture(it, type, type.getName().hashCode(), point, Thread.currentThread());
//!             } catch (VirtualMachineError noStackOrHeapLeft) {
//!             }
//!         }
//!     }
//!
//!     private static native void capture(Object it, Class<?> type, int hash, int point, Thread t);
//! }
//! ```

use ristretto_classfile::attributes::{Attribute, ExceptionTableEntry, Instruction};
use ristretto_classfile::{
    BaseType, ClassAccessFlags, ClassFile, ConstantPool, Field, FieldAccessFlags, FieldType,
    JAVA_5, Method, MethodAccessFlags, Result,
};
use std::ffi::CStr;

/// Every class loader delegates `java.*` to the JVM's own, so every class can call it.
pub(super) const NAME: &str = "java/lang/StackglotHook";
pub(super) const MADE: &str = "made";
pub(super) const MADE_DESCRIPTOR: &str = "(Ljava/lang/Object;I)V";
pub(super) const ARMED: &CStr = c"armed";
pub(super) const CAPTURE: &CStr = c"capture";
pub(super) const CAPTURE_DESCRIPTOR: &CStr =
    c"(Ljava/lang/Object;Ljava/lang/Class;IILjava/lang/Thread;)V";

pub(crate) fn empty_class(name: &str) -> Result<Vec<u8>> {
    to_bytes(&declare(name)?)
}

pub(super) fn hook_class() -> Result<Vec<u8>> {
    let mut class = declare(NAME)?;
    let pool = &mut class.constant_pool;
    class.fields.push(Field {
        access_flags: FieldAccessFlags::PRIVATE
            | FieldAccessFlags::STATIC
            | FieldAccessFlags::VOLATILE,
        name_index: pool.add_utf8(ARMED.to_string_lossy())?,
        descriptor_index: pool.add_utf8("Z")?,
        field_type: FieldType::Base(BaseType::Boolean),
        attributes: Vec::new(),
    });
    class.methods.push(Method {
        access_flags: MethodAccessFlags::PUBLIC | MethodAccessFlags::STATIC,
        name_index: pool.add_utf8(MADE)?,
        descriptor_index: pool.add_utf8(MADE_DESCRIPTOR)?,
        attributes: vec![made_code(pool, class.this_class)?],
    });
    class.methods.push(Method {
        access_flags: MethodAccessFlags::PRIVATE
            | MethodAccessFlags::STATIC
            | MethodAccessFlags::NATIVE,
        name_index: pool.add_utf8(CAPTURE.to_string_lossy())?,
        descriptor_index: pool.add_utf8(CAPTURE_DESCRIPTOR.to_string_lossy())?,
        attributes: Vec::new(),
    });
    to_bytes(&class)
}

fn made_code(pool: &mut ConstantPool<'_>, this: u16) -> Result<Attribute> {
    use Instruction::*;
    // Places count instructions, not bytes.
    const TRY: u16 = 5;
    const DONE: u16 = 14;
    const CATCH: u16 = 15;

    let mut method = |class: &str, name: &str, descriptor: &str| {
        let class = pool.add_class(class)?;
        pool.add_method_ref(class, name, descriptor)
    };
    let get_class = method("java/lang/Object", "getClass", "()Ljava/lang/Class;")?;
    let get_name = method("java/lang/Class", "getName", "()Ljava/lang/String;")?;
    let hash_code = method("java/lang/String", "hashCode", "()I")?;
    let current_thread = method("java/lang/Thread", "currentThread", "()Ljava/lang/Thread;")?;
    let capture = method(NAME, &CAPTURE.to_string_lossy(), &CAPTURE_DESCRIPTOR.to_string_lossy())?;
    let code = vec![
        Getstatic(pool.add_field_ref(this, &*ARMED.to_string_lossy(), "Z")?),
        Ifeq(DONE),
        Aload_0,
        Instanceof(pool.add_class("java/lang/Throwable")?),
        Ifeq(DONE),
        Aload_0,
        Aload_0,
        Invokevirtual(get_class),
        Dup,
        Invokevirtual(get_name),
        Invokevirtual(hash_code),
        Iload_1,
        Invokestatic(current_thread),
        Invokestatic(capture),
        Return,
        Pop,
        Return,
    ];
    let catch_type = pool.add_class("java/lang/VirtualMachineError")?;
    Ok(Attribute::Code {
        name_index: pool.add_utf8("Code")?,
        max_stack: 5,
        max_locals: 2,
        code,
        exception_table: vec![ExceptionTableEntry {
            range_pc: TRY..DONE,
            handler_pc: CATCH,
            catch_type,
        }],
        attributes: Vec::new(),
    })
}

/// Java 5's format needs no stack maps.
fn declare(name: &str) -> Result<ClassFile<'static>> {
    let mut constant_pool = ConstantPool::new();
    Ok(ClassFile {
        version: JAVA_5,
        access_flags: ClassAccessFlags::PUBLIC | ClassAccessFlags::FINAL | ClassAccessFlags::SUPER,
        this_class: constant_pool.add_class(name)?,
        super_class: constant_pool.add_class("java/lang/Object")?,
        constant_pool,
        ..ClassFile::default()
    })
}

pub(super) fn to_bytes(class: &ClassFile<'_>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    class.to_bytes(&mut bytes)?;
    Ok(bytes)
}
