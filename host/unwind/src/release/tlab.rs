//! A thread's local allocation buffer.

use super::Exports;
use crate::memory::Memory;

/// Offsets from a `JavaThread`.
pub struct TlabLayout {
    start: usize,
    top: usize,
    desired_words: usize,
    /// Since the last collection.
    refills: usize,
    /// In earlier buffers, and outside any.
    allocated_bytes: usize,
}

impl TlabLayout {
    /// The error names what this JVM lacks.
    pub fn read(vm: Exports<'_>) -> Result<Self, &'static str> {
        let field = |name| Ok::<_, &str>(vm("Thread::_tlab")? + vm(name)?);
        Ok(Self {
            start: field("ThreadLocalAllocBuffer::_start")?,
            top: field("ThreadLocalAllocBuffer::_top")?,
            desired_words: field("ThreadLocalAllocBuffer::_desired_size")?,
            refills: field("ThreadLocalAllocBuffer::_number_of_refills")?,
            allocated_bytes: vm("Thread::_allocated_bytes")?,
        })
    }

    /// The size of the thread's buffers, if its one object since a collection took the last buffer has these bytes.
    pub fn size_if_first_since_collection(
        &self,
        memory: &impl Memory,
        thread: usize,
        bytes: usize,
    ) -> Option<usize> {
        let word = |offset| memory.field::<usize>(thread, offset).ok();
        let is_first = word(self.top)?.wrapping_sub(word(self.start)?) == bytes
            && memory.field::<u32>(thread, self.refills) == Ok(1)
            && word(self.allocated_bytes)? > 0;
        is_first.then_some(word(self.desired_words)? * size_of::<usize>())
    }
}
