//! The counters that all instances of one decider share.

use crossbeam_utils::CachePadded;
use foldhash::HashMap;
use parking_lot::Mutex;

const SHARD_BITS: u32 = 4;
/// Counters in one generation of one shard.
const GENERATION: usize = 3500;

/// A bounded map that forgets the counters which have gone unused for longest. A lock is held for
/// one update, and never while Wasm runs.
#[derive(Default)]
pub(crate) struct Counters {
    shards: [CachePadded<Mutex<Shard>>; 1 << SHARD_BITS],
}

#[derive(Default)]
struct Shard {
    young: HashMap<u64, i64>,
    old: HashMap<u64, i64>,
}

impl Counters {
    pub(crate) fn add(&self, key: u64, amount: i64) -> i64 {
        self.update(key, |counter| {
            *counter = counter.wrapping_add(amount);
            *counter
        })
    }

    pub(crate) fn swap(&self, key: u64, value: i64) -> i64 {
        self.update(key, |counter| std::mem::replace(counter, value))
    }

    fn update(&self, key: u64, change: impl FnOnce(&mut i64) -> i64) -> i64 {
        let spread = key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - SHARD_BITS);
        let shard = &mut *self.shards[spread as usize].lock();
        if let Some(counter) = shard.young.get_mut(&key) {
            return change(counter);
        }
        let value = shard.old.remove(&key).unwrap_or(0);
        if shard.young.len() >= GENERATION {
            std::mem::swap(&mut shard.young, &mut shard.old);
            shard.young.clear();
        }
        change(shard.young.entry(key).or_insert(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_in_use_outlives_a_flood_of_others() {
        let counters = Counters::default();
        counters.swap(1, 99);
        for key in 2..300_000 {
            assert_eq!(counters.add(key, 5), 5);
            assert_eq!(counters.add(0, 1), key as i64 - 1);
        }
        assert_eq!(counters.swap(1, 0), 0);
        for shard in &counters.shards {
            let shard = shard.lock();
            assert!(shard.young.len() + shard.old.len() <= 2 * GENERATION);
        }
    }
}
