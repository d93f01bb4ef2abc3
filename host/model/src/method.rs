//! Host methods and the frames that name them.

use crate::{Function, Snapshot};
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::sync::Arc;

/// The most methods that one table holds. A full table is replaced by an empty one.
pub const MAX_METHODS: usize = 1 << 17;

/// A method's place in one [`Methods`] table. Always below [`MAX_METHODS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MethodId(pub u32);

impl MethodId {
    /// Stands for a method that has no id yet. No table issues it.
    pub const UNKNOWN: Self = Self(MAX_METHODS as u32 - 1);
}

/// One JVM frame, packed into a word: the method in the low half, the bytecode index in the high.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, bytemuck::NoUninit)]
#[repr(transparent)]
pub struct HostFrame(pub u64);

impl HostFrame {
    /// The frame of `method` at `bci`, which is -1 in a native method.
    #[inline]
    pub fn new(method: MethodId, bci: i32) -> Self {
        Self(u64::from(method.0) | u64::from(bci.cast_unsigned()) << 32)
    }

    /// The method that is running.
    #[inline]
    pub fn method(self) -> MethodId {
        MethodId(self.0 as u32)
    }

    /// The bytecode index, or -1 in a native method.
    #[inline]
    pub fn bci(self) -> i32 {
        (self.0 >> 32) as i32
    }
}

/// What is known of a JVM method, copied while its class was alive.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Method {
    /// The declaring class, as `Class.getName` spells it.
    pub class: Arc<str>,
    /// That class's direct superclass.
    pub superclass: Option<Arc<str>>,
    /// The method's own name.
    pub name: Box<str>,
    /// The JVM descriptor, such as `(I)V`.
    pub descriptor: Box<str>,
    /// The class's `SourceFile` attribute.
    pub file: Option<Arc<str>>,
    /// The default stratum of the class's source map.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stratum: Option<Arc<str>>,
    /// Where the class was loaded from, as its `CodeSource` has it. The JDK's own loaders give `jrt:`.
    #[serde(skip)]
    pub location: Option<Arc<str>>,
    /// The access flags of the class file.
    pub access: u16,
    /// Whether the JVM leaves the method out of its own stack traces.
    pub hidden: bool,
    /// Pairs of first bytecode index and line, in class file order.
    pub lines: Box<[(u16, u16)]>,
}

impl Method {
    /// The method under its JVM name.
    pub fn function(&self) -> Arc<Function> {
        Function::java(format!("{}.{}", self.class, self.name).into(), self.file.clone())
    }

    /// The line that the JVM's own traces give for `bci`: the first entry that starts exactly
    /// there, or else the last of the nearest entries before it. Line 0 is no line.
    #[inline]
    pub fn line_at(&self, bci: i32) -> Option<u32> {
        let bci = u16::try_from(bci).ok()?;
        // As in HotSpot: the first entry that starts here, or else the last of the nearest before.
        let mut best = (0, 0);
        for &(start, line) in &self.lines {
            if start == bci {
                best.1 = line;
                break;
            }
            if (best.0..bci).contains(&start) {
                best = (start, line);
            }
        }
        Some(u32::from(best.1)).filter(|line| *line > 0)
    }
}

/// Whether a class of this name is one of the JDK's own.
pub fn is_of_the_jdk(class: &str) -> bool {
    ["java.", "jdk.", "sun."].iter().any(|package| class.starts_with(package))
}

/// Names a class by another that has the same loader.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Beside {
    /// What `@class-id` gave for the other class.
    pub class_id: u64,
    /// As `Class.getName` spells it.
    pub name: String,
}

/// See [`Methods::hold_class_files`].
pub type ClassFileHold = Box<dyn Send + Sync>;

/// An append-only table of methods. A capture keeps its table alive, but never a class.
pub trait Methods: Send + Sync {
    /// A number that no other table in this process has. Ids mean nothing across tables.
    fn serial(&self) -> u64;

    /// The method with this id, if the table has issued it.
    fn get(&self, id: MethodId) -> Option<&Method>;

    /// The class file that declares the method, with the very code that this id stands for. It may be
    /// gone once the class has been unloaded or redefined.
    ///
    /// This is slow and calls the JVM: use it on an agent thread, on that thread's own stack.
    fn class_file(&self, id: MethodId) -> Option<Arc<[u8]>>;

    /// Keeps these methods' class files to be had while the result lasts, without keeping their classes
    /// loaded. It is for the thread that has just captured them, and is quick.
    fn hold_class_files(&self, _methods: &[MethodId]) -> Option<ClassFileHold> {
        None
    }

    /// The file of a loaded class that need not be on any stack, as it is now. `is_allowed` sees the class
    /// first, as a method with no name.
    fn class_file_beside(
        &self,
        _: &Beside,
        _is_allowed: &dyn Fn(&Method) -> bool,
    ) -> Option<Arc<[u8]>> {
        None
    }

    /// What a read plan copies from a static field of the method's class. The field is given by its name and
    /// its class. The plan's type is a later crate's.
    fn read_static(&self, _: MethodId, _field: [&str; 2], _plan: &dyn Any) -> Option<Snapshot> {
        None
    }

    /// What [`class_file_beside`](Self::class_file_beside) has lately given, for recordings.
    fn given_beside(&self) -> Vec<(Beside, Arc<[u8]>)> {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_follow_the_jvm_for_unordered_and_repeated_entries() {
        let lines = Box::new([(8, 30), (2, 10), (2, 11), (4, 20)]);
        let method = Method { lines, ..Method::default() };
        let found = [-1, 0, 2, 3, 5, 99].map(|bci| method.line_at(bci));
        assert_eq!(found, [None, None, Some(10), Some(11), Some(20), Some(30)]);
    }
}
