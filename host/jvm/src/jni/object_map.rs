//! Remembers a value for each of some objects, without keeping them alive.

use super::{Env, Object, Weak};
use arc_swap::ArcSwapOption;
use std::cell::OnceCell;
use std::sync::{Arc, OnceLock};

const SLOTS: usize = 4096;
const FIRST_PROBES: usize = 4;
const LATER_PROBES: usize = 64;

/// A bounded map by identity, whose readers never wait.
pub struct ObjectMap<V> {
    /// Never replaced, so reading it takes no atomic step.
    first: OnceLock<Slots<V, FIRST_PROBES>>,
    /// For what finds no room there. When it fills up, it forgets everything.
    later: ArcSwapOption<Slots<V, LATER_PROBES>>,
}

struct Slots<V, const PROBES: usize>(Box<[OnceLock<Box<Entry<V>>>]>);

struct Entry<V> {
    hash: u32,
    object: Weak,
    value: V,
}

impl<V> Default for ObjectMap<V> {
    fn default() -> Self {
        Self { first: OnceLock::new(), later: ArcSwapOption::empty() }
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
        let (later, mut made) = (OnceCell::new(), None);
        let known = self.first.get().and_then(|first| first.find(env, object, hash));
        let known = known
            .or_else(|| later.get_or_init(|| self.later.load()).as_ref()?.find(env, object, hash));
        let entry = match known {
            Some(entry) => entry,
            None => made.insert(Box::new(Entry {
                hash,
                value: make()?,
                object: Weak::new(env, object)?,
            })),
        };
        let result = visit(&entry.value);
        if let Some(entry) = made {
            self.insert(entry);
        }
        Some(result)
    }

    /// An object's value, where each `group` has so few objects that they need no hash of their own.
    #[inline]
    pub fn among_few(
        &self,
        env: Env<'_>,
        object: Object<'_>,
        group: u32,
        make: impl FnOnce() -> Option<V>,
    ) -> Option<V>
    where
        V: Clone,
    {
        self.with(env, object, group, make, V::clone)
    }

    #[cold]
    fn insert(&self, entry: Box<Entry<V>>) {
        let Some(entry) = self.first.get_or_init(Slots::new).insert(entry) else { return };
        let left_over = match &*self.later.load() {
            Some(slots) => slots.insert(entry),
            None => Some(entry),
        };
        if let Some(entry) = left_over {
            let fresh = Slots::new();
            fresh.insert(entry);
            self.later.store(Some(Arc::new(fresh)));
        }
    }
}

impl<V, const PROBES: usize> Slots<V, PROBES> {
    fn new() -> Self {
        Self((0..SLOTS).map(|_| OnceLock::new()).collect())
    }

    #[inline]
    fn probe(&self, hash: u32) -> impl Iterator<Item = &OnceLock<Box<Entry<V>>>> {
        let first = (hash.wrapping_mul(0x9e37_79b9) >> 16) as usize;
        (first..first + PROBES).map(|index| &self.0[index % SLOTS])
    }

    #[inline]
    fn find(&self, env: Env<'_>, object: Object<'_>, hash: u32) -> Option<&Entry<V>> {
        let mut entries = self.probe(hash).map_while(OnceLock::get).map(Box::as_ref);
        entries.find(|entry| entry.hash == hash && entry.object.refers_to(env, object))
    }

    /// Gives the entry back if there is no room for it.
    fn insert(&self, entry: Box<Entry<V>>) -> Option<Box<Entry<V>>> {
        self.probe(entry.hash).try_fold(entry, |entry, slot| slot.set(entry).err())
    }
}
