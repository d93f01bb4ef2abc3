//! Walks from outside a native method: in a signal handler, or on another thread's stack.
//!
//! Nothing here trusts an address, calls the JVM, locks, or allocates while its buffers have room. A walk
//! counts only if every return address is one that the JVM has recorded, down to the thread's entry.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

mod calls;
mod interrupted;
mod layout;
mod slots;
mod stopped;
mod trail;
mod x86;

pub use interrupted::Registers;
pub(super) use layout::Outside;
pub(crate) use slots::{FrameWords, RawSlot};
pub use stopped::StackTop;
pub use trail::{FrameBuffer, MAX_FRAMES, SPARE_FRAMES, UnresolvedMethod};

use super::layout::Layout;
use super::{MethodCache, Native, Walker, warn_of_fallback};
use crate::chunks::{self, Chunks};
use crate::jni::{Env, Object};
use crate::jvmti::LiveMethod;
use crate::memory::{Memory, SafeFetch, Word};
use crate::raw_heap::{Address, Encoding, RawClasses};
use stackglot_model::WalkEnd;
use stackglot_model::{HostFrame, MethodId, Moment};
use std::sync::Arc;
use trail::Reader;

/// HotSpot's `JavaThreadState`.
const IN_VM: u32 = 6;
const IN_JAVA: u32 = 8;
/// A thread's poll word while the JVM wants nothing of it. The low bit is set when it does.
const DISARMED: usize = !1;

/// The walker, with one table of names.
#[derive(Clone)]
pub struct AsyncWalker {
    walker: &'static Walker,
    layout: &'static Layout,
    outside: &'static Outside,
    memory: SafeFetch,
    /// The table of the methods that it walks.
    pub names: Arc<MethodCache>,
}

/// HotSpot's own `JavaThread`, which may have been freed.
#[derive(Clone, Copy)]
pub struct VmThread {
    address: usize,
    outside: &'static Outside,
    memory: SafeFetch,
}

impl Walker {
    /// `None` if only JVMTI can walk this JVM's threads, as before the self-check has passed.
    pub fn async_walker(&'static self, env: Env<'_>) -> Option<AsyncWalker> {
        let Native { layout, memory } =
            self.proven().filter(|_| self.self_check.covers_compiled_code())?;
        if self.outside.get().is_none() {
            let found = Outside::find(self.jvm, env, layout, *memory);
            let fault = found.as_ref().err().copied();
            if let (Ok(()), Some(name)) = (self.outside.set(found.ok()), fault) {
                warn_of_fallback(self.jvm, &format!("this JVM has no usable {name}"));
            }
        }
        Some(AsyncWalker {
            walker: self,
            layout,
            outside: self.outside.get()?.as_ref()?,
            memory: *memory,
            names: self.names().clone(),
        })
    }

    /// The same as [`AsyncWalker::thread`], once there has been a sight. A signal handler may call this.
    pub fn vm_thread(&'static self, address: usize) -> Option<VmThread> {
        let (outside, memory) = (self.outside.get()?.as_ref()?, self.native.as_ref()?.memory);
        Some(VmThread { address, outside, memory })
    }
}

impl AsyncWalker {
    /// Whether the walker has since been found to disagree with JVMTI.
    pub fn is_discredited(&self) -> bool {
        self.walker.self_check.has_failed()
    }

    /// Whether new walks still use its table.
    pub fn is_current(&self) -> bool {
        Arc::ptr_eq(&self.names, &self.walker.names())
    }

    /// How references are encoded, if the heap can be read by address.
    pub(crate) fn encoding(&self) -> Option<Encoding> {
        self.outside.encoding
    }

    /// An empty table of classes for reading it so.
    pub fn raw_classes(&self) -> Option<RawClasses> {
        Some(RawClasses::new(self.encoding()?, self.memory))
    }

    /// The thread with this `JavaThread`.
    pub fn thread(&self, address: usize) -> VmThread {
        VmThread { address, outside: self.outside, memory: self.memory }
    }

