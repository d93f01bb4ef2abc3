//! Where things are in this JVM: everything that differs between releases is settled here.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::memory::Memory;
use crate::vm_structs::VMStructs;
use stackglot_model::WalkEnd;
use std::ops::Range;

/// The releases whose unexported details are known.
const KNOWN_RELEASES: [u32; 3] = [17, 21, 25];
/// HotSpot has at most three code heaps.
const MAX_HEAPS: i32 = 3;

/// Offsets are in bytes.
pub(super) struct Layout {
    /// From a `JavaThread` to its `JNIEnv`.
    pub(super) thread_env: usize,
    pub(super) thread_size: usize,
    pub(super) thread_anchor: usize,
    pub(super) thread_stack_base: usize,
    pub(super) anchor_sp: usize,
    pub(super) anchor_pc: usize,
    pub(super) anchor_fp: usize,
    pub(super) call_wrapper_anchor: usize,
    /// The return address that marks a call from the JVM or from JNI into Java.
    pub(super) call_stub_return: usize,
    pub(super) interpreter: Range<usize>,
    pub(super) heaps: Vec<CodeHeap>,
    /// From the first of those to the last.
    pub(super) code: Range<usize>,
    pub(super) blob: Blob,
    pub(super) method: Method,
}

/// A region of the code cache. Its map has a byte for each segment: how far back its block starts.
pub(super) struct CodeHeap {
    pub(super) addresses: Range<usize>,
    pub(super) segment_map: usize,
    pub(super) segment_shift: u32,
}

pub(super) struct Blob {
    /// The size of the header before each blob.
    pub(super) header: usize,
    pub(super) header_length: usize,
    pub(super) header_used: usize,
    pub(super) name: usize,
    pub(super) frame_words: usize,
    pub(super) method: usize,
    pub(super) compile_id: usize,
    pub(super) level: usize,
    pub(super) original_pc: usize,
    pub(super) code: Place,
    pub(super) deopt_handlers: [Place; 2],
    pub(super) pc_table: Place,
    pub(super) pc_table_end: Place,
    pub(super) scopes: Place,
    pub(super) metadata: Place,
    /// Since 21, the bytes of a compressed integer are stored plus one.
    pub(super) varint_bias: u32,
}

/// How a blob says where one of its parts is.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// A field holds the address.
    Address(usize),
    /// A field holds the distance from the blob.
    Inside(usize),
    /// The first field holds an address, and the second the distance from there.
    Outside(usize, usize),
}

impl Place {
    pub(super) fn of(self, memory: &impl Memory, blob: usize) -> Result<usize, WalkEnd> {
        let (base, distance) = match self {
            Self::Address(field) => return memory.field(blob, field),
            Self::Inside(field) => (blob, field),
            Self::Outside(base, field) => (memory.field(blob, base)?, field),
        };
        Ok(base.wrapping_add_signed(memory.field::<i32>(blob, distance)? as isize))
    }
}

pub(super) struct Method {
    pub(super) access: usize,
    pub(super) constant_part: usize,
    /// From the constant part to the bytecode.
    pub(super) bytecode: usize,
    pub(super) number: usize,
    pub(super) constants: usize,
    pub(super) pool_holder: usize,
    pub(super) class_method_ids: usize,
    pub(super) hidden: HiddenFlag,
}

/// The bit that `@Hidden` sets, in a 16-bit word at this offset.
#[derive(Clone, Copy)]
pub(super) enum HiddenFlag {
    InMethod(usize, u16),
    InConstantPart(usize, u16),
}

impl Layout {
    /// `thread_env` is the distance from some thread's `JavaThread` to its `JNIEnv`.
    /// The error says why the native walker cannot be used.
    pub(super) fn find(
        structs: Option<&VMStructs>,
        memory: Option<&impl Memory>,
        release: u32,
        thread_env: usize,
    ) -> Result<Self, String> {
        if !cfg!(all(target_arch = "x86_64", target_os = "linux")) {
            return Err("it knows only x86-64 Linux".to_owned());
        }
        if !KNOWN_RELEASES.contains(&release) {
            return Err(format!("it knows JDK 17, 21 and 25, and this is {release}"));
        }
        let structs = structs.ok_or("this JVM is not HotSpot")?;
        let memory = memory.ok_or("this JVM has no usable SafeFetch")?;
        Self::read(structs, memory, release, thread_env)
            .map_err(|name| format!("this JVM has no usable {name}"))
    }

