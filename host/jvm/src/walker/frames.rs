//! Steps from one physical frame to its caller, on x86-64.
//!
//! A walk is right only if the frames stay put, which the caller sees to or checks afterwards. The JVM
//! may still patch a return address to deoptimise a frame; it saves the original first, so either value
//! leads to the same answer.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use super::layout::Layout;
use crate::memory::Memory;
use stackglot_model::WalkEnd;
use std::ops::Range;

/// Slots of an interpreter frame, in bytes below its frame pointer.
pub(super) const CALLER_SP: usize = 8;
pub(super) const SP_AT_CALL: usize = 16;
pub(super) const METHOD: usize = 24;
pub(super) const LOCALS: usize = 56;
pub(super) const BYTECODE_POINTER: usize = 64;
/// The slot of a call stub's frame that points to its `JavaCallWrapper`.
const CALL_WRAPPER: usize = 48;

/// Turns physical frames into whatever the caller collects.
pub(super) trait Visitor {
    /// Whether to go on.
    fn wants_more(&self) -> bool;

    /// A frame of the interpreter, whose frame pointer is `fp`.
    fn interpreted(
        &mut self,
        method: usize,
        bytecode_pointer: usize,
        fp: usize,
    ) -> Result<(), WalkEnd>;

    /// A frame of generated code. Gives its size in bytes, or `None` if the stack ends before it.
    fn generated(&mut self, pc: usize, sp: usize) -> Result<Option<usize>, WalkEnd>;
}

/// The next frame to visit. A stack pointer of 0 means that there is none.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub(super) pc: usize,
    pub(super) sp: usize,
    pub(super) fp: usize,
    pub(super) stack_base: usize,
}

impl Position {
    /// The innermost Java frame of this `JavaThread`, which is outside Java code.
    #[inline]
    pub(super) fn top(
        memory: &impl Memory,
        layout: &Layout,
        thread: usize,
    ) -> Result<Self, WalkEnd> {
        let stack_base = memory.field(thread, layout.thread_stack_base)?;
        let here = Self { pc: 0, sp: 8, fp: 0, stack_base };
        here.anchor(memory, layout, thread + layout.thread_anchor)
    }

    #[inline]
    pub(super) fn is_end(&self) -> bool {
        self.sp == 0
    }

    /// Whether `address` is a word of the stack that has not been walked yet.
    #[inline(always)]
    pub(super) fn lies_ahead(&self, address: usize) -> bool {
        (address > self.sp) & (address < self.stack_base - 8) & address.is_multiple_of(8)
    }

    /// Where Java code last left off, according to a `JavaFrameAnchor`.
    #[inline]
    pub(super) fn anchor(
        self,
        memory: &impl Memory,
        layout: &Layout,
        anchor: usize,
    ) -> Result<Self, WalkEnd> {
        let sp = memory.field(anchor, layout.anchor_sp)?;
        if sp == 0 {
            return Ok(Self { sp, ..self });
        }
        if !self.lies_ahead(sp) {
            return Err(WalkEnd::Fault);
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
                    memory.read(fp - BYTECODE_POINTER)?,
                    fp,
                )?;
                let sp = memory.read(fp - CALLER_SP)?;
                if !self.lies_ahead(sp) {
                    return Err(WalkEnd::Fault);
                }
                self = Self { pc: memory.read(fp + 8)?, sp, fp: memory.read(fp)?, ..self };
            } else if pc == layout.call_stub_return {
                let wrapper =
                    if self.lies_ahead(fp) { memory.read(fp - CALL_WRAPPER)? } else { 0 };
                if !self.lies_ahead(wrapper) {
                    return Err(WalkEnd::Fault);
                }
                self = self.anchor(memory, layout, wrapper + layout.call_wrapper_anchor)?;
            } else {
                let Some(size) = visitor.generated(pc, sp)? else {
                    return Ok(Self { sp: 0, ..self });
                };
                let sp = sp + size;
                if !self.lies_ahead(sp) {
                    return Err(WalkEnd::Fault);
                }
                self = Self { pc: memory.read(sp - 8)?, sp, fp: memory.read(sp - 16)?, ..self };
            }
        }
        Ok(self)
    }
}

/// Visits the frames that a virtual thread has left on the heap: the used part of a `StackChunk`, which
/// lies at `sp..end`, after the two words of its top frame's link. A pointer into it is stored as a
/// number of words from where the pointer, or its frame, is.
pub(super) fn visit_chunk(
    memory: &impl Memory,
    layout: &Layout,
    Range { start: mut sp, end }: Range<usize>,
    visitor: &mut impl Visitor,
) -> Result<(), WalkEnd> {
    let relative = |base: usize, slot: usize| {
        Ok(base.wrapping_add(memory.read::<usize>(slot)?.wrapping_mul(8)))
    };
    // A compiled frame starts here, above whatever an interpreted callee has added to it.
    let mut own_sp = sp;
    while sp + 16 < end && visitor.wants_more() {
        let (pc, before) = (memory.read(sp - 8)?, sp);
        if layout.interpreter.contains(&pc) {
            let fp = relative(sp - 16, sp - 16)?;
            if !(sp + BYTECODE_POINTER..end).contains(&fp) {
                return Err(WalkEnd::Fault);
            }
            visitor.interpreted(
                memory.read(fp - METHOD)?,
                memory.read(fp - BYTECODE_POINTER)?,
                fp,
            )?;
            if relative(fp, fp - LOCALS)?.saturating_add(8) >= end {
                break;
            }
            (sp, own_sp) = (fp + 16, relative(fp, fp - CALLER_SP)?);
        } else {
            let size = visitor.generated(pc, own_sp)?.ok_or(WalkEnd::UnknownFrame)?;
            sp = own_sp.saturating_add(size).min(end);
            own_sp = sp;
        }
        if sp <= before {
            return Err(WalkEnd::Fault);
        }
    }
    Ok(())
}
