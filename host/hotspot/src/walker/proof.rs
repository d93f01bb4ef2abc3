//! The self-check. Until the walker has agreed with JVMTI on this JVM, it reads only through
//! [`Guarded`] memory and its answers are not used.
//!
//! The check runs on the first captures, since no Java frame exists when the JVM starts, and again
//! on the first ones that meet compiled code.

use super::code::{self, Origin};
use super::frames::{Position, Visitor};
use super::layout::Layout;
use super::memory::{Guarded, Memory, Stuck};
use crate::jvmti::LiveMethod;
use std::sync::atomic::{AtomicU32, Ordering};

/// How many walks must agree, for each kind of frame.
const AGREEMENTS: u32 = 2;
/// How many may differ. One can, by bad luck, if a class is redefined between the two walks.
const DISAGREEMENTS: u32 = 3;

#[derive(Default)]
pub(super) struct Proof {
    stacks: AtomicU32,
    compiled: AtomicU32,
    disagreements: AtomicU32,
}

/// Compares each frame with JVMTI's as it goes, so that nothing wrong is ever followed far.
struct Comparer<'a> {
    memory: &'a Guarded,
    layout: &'a Layout,
    expected: &'a [(LiveMethod, i32)],
    matched: usize,
    met_compiled: bool,
}

impl Comparer<'_> {
    fn compare(&mut self, method: usize, bci: i32) -> Result<(), Stuck> {
        let Some((expected_id, expected_bci)) = self.expected.get(self.matched) else {
            return Ok(());
        };
        let id = self.layout.method.id(self.memory, method)?;
        // The caches rely on an id pointing to its method, or to a newer version of it.
        let current = self.layout.method.id(self.memory, self.memory.read(id)?)?;
        self.layout.method.is_hidden(self.memory, method)?;
        if (id, current, bci) != (expected_id.address(), id, *expected_bci) {
            return Err(Stuck::Fault);
        }
        self.matched += 1;
        Ok(())
    }
}

impl Visitor for Comparer<'_> {
    fn wants_more(&self) -> bool {
        self.matched < self.expected.len()
    }

    fn interpreted(
        &mut self,
        method: usize,
        bytecode_pointer: usize,
        _: usize,
    ) -> Result<(), Stuck> {
        let bytecode = self.layout.method.bytecode(self.memory, method)?;
        self.compare(
            method,
            bytecode.map_or(-1, |start| bytecode_pointer.wrapping_sub(start) as i32),
        )
    }

    fn generated(&mut self, pc: usize, sp: usize) -> Result<Option<usize>, Stuck> {
        let frame = code::decode(self.memory, self.layout, (pc, sp), true)?;
        frame.scopes.each(self.memory, |scope| self.compare(scope.method, scope.bci))?;
        if let Origin::Compiled { .. } = frame.origin {
            let id = self.memory.field(frame.block.blob, self.layout.blob.compile_id)?;
            if !frame.block.still_holds(self.memory, self.layout, id)? {
                return Err(Stuck::Fault);
            }
            self.met_compiled = true;
        }
        Ok(Some(frame.size))
    }
}

impl Proof {
    #[inline]
    pub(super) fn covers_stacks(&self) -> bool {
        self.stacks.load(Ordering::Relaxed) >= AGREEMENTS && !self.has_failed()
    }

    #[inline]
    pub(super) fn covers_compiled_code(&self) -> bool {
        self.compiled.load(Ordering::Relaxed) >= AGREEMENTS
    }

    #[inline]
    pub(super) fn has_failed(&self) -> bool {
        self.disagreements.load(Ordering::Relaxed) >= DISAGREEMENTS
    }

    /// Walks the current thread, whose top frames JVMTI gives as `expected`.
    /// Returns true if this walk is the one that makes the proof fail.
    pub(super) fn attempt(
        &self,
        layout: &Layout,
        jni_env: usize,
        expected: &[(LiveMethod, i32)],
    ) -> bool {
        let Ok(memory) = &Guarded::new() else { return false };
        let mut comparer = Comparer { memory, layout, expected, matched: 0, met_compiled: false };
        let walk = Position::top(memory, layout, jni_env)
            .and_then(|top| top.advance(memory, layout, &mut comparer));
        let agrees = match walk {
            _ if expected.is_empty() => return false,
            Ok(_) => comparer.matched == expected.len(),
            Err(Stuck::UnknownFrame | Stuck::Barrier | Stuck::Upcall) => comparer.matched > 0,
            Err(_) => false,
        };
        if !agrees {
            return self.disagreements.fetch_add(1, Ordering::Relaxed) + 1 == DISAGREEMENTS;
        }
        self.stacks.fetch_add(1, Ordering::Relaxed);
        self.compiled.fetch_add(comparer.met_compiled.into(), Ordering::Relaxed);
        false
    }
}
