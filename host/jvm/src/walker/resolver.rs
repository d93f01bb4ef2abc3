//! Gives an id to a method that is not in the cache, by calling the JVM.

use super::Walker;
use super::method_cache::{MethodCache, Version};
use crate::jni::Env;
use crate::jvmti::LiveMethod;
use stackglot_model::{MethodId, Methods, WalkEnd};
use stackglot_unwind::release::MethodLayout;
use stackglot_unwind::{CachedMethod, FrameKind, Memory, MethodResolver};
use std::cell::Cell;

pub(super) const CONTINUATION: &str = "jdk.internal.vm.Continuation";

/// For methods whose classes cannot be unloaded just now, as those of the current thread's frames.
pub(super) struct Resolver<'a, O> {
    pub(super) env: Env<'a>,
    pub(super) methods: &'a MethodCache,
    pub(super) epoch: u32,
    pub(super) may_decode: bool,
    /// Set at a frame that was running when its class was redefined.
    pub(super) met_old: &'a Cell<bool>,
    pub(super) observe: O,
}

impl<O: FnMut(Option<(FrameKind, usize)>)> MethodResolver for Resolver<'_, O> {
    const IS_ASYNC: bool = false;

    fn resolve(
        &mut self,
        memory: &impl Memory,
        layout: &MethodLayout,
        method: usize,
        _: usize,
    ) -> Result<CachedMethod, WalkEnd> {
        let jmethod_id = layout.id(memory, method)?;
        layout.is_id(memory, jmethod_id).then_some(()).ok_or(WalkEnd::NoMethodId)?;
        // SAFETY: it is the id of a method whose class cannot be unloaded just now.
        let live = unsafe { LiveMethod::new(jmethod_id) };
        let version = Version { epoch: self.epoch, address: memory.read(jmethod_id)? };
        let id = self.methods.intern(self.env, live, version, || layout.is_hidden(memory, method));
        let is_older = version.address != method;
        let id = id.and_then(|id| if is_older { self.methods.any_version(id) } else { Some(id) });
        let id = id.ok_or(WalkEnd::NoMethodId)?;
        // Some JVMs leave an obsolete method's id dangling once the method is freed.
        let can_keep =
            !is_older && matches!(self.methods.class_files.vm.jvmti.is_obsolete(live), Ok(false));
        // A redefinition in the meantime may have given the id to a newer version.
        if layout.id(memory, method)? != jmethod_id
            || memory.read::<usize>(jmethod_id)? != version.address
        {
            return Err(WalkEnd::NoMethodId);
        }
        let resolved = CachedMethod { id, bytecode: layout.bytecode(memory, method)? };
        if can_keep {
            self.methods.frames.insert_method(method, jmethod_id, self.epoch, resolved);
        } else {
            self.met_old.set(true);
        }
        Ok(resolved)
    }

    fn may_decode(&self) -> bool {
        self.may_decode
    }

    fn is_continuation_entry(&self, method: MethodId) -> bool {
        let method = self.methods.get(method);
        method.is_some_and(|it| &*it.name == "enterSpecial" && &*it.class == CONTINUATION)
    }

    #[inline(always)]
    fn observe(&mut self, frame: Option<(FrameKind, usize)>) {
        (self.observe)(frame);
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
            let met_old = &Cell::new(false);
            let mut resolver =
                Resolver { env, methods, epoch, may_decode: false, met_old, observe: |_| () };
            if let Ok(resolved) = resolver.resolve(memory, &native.layout.method, method()?, 0) {
                return Some(resolved.id);
            }
        }
        let is_hidden = || {
            self.native.as_ref().is_some_and(|native| {
                let method = native.memory.read(live.address());
                method.is_ok_and(|method| native.layout.method.is_hidden(&native.memory, method))
            })
        };
        methods.intern(env, live, Version { epoch: vm.epoch(), address: 0 }, is_hidden)
    }
}