    fn read(
        vm: &VMStructs,
        memory: &impl Memory,
        release: u32,
        env: usize,
    ) -> Result<Self, &'static str> {
        let word = |base: usize, name| memory.field::<usize>(base, vm.get(name)?).map_err(|_| name);
        let int = |base: usize, name| memory.field::<i32>(base, vm.get(name)?).map_err(|_| name);
        if env >= vm.get("JavaThread")? {
            return Err("JavaThread::_jni_environment");
        }

        let stubs = word(0, "AbstractInterpreter::_code")?;
        let interpreter = word(stubs, "StubQueue::_stub_buffer")?;
        let interpreter =
            interpreter..interpreter + int(stubs, "StubQueue::_buffer_limit")? as usize;

        let list = word(0, "CodeCache::_heaps")?;
        let items = word(list, "GrowableArray<int>::_data")?;
        let heap = |index: i32| {
            let heap: usize = memory.field(items, index as usize * 8).map_err(|_| "CodeHeap")?;
            let (space, map) =
                (heap + vm.get("CodeHeap::_memory")?, heap + vm.get("CodeHeap::_segmap")?);
            Ok(CodeHeap {
                addresses: word(space, "VirtualSpace::_low_boundary")?
                    ..word(space, "VirtualSpace::_high_boundary")?,
                segment_map: word(map, "VirtualSpace::_low_boundary")?,
                segment_shift: int(heap, "CodeHeap::_log2_segment_size")? as u32 % 32,
            })
        };
        let heaps = 0..int(list, "GrowableArrayBase::_len")?.min(MAX_HEAPS);
        let heaps = heaps.map(heap).collect::<Result<Vec<_>, &str>>()?;
        let bounds = || heaps.iter().flat_map(|heap| [heap.addresses.start, heap.addresses.end]);

        Ok(Self {
            thread_env: env,
            thread_size: vm.get("JavaThread")?,
            thread_anchor: vm.get("JavaThread::_anchor")?,
            thread_stack_base: vm.get("JavaThread::_stack_base")?,
            anchor_sp: vm.get("JavaFrameAnchor::_last_Java_sp")?,
            anchor_pc: vm.get("JavaFrameAnchor::_last_Java_pc")?,
            anchor_fp: vm.get("JavaFrameAnchor::_last_Java_fp")?,
            call_wrapper_anchor: vm.get("JavaCallWrapper::_anchor")?,
            call_stub_return: word(0, "StubRoutines::_call_stub_return_address")?,
            interpreter,
            code: bounds().min().unwrap_or(0)..bounds().max().unwrap_or(0),
            heaps,
            blob: Blob::read(vm, release)?,
            method: Method::read(vm, release)?,
        })
    }
}

impl Blob {
    fn read(vm: &VMStructs, release: u32) -> Result<Self, &'static str> {
        let address = |name| vm.get(name).map(Place::Address);
        let inside = |name| vm.get(name).map(Place::Inside);
        let outside = |base, name| Ok::<_, &str>(Place::Outside(vm.get(base)?, vm.get(name)?));
        // By 25 the debug information has moved out of the code cache.
        let [code, deopt, deopt_method_handle, pc_table, pc_table_end, scopes, metadata] =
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
                    inside("nmethod::_deopt_handler_offset")?,
                    inside("nmethod::_deopt_mh_handler_offset")?,
                    outside("nmethod::_immutable_data", "nmethod::_scopes_pcs_offset")?,
                    outside("nmethod::_immutable_data", "nmethod::_scopes_data_offset")?,
                    outside("nmethod::_immutable_data", "nmethod::_scopes_data_offset")?,
                    outside("CodeBlob::_mutable_data", "CodeBlob::_relocation_size")?,
                ]
            };
        Ok(Self {
            header: vm.get("HeapBlock")?,
            header_length: vm.get("HeapBlock::Header::_length")?,
            header_used: vm.get("HeapBlock::Header::_used")?,
            name: vm.get("CodeBlob::_name")?,
            frame_words: vm.get("CodeBlob::_frame_size")?,
            method: vm.get(if release < 25 {
                "CompiledMethod::_method"
            } else {
                "nmethod::_method"
            })?,
            compile_id: vm.get("nmethod::_compile_id")?,
            level: vm.get("nmethod::_comp_level")?,
            original_pc: vm.get("nmethod::_orig_pc_offset")?,
            code,
            deopt_handlers: [deopt, deopt_method_handle],
            pc_table,
            pc_table_end,
            scopes,
            metadata,
            varint_bias: (release >= 21).into(),
        })
    }
}

