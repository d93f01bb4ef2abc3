//! The frames that a virtual thread keeps on the heap, in a list of `StackChunk` objects.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use stackglot_model::WalkEnd;
use stackglot_plan::Heap;
use std::ops::Range;

pub(crate) const STACK_CHUNK: &str = "jdk.internal.vm.StackChunk";
/// More chunks, and more words in one, than any stack has.
const MAX_CHUNKS: usize = 4096;
const MAX_WORDS: i64 = 1 << 24;
/// The frame pointer and the return address of a chunk's top frame lie before it.
const LINK_WORDS: i64 = 2;

/// The used part of a chunk's stack.
pub struct Words<'a> {
    /// The addresses of its frames, which follow the link: in `copy`, or else on the heap.
    pub(crate) frames: Range<usize>,
    /// Empty where the heap is read in place.
    pub copy: &'a [usize],
}

impl<'a> Words<'a> {
    pub(crate) fn of_copy(copy: &'a [usize]) -> Self {
        Self { copy, ..Self::at(copy.as_ptr() as usize, copy.len()) }
    }

    pub(crate) fn at(start: usize, count: usize) -> Self {
        Self { frames: start + LINK_WORDS as usize * 8..start + count * 8, copy: &[] }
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

/// Calls `visit` with the used words of each of a virtual thread's chunks, innermost first.
pub fn each<H: Chunks>(
    heap: &H,
    thread: &H::Object,
    mut visit: impl FnMut(Words<'_>) -> Result<(), WalkEnd>,
) -> Result<(), WalkEnd> {
    let continuation = heap.reference(thread, "cont").ok_or(WalkEnd::ReturnBarrier)?;
    let mut next = heap.reference(&continuation, "tail");
    for _ in 0..MAX_CHUNKS {
        let Some(chunk) = next else { return Ok(()) };
        let number = |name| heap.integer(&chunk, name);
        let (sp, size) = number("sp").zip(number("size")).ok_or(WalkEnd::ReturnBarrier)?;
        // Early updates of 21 keep the size of the bottom frame's arguments instead.
        let end = number("bottom")
            .or_else(|| Some(size - number("argsize")?))
            .ok_or(WalkEnd::ReturnBarrier)?;
        if sp < end {
            if sp < LINK_WORDS || end > size.min(MAX_WORDS) {
                return Err(WalkEnd::Fault);
            }
            let words = (sp - LINK_WORDS) as usize..end as usize;
            heap.with_words(&chunk, words, &mut visit).ok_or(WalkEnd::ReturnBarrier)??;
        }
        next = heap.reference(&chunk, "parent");
    }
    Err(WalkEnd::Fault)
}
