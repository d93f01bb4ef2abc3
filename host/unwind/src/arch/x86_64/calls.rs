//! Where the call before a return address went.
//!
//! A frame's unused words hold return addresses from earlier calls, and the JVM has recorded those too. What
//! gives them away is that their calls led elsewhere.

use super::instructions as x86;
use crate::code_cache::{self, NATIVE_WRAPPER, NMETHOD};
use crate::memory::Memory;
use crate::unwinder::Unwinder;
use stackglot_model::WalkEnd;

/// How many calls of a guess are checked. Old addresses can lead from one to the next.
const CHECKED_CALLS: usize = 4;
/// Blobs that a Java call passes through, and which leave no frame. A call that is under way can be pointed
/// back at those that resolve it.
const PASSAGES: [&[u8]; 8] = [
    NMETHOD,
    NATIVE_WRAPPER,
    b"I2C",
    b"vtable",
    b"InlineCache",
    b"MethodHandles",
    b"resolve_",
    b"Shared Runtime resolve_",
];

impl<M: Memory + Copy> Unwinder<'_, M> {
    /// Whether a call to this address runs no Java method.
    fn is_leaf(&self, target: usize) -> bool {
        match self.blob_at(target) {
            Ok(blob) => !self.layout.interpreter.contains(&target) && !self.is_passage(blob),
            Err(_) => true,
        }
    }

    pub(super) fn is_passage(&self, blob: usize) -> bool {
        PASSAGES.iter().any(|name| self.is_named(blob, name))
    }

    pub(super) fn is_after_leaf_call(&self, pc: usize) -> bool {
        let is_in_code = self.layout.code.contains(&pc);
        is_in_code && x86::call_target(&self.memory, pc).is_some_and(|target| self.is_leaf(target))
    }

    /// Whether the first compiled frames from the return address `pc` have each called the one before.
    /// `word` reads the stack.
    pub(super) fn calls_agree(
        &self,
        mut callee: Option<usize>,
        mut pc: usize,
        mut sp: usize,
        word: impl Fn(usize) -> Result<usize, WalkEnd>,
    ) -> bool {
        for _ in 0..CHECKED_CALLS {
            let Some((method, size)) = self.framed_method(pc) else { break };
            if callee.is_some_and(|callee| !self.may_have_called(pc, callee)) {
                return false;
            }
            let Ok(next) = word(sp.wrapping_add(size - 8)) else { break };
            (callee, pc, sp) = (Some(method), next, sp.wrapping_add(size));
        }
        true
    }

    fn may_have_called(&self, return_address: usize, callee: usize) -> bool {
        let Some(target) = x86::call_target(&self.memory, return_address) else {
            return true;
        };
        let named = x86::call_stubs_method(&self.memory, target)
            .or_else(|| Some(self.framed_method(target)?.0));
        // A stub that has been reset names no method.
        !self.is_leaf(target) && named.is_none_or(|named| named == callee || named == 0)
    }

    /// The method whose code this is, and the size of its frame.
    fn framed_method(&self, pc: usize) -> Option<(usize, usize)> {
        let (memory, layout) = (&self.memory, self.layout);
        let blob = self.method_blob_at(pc)?;
        let size = code_cache::frame_size(memory, layout, blob).ok()??;
        Some((memory.field(blob, layout.blob.method).ok()?, size))
    }
}
