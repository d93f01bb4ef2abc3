//! `Method`, `ConstMethod` and `jmethodID`.

use super::{Exports, Release};
use crate::memory::{Memory, Word};
use stackglot_model::WalkEnd;
use std::sync::atomic::{Ordering, fence};

/// Reads a `Method`, given its address.
#[derive(Clone)]
pub struct MethodLayout {
    /// Its flags, as a class file has them.
    pub access_flags: usize,
    /// The pointer to its `ConstMethod`, which has the rest.
    pub const_method: usize,
    /// The size of a `ConstMethod`, which its bytecode follows.
    pub code: usize,
    /// The length of its bytecode.
    pub code_size: usize,
    /// Its counts of words for parameters and for locals. A native method has no locals.
    slot_counts: [usize; 2],
    /// Its number in its class.
    pub idnum: usize,
    /// The pointer to its `ConstantPool`.
    pub constants: usize,
    pool_holder: usize,
    /// The pointer to the table of ids, in the `InstanceKlass`.
    pub jmethod_ids: usize,
    /// The pointer to its class's current methods, and where they start in that `Array`.
    methods: [usize; 2],
    /// Otherwise a `jmethodID` is a number that only the JVM can look up.
    pub ids_are_pointers: bool,
    hidden: HiddenFlag,
}

/// The bit that `@Hidden` sets, in a 16-bit word at this offset.
#[derive(Clone, Copy)]
enum HiddenFlag {
    InMethod(usize, u16),
    InConstMethod(usize, u16),
}

