//! Copies what is known of a method while its class is alive.

use crate::class_file::{ClassFiles, ClassVersion, Origin};
use crate::jni::{Env, Object, Weak};
use crate::jvmti::LiveMethod;
use crate::stack_traces::HostTraces;
use crate::{JniHeap, Jvm, ObjectMap};
use foldhash::HashMap;
use parking_lot::RwLock;
use stackglot_classfile::opcode::{self, MONITORENTER};
use stackglot_eval::Classes;
use stackglot_model::{Beside, ClassFileHold, MAX_METHODS, Method, MethodId, Methods, Snapshot};
use stackglot_plan::{Extent, Plan};
use stackglot_unwind::FrameCache;
use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

/// Each time that the table has grown by this many methods, a few are looked at to see if it needs replacing.
const CHECK_EVERY: usize = 4096;
const CHECKED_METHODS: usize = 256;

/// Which version of a method a `jmethodID` stands for. The id survives redefinition; this does not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Version {
    pub(super) epoch: u32,
    /// The address of the JVM's `Method`, or 0 where the JVM's layout is unknown.
    pub(super) address: usize,
}

/// A table of methods, and the caches whose entries point into it. They are replaced together.
// Apart from its reference count, which the worker keeps changing.
#[repr(align(128))]
pub struct MethodCache {
    pub(super) frames: FrameCache,
    pub(super) traces: HostTraces,
    pub(super) class_files: &'static ClassFiles,
    serial: u64,
    needs_replacing: AtomicBool,
    entries: boxcar::Vec<Entry>,
    by_jvm_id: RwLock<HashMap<usize, Known>>,
    classes: ObjectMap<Arc<Class>>,
}

struct Entry {
    method: Method,
    class: Arc<Class>,
    live: LiveMethod,
    /// That of its `Method`, which is freed when no frame can have this version any more.
    address: Option<usize>,
    /// The version of its class that has this code, if the JVM can tell.
    class_version: Option<Arc<ClassVersion>>,
    /// Present if frames of other code may have its `jmethodID`: the id that stands for any of them.
    any_version: Option<OnceLock<MethodId>>,
}

/// What a `jmethodID` last stood for.
struct Known {
    version: Version,
    id: MethodId,
    /// The version of its class that was current then.
    current: Option<Arc<ClassVersion>>,
}

struct Class {
    this: Weak,
    /// What its methods have in common.
    template: Method,
}

impl Entry {
    /// Equal lines are not enough, since plugins and locals remember what the code of an id means.
    fn is_same(&self, other: &Self) -> bool {
        let [own, others] =
            [self, other].map(|entry| entry.class_version.as_ref().map(Arc::as_ptr));
        own == others && self.method == other.method
    }
}

