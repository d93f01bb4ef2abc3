//! Reads the local variables of another thread's frames from its stack.
//!
//! JVMTI would deoptimise the frames. This reads the same descriptions that deoptimisation does, and
//! changes nothing.

use crate::arch::LINK;
use crate::chunks::{self, Chunks, Words};
use crate::code_cache::CodeFrame;
use crate::frame::{self, Visitor};
use crate::memory::Memory;
use crate::release::Layout;
use crate::scope_value::Oop;
use crate::storage::{Calling, Locals, Saved};
use crate::unwinder::{StackTop, Start, Unwinder};
use stackglot_model::WalkEnd;
use stackglot_model::locals::{Slot, Slots, Tier};

struct SlotVisitor<'a, M> {
    layout: &'a Layout,
    memory: &'a M,
    frames: &'a mut Vec<Slots<Oop>>,
    limit: usize,
    is_on_heap: bool,
    saved: Saved,
}

impl<M: Memory + Copy> Unwinder<'_, M> {
    /// The first `limit` frames' slots, and whether the others are on the heap.
    pub fn slots(&self, top: &StackTop, limit: usize) -> (Vec<Slots<Oop>>, bool) {
        let Some(Start { caller, place, .. }) = self.start(top) else { return Default::default() };
        // The JVM describes no variables between two calls.
        let unknown = || Slots { tier: Tier::C2, slots: Vec::new() };
        let mut all = (0..place).map(|_| unknown()).collect();
        let (memory, layout, frames) = (&self.memory, self.layout, &mut all);
        let mut slots =
            SlotVisitor { memory, layout, frames, limit, is_on_heap: false, saved: Saved::Nothing };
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
        let visit = |_: &H::Object, words: Words<'_>| {
            let saved = Saved::LinkAt(words.frames.start - LINK);
            let mut slots = SlotVisitor { memory, layout, frames, limit, is_on_heap: true, saved };
            frame::visit_chunk(memory, layout, words.frames, &mut slots)
        };
        chunks::each(heap, thread, visit).ok();
    }
}

impl<M: Memory> Visitor for SlotVisitor<'_, M> {
    fn wants_more(&self) -> bool {
        self.frames.len() < self.limit
    }

    fn interpreted(&mut self, _: usize, _: usize, fp: usize) -> Result<(), WalkEnd> {
        let locals = Locals::of(self.memory, self.layout, fp)?;
        let word = |index: usize| match locals.word(self.memory, index)? {
            word if self.is_on_heap => Ok(Slot::Bits(word as i64)),
            word => Ok(Slot::Word(word as i64, Some(Oop::Wide(word)))),
        };
        let slots = (0..locals.count).map(word).collect::<Result<_, WalkEnd>>()?;
        self.frames.push(Slots { tier: Tier::Interpreted, slots });
        self.saved = Saved::LinkAt(fp);
        Ok(())
    }

    fn compiled(&mut self, pc: usize, sp: usize) -> Result<usize, WalkEnd> {
        let Self { memory, layout, saved, is_on_heap, .. } = *self;
        let frame = CodeFrame::read(memory, layout, pc, sp, true)?;
        let tier = if frame.kind.is_c1() { Tier::C1 } else { Tier::C2 };
        let storage = Calling { memory, layout, sp, kind: frame.kind, saved };
        frame.scopes.each(memory, |scope| {
            let slots = scope.values(memory, layout).map(|it| {
                match it.load(memory, layout, frame.block.blob, &storage) {
                    // A collection may have compressed the references of a chunk.
                    Slot::Object(_) if is_on_heap => Slot::Gone,
                    slot => slot,
                }
            });
            self.frames.push(Slots { tier, slots: slots.collect() });
            Ok(())
        })?;
        self.saved = Saved::by(&frame, sp);
        Ok(frame.size)
    }
}