impl MethodLayout {
    pub(super) fn read(vm: Exports<'_>, release: Release) -> Result<Self, &'static str> {
        Ok(Self {
            access_flags: vm("Method::_access_flags")?,
            const_method: vm("Method::_constMethod")?,
            code: vm("ConstMethod")?,
            code_size: vm("ConstMethod::_code_size")?,
            slot_counts: [vm("ConstMethod::_size_of_parameters")?, vm("ConstMethod::_max_locals")?],
            idnum: vm("ConstMethod::_method_idnum")?,
            constants: vm("ConstMethod::_constants")?,
            pool_holder: vm("ConstantPool::_pool_holder")?,
            jmethod_ids: vm("InstanceKlass::_methods_jmethod_ids")?,
            methods: [vm("InstanceKlass::_methods")?, vm("Array<Method*>::_data")?],
            ids_are_pointers: release.method_ids_are_pointers(),
            hidden: if release.0 < 21 {
                // On 8 they are bit fields, after an id of one byte.
                let bit_fields = |_| vm("Method::_intrinsic_id").map(|id| id + 1);
                HiddenFlag::InMethod(vm("Method::_flags").or_else(bit_fields)?, 1 << 3)
            } else {
                HiddenFlag::InConstMethod(vm("ConstMethod::_flags._flags")?, 1 << 12)
            },
        })
    }

    /// A field of its `ConstMethod`.
    pub fn constant<T: Word>(
        &self,
        memory: &impl Memory,
        method: usize,
        offset: usize,
    ) -> Result<T, WalkEnd> {
        memory.field(memory.field(method, self.const_method)?, offset)
    }

    /// The `jmethodID` that JVMTI gives for a frame of it.
    pub fn id(&self, memory: &impl Memory, method: usize) -> Result<usize, WalkEnd> {
        let (klass, idnum) = self.holder(memory, method)?;
        self.id_in(memory, klass, idnum)
    }

    /// Its `InstanceKlass`, and its number there.
    pub fn holder(&self, memory: &impl Memory, method: usize) -> Result<(usize, u16), WalkEnd> {
        let const_method: usize = memory.field(method, self.const_method)?;
        let klass = memory.field(memory.field(const_method, self.constants)?, self.pool_holder)?;
        Ok((klass, memory.field(const_method, self.idnum)?))
    }

    /// The `jmethodID` of the method with this number in an `InstanceKlass`.
    pub fn id_in(&self, memory: &impl Memory, klass: usize, idnum: u16) -> Result<usize, WalkEnd> {
        let (idnum, ids) = (usize::from(idnum), memory.field(klass, self.jmethod_ids)?);
        // The first word is the table's length.
        if ids == 0 || idnum >= memory.read(ids)? {
            return Err(WalkEnd::NoMethodId);
        }
        let id: usize = memory.field(ids, (idnum + 1) * 8)?;
        fence(Ordering::Acquire);
        // After a redefinition the JVM may replace the table and free the one just read.
        let replaced = memory.field::<usize>(klass, self.jmethod_ids)? != ids;
        if id == 0 || replaced { Err(WalkEnd::NoMethodId) } else { Ok(id) }
    }

    /// Whether JVMTI can be given `id`, which a class has listed. Where that is a pointer, JVMTI follows it without
    /// looking, so it must lead to a method whose class lists it.
    pub fn is_id(&self, memory: &impl Memory, id: usize) -> bool {
        let leads_back = || memory.read(id).and_then(|method| self.id(memory, method)) == Ok(id);
        !self.ids_are_pointers || id.is_multiple_of(8) && leads_back()
    }

    /// The `Method` that its `jmethodID` stands for: itself, unless a redefinition has replaced it with an equal one.
    pub fn newest(&self, memory: &impl Memory, method: usize) -> Result<usize, WalkEnd> {
        if self.ids_are_pointers {
            return memory.read(self.id(memory, method)?);
        }
        let (klass, idnum) = self.holder(memory, method)?;
        Ok(self.numbered(memory, klass, idnum)?.unwrap_or(method))
    }

    /// The `Method` with this number in the current version of an `InstanceKlass`. An obsolete one is in none.
    pub fn numbered(
        &self,
        memory: &impl Memory,
        klass: usize,
        idnum: u16,
    ) -> Result<Option<usize>, WalkEnd> {
        let [array, items] = self.methods;
        let array = memory.field(klass, array)?;
        let count = (memory.read::<u32>(array)? as usize).min(1 << 16);
        // Until the class is redefined, the number is also the method's index.
        for index in Some(usize::from(idnum)).filter(|it| *it < count).into_iter().chain(0..count) {
            let method = memory.field(array, items + index * 8)?;
            if self.constant::<u16>(memory, method, self.idnum)? == idnum {
                return Ok(Some(method));
            }
        }
        Ok(None)
    }

    /// How many words its parameters and locals take.
    pub(crate) fn slots(&self, memory: &impl Memory, method: usize) -> Result<usize, WalkEnd> {
        let [parameters, locals] =
            self.slot_counts.map(|it| self.constant::<u16>(memory, method, it));
        Ok(parameters?.max(locals?).into())
    }

    /// Where its bytecode starts; 0 if it is native.
    pub fn bytecode(&self, memory: &impl Memory, method: usize) -> Result<usize, WalkEnd> {
        const ACC_NATIVE: u16 = 0x100;
        let is_native = memory.field::<u16>(method, self.access_flags)? & ACC_NATIVE != 0;
        let const_method: usize = memory.field(method, self.const_method)?;
        Ok(if is_native { 0 } else { const_method.wrapping_add(self.code) })
    }

    /// Whether stack traces leave it out.
    pub fn is_hidden(&self, memory: &impl Memory, method: usize) -> bool {
        let (flags, bit) = match self.hidden {
            HiddenFlag::InMethod(offset, bit) => (memory.field(method, offset), bit),
            HiddenFlag::InConstMethod(offset, bit) => (self.constant(memory, method, offset), bit),
        };
        flags.is_ok_and(|flags: u16| flags & bit != 0)
    }
}

/// Whether JVMTI can be given this `jmethodID`. It refuses one that has been cleared, and follows any other.
pub fn is_safe_method_id(memory: &impl Memory, layout: Option<&MethodLayout>, id: usize) -> bool {
    match (memory.read(id), layout) {
        _ if !id.is_multiple_of(8) => false,
        (Ok(0), _) => true,
        (Ok(_), Some(layout)) => layout.is_id(memory, id),
        (Ok(method), None) => memory.read::<usize>(method).is_ok(),
        (Err(_), _) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::tests::Bytes;

    #[test]
    fn what_a_freed_table_holds_is_no_id() {
        const SIZE_OF_A_MALLOC_CHUNK: usize = 0x3a5;
        let words = [1, 1, 8, 0, SIZE_OF_A_MALLOC_CHUNK];
        let memory = Bytes(words.into_iter().flat_map(usize::to_ne_bytes).collect());
        let (live, cleared, stray) = (16, 24, 32);
        let verdicts = [live, cleared, stray, SIZE_OF_A_MALLOC_CHUNK, 1 << 60]
            .map(|id| is_safe_method_id(&memory, None, id));
        assert_eq!(verdicts, [true, true, false, false, false]);
    }
}
