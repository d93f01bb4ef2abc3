//! Compressed oops and class pointers, and the object header.

use super::{Exports, Fields};
use crate::memory::Memory;

/// With compact headers, where the class is in the mark word.
const COMPACT_CLASS_SHIFT: u32 = 42;

/// How this JVM encodes references and headers.
#[derive(Clone, Copy)]
pub struct Encoding {
    /// The base and shift of compressed references, and of compressed class pointers.
    references: Option<(usize, u32)>,
    classes: Option<(usize, u32)>,
    has_compact_headers: bool,
}

impl Encoding {
    /// `None` if the collector moves objects while the application runs. `is_on` reads a `-XX` flag.
    pub fn find(
        vm: Exports<'_>,
        memory: &impl Memory,
        is_on: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let collectors = ["UseG1GC", "UseParallelGC", "UseSerialGC", "UseEpsilonGC"];
        collectors.into_iter().find(|name| is_on(name))?;
        let fields = Fields(vm, memory);
        let pair = |[base, shift]: [&'static str; 2]| {
            Some((fields.word(0, base).ok()?, fields.int(0, shift).ok()? as u32))
        };
        let either = |flag, old, new| {
            if is_on(flag) { pair(old).or_else(|| pair(new)).map(Some) } else { Some(None) }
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
            has_compact_headers: is_on("UseCompactObjectHeaders"),
        })
    }

    /// The address of an object's `Klass`.
    #[inline(always)]
    pub fn klass_of(&self, memory: &impl Memory, object: usize) -> Option<usize> {
        let Some((base, shift)) = self.classes else { return memory.field(object, 8).ok() };
        let narrow = match self.has_compact_headers {
            true => memory.read::<usize>(object).ok()? >> COMPACT_CLASS_SHIFT,
            false => memory.field::<u32>(object, 8).ok()? as usize,
        };
        Some(base.wrapping_add(narrow << shift))
    }

    /// The address that a compressed reference stands for.
    #[inline]
    pub fn widen(&self, narrow: u32) -> Option<usize> {
        self.references.map(|(base, shift)| base + ((narrow as usize) << shift))
    }

    /// Whether references on the heap take 32 bits.
    #[inline]
    pub fn has_compressed_oops(&self) -> bool {
        self.references.is_some()
    }

    /// Where an array has its length.
    #[inline]
    pub fn length_offset(&self) -> usize {
        match self.classes {
            None => 16,
            Some(_) if self.has_compact_headers => 8,
            Some(_) => 12,
        }
    }
}
