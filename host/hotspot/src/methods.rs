//! Copies what is known of a method while its class is alive.

use crate::jni::{Env, Object, Weak};
use crate::jvmti::LiveMethod;
use crate::{Jvm, ObjectMap, class_file};
use foldhash::HashMap;
use foldhash::fast::FixedState;
use parking_lot::{Mutex, RwLock};
use ristretto_classfile::attributes::Instruction;
use ristretto_classfile::byte_reader::ByteReader;
use stackglot_stack::{Beside, MAX_METHODS, Method, MethodId, Methods};
use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// The most bytes of class files that are kept.
const CLASS_FILE_BYTES: usize = 8 << 20;
/// Each time that the table has grown by this many methods, a few are looked at to see if it is spent.
const CENSUS_EVERY: usize = 4096;
const CENSUS_SIZE: usize = 256;

/// Which version of a method a `jmethodID` stands for. The id survives redefinition; this does not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Version {
    pub(crate) epoch: u32,
    /// The address of the JVM's `Method`, or 0 where the JVM's layout is unknown.
    pub(crate) address: usize,
}

pub(crate) struct MethodTable {
    jvm: &'static Jvm,
    serial: u64,
    is_spent: AtomicBool,
    entries: boxcar::Vec<(Method, Arc<Class>, LiveMethod)>,
    by_jvm_id: RwLock<HashMap<usize, (Version, MethodId)>>,
    classes: ObjectMap<Arc<Class>>,
    class_files: Mutex<VecDeque<ClassFile>>,
}

struct Class {
    this: Weak,
    name: Arc<str>,
    superclass: Option<Arc<str>>,
    file: Option<Arc<str>>,
    stratum: Option<Arc<str>>,
}

struct ClassFile {
    class: Arc<Class>,
    epoch: u32,
    bytes: Option<Arc<[u8]>>,
    /// How it was asked for, if not by a method.
    beside: Option<Beside>,
}

