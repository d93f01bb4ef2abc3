//! Walks another thread's stack where it lies. The thread may move on or end meanwhile, and its classes
//! be unloaded. No read can fault, and the caller finds out afterwards that the walk is void.

use super::super::frames::Position;
use super::trail::{Ending, Reader, Trail};
use super::{IN_JAVA, Registers, Sight, VmThread};
use crate::memory::Memory;
use foldhash::fast::FixedState;
use std::hash::{BuildHasher, Hasher};

/// How much of a stack's top [`Sight::top_hash`] covers: some dozens of frames.
const HASHED_BYTES: usize = 2048;

/// What a thread was found to be doing.
pub(crate) enum Whereabouts {
    /// Running Java code, where only the thread itself knows its top frame.
    InJava,
    /// It has no Java frame.
    Nowhere,
    Stopped(Stopped),
}

/// The top of a stack that is standing still.
#[derive(Clone, Copy)]
pub(crate) enum Stopped {
    /// Its thread is outside Java code.
    Anchored(Anchor),
    /// Its thread is waiting in a signal handler.
    Interrupted(VmThread, Registers),
}

/// A thread's last Java frame.
#[derive(Clone, Copy)]
pub(crate) struct Anchor(Position);

impl Sight {
    /// `None` if the thread cannot be read.
    pub(crate) fn find(&self, thread: VmThread) -> Option<Whereabouts> {
        if thread.state()? == IN_JAVA || thread.field::<usize>(self.outside.unpacking)? != 0 {
            return Some(Whereabouts::InJava);
        }
        Some(match Position::top(&self.memory, self.layout, thread.address).ok()? {
            top if top.is_end() => Whereabouts::Nowhere,
            top => Whereabouts::Stopped(Stopped::Anchored(Anchor(top))),
        })
    }

    /// A hash of where the thread's Java frames start, and of their first words.
    pub(crate) fn top_hash(&self, thread: VmThread) -> Option<u64> {
        let top = Position::top(&self.memory, self.layout, thread.address).ok()?;
        let mut hasher = FixedState::with_seed(top.sp as u64).build_hasher();
        let end = if top.is_end() { 0 } else { top.stack_base.min(top.sp + HASHED_BYTES) };
        for address in (top.sp..end).step_by(8) {
            hasher.write_usize(self.memory.read(address).ok()?);
        }
        Some(hasher.finish())
    }

    pub(crate) fn walk_stopped(&self, stopped: &Stopped, trail: &mut Trail<'_>) -> Ending {
        match *stopped {
            Stopped::Anchored(Anchor(top)) => {
                Reader::new(self, &self.memory, trail).finish(top).unwrap_or(Ending::Lost)
            }
            Stopped::Interrupted(thread, at) => self.walk_interrupted(thread, at, trail),
        }
    }

    /// The first frame that is making a call, and its place in the stack.
    pub(super) fn first_caller(&self, stopped: &Stopped) -> Option<(Position, usize)> {
        match *stopped {
            Stopped::Anchored(Anchor(top)) => Some((top, 0)),
            Stopped::Interrupted(thread, at) => {
                let (frames, strangers) = &mut Default::default();
                let trail = Trail::new(frames, strangers, usize::MAX);
                self.search(thread, at, &mut trail.while_still(&|| false))?.1
            }
        }
    }
}
