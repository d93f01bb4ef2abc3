//! A fixed-size cache from addresses to a few words, shared by all threads. Nobody ever waits:
//! a reader that meets a writer misses, and a writer that meets a writer gives up.
// A signal handler runs this, and a panic allocates.
#![cfg_attr(not(test), deny(clippy::panic, clippy::unwrap_used, clippy::expect_used))]

use std::sync::atomic::{AtomicU64, Ordering, fence};

/// How many neighbouring slots an address may use.
const WAYS: usize = 4;
/// A slot's stamp is its address, then a count of writes, which is odd during one.
const COUNT_BITS: u32 = 16;
const COUNT_MASK: u64 = (1 << COUNT_BITS) - 1;
const CACHE_LINE_WORDS: usize = 8;
/// More than any `u8`, so that the compiler can see that every slot is in bounds.
const SPARE_WORDS: usize = 256;

/// The `SIZE` of a cache with so many slots of so many words. Both are powers of two.
pub const fn cache_size(words: usize, slots: usize) -> usize {
    words * slots + SPARE_WORDS
}

/// Each slot has `WORDS` words, of which the first is the stamp. `SIZE` is from [`cache_size`].
pub struct AddressCache<const WORDS: usize, const SIZE: usize> {
    words: Box<[AtomicU64; SIZE]>,
    /// The first word that starts a cache line.
    first: u8,
}

impl<const WORDS: usize, const SIZE: usize> AddressCache<WORDS, SIZE> {
    /// Its pages cost nothing until they are used.
    #[expect(clippy::new_without_default, reason = "it can take megabytes")]
    pub fn new() -> Self {
        let words: Box<[AtomicU64; SIZE]> = bytemuck::zeroed_box();
        let first = (words.as_ptr() as usize).wrapping_neg() / 8 % CACHE_LINE_WORDS;
        Self { words, first: first as u8 }
    }

    /// Nearby addresses get nearby slots, which spares the processor's page tables.
    #[inline(always)]
    fn slot(&self, address: usize, way: usize) -> Option<&[AtomicU64; WORDS]> {
        let index = (((address >> 4) ^ (address >> 19)) + way) % ((SIZE - SPARE_WORDS) / WORDS);
        let start = usize::from(self.first) + index * WORDS;
        self.words.get(start..start + WORDS)?.first_chunk()
    }

    /// Word 0 of the result is meaningless.
    #[inline(always)]
    pub fn get(&self, address: usize) -> Option<[u64; WORDS]> {
        for way in 0..WAYS {
            let slot = self.slot(address, way)?;
            let stamp = slot[0].load(Ordering::Acquire);
            if stamp >> COUNT_BITS == address as u64 {
                let words = slot.each_ref().map(|word| word.load(Ordering::Relaxed));
                fence(Ordering::Acquire);
                return (address != 0 && slot[0].load(Ordering::Relaxed) == stamp).then_some(words);
            }
        }
        None
    }

    /// Word 0 of `words` is ignored.
    pub fn insert(&self, address: usize, words: [u64; WORDS]) {
        let key = address as u64;
        let slots = || (0..WAYS).filter_map(|way| self.slot(address, way));
        let holding =
            |key| slots().find(|slot| slot[0].load(Ordering::Relaxed) >> COUNT_BITS == key);
        // The victim changes with every write, so that two addresses do not keep evicting each other.
        let writes =
            || slots().map(|slot| (slot[0].load(Ordering::Relaxed) & COUNT_MASK) as usize / 2);
        let victim = || self.slot(address, writes().sum::<usize>() % WAYS);
        let Some(slot) = holding(key).or_else(|| holding(0)).or_else(victim) else { return };

        let stamp = slot[0].load(Ordering::Relaxed);
        let busy = (stamp + 1) & COUNT_MASK;
        if key.leading_zeros() < COUNT_BITS
            || stamp % 2 == 1
            || slot[0].compare_exchange(stamp, busy, Ordering::Acquire, Ordering::Relaxed).is_err()
        {
            return;
        }
        fence(Ordering::Release);
        for (word, value) in slot.iter().zip(words).skip(1) {
            word.store(value, Ordering::Relaxed);
        }
        slot[0].store(key << COUNT_BITS | ((busy + 1) & COUNT_MASK), Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn racing_threads_never_see_another_address_or_a_torn_entry() {
        let cache = AddressCache::<4, { cache_size(4, 4) }>::new();
        let hits: usize = std::thread::scope(|scope| {
            let race = |seed: usize| {
                let hit = |round: &usize| {
                    let address = 16 * (1 + (round * seed) % 7);
                    let value = (address * 1_000_000 + round) as u64;
                    cache.insert(address, [0, value, value, value]);
                    cache.get(address).is_some_and(|[_, a, b, c]| {
                        assert_eq!((a / 1_000_000, a, a), (address as u64, b, c));
                        true
                    })
                };
                (0..100_000).filter(hit).count()
            };
            let threads = [1, 2, 3, 5].map(|seed| scope.spawn(move || race(seed)));
            threads.map(|thread| thread.join().unwrap()).iter().sum()
        });
        assert!(hits > 1000);
    }
}
