//! Remembers a value for each of some objects, without keeping them alive.

use crate::jni::{Env, Object, Weak};
use arc_swap::ArcSwapOption;
use std::sync::{Arc, OnceLock};

const SLOTS: usize = 4096;
const PROBES: usize = 64;

/// A bounded map by identity, whose readers never wait. When it fills up, it forgets everything.
pub struct ObjectMap<V>(ArcSwapOption<Slots<V>>);

struct Slots<V>(Box<[OnceLock<Box<Entry<V>>>]>);

struct Entry<V> {
    hash: u32,
    object: Weak,
    value: V,
}

impl<V> Default for ObjectMap<V> {
    fn default() -> Self {
        Self(ArcSwapOption::empty())
    }
}

impl<V> ObjectMap<V> {
    /// Calls `visit` with the object's value, which `make` supplies the first time.
    /// `hash` must always be the same for one object.
    #[inline]
    pub(crate) fn with<T>(
        &self,
        env: Env<'_>,
        object: Object<'_>,
        hash: u32,
        make: impl FnOnce() -> Option<V>,
        visit: impl FnOnce(&V) -> T,
    ) -> Option<T> {
        if let Some(slots) = &*self.0.load() {
            let mut entries = slots.probe(hash).map_while(OnceLock::get);
            if let Some(entry) = entries.find(|e| e.hash == hash && e.object.refers_to(env, object))
            {
                return Some(visit(&entry.value));
            }
        }
        let entry = Box::new(Entry { hash, value: make()?, object: Weak::new(env, object)? });
        let result = visit(&entry.value);
        self.insert(entry);
        Some(result)
    }

    pub(crate) fn clear(&self) {
        self.0.store(None);
    }

    #[cold]
    fn insert(&self, entry: Box<Entry<V>>) {
        let left_over = match &*self.0.load() {
            Some(slots) => slots.insert(entry),
            None => Some(entry),
        };
        if let Some(entry) = left_over {
            let fresh = Slots((0..SLOTS).map(|_| OnceLock::new()).collect());
            fresh.insert(entry);
            self.0.store(Some(Arc::new(fresh)));
        }
    }
}

impl<V> Slots<V> {
    #[inline]
    fn probe(&self, hash: u32) -> impl Iterator<Item = &OnceLock<Box<Entry<V>>>> {
        let first = (hash.wrapping_mul(0x9e37_79b9) >> 16) as usize;
        (first..first + PROBES).map(|index| &self.0[index % SLOTS])
    }

    /// Gives the entry back if there is no room for it.
    fn insert(&self, entry: Box<Entry<V>>) -> Option<Box<Entry<V>>> {
        self.probe(entry.hash).try_fold(entry, |entry, slot| slot.set(entry).err())
    }
}
