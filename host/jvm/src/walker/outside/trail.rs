//! Collects frames from what is already remembered, and notes the methods that are not.

use super::super::MethodCache;
use super::super::code::{self, Origin, Scopes};
use super::super::frames::{Position, Visitor};
use super::AsyncWalker;
use crate::memory::Memory;
use stackglot_model::{HostFrame, MethodId, WalkEnd};

/// The most frames of one walk.
pub const MAX_FRAMES: usize = 16_384;
/// How many frames one step can add past the limit.
pub const SPARE_FRAMES: usize = 264;
const MAX_BYTECODE: usize = u16::MAX as usize;

/// A method that has no id yet. Its addresses are only compared, never followed.
#[derive(Clone, Copy)]
pub struct UnresolvedMethod {
    /// The place of its frame, from the start of its walk.
    pub frame: u32,
    /// The address of its `Klass`.
    pub(crate) class: usize,
    pub(crate) number: u16,
}

/// One walk, at the end of two buffers.
pub struct FrameBuffer<'a> {
    frames: &'a mut Vec<HostFrame>,
    strangers: &'a mut Vec<UnresolvedMethod>,
    starts: (usize, usize),
    limit: usize,
    /// Whether the thread has not moved so far. What is read of one that has must not be remembered.
    is_still: &'a dyn Fn() -> bool,
}

impl<'a> FrameBuffer<'a> {
    /// It takes about `limit` frames, and up to [`SPARE_FRAMES`] more, in each buffer.
    pub fn new(
        frames: &'a mut Vec<HostFrame>,
        strangers: &'a mut Vec<UnresolvedMethod>,
        limit: usize,
    ) -> Self {
        Self {
            starts: (frames.len(), strangers.len()),
            frames,
            strangers,
            limit: limit.min(MAX_FRAMES),
            is_still: &|| true,
        }
    }

    /// Goes on with a walk that started at these places.
    pub fn resume(
        frames: &'a mut Vec<HostFrame>,
        strangers: &'a mut Vec<UnresolvedMethod>,
        starts: (usize, usize),
        limit: usize,
    ) -> Self {
        Self { starts, ..Self::new(frames, strangers, limit) }
    }

    /// For the stack of a thread that may move.
    pub fn while_still(self, is_still: &'a dyn Fn() -> bool) -> Self {
        Self { is_still, ..self }
    }

    /// The frames so far.
    pub fn frames(&self) -> &[HostFrame] {
        self.frames.get(self.starts.0..).unwrap_or_default()
    }

    /// Whether it wants more.
    pub fn has_room(&self) -> bool {
        self.frames().len() < self.limit
    }

    pub(super) fn move_top(&mut self, bci: i32) {
        if let Some(top) = self.frames.get_mut(self.starts.0) {
            *top = HostFrame::new(top.method(), bci);
        }
    }

    /// Keeps the first `count` frames.
    pub fn truncate(&mut self, count: usize) {
        self.frames.truncate(self.starts.0 + count);
        let kept = (self.strangers.get(self.starts.1..).unwrap_or_default())
            .partition_point(|stranger| (stranger.frame as usize) < count);
        self.strangers.truncate(self.starts.1 + kept);
    }
}

pub(super) struct Reader<'r, 't, M> {
    pub(super) sight: &'r AsyncWalker,
    pub(super) memory: &'r M,
    pub(super) trail: &'r mut FrameBuffer<'t>,
    epoch: u32,
    has_met_continuation: bool,
    /// Where the last walk went on from, and how many frames it had by then.
    pub(super) first_caller: Option<(Position, usize)>,
}

impl<'r, 't, M: Memory> Reader<'r, 't, M> {
    pub(super) fn new(
        sight: &'r AsyncWalker,
        memory: &'r M,
        trail: &'r mut FrameBuffer<'t>,
    ) -> Self {
        let epoch = sight.walker.jvm.epoch();
        Self { sight, memory, trail, epoch, has_met_continuation: false, first_caller: None }
    }

