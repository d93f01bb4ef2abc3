//! Reads labels with no look at their plans, by repeating the loads that those last made.
//!
//! A plan's course depends only on what the heap answers. So it gives the same labels, but for their texts, while the
//! same references are null, and each class, length, integer and comparison is as it was. Within one epoch, an address
//! that has not changed is the same object, so only what is new is checked or copied.

mod recorder;

use super::{Address, RawClasses, RawHeap};
use crate::classes::ClassLayout;
use parking_lot::Mutex;
use stackglot_model::Labels;
use stackglot_plan::{GuestPlan, Heap, Plan};
use stackglot_unwind::Memory;
use stackglot_unwind::release::References;
use std::sync::Arc;

const SET_BITS: u32 = 6;
/// How many courses a set remembers, such as in a span and in none.
const WAYS: usize = 6;

/// Threads share them, so that their memory is bounded. The last that has served comes first in its set.
pub(super) struct InlineCaches([Mutex<Vec<InlineCache>>; 1 << SET_BITS]);

/// The thread that reads, and the heap just now.
#[derive(Clone, Copy)]
pub(super) struct Now<'a> {
    pub(super) classes: &'a RawClasses,
    pub(super) references: References,
    pub(super) epoch: Option<u64>,
    pub(super) thread: Address,
}

/// One course of some plans. Objects are named by the place of their load.
#[derive(Default)]
struct InlineCache {
    plans: Vec<Plan>,
    /// The version of the table of static fields.
    statics: Option<u64>,
    /// That in which the objects and texts were read, if they all were.
    epoch: Option<u64>,
    loads: Vec<Load>,
    /// An object, an offset, and the `int` there.
    integers: Vec<(usize, usize, i32)>,
    /// Two objects, and whether they are one.
    pairs: Vec<(usize, usize, bool)>,
    texts: Vec<Text>,
    string: StringLayout,
    labels: Labels,
}

#[derive(Clone, Copy)]
enum Source {
    Thread,
    Handle(usize),
    /// An object, and the offset of a field or an element.
    Within(usize, usize),
}

struct Load {
    source: Source,
    /// 0 for null.
    address: usize,
    is_new: bool,
    /// The `Klass`, and an array's length, if the plans have depended on them.
    class: Option<(usize, Arc<ClassLayout>)>,
    length: Option<u32>,
}

struct Text {
    string: usize,
    max: u32,
    bytes: Vec<u8>,
    is_cut: bool,
    role: Role,
}

enum Role {
    /// With its name.
    Label(Box<[u8]>),
    /// What it was compared with, and whether it was equal.
    Key(Box<[u8]>, bool),
}

/// The offsets of a string's two fields, and of its array's first element.
#[derive(Clone, Copy, Default)]
struct StringLayout {
    value: usize,
    coder: usize,
    first: usize,
}

impl Default for InlineCaches {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }
}

impl InlineCaches {
    /// `None` if reading by address has lacked something. `is_unmoved` says whether no object has moved meanwhile.
    #[inline]
    pub(super) fn read(
        &self,
        own_thread: usize,
        plans: &[GuestPlan],
        now: Now<'_>,
        is_unmoved: impl FnOnce() -> bool,
    ) -> Option<Labels> {
        let index = own_thread.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SET_BITS);
        let mut set = self.0[index].try_lock()?;
        let labels = match set.iter_mut().position(|it| it.replay(plans, now).is_some()) {
            Some(0) => set[0].labels.clone(),
            Some(at) => {
                set[..=at].rotate_right(1);
                set[0].labels.clone()
            }
            None => {
                let (labels, cache) = recorder::record(plans, now)?;
                // What was read during a collection may not describe any object.
                is_unmoved().then_some(())?;
                set.splice(..0, cache);
                set.truncate(WAYS);
                return Some(labels);
            }
        };
        is_unmoved().then_some(labels).or_else(|| set[0].epoch.take().and(None))
    }
}