impl MethodCache {
    pub(super) fn new(class_files: &'static ClassFiles) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        Self {
            frames: FrameCache::default(),
            traces: HostTraces::default(),
            class_files,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            needs_replacing: AtomicBool::new(false),
            entries: boxcar::Vec::new(),
            by_jvm_id: RwLock::default(),
            classes: ObjectMap::default(),
        }
    }

    /// Whether new walks should start another table.
    #[inline]
    pub(super) fn needs_replacing(&self) -> bool {
        self.needs_replacing.load(Ordering::Relaxed) || self.frames.is_nearly_full()
    }

    /// A table is replaced when a third of its methods have been unloaded, so that memory follows the code
    /// that is alive. It is also replaced while there is still room for the walks under way.
    #[cold]
    fn count_unloaded(&self, env: Env<'_>, count: usize) {
        let picked =
            (0..count).step_by(count / CHECKED_METHODS).filter_map(|at| self.entries.get(at));
        let unloaded = picked.filter(|entry| entry.class.this.is_cleared(env)).count();
        if unloaded > CHECKED_METHODS / 3 || count >= MAX_METHODS / 4 * 3 {
            self.needs_replacing.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn contains(&self, live: LiveMethod) -> bool {
        self.by_jvm_id.read().contains_key(&live.address())
    }

    /// The id of this version of the method. `is_flagged_hidden` is asked only if it is new.
    pub(super) fn intern(
        &self,
        env: Env<'_>,
        live: LiveMethod,
        version: Version,
        is_flagged_hidden: impl FnOnce() -> bool,
    ) -> Option<MethodId> {
        if let Some(id) = self.known(live, version) {
            return Some(id);
        }
        let (entry, current) = self.describe(env, live, version, is_flagged_hidden())?;
        // Another thread may have got there meanwhile, and one method must have one id. A method also
        // comes through the redefinition of another class unchanged.
        let mut by_jvm_id = self.by_jvm_id.write();
        let count = self.entries.count();
        let is_same = |id: &MethodId| self.entry(*id).is_some_and(|known| known.is_same(&entry));
        let id = match by_jvm_id.get(&live.address()).map(|known| known.id).filter(is_same) {
            Some(id) => id,
            None if count >= MethodId::UNKNOWN.0 as usize => return None,
            None => MethodId(self.entries.push(entry) as u32),
        };
        by_jvm_id.insert(live.address(), Known { version, id, current });
        // A JNI call may wait for a safepoint.
        drop(by_jvm_id);
        if id.0 as usize == count && (count + 1).is_multiple_of(CHECK_EVERY) {
            self.count_unloaded(env, count + 1);
        }
        Some(id)
    }

    /// The id for a frame of which only the `jmethodID` is known. If that may stand for older code, it is one
    /// with no lines and no class file.
    #[inline]
    pub(super) fn any_version(&self, id: MethodId) -> Option<MethodId> {
        let Entry { method, class, live, address, any_version, .. } = self.entry(id)?;
        let Some(any_version) = any_version else { return Some(id) };
        (self.entries.count() < MAX_METHODS / 8 * 7).then_some(())?;
        Some(*any_version.get_or_init(|| {
            let (method, class) =
                (Method { lines: Box::default(), ..method.clone() }, class.clone());
            let entry = Entry {
                method,
                class,
                live: *live,
                address: *address,
                class_version: None,
                any_version: None,
            };
            MethodId(self.entries.push(entry) as u32)
        }))
    }

    fn known(&self, live: LiveMethod, version: Version) -> Option<MethodId> {
        let by_jvm_id = self.by_jvm_id.read();
        let known = by_jvm_id.get(&live.address()).filter(|known| known.version == version)?;
        // The epoch rises some time before a redefinition takes effect. An address shows when it has.
        let is_replaced = |current: &Arc<_>| self.class_files.is_replaced(current);
        (version.address != 0 || !known.current.as_ref().is_some_and(is_replaced))
            .then_some(known.id)
    }

    #[inline]
    fn entry(&self, id: MethodId) -> Option<&Entry> {
        self.entries.get(id.0 as usize)
    }

    pub(super) fn live(&self, id: MethodId) -> Option<LiveMethod> {
        self.entry(id).map(|entry| entry.live)
    }

    pub(super) fn address(&self, id: MethodId) -> Option<usize> {
        self.entry(id)?.address
    }

    /// Where the `Method` with this id was when it was last met.
    pub(super) fn last_address(&self, live: LiveMethod) -> Option<usize> {
        Some(self.by_jvm_id.read().get(&live.address())?.version.address)
    }

    /// The slot of the weak reference to a method's class, which lives as long as this table.
    pub(super) fn class_slot(&self, id: MethodId) -> Option<usize> {
        Some(self.entry(id)?.class.this.slot())
    }

    /// Whether a frame of this method may hold a monitor.
    pub fn may_lock(&self, env: Env<'_>, id: MethodId) -> bool {
        const ACC_SYNCHRONIZED: u16 = 0x20;
        let Some(Entry { method, class, live, .. }) = self.entry(id) else { return true };
        // The reference keeps the method alive.
        let Some(_class) =
            class.this.upgrade(env).filter(|_| method.access & ACC_SYNCHRONIZED == 0)
        else {
            return true;
        };
        let Some(code) = self.class_files.vm.jvmti.bytecode(*live) else { return true };
        code.contains(&MONITORENTER) && opcode::contains(&code, MONITORENTER) != Some(false)
    }

    /// With the current version of the method's class.
    fn describe(
        &self,
        env: Env<'_>,
        live: LiveMethod,
        version: Version,
        flagged: bool,
    ) -> Option<(Entry, Option<Arc<ClassVersion>>)> {
        let jvmti = self.class_files.vm.jvmti;
        let mirror = jvmti.method_class(env, live).ok()?;
        let class = self.class(env, mirror.get())?;
        let describe = || {
            let (name, descriptor) = jvmti.method_name(live).ok()?;
            // A redefinition can change the file.
            let (file, class) = (jvmti.source_file(mirror.get()), &class.template);
            let same_file = file.as_deref() == class.file.as_deref();
            Some(Method {
                name: name.into(),
                descriptor: descriptor.into(),
                file: if same_file { class.file.clone() } else { file.map(Arc::from) },
                access: jvmti.method_access(live).ok()?,
                hidden: flagged || class.class.contains('/'),
                lines: jvmti.method_lines(live),
                ..class.clone()
            })
        };
        // SAFETY: JVMTI has given it as a class.
        let (method, Origin { version: class_version, current, address, is_hidden }) = unsafe {
            self.class_files.with_origin(env, mirror.get(), live, version.address, describe)
        };
        let mut method = method?;
        method.hidden |= is_hidden;
        let is_current =
            |version: &&Arc<_>| current.as_ref().is_some_and(|it| Arc::ptr_eq(it, version));
        let shares_id = class_version.as_ref().filter(is_current).is_some_and(|version| {
            self.class_files.shares_id_with_other_code(env, version, mirror.get(), &method)
        });
        let any_version = shares_id.then(OnceLock::new);
        Some((Entry { method, class, live, address, class_version, any_version }, current))
    }

    fn class(&self, env: Env<'_>, mirror: Object<'_>) -> Option<Arc<Class>> {
        let jvmti = self.class_files.vm.jvmti;
        let read = || {
            let template = jvmti.describe_class(env, mirror)?;
            Some(Arc::new(Class { this: Weak::new(env, mirror)?, template }))
        };
        self.classes.with(env, mirror, jvmti.name_hash(mirror).ok()?, read, Arc::clone)
    }
}

impl Methods for MethodCache {
    #[inline]
    fn serial(&self) -> u64 {
        self.serial
    }

    #[inline]
    fn get(&self, id: MethodId) -> Option<&Method> {
        self.entry(id).map(|entry| &entry.method)
    }

    fn class_file(&self, id: MethodId) -> Option<Arc<[u8]>> {
        self.class_files.file(self.entry(id)?.class_version.as_ref())
    }

    fn hold_class_files(&self, methods: &[MethodId]) -> Option<ClassFileHold> {
        let files = self.class_files;
        let versions = methods.iter().filter_map(|id| self.entry(*id)?.class_version.clone());
        Some(Box::new(files.vm.attached(|env| files.hold(env, versions.collect())).ok()?))
    }

    fn class_file_beside(
        &self,
        wanted: &Beside,
        is_allowed: &dyn Fn(&Method) -> bool,
    ) -> Option<Arc<[u8]>> {
        self.class_files.sibling_file(wanted, is_allowed)
    }

    fn read_static(
        &self,
        id: MethodId,
        [name, class]: [&str; 2],
        plan: &dyn Any,
    ) -> Option<Snapshot> {
        let (entry, plan, jvm) = (self.entry(id)?, plan.downcast_ref::<Plan>()?, Jvm::get()?);
        let read = |env: Env<'_>| {
            let (heap, descriptor) =
                (JniHeap::new(jvm.heap, env), format!("L{};", class.replace('.', "/")));
            let holder = heap.object(entry.class.this.upgrade(env)?.get())?;
            let value = heap.field_of(None, &holder, [name, &descriptor]).into_object()?;
            Some(stackglot_plan::copy(&heap, plan, Some(&value), Extent::Whole).0)
        };
        jvm.attached(read).ok()?
    }

    fn given_beside(&self) -> Vec<(Beside, Arc<[u8]>)> {
        self.class_files.given_siblings()
    }
}
