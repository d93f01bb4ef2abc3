//! Walks another thread's stack where it lies. The thread may move on or end meanwhile, and its classes
//! be unloaded. No read can fault, and the caller finds out afterwards that the walk is void.

use super::super::frames::Position;
use super::trail::{FrameBuffer, Reader};
use super::{AsyncWalker, IN_JAVA, Registers, VmThread};
use crate::memory::Memory;
use foldhash::fast::FixedState;
use stackglot_model::WalkEnd;
use std::hash::{BuildHasher, Hasher};

/// How much of a stack's top [`AsyncWalker::top_hash`] covers: some dozens of frames.
const HASHED_BYTES: usize = 2048;

/// The top of a stack that is standing still.
#[derive(Clone, Copy)]
pub enum StackTop {
    /// Its thread is outside Java code.
    Anchored(Anchor),
    /// Its thread is waiting in a signal handler.
    Interrupted(VmThread, Registers),
}

/// A thread's last Java frame.
#[derive(Clone, Copy)]
pub struct Anchor(Position);

impl AsyncWalker {
    /// The error is `Bottom` if the thread has no Java frame.
    pub fn stack_top(&self, thread: VmThread) -> Result<StackTop, WalkEnd> {
        let unpacking = thread.field::<usize>(self.outside.unpacking).ok_or(WalkEnd::Fault)?;
        if thread.state().ok_or(WalkEnd::Fault)? == IN_JAVA || unpacking != 0 {
            return Err(WalkEnd::Running);
        }
        match Position::top(&self.memory, self.layout, thread.address)? {
            top if top.is_end() => Err(WalkEnd::Bottom),
            top => Ok(StackTop::Anchored(Anchor(top))),
        }
    }

    /// A hash of where the thread's Java frames start, and of their first words.
    pub fn top_hash(&self, thread: VmThread) -> Option<u64> {
        let top = Position::top(&self.memory, self.layout, thread.address).ok()?;
        let mut hasher = FixedState::with_seed(top.sp as u64).build_hasher();
        let end = if top.is_end() { 0 } else { top.stack_base.min(top.sp + HASHED_BYTES) };
        for address in (top.sp..end).step_by(8) {
            hasher.write_usize(self.memory.read(address).ok()?);
        }
        Some(hasher.finish())
    }

    /// Walks a stack that is standing still.
    pub fn walk_stopped(&self, stopped: &StackTop, trail: &mut FrameBuffer<'_>) -> WalkEnd {
        match *stopped {
            StackTop::Anchored(Anchor(top)) => {
                Reader::new(self, &self.memory, trail).finish(top).unwrap_or_else(|end| end)
            }
            StackTop::Interrupted(thread, at) => self.walk_interrupted(thread, at, trail),
        }
    }

    /// The first frame that is making a call, and its place in the stack.
    pub(super) fn first_caller(&self, stopped: &StackTop) -> Option<(Position, usize)> {
        match *stopped {
            StackTop::Anchored(Anchor(top)) => Some((top, 0)),
            StackTop::Interrupted(thread, at) => {
                let (frames, strangers) = &mut Default::default();
                let trail = FrameBuffer::new(frames, strangers, usize::MAX);
                self.search(thread, at, &mut trail.while_still(&|| false))?.1
            }
        }
    }
}
