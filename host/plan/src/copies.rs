//! Where a snapshot already has what a read gives for an object.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::syntax::Read;
use std::ops::Range;

const SET_BITS: u32 = 5;

/// The latest two for each of a few sets.
#[derive(Default)]
pub(crate) struct Copies([[Slot; 2]; 1 << SET_BITS]);

#[derive(Clone, Copy, Default)]
struct Slot {
    key: u64,
    start: u32,
    end: u32,
}

/// A hash of the addresses of the object and of the read.
#[inline(always)]
fn place(object: usize, read: &Read) -> (u64, usize) {
    let read = (std::ptr::from_ref(read).addr() as u64).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let key = (object as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ read;
    (key, (key >> (u64::BITS - SET_BITS)) as usize)
}

impl Copies {
    #[inline(always)]
    pub(crate) fn get(&self, object: usize, read: &Read) -> Option<Range<usize>> {
        let (key, index) = place(object, read);
        let slot = self.0.get(index)?.iter().find(|slot| slot.key == key)?;
        Some(slot.start as usize..slot.end as usize)
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, object: usize, read: &Read, bytes: Range<usize>) {
        let (key, index) = place(object, read);
        if let Some(set) = self.0.get_mut(index) {
            let [newer, _] = *set;
            *set = [Slot { key, start: bytes.start as u32, end: bytes.end as u32 }, newer];
        }
    }
}