    /// Adds the frames that a virtual thread has on the heap, and shows `note` the words that they were in.
    pub fn walk_chunks<H: Chunks>(
        &self,
        heap: &H,
        thread: &H::Object,
        trail: &mut FrameBuffer<'_>,
        mut note: impl FnMut(&[usize]),
    ) -> WalkEnd {
        let walked = chunks::each(heap, thread, |words| {
            note(words.copy);
            let reader = &mut Reader::new(self, &self.memory, trail);
            super::frames::visit_chunk(&self.memory, self.layout, words.frames, reader)
        });
        match walked {
            Ok(()) if trail.has_room() => WalkEnd::Continuation,
            Ok(()) => WalkEnd::Limit,
            Err(WalkEnd::ReturnBarrier) => WalkEnd::ReturnBarrier,
            Err(_) => WalkEnd::Fault,
        }
    }

    /// Gives the strangers among `frames` their ids, and says how many frames from the top have one.
    /// With no `moment`, the frames are still on their stack.
    pub fn introduce(
        &self,
        env: Env<'_>,
        frames: &mut [HostFrame],
        strangers: &[UnresolvedMethod],
        moment: Option<Moment>,
    ) -> usize {
        let jvm = self.walker.jvm;
        for stranger in strangers {
            let class = jvm.class_index.find(jvm, env, stranger.class, moment);
            let place = stranger.frame as usize;
            let id = class.and_then(|class| self.resolve(env, class.get(), stranger));
            let Some((id, frame)) = id.zip(frames.get_mut(place)) else { return place };
            *frame = HostFrame::new(id, frame.bci());
        }
        frames.len()
    }

    /// Names a method of this class, which has been alive since the walk that met it.
    fn resolve(
        &self,
        env: Env<'_>,
        class: Object<'_>,
        stranger: &UnresolvedMethod,
    ) -> Option<MethodId> {
        let (jvm, memory) = (self.walker.jvm, &self.memory);
        // If the thread has moved on, an array's class can have taken the address.
        jvm.jvmti.has_class_file(class).then_some(())?;
        let (layout, home) = (&self.layout.method, (stranger.class, stranger.number));
        let find = || layout.id_in(memory, home).ok().filter(|id| layout.is_id(memory, *id));
        let id = find().or_else(|| {
            jvm.jvmti.make_method_ids(class);
            find()
        })?;
        // SAFETY: it is the id of a method of `class`, to which the caller has a reference.
        self.walker.name(env, &self.names, unsafe { LiveMethod::new(id) })
    }

    /// Changes whenever a collection starts; `None` during one.
    pub(crate) fn collections(&self) -> Option<u32> {
        let (memory, (count, is_active)) = (self.memory, self.outside.collections?);
        let count = memory.read(count).ok()?;
        (memory.read::<u8>(is_active) == Ok(0)).then_some(count)
    }
}

impl VmThread {
    fn field<T: Word>(self, offset: usize) -> Option<T> {
        self.memory.field(self.address, offset).ok()
    }

    fn state(self) -> Option<u32> {
        self.field(self.outside.thread_state)
    }

    fn poll_word(self) -> Option<usize> {
        self.field(self.outside.poll_word?)
    }

    /// The kernel's id of the thread.
    pub fn kernel_id(self) -> Option<i32> {
        self.memory.field(self.field(self.outside.os_thread)?, self.outside.kernel_id).ok()
    }

    /// Whether its state is `_thread_in_Java`.
    pub fn is_in_java(self) -> bool {
        self.state() == Some(IN_JAVA)
    }

    /// Whether its state is `_thread_in_vm`.
    pub fn is_in_vm(self) -> bool {
        self.state() == Some(IN_VM)
    }

    /// Whether a safepoint or a handshake may be waiting for this thread.
    pub fn is_awaited(self) -> bool {
        matches!(self.state(), Some(IN_JAVA | IN_VM))
            && self.poll_word().is_none_or(|word| word & 1 == 1)
    }

    /// Its `Thread`, if no collection can begin before this thread goes on.
    pub fn still_object(self) -> Option<Address> {
        // A thread says that it is in the VM just before it finds that a safepoint is under way.
        let state = self.state()?;
        (state == IN_JAVA || (state == IN_VM && self.poll_word() == Some(DISARMED)))
            .then_some(())?;
        let handle @ 1.. = self.field::<usize>(self.outside.thread_object)? else { return None };
        self.memory.read(handle).ok().filter(|object| *object != 0).map(Address)
    }
}
