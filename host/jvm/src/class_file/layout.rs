//! Where this JVM keeps the parts of a class. Offsets are in bytes.
//!
//! Most come from VMStructs. The others are guessed from their neighbours, and `check` compares what
//! they give with what is known of the JDK's own classes.

use crate::vm_structs::VMStructs;

const WORD: usize = size_of::<usize>();

pub(super) struct Layout {
    /// From a `java.lang.Class` to the address of its `Klass`.
    pub(super) mirror_klass: usize,
    pub(super) symbol_length: usize,
    pub(super) symbol_body: usize,
    /// From an `Array` of bytes, shorts or ints to its items. Its length comes first.
    pub(super) narrow_items: usize,
    /// The same for items that hold an address.
    pub(super) wide_items: usize,
    /// Since 21, the bytes of a compressed integer are stored plus one.
    pub(super) varint_bias: u32,
    pub(super) indices: Indices,
    pub(super) klass: InstanceKlass,
    pub(super) pool: ConstantPool,
    pub(super) method: Method,
    pub(super) breakpoint: BreakpointInfo,
}

/// A class's version, and the indices of its signature and its source file.
pub(super) struct Indices {
    /// They are in the `ConstantPool` since 15, and were in the `InstanceKlass`.
    pub(super) are_in_pool: bool,
    pub(super) minor_version: usize,
    pub(super) major_version: usize,
    pub(super) signature: usize,
    pub(super) source_file: usize,
}

