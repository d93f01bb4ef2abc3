//! The way from a `java.lang.Class` to the JVM's own structures. It runs no Java code.

use super::read::Reader;
use crate::Vm;
use crate::jni::{BootClass, Env, FieldId, Object};
use crate::memory::SafeFetch;
use crate::vm_structs::VMStructs;
use stackglot_unwind::Memory;
use stackglot_unwind::release::metaspace::MetaspaceLayout;
use std::sync::atomic::{Ordering, fence};

/// How often something is tried that a collection or a redefinition can spoil.
const TRIES: usize = 4;

pub(super) struct Metaspace {
    memory: SafeFetch,
    structs: &'static VMStructs,
    pub(super) layout: MetaspaceLayout,
    /// `Class.classRedefinedCount`.
    redefinitions: FieldId,
    pub(super) knows_hidden_flag: bool,
}

impl Metaspace {
    /// The error says why classes cannot be read.
    pub(super) fn find(vm: &'static Vm, env: Env<'_>) -> Result<Self, String> {
        let structs = vm.structs().ok_or("this JVM is not HotSpot")?;
        let memory = vm.memory().ok_or("this JVM's memory cannot be read safely")?;
        let layout = MetaspaceLayout::find(&|name| structs.get(name), &memory, vm.release());
        let layout = layout.map_err(|name| format!("this JVM has no {name}"))?;
        let count = |class: BootClass| env.field_id(class.get(), c"classRedefinedCount", c"I");
        let redefinitions = env.boot_class(c"java/lang/Class").and_then(count);
        let redefinitions = redefinitions.map_err(|error| error.to_string())?;
        let found = Self { memory, structs, layout, redefinitions, knows_hidden_flag: false };
        Ok(Self { knows_hidden_flag: found.check_hidden_flag(env, vm.release()), ..found })
    }

    pub(super) fn reader(&self) -> Reader<'_> {
        Reader::new(self.memory, self.structs, &self.layout)
    }

    /// The address of a class's `Klass`, which stays there while the class is loaded.
    pub(super) fn klass(&self, env: Env<'_>, mirror: Object<'_>) -> Option<usize> {
        // A new local reference holds where its object is now. The collector may move that at any time.
        let address = || self.memory.read::<usize>(env.local(mirror)?.get().raw() as usize).ok();
        (0..TRIES).find_map(|_| {
            let before = address()?;
            let klass = self.memory.field(before, self.layout.mirror_klass).ok()?;
            (address()? == before).then_some(klass)
        })
    }

    /// What `work` gives when the class has not been redefined in the middle of it.
    ///
    /// The count rises at the safepoint that swaps the class's parts, and JNI waits for that to end. It
    /// also rises when a superclass is redefined, so it cannot name a version.
    ///
    /// # Safety
    /// `mirror` is a `java.lang.Class`.
    pub(super) unsafe fn between_redefinitions<T>(
        &self,
        env: Env<'_>,
        mirror: Object<'_>,
        mut work: impl FnMut() -> T,
    ) -> Option<T> {
        // SAFETY: by the contract, the object has this `int` field.
        let count = || unsafe { env.int_field(mirror, self.redefinitions) };
        (0..TRIES).find_map(|_| {
            let (before, result) = (count(), work());
            // JNI's fast accessor acquires, but does not wait for earlier loads.
            fence(Ordering::Acquire);
            (count() == before).then_some(result)
        })
    }
}
