//! Where this JVM keeps the parts of a class that differ between releases, or are read often. Offsets are in bytes.
//!
//! Most come from VMStructs. The others are guessed from their neighbours, and the reader of class
//! files compares what they give with what is known of the JDK's own classes.
#![allow(missing_docs, reason = "the fields are named after HotSpot's")]

use super::{Exports, Fields, MethodLayout, Release, interpreter};
use crate::memory::Memory;
use stackglot_classfile::opcode::*;

const WORD: usize = size_of::<usize>();

pub struct MetaspaceLayout {
    /// From a `java.lang.Class` to the address of its `Klass`.
    pub mirror_klass: usize,
    pub symbol_length: usize,
    pub symbol_body: usize,
    /// From an `Array` of bytes, shorts or ints to its items. Its length comes first.
    pub narrow_items: usize,
    /// The same for items that hold an address.
    pub wide_items: usize,
    /// Since 21, the bytes of a compressed integer are stored plus one.
    pub varint_bias: u32,
    pub indices: Indices,
    pub klass: InstanceKlass,
    pub pool: ConstantPool,
    pub method: MethodLayout,
    pub const_method_flags: usize,
    /// For each opcode, the one that a class file has in its place.
    pub java_opcodes: [u8; 256],
}

/// A class's version, and the indices of its signature and its source file.
pub struct Indices {
    /// They are in the `ConstantPool` since 15, and were in the `InstanceKlass`.
    pub are_in_pool: bool,
    pub minor_version: usize,
    pub major_version: usize,
    pub signature: usize,
    pub source_file: usize,
}

pub struct InstanceKlass {
    pub access_flags: usize,

    pub constants: usize,
    pub fields: FieldInfos,

    /// JDK 8 has none of the rest, and 11 has only nests.
    pub nest: Option<Nest>,
    pub permitted_subclasses: Option<usize>,
    pub record_components: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Nest {
    pub host_index: usize,
    pub members: usize,
}

#[derive(Clone, Copy)]
pub enum FieldInfos {
    /// Six shorts for each field.
    Array { array: usize, count: usize },
    /// Compressed integers, since 21. The flags say that a field has a value, a signature, and a group.
    Stream { stream: usize, flags: [u16; 3] },
}

pub struct ConstantPool {
    pub slots: usize,

    /// On 8 a class's slot has an address, and not the index of its name.
    pub has_class_addresses: bool,
    pub bootstrap_methods: BootstrapMethods,
    pub cache: usize,
    pub reference_map: ReferenceMap,
    /// The rest are in the `ConstantPoolCache`.
    pub field_entries: Entries,
    pub method_entries: Entries,
    pub indy_entries: Entries,
}

#[derive(Clone, Copy)]
pub enum ReferenceMap {
    /// On 8.
    InPool(usize),
    InCache(usize),
}

#[derive(Clone, Copy)]
pub enum BootstrapMethods {
    /// One array of shorts: where each entry starts, and then the entries.
    Operands(usize),
    /// Two arrays, since 26.
    Entries { starts: usize, entries: usize },
}

/// A table of resolved references, to which a linked class's instructions refer.
#[derive(Clone, Copy)]
pub struct Entries {
    /// The field that holds their array, unless they follow the `ConstantPoolCache` itself.
    pub array: Option<usize>,
    pub first: usize,
    pub size: usize,
    pub pool_index: usize,
}

impl MetaspaceLayout {
    /// The error names what is missing.
    pub fn find(
        vm: Exports<'_>,
        memory: &impl Memory,
        release: Release,
    ) -> Result<Self, &'static str> {
        let indices = Indices::find(vm)?;
        let klass = InstanceKlass::find(vm, &indices)?;
        Ok(Self {
            mirror_klass: Fields(vm, memory).int(0, "java_lang_Class::_klass_offset")?,
            symbol_length: vm("Symbol::_length")?,
            symbol_body: vm("Symbol::_body")?,
            narrow_items: vm("Array<u1>::_data")?,
            wide_items: vm("Array<Method*>::_data")?,
            varint_bias: matches!(klass.fields, FieldInfos::Stream { .. }).into(),
            indices,
            klass,
            pool: ConstantPool::find(vm)?,
            method: MethodLayout::read(vm, release)?,
            java_opcodes: java_opcodes(&interpreter::own_opcodes(&Fields(vm, memory))?),
            const_method_flags: vm("ConstMethod::_flags._flags").or(vm("ConstMethod::_flags"))?,
        })
    }
}

/// The names are those of HotSpot's `Bytecodes::Code`.
fn java_opcodes(own: &[(u8, String)]) -> [u8; 256] {
    std::array::from_fn(|opcode| {
        let name = own.iter().find(|it| usize::from(it.0) == opcode).map_or("", |it| &it.1);
        match name.trim_start_matches("no").trim_start_matches("fast_") {
            name if name.ends_with("getfield") => GETFIELD,
            name if name.ends_with("putfield") => PUTFIELD,
            "aload_0" | "iaccess_0" | "aaccess_0" | "faccess_0" => ALOAD_0,
            "iload" | "iload2" | "icaload" => ILOAD,
            "invokevfinal" | "invokehandle" => INVOKEVIRTUAL,
            "linearswitch" | "binaryswitch" => LOOKUPSWITCH,
            "aldc" => LDC,
            "aldc_w" => LDC_W,
            "return_register_finalizer" => RETURN,
            _ => opcode as u8,
        }
    })
}

