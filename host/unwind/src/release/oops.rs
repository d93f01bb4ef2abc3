//! Compressed oops and class pointers, the object header, and the concurrent collectors' load barriers.

use super::{Exports, Fields};
use crate::memory::Memory;

/// With compact headers, where the class is in the mark word.
const COMPACT_CLASS_SHIFT: u32 = 42;

/// The low bits of the mark word of an object that has been copied elsewhere.
const FORWARDED: usize = 3;
/// Generational ZGC has a reference's colour in so many low bits, a null's too.
const COLOUR_BITS: u32 = 16;

/// How to tell a reference that the collector has yet to bring up to date.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Barrier {
    /// Objects move only at safepoints.
    None,
    /// ZGC: the addresses of its bad mask and, if it is generational, of its shift.
    Colours(usize, Option<usize>),
    /// Shenandoah: the object's mark word says so.
    Forwarding,
}

/// Loads references, for as long as no safepoint passes.
#[derive(Clone, Copy)]
pub struct References {
    is_narrow: bool,
    base: usize,
    /// To the left if they are narrow, and otherwise to the right.
    shift: u32,
    bad_mask: usize,
    checks_mark: bool,
}

impl References {
    /// The object in a field or an element, or 0. `None` if only the collector's barrier can tell.
    #[inline(always)]
    pub fn load(&self, memory: &impl Memory, address: usize) -> Option<usize> {
        if !self.is_narrow {
            return self.load_root(memory, address);
        }
        match memory.read::<u32>(address).ok()? as usize {
            0 => Some(0),
            narrow => self.forwarded(memory, self.base.wrapping_add(narrow << self.shift)),
        }
    }

    /// The same for a global or weak handle, which is never compressed.
    #[inline]
    pub fn load_root(&self, memory: &impl Memory, address: usize) -> Option<usize> {
        self.decode(memory, memory.read(address).ok()?)
    }

    /// The object at an address that a frame has, or `None` if its colour is out of date. Generational ZGC has
    /// no colours there, so only the stack's watermark can tell.
    #[inline]
    pub fn in_frame(&self, memory: &impl Memory, address: usize) -> Option<usize> {
        (self.is_generational() || address & self.bad_mask == 0)
            .then(|| self.forwarded(memory, address))?
    }

    /// The same for a word as a field or a handle has it.
    #[inline]
    pub fn decode(&self, memory: &impl Memory, word: usize) -> Option<usize> {
        match word {
            _ if Encoding::is_null(word) => Some(0),
            _ if word & self.bad_mask != 0 => None,
            _ => self.forwarded(memory, if self.is_narrow { word } else { word >> self.shift }),
        }
    }

    /// What a handle must hold for an address that a frame has, given what one holds now. `None` unless the
    /// collector is ZGC, and is sure to deal with that word as with any other root.
    pub fn for_handle(&self, address: usize, other: usize) -> Option<usize> {
        /// Of the older ZGC's four colours, all are bad but the third while it is not marking.
        const NOT_MARKING: usize = 0b1011;
        (self.bad_mask != 0 && other & self.bad_mask == 0).then_some(())?;
        match self.is_generational() {
            true => Some(address << self.shift | other & ((1 << COLOUR_BITS) - 1)),
            false if address & self.bad_mask == 0 => Some(address),
            false => {
                (self.bad_mask >> self.bad_mask.trailing_zeros() == NOT_MARKING).then_some(address)
            }
        }
    }

    /// Whether it is generational ZGC's.
    #[inline]
    pub fn is_generational(&self) -> bool {
        !self.is_narrow && self.shift != 0
    }

    /// It changes when ZGC begins to move objects, and is 0 for other collectors.
    #[inline]
    pub fn phase(&self) -> usize {
        self.bad_mask
    }

    /// A number that changes before an address can come to be another object's, given the count of collections.
    #[inline]
    pub fn epoch(&self, collections: u32) -> Option<u64> {
        (!self.checks_mark).then_some(
            u64::from(collections) << 48
                ^ u64::from(collections >> 16) << 24
                ^ self.bad_mask as u64,
        )
    }

    /// Shenandoah's copy of an object is complete before the old one leads to it.
    #[inline(always)]
    fn forwarded(&self, memory: &impl Memory, object: usize) -> Option<usize> {
        if !self.checks_mark {
            return Some(object);
        }
        let mark: usize = memory.read(object).ok()?;
        Some(if mark & FORWARDED == FORWARDED { mark & !FORWARDED } else { object })
            .filter(|it| *it != 0)
    }
}

/// How this JVM encodes references and headers.
#[derive(Clone, Copy)]
pub struct Encoding {
    /// The base and shift of compressed references, and of compressed class pointers.
    references: Option<(usize, u32)>,
    classes: Option<(usize, u32)>,
    has_compact_headers: bool,
    barrier: Barrier,
}

