//! Compressed oops and class pointers, and the object header.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::vm_structs::VMStructs;
use stackglot_unwind::Memory;

/// With compact headers, where the class is in the mark word.
const COMPACT_CLASS_SHIFT: u32 = 42;

/// How this JVM encodes references and headers.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    /// The base and shift of compressed references, and of compressed class pointers.
    pub(super) references: Option<(usize, u32)>,
    classes: Option<(usize, u32)>,
    has_compact_headers: bool,
}

impl Encoding {
    /// `None` if the collector moves objects while the application runs.
    pub(crate) fn find(vm: &VMStructs) -> Option<Self> {
        let collectors = ["UseG1GC", "UseParallelGC", "UseSerialGC", "UseEpsilonGC"];
        collectors.into_iter().find(|name| vm.flag(name))?;
        let pair = |[base, shift]: [&'static str; 2]| {
            // SAFETY: one is an address, and the other an `int`.
            unsafe { vm.value::<usize>(base).ok().zip(vm.value::<u32>(shift).ok()) }
        };
        let either = |flag, old, new| {
            if vm.flag(flag) { pair(old).or_else(|| pair(new)).map(Some) } else { Some(None) }
        };
        Some(Self {
            references: either(
                "UseCompressedOops",
                ["CompressedOops::_narrow_oop._base", "CompressedOops::_narrow_oop._shift"],
                ["CompressedOops::_base", "CompressedOops::_shift"],
            )?,
            classes: either(
                "UseCompressedClassPointers",
                [
                    "CompressedKlassPointers::_narrow_klass._base",
                    "CompressedKlassPointers::_narrow_klass._shift",
                ],
                ["CompressedKlassPointers::_base", "CompressedKlassPointers::_shift"],
            )?,
            has_compact_headers: vm.flag("UseCompactObjectHeaders"),
        })
    }

    /// The address of an object's `Klass`.
    pub(crate) fn klass_of(&self, memory: &impl Memory, object: usize) -> Option<usize> {
        let Some((base, shift)) = self.classes else { return memory.field(object, 8).ok() };
        let narrow = match self.has_compact_headers {
            true => memory.read::<usize>(object).ok()? >> COMPACT_CLASS_SHIFT,
            false => memory.field::<u32>(object, 8).ok()? as usize,
        };
        Some(base.wrapping_add(narrow << shift))
    }

    /// The address that a compressed reference stands for.
    pub(crate) fn widen(&self, narrow: u32) -> Option<usize> {
        self.references.map(|(base, shift)| base + ((narrow as usize) << shift))
    }

    pub(super) fn length_offset(&self) -> usize {
        match self.classes {
            None => 16,
            Some(_) if self.has_compact_headers => 8,
            Some(_) => 12,
        }
    }
}