impl Indices {
    fn find(vm: Exports<'_>) -> Result<Self, &'static str> {
        Ok(Self {
            are_in_pool: vm("ConstantPool::_major_version").is_ok(),
            minor_version: vm("ConstantPool::_minor_version")
                .or(vm("InstanceKlass::_minor_version"))?,
            major_version: vm("ConstantPool::_major_version")
                .or(vm("InstanceKlass::_major_version"))?,
            signature: vm("ConstantPool::_generic_signature_index")
                .or(vm("InstanceKlass::_generic_signature_index"))?,
            source_file: vm("ConstantPool::_source_file_name_index")
                .or(vm("InstanceKlass::_source_file_name_index"))?,
        })
    }
}

impl InstanceKlass {
    fn find(vm: Exports<'_>, indices: &Indices) -> Result<Self, &'static str> {
        let inner_classes = vm("InstanceKlass::_inner_classes")?;
        let debug_extension = vm("InstanceKlass::_source_debug_extension")?;
        let static_oop_count = vm("InstanceKlass::_static_oop_field_count")?;
        // The release that moved the indices also moved that of the nest's host, and has sealed classes.
        let is_recent = indices.are_in_pool;
        let host_index = if is_recent { static_oop_count - 4 } else { inner_classes + 2 * WORD };
        let nest = Nest {
            host_index: vm("InstanceKlass::_nest_host_index").unwrap_or(host_index),
            members: vm("InstanceKlass::_nest_members").unwrap_or(inner_classes + WORD),
        };
        Ok(Self {
            access_flags: vm("Klass::_access_flags").or(vm("InstanceKlass::_access_flags"))?,
            constants: vm("InstanceKlass::_constants")?,
            fields: match vm("InstanceKlass::_fieldinfo_stream") {
                Ok(stream) => {
                    let flag = |name| vm(name).map(|bit| 1_u16.wrapping_shl(bit as u32));
                    let flags = [
                        flag("FieldInfo::FieldFlags::_ff_initialized")?,
                        flag("FieldInfo::FieldFlags::_ff_generic")?,
                        flag("FieldInfo::FieldFlags::_ff_contended")?,
                    ];
                    FieldInfos::Stream { stream, flags }
                }
                Err(_) => FieldInfos::Array {
                    array: vm("InstanceKlass::_fields")?,
                    count: vm("InstanceKlass::_java_fields_count")?,
                },
            },
            nest: (debug_extension != inner_classes + WORD).then_some(nest),
            permitted_subclasses: is_recent.then_some(debug_extension - 2 * WORD),
            record_components: is_recent.then_some(debug_extension - WORD),
        })
    }
}

impl ConstantPool {
    fn find(vm: Exports<'_>) -> Result<Self, &'static str> {
        // One table served all kinds of reference, until each got its own.
        let entries = |array, entry, pool_index| {
            Ok::<_, &str>(match vm(array) {
                Ok(array) => Entries {
                    array: Some(array),
                    first: vm("Array<ResolvedIndyEntry>::_data")?,
                    size: vm(entry)?,
                    pool_index: vm(pool_index)?,
                },
                Err(_) => Entries {
                    array: None,
                    first: vm("ConstantPoolCache")?,
                    size: vm("ConstantPoolCacheEntry")?,
                    pool_index: vm("ConstantPoolCacheEntry::_indices")?,
                },
            })
        };
        Ok(Self {
            slots: vm("ConstantPool")?,
            has_class_addresses: vm("ConstantPool::_resolved_klasses").is_err(),
            bootstrap_methods: match vm("ConstantPool::_bsm_entries") {
                Ok(both) => BootstrapMethods::Entries {
                    starts: both + vm("BSMAttributeEntries::_offsets")?,
                    entries: both + vm("BSMAttributeEntries::_bootstrap_methods")?,
                },
                Err(_) => BootstrapMethods::Operands(vm("ConstantPool::_operands")?),
            },
            cache: vm("ConstantPool::_cache")?,
            reference_map: match vm("ConstantPool::_reference_map") {
                Ok(map) => ReferenceMap::InPool(map),
                Err(_) => ReferenceMap::InCache(vm("ConstantPoolCache::_reference_map")?),
            },
            field_entries: entries(
                "ConstantPoolCache::_resolved_field_entries",
                "ResolvedFieldEntry",
                "ResolvedFieldEntry::_cpool_index",
            )?,
            method_entries: entries(
                "ConstantPoolCache::_resolved_method_entries",
                "ResolvedMethodEntry",
                "ResolvedMethodEntry::_cpool_index",
            )?,
            indy_entries: entries(
                "ConstantPoolCache::_resolved_indy_entries",
                "ResolvedIndyEntry",
                "ResolvedIndyEntry::_cpool_index",
            )?,
        })
    }
}
