//! `CodeHeap`, `CodeBlob` and `nmethod`.

use super::{Exports, Fields, Release};
use crate::memory::Memory;
use stackglot_model::WalkEnd;
use std::ops::Range;

/// More code heaps than HotSpot has.
const MAX_HEAPS: usize = 8;

/// A region of the code cache. Its map has a byte for each segment: how far back its block starts.
#[derive(Clone)]
pub(crate) struct CodeHeap {
    pub(crate) addresses: Range<usize>,
    pub(crate) segment_map: usize,
    pub(crate) segment_shift: usize,
}

#[derive(Clone)]
pub(crate) struct CodeBlobLayout {
    /// The size of the `HeapBlock` before each blob.
    pub(crate) header: usize,
    pub(crate) header_length: usize,
    pub(crate) header_used: usize,
    pub(crate) name: usize,
    pub(crate) frame_size: usize,
    /// It has two bytes in some releases, and four in others. No prologue needs more than two.
    pub(crate) frame_complete: usize,
    pub(crate) code: Section,
    /// The rest are those of an `nmethod`.
    pub(crate) method: usize,
    pub(crate) compile_id: usize,
    pub(crate) level: usize,
    pub(crate) original_pc: usize,
    verified_entry: Entry,
    pub(crate) deopt_handlers: [Section; 2],
    pub(crate) pc_descs: [Section; 2],
    pub(crate) scopes_data: Section,
    pub(crate) metadata: Section,
    /// The objects that are constants in its code.
    pub(crate) oops: Option<Section>,
    /// Since 20, the bytes of a compressed integer are stored plus one.
    pub(crate) varint_bias: u32,
    /// The type of a `Location` that holds a compressed reference.
    pub(crate) narrow_oop: u32,
}

/// How a blob says where one of its sections starts.
#[derive(Clone, Copy)]
pub(crate) enum Section {
    /// A field holds the address.
    Address(usize),
    /// A field holds the distance from the blob.
    Inside(usize),
    /// The first field holds an address, and the second the distance from there.
    Outside(usize, usize),
}

#[derive(Clone, Copy)]
enum Entry {
    Address(usize),
    FromCode(usize),
}

impl Section {
    pub(crate) fn of(self, memory: &impl Memory, blob: usize) -> Result<usize, WalkEnd> {
        let (base, distance) = match self {
            Self::Address(field) => return memory.field(blob, field),
            Self::Inside(field) => (blob, field),
            Self::Outside(base, field) => (memory.field(blob, base)?, field),
        };
        Ok(base.wrapping_add_signed(memory.field::<i32>(blob, distance)? as isize))
    }
}

impl CodeHeap {
    pub(super) fn read_all(fields: &Fields<'_, impl Memory>) -> Result<Vec<Self>, &'static str> {
        let Fields(vm, memory) = *fields;
        let list = fields.word(0, "CodeCache::_heaps")?;
        let items = fields.word(list, "GrowableArray<int>::_data")?;
        let heap = |index: usize| {
            let heap: usize = memory.field(items, index * 8).map_err(|_| "CodeHeap")?;
            let bound = |space, bound| fields.word(heap.wrapping_add(vm(space)?), bound);
            Ok(Self {
                addresses: bound("CodeHeap::_memory", "VirtualSpace::_low_boundary")?
                    ..bound("CodeHeap::_memory", "VirtualSpace::_high_boundary")?,
                segment_map: bound("CodeHeap::_segmap", "VirtualSpace::_low_boundary")?,
                segment_shift: fields.int(heap, "CodeHeap::_log2_segment_size")? % 32,
            })
        };
        let count = fields
            .int(list, "GenericGrowableArray::_len")
            .or(fields.int(list, "GrowableArrayBase::_len"))?;
        (0..count.min(MAX_HEAPS)).map(heap).collect()
    }
}

impl CodeBlobLayout {
    pub(super) fn read(vm: Exports<'_>, Release(release): Release) -> Result<Self, &'static str> {
        let address = |name| vm(name).map(Section::Address);
        let inside = |name| vm(name).map(Section::Inside);
        let outside = |base, name| Ok::<_, &str>(Section::Outside(vm(base)?, vm(name)?));
        // Since 26 one handler serves all calls.
        let handler = |name| inside(name).or(inside("nmethod::_deopt_handler_entry_offset"));
        // By 25 the debug information has moved out of the code cache.
        let [code, deopt, deopt_method_handle, pc_descs, pc_descs_end, scopes_data, metadata] =
            if release < 25 {
                [
                    address("CodeBlob::_code_begin")?,
                    address("CompiledMethod::_deopt_handler_begin")?,
                    address("CompiledMethod::_deopt_mh_handler_begin")?,
                    inside("nmethod::_scopes_pcs_offset")?,
                    inside("nmethod::_dependencies_offset")?,
                    address("CompiledMethod::_scopes_data_begin")?,
                    inside("nmethod::_metadata_offset")?,
                ]
            } else {
                [
                    inside("CodeBlob::_code_offset")?,
                    handler("nmethod::_deopt_handler_offset")?,
                    handler("nmethod::_deopt_mh_handler_offset")?,
                    outside("nmethod::_immutable_data", "nmethod::_scopes_pcs_offset")?,
                    outside("nmethod::_immutable_data", "nmethod::_scopes_data_offset")?,
                    outside("nmethod::_immutable_data", "nmethod::_scopes_data_offset")?,
                    outside("CodeBlob::_mutable_data", "CodeBlob::_relocation_size")?,
                ]
            };
        Ok(Self {
            header: vm("HeapBlock")?,
            header_length: vm("HeapBlock::Header::_length")?,
            header_used: vm("HeapBlock::Header::_used")?,
            name: vm("CodeBlob::_name")?,
            frame_size: vm("CodeBlob::_frame_size")?,
            frame_complete: vm("CodeBlob::_frame_complete_offset")?,
            code,
            method: vm(if release < 25 { "CompiledMethod::_method" } else { "nmethod::_method" })?,
            compile_id: vm("nmethod::_compile_id")?,
            level: vm("nmethod::_comp_level")?,
            original_pc: vm("nmethod::_orig_pc_offset")?,
            verified_entry: (vm("nmethod::_verified_entry_point").map(Entry::Address))
                .or(vm("nmethod::_verified_entry_offset").map(Entry::FromCode))?,
            deopt_handlers: [deopt, deopt_method_handle],
            pc_descs: [pc_descs, pc_descs_end],
            scopes_data,
            metadata,
            oops: inside(if release < 25 {
                "nmethod::_oops_offset"
            } else {
                "CodeBlob::_data_offset"
            })
            .ok(),
            varint_bias: (release >= 20).into(),
            narrow_oop: vm("Location::narrowoop")? as u32,
        })
    }

    /// From where a call enters an `nmethod` to where its frame is complete.
    pub(crate) fn prologue(
        &self,
        memory: &impl Memory,
        blob: usize,
    ) -> Result<Range<usize>, WalkEnd> {
        let code = self.code.of(memory, blob)?;
        let entry = match self.verified_entry {
            Entry::Address(field) => memory.field(blob, field)?,
            Entry::FromCode(field) => code.wrapping_add(memory.field::<u16>(blob, field)?.into()),
        };
        Ok(entry
            ..code.wrapping_add(memory.field::<i16>(blob, self.frame_complete)?.max(0) as usize))
    }
}
