//! What has been learnt from class files, within bounds of memory and of time.

use crate::body::Body;
use crate::class::Class;
use crate::suspension::{self, Suspension};
use crate::{Shown, prepare};
use stackglot_sdk::classfile::ClassFile;
use stackglot_sdk::{ClassId, Frame, Method, Notice};
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

/// The bytes that each of the memories may hold. An instance has 16 MiB.
const MEMORY: usize = 2 << 20;
/// The bytes of class files that one capture may read, well within a call's time limit. What lies
/// beyond is unresolved until a later capture gets to it.
const READING: usize = 4 << 20;
/// A small file is charged this much, which keeps within the host's limit on their number.
const LEAST_CHARGE: usize = READING / 200;

/// Why a class cannot be explained.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gap {
    UnknownVersion,
    Unreadable,
    NoTimeLeft,
}

#[derive(Default)]
pub(crate) struct Library {
    /// By method.
    bodies: Memory<u32, Result<Rc<Body>, Gap>>,
    /// By method and bytecode index.
    sites: Memory<(u32, i32), Rc<[Shown]>>,
    /// By continuation class and label.
    suspensions: Memory<(ClassId, i32), Result<Rc<Suspension>, Gap>>,
    /// By continuation class: whether it exposes a caller.
    frames: Memory<ClassId, Result<bool, Gap>>,
    bytes_read: usize,
    unknown_version: Notice,
}

/// A map that starts again when it is full.
struct Memory<K, V> {
    entries: HashMap<K, V>,
    size: usize,
}

impl<K, V> Default for Memory<K, V> {
    fn default() -> Self {
        Self { entries: HashMap::new(), size: 0 }
    }
}

impl<K: Eq + Hash, V: Clone> Memory<K, V> {
    fn get(&self, key: &K) -> Option<V> {
        self.entries.get(key).cloned()
    }

    fn keep(&mut self, key: K, value: V, size: usize) -> V {
        if self.size + size > MEMORY {
            *self = Self::default();
        }
        self.size += size + 64;
        self.entries.insert(key, value.clone());
        value
    }
}

impl Library {
    pub(crate) fn start_capture(&mut self) {
        self.bytes_read = 0;
    }

    /// Reads a method's code.
    pub(crate) fn learn(&mut self, method: &Method) -> Result<Rc<Body>, Gap> {
        let bytes = self.charge(method.class_file());
        let body = bytes.and_then(|bytes| {
            let class = self.parse(&bytes)?;
            let read = || {
                let method = class.file.method(method.name(), method.descriptor())?;
                Body::new(&class, method, &class.code(method)?)
            };
            read().map(Rc::new).ok_or(Gap::Unreadable)
        });
        match &body {
            // Its role says all that there is to say.
            Ok(known) if !known.depends_on_site() => body,
            Ok(known) => self.bodies.keep(method.id(), body.clone(), known.size()),
            Err(_) => self.bodies.keep(method.id(), body, 0),
        }
    }

    /// What a frame on the stack stands for.
    pub(crate) fn site(&mut self, frame: Frame) -> Option<Rc<[Shown]>> {
        let key = (frame.method_id(), frame.bci());
        if let Some(shown) = self.sites.get(&key) {
            return Some(shown);
        }
        let body = match self.bodies.get(&key.0) {
            Some(body) => body,
            None => self.time_left().and_then(|()| self.learn(&frame.method())),
        };
        let (body, bci) = (body.ok()?, u16::try_from(frame.bci()).ok()?);
        let shown: Rc<[Shown]> = if body.agrees(bci, frame.line()) {
            prepare(&body.calls_at(bci), false).collect()
        } else {
            [None].into()
        };
        Some(self.sites.keep(key, shown.clone(), size_of_val(&*shown)))
    }

    /// Where a continuation waits.
    pub(crate) fn suspension(
        &mut self,
        id: ClassId,
        class: &str,
        label: i32,
    ) -> Result<Rc<Suspension>, Gap> {
        if let Some(suspension) = self.suspensions.get(&(id, label)) {
            return suspension;
        }
        self.time_left()?;
        let suspension = self.find_suspension(id, class, label).map(Rc::new);
        self.suspensions.keep((id, label), suspension, 512)
    }

    /// Whether a continuation's class says itself that it is a `CoroutineStackFrame`, and so has a caller.
    pub(crate) fn has_caller(&mut self, id: ClassId, class: &str) -> Result<bool, Gap> {
        if let Some(known) = self.frames.get(&id) {
            return known;
        }
        self.time_left()?;
        let is_frame = |bytes: Vec<u8>| {
            let interfaces = ClassFile::parse(&bytes).ok_or(Gap::Unreadable)?.interfaces;
            Ok(interfaces
                .iter()
                .any(|it| it.is("kotlin/coroutines/jvm/internal/CoroutineStackFrame")))
        };
        let known = self.charge(id.class_file_beside(class)).and_then(is_frame);
        self.frames.keep(id, known, 0)
    }

    fn find_suspension(&mut self, id: ClassId, name: &str, label: i32) -> Result<Suspension, Gap> {
        let bytes = self.charge(id.class_file_beside(name))?;
        let continuation = self.parse(&bytes)?;
        let found = match suspension::home(&continuation) {
            None => suspension::find(&continuation, &continuation, label),
            Some(home) => {
                let bytes = self.charge(id.class_file_beside(&home))?;
                suspension::find(&self.parse(&bytes)?, &continuation, label)
            }
        };
        found.ok_or(Gap::Unreadable)
    }

    fn time_left(&self) -> Result<(), Gap> {
        if self.bytes_read < READING { Ok(()) } else { Err(Gap::NoTimeLeft) }
    }

    fn charge(&mut self, bytes: Option<Vec<u8>>) -> Result<Vec<u8>, Gap> {
        let size = bytes.as_ref().map_or(0, Vec::len).max(LEAST_CHARGE);
        self.bytes_read = self.bytes_read.saturating_add(size);
        bytes.ok_or(Gap::Unreadable)
    }

    fn parse<'a>(&mut self, bytes: &'a [u8]) -> Result<Class<'a>, Gap> {
        let class = Class::parse(bytes).ok_or(Gap::Unreadable)?;
        let Some(version) = class.unknown_version() else { return Ok(class) };
        self.unknown_version.say(&format!(
            "this release does not know Kotlin {version}; its classes show as Java frames"
        ));
        Err(Gap::UnknownVersion)
    }
}
