//! The classes whose objects can be read by address.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use super::inline_cache::InlineCaches;
use super::statics::StaticFields;
use super::{HeapContext, JniHeap, Miss};
use crate::classes::ClassLayout;
use crate::jni::Env;
use crate::memory::SafeFetch;
use stackglot_unwind::release::Encoding;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

/// Past this many classes, a table is replaced by an empty one.
const MAX_CLASSES: usize = 8192;
/// Likewise past so many tables of static fields.
const MAX_STATICS: usize = 256;
const SLOT_BITS: u32 = 14;
/// How many neighbouring slots a class may use.
const WAYS: usize = 16;

/// Classes by the address of their `Klass`. Any thread reads and adds.
pub struct RawClasses {
    heap: &'static HeapContext,
    pub(super) encoding: Encoding,
    pub(super) memory: SafeFetch,
    /// Each is null, or points into `known`, which never moves or frees an element.
    slots: Box<[AtomicPtr<RawClass>; 1 << SLOT_BITS]>,
    known: boxcar::Vec<RawClass>,
    /// The last may be the current one. A reader may still be in an earlier one.
    statics: boxcar::Vec<Arc<StaticFields>>,
    /// They hold the addresses of handles that `statics` keeps.
    pub(super) inline_caches: InlineCaches,
}

pub(super) struct RawClass {
    klass: usize,
    pub(super) layout: Arc<ClassLayout>,
    /// HotSpot's `Klass::_layout_helper`.
    pub(super) helper: i32,
}

impl RawClasses {
    pub(crate) fn new(heap: &'static HeapContext, encoding: Encoding, memory: SafeFetch) -> Self {
        let (known, statics, inline_caches) = Default::default();
        Self {
            heap,
            encoding,
            memory,
            slots: bytemuck::zeroed_box(),
            known,
            statics,
            inline_caches,
        }
    }

    /// Whether it is time for an empty one.
    pub fn is_full(&self) -> bool {
        self.known.count() >= MAX_CLASSES || self.statics.count() >= MAX_STATICS
    }

    /// Whether the collector moves objects while the application runs.
    #[inline]
    pub fn may_move_concurrently(&self) -> bool {
        self.encoding.is_concurrent()
    }

    /// `None` if a class that has one of the fields has been loaded since they were added.
    #[inline]
    pub(super) fn statics(&self) -> Option<&StaticFields> {
        let last = self.statics.get(self.statics.count().checked_sub(1)?)?;
        self.heap.statics.is_current(last).then_some(last)
    }

    /// Adds the classes of a string, which JNI reads without meeting them.
    pub fn add_strings(&self, env: Env<'_>) -> Option<()> {
        [c"java/lang/String", c"[B"].into_iter().try_for_each(|name| {
            self.add(env, &self.heap.layouts.get(env, env.find_class(name)?.get())?)
        })
    }

    /// Adds the classes of the objects that `heap` has read, and the static fields.
    pub fn add_read_by(&self, env: Env<'_>, heap: &JniHeap<'_>) {
        if self.statics().is_none() {
            self.statics.push(self.heap.statics.table());
        }
        for class in heap.classes_read() {
            self.add(env, &class);
        }
    }

    /// Adds what a reader has lacked of a class. `None` if there is none at its address, or it has lacked more.
    pub fn learn(&self, env: Env<'_>, miss: Miss) -> Option<()> {
        let (Miss::Class(klass) | Miss::ClassId(klass)) = miss else { return None };
        let class = self.heap.class_index.find(env, klass, None)?;
        let layout = self.heap.layouts.get(env, class.get())?;
        if miss == Miss::ClassId(klass) {
            self.heap.class_files.read_ahead_for_id(
                env,
                class.get(),
                self.heap.layouts.id(&layout),
            );
        }
        self.add(env, &layout)
    }

    pub(crate) fn add(&self, env: Env<'_>, class: &Arc<ClassLayout>) -> Option<()> {
        // SAFETY: it is a class.
        let find = || unsafe {
            self.heap.vm.unsafe_access(env)?.klass(env, class.this.upgrade(env)?.get())
        };
        let found = class.klass.get().copied().or_else(find)?;
        let (klass, helper) = *class.klass.get_or_init(|| found);
        if self.get(klass).is_some() {
            return Some(());
        }
        let place = self.known.push(RawClass { klass, layout: class.clone(), helper });
        let added = std::ptr::from_ref(self.known.get(place)?).cast_mut();
        // Of two threads that take one slot, the loser's class is added again when it is next missed.
        let mut free = self
            .slots_of(klass)
            .filter(|slot| self.class_in(slot).is_none_or(|it| it.layout.this.has_null_slot()));
        free.next().or(self.slots_of(klass).next())?.store(added, Ordering::Release);
        Some(())
    }

    #[inline(always)]
    fn slots_of(&self, klass: usize) -> impl Iterator<Item = &AtomicPtr<RawClass>> {
        let home = klass.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOT_BITS);
        (home..home + WAYS).filter_map(|at| self.slots.get(at % (1 << SLOT_BITS)))
    }

    #[inline(always)]
    fn class_in(&self, slot: &AtomicPtr<RawClass>) -> Option<&RawClass> {
        // SAFETY: a slot is null or points to an element of `known`, which lasts as long as `self`.
        unsafe { slot.load(Ordering::Acquire).as_ref() }
    }

    /// An address is used again only after its class has died, which clears the weak reference.
    #[inline(always)]
    pub(super) fn get(&self, klass: usize) -> Option<&RawClass> {
        let mut near = self.slots_of(klass).map_while(|slot| self.class_in(slot));
        near.find(|it| it.klass == klass && !it.layout.this.has_null_slot())
    }
}
