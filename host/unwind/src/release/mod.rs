//! All that depends on the JDK's release, and the offsets that a JVM exports in its `VMStructs`.

mod code_blob;
mod interpreter;
pub mod metaspace;
mod method;
mod oops;
mod thread;
mod tlab;
mod unmet;

pub(crate) use code_blob::{CodeBlobLayout, CodeHeap};
pub(crate) use interpreter::Codelet;
pub use method::{MethodLayout, is_safe_method_id};
pub use oops::{Encoding, References};
pub(crate) use thread::{DISARMED, ThreadLayout};
pub use tlab::TlabLayout;
pub use unmet::check_unmet;

use crate::arch::Processor;
use crate::memory::Memory;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::{Ordering, fence};

/// The releases that the walker has been tested on. See [`check_unmet`] for the others.
const KNOWN_RELEASES: [u32; 6] = [11, 17, 21, 25, 26, 27];

/// A feature release, such as 21.
#[derive(Clone, Copy)]
pub struct Release(pub u32);

impl Release {
    /// Whether the walker has been tested on it.
    pub fn is_known(self) -> bool {
        KNOWN_RELEASES.contains(&self.0)
    }

    /// Whether JVMTI can sample allocations.
    pub fn samples_allocations(self) -> bool {
        self.0 >= 11
    }

    /// Whether that sampling counts the part of a TLAB that a collection has left unused.
    pub fn samples_unused_tlab(self) -> bool {
        self.0 < 25
    }

    /// Whether it has `LiveStackFrame`.
    pub fn has_live_stack_frames(self) -> bool {
        self.0 >= 9
    }

    /// Whether it discards all compiled code when an agent that came late first retransforms a class.
    pub fn deoptimises_all_for_late_agent(self) -> bool {
        self.0 < 21
    }

    /// Whether it has virtual threads, if only as a preview.
    pub fn has_virtual_threads(self) -> bool {
        self.0 >= 19
    }

    /// Whether it has `ThreadSnapshot`, which alone knows a virtual thread's monitors.
    pub fn has_thread_snapshots(self) -> bool {
        self.0 >= 25
    }

    /// A class of the JDK, a method of it that is `@Hidden`, and one that is not.
    pub fn hidden_method_example(self) -> (&'static CStr, &'static str, &'static str) {
        match self.0 {
            // 8 and 11 heed the annotation only in this package.
            ..15 => (c"java/lang/invoke/MethodHandleImpl", "guardWithCatch", "makeGuardWithCatch"),
            15..21 => (c"java/security/AccessController", "executePrivileged", "checkPermission"),
            21.. => (c"java/lang/Thread", "runWith", "getName"),
        }
    }

    /// Whether the frames of its virtual threads can be walked.
    pub fn has_continuations(self) -> bool {
        self.0 >= 21
    }

    /// Whether a virtual thread can run or wait for other code than the JDK's own as it mounts or unmounts:
    /// the printing of `jdk.tracePinnedThreads`, a Java agent's transformer, or a channel's closing.
    pub fn runs_code_in_transitions(self) -> bool {
        matches!(self.0, 19..24)
    }

    /// Whether a `SoftReference` whose time of last use lies ahead counts as new. Later, it counts as very old.
    pub fn keeps_references_dated_ahead(self) -> bool {
        self.0 < 27
    }

    /// How many flags a `jfieldID` has below its field's offset.
    pub fn field_id_flags(self) -> u32 {
        if self.0 < 28 { 2 } else { 3 }
    }

    /// Later, a `jmethodID` is a number that JVMTI looks up.
    pub fn method_ids_are_pointers(self) -> bool {
        self.0 < 26
    }
}

