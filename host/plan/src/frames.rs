//! Reads that are attached to frames: which methods have them, and what they need of a stack.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::heap::{FieldName, Value};
use serde::{Deserialize, Serialize};
use stackglot_classfile::Kind;
use stackglot_classfile::variables::{Held, SlotTable};
use stackglot_model::{HostFrame, MAX_METHODS, Method, MethodId, Patterns};
use std::cell::OnceCell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const CHUNK: usize = 256;
/// For how many samples with new methods a thread still waits, after a method with a read was last found.
const WAITS: u32 = 32;

/// Globs on `CLASS.METHOD`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct MethodGlobs {
    /// As they were written.
    pub written: Vec<String>,
    patterns: Patterns,
    /// Stands for all of them.
    pub(crate) key: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a glob on `CLASS.METHOD`, or a list of them")]
enum Written {
    One(String),
    Several(Vec<String>),
}

impl TryFrom<Written> for MethodGlobs {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let written = match written {
            Written::One(glob) => vec![glob],
            Written::Several(globs) => globs,
        };
        let (patterns, key) =
            (Patterns::new(written.clone())?, FieldName::new(&written.join("\n")).key);
        if patterns.only_excludes() || written.iter().any(|glob| !glob.contains('.')) {
            return Err("`frame` takes globs on `CLASS.METHOD`".to_owned());
        }
        Ok(Self { written, patterns, key })
    }
}

impl From<MethodGlobs> for Written {
    fn from(MethodGlobs { written, .. }: MethodGlobs) -> Self {
        match &written[..] {
            [only] => Self::One(only.clone()),
            _ => Self::Several(written),
        }
    }
}

impl PartialEq for MethodGlobs {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl Eq for MethodGlobs {}

impl MethodGlobs {
    /// Whether they name it.
    pub fn matches(&self, method: &Method) -> bool {
        self.patterns.accepts([&*format!("{}.{}", method.class, method.name)])
    }
}

/// A method to which some read is attached.
pub struct Attached {
    /// Each read's plugin, and the key of its globs.
    reads: Vec<(usize, u64)>,
    /// `None` without its class file.
    slots: Option<SlotTable>,
    /// The table's names, in the order of their keys.
    names: Vec<(u64, u16, Range<u32>)>,
}

impl Attached {
    /// For these reads, each with its plugin.
    pub fn new(
        reads: &[(usize, &MethodGlobs)],
        method: &Method,
        class_file: Option<&[u8]>,
    ) -> Self {
        let slots = class_file.and_then(|it| SlotTable::of(it, &method.name, &method.descriptor));
        let names = slots.iter().flat_map(|table| &table.names);
        let mut names = Vec::from_iter(
            names.map(|(name, slot, scope)| (FieldName::new(name).key, *slot, scope.clone())),
        );
        names.sort_by_key(|it| it.0);
        let reads = reads.iter().map(|(guest, globs)| (*guest, globs.key)).collect();
        Self { reads, names, slots }
    }

    /// The variable whose name has this key.
    #[inline]
    pub(crate) fn variable(&self, key: u64, bci: i32) -> Option<Held> {
        let bci = u16::try_from(bci).ok()?;
        let from = self.names.get(self.names.partition_point(|it| it.0 < key)..)?;
        let mut named = from.iter().take_while(|it| it.0 == key);
        self.held(named.find(|it| it.2.contains(&bci.into()))?.1, bci.into())
    }

    #[inline]
    pub(crate) fn held(&self, slot: u16, bci: i32) -> Option<Held> {
        self.slots.as_ref()?.held(bci.try_into().ok()?, slot)
    }

    /// The slots that hold references.
    pub(crate) fn references(&self, bci: i32) -> impl Iterator<Item = u16> {
        let all = self.slots.iter().flat_map(move |table| table.all_held(bci.max(0) as u16));
        all.filter(|it| it.kind == Kind::Reference).map(|it| it.slot)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.slots.iter().flat_map(|table| &table.names).map(|(name, ..)| name.as_str())
    }
}

type Chunk = Box<[OnceLock<Option<Box<Attached>>>]>;

/// Which methods of one table have reads. Looking one up neither allocates nor locks.
pub struct Attachments {
    chunks: Box<[OnceLock<Chunk>]>,
    waits: AtomicU32,
}

impl Default for Attachments {
    fn default() -> Self {
        let chunks = (0..MAX_METHODS / CHUNK).map(|_| OnceLock::new()).collect();
        Self { chunks, waits: AtomicU32::new(WAITS) }
    }
}

impl Attachments {
    /// `None` until it has been [set](Self::set).
    #[inline]
    pub fn get(&self, MethodId(id): MethodId) -> Option<Option<&Attached>> {
        let chunk = self.chunks.get(id as usize / CHUNK)?.get()?;
        chunk.get(id as usize % CHUNK)?.get().map(Option::as_deref)
    }

