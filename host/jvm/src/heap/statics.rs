//! The static fields at which read plans start.

use crate::Jvmti;
use crate::jni::{Env, Local, Object, Weak};
use foldhash::HashMap;
use parking_lot::Mutex;
use stackglot_plan::MAX_ROOTS;
use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub(crate) struct Statics {
    has_any: AtomicBool,
    /// By each name that has been asked for: its classes, in any loader.
    classes: Mutex<HashMap<String, Vec<Arc<Weak>>>>,
}

impl Statics {
    /// Notes a class that is about to be used.
    pub(crate) fn note(&self, jvmti: Jvmti, env: Env<'_>, class: Object<'_>) -> Option<()> {
        let name = self.has_any.load(Ordering::Acquire).then(|| jvmti.class_name(class))?.ok()?;
        let known = self.classes.lock().get(&name)?.clone();
        (!known.iter().any(|it| it.refers_to(env, class))).then_some(())?;
        let class = Arc::new(Weak::new(env, class)?);
        let mut classes = self.classes.lock();
        let known = classes.get_mut(&name)?;
        known.retain(|it| !it.has_null_slot());
        known.push(class);
        Some(())
    }

    /// Classes will come unseen from now on.
    pub(crate) fn forget(&self) {
        self.has_any.store(false, Ordering::Release);
        self.classes.lock().clear();
    }

    /// The distinct objects in `CLASS.FIELD`. No class is initialised for this.
    pub(super) fn read<'a>(
        &self,
        jvmti: Jvmti,
        env: Env<'a>,
        field: &str,
    ) -> Option<Vec<Local<'a>>> {
        let (class, field) = field.rsplit_once('.')?;
        if !self.classes.lock().contains_key(class) {
            self.classes.lock().entry(class.to_owned()).or_default();
            self.has_any.store(true, Ordering::Release);
            jvmti
                .loaded_classes(env)
                .ok()?
                .iter()
                .for_each(|it| _ = self.note(jvmti, env, it.get()));
        }
        let (classes, mut found) =
            (self.classes.lock().get(class)?.clone(), Vec::<Local<'_>>::new());
        let value = |class: Local<'_>| {
            let mut fields = jvmti
                .is_initialised(class.get())
                .then(|| jvmti.fields(class.get(), true))?
                .ok()?
                .into_iter();
            let descriptor = CString::new(fields.find(|it| it.name == field)?.descriptor).ok()?;
            env.static_field(class.get(), &CString::new(field).ok()?, &descriptor)
                .ok()?
                .into_object()
        };
        for object in classes.iter().filter_map(|class| value(class.upgrade(env)?)) {
            if !found.iter().any(|it| env.same(it.get(), object.get())) {
                (found.len() < MAX_ROOTS).then(|| found.push(object))?;
            }
        }
        Some(found)
    }
}