    /// Adds a frame. `bci` is given where the method's bytecode starts, unless it is native.
    #[inline]
    pub(super) fn push(
        &mut self,
        method: usize,
        bci: impl FnOnce(usize) -> Result<i32, WalkEnd>,
    ) -> Result<(), WalkEnd> {
        let (id, bytecode) = match self.sight.names.known_method(method, self.epoch) {
            Some(known) => known,
            None => self.note_stranger(method)?,
        };
        let bci = if bytecode == 0 { -1 } else { bci(bytecode)? };
        self.trail.frames.push(HostFrame::new(id, bci));
        Ok(())
    }

    #[cold]
    fn note_stranger(&mut self, method: usize) -> Result<(MethodId, usize), WalkEnd> {
        let layout = &self.sight.layout.method;
        let ((class, number), bytecode) =
            (layout.home(self.memory, method)?, layout.bytecode(self.memory, method)?);
        self.trail.strangers.push(UnresolvedMethod {
            frame: self.trail.frames().len() as u32,
            class,
            number,
        });
        Ok((MethodId::UNKNOWN, bytecode.unwrap_or(0)))
    }

    pub(super) fn push_scopes(&mut self, scopes: Scopes) -> Result<(), WalkEnd> {
        scopes.each(self.memory, |scope| self.push(scope.method, |_| Ok(scope.bci)))
    }

    /// Walks on from a frame that has made a call.
    pub(super) fn finish(&mut self, position: Position) -> Result<WalkEnd, WalkEnd> {
        self.has_met_continuation = false;
        self.first_caller = Some((position, self.trail.frames().len()));
        match position.advance(self.memory, self.sight.layout, self) {
            Ok(_) if self.has_met_continuation => Ok(WalkEnd::Continuation),
            Ok(position) if position.is_end() => Ok(WalkEnd::Bottom),
            Ok(_) => Ok(WalkEnd::Limit),
            Err(end @ (WalkEnd::Upcall | WalkEnd::ReturnBarrier)) => Ok(end),
            Err(stuck) => Err(stuck),
        }
    }

    #[cold]
    fn decode(&mut self, pc: usize, sp: usize) -> Result<Option<usize>, WalkEnd> {
        let AsyncWalker { layout, outside, names, .. } = self.sight;
        let frame = code::decode(self.memory, layout, (pc, sp), true)?;
        if let (Origin::NativeWrapper, Scopes::Sole(method)) = (frame.origin, frame.scopes)
            && method == outside.continuation_entry
        {
            self.has_met_continuation = true;
            return Ok(None);
        }
        let (start, strangers) = (self.trail.frames.len(), self.trail.strangers.len());
        self.push_scopes(frame.scopes)?;
        if self.trail.strangers.len() == strangers && (self.trail.is_still)() {
            names.remember(
                (self.memory, layout),
                (pc, &frame),
                self.trail.frames.get(start..).unwrap_or_default(),
                MethodCache::new_chain,
            );
        }
        Ok(Some(frame.size))
    }
}

impl<M: Memory> Visitor for Reader<'_, '_, M> {
    fn wants_more(&self) -> bool {
        self.trail.has_room()
    }

    fn interpreted(
        &mut self,
        method: usize,
        bytecode_pointer: usize,
        _: usize,
    ) -> Result<(), WalkEnd> {
        self.push(method, |start| match bytecode_pointer.wrapping_sub(start) {
            bci @ ..MAX_BYTECODE => Ok(bci as i32),
            _ => Err(WalkEnd::Fault),
        })
    }

    #[inline]
    fn generated(&mut self, pc: usize, sp: usize) -> Result<Option<usize>, WalkEnd> {
        let Some(Ok(cached)) = self.sight.names.known_return(self.sight.layout, pc) else {
            return self.decode(pc, sp);
        };
        self.sight.names.append(&cached, self.trail.frames);
        Ok(Some(cached.size()))
    }
}
