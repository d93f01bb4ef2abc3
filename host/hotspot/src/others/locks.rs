//! The locks that other threads hold and wait for.
//!
//! JVMTI tells only an agent that has asked at start-up, and then slows the JIT. The JDK's own thread
//! dumps need neither.

use super::Others;
use crate::jni::{Local, jni};
use crate::threads::JavaThread;
use crate::{HeapObject, JniHeap};
use foldhash::HashSet;
use jvmti_bindings::sys::jni::jvalue;
use stackglot_stack::heap::Heap;
use stackglot_stack::{HostFrame, Lock, LockState, Methods, Sample, ThreadState};

/// The stacks of virtual threads that were found to hold no monitor. Code alone decides that, and asking
/// is slow.
#[derive(Default)]
pub(super) struct VirtualMonitors(HashSet<Vec<HostFrame>>);

impl<'a> Others<'a> {
    pub(super) fn add_locks(&self, threads: Vec<(JavaThread<'_>, &mut Sample)>) {
        let heap = &JniHeap::new(self.jvm, self.env);
        let (virtuals, platform): (Vec<_>, Vec<_>) =
            threads.into_iter().partition(|(_, sample)| sample.thread.is_virtual);
        let platform: Vec<_> = platform
            .into_iter()
            .filter(|(thread, sample)| !sample.frames.is_empty() && !thread.is_carrying())
            .collect();
        let ids: Vec<_> =
            platform.iter().map(|(_, sample)| sample.thread.id.cast_unsigned()).collect();
        let infos = self.thread_infos(&ids).map(|infos| heap.adopt(infos, false));
        for (index, (thread, sample)) in (0..).zip(platform) {
            if let Some(info) =
                infos.as_ref().and_then(|infos| heap.element(infos, index).into_object())
            {
                self.add_from_info(heap, &info, thread, sample);
            }
        }
        for (thread, sample) in virtuals.into_iter().filter(|(_, sample)| !sample.frames.is_empty())
        {
            self.add_to_virtual(heap, thread, sample);
        }
    }

    /// A `ThreadInfo[]`, from one pause of the JVM.
    fn thread_infos(&self, ids: &[u64]) -> Option<Local<'a>> {
        let env = self.env;
        // The first loads the library that the second needs.
        let class = env
            .find_class(c"java/lang/management/ManagementFactory")
            .and_then(|_| env.find_class(c"sun/management/ThreadImpl"));
        if class.is_none() {
            self.lockless
                .set(Some("locks are not shown, since this JVM lacks the module java.management"));
        }
        let (class, ids) = (class.filter(|_| !ids.is_empty())?, env.longs(ids));
        let ids = env.check("make an array").ok().and(ids)?;
        let (name, descriptor) =
            (c"dumpThreads0".as_ptr(), c"([JZZI)[Ljava/lang/management/ThreadInfo;".as_ptr());
        let arguments = [
            jvalue { l: ids.get().raw() },
            jvalue { z: 1 },
            jvalue { z: 0 },
            jvalue { i: i32::MAX },
        ];
        // SAFETY: the arguments are those of the descriptor, and the result is a new local reference.
        unsafe {
            let method = jni!(env, GetStaticMethodID, class.get().raw(), name, descriptor);
            env.check("find a method").ok()?;
            let infos = env.own(jni!(
                env,
                CallStaticObjectMethodA,
                class.get().raw(),
                method,
                arguments.as_ptr()
            ));
            env.check("call a method").ok().and(infos)
        }
    }

    fn add_from_info(
        &self,
        heap: &JniHeap<'a>,
        info: &HeapObject<'a>,
        thread: JavaThread<'_>,
        sample: &mut Sample,
    ) {
        let lock = |lock: &HeapObject<'a>, state| {
            Some(Lock {
                state,
                class: heap.text(lock, "className")?.into(),
                id: heap.integer(lock, "identityHashCode")? as u32,
                owner: None,
            })
        };
        let awaited = heap
            .reference(info, "lock")
            .zip(self.way_of_waiting(thread))
            .and_then(|(awaited, state)| lock(&awaited, state));
        let owner = heap.integer(info, "lockOwnerId").zip(heap.text(info, "lockOwnerName"));
        sample.locks.extend(awaited.map(|awaited| (0, Lock { owner, ..awaited })));

