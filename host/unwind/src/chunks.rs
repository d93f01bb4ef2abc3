//! The frames that a virtual thread keeps on the heap, in a list of `StackChunk` objects.

use crate::arch::{LINK, Processor};
use crate::memory::{Memory, Word};
use crate::release::chunk_bottom;
use stackglot_model::WalkEnd;
use stackglot_plan::Heap;
use std::ops::Range;

/// The class of a chunk.
pub const STACK_CHUNK: &str = "jdk.internal.vm.StackChunk";
/// More chunks, and more words in one, than any stack has.
const MAX_CHUNKS: usize = 4096;
const MAX_WORDS: i64 = 1 << 24;
/// The frame pointer and the return address of a chunk's top frame lie before it.
const LINK_WORDS: i64 = LINK as i64 / 8;

/// The used part of a chunk's stack.
pub struct Words<'a> {
    /// The addresses of its frames, which follow the link: in `copy`, or else on the heap.
    pub frames: Range<usize>,
    /// Empty where the heap is read in place.
    pub copy: &'a [usize],
}

impl<'a> Words<'a> {
    /// For a copy of the words, the link included.
    pub fn of_copy(copy: &'a [usize]) -> Self {
        Self { copy, ..Self::at(copy.as_ptr() as usize, copy.len()) }
    }

    /// For so many words on the heap, the link included.
    pub fn at(start: usize, count: usize) -> Self {
        Self { frames: start + LINK..start + count * 8, copy: &[] }
    }

    /// Reads the copy directly, and every other address from `elsewhere`.
    pub(crate) fn memory<M: Memory>(&self, elsewhere: &'a M) -> impl Memory {
        struct Copied<'a, M>(&'a [u8], &'a M);
        impl<M: Memory> Memory for Copied<'_, M> {
            const PROCESSOR: Processor = M::PROCESSOR;

            fn read<T: Word>(&self, address: usize) -> Result<T, WalkEnd> {
                let rest = self.0.get(address.wrapping_sub(self.0.as_ptr() as usize)..);
                let bytes = rest.and_then(|rest| rest.get(..size_of::<T>()));
                bytes
                    .map_or_else(|| self.1.read(address), |it| Ok(bytemuck::pod_read_unaligned(it)))
            }
        }
        Copied(bytemuck::cast_slice(self.copy), elsewhere)
    }
}

/// A heap whose chunks can be read as plain words.
pub trait Chunks: Heap {
    /// Calls `visit` with these words of the chunk's stack.
    fn with_words<T>(
        &self,
        chunk: &Self::Object,
        words: Range<usize>,
        visit: impl FnOnce(Words<'_>) -> T,
    ) -> Option<T>;
}

/// The virtual thread that a platform thread is running.
pub fn mounted_on<H: Heap>(heap: &H, carrier: &H::Object) -> Option<H::Object> {
    let task = heap.reference(&heap.reference(carrier, "cont")?, "target")?;
    heap.reference(&task, "val$vthread")
        .filter(|thread| heap.is_instance(thread, "java.lang.VirtualThread"))
}

/// Calls `visit` with each of a virtual thread's chunks and its used words, innermost first.
pub fn each<H: Chunks>(
    heap: &H,
    thread: &H::Object,
    mut visit: impl FnMut(&H::Object, Words<'_>) -> Result<(), WalkEnd>,
) -> Result<(), WalkEnd> {
    let continuation = heap.reference(thread, "cont").ok_or(WalkEnd::ReturnBarrier)?;
    let mut next = heap.reference(&continuation, "tail");
    for _ in 0..MAX_CHUNKS {
        let Some(chunk) = next else { return Ok(()) };
        let number = |name: &str| heap.integer(&chunk, name);
        let (sp, size) = number("sp").zip(number("size")).ok_or(WalkEnd::ReturnBarrier)?;
        let end = chunk_bottom(number).ok_or(WalkEnd::ReturnBarrier)?;
        if sp < end {
            if sp < LINK_WORDS || end > size.min(MAX_WORDS) {
                return Err(WalkEnd::Fault);
            }
            let words = (sp - LINK_WORDS) as usize..end as usize;
            heap.with_words(&chunk, words, |words| visit(&chunk, words))
                .ok_or(WalkEnd::ReturnBarrier)??;
        }
        next = heap.reference(&chunk, "parent");
    }
    Err(WalkEnd::Fault)
}
