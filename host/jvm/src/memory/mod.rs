//! Reads of the JVM's memory that survive a bad address.
//!
//! Metaspace, `malloc`'s blocks and other threads' stacks can be unmapped between any check and the load
//! that follows it. So nothing is checked first: the load goes through HotSpot's own `SafeFetchN`, from
//! whose faults the JVM's signal handler recovers. That takes no handler of ours and no system call, and
//! works inside a signal handler.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

#[cfg(target_arch = "aarch64")]
mod guarded;

use crate::vm_structs::VMStructs;
use memchr::memmem;
use stackglot_model::WalkEnd;
use stackglot_unwind::arch::SafeFetchCode;
use stackglot_unwind::{Mapped, Memory, Word};
use std::ops::Range;

/// What a fault gives. A word that really has this value is read again.
const FAULT: usize = 0xdead_5afe_fe7c_4bad;

type Fetch = extern "C" fn(usize, usize) -> usize;

/// Reads any address. An aligned value is read in one step, though the JVM may be changing it.
#[derive(Clone, Copy)]
pub struct SafeFetch(Fetch);

impl SafeFetch {
    /// HotSpot does not export the function, so it is found by its code.
    pub fn find(vm: &VMStructs) -> Option<Self> {
        let maps = std::fs::read("/proc/self/maps").ok()?;
        let maps = String::from_utf8_lossy(&maps);
        let SafeFetchCode { linked, generated, starts } = Self::PROCESSOR.safe_fetch();
        // SAFETY: the field is an address. It and the symbol lie in code that is never unmapped.
        let found = unsafe {
            let stubs = || vm.value("StubRoutines::_call_stub_return_address").ok();
            search_near(&maps, vm.signal_handler()?, linked)
                .map(|found| found + starts[0])
                .or_else(|| Some(search_near(&maps, stubs()?, generated)? + starts[1]))?
        };
        // SAFETY: those instructions are such a function.
        let fetch = unsafe { std::mem::transmute::<usize, Fetch>(found) };
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the JVM exports its handler.
        let fetch = unsafe { guarded::callable(fetch, vm.signal_handler()?) };
        Some(Self(fetch))
    }

    #[inline(always)]
    fn word(self, aligned: usize) -> Result<[u8; 8], WalkEnd> {
        match (self.0)(aligned, FAULT) {
            FAULT if (self.0)(aligned, !FAULT) != FAULT => Err(WalkEnd::Fault),
            word => Ok(word.to_ne_bytes()),
        }
    }

    #[inline(never)]
    fn read_across_words<T: Word>(self, address: usize) -> Option<T> {
        let mut value = T::zeroed();
        self.fill(address, bytemuck::bytes_of_mut(&mut value)).ok().map(|()| value)
    }

    /// Copies the bytes from `address` on.
    #[inline]
    pub(crate) fn fill(&self, mut address: usize, mut bytes: &mut [u8]) -> Result<(), WalkEnd> {
        while address.is_multiple_of(8) && bytes.len() >= 8 {
            bytes.split_off_mut(..8).unwrap_or_default().copy_from_slice(&self.word(address)?);
            address = address.wrapping_add(8);
        }
        while !bytes.is_empty() {
            let (word, skipped) = (self.word(address & !7)?, address & 7);
            let count = bytes.len().min(8 - skipped);
            let part = bytes.split_off_mut(..count).unwrap_or_default();
            part.iter_mut().zip(word.iter().skip(skipped)).for_each(|(to, from)| *to = *from);
            address = address.wrapping_add(count);
        }
        Ok(())
    }
}

impl Memory for SafeFetch {
    #[inline(always)]
    fn read<T: Word>(&self, address: usize) -> Result<T, WalkEnd> {
        if (address & 7) + size_of::<T>() <= 8 {
            let word = self.word(address & !7)?;
            let word = (usize::from_le_bytes(word) >> (8 * (address & 7))).to_le_bytes();
            // SAFETY: the value lies within the word, and any bytes are a `Word`.
            return Ok(unsafe { word.as_ptr().cast::<T>().read_unaligned() });
        }
        self.read_across_words(address).ok_or(WalkEnd::Fault)
    }

    #[inline(always)]
    fn reread<T: Word>(&self, address: Mapped) -> Result<T, WalkEnd> {
        // SAFETY: such an address is aligned and stays mapped, and any bytes are a `Word`.
        Ok(unsafe { (address.address() as *const T).read_volatile() })
    }
}