impl MethodTable {
    pub(crate) fn new(jvm: &'static Jvm) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        Self {
            jvm,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            is_spent: AtomicBool::new(false),
            entries: boxcar::Vec::new(),
            by_jvm_id: RwLock::default(),
            classes: ObjectMap::default(),
            class_files: Mutex::default(),
        }
    }

    /// Whether new walks should start another table.
    pub(crate) fn is_spent(&self) -> bool {
        self.is_spent.load(Ordering::Relaxed)
    }

    /// A table is spent when a third of its methods have been unloaded, so that memory follows the code
    /// that is alive. It is also spent while there is still room for the walks under way.
    #[cold]
    fn take_census(&self, env: Env<'_>, count: usize) {
        let picked = (0..count).step_by(count / CENSUS_SIZE).filter_map(|at| self.entries.get(at));
        let unloaded = picked.filter(|(_, class, _)| class.this.is_cleared(env)).count();
        if unloaded > CENSUS_SIZE / 3 || count >= MAX_METHODS / 4 * 3 {
            self.is_spent.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn has_met(&self, live: LiveMethod) -> bool {
        self.by_jvm_id.read().contains_key(&live.address())
    }

    /// The id of this version of the method. `is_flagged_hidden` is asked only if it is new.
    pub(crate) fn intern(
        &self,
        env: Env<'_>,
        live: LiveMethod,
        version: Version,
        is_flagged_hidden: impl FnOnce() -> bool,
    ) -> Option<MethodId> {
        let known = self.by_jvm_id.read().get(&live.address()).copied();
        if let Some((_, id)) = known.filter(|(known, _)| *known == version) {
            return Some(id);
        }
        let (method, class) = self.describe(env, live, is_flagged_hidden())?;
        // Another thread may have got there meanwhile, and one method must have one id. Most methods
        // also come through a redefinition, of their class or another, unchanged.
        let mut by_jvm_id = self.by_jvm_id.write();
        let count = self.entries.count();
        let id =
            match by_jvm_id.get(&live.address()).filter(|(_, id)| self.get(*id) == Some(&method)) {
                Some((_, id)) => *id,
                None if count >= MethodId::UNKNOWN.0 as usize => return None,
                None => MethodId(self.entries.push((method, class, live)) as u32),
            };
        by_jvm_id.insert(live.address(), (version, id));
        // A JNI call may wait for a safepoint.
        drop(by_jvm_id);
        if id.0 as usize == count && (count + 1).is_multiple_of(CENSUS_EVERY) {
            self.take_census(env, count + 1);
        }
        Some(id)
    }

    /// Whether a frame of this method may hold a monitor.
    pub(crate) fn may_lock(&self, env: Env<'_>, id: MethodId) -> bool {
        const ACC_SYNCHRONIZED: u16 = 0x20;
        const MONITORENTER: u8 = 0xc2;
        let Some((method, class, live)) = self.entries.get(id.0 as usize) else { return true };
        // The reference keeps the method alive.
        let Some(_class) =
            class.this.upgrade(env).filter(|_| method.access & ACC_SYNCHRONIZED == 0)
        else {
            return true;
        };
        let Some(code) = self.jvm.jvmti.bytecode(*live) else { return true };
        let mut reader = ByteReader::new(&code);
        let mut instructions = std::iter::from_fn(|| {
            (reader.remaining() > 0).then(|| Instruction::from_bytes(&mut reader))
        });
        code.contains(&MONITORENTER)
            && instructions.any(|found| matches!(found, Ok(Instruction::Monitorenter) | Err(_)))
    }

    fn file_of(&self, class: &Arc<Class>, beside: Option<&Beside>) -> Option<Arc<[u8]>> {
        let epoch = self.jvm.epoch();
        let is_current = |file: &&ClassFile| Arc::ptr_eq(&file.class, class) && file.epoch == epoch;
        let known = self.class_files.lock().iter().find(is_current).map(|file| file.bytes.clone());
        let read = |env: Env<'_>| class_file::read(self.jvm, class.this.upgrade(env)?.get());
        let bytes = match known {
            Some(bytes) if beside.is_none() => return bytes,
            Some(bytes) => bytes,
            None => self.jvm.attached(read).ok()?.map(Arc::from),
        };

        let mut files = self.class_files.lock();
        files.push_front(ClassFile {
            class: class.clone(),
            epoch,
            bytes: bytes.clone(),
            beside: beside.cloned(),
        });
        let mut total = 0;
        files.retain(|file| {
            total += file.bytes.as_ref().map_or(0, |bytes| bytes.len()).max(4096);
            total <= CLASS_FILE_BYTES
        });
        bytes
    }

    fn describe(
        &self,
        env: Env<'_>,
        live: LiveMethod,
        flagged: bool,
    ) -> Option<(Method, Arc<Class>)> {
        let jvmti = self.jvm.jvmti;
        let mirror = jvmti.method_class(env, live).ok()?;
        let class = self.class(env, mirror.get())?;
        let (name, descriptor) = jvmti.method_name(live).ok()?;
        // A redefinition can change the file.
        let file = jvmti.source_file(mirror.get());
        let same_file = file.as_deref() == class.file.as_deref();
        let method = Method {
            class: class.name.clone(),
            superclass: class.superclass.clone(),
            name: name.into(),
            descriptor: descriptor.into(),
            file: if same_file { class.file.clone() } else { file.map(Arc::from) },
            stratum: class.stratum.clone(),
            access: jvmti.method_access(live).ok()?,
            hidden: flagged || class.name.contains('/'),
            lines: jvmti.method_lines(live),
        };
        Some((method, class))
    }

    fn class(&self, env: Env<'_>, mirror: Object<'_>) -> Option<Arc<Class>> {
        let jvmti = self.jvm.jvmti;
        let name = jvmti.class_name(mirror).ok()?;
        let hash = FixedState::default().hash_one(&name) as u32;
        let read = || {
            // SAFETY: JVMTI has just accepted it as a class.
            let superclass = unsafe { env.superclass(mirror) };
            Some(Arc::new(Class {
                this: Weak::new(env, mirror)?,
                name: name.into(),
                superclass: superclass.and_then(|c| jvmti.class_name(c.get()).ok()).map(Arc::from),
                file: jvmti.source_file(mirror).map(Arc::from),
                stratum: jvmti.stratum(mirror).map(Arc::from),
            }))
        };
        self.classes.with(env, mirror, hash, read, Arc::clone)
    }
}

impl Methods for MethodTable {
    fn serial(&self) -> u64 {
        self.serial
    }

    #[inline]
    fn get(&self, id: MethodId) -> Option<&Method> {
        self.entries.get(id.0 as usize).map(|(method, ..)| method)
    }

    fn class_file(&self, id: MethodId) -> Option<Arc<[u8]>> {
        self.file_of(&self.entries.get(id.0 as usize)?.1, None)
    }

    fn class_file_beside(
        &self,
        wanted: &Beside,
        is_allowed: &dyn Fn(&Method) -> bool,
    ) -> Option<Arc<[u8]>> {
        let find = |env: Env<'_>| {
            let other = self.jvm.classes.by_id(env, wanted.class_id)?;
            self.class(env, self.jvm.jvmti.class_beside(env, other.get(), &wanted.name)?.get())
        };
        let class = self.jvm.attached(find).ok()??;
        let Class { name, superclass, file, stratum, .. } = &*class;
        let (superclass, file, stratum) = (superclass.clone(), file.clone(), stratum.clone());
        is_allowed(&Method { class: name.clone(), superclass, file, stratum, ..Method::default() })
            .then(|| self.file_of(&class, Some(wanted)))?
    }

    fn given_beside(&self) -> Vec<(Beside, Arc<[u8]>)> {
        let files = self.class_files.lock();
        files.iter().filter_map(|file| file.beside.clone().zip(file.bytes.clone())).collect()
    }
}