/// The JVM's `VMStructs`. It gives a field's offset or a static field's address by `Type::field`, a size
/// by `Type`, and a constant by its name. The error is the name.
pub type Exports<'a> = &'a dyn Fn(&'static str) -> Result<usize, &'static str>;

/// Reads fields by name. The error is the name.
struct Fields<'a, M>(Exports<'a>, &'a M);

impl<M: Memory> Fields<'_, M> {
    /// `base` is 0 for a static field.
    fn word(&self, base: usize, name: &'static str) -> Result<usize, &'static str> {
        self.1.field(base, self.0(name)?).map_err(|_| name)
    }

    fn int(&self, base: usize, name: &'static str) -> Result<usize, &'static str> {
        self.1.field::<u32>(base, self.0(name)?).map(|int| int as usize).map_err(|_| name)
    }
}

/// Where things are in one JVM. Offsets are in bytes.
#[derive(Clone)]
pub struct Layout {
    /// Of a `JavaThread`.
    pub thread: ThreadLayout,
    /// Of a `Method` and its `ConstMethod`.
    pub method: MethodLayout,
    pub(crate) blob: CodeBlobLayout,
    pub(crate) heaps: Vec<CodeHeap>,
    /// From the first of those to the last.
    pub(crate) code: Range<usize>,
    /// Covers the addresses of all code, and none of the bits that sign a return address.
    address_mask: usize,
    pub(crate) interpreter: Range<usize>,
    /// The return address of an entry frame, by which the JVM or JNI calls Java.
    pub(crate) call_stub_return: usize,
    /// Since 21, an interpreter frame has the distance to its locals, and not their address.
    pub(crate) has_relative_locals: bool,
    /// In order of address. This and the rest are set by [`for_async_walks`](Self::for_async_walks).
    codelets: Vec<(Range<usize>, Codelet)>,
    /// The `Method` at which a virtual thread's stack ends, or 0.
    pub(crate) continuation_entry: usize,
    /// The addresses of the heap's count of collections, and of its flag for one under way.
    collections: Option<(usize, usize)>,
}

impl Layout {
    /// The error says what this JVM lacks.
    pub fn find(vm: Exports<'_>, memory: &impl Memory, release: Release) -> Result<Self, String> {
        if release.0 < KNOWN_RELEASES[0] {
            return Err(format!(
                "it needs JDK {} or later, and this is {}",
                KNOWN_RELEASES[0], release.0
            ));
        }
        let fields = Fields(vm, memory);
        let collections = || {
            let heap = fields.word(0, "Universe::_collectedHeap")?;
            let count = vm("CollectedHeap::_total_collections")?;
            let is_active =
                vm("CollectedHeap::_is_gc_active").or(vm("CollectedHeap::_is_stw_gc_active"))?;
            Ok::<_, &str>((heap.wrapping_add(count), heap.wrapping_add(is_active)))
        };
        let read = || {
            let heaps = CodeHeap::read_all(&fields)?;
            let bounds = || heaps.iter().flat_map(|it| [it.addresses.start, it.addresses.end]);
            let code = bounds().min().unwrap_or(0)..bounds().max().unwrap_or(0);
            let highest = code.end.max(vm("CodeCache::_heaps")?);
            Ok(Self {
                address_mask: usize::MAX >> (highest | 1).leading_zeros(),
                thread: ThreadLayout::read(vm, release)?,
                method: MethodLayout::read(vm, release)?,
                blob: CodeBlobLayout::read(vm, release)?,
                code,
                heaps,
                interpreter: interpreter::addresses(&fields)?,
                call_stub_return: fields.word(0, "StubRoutines::_call_stub_return_address")?,
                has_relative_locals: release.0 >= 21,
                codelets: Vec::new(),
                continuation_entry: 0,
                collections: collections().ok(),
            })
        };
        read().map_err(unusable)
    }

    /// Adds what takes longer to find, and only walks of other or interrupted threads need.
    /// `continuation_entry` is the `Method` of `Continuation.enterSpecial`, or 0.
    pub fn for_async_walks(
        &self,
        vm: Exports<'_>,
        memory: &impl Memory,
        continuation_entry: usize,
    ) -> Result<Self, String> {
        let fields = Fields(vm, memory);
        let codelets = interpreter::codelets(&fields).map_err(unusable)?;
        Ok(Self { codelets, continuation_entry, ..self.clone() })
    }

    /// Changes whenever a collection starts; `None` during one.
    #[inline]
    pub fn collections(&self, memory: &impl Memory) -> Option<u32> {
        let (count, is_active) = self.collections?;
        // The heap is read between two calls. A collection sets the flag first, and then raises the count.
        fence(Ordering::Acquire);
        let count = memory.read(count).ok()?;
        fence(Ordering::Acquire);
        let is_active = memory.read::<u8>(is_active);
        fence(Ordering::Acquire);
        (is_active == Ok(0)).then_some(count)
    }

    /// A return address without its signature.
    #[inline(always)]
    pub(crate) fn unsigned<M: Memory>(&self, pc: usize) -> usize {
        if M::PROCESSOR == Processor::Aarch64 { pc & self.address_mask } else { pc }
    }

    /// Where one of the interpreter's entries has built its frame.
    pub(crate) fn first_framed_pc(&self) -> Option<usize> {
        self.codelets.iter().find_map(|(addresses, codelet)| match codelet {
            Codelet::Entry { framed_from, .. } => {
                Some(*framed_from).filter(|it| *it < addresses.end)
            }
            _ => None,
        })
    }

    pub(crate) fn codelet_at(&self, pc: usize) -> Option<Codelet> {
        let place = self.codelets.partition_point(|(addresses, _)| addresses.end <= pc);
        let (addresses, codelet) = self.codelets.get(place)?;
        addresses.contains(&pc).then_some(*codelet)
    }
}

fn unusable(name: &str) -> String {
    format!("this JVM has no usable {name}")
}

/// Where a `StackChunk`'s frames end, in words. `field` reads its integer fields.
pub(crate) fn chunk_bottom(field: impl Fn(&str) -> Option<i64>) -> Option<i64> {
    // Early updates of 21 keep the size of the bottom frame's arguments instead.
    field("bottom").or_else(|| field("size")?.checked_sub(field("argsize")?))
}
