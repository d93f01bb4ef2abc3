//! The roles that plugins give to methods, and the table that remembers them.

use crate::needs::StateNeeds;
use crate::pairing::Answers;
use crate::repeats::RepeatedStacks;
use stackglot_model::{Code, Frame, Function, HostFrame, MAX_METHODS, Method, MethodId};
use stackglot_plan::Attachments;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

const CHUNK: usize = 256;

// A method's tag: as much of its entry as most loops over frames need.
const UNKNOWN: u8 = 0;
const OTHER: u8 = 1;
const NEEDS_MORE: u8 = 2;
/// The JVM hides it, and no plugin has taken it.
const OMITTED: u8 = 3;
/// Plus the guest that hides it.
const HIDDEN: u8 = 4;
/// A capture has had the method, and no plugin has been asked yet.
const CAPTURED: u8 = u8::MAX;

/// Classes whose frames only pass a call on.
const REFLECTION: [&str; 4] = [
    "java.lang.invoke.",
    "jdk.internal.reflect.",
    "java.lang.reflect.Method",
    "java.lang.reflect.Constructor",
];

/// What a method means, whatever the stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// Leave it.
    Keep,
    /// Plumbing.
    Hide,
    /// Always one guest function.
    Rename(Renamed),
    /// Only `transform` can tell.
    NeedsMore,
}

/// A method that is always one guest function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Renamed {
    /// That function.
    pub function: Arc<Function>,
    /// Where the file and line come from.
    pub location: Location,
    /// Methods, as `CLASS.NAME`. The frame is hidden when it has directly called one of them.
    pub forwards_to: Vec<String>,
}

/// Where a renamed frame's file and line come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// The function's file and the JVM's line.
    Host,
    /// The nearest calling frame of the same plugin.
    Caller,
    /// The function's file and no line.
    NoLine,
}

impl Renamed {
    /// Its frame, given the JVM's line and the nearest calling frame of the same plugin.
    #[inline]
    pub(crate) fn frame(
        &self,
        host_line: impl FnOnce() -> Option<u32>,
        caller: Option<&Frame>,
    ) -> Frame {
        let (function, line) = match (self.location, caller) {
            (Location::Host, _) => (self.function.clone(), host_line()),
            (Location::Caller, Some(caller)) => {
                let file = caller.function.file.clone();
                (Arc::new(Function { file, ..(*self.function).clone() }), caller.line)
            }
            _ => (self.function.clone(), None),
        };
        Frame { function, line, unresolved: false }
    }
}

/// What is remembered of one method.
pub(crate) struct Entry {
    /// The method under its JVM name.
    pub(crate) host: Arc<Function>,
    /// The same, less any part of its name that changes from run to run.
    pub(crate) stable: Arc<Function>,
    /// The JVM leaves it out of its own traces.
    pub(crate) is_hidden: bool,
    pub(crate) is_reflection: bool,
    /// It is a dynamic proxy's.
    pub(crate) is_proxy: bool,
    /// The guest that has given it a role other than `Keep`.
    pub(crate) guest: Option<usize>,
    pub(crate) role: Role,
    /// That guest's `owners` are of use on a stack that has it.
    pub(crate) needs_owners: bool,
    /// An [[ignore]] table for throwables of any class names it.
    pub(crate) is_internal: bool,
    /// An owner failed to give it a role.
    pub(crate) failed: bool,
}

impl Entry {
    /// For a method that no plugin has taken.
    pub(crate) fn new(method: &Method, code: Code) -> Self {
        let host = Arc::new(Function { code, ..Arc::unwrap_or_clone(method.function()) });
        let renamed = |name: String| Arc::new(Function { name: name.into(), ..(*host).clone() });
        Self {
            stable: method.stable_name().map_or_else(|| host.clone(), renamed),
            host,
            is_hidden: method.hidden,
            is_reflection: REFLECTION.iter().any(|prefix| method.class.starts_with(prefix)),
            is_proxy: method.superclass.as_deref() == Some("java.lang.reflect.Proxy"),
            guest: None,
            role: Role::Keep,
            needs_owners: false,
            is_internal: false,
            failed: false,
        }
    }
}

type Chunk = Box<[OnceLock<Entry>]>;

/// The roles of the methods of one method table. Reading a role neither allocates nor locks.
// Apart from its reference count, which the worker keeps changing.
#[repr(align(128))]
pub struct RoleTable {
    /// The method table's serial.
    pub(crate) table: u64,
    chunks: Box<[OnceLock<Chunk>]>,
    tags: Box<[[AtomicU8; CHUNK]]>,
    /// The complement of each method's [`StateNeeds`], so that one which is not known needs everything.
    unneeded: Box<[AtomicU16]>,
    /// For sites: a hash, with one more than the `Code` in its low bits. It needs no plugin call.
    identities: OnceLock<Box<[AtomicU64]>>,
    /// For `own_trace`: one more than the guest that was last asked about, above its answer.
    discarded: OnceLock<Box<[AtomicU8]>>,
    /// Which methods have reads, if any plan has such.
    pub attachments: Option<Attachments>,
    pub(crate) answers: Answers,
    pub(crate) repeats: RepeatedStacks,
}

impl RoleTable {
    pub(crate) fn new(table: u64, has_frame_reads: bool) -> Self {
        Self {
            table,
            chunks: (0..MAX_METHODS / CHUNK).map(|_| OnceLock::new()).collect(),
            tags: (0..MAX_METHODS / CHUNK).map(|_| [const { AtomicU8::new(UNKNOWN) }; _]).collect(),
            unneeded: bytemuck::zeroed_slice_box(MAX_METHODS),
            identities: OnceLock::new(),
            discarded: OnceLock::new(),
            attachments: has_frame_reads.then(Attachments::default),
            answers: Answers::default(),
            repeats: RepeatedStacks::default(),
        }
    }

