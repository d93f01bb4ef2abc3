//! Shows that a thread has not run between two instants, and so that what was read of it is right.

use super::{StackReader, last_seen};
use crate::os::cpu_time;
use foldhash::fast::FixedState;
use stackglot_jvm::{AsyncWalker, JavaThread, JniHeap};
use stackglot_plan::Heap;
use stackglot_unwind::chunks;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::atomic::{Ordering, fence};

/// Changes if a thread runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fingerprint {
    /// Of the platform thread that it is, or is mounted on.
    Clock(Clock),
    /// A hash of an unmounted thread's stack chunks. It comes back if the thread parks there again.
    Chunks(u64),
    /// The place of its hold, or its carrier's, among the reader's.
    Held(usize),
}

/// The CPU clock alone can miss a short run, which a virtual machine's kernel books as steal time, so the top
/// of the stack is compared too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Clock {
    /// The address of the `JavaThread`.
    pub(super) address: usize,
    kernel_id: i32,
    time: u64,
    top_hash: u64,
}

impl Clock {
    fn read(walker: &AsyncWalker, thread: JavaThread<'_>) -> Option<Self> {
        let address = thread.address()?;
        let kernel_id = walker.thread(address).kernel_id().filter(|id| *id > 0)?;
        let time = cpu_time(kernel_id)?;
        // The last reading's hash will do, since whoever uses this one checks it afterwards.
        let last = last_seen::clock(thread.id()).filter(|last| last.time == time);
        let top_hash =
            last.map(|it| it.top_hash).or_else(|| walker.unwinder().top_hash(address))?;
        // The stack is read between two readings of the clock, and a system call orders no loads.
        fence(Ordering::Acquire);
        // Once the thread has ended, its memory may be another's.
        (thread.address() == Some(address)).then_some(Self { address, kernel_id, time, top_hash })
    }

    /// Whether the thread has not run since.
    pub fn is_unchanged(&self, walker: &AsyncWalker) -> bool {
        // What has been read of the thread comes before the clock.
        fence(Ordering::Acquire);
        if cpu_time(self.kernel_id) != Some(self.time) {
            return false;
        }
        let has_same_top = walker.unwinder().top_hash(self.address) == Some(self.top_hash);
        if !has_same_top {
            last_seen::forget_all();
        }
        has_same_top
    }
}

impl StackReader<'_> {
    pub(super) fn fingerprint(&self, thread: JavaThread<'_>) -> Option<Fingerprint> {
        let walker = self.walker.as_ref()?;
        let of_platform = |thread: JavaThread<'_>| match self.holds.borrow().find(thread.address()?)
        {
            Some(place) => Some(Fingerprint::Held(place)),
            None => Clock::read(walker, thread).map(Fingerprint::Clock),
        };
        if !thread.is_virtual() {
            return of_platform(thread);
        }
        let of_carrier = thread.on_carrier(|carrier| {
            let fingerprint = of_platform(carrier)?;
            self.env.same(self.mounted_on(carrier)?.get(), thread.object).then_some(fingerprint)
        });
        of_carrier.unwrap_or_else(|| self.hash_chunks(thread).map(Fingerprint::Chunks))
    }

    pub(crate) fn is_unchanged(&self, thread: JavaThread<'_>, fingerprint: Fingerprint) -> bool {
        self.walker.as_ref().is_some_and(|walker| match fingerprint {
            Fingerprint::Clock(clock) => clock.is_unchanged(walker),
            Fingerprint::Held(place) => self.holds.borrow().is_still_held(place),
            Fingerprint::Chunks(hash) => self.hash_chunks(thread) == Some(hash),
        })
    }

    fn hash_chunks(&self, thread: JavaThread<'_>) -> Option<u64> {
        let heap = JniHeap::of(self.jvm.heap, self.env, thread.object);
        let (thread, mut hasher) = (heap.thread()?, FixedState::default().build_hasher());
        let continuation = heap.reference(&thread, "cont")?;
        // A JNI call need not keep order with the loads on either side.
        let is_unmounted = || {
            fence(Ordering::Acquire);
            let mounted = heap.integer(&continuation, "mounted");
            fence(Ordering::Acquire);
            mounted == Some(0)
        };
        let hash = |_: &_, words: chunks::Words<'_>| {
            words.copy.hash(&mut hasher);
            Ok(())
        };
        (is_unmounted() && chunks::each(&heap, &thread, hash).is_ok() && is_unmounted())
            .then(|| hasher.finish())
    }
}
