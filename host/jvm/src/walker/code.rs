//! From a return address to the methods that compiled code was running there.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use super::layout::Layout;
use crate::memory::Memory;
use stackglot_model::WalkEnd;

/// Deeper inlining than any compiler does.
const MAX_SCOPES: usize = 256;
const PC_ENTRY_SIZE: usize = 16;
const FREE_SEGMENT: u8 = 0xff;
/// The names of the blobs that run Java methods.
pub(super) const COMPILED: &[u8] = b"nmethod\0";
pub(super) const NATIVE_WRAPPER: &[u8] = b"native nmethod\0";

/// The block of the code cache that holds some address.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub(super) blob: usize,
    /// The address of the first segment's byte in the map.
    pub(super) map_entry: usize,
    /// How many segments from there the address is.
    pub(super) segments_in: usize,
}

/// What made a frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// A stub of the JVM's runtime, which runs no Java method.
    Stub,
    NativeWrapper,
    Compiled {
        level: u8,
        deoptimised: bool,
    },
}

/// A frame of generated code.
pub(super) struct CodeFrame {
    pub(super) block: Block,
    /// Read before all else, so that it differs afterwards if the block was reused meanwhile.
    pub(super) compile_id: u32,
    pub(super) origin: Origin,
    /// In bytes, the return address included.
    pub(super) size: usize,
    pub(super) scopes: Scopes,
}

/// The methods that run at one address of generated code, innermost first.
#[derive(Clone, Copy)]
pub(super) enum Scopes {
    None,
    /// A `Method` address, with no known place in it.
    Sole(usize),
    Chain {
        data: usize,
        metadata: usize,
        first: u32,
        bias: u32,
    },
}

/// One method of a compiled frame.
pub(super) struct Scope {
    /// The address of its `Method`.
    pub(super) method: usize,
    pub(super) bci: i32,
    /// Where the description of its local variables is, or 0.
    pub(super) locals: usize,
}

impl Scopes {
    pub(super) fn each(
        self,
        memory: &impl Memory,
        mut visit: impl FnMut(Scope) -> Result<(), WalkEnd>,
    ) -> Result<(), WalkEnd> {
        let (data, metadata, mut scope, bias) = match self {
            Self::None => return Ok(()),
            Self::Sole(method) => return visit(Scope { method, bci: -1, locals: 0 }),
            Self::Chain { data, metadata, first, bias } => (data, metadata, first, bias),
        };
        for _ in 0..MAX_SCOPES {
            let mut at = data.wrapping_add(scope as usize);
            let mut next = || varint(memory, &mut at, bias);
            let (caller, method, bci, locals) = (next()?, next()?, next()?, next()?);
            let index = (method as usize).checked_sub(1).ok_or(WalkEnd::Fault)?;
            visit(Scope {
                method: memory.field(metadata, index * 8)?,
                // Indices are stored plus one. JVMTI reports the entry of a synchronised method, -1, as 0.
                bci: bci.saturating_sub(1) as i32,
                locals: if locals == 0 { 0 } else { data.wrapping_add(locals as usize) },
            })?;
            if caller == 0 {
                return Ok(());
            }
            scope = caller;
        }
        Err(WalkEnd::Fault)
    }
}

pub(super) fn find_block(
    memory: &impl Memory,
    layout: &Layout,
    pc: usize,
) -> Result<Block, WalkEnd> {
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
    let (blob, map_entry) = (header + layout.blob.header, heap.segment_map + first);
    Ok(Block { blob, map_entry, segments_in: own - first })
}

impl Block {
    /// Whether this block still holds the address that it was found for, and the same compilation.
    ///
    /// The address is in some live block, since it is on our stack. A used block that starts here
    /// and reaches that far can only be that one, so its compile id is no leftover.
    #[inline(always)]
    pub(super) fn still_holds(
        self,
        memory: &impl Memory,
        layout: &Layout,
        id: u32,
    ) -> Result<bool, WalkEnd> {
        let header = self.blob - layout.blob.header;
        Ok((memory.read::<u8>(self.map_entry)? == 0)
            & (memory.field::<u8>(header, layout.blob.header_used)? != 0)
            & (memory.field::<u32>(header, layout.blob.header_length)? as usize > self.segments_in)
            & (memory.field::<u32>(self.blob, layout.blob.compile_id)? == id))
    }
}

