//! The static fields at which read plans start.

use crate::Vm;
use crate::jni::{Env, FieldId, Local, Object, Weak};
use jni::signature::JavaType;
use parking_lot::Mutex;
use stackglot_plan::MAX_ROOTS;
use stackglot_unwind::Memory;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

#[derive(Default)]
pub(crate) struct Statics {
    /// Whether a class that has one of the fields has ever begun to load.
    has_any: AtomicBool,
    table: Mutex<Arc<StaticFields>>,
    /// That of the table.
    version: AtomicU64,
}

/// Each `CLASS.FIELD` that has been asked for, with its classes in any loader. It never changes.
#[derive(Clone, Default)]
pub(super) struct StaticFields {
    pub(super) version: u64,
    fields: Vec<(String, Vec<Holder>)>,
}

/// A class that has the field.
#[derive(Clone)]
pub(super) struct Holder {
    pub(super) class: Arc<Weak>,
    id: FieldId,
    /// Where the field is in the `java.lang.Class`, if that is known.
    pub(super) offset: Option<usize>,
}

impl StaticFields {
    /// A signal handler may call this.
    #[inline]
    pub(super) fn holders(&self, field: &str) -> Option<&[Holder]> {
        self.fields.iter().find(|(own, _)| own == field).map(|(_, holders)| &holders[..])
    }

    /// Each with the name of the field alone.
    fn of_class<'s>(&'s self, class: &'s str) -> impl Iterator<Item = (&'s str, &'s str)> {
        self.fields.iter().filter_map(move |(whole, _)| {
            Some((&**whole, whole.rsplit_once('.').filter(|(own, _)| *own == class)?.1))
        })
    }
}

impl Statics {
    pub(super) fn table(&self) -> Arc<StaticFields> {
        self.table.lock().clone()
    }

    /// A signal handler may call this.
    #[inline]
    pub(super) fn is_current(&self, table: &StaticFields) -> bool {
        table.version == self.version.load(Ordering::Acquire)
    }

    fn change(&self, change: impl FnOnce(&mut Vec<(String, Vec<Holder>)>)) {
        let mut table = self.table.lock();
        let table = Arc::make_mut(&mut table);
        change(&mut table.fields);
        table.version += 1;
        self.version.store(table.version, Ordering::Release);
    }

    /// Follows the classes of these fields from now on. The caller notes those that are loaded.
    pub(crate) fn expect(&self, wanted: &[String]) {
        self.change(|fields| {
            for field in wanted {
                if !fields.iter().any(|(own, _)| own == field) {
                    fields.push((field.clone(), Vec::new()));
                }
            }
        });
    }

    /// A class of this name is being loaded, or has been. Until one is wanted, no other's name is looked up.
    pub(crate) fn loading(&self, class: &str) {
        if !self.has_any.load(Ordering::Acquire) && self.table().of_class(class).next().is_some() {
            self.has_any.store(true, Ordering::Release);
        }
    }

    /// Notes a class that is about to be used, or is in use.
    pub(crate) fn note(
        &self,
        vm: &Vm,
        env: Env<'_>,
        class: Object<'_>,
        name: impl FnOnce() -> Option<String>,
    ) -> Option<()> {
        let name = self.has_any.load(Ordering::Acquire).then(name)??;
        let table = self.table();
        for (whole, field) in table.of_class(&name) {
            let is_known = table.holders(whole)?.iter().any(|it| it.class.refers_to(env, class));
            let declared =
                vm.jvmti.fields(class, true).ok()?.into_iter().find(|it| it.name == field);
            let declared = declared.filter(|it| it.descriptor.starts_with(['L', '[']) && !is_known);
            let Some(id) = declared.map(|it| it.id) else { continue };
            let holder =
                Holder { class: Arc::new(Weak::new(env, class)?), id, offset: offset(vm, id) };
            self.change(|fields| {
                if let Some((_, holders)) = fields.iter_mut().find(|(own, _)| own == whole) {
                    holders.retain(|it| !it.class.has_null_slot());
                    holders.push(holder);
                }
            });
        }
        Some(())
    }

    /// Classes will come unseen from now on.
    pub(crate) fn forget(&self) {
        self.has_any.store(false, Ordering::Release);
        self.change(Vec::clear);
    }

    /// The distinct objects in `CLASS.FIELD`. No class is initialised for this.
    pub(super) fn read<'a>(&self, vm: &Vm, env: Env<'a>, field: &str) -> Option<Vec<Local<'a>>> {
        if self.table().holders(field).is_none() {
            self.expect(&[field.to_owned()]);
            self.has_any.store(true, Ordering::Release);
            for class in vm.jvmti.loaded_classes(env).ok()? {
                self.note(vm, env, class.get(), || vm.jvmti.class_name(class.get()).ok());
            }
        }
        let value = |holder: &Holder| {
            let class = holder.class.upgrade(env)?;
            // SAFETY: it is a static field of that class, and holds a reference.
            unsafe { env.static_value(class.get(), holder.id, JavaType::Object) }
                .ok()?
                .into_object()
        };
        let mut found = Vec::<Local<'_>>::new();
        for object in self.table().holders(field)?.iter().filter_map(value) {
            if !found.iter().any(|it| env.same(it.get(), object.get())) {
                (found.len() < MAX_ROOTS).then(|| found.push(object))?;
            }
        }
        Some(found)
    }
}

/// A static field's id is the address of a `JNIid`.
fn offset(vm: &Vm, FieldId(id): FieldId) -> Option<usize> {
    let offset: u32 = vm.memory()?.field(id, vm.structs()?.get("JNIid::_offset").ok()?).ok()?;
    Some(offset as usize)
}
