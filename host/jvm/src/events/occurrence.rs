//! An allocation, a wait for a lock, or a JNI error.

use crate::jni::Object;
use crate::throwable::ThrowableFields;
use crate::{CurrentThread, ObjectMap, SoftObject, WeakObject};
use stackglot_model::{ThreadState, Trigger};
use std::sync::Arc;

/// Something that has just happened on the current thread, other than an exception.
pub struct Occurrence<'a> {
    /// Its thread.
    pub current: CurrentThread<'a>,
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
    pub(super) class: Option<Object<'a>>,
    /// What was allocated, before its constructor has run, or the monitor.
    pub(super) object: Option<Object<'a>>,
}

impl<'a> Occurrence<'a> {
    pub(super) fn new(
        current: CurrentThread<'a>,
        trigger: Trigger,
        class: Option<Object<'a>>,
        size: u64,
    ) -> Self {
        Self {
            current,
            trigger,
            hook_frames: 0,
            size,
            value: size,
            state: None,
            message: None,
            class,
            object: None,
        }
    }

    /// Its object, kept for a moment.
    pub fn soft(&self) -> Option<SoftObject> {
        SoftObject::new(
            self.current.jvm.heap,
            ThrowableFields::get()?,
            self.current.env,
            self.object?,
        )
    }

    /// Its object, not kept at all.
    pub fn weak(&self) -> Option<WeakObject> {
        WeakObject::new(self.current.jvm, self.current.env, self.object?)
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
        let CurrentThread { jvm, env, .. } = self.current;
        let Some(class) = self.class else { return visit(&make(&[])) };
        let make = || {
            let names = jvm.jvmti.superclasses(env, class, |_, _| Ok(())).ok()?;
            Some(make(&names.iter().map(|name| source_name(name).into()).collect::<Vec<_>>()))
        };
        if let Ok(hash) = jvm.jvmti.name_hash(class) {
            map.with(env, class, hash, make, visit);
        }
    }
}

/// With no address or serial number, so that it is equal across runs.
fn source_name(name: &str) -> String {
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
            names.map(source_name),
            ["byte[]", "java.lang.String[][]", "B", "a.B$$Lambda", "a.B$$Lambda[]", "a.B$C"]
        );
    }
}