/// Decodes the frame that returns to `pc`, and whose stack pointer is `sp`. `proven` is asked
/// before debug information is read.
pub(super) fn decode(
    memory: &impl Memory,
    layout: &Layout,
    (pc, sp): (usize, usize),
    proven: bool,
) -> Result<CodeFrame, WalkEnd> {
    let block = find_block(memory, layout, pc)?;
    let blob = block.blob;
    // A small stub may end before the place of one.
    let compile_id = memory.field(blob, layout.blob.compile_id).unwrap_or(0);
    let name: usize = memory.field(blob, layout.blob.name)?;
    let Some(size) = frame_size(memory, layout, blob)? else {
        let is_barrier = starts_with(memory, name, b"StubRoutines (cont")?;
        return Err(if is_barrier { WalkEnd::ReturnBarrier } else { WalkEnd::UnknownFrame });
    };
    let frame = |origin, scopes| Ok(CodeFrame { block, compile_id, origin, size, scopes });

    if starts_with(memory, name, NATIVE_WRAPPER)? {
        return frame(Origin::NativeWrapper, Scopes::Sole(memory.field(blob, layout.blob.method)?));
    }
    if !starts_with(memory, name, COMPILED)? {
        // An upcall stub's caller is foreign code, whatever size it states.
        let is_upcall =
            starts_with(memory, name, b"upcall")? || starts_with(memory, name, b"Upcall")?;
        return if is_upcall { Err(WalkEnd::Upcall) } else { frame(Origin::Stub, Scopes::None) };
    }
    if !proven {
        return Err(WalkEnd::Unchecked);
    }

    let [handler, other_handler] = layout.blob.deopt_handlers.map(|place| place.of(memory, blob));
    let deoptimised = pc == handler? || pc == other_handler?;
    let pc = if deoptimised {
        let slot = memory.field::<u32>(blob, layout.blob.original_pc)? as usize;
        if slot >= size {
            return Err(WalkEnd::Fault);
        }
        memory.field(sp, slot)?
    } else {
        pc
    };
    let level = memory.field(blob, layout.blob.level)?;
    match scopes_from(memory, layout, blob, pc)? {
        Some((scopes, 0)) => frame(Origin::Compiled { level, deoptimised }, scopes),
        _ => Err(WalkEnd::UnknownFrame),
    }
}

/// In bytes, the return address included; `None` if the blob states none.
pub(super) fn frame_size(
    memory: &impl Memory,
    layout: &Layout,
    blob: usize,
) -> Result<Option<usize>, WalkEnd> {
    let words: i32 = memory.field(blob, layout.blob.frame_words)?;
    Ok(usize::try_from(words).ok().filter(|words| *words > 0).map(|words| words * 8))
}

pub(crate) fn starts_with(
    memory: &impl Memory,
    text: usize,
    prefix: &[u8],
) -> Result<bool, WalkEnd> {
    for (index, expected) in prefix.iter().enumerate() {
        if memory.field::<u8>(text, index)? != *expected {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The first scopes that the compiler has recorded at or after `pc`, and how many bytes after. It
/// searches a sorted table, whose entries begin with a code offset and a scope offset.
pub(super) fn scopes_from(
    memory: &impl Memory,
    layout: &Layout,
    blob: usize,
    pc: usize,
) -> Result<Option<(Scopes, usize)>, WalkEnd> {
    let parts = &layout.blob;
    let wanted = pc.wrapping_sub(parts.code.of(memory, blob)?) as i64;
    let table = parts.pc_table.of(memory, blob)?;
    let count = parts.pc_table_end.of(memory, blob)?.saturating_sub(table) / PC_ENTRY_SIZE;
    let offset_at = |index: usize| memory.field::<i32>(table, index * PC_ENTRY_SIZE).map(i64::from);
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        if offset_at(middle)? < wanted { low = middle + 1 } else { high = middle }
    }
    if low == count {
        return Ok(None);
    }
    let first @ 1.. = memory.field(table, low * PC_ENTRY_SIZE + 4)? else { return Ok(None) };
    let (data, metadata) = (parts.scopes.of(memory, blob)?, parts.metadata.of(memory, blob)?);
    let scopes = Scopes::Chain { data, metadata, first, bias: parts.varint_bias };
    Ok(Some((scopes, offset_at(low)?.wrapping_sub(wanted) as usize)))
}

/// HotSpot's UNSIGNED5: up to five bytes, of which one below 192 is the last.
pub(super) fn varint(memory: &impl Memory, at: &mut usize, bias: u32) -> Result<u32, WalkEnd> {
    let mut sum = 0u32;
    for position in 0..5 {
        let byte = u32::from(memory.read::<u8>(*at)?);
        *at += 1;
        sum = sum.wrapping_add(byte.wrapping_sub(bias) << (6 * position));
        if byte < 192 {
            break;
        }
    }
    Ok(sum)
}
