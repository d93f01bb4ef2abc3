//! Whether objects have been collected, and collections that make that answer current.

use crate::jni::{Env, Object, Weak};
use crate::{Jvm, Vm};

/// The collectors that can find all garbage while the application runs.
const CONCURRENT_COLLECTORS: [&str; 3] = ["UseG1GC", "UseZGC", "UseShenandoahGC"];

/// An object that is not kept alive.
pub struct WeakObject(&'static Vm, Weak);

impl WeakObject {
    pub(crate) fn new(vm: &'static Vm, env: Env<'_>, object: Object<'_>) -> Option<Self> {
        Some(Self(vm, Weak::new(env, object)?))
    }

    /// A new object that nothing refers to, and so lasts until the next collection.
    pub fn garbage(jvm: &'static Jvm) -> Option<Self> {
        let make = |env: Env<'_>| {
            Self::new(jvm, env, env.checked("make an array", env.new_longs(&[])).ok()?.get())
        };
        jvm.attached(make).ok()?
    }

    /// Asking does not keep it alive.
    pub fn is_collected(&self) -> bool {
        self.0.attached(|env| self.1.is_cleared(env)).unwrap_or(false)
    }
}

impl Vm {
    /// Has the collector go through the whole heap beside the application, and waits for that. It does nothing
    /// where that would stop the application, or if the user has switched explicit collections off.
    pub fn collect_concurrently(&self) {
        let Some(structs) = self.structs() else { return };
        let can_collect = CONCURRENT_COLLECTORS.iter().any(|flag| structs.flag(flag));
        let collect = |env: Env<'_>| {
            // SAFETY: the method takes nothing.
            drop(unsafe { env.call_static(c"java/lang/System", c"gc", c"()V", &[]) })
        };
        if can_collect && !structs.flag("DisableExplicitGC") {
            structs.with_concurrent_explicit_collections(|| drop(self.attached(collect)));
        }
    }
}