impl Method {
    fn read(vm: &VMStructs, release: u32) -> Result<Self, &'static str> {
        Ok(Self {
            access: vm.get("Method::_access_flags")?,
            constant_part: vm.get("Method::_constMethod")?,
            bytecode: vm.get("ConstMethod")?,
            number: vm.get("ConstMethod::_method_idnum")?,
            constants: vm.get("ConstMethod::_constants")?,
            pool_holder: vm.get("ConstantPool::_pool_holder")?,
            class_method_ids: vm.get("InstanceKlass::_methods_jmethod_ids")?,
            hidden: if release < 21 {
                HiddenFlag::InMethod(vm.get("Method::_flags")?, 1 << 3)
            } else {
                HiddenFlag::InConstantPart(vm.get("ConstMethod::_flags._flags")?, 1 << 12)
            },
        })
    }

    /// The `jmethodID` that JVMTI gives for a frame of this `Method`.
    pub(super) fn id(&self, memory: &impl Memory, method: usize) -> Result<usize, WalkEnd> {
        self.id_in(memory, self.home(memory, method)?)
    }

    /// The address of the method's class, and its number there.
    pub(super) fn home(
        &self,
        memory: &impl Memory,
        method: usize,
    ) -> Result<(usize, u16), WalkEnd> {
        let constant_part: usize = memory.field(method, self.constant_part)?;
        let class = memory.field(memory.field(constant_part, self.constants)?, self.pool_holder)?;
        Ok((class, memory.field(constant_part, self.number)?))
    }

    pub(super) fn id_in(
        &self,
        memory: &impl Memory,
        (class, number): (usize, u16),
    ) -> Result<usize, WalkEnd> {
        let number = usize::from(number);
        let ids: usize = memory.field(class, self.class_method_ids)?;
        // The first word is the table's length.
        if ids == 0 || number >= memory.read(ids)? {
            return Err(WalkEnd::NoMethodId);
        }
        let id: usize = memory.field(ids, (number + 1) * 8)?;
        // After a redefinition the JVM may replace the table and free the one just read.
        let replaced = memory.field::<usize>(class, self.class_method_ids)? != ids;
        if id == 0 || replaced { Err(WalkEnd::NoMethodId) } else { Ok(id) }
    }

    /// Whether it leads to a method whose class lists it. JVMTI follows an id without looking.
    pub(super) fn is_id(&self, memory: &impl Memory, id: usize) -> bool {
        id.is_multiple_of(8) && memory.read(id).and_then(|method| self.id(memory, method)) == Ok(id)
    }

    /// Where the method's bytecode starts; `None` for a native method.
    pub(super) fn bytecode(
        &self,
        memory: &impl Memory,
        method: usize,
    ) -> Result<Option<usize>, WalkEnd> {
        const ACC_NATIVE: u16 = 0x100;
        let is_native = memory.field::<u16>(method, self.access)? & ACC_NATIVE != 0;
        let constant_part: usize = memory.field(method, self.constant_part)?;
        Ok((!is_native).then_some(constant_part.wrapping_add(self.bytecode)))
    }

    pub(super) fn is_hidden(&self, memory: &impl Memory, method: usize) -> Result<bool, WalkEnd> {
        let (base, offset, bit) = match self.hidden {
            HiddenFlag::InMethod(offset, bit) => (method, offset, bit),
            HiddenFlag::InConstantPart(offset, bit) => {
                (memory.field(method, self.constant_part)?, offset, bit)
            }
        };
        Ok(memory.field::<u16>(base, offset)? & bit != 0)
    }
}
