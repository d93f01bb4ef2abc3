//! The files of classes that need not be on any stack, each named by another class of its loader.

use super::{ClassFiles, ClassVersion, can_unload};
use crate::Jvm;
use crate::jni::{Env, Object};
use parking_lot::Mutex;
use stackglot_classfile::write::{Attribute, ClassFile};
use stackglot_model::{Beside, Method};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const MAX_FOUND: usize = 2048;

/// The classes that have lately been found, newest first. They answer once their loader is gone.
#[derive(Default)]
pub(super) struct FoundBeside(Mutex<VecDeque<Arc<Found>>>);

struct Found {
    wanted: Beside,
    /// As a method with no name.
    class: Method,
    version: Arc<ClassVersion>,
    was_given: AtomicBool,
}

impl ClassFiles {
    /// The file of a class as it is now, or as it last was. `is_allowed` sees the class first.
    pub(crate) fn beside(
        &self,
        jvm: &Jvm,
        wanted: &Beside,
        is_allowed: &dyn Fn(&Method) -> bool,
    ) -> Option<Arc<[u8]>> {
        let read = |env: Env<'_>| {
            let found = match jvm.classes.by_id(env, wanted.class_id) {
                Some(other) => self.find_beside(jvm, env, other.get(), wanted.clone()),
                None => {
                    self.found_beside.0.lock().iter().find(|found| found.wanted == *wanted).cloned()
                }
            };
            let found = found.filter(|found| is_allowed(&found.class))?;
            found.was_given.store(true, Ordering::Relaxed);
            self.file(jvm, Some(&found.version))
        };
        jvm.attached(read).ok()?
    }

    /// What [`beside`](Self::beside) has lately given.
    pub(crate) fn given_beside(&self) -> Vec<(Beside, Arc<[u8]>)> {
        let all = self.found_beside.0.lock();
        let given = all.iter().filter(|found| found.was_given.load(Ordering::Relaxed));
        given.filter_map(|found| Some((found.wanted.clone(), found.version.kept_file()?))).collect()
    }

    /// A read plan has just given this class its id. If it can be unloaded, it is read ahead, and so is
    /// the class in whose code it is declared.
    #[cold]
    pub(crate) fn identified(
        &'static self,
        jvm: &'static Jvm,
        env: Env<'_>,
        mirror: Object<'_>,
        class_id: u64,
    ) {
        let read = move |env: Env<'_>, mirror: Object<'_>| {
            let names = [jvm.jvmti.class_name(mirror).ok(), self.enclosing_class(jvm, env, mirror)];
            for name in names.into_iter().flatten() {
                if let Some(found) = self.find_beside(jvm, env, mirror, Beside { class_id, name })
                    && let Some(mirror) = found.version.class.mirror.upgrade(env)
                {
                    self.save(env, &found.version, mirror.get());
                }
            }
        };
        if can_unload(jvm.jvmti, env, mirror) {
            self.read_ahead.request(jvm, env, mirror, Box::new(read));
        }
    }

    fn enclosing_class(&self, jvm: &Jvm, env: Env<'_>, mirror: Object<'_>) -> Option<String> {
        let klass = self.current(jvm.jvmti, env, mirror)?.class.klass;
        let ClassFile { pool, attributes, .. } = self.metaspace()?.reader().class(klass).ok()?;
        let name = attributes.iter().find_map(|attribute| match attribute {
            Attribute::EnclosingMethod { class, .. } => pool.class_name(*class),
            _ => None,
        })?;
        Some(simd_cesu8::mutf8::decode_lossy(name).replace('/', "."))
    }

    fn find_beside(
        &self,
        jvm: &Jvm,
        env: Env<'_>,
        other: Object<'_>,
        wanted: Beside,
    ) -> Option<Arc<Found>> {
        let jvmti = jvm.jvmti;
        let mirror = jvmti.class_beside(env, other, &wanted.name)?;
        let version = self.current(jvmti, env, mirror.get())?;
        // SAFETY: JVMTI has just accepted it as a class.
        let superclass = unsafe { env.superclass(mirror.get()) };
        let class = Method {
            class: wanted.name.as_str().into(),
            superclass: superclass.and_then(|it| jvmti.class_name(it.get()).ok()).map(Arc::from),
            file: jvmti.source_file(mirror.get()).map(Arc::from),
            stratum: jvmti.stratum(mirror.get()).map(Arc::from),
            ..Method::default()
        };
        let mut all = self.found_beside.0.lock();
        let earlier =
            all.iter().position(|known| known.wanted == wanted).and_then(|at| all.remove(at));
        let was_given = earlier.is_some_and(|it| it.was_given.load(Ordering::Relaxed)).into();
        all.push_front(Arc::new(Found { wanted, class, version, was_given }));
        all.truncate(MAX_FOUND);
        all.front().cloned()
    }
}
