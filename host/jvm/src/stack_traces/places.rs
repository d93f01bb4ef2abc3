//! Which place of the element table has each frame's element. Nothing here locks.

use stackglot_model::HostFrame;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering};

/// The most frames that one table knows.
pub(super) const CAPACITY: usize = u16::MAX as usize;
/// The place of a frame that the JVM leaves out.
pub(super) const HIDDEN: u16 = u16::MAX;

const SLOT_BITS: u32 = 17;
const COUNTERS: usize = 4096;

pub(super) struct Places {
    /// Open addressing. Each is a frame's key above its place, or 0.
    slots: Box<[AtomicU64]>,
    taken: AtomicU32,
    /// By a hash of the frame: how many traces it has kept from being served.
    misses: Box<[AtomicU8]>,
}

impl Default for Places {
    fn default() -> Self {
        Self {
            slots: bytemuck::zeroed_slice_box(1 << SLOT_BITS),
            taken: AtomicU32::new(0),
            misses: bytemuck::zeroed_slice_box(COUNTERS),
        }
    }
}

/// Never 0. A bytecode index is at least -1.
#[inline]
fn key(frame: HostFrame) -> u64 {
    u64::from(frame.method().0) << 17 | (frame.bci() + 2) as u64 & 0x1_ffff
}

#[inline]
fn home(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOT_BITS)) as usize
}

impl Places {
    /// It ends, since at most half of the slots are ever used.
    #[inline]
    fn probe(&self, key: u64) -> impl Iterator<Item = &AtomicU64> {
        (home(key)..).map(|at| &self.slots[at % (1 << SLOT_BITS)])
    }

    #[inline]
    pub(super) fn get(&self, frame: HostFrame) -> Option<u16> {
        let key = key(frame);
        let words = self.probe(key).map(|slot| slot.load(Ordering::Acquire));
        words.take_while(|word| *word != 0).find(|word| word >> 16 == key).map(|word| word as u16)
    }

    /// Room for one [`insert`](Self::insert), and a place that nothing else has.
    pub(super) fn take(&self) -> Option<u16> {
        let next = |taken| (taken < CAPACITY as u32).then_some(taken + 1);
        let taken = self.taken.fetch_update(Ordering::Relaxed, Ordering::Relaxed, next);
        taken.ok().map(|place| place as u16)
    }

    pub(super) fn is_full(&self) -> bool {
        self.taken.load(Ordering::Relaxed) as usize == CAPACITY
    }

    /// A frame keeps its first place.
    pub(super) fn insert(&self, frame: HostFrame, place: u16) {
        let key = key(frame);
        let word = key << 16 | u64::from(place);
        self.probe(key).any(|slot| {
            let swap = slot.compare_exchange(0, word, Ordering::Release, Ordering::Relaxed);
            swap.err().is_none_or(|other| other >> 16 == key)
        });
    }

    /// Counts a miss, and says whether the frame has had another `often` of them.
    pub(super) fn is_missed(&self, frame: HostFrame, often: u8) -> bool {
        let count = self.misses[home(key(frame)) % COUNTERS].fetch_add(1, Ordering::Relaxed);
        count % often == often - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use stackglot_model::MethodId;

    #[test]
    fn a_full_table_has_every_frame_at_its_first_place_and_no_other_frame() {
        let places = Places::default();
        let frame = |n: u32| HostFrame::new(MethodId(n / 3), [-1, 0, 65_535][n as usize % 3]);
        while let Some(place) = places.take() {
            places.insert(frame(place.into()), place);
        }
        assert!(places.is_full());
        places.insert(frame(7), 9);
        for n in 0..2 * CAPACITY as u32 {
            assert_eq!(places.get(frame(n)), (n < CAPACITY as u32).then_some(n as u16));
        }
    }
}
