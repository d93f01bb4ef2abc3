//! Gives an id to a method that is not in the cache, by calling the JVM.

use super::method_cache::{MethodCache, Version};
use super::{Native, Walker};
use crate::jni::Env;
use crate::jvmti::LiveMethod;
use stackglot_model::{MethodId, Methods, WalkEnd};
use stackglot_unwind::release::MethodLayout;
use stackglot_unwind::{CachedMethod, FrameKind, Memory, MethodResolver, Witness};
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
        let version = Version { epoch: self.epoch, address: layout.newest(memory, method)? };
        let id = self.methods.intern(self.env, live, version, || layout.is_hidden(memory, method));
        let is_older = version.address != method;
        let id = id.and_then(|id| if is_older { self.methods.any_version(id) } else { Some(id) });
        let id = id.ok_or(WalkEnd::NoMethodId)?;
        // Some JVMs leave an obsolete method's id dangling once the method is freed.
        let files = self.methods.class_files;
        let is_current = !is_older && matches!(files.vm.jvmti.is_obsolete(live), Ok(false));
        let witness = match layout.ids_are_pointers {
            true => Some(Witness::Id(jmethod_id)),
            false if files.is_being_redefined(layout.holder(memory, method)?.0, method) => None,
            false => self.methods.class_slot(id).map(Witness::Class),
        };
        // A redefinition in the meantime may have given the id to a newer version.
        if layout.id(memory, method)? != jmethod_id
            || layout.newest(memory, method)? != version.address
        {
            return Err(WalkEnd::NoMethodId);
        }
        let resolved = CachedMethod { id, bytecode: layout.bytecode(memory, method)? };
        match witness {
            _ if !is_current => self.met_old.set(true),
            Some(witness) => {
                self.methods.frames.insert_method(method, witness, self.epoch, resolved)
            }
            None => {}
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
    /// The id of a method that JVMTI has reported, unless its class has been unloaded since. `address` may be
    /// that of its `Method`.
    pub(super) fn method_id(
        &self,
        env: Env<'_>,
        methods: &MethodCache,
        live: LiveMethod,
        address: Option<usize>,
    ) -> Option<MethodId> {
        let vm = self.vm;
        if let Some(native) = self.checked() {
            let (memory, layout, epoch) = (&native.memory, &native.layout.method, vm.epoch());
            let method = || match layout.ids_are_pointers {
                true => memory.read::<usize>(live.address()).ok().filter(|method| *method != 0),
                false => {
                    let is_it = |method: &usize| layout.id(memory, *method) == Ok(live.address());
                    let seen = address.or_else(|| methods.last_address(live)).filter(is_it);
                    seen.and_then(|seen| layout.newest(memory, seen).ok()).filter(is_it)
                }
            };
            if let Some(cached) = method().and_then(|it| methods.frames.method(memory, it, epoch))
                && methods.live(cached.id).is_some_and(|it| it.address() == live.address())
            {
                return Some(cached.id);
            }
            // Its thread may have moved on, so the class is kept from being unloaded.
            let class = vm.jvmti.method_class(env, live).ok()?;
            let method =
                method().or_else(|| methods.class_files.method_with_id(env, class.get(), live));
            let met_old = &Cell::new(false);
            let mut resolver =
                Resolver { env, methods, epoch, may_decode: false, met_old, observe: |_| () };
            if let Some(Ok(resolved)) = method.map(|it| resolver.resolve(memory, layout, it, 0)) {
                return Some(resolved.id);
            }
        }
        let is_hidden = || {
            self.native.as_ref().is_some_and(|Native { layout, memory, .. }| {
                let method =
                    memory.read(live.address()).ok().filter(|_| layout.method.ids_are_pointers);
                method.is_some_and(|method| layout.method.is_hidden(memory, method))
            })
        };
        methods.intern(env, live, Version { epoch: vm.epoch(), address: 0 }, is_hidden)
    }
}
