//! Remembers what reads with `once` have copied, so that a snapshot need hold only a key.
//!
//! The copies lie in a ring, and a key is a hash of the copy. So one that has been overwritten is missing, never wrong.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use stackglot_model::{AddressCache, Block, Encoded, Snapshot, cache_size, fingerprint};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The ring has 8 MiB. Its pages cost nothing until they are used.
const WORDS: u64 = 1 << 20;
/// A larger copy is not remembered.
const MAX_BYTES: usize = WORDS as usize;

/// The copies of one plugin's reads. All threads share it, and none waits for another.
pub struct Remembered {
    /// Each copy is its size, and then its bytes.
    ring: Box<[AtomicU64]>,
    /// How many words have ever been written.
    written: AtomicU64,
    /// By a number that stands for an object and a read, or by a copy's hash: that number, the hash and the place.
    index: AddressCache<4, { cache_size(4, 1 << 14) }>,
}

/// Names one copy.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    hash: u64,
    place: u64,
}

impl Key {
    #[inline]
    pub(crate) fn append_to(self, out: &mut Snapshot) {
        let start = out.open(Block::Key);
        out.0.extend_from_slice(bytemuck::bytes_of(&[self.hash.to_le(), self.place.to_le()]));
        out.close(start, false);
    }
}

impl Default for Remembered {
    fn default() -> Self {
        // The first hash allocates, and a signal handler must not be the one.
        fingerprint(());
        let ring = bytemuck::zeroed_slice_box(WORDS as usize);
        Self { ring, written: AtomicU64::new(0), index: AddressCache::new() }
    }
}

impl Remembered {
    /// Only a copy in the newer half of the ring counts, so that it outlasts the queue.
    #[inline]
    pub(crate) fn get(&self, name: u64) -> Option<Key> {
        let [_, own_name, hash, place] = self.index.get((name >> 17) as usize)?;
        let age = self.written.load(Relaxed).wrapping_sub(place);
        (own_name == name && age < WORDS / 2).then_some(Key { hash, place })
    }

    pub(crate) fn set(&self, name: u64, Key { hash, place }: Key) {
        self.index.insert((name >> 17) as usize, [0, name, hash, place]);
    }

    fn words(&self, from: u64) -> impl Iterator<Item = &AtomicU64> {
        (from..).map_while(|at| self.ring.get((at % WORDS) as usize))
    }

    pub(crate) fn keep(&self, copy: &[u8]) -> Option<Key> {
        let hash = (copy.len() <= MAX_BYTES).then(|| fingerprint(copy))?;
        self.get(hash).or_else(|| {
            let place = self.written.fetch_add(1 + copy.len().div_ceil(8) as u64, Relaxed);
            let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, it| word << 8 | u64::from(*it));
            let values = [copy.len() as u64].into_iter().chain(copy.chunks(8).map(word));
            self.words(place).zip(values).for_each(|(word, value)| word.store(value, Relaxed));
            self.set(hash, Key { hash, place });
            Some(Key { hash, place })
        })
    }

    fn copy(&self, Key { hash, place }: Key) -> Option<Vec<u8>> {
        let mut words = self.words(place % WORDS).map(|word| word.load(Relaxed));
        let size = (words.next()? as usize).min(MAX_BYTES);
        let bytes: Vec<_> = words.flat_map(u64::to_le_bytes).take(size).collect();
        (fingerprint(&bytes[..]) == hash).then_some(bytes)
    }

    /// Adds the field `@once`, which has the hash and then the copy for each of the snapshot's keys.
    pub fn complete(&self, snapshot: &mut Snapshot) {
        let mut copies = BTreeMap::new();
        snapshot.root().into_iter().for_each(|root| self.gather(root, &mut copies));
        copies.retain(|_, copy| copy.is_some());
        if !copies.is_empty() {
            snapshot.add_field("@once", |out| {
                let list = out.open(Block::List);
                for (hash, copy) in copies {
                    out.int(hash.cast_signed());
                    out.0.extend(copy.unwrap_or_default());
                }
                out.close(list, false);
            });
        }
    }

    fn gather(&self, value: Encoded<'_>, copies: &mut BTreeMap<u64, Option<Vec<u8>>>) {
        match value
            .payload(Block::Key)
            .and_then(|it| bytemuck::try_pod_read_unaligned::<[u64; 2]>(it).ok())
        {
            Some([hash, place]) => {
                let key = Key { hash: u64::from_le(hash), place: u64::from_le(place) };
                copies.entry(key.hash).or_insert_with(|| self.copy(key));
            }
            None => value.items().chain(value.fields()).for_each(|it| self.gather(it, copies)),
        }
    }
}
