//! The format of a recording, and the walks that are made of it. The probe in `host/jvm/examples` runs
//! these same walks on a live JVM, and keeps the words that they read.

use serde::{Deserialize, Serialize};
use stackglot_model::{HostFrame, MethodId, WalkEnd};
use stackglot_unwind::arch::Processor;
use stackglot_unwind::compare::{Verdict, compare};
use stackglot_unwind::release::{Exports, Layout, MethodLayout, Release};
use stackglot_unwind::{
    CachedMethod, FrameBuffer, FrameCache, FrameKind, Memory, MethodResolver, Registers,
    SPARE_FRAMES, StackTop, Unwinder, Witness, Word,
};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// More frames than any recorded stack has.
const LIMIT: usize = 512;

/// A `jmethodID` and a bytecode index.
pub type JavaFrame = (usize, i32);

/// Stored as JSON, in gzip.
#[derive(Default, Serialize, Deserialize)]
pub struct Recording {
    pub release: u32,
    pub is_aarch64: bool,
    /// The entries of `VMStructs` that are used.
    pub exports: BTreeMap<String, usize>,
    pub continuation_entry: usize,
    /// The addresses and values of the words that finding the layout reads.
    pub words: Vec<(usize, usize)>,
    pub stacks: Vec<Stack>,
    /// By `jmethodID`, for interrupted stacks.
    pub names: BTreeMap<usize, String>,
}

/// One thread at one instant.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stack {
    /// The words that no earlier walk has read with this value.
    pub words: Vec<(usize, usize)>,
    /// Its `JavaThread`.
    pub thread: usize,
    /// Empty unless it was interrupted.
    pub registers: Vec<u64>,
    pub is_virtual: bool,
    /// Where a virtual thread's other frames are.
    pub chunks: Vec<Range<usize>>,
    /// JVMTI's answer, unless it was interrupted.
    pub expected: Vec<JavaFrame>,
}

/// Memory that is made of aligned words.
#[derive(Clone, Copy)]
pub struct Words<'a>(pub &'a dyn Fn(usize) -> Option<usize>);

/// The same, with its processor.
#[derive(Clone, Copy)]
struct Of<'a, const IS_AARCH64: bool>(Words<'a>);

/// Binds `$memory` to the memory of a JVM on one processor or the other.
macro_rules! on_processor {
    ($is_aarch64:expr, $memory:ident => $work:expr) => {
        match $is_aarch64 {
            true => {
                let $memory = Of::<true>($memory);
                $work
            }
            false => {
                let $memory = Of::<false>($memory);
                $work
            }
        }
    };
}

impl<const IS_AARCH64: bool> Memory for Of<'_, IS_AARCH64> {
    const PROCESSOR: Processor = if IS_AARCH64 { Processor::Aarch64 } else { Processor::X86_64 };

    fn read<T: Word>(&self, address: usize) -> Result<T, WalkEnd> {
        let (mut words, skipped) = ([0_usize; 3], address % 8);
        for (index, word) in words[..(skipped + size_of::<T>()).div_ceil(8)].iter_mut().enumerate()
        {
            *word = self.0.0((address - skipped).wrapping_add(index * 8)).ok_or(WalkEnd::Fault)?;
        }
        Ok(bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&words)[skipped..][..size_of::<T>()]))
    }
}

/// The JVM that was recorded.
pub struct Target {
    layout: Layout,
    is_aarch64: bool,
}

impl Recording {
    pub fn layout(&self, exports: Exports<'_>, memory: Words<'_>) -> Result<Target, String> {
        let layout = on_processor!(self.is_aarch64, memory => {
            let layout = Layout::find(exports, &memory, Release(self.release))?;
            layout.for_async_walks(exports, &memory, self.continuation_entry)?
        });
        Ok(Target { layout, is_aarch64: self.is_aarch64 })
    }
}

