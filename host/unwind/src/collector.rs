//! Turns physical frames into Java frames, through the cache. This is the inner loop of every walk.

use crate::code_cache::{CodeFrame, FrameKind};
use crate::frame::Visitor;
use crate::frame_buffer::MethodResolver;
use crate::frame_cache::{CachedMethod, FrameCache};
use crate::memory::Memory;
use crate::release::Layout;
use crate::scope_desc::Scopes;
use stackglot_model::{HostFrame, WalkEnd};
use std::ops::Range;

const MAX_BYTECODE: usize = u16::MAX as usize;

/// An `Unwinder` and a `FrameBuffer`, side by side so that the loop follows no pointer to either.
pub(crate) struct Collector<'a, M, R> {
    pub(crate) memory: &'a M,
    pub(crate) layout: &'a Layout,
    pub(crate) cache: &'a FrameCache,
    pub(crate) epoch: u32,
    pub(crate) frames: &'a mut Vec<HostFrame>,
    /// The places in `frames` that the walk may fill.
    pub(crate) room: Range<usize>,
    pub(crate) resolver: &'a mut R,
}

impl<M: Memory, R: MethodResolver> Collector<'_, M, R> {
    #[inline(always)]
    fn method(&mut self, method: usize) -> Result<CachedMethod, WalkEnd> {
        let cached = self.cache.method(self.memory, method, self.epoch);
        Ok(if let Some(cached) = cached { cached } else { self.resolve(method)? })
    }

    #[cold]
    #[inline(never)]
    fn resolve(&mut self, method: usize) -> Result<CachedMethod, WalkEnd> {
        let place = self.frames.len() - self.room.start;
        self.resolver.resolve(self.memory, &self.layout.method, method, place)
    }

    pub(crate) fn push(&mut self, method: usize, bci: i32) -> Result<(), WalkEnd> {
        let CachedMethod { id, bytecode } = self.method(method)?;
        self.frames.push(HostFrame::new(id, if bytecode == 0 { -1 } else { bci }));
        Ok(())
    }

    pub(crate) fn push_scopes(&mut self, scopes: Scopes) -> Result<(), WalkEnd> {
        scopes.each(self.memory, |scope| self.push(scope.method, scope.bci))
    }

    fn is_continuation_entry(&mut self, method: usize) -> Result<bool, WalkEnd> {
        if R::IS_ASYNC {
            return Ok(method == self.layout.continuation_entry);
        }
        self.method(method).map(|method| self.resolver.is_continuation_entry(method.id))
    }

    #[cold]
    #[inline(never)]
    fn decode(&mut self, pc: usize, sp: usize) -> Result<usize, WalkEnd> {
        let (memory, layout, start) = (self.memory, self.layout, self.frames.len());
        let frame = CodeFrame::read(memory, layout, pc, sp, self.resolver.may_decode())?;
        if let (FrameKind::NativeWrapper, Scopes::Sole(method)) = (frame.kind, frame.scopes)
            && self.is_continuation_entry(method)?
        {
            return Err(WalkEnd::Continuation);
        }
        self.push_scopes(frame.scopes)?;
        let frames = self.frames.get(start..).unwrap_or_default();
        self.resolver.observe(Some((frame.kind, frames.len())));
        // A deoptimised frame's address is shared by the whole method, and a stub has no id by which
        // to validate an entry.
        if matches!(frame.kind, FrameKind::Compiled(_) | FrameKind::NativeWrapper)
            && self.resolver.may_cache(start - self.room.start)
            && frame.block.still_holds::<false>(memory, layout, frame.compile_id)
        {
            self.cache.insert_frame(pc, &frame, frames, !R::IS_ASYNC);
        }
        Ok(frame.size)
    }
}

impl<M: Memory, R: MethodResolver> Visitor for Collector<'_, M, R> {
    #[inline(always)]
    fn wants_more(&self) -> bool {
        self.frames.len() < self.room.end
    }

    #[inline(always)]
    fn interpreted(&mut self, method: usize, bcp: usize, _: usize) -> Result<(), WalkEnd> {
        let CachedMethod { id, bytecode } = self.method(method)?;
        let bci = match bcp.wrapping_sub(bytecode) {
            _ if bytecode == 0 => -1,
            MAX_BYTECODE.. if R::IS_ASYNC => return Err(WalkEnd::Fault),
            bci => bci as i32,
        };
        self.frames.push(HostFrame::new(id, bci));
        self.resolver.observe(Some((FrameKind::Interpreted, 1)));
        Ok(())
    }

    #[inline(always)]
    fn compiled(&mut self, pc: usize, sp: usize) -> Result<usize, WalkEnd> {
        let cache = self.cache;
        if let Some(cached) = cache.frame(pc) {
            if cached.is_current(self.memory, self.layout) {
                cache.append(&cached, self.frames);
                self.resolver.observe(Some((cached.kind(), cached.count())));
                return Ok(cached.size());
            }
            self.resolver.observe(None);
        }
        #[expect(clippy::needless_question_mark, reason = "keeps a hit's result in registers")]
        Ok(self.decode(pc, sp)?)
    }
}
