//! From a return address to the methods that compiled code was running there.

use super::layout::Layout;
use super::memory::{Memory, Stuck};

/// Deeper inlining than any compiler does.
const MAX_SCOPES: usize = 256;
const PC_ENTRY_SIZE: usize = 16;
const FREE_SEGMENT: u8 = 0xff;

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
    pub(super) origin: Origin,
    /// In bytes, the return address included.
    pub(super) size: usize,
    /// `Method` addresses and bytecode indices, innermost first.
    pub(super) scopes: Vec<(usize, i32)>,
}

fn find_block(memory: &impl Memory, layout: &Layout, pc: usize) -> Result<Block, Stuck> {
    let heap = layout.heaps.iter().find(|heap| heap.addresses.contains(&pc));
    let heap = heap.ok_or(Stuck::UnknownFrame)?;
    let own = (pc - heap.addresses.start) >> heap.segment_shift;
    let mut first = own;
    loop {
        match memory.field::<u8>(heap.segment_map, first)? {
            0 => break,
            FREE_SEGMENT => return Err(Stuck::UnknownFrame),
            back => first = first.checked_sub(back.into()).ok_or(Stuck::Fault)?,
        }
    }
    let header = heap.addresses.start + (first << heap.segment_shift);
    if memory.field::<u8>(header, layout.blob.header_used)? == 0 {
        return Err(Stuck::UnknownFrame);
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
    ) -> Result<bool, Stuck> {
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
) -> Result<CodeFrame, Stuck> {
    let block = find_block(memory, layout, pc)?;
    let blob = block.blob;
    let words: i32 = memory.field(blob, layout.blob.frame_words)?;
    let size =
        usize::try_from(words).ok().filter(|words| *words > 0).ok_or(Stuck::UnknownFrame)? * 8;
    let frame = |origin, scopes| Ok(CodeFrame { block, origin, size, scopes });

    let name: usize = memory.field(blob, layout.blob.name)?;
    if starts_with(memory, name, b"native nmethod\0")? {
        return frame(Origin::NativeWrapper, vec![(memory.field(blob, layout.blob.method)?, -1)]);
    }
    if !starts_with(memory, name, b"nmethod\0")? {
        // An upcall stub's caller is foreign code, whatever size it states.
        let is_upcall =
            starts_with(memory, name, b"upcall")? || starts_with(memory, name, b"Upcall")?;
        return if is_upcall { Err(Stuck::UnknownFrame) } else { frame(Origin::Stub, Vec::new()) };
    }
    if !proven {
        return Err(Stuck::Unproven);
    }

    let [handler, other_handler] = layout.blob.deopt_handlers.map(|place| place.of(memory, blob));
    let deoptimised = pc == handler? || pc == other_handler?;
    let pc = if deoptimised {
        let slot = memory.field::<u32>(blob, layout.blob.original_pc)? as usize;
        if slot >= size {
            return Err(Stuck::Fault);
        }
        memory.field(sp, slot)?
    } else {
        pc
    };
    let level = memory.field(blob, layout.blob.level)?;
    frame(Origin::Compiled { level, deoptimised }, scopes_at(memory, layout, blob, pc)?)
}

fn starts_with(memory: &impl Memory, text: usize, prefix: &[u8]) -> Result<bool, Stuck> {
    for (index, expected) in prefix.iter().enumerate() {
        if memory.field::<u8>(text, index)? != *expected {
            return Ok(false);
        }
    }
    Ok(true)
}

fn scopes_at(
    memory: &impl Memory,
    layout: &Layout,
    blob: usize,
    pc: usize,
) -> Result<Vec<(usize, i32)>, Stuck> {
    let parts = &layout.blob;
    let (data, metadata) = (parts.scopes.of(memory, blob)?, parts.metadata.of(memory, blob)?);
    let mut scope = innermost_scope(memory, layout, blob, pc)?;
    let mut scopes = Vec::new();
    while scope != 0 {
        let mut at = data.wrapping_add(scope as usize);
        let mut next = || varint(memory, &mut at, parts.varint_bias);
        let (caller, method, bci) = (next()?, next()?, next()?);
        if method == 0 || scopes.len() == MAX_SCOPES {
            return Err(Stuck::Fault);
        }
        // Indices are stored plus one. JVMTI reports the entry of a synchronised method, -1, as 0.
        let bci = bci.saturating_sub(1) as i32;
        scopes.push((memory.field(metadata, (method as usize - 1) * 8)?, bci));
        scope = caller;
    }
    if scopes.is_empty() { Err(Stuck::UnknownFrame) } else { Ok(scopes) }
}

/// Searches the sorted table, whose entries begin with a code offset and a scope offset.
fn innermost_scope(
    memory: &impl Memory,
    layout: &Layout,
    blob: usize,
    pc: usize,
) -> Result<u32, Stuck> {
    let wanted = pc.wrapping_sub(layout.blob.code.of(memory, blob)?) as i64;
    let table = layout.blob.pc_table.of(memory, blob)?;
    let size = layout.blob.pc_table_end.of(memory, blob)?.saturating_sub(table);
    let (mut low, mut high) = (0, size / PC_ENTRY_SIZE);
    while low < high {
        let middle = low.midpoint(high);
        let entry = table + middle * PC_ENTRY_SIZE;
        match i64::from(memory.read::<i32>(entry)?).cmp(&wanted) {
            std::cmp::Ordering::Less => low = middle + 1,
            std::cmp::Ordering::Greater => high = middle,
            std::cmp::Ordering::Equal => return memory.field(entry, 4),
        }
    }
    Err(Stuck::UnknownFrame)
}

/// HotSpot's UNSIGNED5: up to five bytes, of which one below 192 is the last.
fn varint(memory: &impl Memory, at: &mut usize, bias: u32) -> Result<u32, Stuck> {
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