pub(super) struct InstanceKlass {
    pub(super) name: usize,
    pub(super) access_flags: usize,
    pub(super) superclass: usize,
    pub(super) interfaces: usize,
    pub(super) constants: usize,
    pub(super) fields: Fields,
    pub(super) methods: usize,
    pub(super) method_ids: usize,
    pub(super) breakpoints: usize,
    pub(super) annotations: usize,
    pub(super) debug_extension: usize,
    pub(super) inner_classes: usize,
    /// JDK 8 has none of the rest, and 11 has only nests.
    pub(super) nest: Option<Nest>,
    pub(super) permitted_subclasses: Option<usize>,
    pub(super) record_components: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Nest {
    pub(super) host_index: usize,
    pub(super) members: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Fields {
    /// Six shorts for each field.
    Array { array: usize, count: usize },
    /// Compressed integers, since 21.
    Stream(usize),
}

pub(super) struct ConstantPool {
    pub(super) slots: usize,
    pub(super) length: usize,
    pub(super) tags: usize,
    /// On 8 a class's slot has an address, and not the index of its name.
    pub(super) has_class_addresses: bool,
    pub(super) bootstrap_methods: BootstrapMethods,
    pub(super) cache: usize,
    pub(super) reference_map: ReferenceMap,
    /// The rest are in the `ConstantPoolCache`.
    pub(super) field_entries: Entries,
    pub(super) method_entries: Entries,
    pub(super) indy_entries: Entries,
}

#[derive(Clone, Copy)]
pub(super) enum ReferenceMap {
    /// On 8.
    InPool(usize),
    InCache(usize),
}

#[derive(Clone, Copy)]
pub(super) enum BootstrapMethods {
    /// One array of shorts: where each entry starts, and then the entries.
    Operands(usize),
    /// Two arrays, since 26.
    Entries { starts: usize, entries: usize },
}

/// A table of resolved references, to which a linked class's instructions refer.
#[derive(Clone, Copy)]
pub(super) struct Entries {
    /// The field that holds their array, unless they follow the `ConstantPoolCache` itself.
    pub(super) array: Option<usize>,
    pub(super) first: usize,
    pub(super) size: usize,
    pub(super) pool_index: usize,
}

pub(super) struct Method {
    pub(super) access_flags: usize,
    pub(super) const_method: usize,
    /// The `Method`'s own flags, in releases that keep `@Hidden` there.
    pub(super) own_flags: Option<usize>,
    /// The rest are in the `ConstMethod`.
    pub(super) constants: usize,
    pub(super) words: usize,
    pub(super) flags: usize,
    pub(super) idnum: usize,
    pub(super) name_index: usize,
    pub(super) signature_index: usize,
    pub(super) max_stack: usize,
    pub(super) max_locals: usize,
    pub(super) stack_map: usize,
    pub(super) code_size: usize,
    pub(super) code: usize,
}

pub(super) struct BreakpointInfo {
    pub(super) opcode: usize,
    pub(super) bci: usize,
    pub(super) name_index: usize,
    pub(super) signature_index: usize,
    pub(super) next: usize,
}

impl Layout {
    /// The error names what is missing.
    pub(super) fn find(vm: &VMStructs) -> Result<Self, &'static str> {
        // SAFETY: it is an `int`.
        let mirror_klass = unsafe { vm.value::<i32>("java_lang_Class::_klass_offset") }?;
        let indices = Indices::find(vm)?;
        let klass = InstanceKlass::find(vm, &indices)?;
        Ok(Self {
            mirror_klass: mirror_klass as usize,
            symbol_length: vm.get("Symbol::_length")?,
            symbol_body: vm.get("Symbol::_body")?,
            narrow_items: vm.get("Array<u1>::_data")?,
            wide_items: vm.get("Array<Method*>::_data")?,
            varint_bias: matches!(klass.fields, Fields::Stream(_)).into(),
            indices,
            klass,
            pool: ConstantPool::find(vm)?,
            method: Method::find(vm)?,
            breakpoint: BreakpointInfo {
                opcode: vm.get("BreakpointInfo::_orig_bytecode")?,
                bci: vm.get("BreakpointInfo::_bci")?,
                name_index: vm.get("BreakpointInfo::_name_index")?,
                signature_index: vm.get("BreakpointInfo::_signature_index")?,
                next: vm.get("BreakpointInfo::_next")?,
            },
        })
    }
}

impl Indices {
    fn find(vm: &VMStructs) -> Result<Self, &'static str> {
        Ok(Self {
            are_in_pool: vm.get("ConstantPool::_major_version").is_ok(),
            minor_version: vm
                .either("ConstantPool::_minor_version", "InstanceKlass::_minor_version")?,
            major_version: vm
                .either("ConstantPool::_major_version", "InstanceKlass::_major_version")?,
            signature: vm.either(
                "ConstantPool::_generic_signature_index",
                "InstanceKlass::_generic_signature_index",
            )?,
            source_file: vm.either(
                "ConstantPool::_source_file_name_index",
                "InstanceKlass::_source_file_name_index",
            )?,
        })
    }
}

impl InstanceKlass {
    fn find(vm: &VMStructs, indices: &Indices) -> Result<Self, &'static str> {
        let inner_classes = vm.get("InstanceKlass::_inner_classes")?;
        let debug_extension = vm.get("InstanceKlass::_source_debug_extension")?;
        let static_oop_count = vm.get("InstanceKlass::_static_oop_field_count")?;
        // The release that moved the indices also moved that of the nest's host, and has sealed classes.
        let is_recent = indices.are_in_pool;
        let host_index = if is_recent { static_oop_count - 4 } else { inner_classes + 2 * WORD };
        let nest = Nest {
            host_index: vm.get("InstanceKlass::_nest_host_index").unwrap_or(host_index),
            members: vm.get("InstanceKlass::_nest_members").unwrap_or(inner_classes + WORD),
        };
        Ok(Self {
            name: vm.get("Klass::_name")?,
            access_flags: vm.either("Klass::_access_flags", "InstanceKlass::_access_flags")?,
            superclass: vm.get("Klass::_super")?,
            interfaces: vm.get("InstanceKlass::_local_interfaces")?,
            constants: vm.get("InstanceKlass::_constants")?,
            fields: match vm.get("InstanceKlass::_fieldinfo_stream") {
                Ok(stream) => Fields::Stream(stream),
                Err(_) => Fields::Array {
                    array: vm.get("InstanceKlass::_fields")?,
                    count: vm.get("InstanceKlass::_java_fields_count")?,
                },
            },
            methods: vm.get("InstanceKlass::_methods")?,
            method_ids: vm.get("InstanceKlass::_methods_jmethod_ids")?,
            breakpoints: vm.get("InstanceKlass::_breakpoints")?,
            annotations: vm.get("InstanceKlass::_annotations")?,
            debug_extension,
            inner_classes,
            nest: (debug_extension != inner_classes + WORD).then_some(nest),
            permitted_subclasses: is_recent.then_some(debug_extension - 2 * WORD),
            record_components: is_recent.then_some(debug_extension - WORD),
        })
    }
}

