//! The locks that other threads hold and wait for.
//!
//! JVMTI tells of monitors only an agent that has asked at start-up, and then slows the JIT. The JDK's own
//! thread dumps need neither, but pause the JVM. Code alone decides which frames hold a monitor. So
//! a thread is asked about only if one of its methods can lock, and if no other with its stack holds none.

use crate::reader::{Fingerprint, StackReader};
use foldhash::{HashMap, HashSet};
use stackglot_jvm::management::{ThreadImpl, thread_snapshot};
use stackglot_jvm::{HeapObject, JavaThread, JniHeap};
use stackglot_model::{
    Capture, HostFrame, Lock, LockOwner, LockState, MethodId, Methods, ThreadState,
};
use stackglot_plan::Heap;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};

/// Adds locks to the captures of one dump.
pub(crate) struct LockReader<'r, 'a> {
    reader: &'r StackReader<'a>,
    heap: &'r JniHeap<'a>,
    /// Whether each method can hold a monitor.
    may_lock: RefCell<HashMap<MethodId, bool>>,
    /// Stacks that were found to hold no monitor.
    unlocked: RefCell<HashSet<Vec<HostFrame>>>,
}

/// A thread that has just been read.
pub(crate) struct Subject<'s, 't> {
    thread: JavaThread<'t>,
    capture: &'s mut Capture,
    fingerprint: Option<Fingerprint>,
    /// How it waits for a monitor, if it does.
    wait: Option<LockState>,
}

impl<'s, 't> Subject<'s, 't> {
    pub(crate) fn new(
        thread: JavaThread<'t>,
        capture: &'s mut Capture,
        fingerprint: Option<Fingerprint>,
    ) -> Self {
        Self { thread, capture, fingerprint, wait: None }
    }
}

impl<'r, 'a> LockReader<'r, 'a> {
    pub(crate) fn new(reader: &'r StackReader<'a>, heap: &'r JniHeap<'a>) -> Self {
        Self { reader, heap, may_lock: RefCell::default(), unlocked: RefCell::default() }
    }

    /// Has the JDK load and link all that [`add`](Self::add) needs. Done while threads are suspended, that
    /// could wait for one of them.
    pub(crate) fn prepare(&self) {
        static IS_PREPARED: AtomicBool = AtomicBool::new(false);
        if !IS_PREPARED.load(Ordering::Acquire)
            && self.thread_impl().and_then(|class| class.link(self.reader.jvm)).is_some()
        {
            IS_PREPARED.store(true, Ordering::Release);
        }
    }

    /// For a thread about which the JDK cannot be asked.
    pub(crate) fn note_unknown(&self, capture: &Capture) {
        if self.may_lock(capture) && self.can_know_monitors(capture) {
            self.reader.shortfalls.has_gaps.set(true);
        }
    }

    pub(crate) fn add(&self, subjects: Vec<Subject<'_, '_>>) {
        let (mut first, mut alike, mut stacks) = (Vec::new(), Vec::new(), HashSet::default());
        for mut subject in subjects {
            if subject.capture.frames.is_empty() || subject.thread.is_carrying() {
                continue;
            }
            subject.wait = self.wait_of(subject.thread);
            if subject.wait.take_if(|wait| *wait == LockState::Parked).is_some() {
                subject
                    .capture
                    .locks
                    .extend(self.park_blocker(subject.thread).map(|lock| (0, lock)));
            }
            if subject.capture.thread.is_virtual {
                self.add_from_snapshot(&mut subject);
            } else if subject.wait.is_some() || stacks.insert(subject.capture.frames.clone()) {
                first.push(subject);
            } else {
                alike.push(subject);
            }
        }
        self.add_from_thread_infos(first);
        self.add_from_thread_infos(alike);
    }

    fn wait_of(&self, thread: JavaThread<'_>) -> Option<LockState> {
        let state = self.reader.jvm.jvmti.thread_state(thread.object)?;
        match state.get() {
            ThreadState::Runnable => None,
            ThreadState::Blocked => Some(LockState::Entering),
            _ if state.is_in_wait() => Some(LockState::Waiting),
            _ => Some(LockState::Parked),
        }
    }

    fn park_blocker(&self, thread: JavaThread<'_>) -> Option<Lock> {
        let Self { reader, heap, .. } = *self;
        let blocker = heap.reference(&heap.object(thread.object)?, "parkBlocker")?;
        let owner = heap.reference(&blocker, "exclusiveOwnerThread");
        let owner = owner.as_ref().and_then(|owner| reader.jvm.thread(reader.env, owner.get()));
        let owner = owner.map(|owner| LockOwner { id: owner.id(), name: owner.name() });
        Some(Lock { owner, ..heap.lock(&blocker, LockState::Parked)? })
    }

    /// Whether some frame's method can hold a monitor.
    fn may_lock(&self, capture: &Capture) -> bool {
        let (reader, mut known) = (self.reader, self.may_lock.borrow_mut());
        capture.frames.iter().map(|frame| frame.method()).any(|method| {
            *known.entry(method).or_insert_with(|| reader.methods.may_lock(reader.env, method))
        })
    }

    fn may_have_monitors(&self, Subject { capture, wait, .. }: &Subject<'_, '_>) -> bool {
        wait.is_some()
            || (self.may_lock(capture) && !self.unlocked.borrow().contains(&capture.frames))
    }

