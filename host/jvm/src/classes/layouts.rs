//! The fields and superclasses of the classes that read plans have read.

use crate::jni::{Env, FieldId, Local, Object, Weak};
use crate::{Jvmti, ObjectMap, Vm};
use foldhash::HashMap;
use parking_lot::Mutex;
use stackglot_plan::{FieldName, Heap};
use stackglot_unwind::release::Release;
use std::sync::{Arc, OnceLock};

/// Stands for `Enum.name`, which an enum's own field may hide.
pub(crate) const ENUM_NAME: &str = "Enum.name";

/// After so many new layouts, those of unloaded classes are freed.
const SWEEP_EVERY: usize = 256;

/// The layouts of the classes that have been read.
pub(crate) struct ClassLayouts {
    jvmti: Jvmti,
    layouts: ObjectMap<std::sync::Weak<ClassLayout>>,
    /// Their owner. The map never gives up an entry, and a layout must go with its class.
    owned: Mutex<Vec<Arc<ClassLayout>>>,
    /// Those whose id a plan has read, and how many ids there have been.
    by_id: Mutex<(HashMap<u64, std::sync::Weak<ClassLayout>>, u64)>,
}

impl ClassLayouts {
    pub(crate) fn new(vm: &Vm) -> Self {
        let (layouts, owned, by_id) = Default::default();
        Self { jvmti: vm.jvmti, layouts, owned, by_id }
    }

    #[inline]
    pub(crate) fn get(&self, env: Env<'_>, class: Object<'_>) -> Option<Arc<ClassLayout>> {
        let read = || Some(self.own(ClassLayout::read(self.jvmti, env, class)?));
        self.layouts.with(env, class, self.jvmti.identity_hash(class)?, read, |it| it.upgrade())?
    }

    #[cold]
    fn own(&self, layout: ClassLayout) -> std::sync::Weak<ClassLayout> {
        let (layout, mut owned) = (Arc::new(layout), self.owned.lock());
        if owned.len() == owned.capacity() {
            // `by_id` has the only other weak reference.
            let is_in_map = |it: &Arc<ClassLayout>| Arc::weak_count(it) > it.id.get().iter().len();
            owned.retain(|it| !it.this.has_null_slot() && is_in_map(it));
            let room = owned.len() + SWEEP_EVERY;
            owned.shrink_to(room);
            owned.reserve_exact(SWEEP_EVERY);
        }
        let weak = Arc::downgrade(&layout);
        owned.push(layout);
        weak
    }

    pub(crate) fn id(&self, class: &Arc<ClassLayout>) -> u64 {
        *class.id.get_or_init(|| self.new_id(class))
    }

    fn new_id(&self, class: &Arc<ClassLayout>) -> u64 {
        let (by_id, count) = &mut *self.by_id.lock();
        *count += 1;
        if count.is_multiple_of(1024) {
            by_id.retain(|_, class| class.strong_count() > 0);
        }
        by_id.insert(*count, Arc::downgrade(class));
        *count
    }

    pub(crate) fn by_id<'a>(&self, env: Env<'a>, id: u64) -> Option<Local<'a>> {
        let class = self.by_id.lock().0.get(&id)?.upgrade()?;
        class.this.upgrade(env)
    }
}

/// A heap that knows the classes of its objects.
pub(crate) trait Classified: Heap {
    fn class_of<'o>(&'o self, object: &'o Self::Object) -> Option<&'o ClassLayout>;
}

pub(crate) struct ClassLayout {
    pub(crate) this: Weak,
    pub(crate) id: OnceLock<u64>,
    /// The address of its `Klass`, and the layout helper.
    pub(crate) klass: OnceLock<(usize, i32)>,
    /// Its own name first, then its superclasses'.
    names: Vec<Arc<str>>,
    /// One that is the only one of its type is there as `<SimpleName>` too.
    pub(crate) fields: HashMap<String, Field>,
    /// The same for reading by address: by the name's key, with open addressing and some empty slots.
    offsets: Box<[Offset]>,
    pub(crate) is_text: bool,
    element_kind: Option<u8>,
    /// A bit for the length of each of `names`, which rules out most others at once.
    name_lengths: u64,
    /// Its own fields first.
    pub(crate) field_order: Vec<String>,
}