/// Looks below `address` first, where the linker has put the function, so that few pages are touched.
///
/// # Safety
/// The executable mapping that holds `address` stays mapped.
unsafe fn search_near(maps: &str, address: usize, code: &[u8]) -> Option<usize> {
    let executable = |line: &str| {
        let (range, rights) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|number| usize::from_str_radix(number, 16).ok());
        matches!(rights.as_bytes(), [b'r', _, b'x', ..]).then_some(start?..end?)
    };
    let mapping = maps.lines().filter_map(executable).find(|range| range.contains(&address))?;
    // SAFETY: by the contract.
    let bytes = unsafe { std::slice::from_raw_parts(mapping.start as *const u8, mapping.len()) };
    let (below, above) = bytes.split_at(address - mapping.start);
    let found = memmem::rfind(below, code).map(|at| mapping.start + at);
    found.or_else(|| memmem::find(above, code).map(|at| address + at))
}

/// Plain loads within one range that cannot go away, and [`SafeFetch`] for every other address.
#[derive(Clone, Copy)]
pub(crate) struct Resident {
    start: usize,
    size: usize,
    elsewhere: SafeFetch,
}

impl Resident {
    /// # Safety
    /// The range stays readable while the result is used, as the current thread's older frames do.
    #[inline(always)]
    pub(crate) unsafe fn new(range: Range<usize>, elsewhere: SafeFetch) -> Self {
        Self { start: range.start, size: range.len(), elsewhere }
    }

    /// An `Option` is returned in registers, so the plain load's result need not pass through the stack.
    #[cold]
    #[inline(never)]
    fn read_elsewhere<T: Word>(elsewhere: SafeFetch, address: usize) -> Option<T> {
        elsewhere.read(address).ok()
    }
}

impl Memory for Resident {
    #[inline(always)]
    fn read<T: Word>(&self, address: usize) -> Result<T, WalkEnd> {
        if address.wrapping_sub(self.start) < self.size.saturating_sub(size_of::<T>() - 1) {
            // SAFETY: it lies within the range, and any bytes are a `Word`.
            return Ok(unsafe { (address as *const T).read_unaligned() });
        }
        Self::read_elsewhere(self.elsewhere, address).ok_or(WalkEnd::Fault)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    static WORDS: [usize; 3] = [0x0807_0605_0403_0201, 0x100f_0e0d_0c0b_0a09, FAULT];

    /// Only `WORDS` is mapped, at the address 64.
    extern "C" fn fetch(address: usize, on_fault: usize) -> usize {
        assert!(address.is_multiple_of(8), "a load that is not aligned can span two pages");
        WORDS.get(address.wrapping_sub(64) / 8).copied().unwrap_or(on_fault)
    }

    #[test]
    fn values_of_any_size_are_read_at_any_place() {
        let memory = SafeFetch(fetch);
        assert_eq!(memory.read::<u8>(71), Ok(8));
        assert_eq!(memory.read::<u16>(66), Ok(0x0403));
        assert_eq!(memory.read::<u32>(70), Ok(0x0a09_0807));
        assert_eq!(memory.read::<[u8; 10]>(67), Ok([4, 5, 6, 7, 8, 9, 10, 11, 12, 13]));
    }

    #[test]
    fn a_fault_is_told_from_a_word_that_looks_like_one() {
        let memory = SafeFetch(fetch);
        assert_eq!(memory.read(80), Ok(FAULT));
        for address in [0, 63, 81, 88, usize::MAX] {
            assert_eq!(memory.read::<usize>(address), Err(WalkEnd::Fault));
        }
    }

    #[test]
    fn a_resident_range_ends_with_its_last_byte() {
        let words = [5_usize, 6];
        let Range { start, end } = words.as_ptr_range();
        // SAFETY: the words outlive it.
        let memory = unsafe { Resident::new(start as usize..end as usize, SafeFetch(fetch)) };
        assert_eq!(memory.read(start as usize + 8), Ok(6_usize));
        assert_eq!(memory.read::<usize>(start as usize + 9), Err(WalkEnd::Fault));
        assert_eq!(memory.read::<u8>(start as usize - 1), Err(WalkEnd::Fault));
        assert_eq!(memory.read::<u8>(64), Ok(1));
    }
}
