//! The threads that are being sampled.

use crate::perf_event::PerfEvent;
use crate::session::Session;
use crate::slot::{MAX_THREADS, SLOTS};
use crate::timers::{Budget, Timers};
use foldhash::HashMap;
use parking_lot::Mutex;
use stackglot_jvm::{AsyncWalker, Env, Error, Global, JavaThread, Jvm};
use stackglot_model::notice;
use stackglot_threads::signal::Signal;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

static REGISTRY: Mutex<Option<ThreadRegistry>> = Mutex::new(None);

pub(crate) struct SampledThread {
    /// Its place in [`SLOTS`].
    pub(crate) slot: usize,
    pub(crate) id: i64,
    pub(crate) since: Instant,
    /// As it was last read.
    pub(crate) name: Mutex<Option<String>>,
    thread: Global,
}

pub(crate) struct ThreadRegistry {
    pub(crate) timers: Timers,
    /// By slot.
    pub(crate) threads: Vec<Option<Arc<SampledThread>>>,
    by_id: HashMap<i64, usize>,
    free: Vec<usize>,
    /// Slots that can be [freed](Self::free) once the samples so far have been read.
    pub(crate) ended: Vec<usize>,
    is_full: bool,
}

impl SampledThread {
    pub(crate) fn java_thread<'a>(&'a self, session: Session<'a>) -> Option<JavaThread<'a>> {
        session.jvm.thread(session.env, self.thread.get())
    }
}

impl ThreadRegistry {
    pub(crate) fn free(&mut self, slots: Vec<usize>) {
        slots.iter().for_each(|slot| self.threads[*slot] = None);
        self.free.extend(slots);
    }
}

/// `None` while nothing is sampled with signals. `visit` must not call the JVM.
pub(crate) fn with<T>(visit: impl FnOnce(&mut ThreadRegistry) -> T) -> Option<T> {
    REGISTRY.lock().as_mut().map(visit)
}

pub(crate) fn get(slot: usize) -> Option<Arc<SampledThread>> {
    with(|registry| registry.threads.get(slot)?.clone())?
}

/// Adds every thread, now and as it starts.
pub(crate) fn open(
    session: Session<'_>,
    walker: &AsyncWalker,
    signal: Signal,
) -> Result<(), Error> {
    let (Session { jvm, env, .. }, timers) = (session, Timers::new(session.schedule, signal));
    let (threads, by_id, free, ended, is_full) = Default::default();
    *REGISTRY.lock() = Some(ThreadRegistry { timers, threads, by_id, free, ended, is_full });
    jvm.jvmti.report_thread_ends(true)?;
    jvm.jvmti.report_thread_starts(true)?;
    for thread in jvm.jvmti.all_threads(env)? {
        if let Some(thread) = jvm.thread(env, thread.get())
            && let Some(kernel_id) = thread.address().and_then(|it| walker.thread(it).kernel_id())
            && !thread.is_the_agents()
        {
            add(jvm, env, thread, kernel_id);
        }
    }
    Ok(())
}

/// Stops every timer. The threads stay until they are [cleared](clear).
pub(crate) fn close(jvm: &Jvm) {
    jvm.note_pin_tracing();
    jvm.jvmti.report_thread_starts(false).ok();
    jvm.jvmti.report_thread_ends(false).ok();
    with(|registry| {
        for (slot, state) in SLOTS.iter().enumerate().take(registry.threads.len()) {
            state.address.store(0, Ordering::Release);
            registry.timers.remove(slot);
        }
    });
}

pub(crate) fn clear(env: Env<'_>) {
    *REGISTRY.lock() = None;
    env.release_dropped();
}

pub(crate) fn add(jvm: &Jvm, env: Env<'_>, thread: JavaThread<'_>, kernel_id: i32) -> Option<()> {
    let (id, address, global) = (thread.id(), thread.address()?, Global::new(env, thread.object)?);
    let is_carrier = thread.is_carrier(jvm.jvmti);
    let is_newly_full = with(|registry| {
        if registry.by_id.contains_key(&id) {
            return false;
        }
        let slot = registry.free.pop().unwrap_or(registry.threads.len());
        let Some(state) = SLOTS.get(slot) else {
            return !std::mem::replace(&mut registry.is_full, true);
        };
        for count in
            [&state.pending_wall, &state.pending_intervals, &state.sampled_cpu, &state.due_until]
        {
            count.store(0, Ordering::Relaxed);
        }
        state.is_carrier.store(is_carrier, Ordering::Relaxed);
        state.is_renamed.store(false, Ordering::Relaxed);
        state.address.store(address, Ordering::Release);
        registry.timers.add(slot, kernel_id);
        registry.threads.resize_with(registry.threads.len().max(slot + 1), || None);
        let (since, name) = (Instant::now(), Mutex::default());
        registry.threads[slot] =
            Some(Arc::new(SampledThread { slot, id, since, name, thread: global }));
        registry.by_id.insert(id, slot);
        false
    });
    is_newly_full?.then(|| {
        notice(format_args!("some threads are not sampled: there are more than {MAX_THREADS}"))
    })
}

pub(crate) fn end(id: i64) {
    with(|registry| {
        let Some(slot) = registry.by_id.remove(&id) else { return };
        registry.ended.push(slot);
        SLOTS[slot].address.store(0, Ordering::Release);
        registry.timers.charge_ending(slot);
        registry.timers.remove(slot);
    });
}

/// A thread that was ending while the first ones were added has had its event too early.
pub(crate) fn sweep(session: Session<'_>) {
    for thread in with(|registry| registry.threads.clone()).into_iter().flatten().flatten() {
        if thread.java_thread(session).and_then(JavaThread::address).is_none() {
            end(thread.id);
        }
    }
}

pub(crate) fn open_perf_event(slot: usize) -> Option<()> {
    let room = || with(|registry| registry.timers.room_for_perf_event(slot))?;
    room()?;
    // A seccomp filter may have come since the last check.
    review_limits();
    let (kernel_id, interval) = room()?;
    // The first one can take the kernel some milliseconds, for which new threads should not wait.
    let opened = PerfEvent::open(kernel_id, interval);
    with(|registry| registry.timers.start_perf_event(slot, opened))?
}

/// Gives back the timers and descriptors that are no longer a small share of what is free.
pub(crate) fn review_limits() {
    if let Some(budget) = with(|registry| registry.timers.usage()).map(Budget::read) {
        with(|registry| registry.timers.keep_within(budget));
    }
}
