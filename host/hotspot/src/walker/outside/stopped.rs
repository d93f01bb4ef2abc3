//! Walks a copy of another thread's stack. The thread may move on or end meanwhile, which cannot hurt:
//! the caller finds that out afterwards.

use super::super::frames::Position;
use super::super::memory::{Copying, Memory, Probed};
use super::trail::{Ending, Reader, Trail};
use super::{IN_JAVA, Sight};

/// The most that is copied of one stack, in bytes.
const MAX_STACK: usize = 4 << 20;

/// What a thread was found to be doing.
pub(crate) enum Whereabouts {
    /// Running Java code, where only the thread itself knows its top frame.
    InJava,
    /// It has no Java frame.
    Nowhere,
    Stopped(Stopped),
}

/// A copy of the Java frames of a thread that is outside Java code.
pub(crate) struct Stopped {
    pub(super) top: Position,
    origin: usize,
    words: Vec<usize>,
}

impl Stopped {
    pub(super) fn memory(&self, sight: &Sight) -> Probed<'_> {
        sight.memory(0..0).with_copy(self.origin, &self.words)
    }
}

impl Sight {
    /// `thread` is, or lately was, the address of a `JavaThread`. `None` if it cannot be read.
    pub(crate) fn find(&self, thread: usize) -> Option<Whereabouts> {
        let (layout, outside) = (self.layout, self.outside);
        let mut fields = vec![0_usize; outside.thread_size / 8];
        Copying::fill(thread, &mut fields).ok()?;
        let memory = self.memory(0..0).with_copy(thread, &fields);
        let anchor = thread + layout.thread_anchor;
        if memory.field::<u32>(thread, outside.thread_state).ok()? == IN_JAVA
            || memory.field::<usize>(thread, outside.unpacking).ok()? != 0
        {
            return Some(Whereabouts::InJava);
        }
        let sp @ 1.. = memory.field::<usize>(anchor, layout.anchor_sp).ok()? else {
            return Some(Whereabouts::Nowhere);
        };
        let (origin, stack_base) =
            (sp.checked_sub(16)?, memory.field::<usize>(thread, layout.thread_stack_base).ok()?);
        let mut words =
            vec![
                0;
                stack_base.checked_sub(origin).filter(|size| (24..=MAX_STACK).contains(size))? / 8
            ];
        Copying::fill(origin, &mut words).ok()?;
        let pc = Some(memory.field(anchor, layout.anchor_pc).ok()?)
            .filter(|pc| *pc != 0)
            .unwrap_or(words[1]);
        let top = Position { pc, sp, fp: memory.field(anchor, layout.anchor_fp).ok()?, stack_base };
        Some(Whereabouts::Stopped(Stopped { top, origin, words }))
    }

    pub(crate) fn walk_stopped(&self, stopped: &Stopped, trail: &mut Trail<'_>) -> Ending {
        Reader::new(self, &stopped.memory(self), trail).finish(stopped.top).unwrap_or(Ending::Lost)
    }
}