    /// Says what a method has.
    pub fn set(&self, MethodId(id): MethodId, attached: Option<Attached>) -> Option<()> {
        attached.as_ref().inspect(|_| self.waits.store(WAITS, Relaxed));
        let new = || (0..CHUNK).map(|_| OnceLock::new()).collect();
        let chunk = self.chunks.get(id as usize / CHUNK)?.get_or_init(new);
        chunk.get(id as usize % CHUNK)?.set(attached.map(Box::new)).ok()
    }

    /// Whether a sample should wait until its new methods have been looked at. Most programs keep meeting new
    /// methods long after the last that has a read. If one has after all, its sample is unresolved.
    pub fn is_worth_a_wait(&self, frames: &[HostFrame]) -> bool {
        frames.iter().any(|frame| self.get(frame.method()).is_none())
            && self.waits.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }

    /// The method of a frame, if a plugin has this read attached to it.
    #[inline]
    pub(crate) fn of(
        &self,
        frame: HostFrame,
        guest: usize,
        globs: &MethodGlobs,
    ) -> Option<&Attached> {
        self.get(frame.method())?.filter(|it| it.reads.contains(&(guest, globs.key)))
    }

    /// How many of these frames are known to have a read.
    #[inline]
    pub fn count(&self, frames: &[HostFrame]) -> usize {
        frames.iter().filter(|frame| self.get(frame.method()).flatten().is_some()).count()
    }

    /// The places of those that have this read of a plugin's.
    pub fn places(
        &self,
        frames: &[HostFrame],
        guest: usize,
        globs: &MethodGlobs,
    ) -> impl Iterator<Item = usize> {
        frames
            .iter()
            .enumerate()
            .filter(move |(_, it)| self.of(**it, guest, globs).is_some())
            .map(|(at, _)| at)
    }
}

/// Names a variable of a method.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// By its name's key.
    Named(&'a Attached, u64),
    /// The slot with this number, while the method may still read it.
    Live(&'a Attached, u16),
}

impl Wanted<'_> {
    /// Where it is, in a frame that is described at this bytecode index.
    #[inline]
    pub fn at(self, bci: i32) -> Option<Held> {
        match self {
            Self::Named(method, key) => method.variable(key, bci),
            Self::Live(method, slot) => method.held(slot, bci).filter(|it| it.is_live),
        }
    }
}

/// The slots of one frame.
pub trait FrameSlots<O> {
    /// Missing unless it is certain.
    fn get(&self, wanted: Wanted<'_>) -> Value<O>;
    /// Whether the frame is being built, or will be gone at the thread's next safepoint.
    fn is_passing(&self) -> bool {
        false
    }
    /// Gives every object, where the JVM itself tells them from other values. Says whether it has.
    fn each_object(&self, _visit: &mut dyn FnMut(O)) -> bool {
        false
    }
}

/// Those of one frame, by name.
pub(crate) struct Variables<'b, O> {
    pub(crate) method: &'b Attached,
    pub(crate) slots: &'b dyn FrameSlots<O>,
    /// The first that have been read, with their keys. Most of a read's paths start at the same few.
    known: [OnceCell<(u64, Value<O>)>; 3],
}

impl<'b, O: Clone> Variables<'b, O> {
    #[inline]
    pub(crate) fn new(method: &'b Attached, slots: &'b dyn FrameSlots<O>) -> Self {
        Self { method, slots, known: Default::default() }
    }

    #[inline]
    pub(crate) fn get(&self, key: u64) -> Value<O> {
        let read = || self.slots.get(Wanted::Named(self.method, key));
        let mut known = self.known.iter().map(|cell| cell.get_or_init(|| (key, read())));
        known.find(|it| it.0 == key).map_or_else(read, |it| it.1.clone())
    }
}

/// Takes a frame's place and its slots, and gives the place of the next frame that is wanted.
pub type FrameVisitor<'a, O> = &'a mut dyn FnMut(usize, &dyn FrameSlots<O>) -> Option<usize>;

/// The slots of a stack's frames.
pub trait StackSlots<O> {
    /// Visits the frame at the place `first`, and those that the visitor asks for, as far as they can be read.
    fn visit(&self, first: usize, visitor: FrameVisitor<'_, O>);
}

/// The frames of a capture, and which of them have reads.
#[derive(Clone, Copy)]
pub struct AttachedFrames<'a> {
    /// The whole walk, innermost first.
    pub frames: &'a [HostFrame],
    /// How many at the top are no part of the capture.
    pub skipped: usize,
    /// For their table of methods.
    pub attachments: &'a Attachments,
}

/// The same with their slots, unless those cannot be read.
pub type Stack<'a, O> = (AttachedFrames<'a>, Option<&'a dyn StackSlots<O>>);

/// The value of a variable that is no reference. A narrow one is in the low bits.
#[inline]
pub fn primitive<O>(kind: Kind, bits: i64) -> Value<O> {
    match kind {
        Kind::Reference => Value::Missing,
        Kind::Long => Value::Int(bits),
        Kind::Float => Value::Float(f32::from_bits(bits as u32).into()),
        Kind::Double => Value::Float(f64::from_bits(bits.cast_unsigned())),
        _ => Value::Int((bits as i32).into()),
    }
}
