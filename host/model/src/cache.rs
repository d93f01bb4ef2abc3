//! A map that cannot grow without limit.

use foldhash::HashMap;
use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard};

/// A key that stands for a large value. Its seed is secret, so that no input can be made to collide.
#[inline]
pub fn fingerprint(value: impl Hash) -> u64 {
    static STATE: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
    STATE.hash_one(value)
}

/// Holds up to `MAX` entries, for any thread. A new key that would pass that empties it first, which
/// costs a hit nothing. It locks and allocates, so it is not for signal handlers.
pub struct Cache<K, V, const MAX: usize>(RwLock<HashMap<K, V>>);

impl<K, V, const MAX: usize> Default for Cache<K, V, MAX> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Eq + Hash, V: Clone, const MAX: usize> Cache<K, V, MAX> {
    /// The value of a key, unless it has been forgotten.
    #[inline]
    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.read().get(key).cloned()
    }

    /// Several look-ups under one lock.
    #[inline]
    pub fn with<R>(&self, visit: impl FnOnce(&HashMap<K, V>) -> R) -> R {
        visit(&self.read())
    }

    /// Stores a value, unless the key has one by now, and gives the one that is stored.
    pub fn insert(&self, key: K, value: V) -> V {
        let mut map = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let forgotten = Self::make_room(&mut map, &key);
        let stored = map.entry(key).or_insert(value).clone();
        // Values may be slow to free.
        drop(map);
        drop(forgotten);
        stored
    }

    /// The value of a key. `make` runs with no lock held, so two threads may both run it.
    #[inline]
    pub fn get_or_insert_with(&self, key: K, make: impl FnOnce() -> V) -> V {
        self.get(&key).unwrap_or_else(|| self.insert(key, make()))
    }

    /// The value of a key, or else a default one, for an owner that need not lock.
    pub fn entry(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        let map = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        Self::make_room(map, &key);
        map.entry(key).or_default()
    }

    /// Forgets everything.
    pub fn clear(&self) {
        let forgotten =
            std::mem::take(&mut *self.0.write().unwrap_or_else(PoisonError::into_inner));
        drop(forgotten);
    }

    #[inline]
    fn read(&self) -> RwLockReadGuard<'_, HashMap<K, V>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn make_room(map: &mut HashMap<K, V>, key: &K) -> Option<HashMap<K, V>> {
        (map.len() >= MAX && !map.contains_key(key)).then(|| std::mem::take(map))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_key_empties_a_full_cache() {
        let mut cache = Cache::<u8, u8, 2>::default();
        assert_eq!([cache.insert(1, 10), cache.insert(2, 20), cache.insert(1, 11)], [10, 20, 10]);
        *cache.entry(2) += 1;
        assert_eq!([1, 2].map(|key| cache.get(&key)), [Some(10), Some(21)]);
        assert_eq!(cache.get_or_insert_with(3, || 30), 30);
        assert_eq!([1, 2, 3].map(|key| cache.get(&key)), [None, None, Some(30)]);
    }
}
