//! Steps from one physical frame to its caller, on a thread's stack or in a `StackChunk`.
//!
//! The JVM may patch a return address meanwhile, to deoptimise a frame. It saves the original first, so
//! either value leads to the same answer.

use crate::arch::{LINK, METHOD, Processor, RETURN_ADDRESS, SENDER_SP};
use crate::memory::{Memory, USER_SPACE};
use crate::release::Layout;
use stackglot_model::WalkEnd;
use std::ops::Range;

/// Turns physical frames into whatever the caller collects.
pub(crate) trait Visitor {
    /// Whether to go on.
    fn wants_more(&self) -> bool;

    /// A frame of the interpreter, with its `Method`, its bytecode pointer and its frame pointer.
    fn interpreted(&mut self, method: usize, bcp: usize, fp: usize) -> Result<(), WalkEnd>;

    /// A frame of a `CodeBlob`. Gives its size in bytes.
    fn compiled(&mut self, pc: usize, sp: usize) -> Result<usize, WalkEnd>;
}

/// The next physical frame of a walk.
#[derive(Clone, Copy)]
pub struct Frame {
    pub(crate) pc: usize,
    /// 0 if there is no frame.
    pub(crate) sp: usize,
    pub(crate) fp: usize,
    pub(crate) stack_base: usize,
}

impl Frame {
    /// The innermost Java frame of this `JavaThread`, which is outside Java code.
    #[inline]
    pub fn last_java(
        memory: &impl Memory,
        layout: &Layout,
        thread: usize,
    ) -> Result<Self, WalkEnd> {
        let stack_base = memory.field(thread, layout.thread.stack_base)?;
        if !USER_SPACE.contains(&stack_base) {
            return Err(WalkEnd::Fault);
        }
        let lowest = Self { pc: 0, sp: USER_SPACE.start, fp: 0, stack_base };
        lowest.anchored(memory, layout, thread + layout.thread.anchor)
    }

    /// The part of the stack that holds this frame and its callers.
    #[inline]
    pub fn stack(&self) -> Range<usize> {
        self.sp..if self.is_end() { 0 } else { self.stack_base }
    }

    #[inline]
    pub(crate) fn is_end(&self) -> bool {
        self.sp == 0
    }

    /// Whether `address` is a word of the stack that has not been walked yet.
    #[inline(always)]
    fn lies_ahead(&self, address: usize) -> bool {
        (address > self.sp) & (address < self.stack_base - 8) & address.is_multiple_of(8)
    }

    /// Where Java code last left off, according to a `JavaFrameAnchor`.
    #[inline]
    pub(crate) fn anchored<M: Memory>(
        self,
        memory: &M,
        layout: &Layout,
        anchor: usize,
    ) -> Result<Self, WalkEnd> {
        let sp = memory.field(anchor, layout.thread.last_java_sp)?;
        if sp == 0 {
            return Ok(Self { sp, ..self });
        }
        if !self.lies_ahead(sp) {
            return Err(WalkEnd::Fault);
        }
        let pc = match memory.field(anchor, layout.thread.last_java_pc)? {
            0 => memory.read(sp - RETURN_ADDRESS)?,
            pc => pc,
        };
        Ok(Self {
            pc: layout.unsigned::<M>(pc),
            sp,
            fp: memory.field(anchor, layout.thread.last_java_fp)?,
            ..self
        })
    }

    /// Visits frames until the visitor has enough or the stack ends. Each step moves up the stack.
    #[inline(always)]
    pub(crate) fn visit<M: Memory>(
        mut self,
        memory: &M,
        layout: &Layout,
        visitor: &mut impl Visitor,
    ) -> Result<Self, WalkEnd> {
        let (interpreter, interpreter_size) = (layout.interpreter.start, layout.interpreter.len());
        while !self.is_end() && visitor.wants_more() {
            let Self { pc, sp, fp, .. } = self;
            if pc.wrapping_sub(interpreter) < interpreter_size {
                if !self.lies_ahead(fp) {
                    return Err(WalkEnd::Fault);
                }
                visitor.interpreted(
                    memory.read(fp - METHOD)?,
                    memory.read(fp - M::PROCESSOR.bcp())?,
                    fp,
                )?;
                let sp = match (memory.read(fp - SENDER_SP)?, M::PROCESSOR) {
                    (sp, Processor::X86_64) => sp,
                    // A frame may begin in the part of its interpreted caller's that is not in use.
                    (sp, Processor::Aarch64) => (fp + LINK).max(sp),
                };
                if !self.lies_ahead(sp) {
                    return Err(WalkEnd::Fault);
                }
                let [fp, pc] = memory.read(fp)?;
                self = Self { pc: layout.unsigned::<M>(pc), sp, fp, ..self };
            } else if pc == layout.call_stub_return {
                let wrapper = if self.lies_ahead(fp) {
                    memory.read(fp - M::PROCESSOR.call_wrapper())?
                } else {
                    0
                };
                if !self.lies_ahead(wrapper) {
                    return Err(WalkEnd::Fault);
                }
                self =
                    self.anchored(memory, layout, wrapper + layout.thread.call_wrapper_anchor)?;
            } else {
                let sp = sp + visitor.compiled(pc, sp)?;
                if !self.lies_ahead(sp) {
                    return Err(WalkEnd::Fault);
                }
                let [fp, pc] = memory.read(sp - LINK)?;
                self = Self { pc: layout.unsigned::<M>(pc), sp, fp, ..self };
            }
        }
        Ok(self)
    }
}

/// Visits the frames of a `StackChunk`, which lie at `sp..end`, after its top frame's link and return
/// address. A pointer into it is stored as a number of words from where the pointer, or its frame, is.
pub(crate) fn visit_chunk<M: Memory>(
    memory: &M,
    layout: &Layout,
    Range { start: mut sp, end }: Range<usize>,
    visitor: &mut impl Visitor,
) -> Result<(), WalkEnd> {
    if sp < USER_SPACE.start || sp.max(end) > USER_SPACE.end {
        return Err(WalkEnd::Fault);
    }
    let relative = |base: usize, slot: usize| {
        Ok(base.wrapping_add(memory.read::<usize>(slot)?.wrapping_mul(8)))
    };
    // A compiled frame starts here, above whatever an interpreted callee has added to it.
    let mut unextended_sp = sp;
    while sp + LINK < end && visitor.wants_more() {
        let (pc, before) = (layout.unsigned::<M>(memory.read(sp - RETURN_ADDRESS)?), sp);
        if layout.interpreter.contains(&pc) {
            let fp = relative(sp - LINK, sp - LINK)?;
            if !(sp + M::PROCESSOR.bcp()..end).contains(&fp) {
                return Err(WalkEnd::Fault);
            }
            visitor.interpreted(
                memory.read(fp - METHOD)?,
                memory.read(fp - M::PROCESSOR.bcp())?,
                fp,
            )?;
            if relative(fp, fp - M::PROCESSOR.locals())?.saturating_add(8) >= end {
                break;
            }
            (sp, unextended_sp) = (fp + LINK, relative(fp, fp - SENDER_SP)?);
        } else {
            sp = unextended_sp.saturating_add(visitor.compiled(pc, unextended_sp)?).min(end);
            unextended_sp = sp;
        }
        if sp <= before {
            return Err(WalkEnd::Fault);
        }
    }
    Ok(())
}
