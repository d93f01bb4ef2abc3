//! Finds the methods whose `jmethodID` may stand for older, different code.
//!
//! A redefinition that leaves a method's code as it is gives the old `Method` no id of its own. If a later one
//! changes the method, a frame that is still in the old code keeps the id, which by then is the new code's.

use foldhash::HashMap;
use stackglot_classfile::{ClassFile, MethodInfo, instructions};
use std::hash::{BuildHasher, Hash, Hasher};

/// What has become of the methods of one class.
#[derive(Default)]
pub(super) struct History {
    /// By a hash of their names and descriptors.
    methods: HashMap<u64, Past>,
    /// The number of the version after the last that was added.
    next: u16,
}

#[derive(Clone, Copy)]
struct Past {
    code: u64,
    /// Some redefinition has left it as it was.
    was_kept: bool,
    /// And a later one has not.
    is_shared: bool,
}

impl Past {
    fn followed_by(self, code: u64) -> Self {
        let is_same = code == self.code;
        Self {
            code,
            was_kept: self.was_kept || is_same,
            is_shared: self.is_shared || self.was_kept && !is_same,
        }
    }
}

fn hasher() -> impl Hasher {
    foldhash::fast::FixedState::default().build_hasher()
}

fn key(name: &str, descriptor: &str) -> u64 {
    let mut hasher = hasher();
    (name, descriptor).hash(&mut hasher);
    hasher.finish()
}

/// Without the numbers of constants, which a redefinition changes anyway.
fn code_of(file: &ClassFile<'_>, method: &MethodInfo<'_>) -> u64 {
    let mut hasher = hasher();
    if let Some(code) = file.code(method) {
        instructions(code.bytes).for_each(|instruction| instruction.opcode.hash(&mut hasher));
        code.max_locals.hash(&mut hasher);
    }
    hasher.finish()
}

impl History {
    /// Takes the file of the version with this number, which is about to be replaced.
    pub(super) fn add(&mut self, bytes: &[u8], version: u16) -> Option<()> {
        let file = ClassFile::parse(bytes)?;
        // One that was not yet linked has no file, and may have run after all, with this one's code.
        let has_gap = std::mem::replace(&mut self.next, version.wrapping_add(1)) < version;
        for method in &file.methods {
            let (code, entry) = (
                code_of(&file, method),
                self.methods.entry(key(&method.name.decode(), &method.descriptor.decode())),
            );
            let first = Past { code, was_kept: false, is_shared: false };
            entry.and_modify(|past| *past = past.followed_by(code)).or_insert(first).was_kept |=
                has_gap;
        }
        Some(())
    }

    /// Whether the answer needs the current version's file.
    pub(super) fn was_kept(&self, name: &str, descriptor: &str) -> bool {
        self.methods.get(&key(name, descriptor)).is_some_and(|past| past.was_kept)
    }

    /// `bytes` is the current version's file.
    pub(super) fn is_shared(&self, bytes: &[u8], name: &str, descriptor: &str) -> Option<bool> {
        let (file, past) = (ClassFile::parse(bytes)?, self.methods.get(&key(name, descriptor))?);
        Some(past.followed_by(code_of(&file, file.method(name, descriptor)?)).is_shared)
    }
}
