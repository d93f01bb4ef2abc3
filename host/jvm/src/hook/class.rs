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

use super::HookId;
use stackglot_classfile::access::{FINAL, NATIVE, PRIVATE, PUBLIC, STATIC, SUPER, VOLATILE};
use stackglot_classfile::opcode::*;
use stackglot_classfile::write::{ClassFile, Code, ConstantPool, TooLarge};
use std::ffi::CStr;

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

pub(super) fn hook_class() -> Result<Vec<u8>, TooLarge> {
    let mut class = ClassFile::new(PUBLIC | FINAL | SUPER, NAME)?;
    let (pool, park_descriptor) = (&mut class.pool, &*PARK_DESCRIPTOR.to_string_lossy());
    let filling = with_operand(SIPUSH, HookId::FILL_IN_STACK_TRACE.0);
    let hooks = [
        (ARMED, MADE, MADE_DESCRIPTOR, capture_code(pool, ARMED, &[ILOAD_1], RETURN)?),
        (TRACING, FILLS, FILLS_DESCRIPTOR, capture_code(pool, TRACING, &filling, IRETURN)?),
        (PARKING, PARKS, park_descriptor, park_code(pool)?),
    ];
    for (switch, name, descriptor, code) in hooks {
        class.add(PRIVATE | STATIC | VOLATILE, &switch.to_string_lossy(), "Z", None)?;
        class.add(PUBLIC | STATIC, name, descriptor, Some(code))?;
    }
    for native in [[CAPTURE, CAPTURE_DESCRIPTOR], [PARKED, PARK_DESCRIPTOR]] {
        let [name, descriptor] = native.map(CStr::to_string_lossy);
        class.add(PRIVATE | STATIC | NATIVE, &name, &descriptor, None)?;
    }
    class.encode()
}

/// `point` is the instruction that pushes the hook's id.
fn capture_code(
    pool: &mut ConstantPool,
    switch: &CStr,
    point: &[u8],
    leave: u8,
) -> Result<Code, TooLarge> {
    let mut call = |opcode, class, name, descriptor| {
        pool.add_member(class, name, descriptor).map(|method| with_operand(opcode, method))
    };
    let tried = [
        &[ALOAD_0, ALOAD_0][..],
        &call(INVOKEVIRTUAL, "java/lang/Object", "getClass", "()Ljava/lang/Class;")?,
        &[DUP],
        &call(INVOKEVIRTUAL, "java/lang/Class", "getName", "()Ljava/lang/String;")?,
        &call(INVOKEVIRTUAL, "java/lang/String", "hashCode", "()I")?,
        point,
        &call(INVOKESTATIC, "java/lang/Thread", "currentThread", "()Ljava/lang/Thread;")?,
        &with_operand(INVOKESTATIC, own_member(pool, CAPTURE, CAPTURE_DESCRIPTOR)?),
    ]
    .concat();
    // A jump counts from its own start. These go past the first `leave` and the handler's `pop`.
    let skip = 3 + tried.len() as u16 + 2;
    let tests = [
        &with_operand(GETSTATIC, own_member(pool, switch, c"Z")?)[..],
        &with_operand(IFEQ, 7 + skip),
        &[ALOAD_0],
        &with_operand(INSTANCEOF, pool.intern_class(b"java/lang/Throwable")?),
        &with_operand(IFEQ, skip),
    ];
    guarded(pool, &tests.concat(), &tried, &[leave, POP, ICONST_0, leave])
}

fn park_code(pool: &mut ConstantPool) -> Result<Code, TooLarge> {
    let call = with_operand(INVOKESTATIC, own_member(pool, PARKED, PARK_DESCRIPTOR)?);
    let tried = [&[ALOAD_0, ALOAD_1][..], &call].concat();
    let switch = with_operand(GETSTATIC, own_member(pool, PARKING, c"Z")?);
    let test = [switch, with_operand(IFEQ, 3 + tried.len() as u16)];
    guarded(pool, test.as_flattened(), &tried, &[RETURN, POP, RETURN])
}

fn own_member(pool: &mut ConstantPool, name: &CStr, descriptor: &CStr) -> Result<u16, TooLarge> {
    pool.add_member(NAME, &name.to_string_lossy(), &descriptor.to_string_lossy())
}

/// Code in which `tried` may run out of stack or heap. The handler is the second instruction of `after`.
fn guarded(
    pool: &mut ConstantPool,
    before: &[u8],
    tried: &[u8],
    after: &[u8],
) -> Result<Code, TooLarge> {
    let caught = pool.intern_class(b"java/lang/VirtualMachineError")?;
    let (start, end) = (before.len() as u16, (before.len() + tried.len()) as u16);
    Ok(Code {
        max_stack: 5,
        max_locals: 2,
        bytecodes: [before, tried, after].concat(),
        exception_table: vec![[start, end, end + 1, caught]],
        attributes: Vec::new(),
    })
}
