//! The class files of running code, rebuilt from the JVM's own structures.
//!
//! So a file has whatever other agents have done to its class, and reading it changes nothing in the JVM.
//! A class is read when it is asked for, unless it could be gone by then: before it is redefined, and
//! soon after a capture if it can be unloaded.

mod cache;
mod check;
mod history;
mod metaspace;
mod read;
mod read_ahead;
mod siblings;
mod versions;

use crate::Vm;
use crate::classes::ClassLayouts;
use crate::jni::{Env, Object, get_or_make};
use crate::jvmti::{Jvmti, LiveMethod};
use cache::Cache;
use metaspace::Metaspace;
use read_ahead::ReadAhead;
use siblings::Siblings;
use stackglot_model::{Method, notice};
use std::ffi::CStr;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
pub(crate) use versions::{ClassVersion, replacements};
use versions::{Pending, Versions};

/// The JDK's own loaders, which are never collected.
const BUILT_IN_LOADERS: [&str; 2] = ["jdk.internal.loader.ClassLoaders$", "sun.misc.Launcher$"];

pub(crate) struct ClassFiles {
    pub(crate) vm: &'static Vm,
    layouts: &'static ClassLayouts,
    metaspace: OnceLock<Result<Metaspace, String>>,
    /// The outcome of the self-check, which waits until a file is first wanted.
    is_verified: OnceLock<bool>,
    versions: Versions,
    pending: Pending,
    cache: Cache,
    siblings: Siblings,
    read_ahead: ReadAhead,
}

/// What the JVM's own structures say of a method.
#[derive(Default)]
pub(crate) struct Origin {
    /// The version of its class to which it belongs.
    pub(crate) version: Option<Arc<ClassVersion>>,
    /// The one that was current. It differs for an obsolete method.
    pub(crate) current: Option<Arc<ClassVersion>>,
    /// That of its `Method`.
    pub(crate) address: Option<usize>,
    pub(crate) is_hidden: bool,
}

/// Keeps the files of these versions, once they have been read, until it is dropped.
pub(crate) struct Hold {
    files: &'static ClassFiles,
    versions: Vec<Arc<ClassVersion>>,
}

impl ClassFiles {
    pub(crate) fn new(vm: &'static Vm, layouts: &'static ClassLayouts) -> Self {
        let (metaspace, is_verified, versions, pending, cache, siblings, read_ahead) =
            Default::default();
        Self { vm, layouts, metaspace, is_verified, versions, pending, cache, siblings, read_ahead }
    }

    pub(crate) fn prepare(&self, env: Env<'_>) {
        get_or_make(&self.metaspace, || Metaspace::find(self.vm, env));
    }

    #[inline]
    fn metaspace(&self) -> Option<&Metaspace> {
        self.metaspace.get()?.as_ref().ok()
    }

    /// What `describe` says of a method of the class `mirror`, and its origin at the same moment.
    /// `address` is that of its `Method`, or 0 if the caller does not know it.
    ///
    /// # Safety
    /// `mirror` is a `java.lang.Class`.
    pub(crate) unsafe fn with_origin<T>(
        &self,
        env: Env<'_>,
        mirror: Object<'_>,
        method: LiveMethod,
        address: usize,
        mut describe: impl FnMut() -> T,
    ) -> (T, Origin) {
        let both = self.metaspace().and_then(|metaspace| {
            let class = self.versions.class(metaspace, env, mirror)?;
            let origin = || {
                let reader = metaspace.reader();
                let address = match address {
                    0 => reader.method_with_id(class.klass, method.address()).ok().flatten(),
                    known => Some(known),
                };
                let pool = address.and_then(|address| reader.pool_of_method(address).ok());
                Origin {
                    version: pool.and_then(|pool| class.with_pool(metaspace, pool)),
                    current: class.current(metaspace),
                    address,
                    is_hidden: metaspace.knows_hidden_flag
                        && address.is_some_and(|address| reader.is_hidden(address)),
                }
            };
            // SAFETY: by the contract.
            unsafe { metaspace.between_redefinitions(env, mirror, || (describe(), origin())) }
        });
        both.unwrap_or_else(|| (describe(), Origin::default()))
    }

