//! The locks that other threads hold and wait for.
//!
//! JVMTI tells of monitors only an agent that has asked at start-up, and then slows the JIT. The JDK's own
//! thread dumps need neither, but pause the JVM. Code alone decides which frames hold a monitor. So
//! a thread is asked about only if one of its methods can lock, and if no other with its stack holds none.

use crate::{Others, Stamp};
use foldhash::HashSet;
use stackglot_jvm::management::{ThreadImpl, thread_snapshot};
use stackglot_jvm::{HeapObject, JavaThread, JniHeap};
use stackglot_model::{Capture, Lock, LockState, Methods, ThreadState};
use stackglot_plan::Heap;
use std::sync::atomic::{AtomicBool, Ordering};

/// A thread that has just been read.
pub(crate) struct Subject<'s, 't> {
    pub(crate) thread: JavaThread<'t>,
    pub(crate) sample: &'s mut Capture,
    pub(crate) stamp: Option<Stamp>,
}

/// And how it waits for a monitor, if it does.
type Asked<'s, 't> = (Subject<'s, 't>, Option<LockState>);

impl<'a> Others<'a> {
    /// Has the JDK load and link all that [`add_locks`](Self::add_locks) needs. Done while threads are
    /// suspended, that could wait for one of them.
    pub(crate) fn prepare_for_locks(&self) -> Option<()> {
        static IS_PREPARED: AtomicBool = AtomicBool::new(false);
        (!IS_PREPARED.load(Ordering::Acquire)).then_some(())?;
        self.thread_impl()?.link(self.jvm)?;
        IS_PREPARED.store(true, Ordering::Release);
        Some(())
    }

    /// Whether some frame's method can hold a monitor.
    fn may_lock(&self, sample: &Capture) -> bool {
        let mut known = self.locking.borrow_mut();
        sample.frames.iter().map(|frame| frame.method()).any(|method| {
            *known.entry(method).or_insert_with(|| self.names.may_lock(self.env, method))
        })
    }

    /// For a thread about which the JDK cannot be asked.
    pub(crate) fn note_unknown_locks(&self, sample: &Capture) {
        if self.may_lock(sample) && self.can_know_monitors(sample) {
            self.has_gaps.set(true);
        }
    }

    /// It notes why not.
    fn can_know_monitors(&self, sample: &Capture) -> bool {
        let can = !sample.thread.is_virtual || self.jvm.release() >= Some(25);
        if !can && self.lockless.get().is_none() {
            self.lockless
                .set(Some("the monitors of virtual threads are shown only from JDK 25 on"));
        }
        can
    }

    pub(crate) fn add_locks(&self, subjects: Vec<Subject<'_, '_>>) {
        let heap = &JniHeap::new(self.jvm.heap, self.env);
        let (mut first, mut alike, mut stacks) = (Vec::new(), Vec::new(), HashSet::default());
        for mut subject in subjects
            .into_iter()
            .filter(|subject| !subject.sample.frames.is_empty() && !subject.thread.is_carrying())
        {
            let way = self.way_of_waiting(subject.thread);
            if way == Some(LockState::Parked) {
                subject
                    .sample
                    .locks
                    .extend(self.blocker(heap, subject.thread).map(|lock| (0, lock)));
            }
            let way = way.filter(|way| *way != LockState::Parked);
            if subject.sample.thread.is_virtual {
                self.add_from_snapshot(heap, &mut subject, way);
            } else if way.is_some() || stacks.insert(subject.sample.frames.clone()) {
                first.push((subject, way));
            } else {
                alike.push((subject, way));
            }
        }
        self.add_to_platform(heap, first);
        self.add_to_platform(heap, alike);
    }

    fn may_have_monitors(&self, subject: &Subject<'_, '_>, way: Option<LockState>) -> bool {
        way.is_some()
            || (self.may_lock(subject.sample)
                && !self.unlocked.borrow().contains(&subject.sample.frames))
    }

    fn note_no_monitors(&self, subject: &Subject<'_, '_>, way: Option<LockState>) {
        if way.is_none() && subject.stamp.is_some_and(|stamp| self.holds(subject.thread, &stamp)) {
            self.unlocked.borrow_mut().insert(subject.sample.frames.clone());
        }
    }