impl InlineCache {
    /// Brings `labels` up to date. `None` if the plans would take another course.
    #[inline]
    fn replay(&mut self, plans: &[GuestPlan], now: Now<'_>) -> Option<()> {
        let (Now { classes, references, .. }, memory) = (now, &now.classes.memory);
        let is_own = self.plans.len() == plans.len()
            && self.plans.iter().zip(plans).all(|(own, plan)| own.is(&plan.reads));
        (is_own && self.statics == classes.statics().map(|it| it.version)).then_some(())?;
        let is_same_epoch = self.epoch.take().is_some_and(|it| Some(it) == now.epoch);
        let loads = &mut self.loads[..];
        for at in 0..loads.len() {
            let address = match loads[at].source {
                Source::Within(object, offset) => {
                    references.load(memory, loads[object].address.wrapping_add(offset))?
                }
                Source::Handle(slot) => references.load_root(memory, slot)?,
                Source::Thread => now.thread.0,
            };
            let load = &mut loads[at];
            load.is_new = !is_same_epoch || address != load.address;
            if load.is_new {
                load.change_to(address, classes)?;
            }
        }
        let has_integer = |&(object, offset, value): &(usize, usize, i32)| {
            memory.field::<i32>(loads[object].address, offset).is_ok_and(|it| it == value)
        };
        let is_as_before = |&(a, b, are_one): &(usize, usize, bool)| {
            (loads[a].address == loads[b].address) == are_one
        };
        (self.integers.iter().all(has_integer) && self.pairs.iter().all(is_as_before))
            .then_some(())?;
        let mut has_changed = false;
        for text in self.texts.iter_mut().filter(|it| loads[it.string].is_new) {
            text.copy(loads[text.string].address, self.string, now)?;
            match &text.role {
                Role::Label(_) => has_changed = true,
                Role::Key(key, is_equal) => {
                    ((!text.is_cut && *text.bytes == **key) == *is_equal).then_some(())?;
                }
            }
        }
        if has_changed {
            self.labels.clear();
            for text in &self.texts {
                if let Role::Label(name) = &text.role {
                    self.labels.push(name, &text.bytes, text.is_cut);
                }
            }
        }
        self.epoch = now.epoch;
        Some(())
    }
}

impl Load {
    /// `None` unless the object there is like the last.
    #[inline(always)]
    fn change_to(&mut self, address: usize, classes: &RawClasses) -> Option<()> {
        let RawClasses { memory, encoding, .. } = classes;
        ((address == 0) == (self.address == 0)).then_some(())?;
        self.address = address;
        if let Some((klass, layout)) = &self.class {
            // Another class can have the address only once this one has died.
            (encoding.klass_of(memory, address)? == *klass && !layout.this.has_null_slot())
                .then_some(())?;
        }
        let has = |length| memory.field(address, encoding.length_offset()).ok() == Some(length);
        self.length.is_none_or(has).then_some(())
    }
}

impl Text {
    #[inline(always)]
    fn copy(&mut self, string: usize, layout: StringLayout, now: Now<'_>) -> Option<()> {
        let RawClasses { memory, encoding, .. } = now.classes;
        let array = now.references.load(memory, string.wrapping_add(layout.value))?;
        let length: u32 = memory.field(array, encoding.length_offset()).ok()?;
        self.bytes.resize(length.min(self.max) as usize, 0);
        memory.fill(array.wrapping_add(layout.first), &mut self.bytes).ok()?;
        self.is_cut = length > self.max;
        let is_ascii = memory.field::<u8>(string, layout.coder).ok()? == 0 && self.bytes.is_ascii();
        if is_ascii { Some(()) } else { self.decode(string, now.classes) }
    }

    #[cold]
    fn decode(&mut self, string: usize, classes: &RawClasses) -> Option<()> {
        let heap = RawHeap::new(classes);
        self.bytes.clear();
        self.is_cut = heap.append_text(&Address(string), self.max, &mut self.bytes);
        heap.is_sound().then_some(())
    }
}
