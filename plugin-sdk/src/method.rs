//! JVM methods and classes.

use crate::cache::Cache;
use crate::{Value, host};
use std::rc::Rc;

const ACC_STATIC: u16 = 0x0008;
const ACC_BRIDGE: u16 = 0x0040;
const ACC_NATIVE: u16 = 0x0100;
const ACC_SYNTHETIC: u16 = 0x1000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Description {
    pub(crate) class: String,
    pub(crate) superclass: Option<String>,
    pub(crate) name: String,
    pub(crate) descriptor: String,
    pub(crate) file: Option<String>,
    pub(crate) access: u16,
    pub(crate) has_lines: bool,
}

/// A JVM method. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Method {
    id: u32,
    description: Rc<Description>,
}

thread_local! {
    static METHODS: Cache<Method> = const { Cache::new() };
    static LINES: Cache<Option<u32>> = const { Cache::new() };
}

pub(crate) fn line_at(method: u32, bci: i32) -> Option<u32> {
    let key = u64::from(method) | u64::from(bci.cast_unsigned()) << 32;
    LINES.with(|lines| lines.get_or_ask(key, || host::line_at(method, bci)))
}

impl Method {
    pub(crate) fn describe(id: u32) -> Self {
        Self { id, description: Rc::new(host::describe(id)) }
    }

    pub(crate) fn cached(id: u32) -> Self {
        METHODS.with(|methods| methods.get_or_ask(id.into(), || Self::describe(id)))
    }

    /// A number that no other method has, for the life of the plugin's instance.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The declaring class, as `Class.getName` spells it.
    pub fn class(&self) -> &str {
        &self.description.class
    }

    /// That class's direct superclass.
    pub fn superclass(&self) -> Option<&str> {
        self.description.superclass.as_deref()
    }

    /// The method's own name.
    pub fn name(&self) -> &str {
        &self.description.name
    }

    /// The JVM descriptor, such as `(I)V`.
    pub fn descriptor(&self) -> &str {
        &self.description.descriptor
    }

    /// The class's `SourceFile` attribute.
    pub fn file(&self) -> Option<&str> {
        self.description.file.as_deref()
    }

    /// The access flags of the class file.
    pub fn access(&self) -> u16 {
        self.description.access
    }

    /// Whether it is static.
    pub fn is_static(&self) -> bool {
        self.access() & ACC_STATIC != 0
    }

    /// Whether it is a bridge that a compiler made.
    pub fn is_bridge(&self) -> bool {
        self.access() & ACC_BRIDGE != 0
    }

    /// Whether it is native.
    pub fn is_native(&self) -> bool {
        self.access() & ACC_NATIVE != 0
    }

    /// Whether it is flagged as absent from the source.
    pub fn is_synthetic(&self) -> bool {
        self.access() & ACC_SYNTHETIC != 0
    }

    /// Whether it has a line table.
    pub fn has_lines(&self) -> bool {
        self.description.has_lines
    }

    /// The line that the JVM gives for a bytecode index.
    pub fn line_at(&self, bci: i32) -> Option<u32> {
        line_at(self.id, bci)
    }

    /// The class file of an owned method, if the JVM can still supply it. This is slow. The
    /// manifest must say `class_files`, which the operator must grant.
    ///
    /// It is rebuilt from the running class, so it has other agents' changes, and lacks what the JVM
    /// does not keep, such as invisible annotations. A redefined method gets a new [`id`](Self::id).
    pub fn class_file(&self) -> Option<Vec<u8>> {
        host::class_file(self.id)
    }

    /// Calls `visit` with what the manifest's `static_field` plan copies from this static field of an owned
    /// method's class, if it has one that is set. This is slow, and needs the `heap` grant.
    pub fn read_static<T>(&self, field: &str, visit: impl FnOnce(Value) -> T) -> Option<T> {
        host::read_static(self.id, field).map(|state| visit(Value::new(&state)))
    }
}

/// One loaded class, from a read plan's `@class-id`. No other class has this id, though the class may
/// later get another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassId(pub(crate) u64);

impl ClassId {
    /// The class file of the owned, loaded class `name` that has the same loader as this one; it may
    /// be this one. It is slow, and needs what [`Method::class_file`] needs.
    pub fn class_file_beside(self, name: &str) -> Option<Vec<u8>> {
        host::class_file_beside(self.0, name)
    }
}