impl ConstantPool {
    fn find(vm: &VMStructs) -> Result<Self, &'static str> {
        // One table served all kinds of reference, until each got its own.
        let entries = |array, entry, pool_index| {
            Ok::<_, &str>(match vm.get(array) {
                Ok(array) => Entries {
                    array: Some(array),
                    first: vm.get("Array<ResolvedIndyEntry>::_data")?,
                    size: vm.get(entry)?,
                    pool_index: vm.get(pool_index)?,
                },
                Err(_) => Entries {
                    array: None,
                    first: vm.get("ConstantPoolCache")?,
                    size: vm.get("ConstantPoolCacheEntry")?,
                    pool_index: vm.get("ConstantPoolCacheEntry::_indices")?,
                },
            })
        };
        Ok(Self {
            slots: vm.get("ConstantPool")?,
            length: vm.get("ConstantPool::_length")?,
            tags: vm.get("ConstantPool::_tags")?,
            has_class_addresses: vm.get("ConstantPool::_resolved_klasses").is_err(),
            bootstrap_methods: match vm.get("ConstantPool::_bsm_entries") {
                Ok(both) => BootstrapMethods::Entries {
                    starts: both + vm.get("BSMAttributeEntries::_offsets")?,
                    entries: both + vm.get("BSMAttributeEntries::_bootstrap_methods")?,
                },
                Err(_) => BootstrapMethods::Operands(vm.get("ConstantPool::_operands")?),
            },
            cache: vm.get("ConstantPool::_cache")?,
            reference_map: match vm.get("ConstantPool::_reference_map") {
                Ok(map) => ReferenceMap::InPool(map),
                Err(_) => ReferenceMap::InCache(vm.get("ConstantPoolCache::_reference_map")?),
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

impl Method {
    fn find(vm: &VMStructs) -> Result<Self, &'static str> {
        let new_flags = vm.get("ConstMethod::_flags._flags");
        // On 8 they are bit fields, after an id of one byte.
        let own_flags =
            vm.get("Method::_flags").or_else(|_| vm.get("Method::_intrinsic_id").map(|id| id + 1));
        Ok(Self {
            access_flags: vm.get("Method::_access_flags")?,
            const_method: vm.get("Method::_constMethod")?,
            own_flags: own_flags.ok().filter(|_| new_flags.is_err()),
            constants: vm.get("ConstMethod::_constants")?,
            words: vm.get("ConstMethod::_constMethod_size")?,
            flags: new_flags.or_else(|_| vm.get("ConstMethod::_flags"))?,
            idnum: vm.get("ConstMethod::_method_idnum")?,
            name_index: vm.get("ConstMethod::_name_index")?,
            signature_index: vm.get("ConstMethod::_signature_index")?,
            max_stack: vm.get("ConstMethod::_max_stack")?,
            max_locals: vm.get("ConstMethod::_max_locals")?,
            stack_map: vm.get("ConstMethod::_stackmap_data")?,
            code_size: vm.get("ConstMethod::_code_size")?,
            code: vm.get("ConstMethod")?,
        })
    }
}
