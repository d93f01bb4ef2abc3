//! From the JVM's methods to the ids in a capture.

use super::Walker;
use crate::Vm;
use crate::class_file::ClassFiles;
use crate::jni::Env;
use crate::jvmti::LiveMethod;
use crate::methods::{MethodTable, Version};
use crate::stack_traces::HostTraces;
use stackglot_model::{Beside, ClassFileHold, Method, MethodId, Methods, WalkEnd};
use stackglot_unwind::release::MethodLayout;
use stackglot_unwind::{CachedMethod, FrameCache, Memory};
use std::sync::Arc;

/// A method table and the caches whose entries point into it. They are replaced together.
// Apart from its reference count, which the worker keeps changing.
#[repr(align(128))]
pub struct MethodCache {
    pub(crate) table: MethodTable,
    pub(super) traces: HostTraces,
    pub(super) frames: FrameCache,
}

/// Resolves methods by calling the JVM.
#[derive(Clone, Copy)]
pub(super) struct Lookup<'a> {
    pub(super) vm: &'static Vm,
    pub(super) env: Env<'a>,
    pub(super) methods: &'a MethodCache,
    pub(super) epoch: u32,
}

impl MethodCache {
    pub(super) fn new(class_files: &'static ClassFiles) -> Self {
        Self {
            table: MethodTable::new(class_files),
            traces: HostTraces::default(),
            frames: FrameCache::default(),
        }
    }

    #[inline]
    pub(super) fn needs_replacing(&self) -> bool {
        self.table.needs_replacing() || self.frames.is_nearly_full()
    }

    /// Whether the method is synchronized, or may have a `monitorenter`.
    pub fn may_lock(&self, env: Env<'_>, method: MethodId) -> bool {
        self.table.may_lock(env, method)
    }
}

impl Lookup<'_> {
    /// For the `Method` at this address, whose class cannot be unloaded just now.
    pub(super) fn resolve(
        &self,
        memory: &impl Memory,
        layout: &MethodLayout,
        method: usize,
    ) -> Result<CachedMethod, WalkEnd> {
        let jmethod_id = layout.id(memory, method)?;
        layout.is_id(memory, jmethod_id).then_some(()).ok_or(WalkEnd::NoMethodId)?;
        // SAFETY: it is the id of a method whose class cannot be unloaded just now.
        let live = unsafe { LiveMethod::new(jmethod_id) };
        let version = Version { epoch: self.epoch, address: memory.read(jmethod_id)? };
        let id =
            self.methods.table.intern(self.env, live, version, || layout.is_hidden(memory, method));
        let id = id.ok_or(WalkEnd::NoMethodId)?;
        // Some JVMs leave an obsolete method's id dangling once the method is freed.
        let can_keep =
            version.address == method && matches!(self.vm.jvmti.is_obsolete(live), Ok(false));
        // A redefinition in the meantime may have given the id to a newer version.
        if layout.id(memory, method)? != jmethod_id
            || memory.read::<usize>(jmethod_id)? != version.address
        {
            return Err(WalkEnd::NoMethodId);
        }
        let resolved = CachedMethod { id, bytecode: layout.bytecode(memory, method)? };
        if can_keep {
            self.methods.frames.insert_method(method, jmethod_id, self.epoch, resolved);
        }
        Ok(resolved)
    }
}

impl Walker {
    /// The id of a method that JVMTI has reported, unless its class has been unloaded since.
    pub(super) fn method_id(
        &self,
        env: Env<'_>,
        methods: &MethodCache,
        live: LiveMethod,
    ) -> Option<MethodId> {
        let vm = self.vm;
        if let Some(native) = self.checked() {
            let (memory, epoch) = (&native.memory, vm.epoch());
            let method = || memory.read::<usize>(live.address()).ok().filter(|method| *method != 0);
            if let Some(cached) = methods.frames.method(memory, method()?, epoch) {
                return Some(cached.id);
            }
            // Its thread may have moved on, so the class is kept from being unloaded.
            let _class = vm.jvmti.method_class(env, live).ok()?;
            let lookup = Lookup { vm, env, methods, epoch };
            if let Ok(resolved) = lookup.resolve(memory, &native.layout.method, method()?) {
                return Some(resolved.id);
            }
        }
        let is_hidden = || {
            self.native.as_ref().is_some_and(|native| {
                let method = native.memory.read(live.address());
                method.is_ok_and(|method| native.layout.method.is_hidden(&native.memory, method))
            })
        };
        methods.table.intern(env, live, Version { epoch: vm.epoch(), address: 0 }, is_hidden)
    }
}

impl Methods for MethodCache {
    #[inline]
    fn serial(&self) -> u64 {
        self.table.serial
    }

    #[inline]
    fn get(&self, id: MethodId) -> Option<&Method> {
        self.table.entry(id).map(|entry| &entry.method)
    }

    fn class_file(&self, id: MethodId) -> Option<Arc<[u8]>> {
        self.table.class_files.file(self.table.entry(id)?.class_version.as_ref())
    }

    fn hold_class_files(&self, methods: &[MethodId]) -> Option<ClassFileHold> {
        let files = self.table.class_files;
        let versions = methods.iter().filter_map(|id| self.table.entry(*id)?.class_version.clone());
        Some(Box::new(files.vm.attached(|env| files.hold(env, versions.collect())).ok()?))
    }

    fn class_file_beside(
        &self,
        wanted: &Beside,
        is_allowed: &dyn Fn(&Method) -> bool,
    ) -> Option<Arc<[u8]>> {
        self.table.class_files.sibling_file(wanted, is_allowed)
    }

    fn given_beside(&self) -> Vec<(Beside, Arc<[u8]>)> {
        self.table.class_files.given_siblings()
    }
}
