//! The readers of one JVM, put together.

use crate::class_file::ClassFiles;
use crate::classes::{ClassIndex, ClassLayouts};
use crate::heap::HeapContext;
use crate::jni::{Env, Object};
use crate::{Error, Vm, Walker};
use std::sync::{Arc, OnceLock};

/// What reads the JVM: its classes, its heap and its stacks. It dereferences to the [`Vm`] beneath them.
pub struct Jvm {
    vm: &'static Vm,
    /// Its classes, by address.
    pub class_index: &'static ClassIndex,

    /// What its heap's readers share.
    pub heap: &'static HeapContext,
    walker: OnceLock<Walker>,
}

static JVM: OnceLock<Jvm> = OnceLock::new();

/// Hooks are never taken out, so nothing that they can reach is freed.
fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Jvm {
    pub(crate) fn init(vm: Vm) -> &'static Self {
        JVM.get_or_init(|| {
            let vm = forever(vm);
            let (layouts, class_index) =
                (forever(ClassLayouts::new(vm)), forever(ClassIndex::new(vm)));
            let class_files = forever(ClassFiles::new(vm, layouts));
            let (lines, statics, direct, jni_reads, evaluated) = Default::default();
            let heap = forever(HeapContext {
                vm,
                layouts,
                class_index,
                class_files,
                lines,
                statics,
                direct,
                jni_reads,
                evaluated,
            });
            Self { vm, class_index, heap, walker: OnceLock::new() }
        })
    }

    /// `None` until the agent is connected. A signal handler may call this.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        JVM.get()
    }

    /// Looks up what captures need, before any hook is placed.
    pub(crate) fn prepare(&self, env: Env<'_>, forbids_native_walker: bool) -> Result<(), Error> {
        self.vm.prepare(env)?;
        self.heap.class_files.prepare(env);
        self.walker.get_or_init(|| Walker::new(self.heap, env, forbids_native_walker));
        Ok(())
    }

    /// The stack walker, once classes have been [watched](crate::events::watch_classes).
    #[inline]
    pub fn walker(&self) -> Option<&Walker> {
        self.walker.get()
    }

    /// The class file of a loaded class, as it is now. An array or a primitive type has none.
    pub fn class_file(&self, env: Env<'_>, class: Object<'_>) -> Option<Arc<[u8]>> {
        self.heap.class_files.file(self.heap.class_files.current(env, class).as_ref())
    }
}

impl std::ops::Deref for Jvm {
    type Target = Vm;

    #[inline]
    fn deref(&self) -> &Vm {
        self.vm
    }
}