/// Where a field is in its object.
#[derive(Clone, Copy, Default)]
pub(crate) struct Offset {
    key: u64,
    pub(crate) bytes: u32,
    /// The first letter of its descriptor, or 0 in an empty slot.
    pub(crate) kind: u8,
}

#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub(crate) id: FieldId,
    /// The first letter of its descriptor.
    pub(crate) kind: u8,
    pub(crate) is_text: bool,
}

impl ClassLayout {
    fn read(jvmti: Jvmti, env: Env<'_>, class: Object<'_>) -> Option<Self> {
        let (mut fields, mut field_order) = (HashMap::default(), Vec::new());
        let mut by_type = HashMap::default();
        let names = jvmti.superclasses(env, class, |class, name| {
            for field in jvmti.fields(class, false)? {
                let kind = field.descriptor.bytes().next().unwrap_or_default();
                let is_text = field.descriptor == "Ljava/lang/String;";
                let known = Field { id: field.id, kind, is_text };
                if let Some(class) =
                    field.descriptor.strip_prefix('L').and_then(|it| it.strip_suffix(';'))
                {
                    let name = format!("<{}>", class.rsplit('/').next().unwrap_or(class));
                    by_type.entry(name).and_modify(|sole| *sole = None).or_insert(Some(known));
                }
                if name == "java.lang.Enum" && field.name == "name" {
                    fields.insert(ENUM_NAME.to_owned(), known);
                }
                fields.entry(field.name).or_insert_with_key(|name| {
                    field_order.push(name.clone());
                    known
                });
            }
            Ok(())
        });
        let names: Vec<Arc<str>> = names.ok()?;
        fields.extend(by_type.into_iter().filter_map(|(name, sole)| Some((name, sole?))));
        Some(Self {
            offsets: offsets(&fields, Release(jvmti.release().ok()?)),
            is_text: names.first().is_some_and(|name| &**name == "java.lang.String"),
            element_kind: names.first().and_then(|name| name.strip_prefix('[')?.bytes().next()),
            name_lengths: names.iter().fold(0, |bits, name| bits | length_bit(name)),
            this: Weak::new(env, class)?,
            id: OnceLock::new(),
            klass: OnceLock::new(),
            names,
            fields,
            field_order,
        })
    }

    /// A signal handler may call this.
    #[inline(always)]
    pub(crate) fn offset(&self, key: u64) -> Option<&Offset> {
        let mut place = home(key);
        loop {
            match self.offsets.get(place & (self.offsets.len() - 1))? {
                slot if slot.key == key => return Some(slot),
                Offset { kind: 0, .. } => return None,
                _ => place += 1,
            }
        }
    }

    #[inline]
    pub(crate) fn name(&self) -> &str {
        self.names.first().map_or("", |name| name)
    }

    #[inline]
    pub(crate) fn extends(&self, class: &str) -> bool {
        self.name_lengths & length_bit(class) != 0 && self.names.iter().any(|name| **name == *class)
    }

    /// For an array, the first letter of its elements' descriptor.
    #[inline]
    pub(crate) fn element_kind(&self) -> Option<u8> {
        self.element_kind
    }
}

#[inline(always)]
fn length_bit(name: &str) -> u64 {
    1 << (name.len() % 64)
}

#[inline(always)]
fn home(key: u64) -> usize {
    (key >> 32) as usize
}

fn offsets(fields: &HashMap<String, Field>, release: Release) -> Box<[Offset]> {
    let size = (2 * fields.len() + 1).next_power_of_two();
    let mut slots = vec![Offset::default(); size];
    for (name, Field { id, kind, .. }) in fields {
        let key = FieldName::new(name).key;
        if let Some(free) = (home(key)..).map(|at| at % size).find(|at| slots[*at].kind == 0) {
            slots[free] = Offset { key, bytes: id.offset(release) as u32, kind: *kind };
        }
    }
    slots.into()
}
