//! Reads the local variables of another thread's frames from its stack.
//!
//! JVMTI would deoptimise the frames. This reads the same descriptions that deoptimisation does, and
//! changes nothing.

use crate::arch::{FP_REGISTER, LINK, LOCALS, RETURN_ADDRESS};
use crate::chunks::{self, Chunks, Words};
use crate::code_cache::{CodeFrame, FrameKind};
use crate::frame::{self, Visitor};
use crate::frame_buffer::FrameBuffer;
use crate::memory::Memory;
use crate::release::Layout;
use crate::scope_desc::{ScopeDesc, varint};
use crate::unwinder::{StackTop, Unwinder};
use stackglot_model::WalkEnd;
use stackglot_model::locals::{Slot, Slots, Tier};

/// A reference as a frame has it.
#[derive(Clone, Copy)]
pub enum Oop {
    /// An address.
    Wide(usize),
    /// A `narrowOop`.
    Narrow(u32),
}

struct SlotVisitor<'a, M> {
    layout: &'a Layout,
    memory: &'a M,
    frames: &'a mut Vec<Slots<Oop>>,
    limit: usize,
    is_on_heap: bool,
    /// Where the last frame has saved its caller's frame pointer, which C2 may use for a value.
    link: Option<usize>,
}

impl<M: Memory + Copy> Unwinder<'_, M> {
    /// The first `limit` frames' slots, and whether the others are on the heap.
    pub fn slots(&self, top: &StackTop, limit: usize) -> (Vec<Slots<Oop>>, bool) {
        let first_caller = match *top {
            StackTop::Anchored(frame) => Some((frame, 0)),
            StackTop::Interrupted(thread, at) => {
                let (frames, unresolved) = &mut Default::default();
                let mut buffer =
                    FrameBuffer::new(frames, unresolved, usize::MAX).while_still(&|| false);
                self.search(thread, at, &mut buffer).ok().and_then(|found| found.first_caller)
            }
        };
        let Some((caller, place)) = first_caller else { return Default::default() };
        // The JVM describes no variables between two calls.
        let unknown = || Slots { tier: Tier::C2, slots: Vec::new() };
        let mut all = (0..place).map(|_| unknown()).collect();
        let (memory, layout, frames) = (&self.memory, self.layout, &mut all);
        let mut slots =
            SlotVisitor { memory, layout, frames, limit, is_on_heap: false, link: None };
        let goes_on =
            caller.visit(memory, layout, &mut slots).err() == Some(WalkEnd::ReturnBarrier);
        if let (StackTop::Interrupted(..), Some(top)) = (top, all.first_mut()) {
            *top = unknown();
        }
        (all, goes_on)
    }

    /// Adds those of a virtual thread's frames on the heap, as far as they can be read.
    pub fn slots_of_chunks<H: Chunks>(
        &self,
        heap: &H,
        thread: &H::Object,
        frames: &mut Vec<Slots<Oop>>,
        limit: usize,
    ) {
        let (memory, layout) = (&self.memory, self.layout);
        let visit = |words: Words<'_>| {
            let link = Some(words.frames.start - LINK);
            let mut slots = SlotVisitor { memory, layout, frames, limit, is_on_heap: true, link };
            frame::visit_chunk(memory, layout, words.frames, &mut slots)
        };
        chunks::each(heap, thread, visit).ok();
    }
}