        let depth = heap.length(heap.reference(info, "stackTrace").as_ref());
        for monitor in heap.elements(heap.reference(info, "lockedMonitors")) {
            let place =
                heap.integer(&monitor, "stackDepth").and_then(|at| self.place(sample, at, depth));
            sample.locks.extend(place.zip(lock(&monitor, LockState::Held)));
        }
    }

    fn add_to_virtual(
        &self,
        heap: &JniHeap<'a>,
        thread: JavaThread<'_>,
        sample: &mut Sample,
    ) -> Option<()> {
        let way = self.way_of_waiting(thread);
        if way == Some(LockState::Parked)
            && let Some(blocker) = heap.reference(&heap.object(thread.object)?, "parkBlocker")
        {
            let owner = heap.reference(&blocker, "exclusiveOwnerThread");
            let owner = owner
                .as_ref()
                .and_then(|owner| self.thread(owner.get()))
                .map(|owner| (owner.id(), owner.name()));
            sample.locks.push((0, Lock { owner, ..heap.lock(&blocker, LockState::Parked)? }));
        }
        let on_monitor = way.filter(|way| *way != LockState::Parked);
        if self.jvm.jvmti.release().ok()? < 25 {
            self.lockless.set(
                self.lockless
                    .get()
                    .or(Some("the monitors of virtual threads are shown only from JDK 25 on")),
            );
            return None;
        }
        if on_monitor.is_none() && self.virtual_monitors.borrow().0.contains(&sample.frames) {
            return None;
        }
        let descriptor = c"(Ljava/lang/Thread;)Ljdk/internal/vm/ThreadSnapshot;";
        // SAFETY: the method takes a thread.
        let snapshot = unsafe {
            self.env.call_static(
                c"jdk/internal/vm/ThreadSnapshot",
                c"of",
                descriptor,
                Some(thread.object),
            )
        }?;
        let snapshot = heap.adopt(snapshot, false);
        let awaited = on_monitor.and_then(|state| {
            heap.lock(&heap.reference(&heap.reference(&snapshot, "blocker")?, "obj")?, state)
        });
        sample.locks.extend(awaited.map(|awaited| (0, awaited)));

        let (depth, held) = (
            heap.length(heap.reference(&snapshot, "stackTrace").as_ref()),
            heap.reference(&snapshot, "locks"),
        );
        if heap.length(held.as_ref()) == 0 && self.place(sample, 0, depth).is_some() {
            self.virtual_monitors.borrow_mut().0.insert(sample.frames.clone());
        }
        for monitor in heap.elements(held) {
            let place =
                heap.integer(&monitor, "depth").and_then(|at| self.place(sample, at, depth));
            sample.locks.extend(
                place.zip(
                    heap.reference(&monitor, "obj")
                        .and_then(|object| heap.lock(&object, LockState::Held)),
                ),
            );
        }
        Some(())
    }

    fn way_of_waiting(&self, thread: JavaThread<'_>) -> Option<LockState> {
        let state = self.jvm.jvmti.thread_state(thread.object)?;
        match state.get() {
            ThreadState::Runnable => None,
            ThreadState::Blocked => Some(LockState::Entering),
            _ if state.is_in_wait() => Some(LockState::Waiting),
            _ => Some(LockState::Parked),
        }
    }

    /// The place among the sample's frames of one in the JDK's list of so many, which may lack hidden ones.
    /// Native code's own monitors are in no frame, and go to the top one.
    fn place(&self, sample: &Sample, at: i64, depth: usize) -> Option<usize> {
        let at = at.max(0) as usize;
        let is_shown = |place: &usize| {
            self.names.get(sample.frames[*place].method()).is_some_and(|method| !method.hidden)
        };
        let mut shown = (0..sample.frames.len()).filter(is_shown);
        match depth {
            _ if depth == sample.frames.len() => Some(at),
            _ if depth == shown.clone().count() => shown.nth(at),
            _ => None,
        }
    }
}
