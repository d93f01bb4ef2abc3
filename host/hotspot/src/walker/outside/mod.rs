//! Walks from outside a native method: in a signal handler, or on another thread's stack.
//!
//! Nothing here trusts an address, calls the JVM, locks, or allocates while its buffers have room. A walk
//! counts only if every return address is one that the JVM has recorded, down to the thread's entry.

mod calls;
mod interrupted;
mod layout;
mod slots;
mod stopped;
mod trail;
mod x86;

pub(crate) use interrupted::Registers;
pub(super) use layout::Outside;
pub(crate) use slots::{FrameWords, RawSlot};
pub(crate) use stopped::{Stopped, Whereabouts};
pub(crate) use trail::{Ending, MAX_FRAMES, SPARE_FRAMES, Stranger, Trail};

use super::layout::Layout;
use super::memory::{Copying, Direct, Memory, Probed, Stuck};
use super::{Names, Walker, warn_of_fallback};
use crate::chunks::{self, Chunks};
use crate::jni::{Env, Object};
use crate::jvmti::LiveMethod;
use crate::raw_heap::{Address, Encoding};
use stackglot_stack::MethodId;
use std::ops::Range;
use std::sync::Arc;
use trail::Reader;

/// HotSpot's `JavaThreadState`.
const IN_VM: u32 = 6;
const IN_JAVA: u32 = 8;
/// A thread's poll word while the JVM wants nothing of it. The low bit is set when it does.
const DISARMED: usize = !1;

/// The walker, with one table of names.
#[derive(Clone)]
pub(crate) struct Sight {
    walker: &'static Walker,
    layout: &'static Layout,
    outside: &'static Outside,
    pub(crate) names: Arc<Names>,
}

/// The `JavaThread` of the current thread, which therefore stays alive.
#[derive(Clone, Copy)]
pub(crate) struct OwnThread(usize, &'static Outside);

impl Walker {
    /// `None` if only JVMTI can walk this JVM's threads.
    pub(crate) fn sight(&'static self, env: Env<'_>) -> Option<Sight> {
        let layout = self.layout.as_ref().filter(|_| !self.proof.has_failed())?;
        if self.outside.get().is_none() {
            let found = Outside::find(self.jvm, env, layout);
            let fault = found.as_ref().err().copied();
            if let (Ok(()), Some(name)) = (self.outside.set(found.ok()), fault) {
                warn_of_fallback(self.jvm, &format!("this JVM has no usable {name}"));
            }
        }
        Some(Sight {
            walker: self,
            layout,
            outside: self.outside.get()?.as_ref()?,
            names: self.names().clone(),
        })
    }
}

impl Sight {
    /// Whether the walker has since been found to disagree with JVMTI.
    pub(crate) fn is_discredited(&self) -> bool {
        self.walker.proof.has_failed()
    }

    /// Whether new walks still use its table.
    pub(crate) fn is_current(&self) -> bool {
        Arc::ptr_eq(&self.names, &self.walker.names())
    }

    /// How references are encoded, if the heap can be read with plain loads.
    pub(crate) fn encoding(&self) -> Option<Encoding> {
        self.outside.encoding
    }

    /// # Safety
    /// `address` is the `JavaThread` of the current thread.
    pub(crate) unsafe fn own_thread(&self, address: usize) -> OwnThread {
        OwnThread(address, self.outside)
    }

    /// The kernel's id of the thread with this `JavaThread`, which may have ended.
    pub(crate) fn kernel_id(&self, thread: usize) -> Option<i32> {
        Copying
            .field(Copying.field(thread, self.outside.os_thread).ok()?, self.outside.kernel_id)
            .ok()
    }

    /// `stack` is part of the current thread's.
    fn memory<'a>(&self, stack: Range<usize>) -> Probed<'a> {
        let mut trusted = [stack, 0..0, 0..0, 0..0];
        for (range, heap) in trusted[1..].iter_mut().zip(&self.layout.heaps) {
            // SAFETY: a code heap is never freed, and only grows.
            *range = heap.addresses.start..unsafe {
                (heap.committed_end as *const usize).read_volatile()
            };
        }
        // SAFETY: as just said.
        unsafe { Probed::new(trusted) }
    }

    /// Adds the frames that a virtual thread has on the heap, and shows `note` the words that they were in.
    pub(crate) fn walk_chunks<H: Chunks>(
        &self,
        heap: &H,
        thread: &H::Object,
        trail: &mut Trail<'_>,
        mut note: impl FnMut(&[usize]),
    ) -> Ending {
        let walked = chunks::each(heap, thread, |words| {
            note(words);
            let Range { start, end } = words.as_ptr_range();
            let memory = &self.memory(0..0).with_copy(start as usize, words);
            let used = start as usize + 16..end as usize;
            super::frames::visit_chunk(
                memory,
                self.layout,
                used,
                &mut Reader::new(self, memory, trail),
            )
        });
        match walked {
            Ok(()) if trail.has_room() => Ending::Continuation,
            Ok(()) => Ending::Cut,
            Err(Stuck::Barrier) => Ending::Barrier,
            Err(_) => Ending::Lost,
        }
    }

    /// Names a method of this class, which has been alive since the walk that met it.
    pub(crate) fn meet(
        &self,
        env: Env<'_>,
        class: Object<'_>,
        stranger: &Stranger,
    ) -> Option<MethodId> {
        let (jvm, memory) = (self.walker.jvm, &self.memory(0..0));
        let find = || self.layout.method.id_in(memory, (stranger.class, stranger.number)).ok();
        let id = find().or_else(|| {
            jvm.jvmti.make_method_ids(class);
            find()
        })?;
        // SAFETY: it is the id of a method of `class`, to which the caller has a reference.
        self.walker.name(env, &self.names, unsafe { LiveMethod::new(id) })
    }

    /// Changes whenever a collection starts; `None` during one.
    pub(crate) fn collections(&self) -> Option<u32> {
        // SAFETY: both are fields of the heap, which is never freed.
        let (memory, (count, is_active)) = (unsafe { Direct::new() }, self.outside.collections?);
        let count = memory.read(count).ok()?;
        (memory.read::<u8>(is_active) == Ok(0)).then_some(count)
    }
}

impl OwnThread {
    fn field<T: super::memory::Word>(self, offset: usize) -> T {
        // SAFETY: the thread is alive, and the JVM has given the offset.
        unsafe { ((self.0 + offset) as *const T).read_volatile() }
    }

    fn poll_word(self) -> usize {
        self.field(self.1.poll_word)
    }

    pub(crate) fn is_in_vm(self) -> bool {
        self.field::<u32>(self.1.thread_state) == IN_VM
    }

    /// Whether a safepoint or a handshake is waiting for this thread.
    pub(crate) fn is_awaited(self) -> bool {
        matches!(self.field(self.1.thread_state), IN_JAVA | IN_VM) && self.poll_word() & 1 == 1
    }

    /// Its `Thread`, if no collection can begin before this thread goes on.
    pub(crate) fn still_object(self) -> Option<Address> {
        // A thread says that it is in the VM just before it finds that a safepoint is under way.
        let state: u32 = self.field(self.1.thread_state);
        (state == IN_JAVA || (state == IN_VM && self.poll_word() == DISARMED)).then_some(())?;
        let handle =
            Some(self.field::<usize>(self.1.thread_object)).filter(|handle| *handle != 0)?;
        // SAFETY: a handle that is not null is a slot of the JVM's.
        Some(Address(unsafe { (handle as *const usize).read_volatile() }))
            .filter(|object| object.0 != 0)
    }
}