    /// Says whether a guest's runtime discards a method's frames, and remembers what `find` has said.
    #[inline]
    pub fn discarding(
        &self,
        guest: usize,
        find: impl Fn(MethodId) -> bool,
    ) -> impl Fn(MethodId) -> bool {
        #[cold]
        fn ask(known: &AtomicU8, guest: usize, find: &dyn Fn() -> bool) -> usize {
            let answer = (guest + 1) << 1 | usize::from(find());
            known.store(answer.try_into().unwrap_or(0), Ordering::Relaxed);
            answer
        }
        let all = self.discarded.get_or_init(|| bytemuck::zeroed_slice_box(MAX_METHODS));
        move |method| {
            let known = &all[method.0 as usize % MAX_METHODS];
            let mut answer = usize::from(known.load(Ordering::Relaxed));
            if answer >> 1 != guest + 1 {
                answer = ask(known, guest, &|| find(method));
            }
            answer & 1 == 1
        }
    }

    #[inline]
    pub(crate) fn identity(
        &self,
        method: MethodId,
        find: impl FnOnce() -> Option<(u64, Code)>,
    ) -> Option<(u64, Code)> {
        let all = self.identities.get_or_init(|| bytemuck::zeroed_slice_box(MAX_METHODS));
        let known = all.get(method.0 as usize)?;
        let mut word = known.load(Ordering::Relaxed);
        if word == 0 {
            word = find().map(|(hash, code)| hash << 2 | (code as u64 + 1))?;
            known.store(word, Ordering::Relaxed);
        }
        Some((word, [Code::App, Code::Dependency, Code::Platform][(word & 3) as usize - 1]))
    }

    #[inline]
    pub(crate) fn get(&self, method: MethodId) -> Option<&Entry> {
        let index = method.0 as usize;
        self.chunks.get(index / CHUNK)?.get()?[index % CHUNK].get()
    }

    pub(crate) fn set(&self, method: MethodId, entry: Entry) {
        let index = method.0 as usize % MAX_METHODS;
        let chunk = self.chunks[index / CHUNK]
            .get_or_init(|| (0..CHUNK).map(|_| OnceLock::new()).collect());
        let entry = chunk[index % CHUNK].get_or_init(|| entry);
        let tag = match (&entry.role, entry.guest) {
            (Role::NeedsMore, _) => NEEDS_MORE,
            (Role::Hide, Some(guest @ ..=250)) => HIDDEN + guest as u8,
            (_, None) if entry.is_hidden && !entry.failed => OMITTED,
            _ => OTHER,
        };
        self.tags.as_flattened()[index].store(tag, Ordering::Release);
        self.unneeded[index].store(!StateNeeds::of(entry).0, Ordering::Release);
    }

    #[inline]
    fn tag(&self, method: MethodId) -> u8 {
        self.tags.as_flattened()[method.0 as usize % MAX_METHODS].load(Ordering::Acquire)
    }

    /// Whether showing a frame of the method may take a plugin call.
    #[inline]
    pub(crate) fn is_unsettled(&self, method: MethodId) -> bool {
        matches!(self.tag(method), UNKNOWN | CAPTURED | NEEDS_MORE)
    }

    /// The guest whose `transform` a method's frames go to.
    #[inline]
    pub(crate) fn needs_more(&self, method: MethodId) -> Option<usize> {
        (self.tag(method) == NEEDS_MORE).then(|| self.get(method)?.guest)?
    }

    #[inline]
    pub(crate) fn is_omitted(&self, method: MethodId) -> bool {
        self.tag(method) == OMITTED
    }

    /// The guest that hides a method as its runtime's.
    #[inline]
    pub fn hidden_by(&self, method: MethodId) -> Option<usize> {
        let tag = self.tag(method);
        (HIDDEN..CAPTURED).contains(&tag).then(|| usize::from(tag - HIDDEN))
    }

    /// True once for a method, unless its role is known before.
    #[inline]
    pub(crate) fn is_first_capture(&self, method: MethodId) -> bool {
        let (tag, order) =
            (&self.tags.as_flattened()[method.0 as usize % MAX_METHODS], Ordering::Relaxed);
        tag.load(order) == UNKNOWN && tag.compare_exchange(UNKNOWN, CAPTURED, order, order).is_ok()
    }

    /// Whether showing these frames may take a plugin call: this guest's, or anyone's.
    pub fn may_call(&self, frames: &[HostFrame], guest: Option<usize>) -> bool {
        frames.iter().map(|frame| frame.method()).any(|method| {
            self.is_unsettled(method)
                && (guest.is_none() || self.get(method).is_none_or(|entry| entry.guest == guest))
        })
    }

    /// What a stack with these frames may need of its guests' state.
    #[inline]
    pub fn needs(&self, frames: &[HostFrame]) -> StateNeeds {
        let all: Option<&[_; MAX_METHODS]> = self.unneeded.first_chunk();
        let of = |frame: &HostFrame| {
            all.map_or(0, |all| {
                all[frame.method().0 as usize % MAX_METHODS].load(Ordering::Acquire)
            })
        };
        StateNeeds(!frames.iter().fold(u16::MAX, |unneeded, frame| unneeded & of(frame)))
    }
}