impl Encoding {
    /// `None` for a collector that is not known. `is_on` reads a `-XX` flag.
    pub fn find(
        vm: Exports<'_>,
        memory: &impl Memory,
        is_on: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let fields = Fields(vm, memory);
        let barrier = match () {
            _ if is_on("UseZGC") => colours(&fields, is_on("ZGenerational"))?,
            _ if is_on("UseShenandoahGC") => Barrier::Forwarding,
            _ => {
                let others = [
                    "UseG1GC",
                    "UseParallelGC",
                    "UseSerialGC",
                    "UseEpsilonGC",
                    "UseConcMarkSweepGC",
                ];
                others.into_iter().any(&is_on).then_some(Barrier::None)?
            }
        };
        let pair = |[base, shift]: [&'static str; 2]| {
            Some((fields.word(0, base).ok()?, fields.int(0, shift).ok()? as u32))
        };
        let any = |is_narrow: bool, names: [_; 3]| {
            if is_narrow { names.into_iter().find_map(pair).map(Some) } else { Some(None) }
        };
        Some(Self {
            references: any(
                is_on("UseCompressedOops"),
                [
                    ["Universe::_narrow_oop._base", "Universe::_narrow_oop._shift"],
                    ["CompressedOops::_narrow_oop._base", "CompressedOops::_narrow_oop._shift"],
                    ["CompressedOops::_base", "CompressedOops::_shift"],
                ],
            )?,
            classes: any(
                // Since 27 there is no other kind.
                is_on("UseCompressedClassPointers") || vm("oopDesc::_compressed_klass").is_ok(),
                [
                    ["Universe::_narrow_klass._base", "Universe::_narrow_klass._shift"],
                    [
                        "CompressedKlassPointers::_narrow_klass._base",
                        "CompressedKlassPointers::_narrow_klass._shift",
                    ],
                    ["CompressedKlassPointers::_base", "CompressedKlassPointers::_shift"],
                ],
            )?,
            has_compact_headers: is_on("UseCompactObjectHeaders"),
            barrier,
        })
    }

    /// Whether objects move while the application runs.
    #[inline]
    pub fn is_concurrent(&self) -> bool {
        self.barrier != Barrier::None
    }

    /// Whether a reference that is not compressed is null, whatever its colour.
    #[inline(always)]
    pub fn is_null(reference: usize) -> bool {
        reference >> COLOUR_BITS == 0
    }

    /// As of now.
    #[inline]
    pub fn references(&self, memory: &impl Memory) -> References {
        let (base, shift) = self.references.unwrap_or_default();
        let (is_narrow, checks_mark) =
            (self.references.is_some(), self.barrier == Barrier::Forwarding);
        let plain = References { is_narrow, base, shift, bad_mask: 0, checks_mark };
        let Barrier::Colours(mask, shift) = self.barrier else { return plain };
        let read = |address| memory.read::<usize>(address).unwrap_or(usize::MAX);
        References {
            bad_mask: read(mask),
            shift: shift.map_or(0, read) as u32 % usize::BITS,
            ..plain
        }
    }

    /// The address of an object's `Klass`.
    #[inline(always)]
    pub fn klass_of(&self, memory: &impl Memory, object: usize) -> Option<usize> {
        let Some((base, shift)) = self.classes else { return memory.field(object, 8).ok() };
        let narrow = match self.has_compact_headers {
            true => {
                let mark = memory.read::<usize>(object).ok()?;
                (mark & FORWARDED != FORWARDED).then_some(mark >> COMPACT_CLASS_SHIFT)?
            }
            false => memory.field::<u32>(object, 8).ok()? as usize,
        };
        Some(base.wrapping_add(narrow << shift))
    }

    /// The address that a compressed reference stands for.
    #[inline]
    pub fn widen(&self, narrow: u32) -> Option<usize> {
        self.references.map(|(base, shift)| base + ((narrow as usize) << shift))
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

/// JDK 21 has both kinds of ZGC, and calls the older one X.
fn colours<M: Memory>(fields: &Fields<'_, M>, is_generational: bool) -> Option<Barrier> {
    let address = |instance, field| fields.word(fields.word(0, instance).ok()?, field).ok();
    let (z, x) = ("ZGlobalsForVMStructs::_instance_p", "XGlobalsForVMStructs::_instance_p");
    let older = address(z, "ZGlobalsForVMStructs::_ZAddressBadMask").or_else(|| {
        address(x, "XGlobalsForVMStructs::_XAddressBadMask").filter(|_| !is_generational)
    });
    Some(match older {
        Some(mask) => Barrier::Colours(mask, None),
        None => Barrier::Colours(
            address(z, "ZGlobalsForVMStructs::_ZPointerLoadBadMask")?,
            Some(address(z, "ZGlobalsForVMStructs::_ZPointerLoadShift")?),
        ),
    })
}