    fn blocker(&self, heap: &JniHeap<'a>, thread: JavaThread<'_>) -> Option<Lock> {
        let blocker = heap.reference(&heap.object(thread.object)?, "parkBlocker")?;
        let owner = heap.reference(&blocker, "exclusiveOwnerThread");
        let owner = owner
            .as_ref()
            .and_then(|owner| self.thread(owner.get()))
            .map(|owner| (owner.id(), owner.name()));
        Some(Lock { owner, ..heap.lock(&blocker, LockState::Parked)? })
    }

    fn add_to_platform(&self, heap: &JniHeap<'a>, mut asked: Vec<Asked<'_, '_>>) -> Option<()> {
        asked.retain(|(subject, way)| self.may_have_monitors(subject, *way));
        let ids: Vec<_> =
            asked.iter().map(|(subject, _)| subject.sample.thread.id.cast_unsigned()).collect();
        let infos = heap.object(self.thread_impl()?.dump(&ids)?.get())?;
        let lock = |lock: &HeapObject<'a>, state| {
            Some(Lock {
                state,
                class: heap.text(lock, "className")?.into(),
                id: heap.integer(lock, "identityHashCode")? as u32,
                owner: None,
            })
        };
        for (index, (mut subject, way)) in (0..).zip(asked) {
            let Some(info) = heap.element(&infos, index).into_object() else { continue };
            // A `ThreadInfo` names no monitor that an unmounted thread holds.
            if way == Some(LockState::Entering)
                && heap.reference(&info, "lock").is_none()
                && self.jvm.release() >= Some(25)
            {
                self.add_from_snapshot(heap, &mut subject, way);
                continue;
            }
            let awaited = heap
                .reference(&info, "lock")
                .zip(way)
                .and_then(|(awaited, way)| lock(&awaited, way));
            let owner = heap.integer(&info, "lockOwnerId").zip(heap.text(&info, "lockOwnerName"));
            subject.sample.locks.extend(awaited.map(|awaited| (0, Lock { owner, ..awaited })));

            let (depth, held) = (
                heap.length(heap.reference(&info, "stackTrace").as_ref()),
                heap.reference(&info, "lockedMonitors"),
            );
            if heap.length(held.as_ref()) == 0 {
                self.note_no_monitors(&subject, way);
            }
            for monitor in heap.elements(held) {
                let place = heap
                    .integer(&monitor, "stackDepth")
                    .and_then(|at| self.place(subject.sample, at, depth));
                subject.sample.locks.extend(place.zip(lock(&monitor, LockState::Held)));
            }
        }
        Some(())
    }

    fn thread_impl(&self) -> Option<ThreadImpl<'a>> {
        ThreadImpl::load(self.jvm, self.env).inspect_err(|why| self.lockless.set(Some(why))).ok()
    }

    /// From the JDK's `ThreadSnapshot`, which takes one thread at a time.
    fn add_from_snapshot(
        &self,
        heap: &JniHeap<'a>,
        subject: &mut Subject<'_, '_>,
        way: Option<LockState>,
    ) -> Option<()> {
        (self.may_have_monitors(subject, way) && self.can_know_monitors(subject.sample))
            .then_some(())?;
        let snapshot = heap.object(thread_snapshot(self.env, subject.thread)?.get())?;
        let awaited =
            way.and_then(|way| heap.lock(&heap.reference(&snapshot, "blockerObject")?, way));
        subject.sample.locks.extend(awaited.map(|awaited| (0, awaited)));

        let (depth, held) = (
            heap.length(heap.reference(&snapshot, "stackTrace").as_ref()),
            heap.reference(&snapshot, "locks"),
        );
        if heap.length(held.as_ref()) == 0 {
            self.note_no_monitors(subject, way);
        }
        for monitor in heap.elements(held) {
            let place = heap
                .integer(&monitor, "depth")
                .and_then(|at| self.place(subject.sample, at, depth));
            subject.sample.locks.extend(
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
    fn place(&self, sample: &Capture, at: i64, depth: usize) -> Option<usize> {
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
