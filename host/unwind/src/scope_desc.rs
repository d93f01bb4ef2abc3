//! An `nmethod`'s debug information: from a `PcDesc` to the chain of `ScopeDesc`s, one for each inlined method.

use crate::memory::Memory;
use crate::release::Layout;
use stackglot_model::WalkEnd;

/// Deeper inlining than any compiler does.
const MAX_SCOPES: usize = 256;
const PC_DESC_SIZE: usize = 16;

/// The methods that run at one address of a `CodeBlob`, innermost first.
#[derive(Clone, Copy)]
pub(crate) enum Scopes {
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
#[derive(Clone, Copy)]
pub(crate) struct ScopeDesc {
    /// The address of its `Method`.
    pub(crate) method: usize,
    pub(crate) bci: i32,
    /// Where the description of its local variables is, or 0.
    pub(crate) locals: usize,
}

impl Scopes {
    /// Those of the first `PcDesc` at or after `pc`, and how many bytes after. The table is sorted, and
    /// its entries begin with a code offset and a scope offset.
    pub(crate) fn at_or_after(
        memory: &impl Memory,
        layout: &Layout,
        blob: usize,
        pc: usize,
    ) -> Result<Option<(Self, usize)>, WalkEnd> {
        let parts = &layout.blob;
        let wanted = pc.wrapping_sub(parts.code.of(memory, blob)?) as i64;
        let [table, end] = parts.pc_descs.map(|bound| bound.of(memory, blob));
        let (table, end) = (table?, end?);
        let count = end.saturating_sub(table) / PC_DESC_SIZE;
        let offset_at =
            |index: usize| memory.field::<i32>(table, index * PC_DESC_SIZE).map(i64::from);
        let (mut low, mut high) = (0, count);
        while low < high {
            let middle = low.midpoint(high);
            if offset_at(middle)? < wanted { low = middle + 1 } else { high = middle }
        }
        if low == count {
            return Ok(None);
        }
        let first @ 1.. = memory.field(table, low * PC_DESC_SIZE + 4)? else { return Ok(None) };
        let (data, metadata) =
            (parts.scopes_data.of(memory, blob)?, parts.metadata.of(memory, blob)?);
        let scopes = Self::Chain { data, metadata, first, bias: parts.varint_bias };
        Ok(Some((scopes, offset_at(low)?.wrapping_sub(wanted) as usize)))
    }

    pub(crate) fn count(self, memory: &impl Memory) -> Result<usize, WalkEnd> {
        let mut count = 0;
        self.each(memory, |_| {
            count += 1;
            Ok(())
        })?;
        Ok(count)
    }

    /// Counted from the innermost.
    pub(crate) fn nth(self, memory: &impl Memory, mut place: usize) -> Option<ScopeDesc> {
        let mut found = None;
        let find = |scope| {
            (found, place) = (Some(scope), place.wrapping_sub(1));
            if place == usize::MAX { Err(WalkEnd::Limit) } else { Ok(()) }
        };
        (self.each(memory, find) == Err(WalkEnd::Limit)).then_some(found)?
    }

    pub(crate) fn each(
        self,
        memory: &impl Memory,
        mut visit: impl FnMut(ScopeDesc) -> Result<(), WalkEnd>,
    ) -> Result<(), WalkEnd> {
        let (data, metadata, mut scope, bias) = match self {
            Self::None => return Ok(()),
            Self::Sole(method) => return visit(ScopeDesc { method, bci: -1, locals: 0 }),
            Self::Chain { data, metadata, first, bias } => (data, metadata, first, bias),
        };
        for _ in 0..MAX_SCOPES {
            let mut at = data.wrapping_add(scope as usize);
            let mut next = || varint(memory, &mut at, bias);
            let (caller, method, bci, locals) = (next()?, next()?, next()?, next()?);
            let index = (method as usize).checked_sub(1).ok_or(WalkEnd::Fault)?;
            visit(ScopeDesc {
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

pub(crate) fn varint(memory: &impl Memory, at: &mut usize, bias: u32) -> Result<u32, WalkEnd> {
    unsigned5(bias, || memory.read(std::mem::replace(at, at.wrapping_add(1))))
}

/// HotSpot's UNSIGNED5: up to five bytes, of which one below 192 is the last. Each is stored plus `bias`.
#[inline]
pub fn unsigned5<E>(bias: u32, mut next: impl FnMut() -> Result<u8, E>) -> Result<u32, E> {
    let mut sum = 0u32;
    for position in 0..5 {
        let byte = u32::from(next()?);
        sum = sum.wrapping_add(byte.wrapping_sub(bias) << (6 * position));
        if byte < 192 {
            break;
        }
    }
    Ok(sum)
}
