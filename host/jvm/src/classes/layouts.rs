//! The fields and superclasses of the classes that read plans have read.

use crate::jni::{Env, FieldId, Local, Object, Weak};
use crate::{Jvmti, ObjectMap, Vm};
use foldhash::HashMap;
use parking_lot::Mutex;
use stackglot_plan::Heap;
use std::sync::{Arc, OnceLock};

/// Stands for `Enum.name`, which an enum's own field may hide.
pub(crate) const ENUM_NAME: &str = "Enum.name";

/// The layouts of the classes that have been read.
pub(crate) struct ClassLayouts {
    jvmti: Jvmti,
    layouts: ObjectMap<Arc<ClassLayout>>,
    /// Those whose id a plan has read, and how many ids there have been.
    by_id: Mutex<(HashMap<u64, std::sync::Weak<ClassLayout>>, u64)>,
}

impl ClassLayouts {
    pub(crate) fn new(vm: &Vm) -> Self {
        Self { jvmti: vm.jvmti, layouts: ObjectMap::default(), by_id: Mutex::default() }
    }

    #[inline]
    pub(crate) fn get(&self, env: Env<'_>, class: Object<'_>) -> Option<Arc<ClassLayout>> {
        let read = || ClassLayout::read(self.jvmti, env, class).map(Arc::new);
        self.layouts.with(env, class, self.jvmti.identity_hash(class)?, read, Arc::clone)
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
    pub(crate) fields: HashMap<String, Field>,
    /// Its own fields first.
    pub(crate) field_order: Vec<String>,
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
        let names = jvmti.superclasses(env, class, |class, name| {
            for field in jvmti.instance_fields(class)? {
                let kind = field.descriptor.bytes().next().unwrap_or_default();
                let is_text = field.descriptor == "Ljava/lang/String;";
                let known = Field { id: field.id, kind, is_text };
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
        Some(Self {
            this: Weak::new(env, class)?,
            id: OnceLock::new(),
            klass: OnceLock::new(),
            names: names.ok()?,
            fields,
            field_order,
        })
    }

    pub(crate) fn name(&self) -> &str {
        self.names.first().map_or("", |name| name)
    }

    pub(crate) fn extends(&self, class: &str) -> bool {
        self.names.iter().any(|name| **name == *class)
    }

    /// For an array, the first letter of its elements' descriptor.
    pub(crate) fn element_kind(&self) -> Option<u8> {
        self.name().strip_prefix('[')?.bytes().next()
    }
}
