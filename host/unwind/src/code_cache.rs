//! From a return address to its `CodeBlob`, and to the frame that the blob's code has made.

use crate::memory::{Mapped, Memory};
use crate::release::Layout;
use crate::scope_desc::Scopes;
use crate::unwinder::Unwinder;
use stackglot_model::WalkEnd;
use std::sync::atomic::{Ordering, fence};

const FREE_SEGMENT: u8 = 0xff;
/// The names of the blobs that run Java methods.
pub(crate) const NMETHOD: &[u8] = b"nmethod\0";
pub(crate) const NATIVE_WRAPPER: &[u8] = b"native nmethod\0";

/// What made a physical frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FrameKind {
    /// The interpreter.
    Interpreted,
    /// A stub of the JVM's runtime, which runs no Java method.
    Stub,
    /// The compiled wrapper of a native method.
    NativeWrapper,
    /// An `nmethod` of this tier. C2's is 4.
    Compiled(u8),
    /// The same, where the frame awaits deoptimisation.
    Deoptimised(u8),
}

impl FrameKind {
    pub(crate) fn is_c1(self) -> bool {
        matches!(self, Self::Compiled(..4) | Self::Deoptimised(..4))
    }
}

/// The `HeapBlock` of the code cache that holds some address.
#[derive(Clone, Copy)]
pub(crate) struct HeapBlock {
    pub(crate) blob: usize,
    /// The address of the first segment's byte in the map.
    pub(crate) map_entry: usize,
    /// How many segments from there the address is.
    pub(crate) segments_in: usize,
}

/// A frame of a `CodeBlob`.
pub(crate) struct CodeFrame {
    pub(crate) block: HeapBlock,
    /// Read before all else, so that it differs afterwards if the block was reused meanwhile.
    pub(crate) compile_id: u32,
    pub(crate) kind: FrameKind,
    /// In bytes, the return address included.
    pub(crate) size: usize,
    pub(crate) scopes: Scopes,
}

impl HeapBlock {
    pub(crate) fn find(memory: &impl Memory, layout: &Layout, pc: usize) -> Result<Self, WalkEnd> {
        let heap = layout.heaps.iter().find(|heap| heap.addresses.contains(&pc));
        let heap = heap.ok_or(WalkEnd::UnknownFrame)?;
        let own = (pc - heap.addresses.start) >> heap.segment_shift;
        let mut first = own;
        loop {
            match memory.field::<u8>(heap.segment_map, first)? {
                0 => break,
                FREE_SEGMENT => return Err(WalkEnd::UnknownFrame),
                back => first = first.checked_sub(back.into()).ok_or(WalkEnd::Fault)?,
            }
        }
        let header = heap.addresses.start + (first << heap.segment_shift);
        if memory.field::<u8>(header, layout.blob.header_used)? == 0 {
            return Err(WalkEnd::UnknownFrame);
        }
        let (blob, map_entry) = (header + layout.blob.header, heap.segment_map.wrapping_add(first));
        Ok(Self { blob, map_entry, segments_in: own - first })
    }

    /// Whether this block still holds the address that it was found for, and the same compilation.
    /// `IS_CACHED` says that this has been so before.
    ///
    /// The address is in some live block, since it is on a stack. A used block that starts here
    /// and reaches that far can only be that one, so its compile id is no leftover.
    #[inline(always)]
    pub(crate) fn still_holds<const IS_CACHED: bool>(
        self,
        memory: &impl Memory,
        layout: &Layout,
        id: u32,
    ) -> bool {
        if !IS_CACHED {
            // It vouches for what has just been read of the blob.
            fence(Ordering::Acquire);
        }
        let (header, parts) = (self.blob - layout.blob.header, &layout.blob);
        let byte = |at| if IS_CACHED { memory.reread::<u8>(Mapped(at)) } else { memory.read(at) };
        let int = |at| if IS_CACHED { memory.reread::<u32>(Mapped(at)) } else { memory.read(at) };
        (byte(self.map_entry) == Ok(0))
            & byte(header + parts.header_used).is_ok_and(|used| used != 0)
            & int(header + parts.header_length).is_ok_and(|it| it as usize > self.segments_in)
            & (int(self.blob + parts.compile_id) == Ok(id))
    }
}

