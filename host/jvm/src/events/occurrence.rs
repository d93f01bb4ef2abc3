//! Switches the JVM's own events on and off, so that each costs nothing while no policy names it.

pub(crate) mod allocations;
mod jni_errors;
pub(crate) mod locks;

use crate::jni::Object;
use crate::{Error, Here, Jvm, ObjectMap};
use parking_lot::Mutex;
use stackglot_model::{ThreadState, Trigger};
use std::sync::Arc;

/// What to report, each with its least spacing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Triggers {
    /// Bytes.
    pub alloc: Option<u64>,
    /// Nanoseconds of waiting.
    pub lock: Option<u64>,
    /// Fatal errors in the use of JNI.
    pub jni_errors: bool,
}

#[derive(Default)]
pub(crate) struct Watching {
    allocations: allocations::Allocations,
    pub(crate) locks: locks::Locks,
    /// Held while the JVM is told, and so never by an application's thread.
    told: Mutex<Triggers>,
}

/// Something that has just happened on the current thread, other than an exception.
pub struct Occurrence<'a> {
    /// Its thread.
    pub here: Here<'a>,
    /// What kind of thing.
    pub trigger: Trigger,
    /// How many frames at the top of the stack are the agent's.
    pub hook_frames: usize,
    /// The object's bytes, or the wait's nanoseconds.
    pub size: u64,
    /// The same, for all that it is a sample of.
    pub value: u64,
    /// How it has waited for a lock.
    pub state: Option<ThreadState>,
    /// What a JNI error said.
    pub message: Option<String>,
    class: Option<Object<'a>>,
}

impl<'a> Occurrence<'a> {
    fn new(here: Here<'a>, trigger: Trigger, class: Option<Object<'a>>, size: u64) -> Self {
        Self { here, trigger, hook_frames: 0, size, value: size, state: None, message: None, class }
    }

    #[inline]
    fn report(&self) {
        self.here.jvm.listener.occurred(self);
    }

    /// Calls `visit` with what `map` remembers of the class of the object or the lock. The first time,
    /// `make` supplies that from the names of the class and its superclasses, as Java source spells them.
    #[inline]
    pub fn with_class<V>(
        &self,
        map: &ObjectMap<V>,
        make: impl FnOnce(&[Arc<str>]) -> V,
        visit: impl FnOnce(&V),
    ) {
        let Here { jvm, env, .. } = self.here;
        let Some(class) = self.class else { return visit(&make(&[])) };
        let make = || {
            let names = jvm.lineage(env, class).ok()?;
            Some(make(&names.iter().map(|name| spelt(name).into()).collect::<Vec<_>>()))
        };
        if let Ok(hash) = jvm.jvmti.name_hash(class) {
            map.with(env, class, hash, make, visit);
        }
    }
}

/// With no address or serial number, so that it is equal across runs.
fn spelt(name: &str) -> String {
    let element = name.trim_start_matches('[');
    let dimensions = name.len() - element.len();
    let element = match element {
        _ if dimensions == 0 => element,
        "Z" => "boolean",
        "B" => "byte",
        "C" => "char",
        "S" => "short",
        "I" => "int",
        "J" => "long",
        "F" => "float",
        "D" => "double",
        class => class.strip_prefix('L').unwrap_or(class).trim_end_matches(';'),
    };
    let element = element.split_once('/').map_or(element, |(stem, _)| stem);
    let end = element.find("$$Lambda").map_or(element.len(), |at| at + "$$Lambda".len());
    element[..end].to_owned() + &"[]".repeat(dimensions)
}

impl Jvm {
    /// Reports these from now on, and no others. Each is tried, whatever became of those before it.
    /// Gives what is reported now.
    pub fn watch(&'static self, wanted: Triggers) -> Triggers {
        let told = &mut *self.watching.told.lock();
        let try_to = |trigger: Trigger, outcome: Result<(), Error>| {
            let warn = |error: &Error| {
                self.listener.warn(format!("`{}` captures nothing: {error}", trigger.name()))
            };
            outcome.inspect_err(warn).is_ok()
        };
        if wanted.alloc != told.alloc
            && try_to(Trigger::Alloc, self.watching.allocations.set(self.jvmti, wanted.alloc))
        {
            told.alloc = wanted.alloc;
        }
        if wanted.lock != told.lock
            && try_to(Trigger::Lock, self.watching.locks.set(self.jvmti, wanted.lock))
        {
            told.lock = wanted.lock;
        }
        if wanted.jni_errors != told.jni_errors
            && try_to(Trigger::JniError, jni_errors::set(self, wanted.jni_errors))
        {
            told.jni_errors = wanted.jni_errors;
        }
        *told
    }

    /// Whether the JVM runs with `-Xcheck:jni`.
    pub fn checks_jni(&self) -> bool {
        self.structs().is_some_and(|structs| structs.flag("CheckJNICalls"))
    }

    /// Whether a call of `FatalError` has been reported. A signal handler may call this.
    pub fn has_reported_fatal_error(&self) -> bool {
        jni_errors::HAS_REPORTED.load(std::sync::atomic::Ordering::Acquire)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_are_spelt_as_in_source_and_alike_in_every_run() {
        let names = [
            "[B",
            "[[Ljava.lang.String;",
            "B",
            "a.B$$Lambda$17/0x000c01",
            "[La.B$$Lambda/0x0c;",
            "a.B$C",
        ];
        assert_eq!(
            names.map(spelt),
            ["byte[]", "java.lang.String[][]", "B", "a.B$$Lambda", "a.B$$Lambda[]", "a.B$C"]
        );
    }
}