impl Target {
    /// As the self-check does.
    pub fn compare(&self, memory: Words<'_>, thread: usize, frames: &[JavaFrame]) -> Verdict {
        on_processor!(self.is_aarch64, memory => compare(&memory, &self.layout, thread, frames))
    }
}

/// No class is unloaded during a walk, so any word that is not null will do for a weak reference.
fn witness(layout: &MethodLayout, method: usize, jmethod_id: usize) -> Witness {
    match layout.ids_are_pointers {
        true => Witness::Id(jmethod_id),
        false => Witness::Class(method.wrapping_add(layout.const_method)),
    }
}

/// What a walk has found.
#[derive(Debug, PartialEq, Eq)]
pub struct Walked {
    pub frames: Vec<JavaFrame>,
    pub end: WalkEnd,
}

/// Stands for the JVM's side of a walk: a method's id is the place of its `jmethodID` in a list.
#[derive(Default)]
pub struct Walker {
    cache: FrameCache,
    ids: Vec<usize>,
    /// What [`walk_in_steps`](Self::walk_in_steps) has met on the stack, and in chunks.
    pub kinds: [BTreeSet<(FrameKind, usize)>; 2],
}

struct Resolver<'a> {
    cache: &'a FrameCache,
    ids: &'a mut Vec<usize>,
    kinds: &'a mut BTreeSet<(FrameKind, usize)>,
    continuation_entry: usize,
}

impl MethodResolver for Resolver<'_> {
    const IS_ASYNC: bool = false;

    fn resolve(
        &mut self,
        memory: &impl Memory,
        layout: &MethodLayout,
        method: usize,
        _: usize,
    ) -> Result<CachedMethod, WalkEnd> {
        if method == self.continuation_entry {
            return Ok(CachedMethod { id: MethodId::UNKNOWN, bytecode: 0 });
        }
        let jmethod_id = layout.id(memory, method)?;
        let id = MethodId(self.ids.len() as u32);
        let resolved = CachedMethod { id, bytecode: layout.bytecode(memory, method)? };
        self.ids.push(jmethod_id);
        self.cache.insert_method(method, witness(layout, method, jmethod_id), 0, resolved);
        Ok(resolved)
    }

    fn is_continuation_entry(&self, method: MethodId) -> bool {
        method == MethodId::UNKNOWN
    }

    fn observe(&mut self, frame: Option<(FrameKind, usize)>) {
        self.kinds.extend(frame);
    }
}

impl Walker {
    /// As a signal handler walks, or another thread. Later walks find the methods in the cache.
    pub fn walk_async(&mut self, memory: Words<'_>, jvm: &Target, stack: &Stack) -> Walked {
        on_processor!(jvm.is_aarch64, memory => self.walk_at_once(memory, &jvm.layout, stack))
    }

    fn walk_at_once(
        &mut self,
        memory: impl Memory + Copy,
        layout: &Layout,
        stack: &Stack,
    ) -> Walked {
        let unwinder = Unwinder { memory, layout, cache: &self.cache, epoch: 0 };
        let room = LIMIT + SPARE_FRAMES;
        let (mut frames, mut unresolved) = (Vec::with_capacity(room), Vec::with_capacity(room));
        let buffer = &mut FrameBuffer::new(&mut frames, &mut unresolved, LIMIT);
        let walk = |top| unwinder.walk_async(&top, buffer);
        let end = top(&unwinder, stack).map_or_else(|end| end, walk);
        let mut end = with_chunks(&unwinder, stack, buffer, end);
        assert_eq!([frames.capacity(), unresolved.capacity()], [room; 2], "it has allocated");

        // A walk that fails can end before the frame of its last method.
        unresolved.retain(|method| (method.frame as usize) < frames.len());
        for method in unresolved {
            let Ok(jmethod_id) = layout.method.id_in(&memory, method.klass, method.idnum) else {
                frames.truncate(method.frame as usize);
                end = WalkEnd::NoMethodId;
                break;
            };
            let (id, frame) = (MethodId(self.ids.len() as u32), &mut frames[method.frame as usize]);
            *frame = HostFrame::new(id, frame.bci());
            self.ids.push(jmethod_id);
            if let Ok(address) = layout.method.newest(&memory, method.address)
                && let Ok(bytecode) = layout.method.bytecode(&memory, address)
            {
                self.cache.insert_method(
                    address,
                    witness(&layout.method, address, jmethod_id),
                    0,
                    CachedMethod { id, bytecode },
                );
            }
        }
        self.walked(&frames, end)
    }

