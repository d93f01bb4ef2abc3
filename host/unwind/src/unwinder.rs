//! The front end: a walk from a frame, from the top of another thread, or through a continuation's chunks.

use crate::arch::Registers;
use crate::chunks::{self, Chunks};
use crate::collector::Collector;
use crate::frame::{self, Frame};
use crate::frame_buffer::{FrameBuffer, MethodResolver};
use crate::frame_cache::FrameCache;
use crate::lookahead::InCode;
use crate::memory::Memory;
use crate::release::Layout;
use crate::thread::VmThread;
use stackglot_model::WalkEnd;
use std::ops::Range;

/// How much of a stack's top [`Unwinder::top_hash`] covers: some dozens of frames.
const HASHED_BYTES: usize = 2048;

/// Walks the stacks of one JVM. It is made anew for each walk, at no cost.
#[derive(Clone, Copy)]
pub struct Unwinder<'a, M> {
    /// The JVM's memory.
    pub memory: M,
    /// Asynchronous walks need one from [`Layout::for_async_walks`].
    pub layout: &'a Layout,
    /// What earlier walks have found.
    pub cache: &'a FrameCache,
    /// Rises before any class is redefined, which voids the cached methods.
    pub epoch: u32,
}

/// Where the walk of another thread starts.
#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "a signal handler cannot box it")]
pub enum StackTop {
    /// The thread is outside Java code, and its `JavaFrameAnchor` gives this frame.
    Anchored(Frame),
    /// The `JavaThread` at this address is in a signal handler.
    Interrupted(usize, Registers),
}

impl StackTop {
    /// Those of an interrupted thread.
    pub fn registers(&self) -> Option<&Registers> {
        if let Self::Interrupted(_, registers) = self { Some(registers) } else { None }
    }
}

impl<'a, M: Memory + Copy> Unwinder<'a, M> {
    /// Walks on from `frame`. At the buffer's limit, that is left where the walk can resume. `stack` is
    /// the JVM's memory too, by a way that may be faster for [`Frame::stack`].
    #[inline(always)]
    pub fn walk<R: MethodResolver>(
        &self,
        stack: &impl Memory,
        frame: &mut Frame,
        buffer: &mut FrameBuffer<'_, R>,
    ) -> WalkEnd {
        match frame.visit(stack, self.layout, &mut self.collector(buffer)) {
            Ok(next) => {
                *frame = next;
                if next.is_end() { WalkEnd::Bottom } else { WalkEnd::Limit }
            }
            Err(end) => end,
        }
    }

    /// Walks another thread, or the current one from a signal handler. The frames count only if every
    /// return address is one that the JVM has recorded: see [`WalkEnd::is_failure`].
    pub fn walk_async(&self, top: &StackTop, buffer: &mut FrameBuffer<'_>) -> WalkEnd {
        self.walk_from(top, buffer).0
    }

    /// The same, with where the frames' variables are read from, if they can be.
    pub fn walk_from(
        &self,
        top: &StackTop,
        buffer: &mut FrameBuffer<'_>,
    ) -> (WalkEnd, Option<Start>) {
        match *top {
            StackTop::Anchored(frame) => {
                (self.walk(&self.memory, &mut { frame }, buffer), Some(frame.into()))
            }
            StackTop::Interrupted(thread, ref at) => {
                self.search(thread, at, buffer).unwrap_or_else(|end| (end, None))
            }
        }
    }

    /// The second of those alone. This allocates.
    pub fn start(&self, top: &StackTop) -> Option<Start> {
        if let StackTop::Anchored(frame) = *top {
            return Some(frame.into());
        }
        let (frames, unresolved) = &mut Default::default();
        self.walk_from(
            top,
            &mut FrameBuffer::new(frames, unresolved, usize::MAX).while_still(&|| false),
        )
        .1
    }

