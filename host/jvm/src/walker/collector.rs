//! Collects the frames of the current thread, and names each method that is new.

use super::code::{self, Origin};
use super::frames::Visitor;
use super::names::{Lookup, MethodCache};
use super::{FrameKinds, is_continuation_entry};
use stackglot_model::{HostFrame, Methods, WalkEnd};

/// With `COUNT`, it also counts the kinds of frames.
pub(super) struct Collector<'a, const COUNT: bool> {
    pub(super) lookup: Lookup<'a>,
    pub(super) frames: &'a mut Vec<HostFrame>,
    pub(super) wanted: usize,
    pub(super) compiled_is_proven: bool,
    pub(super) kinds: &'a mut FrameKinds,
}

impl<const COUNT: bool> Collector<'_, COUNT> {
    #[cold]
    #[inline(never)]
    fn decode(&mut self, pc: usize, sp: usize) -> Result<Option<usize>, WalkEnd> {
        let Lookup { memory, layout, names, .. } = self.lookup;
        let frame = code::decode(memory, layout, (pc, sp), self.compiled_is_proven)?;
        let start = self.frames.len();
        frame.scopes.each(memory, |scope| {
            self.frames.push(HostFrame::new(self.lookup.method(scope.method)?.0, scope.bci));
            Ok(())
        })?;
        let frames = &self.frames[start..];
        if COUNT {
            self.kinds.count(frame.origin, frames.len());
        }
        if frame.origin == Origin::NativeWrapper
            && names.get(frames[0].method()).is_some_and(is_continuation_entry)
        {
            self.frames.pop();
            return self.end_of_continuation();
        }
        names.remember((memory, layout), (pc, &frame), frames, MethodCache::shared_chain);
        Ok(Some(frame.size))
    }

    /// A virtual thread's stack ends at its continuation. Any other use of one is left to JVMTI.
    pub(super) fn end_of_continuation(&self) -> Result<Option<usize>, WalkEnd> {
        let mut bottom = self.frames.iter().rev().take(4);
        let is_virtual_thread = bottom.any(|frame| {
            let method = self.lookup.names.get(frame.method());
            method.is_some_and(|method| method.class.starts_with("java.lang.VirtualThread"))
        });
        if is_virtual_thread { Ok(None) } else { Err(WalkEnd::UnknownFrame) }
    }
}

impl<const COUNT: bool> Visitor for Collector<'_, COUNT> {
    #[inline(always)]
    fn wants_more(&self) -> bool {
        self.frames.len() < self.wanted
    }

    #[inline(always)]
    fn interpreted(
        &mut self,
        method: usize,
        bytecode_pointer: usize,
        _: usize,
    ) -> Result<(), WalkEnd> {
        let (id, bytecode) = self.lookup.method(method)?;
        let bci = if bytecode == 0 { -1 } else { bytecode_pointer.wrapping_sub(bytecode) as i32 };
        self.frames.push(HostFrame::new(id, bci));
        if COUNT {
            self.kinds.interpreted += 1;
        }
        Ok(())
    }

    #[inline(always)]
    fn generated(&mut self, pc: usize, sp: usize) -> Result<Option<usize>, WalkEnd> {
        let Lookup { layout, names, .. } = self.lookup;
        let cached = match names.known_return(layout, pc) {
            Some(Ok(cached)) => cached,
            stale => {
                if COUNT {
                    self.kinds.stale_entries += u64::from(stale.is_some());
                }
                return self.decode(pc, sp);
            }
        };
        names.append(&cached, self.frames);
        if COUNT {
            let compiled = Origin::Compiled { level: cached.level(), deoptimised: false };
            self.kinds.count(
                if cached.level() == 0 { Origin::NativeWrapper } else { compiled },
                cached.count(),
            );
        }
        Ok(Some(cached.size()))
    }
}