    /// It notes why not.
    fn can_know_monitors(&self, capture: &Capture) -> bool {
        const WHY: &str = "the monitors of virtual threads are shown only from JDK 25 on";
        let can = !capture.thread.is_virtual || self.reader.jvm.release().has_thread_snapshots();
        self.reader.shortfalls.no_locks.update(|earlier| earlier.or((!can).then_some(WHY)));
        can
    }

    fn thread_impl(&self) -> Option<ThreadImpl<'a>> {
        let loaded = ThreadImpl::load(self.reader.jvm, self.reader.env);
        loaded.inspect_err(|why| self.reader.shortfalls.no_locks.set(Some(why))).ok()
    }

    /// For platform threads, in one pause.
    fn add_from_thread_infos(&self, mut subjects: Vec<Subject<'_, '_>>) -> Option<()> {
        subjects.retain(|subject| self.may_have_monitors(subject));
        let ids: Vec<_> = subjects.iter().map(|it| it.capture.thread.id.cast_unsigned()).collect();
        let heap = self.heap;
        let infos = heap.object(self.thread_impl()?.dump(&ids)?.get())?;
        let lock = |info: &HeapObject<'a>, state| {
            let (class, id) =
                (heap.text(info, "className")?, heap.integer(info, "identityHashCode")?);
            Some(Lock { state, class: class.into(), id: id as u32, owner: None })
        };
        for (index, mut subject) in (0..).zip(subjects) {
            let Some(info) = heap.element(&infos, index).into_object() else { continue };
            let awaited = heap.reference(&info, "lock");
            // A `ThreadInfo` names no monitor that an unmounted thread holds.
            if subject.wait == Some(LockState::Entering)
                && awaited.is_none()
                && self.reader.jvm.release().has_thread_snapshots()
            {
                self.add_from_snapshot(&mut subject);
                continue;
            }
            let awaited =
                awaited.zip(subject.wait).and_then(|(awaited, wait)| lock(&awaited, wait));
            let owner = heap.integer(&info, "lockOwnerId").zip(heap.text(&info, "lockOwnerName"));
            let owner = owner.map(|(id, name)| LockOwner { id, name });
            subject.capture.locks.extend(awaited.map(|awaited| (0, Lock { owner, ..awaited })));
            self.add_held(&mut subject, &info, "lockedMonitors", |monitor| {
                heap.integer(monitor, "stackDepth").zip(lock(monitor, LockState::Held))
            });
        }
        Some(())
    }

    /// From the JDK's `ThreadSnapshot`, which takes one thread at a time.
    fn add_from_snapshot(&self, subject: &mut Subject<'_, '_>) -> Option<()> {
        (self.may_have_monitors(subject) && self.can_know_monitors(subject.capture))
            .then_some(())?;
        let heap = self.heap;
        let snapshot = heap.object(thread_snapshot(self.reader.env, subject.thread)?.get())?;
        let awaited =
            |wait| Some((0, heap.lock(&heap.reference(&snapshot, "blockerObject")?, wait)?));
        subject.capture.locks.extend(subject.wait.and_then(awaited));
        self.add_held(subject, &snapshot, "locks", |monitor| {
            heap.integer(monitor, "depth")
                .zip(heap.lock(&heap.reference(monitor, "obj")?, LockState::Held))
        });
        Some(())
    }

    /// Adds the monitors in an array field of the JDK's report. `read` gives each one's depth and lock.
    fn add_held(
        &self,
        subject: &mut Subject<'_, '_>,
        report: &HeapObject<'a>,
        field: &str,
        read: impl Fn(&HeapObject<'a>) -> Option<(i64, Lock)>,
    ) {
        let (heap, Subject { thread, capture, fingerprint, wait }) = (self.heap, subject);
        let (trace, monitors) =
            (heap.reference(report, "stackTrace"), heap.reference(report, field));
        if heap.length(monitors.as_ref()) == 0
            && wait.is_none()
            && fingerprint.is_some_and(|it| self.reader.is_unchanged(*thread, it))
        {
            self.unlocked.borrow_mut().insert(capture.frames.clone());
        }
        let is_hidden =
            |frame: &HostFrame| self.reader.methods.get(frame.method()).is_none_or(|it| it.hidden);
        for (depth, lock) in heap.elements(monitors).filter_map(|monitor| read(&monitor)) {
            let hidden = capture.frames.iter().map(is_hidden);
            let place = place_of(depth, heap.length(trace.as_ref()), hidden);
            capture.locks.extend(place.map(|place| (place, lock)));
        }
    }
}

/// The place among our frames of the one at `depth` in the JDK's trace, which may lack the hidden ones.
/// Native code's own monitors are in no frame, and go to the top one.
fn place_of(
    depth: i64,
    trace_length: usize,
    hidden: impl ExactSizeIterator<Item = bool> + Clone,
) -> Option<usize> {
    let depth = depth.max(0) as usize;
    if trace_length == hidden.len() {
        return Some(depth);
    }
    let mut shown = hidden.enumerate().filter(|(_, is_hidden)| !is_hidden).map(|(place, _)| place);
    (trace_length == shown.clone().count()).then(|| shown.nth(depth))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_monitor_goes_to_its_frame_whether_or_not_the_jdk_shows_hidden_ones() {
        let hidden = || [false, true, true, false].into_iter();
        assert_eq!([1, -1].map(|depth| place_of(depth, 4, hidden())), [Some(1), Some(0)]);
        assert_eq!([1, -1].map(|depth| place_of(depth, 2, hidden())), [Some(3), Some(0)]);
        // The thread has run, and the trace is of another stack.
        assert_eq!(place_of(1, 3, hidden()), None);
    }
}
