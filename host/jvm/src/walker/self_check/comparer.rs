//! Compares a native walk with JVMTI's, frame by frame.

use super::super::code::{self, Origin};
use super::super::frames::{Position, Visitor};
use super::super::layout::Layout;
use crate::jvmti::LiveMethod;
use crate::memory::Memory;
use stackglot_model::WalkEnd;

pub(super) enum Verdict {
    /// Both walks reach the bottom of the stack, by the same frames.
    Agrees {
        has_compiled: bool,
    },
    Differs,
    /// They agree as far as a frame that the native walker leaves to JVMTI, which proves nothing.
    Unfinished,
}

/// `thread` is the current thread's `JavaThread`, and `expected` is its whole stack.
pub(super) fn compare(
    memory: &impl Memory,
    layout: &Layout,
    thread: usize,
    expected: &[(LiveMethod, i32)],
) -> Verdict {
    let mut comparer = Comparer { memory, layout, expected, matched: 0, has_compiled: false };
    let walk = Position::top(memory, layout, thread)
        .and_then(|top| top.advance(memory, layout, &mut comparer));
    let Comparer { matched, has_compiled, .. } = comparer;
    match walk {
        Ok(_) if matched == expected.len() => Verdict::Agrees { has_compiled },
        Err(WalkEnd::UnknownFrame | WalkEnd::ReturnBarrier | WalkEnd::Upcall) if matched > 0 => {
            Verdict::Unfinished
        }
        _ => Verdict::Differs,
    }
}

struct Comparer<'a, M> {
    memory: &'a M,
    layout: &'a Layout,
    expected: &'a [(LiveMethod, i32)],
    matched: usize,
    has_compiled: bool,
}

impl<M: Memory> Comparer<'_, M> {
    fn compare(&mut self, method: usize, bci: i32) -> Result<(), WalkEnd> {
        let (expected_id, expected_bci) = self.expected.get(self.matched).ok_or(WalkEnd::Fault)?;
        let id = self.layout.method.id(self.memory, method)?;
        // The caches rely on an id pointing to its method, or to a newer version of it.
        let current = self.layout.method.id(self.memory, self.memory.read(id)?)?;
        if (id, current, bci) != (expected_id.address(), id, *expected_bci) {
            return Err(WalkEnd::Fault);
        }
        self.matched += 1;
        Ok(())
    }
}

impl<M: Memory> Visitor for Comparer<'_, M> {
    fn wants_more(&self) -> bool {
        true
    }

    fn interpreted(
        &mut self,
        method: usize,
        bytecode_pointer: usize,
        _: usize,
    ) -> Result<(), WalkEnd> {
        let bytecode = self.layout.method.bytecode(self.memory, method)?;
        self.compare(
            method,
            bytecode.map_or(-1, |start| bytecode_pointer.wrapping_sub(start) as i32),
        )
    }

    fn generated(&mut self, pc: usize, sp: usize) -> Result<Option<usize>, WalkEnd> {
        let frame = code::decode(self.memory, self.layout, (pc, sp), true)?;
        frame.scopes.each(self.memory, |scope| self.compare(scope.method, scope.bci))?;
        if let Origin::Compiled { .. } = frame.origin {
            let id = self.memory.field(frame.block.blob, self.layout.blob.compile_id)?;
            if !frame.block.still_holds(self.memory, self.layout, id)? {
                return Err(WalkEnd::Fault);
            }
            self.has_compiled = true;
        }
        Ok(Some(frame.size))
    }
}
