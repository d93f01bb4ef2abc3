//! Compares a walk with JVMTI's, frame by frame and with no cache, for the self-check.

use crate::code_cache::{CodeFrame, FrameKind};
use crate::frame::{Frame, Visitor};
use crate::memory::Memory;
use crate::release::Layout;
use stackglot_model::WalkEnd;

/// How a walk compares.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Both walks reach the bottom of the stack, by the same frames.
    Agrees {
        /// Whether any was an `nmethod`'s.
        has_compiled: bool,
    },
    /// They have different frames.
    Differs,
    /// They agree as far as a frame that is left to JVMTI, which proves nothing.
    Unfinished,
}

/// `expected` is the whole stack of this `JavaThread`: each frame's `jmethodID` and bytecode index.
pub fn compare(
    memory: &impl Memory,
    layout: &Layout,
    thread: usize,
    expected: &[(usize, i32)],
) -> Verdict {
    let mut comparer = Comparer { memory, layout, rest: expected, has_compiled: false };
    let top = Frame::last_java(memory, layout, thread);
    match (top.and_then(|top| top.visit(memory, layout, &mut comparer)), comparer.rest.len()) {
        (Ok(_), 0) => Verdict::Agrees { has_compiled: comparer.has_compiled },
        (Err(WalkEnd::UnknownFrame | WalkEnd::ReturnBarrier | WalkEnd::Upcall), left)
            if left < expected.len() =>
        {
            Verdict::Unfinished
        }
        _ => Verdict::Differs,
    }
}

struct Comparer<'a, M> {
    memory: &'a M,
    layout: &'a Layout,
    rest: &'a [(usize, i32)],
    has_compiled: bool,
}

impl<M: Memory> Comparer<'_, M> {
    fn compare(&mut self, method: usize, bci: i32) -> Result<(), WalkEnd> {
        let id = self.layout.method.id(self.memory, method)?;
        // The cache relies on an id standing for its method, or for a newer version of it.
        let newest = self.layout.method.newest(self.memory, method)?;
        let is_id = self.layout.method.id(self.memory, newest)? == id;
        self.rest = self.rest.strip_prefix(&[(id, bci)]).filter(|_| is_id).ok_or(WalkEnd::Fault)?;
        Ok(())
    }
}

impl<M: Memory> Visitor for Comparer<'_, M> {
    fn wants_more(&self) -> bool {
        true
    }

    fn interpreted(&mut self, method: usize, bcp: usize, _: usize) -> Result<(), WalkEnd> {
        let bytecode = self.layout.method.bytecode(self.memory, method)?;
        self.compare(method, if bytecode == 0 { -1 } else { bcp.wrapping_sub(bytecode) as i32 })
    }

    fn compiled(&mut self, pc: usize, sp: usize) -> Result<usize, WalkEnd> {
        let frame = CodeFrame::read(self.memory, self.layout, pc, sp, true)?;
        frame.scopes.each(self.memory, |scope| self.compare(scope.method, scope.bci))?;
        if let FrameKind::Compiled(_) | FrameKind::Deoptimised(_) = frame.kind {
            if !frame.block.still_holds::<false>(self.memory, self.layout, frame.compile_id) {
                return Err(WalkEnd::Fault);
            }
            self.has_compiled = true;
        }
        Ok(frame.size)
    }
}