impl CodeFrame {
    /// The frame that returns to `pc`, and whose stack pointer is `sp`. Without `may_decode`, no debug
    /// information is read.
    pub(crate) fn read(
        memory: &impl Memory,
        layout: &Layout,
        pc: usize,
        sp: usize,
        may_decode: bool,
    ) -> Result<Self, WalkEnd> {
        let block = HeapBlock::find(memory, layout, pc)?;
        let blob = block.blob;
        // A small stub may end before the place of one.
        let compile_id = memory.field(blob, layout.blob.compile_id).unwrap_or(0);
        fence(Ordering::Acquire);
        let name: usize = memory.field(blob, layout.blob.name)?;
        let is_named = |prefix: &[u8]| memory.starts_with(name, prefix);
        let Some(size) = frame_size(memory, layout, blob)? else {
            let is_barrier = is_named(b"StubRoutines (cont")?;
            return Err(if is_barrier { WalkEnd::ReturnBarrier } else { WalkEnd::UnknownFrame });
        };
        let frame = |kind, scopes| Ok(Self { block, compile_id, kind, size, scopes });

        if is_named(NATIVE_WRAPPER)? {
            let method = memory.field(blob, layout.blob.method)?;
            return frame(FrameKind::NativeWrapper, Scopes::Sole(method));
        }
        if !is_named(NMETHOD)? {
            // An upcall stub's caller is foreign code, whatever size it states.
            let is_upcall = is_named(b"upcall")? || is_named(b"Upcall")?;
            return if is_upcall {
                Err(WalkEnd::Upcall)
            } else {
                frame(FrameKind::Stub, Scopes::None)
            };
        }
        if !may_decode {
            return Err(WalkEnd::Unchecked);
        }

        let [handler, other_handler] = layout.blob.deopt_handlers.map(|it| it.of(memory, blob));
        let level = memory.field(blob, layout.blob.level)?;
        let (kind, pc) = if pc == handler? || pc == other_handler? {
            let slot = memory.field::<u32>(blob, layout.blob.original_pc)? as usize;
            if slot >= size {
                return Err(WalkEnd::Fault);
            }
            (FrameKind::Deoptimised(level), memory.field(sp, slot)?)
        } else {
            (FrameKind::Compiled(level), pc)
        };
        match Scopes::at_or_after(memory, layout, blob, pc)? {
            Some((scopes, 0)) => frame(kind, scopes),
            _ => Err(WalkEnd::UnknownFrame),
        }
    }
}

impl<M: Memory + Copy> Unwinder<'_, M> {
    pub(crate) fn blob_at(&self, pc: usize) -> Result<usize, WalkEnd> {
        Ok(HeapBlock::find(&self.memory, self.layout, pc)?.blob)
    }

    pub(crate) fn is_named(&self, blob: usize, prefix: &[u8]) -> bool {
        let name = self.memory.field(blob, self.layout.blob.name);
        name.and_then(|name| self.memory.starts_with(name, prefix)) == Ok(true)
    }

    pub(crate) fn method_blob_at(&self, pc: usize) -> Option<usize> {
        let blob = self.blob_at(pc).ok()?;
        (self.is_named(blob, NMETHOD) || self.is_named(blob, NATIVE_WRAPPER)).then_some(blob)
    }
}

/// In bytes, the return address included; `None` if the blob states none.
pub(crate) fn frame_size(
    memory: &impl Memory,
    layout: &Layout,
    blob: usize,
) -> Result<Option<usize>, WalkEnd> {
    let words: i32 = memory.field(blob, layout.blob.frame_size)?;
    Ok(usize::try_from(words).ok().filter(|words| *words > 0).map(|words| words * 8))
}
