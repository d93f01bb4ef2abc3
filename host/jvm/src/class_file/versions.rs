//! Tells apart the versions of a class that redefinitions make.
//!
//! A version is known by the address of its `ConstantPool`, which each of its methods points to. Once
//! it has been replaced, a later version can get the same address. But every version is seen here before
//! it is replaced, so the last one that was seen at an address is the one that is there.

use super::Metaspace;
use super::history::History;
use crate::jni::{self, Env, Object};
use foldhash::HashMap;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering, fence};
use std::sync::{Arc, OnceLock, Weak};

/// How many versions have been seen to take another's place.
static REPLACEMENTS: AtomicUsize = AtomicUsize::new(0);

/// A redefinition hands a `jmethodID` on to the new code. So the ids that a table gives for a trace from
/// JVMTI are those of its frames only if this number is the same as before the trace was taken.
pub(crate) fn replacements() -> usize {
    REPLACEMENTS.load(Ordering::SeqCst)
}

/// The classes of which some version is still of interest. It keeps nothing alive.
#[derive(Default)]
pub(super) struct Versions(Mutex<ByKlass>);

#[derive(Default)]
struct ByKlass {
    classes: HashMap<usize, Weak<LoadedClass>>,
    /// At this size, dead entries are taken out.
    sweep_at: usize,
}

/// The versions whose redefinition has begun, by their classes, each as its pool. The JVM tells nobody when one
/// has ended, but then the class has another pool.
#[derive(Default)]
pub(super) struct Pending(Mutex<HashMap<usize, usize>>);

impl Pending {
    pub(super) fn add(&self, metaspace: &Metaspace, version: &ClassVersion) {
        let (mut all, reader) = (self.0.lock(), metaspace.reader());
        if all.len() == all.capacity() {
            all.retain(|klass, pool| reader.current_pool(*klass) == Ok(*pool));
            let room = all.len();
            all.reserve(room);
        }
        all.insert(version.class.klass, version.pool);
    }

    pub(super) fn has(&self, klass: usize, pool: usize) -> bool {
        self.0.lock().get(&klass) == Some(&pool)
    }
}

pub(super) struct LoadedClass {
    pub(super) mirror: jni::Weak,
    pub(super) klass: usize,
    pub(super) can_unload: OnceLock<bool>,
    pub(super) history: Mutex<History>,
    /// Oldest first.
    versions: Mutex<Vec<Weak<ClassVersion>>>,
}

/// A class, as it is between two redefinitions.
pub(crate) struct ClassVersion {
    pub(super) class: Arc<LoadedClass>,
    pool: usize,
    is_replaced: AtomicBool,
    /// Its class file, while the cache has that.
    pub(super) file: Mutex<Option<Arc<[u8]>>>,
    /// How many captures may yet ask for that.
    pub(super) holds: AtomicUsize,
}

impl Versions {
    pub(super) fn class(
        &self,
        metaspace: &Metaspace,
        env: Env<'_>,
        mirror: Object<'_>,
    ) -> Option<Arc<LoadedClass>> {
        let klass = metaspace.klass(env, mirror)?;
        let listed = |all: &ByKlass| all.classes.get(&klass).and_then(Weak::upgrade);
        loop {
            // What is listed may be a class that was at this address before.
            let known = listed(&self.0.lock());
            if known.as_ref().is_some_and(|known| known.mirror.refers_to(env, mirror)) {
                return known;
            }
            let (can_unload, history, versions) = Default::default();
            let class = Arc::new(LoadedClass {
                mirror: jni::Weak::new(env, mirror)?,
                klass,
                can_unload,
                history,
                versions,
            });
            let mut all = self.0.lock();
            if listed(&all).is_none_or(|now| known.is_some_and(|known| Arc::ptr_eq(&known, &now))) {
                if all.classes.len() >= all.sweep_at {
                    all.classes.retain(|_, class| class.strong_count() > 0);
                    all.sweep_at = 2 * all.classes.len() + 64;
                }
                all.classes.insert(klass, Arc::downgrade(&class));
                return Some(class);
            }
        }
    }
}

impl LoadedClass {
    /// The caller has a reference to the class.
    pub(super) fn current(self: &Arc<Self>, metaspace: &Metaspace) -> Option<Arc<ClassVersion>> {
        // Read under the lock, so that versions are seen in their order.
        let mut versions = self.versions.lock();
        let pool = metaspace.reader().current_pool(self.klass).ok()?;
        if let Some(last) = versions.last().and_then(Weak::upgrade) {
            if last.pool == pool {
                return Some(last);
            }
            last.is_replaced.store(true, Ordering::Release);
        }
        // The one before may have been forgotten, or never seen.
        if !versions.is_empty() || metaspace.reader().version(self.klass) != Ok(0) {
            REPLACEMENTS.fetch_add(1, Ordering::SeqCst);
        }
        let version = Arc::new(ClassVersion {
            class: self.clone(),
            pool,
            is_replaced: AtomicBool::new(false),
            file: Mutex::default(),
            holds: AtomicUsize::new(0),
        });
        versions.retain(|old| old.upgrade().is_some_and(|old| old.pool != pool));
        versions.push(Arc::downgrade(&version));
        Some(version)
    }

    /// The version whose pool this is, unless it was replaced unseen or has been forgotten.
    pub(super) fn with_pool(
        self: &Arc<Self>,
        metaspace: &Metaspace,
        pool: usize,
    ) -> Option<Arc<ClassVersion>> {
        let _current = self.current(metaspace)?;
        self.versions.lock().iter().filter_map(Weak::upgrade).find(|version| version.pool == pool)
    }
}

impl ClassVersion {
    /// The caller has a reference to the class.
    pub(super) fn is_current(&self, metaspace: &Metaspace) -> bool {
        let pool = metaspace.reader().current_pool(self.class.klass);
        // A later version can have the same address, and only a flag that is read afterwards shows that.
        fence(Ordering::Acquire);
        pool == Ok(self.pool) && !self.is_replaced.load(Ordering::Acquire)
    }

    /// Its class file, if that has been read and is still cached.
    pub(crate) fn cached_file(&self) -> Option<Arc<[u8]>> {
        self.file.lock().clone()
    }
}