    /// The address of the `Method` that has this id in the current version of the class `mirror`.
    pub(crate) fn method_with_id(
        &self,
        env: Env<'_>,
        mirror: Object<'_>,
        method: LiveMethod,
    ) -> Option<usize> {
        let metaspace = self.metaspace()?;
        metaspace.reader().method_with_id(metaspace.klass(env, mirror)?, method.address()).ok()?
    }

    /// Whether the `Method` at this address may belong to a version of its class that is about to be replaced.
    pub(crate) fn is_being_redefined(&self, klass: usize, method: usize) -> bool {
        let pool = self.metaspace().and_then(|it| it.reader().pool_of_method(method).ok());
        pool.is_none_or(|pool| self.pending.has(klass, pool))
    }

    /// The method with this number in a class, and whether the class still has the version that a backtrace has noted.
    pub(crate) fn numbered_method(
        &self,
        env: Env<'_>,
        mirror: Object<'_>,
        idnum: u16,
        version: u16,
    ) -> Option<(LiveMethod, bool)> {
        let metaspace = self.metaspace().filter(|_| self.vm.jvmti.has_class_file(mirror))?;
        let (reader, klass) = (metaspace.reader(), metaspace.klass(env, mirror)?);
        let id = reader.id_of_method(klass, idnum).ok().or_else(|| {
            self.vm.jvmti.make_method_ids(mirror);
            reader.id_of_method(klass, idnum).ok()
        })?;
        // SAFETY: it is the id of a method of a class to which the caller has a reference.
        Some((unsafe { LiveMethod::new(id) }, reader.version(klass) == Ok(version)))
    }

    /// The address of a `Method` of a class of the boot loader. That is not initialised, which could
    /// consult a security manager.
    pub(crate) fn method_named(&self, env: Env<'_>, class: &CStr, name: &str) -> Option<usize> {
        let (metaspace, class) =
            (self.metaspace()?, env.checked("find a class", env.load_boot_class(class)).ok()?);
        metaspace.reader().method_named(metaspace.klass(env, class.get())?, name).ok()
    }

    /// The version that new calls run. An array or a primitive type has none.
    pub(crate) fn current(&self, env: Env<'_>, mirror: Object<'_>) -> Option<Arc<ClassVersion>> {
        let metaspace = self.metaspace().filter(|_| self.vm.jvmti.has_class_file(mirror))?;
        self.versions.class(metaspace, env, mirror)?.current(metaspace)
    }

    /// Whether a class that is still loaded has been redefined since this was its current version.
    #[inline]
    pub(crate) fn is_replaced(&self, version: &ClassVersion) -> bool {
        self.metaspace().is_some_and(|metaspace| !version.is_current(metaspace))
    }

