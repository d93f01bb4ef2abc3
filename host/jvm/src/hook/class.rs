//! Builds the class that hooks call, so that building the agent needs no Java compiler.
//!
//! ```java
//! public final class StackglotHook {
//!     private static volatile boolean armed, tracing, parking;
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
//!     // The same, with `tracing`. Its result is that of `capture`, or false.
//!     public static boolean fills(Object it) { ... }
//!
//!     private static native boolean capture(Object it, Class<?> type, int hash, int point, Thread t);
//!
//!     // Calls the next if `parking`, and catches the same.
//!     public static void parks(Thread t, Object blocker) { ... }
//!
//!     private static native void parked(Thread t, Object blocker);
//! }
//! ```

use super::PointId;
use ristretto_classfile::attributes::{Attribute, ExceptionTableEntry, Instruction};
use ristretto_classfile::{
    BaseType, ClassAccessFlags, ClassFile, ConstantPool, Field, FieldAccessFlags, FieldType,
    JAVA_5, Method, MethodAccessFlags, Result,
};
use std::ffi::CStr;
use std::ops::Range;

/// Every class loader delegates `java.*` to the JVM's own, so every class can call it.
pub(super) const NAME: &str = "java/lang/StackglotHook";
pub(super) const MADE: &str = "made";
pub(super) const MADE_DESCRIPTOR: &str = "(Ljava/lang/Object;I)V";
pub(super) const FILLS: &str = "fills";
pub(super) const FILLS_DESCRIPTOR: &str = "(Ljava/lang/Object;)Z";
pub(super) const TRACING: &CStr = c"tracing";
pub(super) const ARMED: &CStr = c"armed";
pub(super) const PARKING: &CStr = c"parking";
pub(super) const PARKS: &str = "parks";
pub(super) const PARKED: &CStr = c"parked";
pub(super) const PARK_DESCRIPTOR: &CStr = c"(Ljava/lang/Thread;Ljava/lang/Object;)V";
pub(super) const CAPTURE: &CStr = c"capture";
pub(super) const CAPTURE_DESCRIPTOR: &CStr =
    c"(Ljava/lang/Object;Ljava/lang/Class;IILjava/lang/Thread;)Z";

pub(super) fn hook_class() -> Result<Vec<u8>> {
    let mut class = declare(NAME)?;
    let pool = &mut class.constant_pool;
    for (switch, name, descriptor) in [
        (ARMED, MADE, MADE_DESCRIPTOR),
        (TRACING, FILLS, FILLS_DESCRIPTOR),
        (PARKING, PARKS, &PARK_DESCRIPTOR.to_string_lossy()),
    ] {
        class.fields.push(Field {
            access_flags: FieldAccessFlags::PRIVATE
                | FieldAccessFlags::STATIC
                | FieldAccessFlags::VOLATILE,
            name_index: pool.add_utf8(switch.to_string_lossy())?,
            descriptor_index: pool.add_utf8("Z")?,
            field_type: FieldType::Base(BaseType::Boolean),
            attributes: Vec::new(),
        });
        class.methods.push(Method {
            access_flags: MethodAccessFlags::PUBLIC | MethodAccessFlags::STATIC,
            name_index: pool.add_utf8(name)?,
            descriptor_index: pool.add_utf8(descriptor)?,
            attributes: vec![match switch == PARKING {
                true => park_code(pool, class.this_class)?,
                false => hook_code(pool, class.this_class, switch)?,
            }],
        });
    }
    for (name, descriptor) in [(CAPTURE, CAPTURE_DESCRIPTOR), (PARKED, PARK_DESCRIPTOR)] {
        class.methods.push(Method {
            access_flags: MethodAccessFlags::PRIVATE
                | MethodAccessFlags::STATIC
                | MethodAccessFlags::NATIVE,
            name_index: pool.add_utf8(name.to_string_lossy())?,
            descriptor_index: pool.add_utf8(descriptor.to_string_lossy())?,
            attributes: Vec::new(),
        });
    }
    to_bytes(&class)
}

fn hook_code(pool: &mut ConstantPool<'_>, this: u16, switch: &CStr) -> Result<Attribute> {
    use Instruction::*;
    // Places count instructions, not bytes.
    const TRY: u16 = 5;
    const DONE: u16 = 14;
    const CATCH: u16 = 15;
    const SKIP: u16 = 16;

    let (point, leave) = match switch == TRACING {
        true => (Sipush(PointId::FILLING.0.cast_signed()), Ireturn),
        false => (Iload_1, Return),
    };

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
        Getstatic(pool.add_field_ref(this, &*switch.to_string_lossy(), "Z")?),
        Ifeq(SKIP),
        Aload_0,
        Instanceof(pool.add_class("java/lang/Throwable")?),
        Ifeq(SKIP),
        Aload_0,
        Aload_0,
        Invokevirtual(get_class),
        Dup,
        Invokevirtual(get_name),
        Invokevirtual(hash_code),
        point,
        Invokestatic(current_thread),
        Invokestatic(capture),
        leave.clone(),
        Pop,
        Iconst_0,
        leave,
    ];
    guarded(pool, code, TRY..DONE, CATCH)
}

fn park_code(pool: &mut ConstantPool<'_>, this: u16) -> Result<Attribute> {
    use Instruction::*;
    let switch = pool.add_field_ref(this, &*PARKING.to_string_lossy(), "Z")?;
    let parked =
        pool.add_method_ref(this, &*PARKED.to_string_lossy(), &*PARK_DESCRIPTOR.to_string_lossy())?;
    let code = vec![
        Getstatic(switch),
        Ifeq(5),
        Aload_0,
        Aload_1,
        Invokestatic(parked),
        Return,
        Pop,
        Return,
    ];
    guarded(pool, code, 2..5, 6)
}

/// Code that catches the lack of stack or heap.
fn guarded(
    pool: &mut ConstantPool<'_>,
    code: Vec<Instruction>,
    tried: Range<u16>,
    catch: u16,
) -> Result<Attribute> {
    let catch_type = pool.add_class("java/lang/VirtualMachineError")?;
    Ok(Attribute::Code {
        name_index: pool.add_utf8("Code")?,
        max_stack: 5,
        max_locals: 2,
        code,
        exception_table: vec![ExceptionTableEntry {
            range_pc: tried,
            handler_pc: catch,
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