impl<M: Memory> SlotVisitor<'_, M> {
    fn of_scope(&self, scope: &ScopeDesc, sp: usize) -> Result<Vec<Slot<Oop>>, WalkEnd> {
        let (mut at, mut slots) = (scope.locals, Vec::new());
        if at != 0 {
            for _ in 0..self.number(&mut at)?.min(u16::MAX.into()) {
                // What follows a value of an unknown form cannot be found.
                let Some(slot) = self.value(&mut at, sp)? else { break };
                slots.push(slot);
            }
        }
        Ok(slots)
    }

    fn number(&self, at: &mut usize) -> Result<u32, WalkEnd> {
        varint(self.memory, at, self.layout.blob.varint_bias)
    }

    fn signed(&self, at: &mut usize) -> Result<i32, WalkEnd> {
        self.number(at).map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    /// HotSpot's `ScopeValue`.
    fn value(&self, at: &mut usize, sp: usize) -> Result<Option<Slot<Oop>>, WalkEnd> {
        Ok(Some(match self.number(at)? {
            0 => self.located(self.number(at)?, sp)?,
            1 => Slot::Bits(self.signed(at)?.into()),
            // A constant object, by its index; 0 is null.
            2 if self.number(at)? == 0 => Slot::Null,
            2 => Slot::Gone,
            3 => {
                let (low, high) = (self.signed(at)?, self.signed(at)?);
                Slot::Bits(i64::from(high) << 32 | i64::from(low.cast_unsigned()))
            }
            4 => {
                let (high, low) =
                    (self.number(at)?.reverse_bits(), self.number(at)?.reverse_bits());
                Slot::Bits(i64::from(high) << 32 | i64::from(low))
            }
            // An object that was never allocated, by its id.
            6 => self.number(at).map(|_| Slot::Gone)?,
            _ => return Ok(None),
        }))
    }

    /// HotSpot's `Location`: a type in four bits, whether it is a register, and an offset in ints.
    fn located(&self, location: u32, sp: usize) -> Result<Slot<Oop>, WalkEnd> {
        let (kind, is_register, offset) =
            (location & 0xf, location & 0x10 != 0, (location >> 5) as usize);
        let address = if is_register {
            self.link.filter(|_| offset == FP_REGISTER)
        } else {
            Some(sp.wrapping_add(offset * 4))
        };
        let Some(address) = address else { return Ok(Slot::Gone) };
        let (normal, oop, int_in_long, long, double, narrow_oop) = (1, 2, 3, 4, 6, 9);
        Ok(match kind {
            _ if kind == normal || kind == int_in_long => {
                Slot::Bits(self.memory.read::<i32>(address)?.into())
            }
            _ if kind == long || kind == double => {
                Slot::Bits(self.memory.read::<usize>(address)? as i64)
            }
            // A collection may have compressed the references of a chunk.
            _ if self.is_on_heap => Slot::Gone,
            _ if kind == oop => match self.memory.read(address)? {
                0 => Slot::Null,
                wide => Slot::Object(Oop::Wide(wide)),
            },
            _ if kind == narrow_oop => match self.memory.read(address)? {
                0 => Slot::Null,
                narrow => Slot::Object(Oop::Narrow(narrow)),
            },
            _ => Slot::Gone,
        })
    }
}

impl<M: Memory> Visitor for SlotVisitor<'_, M> {
    fn wants_more(&self) -> bool {
        self.frames.len() < self.limit
    }

    fn interpreted(&mut self, _: usize, _: usize, fp: usize) -> Result<(), WalkEnd> {
        let stored: usize = self.memory.read(fp - LOCALS)?;
        let first = if self.layout.has_relative_locals {
            fp.wrapping_add(stored.wrapping_mul(8))
        } else {
            stored
        };
        // They lie between there and the return address, the first one highest.
        let count = (first.wrapping_sub(fp + LINK - RETURN_ADDRESS) / 8).min(u16::MAX.into());
        let word = |index: usize| match self.memory.read(first.wrapping_sub(index * 8))? {
            word if self.is_on_heap => Ok(Slot::Bits(word as i64)),
            word => Ok(Slot::Word(word as i64, Some(Oop::Wide(word)))),
        };
        let slots = (0..count).map(word).collect::<Result<_, WalkEnd>>()?;
        self.frames.push(Slots { tier: Tier::Interpreted, slots });
        self.link = Some(fp);
        Ok(())
    }

    fn compiled(&mut self, pc: usize, sp: usize) -> Result<usize, WalkEnd> {
        let frame = CodeFrame::read(self.memory, self.layout, pc, sp, true)?;
        let is_c1 = matches!(frame.kind, FrameKind::Compiled(..4) | FrameKind::Deoptimised(..4));
        let tier = if is_c1 { Tier::C1 } else { Tier::C2 };
        frame.scopes.each(self.memory, |scope| {
            let slots = self.of_scope(&scope, sp)?;
            self.frames.push(Slots { tier, slots });
            Ok(())
        })?;
        self.link = Some(sp.wrapping_add(frame.size).wrapping_sub(LINK));
        Ok(frame.size)
    }
}