    /// The file of this version, and never of another.
    pub(crate) fn file(&self, version: Option<&Arc<ClassVersion>>) -> Option<Arc<[u8]>> {
        match (self.is_verified.get(), version.map(|version| version.cached_file())) {
            (Some(true), Some(Some(file))) => return Some(file),
            (Some(false), _) | (Some(true), None) => return None,
            _ => {}
        }
        let read = |env: Env<'_>| {
            let version = self.check(env).then_some(version)??;
            version
                .cached_file()
                .or_else(|| self.save(env, version, version.class.mirror.upgrade(env)?.get()))
        };
        self.vm.attached(read).ok()?
    }

    fn check(&self, env: Env<'_>) -> bool {
        if let Some(is_verified) = self.is_verified.get() {
            return *is_verified;
        }
        let outcome = match self.metaspace.get() {
            None => return false,
            Some(Err(reason)) => Err(reason.clone()),
            Some(Ok(metaspace)) => {
                let Ok(string) = env.boot_class(c"java/lang/String") else { return false };
                let check = || metaspace.check_classes(self.vm.jvmti, env, string);
                // SAFETY: it is a class.
                let outcome = unsafe { metaspace.between_redefinitions(env, string.get(), check) };
                let Some(outcome) = outcome else { return false };
                outcome.map_err(|mismatch| format!("in this JVM, {mismatch}"))
            }
        };
        if let (Ok(()), Err(reason)) = (self.is_verified.set(outcome.is_ok()), &outcome) {
            notice(format_args!(
                "cannot read class files: {reason}; JVM frames will have no locals, and plugins \
                 that read class files will tell less"
            ));
        }
        outcome.is_ok()
    }

    /// Reads the file into the cache, if this is still the current version of the class `mirror`.
    fn save(
        &self,
        env: Env<'_>,
        version: &Arc<ClassVersion>,
        mirror: Object<'_>,
    ) -> Option<Arc<[u8]>> {
        if let Some(file) = version.cached_file() {
            return Some(file);
        }
        let metaspace = self.metaspace()?;
        let read = || {
            let class = || {
                version.is_current(metaspace).then(|| metaspace.reader().class(version.class.klass))
            };
            // The class may be linked, or lose a breakpoint, in the middle of one reading.
            class()?.ok().or_else(|| class()?.ok())
        };
        // SAFETY: a version is made only of a class.
        let Some(class) = unsafe { metaspace.between_redefinitions(env, mirror, read) }.flatten()
        else {
            // The redefinition that came between has saved it.
            return version.cached_file();
        };
        let file = class.into();
        self.cache.insert(version, &file);
        Some(file)
    }

    /// Starts a new epoch, and saves a class that is about to be redefined, for the captures that have its code and the frames
    /// that will go on running it. The redefinition itself takes far longer.
    pub(crate) fn redefining(&self, env: Env<'_>, mirror: Object<'_>) {
        let current = self.metaspace().zip(self.current(env, mirror));
        // Whoever has the new epoch must find it pending.
        current.iter().for_each(|(metaspace, version)| self.pending.add(metaspace, version));
        self.vm.next_epoch();
        if let Some((metaspace, version)) = current
            && metaspace.reader().is_linked(version.class.klass) == Ok(true)
            && let Some(file) = self.save(env, &version, mirror)
            && let Ok(number) = metaspace.reader().version(version.class.klass)
        {
            version.class.history.lock().add(&file, number);
        }
    }

    /// Whether frames of older, different code may have the `jmethodID` of this method of the current version.
    pub(crate) fn shares_id_with_other_code(
        &self,
        env: Env<'_>,
        version: &Arc<ClassVersion>,
        mirror: Object<'_>,
        Method { name, descriptor, .. }: &Method,
    ) -> bool {
        let history = &version.class.history;
        let was_kept = history.lock().was_kept(name, descriptor);
        let is_shared = |file: Arc<[u8]>| history.lock().is_shared(&file, name, descriptor);
        was_kept && self.save(env, version, mirror).and_then(is_shared) != Some(false)
    }

    /// Sees to it that these versions' files can be had while the result lasts.
    pub(crate) fn hold(&'static self, env: Env<'_>, versions: Vec<Arc<ClassVersion>>) -> Hold {
        for version in &versions {
            let class = &version.class;
            // The first hold has seen to it for those that overlap it.
            if version.holds.fetch_add(1, Ordering::AcqRel) == 0
                && class.can_unload.get() != Some(&false)
                && version.cached_file().is_none()
                && let Some(mirror) = class.mirror.upgrade(env)
            {
                let can_unload = can_unload(self.vm.jvmti, env, mirror.get());
                if *class.can_unload.get_or_init(|| can_unload) {
                    let version = version.clone();
                    let read = move |env: Env<'_>, mirror: Object<'_>| {
                        _ = self.save(env, &version, mirror)
                    };
                    self.read_ahead.request(self.vm, env, mirror.get(), Box::new(read));
                }
            }
        }
        Hold { files: self, versions }
    }
}

fn can_unload(jvmti: Jvmti, env: Env<'_>, mirror: Object<'_>) -> bool {
    let kind = jvmti.class_loader(env, mirror).and_then(|loader| env.class_of(loader.get()));
    let kind = kind.and_then(|kind| jvmti.class_name(kind.get()).ok());
    kind.is_some_and(|kind| !BUILT_IN_LOADERS.iter().any(|prefix| kind.starts_with(prefix)))
}

impl Drop for Hold {
    fn drop(&mut self) {
        for version in &self.versions {
            version.holds.fetch_sub(1, Ordering::AcqRel);
        }
        self.files.cache.trim();
    }
}
