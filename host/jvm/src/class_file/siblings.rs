//! The files of classes that need not be on any stack, each named by a sibling: another class of its loader.

use super::{ClassFiles, ClassVersion, can_unload};
use crate::jni::{Env, Object};
use parking_lot::Mutex;
use stackglot_classfile::ClassFile;
use stackglot_model::{Beside, Method};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const MAX_FOUND: usize = 2048;

/// The classes that have lately been found, newest first. They answer once their loader is gone.
#[derive(Default)]
pub(super) struct Siblings(Mutex<VecDeque<Arc<Found>>>);

struct Found {
    wanted: Beside,
    /// As a method with no name.
    class: Method,
    version: Arc<ClassVersion>,
    was_given: AtomicBool,
}

impl ClassFiles {
    /// The file of a class as it is now, or as it last was. `is_allowed` sees the class first.
    pub(crate) fn sibling_file(
        &self,
        wanted: &Beside,
        is_allowed: &dyn Fn(&Method) -> bool,
    ) -> Option<Arc<[u8]>> {
        let read = |env: Env<'_>| {
            let found = match self.layouts.by_id(env, wanted.class_id) {
                Some(other) => self.find_sibling(env, other.get(), wanted.clone()),
                None => {
                    self.siblings.0.lock().iter().find(|found| found.wanted == *wanted).cloned()
                }
            };
            let found = found.filter(|found| is_allowed(&found.class))?;
            found.was_given.store(true, Ordering::Relaxed);
            self.file(Some(&found.version))
        };
        self.vm.attached(read).ok()?
    }

    /// What [`sibling_file`](Self::sibling_file) has lately given.
    pub(crate) fn given_siblings(&self) -> Vec<(Beside, Arc<[u8]>)> {
        let all = self.siblings.0.lock();
        let given = all.iter().filter(|found| found.was_given.load(Ordering::Relaxed));
        given
            .filter_map(|found| Some((found.wanted.clone(), found.version.cached_file()?)))
            .collect()
    }

    /// A read plan has just given this class its id. If it can be unloaded, it is read ahead, and so is
    /// the class in whose code it is declared.
    #[cold]
    pub(crate) fn read_ahead_for_id(
        &'static self,
        env: Env<'_>,
        mirror: Object<'_>,
        class_id: u64,
    ) {
        let read = move |env: Env<'_>, mirror: Object<'_>| {
            let names = [self.vm.jvmti.class_name(mirror).ok(), self.enclosing_class(env, mirror)];
            for name in names.into_iter().flatten() {
                if let Some(found) = self.find_sibling(env, mirror, Beside { class_id, name })
                    && let Some(mirror) = found.version.class.mirror.upgrade(env)
                {
                    self.save(env, &found.version, mirror.get());
                }
            }
        };
        if can_unload(self.vm.jvmti, env, mirror) {
            self.read_ahead.request(self.vm, env, mirror, Box::new(read));
        }
    }

    fn enclosing_class(&self, env: Env<'_>, mirror: Object<'_>) -> Option<String> {
        let klass = self.current(env, mirror)?.class.klass;
        let file = self.metaspace()?.reader().class(klass).ok()?;
        Some(ClassFile::parse(&file)?.class_in("EnclosingMethod")?.decode().replace('/', "."))
    }

    fn find_sibling(&self, env: Env<'_>, other: Object<'_>, wanted: Beside) -> Option<Arc<Found>> {
        let mirror = self.vm.jvmti.sibling_class(env, other, &wanted.name)?;
        let version = self.current(env, mirror.get())?;
        let class = self.vm.jvmti.describe_class(env, mirror.get())?;
        let mut all = self.siblings.0.lock();
        let earlier =
            all.iter().position(|known| known.wanted == wanted).and_then(|at| all.remove(at));
        let was_given = earlier.is_some_and(|it| it.was_given.load(Ordering::Relaxed)).into();
        all.push_front(Arc::new(Found { wanted, class, version, was_given }));
        all.truncate(MAX_FOUND);
        all.front().cloned()
    }
}