    /// As a thread walks itself, but with a pause after each physical frame.
    pub fn walk_in_steps(
        &mut self,
        memory: Words<'_>,
        jvm: &Target,
        stack: &Stack,
        entry: usize,
    ) -> Walked {
        on_processor!(jvm.is_aarch64, memory => self.walk_with_pauses(memory, &jvm.layout, stack, entry))
    }

    fn walk_with_pauses(
        &mut self,
        memory: impl Memory + Copy,
        layout: &Layout,
        stack: &Stack,
        continuation_entry: usize,
    ) -> Walked {
        let Self { cache, ids, kinds: [on_stack, in_chunks] } = self;
        let (unwinder, mut frames) = (Unwinder { memory, layout, cache, epoch: 0 }, Vec::new());
        let resolver = Resolver { cache, ids, kinds: on_stack, continuation_entry };
        let buffer = &mut FrameBuffer::with_resolver(&mut frames, resolver, 0);
        let mut end = WalkEnd::Running;
        if let Ok(StackTop::Anchored(mut frame)) = top(&unwinder, stack) {
            end = WalkEnd::Limit;
            while end == WalkEnd::Limit && buffer.limit < LIMIT {
                buffer.limit = buffer.frames().len() + 1;
                end = unwinder.walk(&memory, &mut frame, buffer);
            }
        }
        let resolver = Resolver { cache, ids, kinds: in_chunks, continuation_entry };
        let buffer = &mut FrameBuffer::with_resolver(&mut frames, resolver, LIMIT);
        let end = with_chunks(&unwinder, stack, buffer, end);
        self.walked(&frames, end)
    }

    /// How many slots each frame has, as far as they are on the stack.
    pub fn count_slots(&self, memory: Words<'_>, jvm: &Target, stack: &Stack) -> Vec<usize> {
        let frames = on_processor!(jvm.is_aarch64, memory => {
            let unwinder = Unwinder { memory, layout: &jvm.layout, cache: &self.cache, epoch: 0 };
            top(&unwinder, stack).map(|top| unwinder.slots(&top, LIMIT).0)
        });
        frames.iter().flatten().map(|frame| frame.slots.len()).collect()
    }

    fn walked(&self, frames: &[HostFrame], end: WalkEnd) -> Walked {
        let id = |frame: &HostFrame| self.ids.get(frame.method().0 as usize).copied().unwrap_or(0);
        Walked { frames: frames.iter().map(|frame| (id(frame), frame.bci())).collect(), end }
    }
}

fn top(unwinder: &Unwinder<'_, impl Memory + Copy>, stack: &Stack) -> Result<StackTop, WalkEnd> {
    match stack.registers.first_chunk() {
        Some(words) => Ok(StackTop::Interrupted(stack.thread, Registers(*words))),
        None => unwinder.stack_top(stack.thread),
    }
}

fn with_chunks(
    unwinder: &Unwinder<'_, impl Memory + Copy>,
    stack: &Stack,
    buffer: &mut FrameBuffer<'_, impl MethodResolver>,
    end: WalkEnd,
) -> WalkEnd {
    if end != WalkEnd::ReturnBarrier {
        return end;
    }
    let walk = |chunk| unwinder.walk_chunk(&unwinder.memory, chunk, buffer);
    stack.chunks.iter().cloned().try_for_each(walk).err().unwrap_or(WalkEnd::Continuation)
}