    /// Adds the frames that a virtual thread has on the heap, and shows `note` each chunk's copied words.
    pub fn walk_chunks<H: Chunks, R: MethodResolver>(
        &self,
        heap: &H,
        thread: &H::Object,
        buffer: &mut FrameBuffer<'_, R>,
        mut note: impl FnMut(&[usize]),
    ) -> WalkEnd {
        let walked = chunks::each(heap, thread, |_, words| {
            note(words.copy);
            self.walk_chunk(&words.memory(&self.memory), words.frames.clone(), buffer)
        });
        walked.err().unwrap_or(if buffer.has_room() {
            WalkEnd::Continuation
        } else {
            WalkEnd::Limit
        })
    }

    /// Adds the frames of one chunk, which `stack` has at these addresses.
    pub fn walk_chunk<R: MethodResolver>(
        &self,
        stack: &impl Memory,
        frames: Range<usize>,
        buffer: &mut FrameBuffer<'_, R>,
    ) -> Result<(), WalkEnd> {
        let visited = frame::visit_chunk(stack, self.layout, frames, &mut self.collector(buffer));
        // No frame of a chunk is a continuation's entry.
        visited
            .map_err(|end| if end == WalkEnd::Continuation { WalkEnd::UnknownFrame } else { end })
    }

    /// The `JavaThread` at this address.
    pub fn thread(&self, address: usize) -> VmThread<'a, M> {
        VmThread::new(self.memory, &self.layout.thread, address)
    }

    /// Of a thread that is outside Java code. The error is `Bottom` if it has no Java frame.
    pub fn stack_top(&self, thread: usize) -> Result<StackTop, WalkEnd> {
        if self.thread(thread).is_in_java() || self.thread(thread).is_deoptimising()? {
            return Err(WalkEnd::Running);
        }
        let frame = Frame::last_java(&self.memory, self.layout, thread)?;
        if frame.is_end() { Err(WalkEnd::Bottom) } else { Ok(StackTop::Anchored(frame)) }
    }

    /// A hash of where a thread's Java frames start, and of their first words.
    pub fn top_hash(&self, thread: usize) -> Option<u64> {
        let stack = Frame::last_java(&self.memory, self.layout, thread).ok()?.stack();
        let mut words = stack.start / 8..stack.end.min(stack.start + HASHED_BYTES) / 8;
        // A library's hasher keeps state that does not fit in registers across `SafeFetch`.
        words.try_fold(stack.start as u64, |hash, word| {
            let mixed = hash.rotate_left(23) ^ self.memory.read::<u64>(word * 8).ok()?;
            Some(mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15))
        })
    }

    /// Changes whenever a collection starts; `None` during one.
    pub fn collections(&self) -> Option<u32> {
        self.layout.collections(&self.memory)
    }

    #[inline(always)]
    pub(crate) fn collector<'c, R>(
        &'c self,
        buffer: &'c mut FrameBuffer<'_, R>,
    ) -> Collector<'c, M, R> {
        let Self { ref memory, layout, cache, epoch } = *self;
        let FrameBuffer { frames, start, limit, resolver } = buffer;
        Collector { memory, layout, cache, epoch, frames, room: *start..*start + *limit, resolver }
    }
}

/// The top of a stack that has been walked.
#[derive(Clone, Copy)]
pub struct Start {
    /// The `JavaThread`, if it was interrupted.
    pub(crate) thread: usize,
    /// The first frame that is making a call or is the interpreter's, and its place in the walk.
    pub(crate) caller: Frame,
    pub(crate) place: usize,
    pub(crate) running: Running,
}

/// What the top frame is doing.
#[derive(Clone, Copy, Default)]
pub(crate) enum Running {
    /// Any frame above the first caller is being entered.
    #[default]
    Calling,
    /// With whether a register has told its bytecode index.
    Interpreter {
        has_bci: bool,
    },
    Code(InCode),
}

impl From<Frame> for Start {
    fn from(caller: Frame) -> Self {
        Self { thread: 0, caller, place: 0, running: Running::Calling }
    }
}
