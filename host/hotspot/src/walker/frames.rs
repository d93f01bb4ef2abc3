//! Steps from one physical frame to its caller, on x86-64.
//!
//! The walk assumes that it runs on the thread whose stack it reads, in native code called from
//! Java, so the frames stay put. The JVM may still patch a return address to deoptimise a frame;
//! it saves the original first, so either value leads to the same answer.

use super::layout::Layout;
use super::memory::{Memory, Stuck};

/// Slots of an interpreter frame, in bytes below its frame pointer.
const CALLER_SP: usize = 8;
const METHOD: usize = 24;
const BYTECODE_POINTER: usize = 64;
/// The slot of a call stub's frame that points to its `JavaCallWrapper`.
const CALL_WRAPPER: usize = 48;

/// Turns physical frames into whatever the caller collects.
pub(super) trait Visitor {
    /// Whether to go on.
    fn wants_more(&self) -> bool;

    /// A frame of the interpreter.
    fn interpreted(&mut self, method: usize, bytecode_pointer: usize) -> Result<(), Stuck>;

    /// A frame of generated code. Gives its size in bytes, or `None` if the stack ends before it.
    fn generated(&mut self, pc: usize, sp: usize) -> Result<Option<usize>, Stuck>;
}

/// The next frame to visit. A stack pointer of 0 means that there is none.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pc: usize,
    sp: usize,
    fp: usize,
    stack_base: usize,
}

impl Position {
    /// The innermost Java frame of the thread that owns `jni_env`.
    #[inline]
    pub(super) fn top(
        memory: &impl Memory,
        layout: &Layout,
        jni_env: usize,
    ) -> Result<Self, Stuck> {
        let thread = jni_env - layout.thread_env;
        let stack_base = memory.field(thread, layout.thread_stack_base)?;
        let here = Self { pc: 0, sp: &raw const thread as usize, fp: 0, stack_base };
        here.anchor(memory, layout, thread + layout.thread_anchor)
    }

    #[inline]
    pub(super) fn is_end(&self) -> bool {
        self.sp == 0
    }

    /// Whether `address` is a word of the stack that has not been walked yet.
    #[inline(always)]
    fn lies_ahead(&self, address: usize) -> bool {
        (address > self.sp) & (address < self.stack_base - 8) & address.is_multiple_of(8)
    }

    /// Where Java code last left off, according to a `JavaFrameAnchor`.
    #[inline]
    fn anchor(self, memory: &impl Memory, layout: &Layout, anchor: usize) -> Result<Self, Stuck> {
        let sp = memory.field(anchor, layout.anchor_sp)?;
        if sp == 0 {
            return Ok(Self { sp, ..self });
        }
        if !self.lies_ahead(sp) {
            return Err(Stuck::Fault);
        }
        let pc = match memory.field(anchor, layout.anchor_pc)? {
            0 => memory.read(sp - 8)?,
            pc => pc,
        };
        Ok(Self { pc, sp, fp: memory.field(anchor, layout.anchor_fp)?, ..self })
    }

    /// Visits frames until the visitor has enough or the stack ends. Each step moves up the stack.
    #[inline(always)]
    pub(super) fn advance(
        mut self,
        memory: &impl Memory,
        layout: &Layout,
        visitor: &mut impl Visitor,
    ) -> Result<Self, Stuck> {
        let (interpreter, interpreter_size) = (layout.interpreter.start, layout.interpreter.len());
        while !self.is_end() && visitor.wants_more() {
            let Self { pc, sp, fp, .. } = self;
            if pc.wrapping_sub(interpreter) < interpreter_size {
                if !self.lies_ahead(fp) {
                    return Err(Stuck::Fault);
                }
                visitor
                    .interpreted(memory.read(fp - METHOD)?, memory.read(fp - BYTECODE_POINTER)?)?;
                let sp = memory.read(fp - CALLER_SP)?;
                if !self.lies_ahead(sp) {
                    return Err(Stuck::Fault);
                }
                self = Self { pc: memory.read(fp + 8)?, sp, fp: memory.read(fp)?, ..self };
            } else if pc == layout.call_stub_return {
                let wrapper =
                    if self.lies_ahead(fp) { memory.read(fp - CALL_WRAPPER)? } else { 0 };
                if !self.lies_ahead(wrapper) {
                    return Err(Stuck::Fault);
                }
                self = self.anchor(memory, layout, wrapper + layout.call_wrapper_anchor)?;
            } else {
                let Some(size) = visitor.generated(pc, sp)? else {
                    return Ok(Self { sp: 0, ..self });
                };
                let sp = sp + size;
                if !self.lies_ahead(sp) {
                    return Err(Stuck::Fault);
                }
                self = Self { pc: memory.read(sp - 8)?, sp, fp: memory.read(sp - 16)?, ..self };
            }
        }
        Ok(self)
    }
}
