//! Reads sets of threads: some at one instant, or all of them with their locks and deadlocks.

use crate::deadlocks::{Owners, WaitGraph};
use crate::locks::LockReader;
use crate::reader::{ReadOptions, StackReader};
use crate::snapshot::Snapshot;
use foldhash::HashMap;
use stackglot_jvm::{
    CurrentThread, Env, Global, HeapObject, JavaThread, JniHeap, Jvm, Local, Object, management,
};
use stackglot_model::{Capture, Methods};
use std::ffi::CStr;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// Over how long a dump measures the threads' CPU time, to find the busiest.
const CPU_INTERVAL: Duration = Duration::from_millis(50);
/// How many virtual threads are held in memory at once.
const BATCH: usize = 512;
/// The JDK's scopes nest no deeper than the stacks that open them.
const MAX_NESTING: usize = 256;

/// Reads threads for the current one, and stops those that it must.
pub struct ThreadDumper<'a>(StackReader<'a>);

/// A thread that waits for another. It is handed over once all are known.
struct Waiter {
    capture: Capture,
    cpu_time: u64,
    thread: Option<Global>,
}

impl<'a> ThreadDumper<'a> {
    /// For a thread of the agent's. It needs [`install_hooks`](stackglot_jvm::events::install_hooks) first.
    pub fn new(jvm: &'static Jvm, env: Env<'a>) -> Option<Self> {
        StackReader::new(jvm, env).map(Self)
    }

    /// For an application's thread, which may be among those that it reads.
    pub fn on_application_thread(current: &CurrentThread<'a>) -> Option<Self> {
        let mut dumper = Self::new(current.jvm, current.env)?;
        dumper.0.own_id = Some(current.thread.id());
        dumper.0.is_in_transition = current.jvm.walker()?.is_in_transition(current.env);
        Some(dumper)
    }

    /// The table that its captures use.
    pub fn methods(&self) -> &dyn Methods {
        &*self.0.methods
    }

    /// What its captures so far have lacked, and why.
    pub fn shortfalls(&self) -> impl Iterator<Item = String> + use<> {
        self.0.shortfalls.messages().into_iter()
    }

    /// These threads at one instant, with `None` for one that is not alive.
    pub fn snapshot(
        &self,
        threads: &[Local<'_>],
        options: &ReadOptions<'_>,
    ) -> Option<Vec<Option<Capture>>> {
        let threads: Option<Vec<_>> = threads.iter().map(|it| self.thread(it.get())).collect();
        let reader = &self.0;
        Some(Snapshot { reader, options, locks: None, is_one_instant: true }.take(&threads?))
    }

    /// Calls `visit` with each thread whose name is wanted, and the CPU time that it has just used.
    pub fn dump(
        &self,
        is_wanted: &dyn Fn(&str) -> bool,
        options: &ReadOptions<'_>,
        visit: &mut dyn FnMut(Capture, u64) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let Self(reader @ StackReader { jvm, env, .. }) = self;
        let heap = &JniHeap::new(jvm.heap, *env);
        let all = jvm.jvmti.all_threads(*env).unwrap_or_default();
        let platform: Vec<_> = all.iter().filter_map(|thread| self.thread(thread.get())).collect();
        let cpu_time = |it: &JavaThread<'_>| (it.id(), jvm.jvmti.cpu_time(it.object).unwrap_or(0));
        let (start, mut used): (_, HashMap<_, _>) =
            (Instant::now(), platform.iter().map(cpu_time).collect());
        let containers = self.containers(heap);
        std::thread::sleep(CPU_INTERVAL.saturating_sub(start.elapsed()));
        for (id, now) in platform.iter().map(cpu_time) {
            used.entry(id).and_modify(|before| *before = now.saturating_sub(*before));
        }

        let locks = Some(&LockReader::new(reader, heap));
        let snapshot = Snapshot { reader, options, locks, is_one_instant: false };
        let (mut owners, mut waiters) = (Owners::default(), Vec::new());
        let mut read = |mut threads: Vec<JavaThread<'_>>| {
            threads.retain(|thread| !thread.is_the_agents() && is_wanted(&thread.name()));
            let platform_id = |it: &JavaThread<'_>| it.on_carrier(|it| it.id()).unwrap_or(it.id());
            let times: Vec<_> = threads.iter().map(|it| used.get(&platform_id(it))).collect();
            for ((capture, time), thread) in
                snapshot.take(&threads).into_iter().zip(times).zip(&threads)
            {
                let (Some(capture), cpu_time) = (capture, *time.unwrap_or(&0)) else { continue };
                owners.add(&capture.thread, &capture.locks);
                if capture.locks.iter().any(|(_, lock)| lock.is_contended()) {
                    waiters.push(Waiter {
                        capture,
                        cpu_time,
                        thread: Global::new(*env, thread.object),
                    });
                } else {
                    visit(capture, cpu_time)?;
                }
            }
            ControlFlow::Continue(())
        };
        read(platform)?;
        env.ensure_local_capacity(all.len() + 4 * BATCH);
        let mut members =
            containers.iter().flat_map(|it| heap.elements(self.list(heap, it.get(), c"threads")));
        while let batch @ [_, ..] = &*members.by_ref().take(BATCH).collect::<Vec<_>>() {
            let threads = batch.iter().filter_map(|member| self.thread(member.get()));
            read(threads.filter(|thread| thread.is_virtual()).collect())?;
        }

        // Threads that take turns at a lock can seem to wait for each other, if they are read one by one.
        let suspects = deadlocked(waiters.iter_mut().map(|waiter| &mut waiter.capture), &owners);
        let suspects = waiters.iter().filter(|waiter| suspects.contains(&waiter.capture.thread.id));
        let suspects: Vec<_> =
            suspects.filter_map(|it| self.thread(it.thread.as_ref()?.get())).collect();
        let options = &ReadOptions::without_locals(options.plans);
        let mut again = Snapshot { options, is_one_instant: true, ..snapshot }.take(&suspects);
        let mut owners = Owners::default();
        again.iter().flatten().for_each(|capture| owners.add(&capture.thread, &capture.locks));
        let confirmed = deadlocked(again.iter_mut().flatten(), &owners);
        waiters.into_iter().try_for_each(|Waiter { mut capture, cpu_time, .. }| {
            capture.thread.is_deadlocked = confirmed.contains(&capture.thread.id);
            visit(capture, cpu_time)
        })
    }

    fn thread<'t>(&'t self, object: Object<'t>) -> Option<JavaThread<'t>> {
        self.0.jvm.thread(self.0.env, object)
    }

    /// The JDK keeps every virtual thread in one of these, so the heap need not be searched.
    fn containers(&self, heap: &JniHeap<'a>) -> Vec<HeapObject<'a>> {
        let root = management::root_container(self.0.jvm, self.0.env);
        let mut all = Vec::from_iter(root.and_then(|root| heap.object(root.get())));
        let mut level = 0..all.len();
        for _ in 0..MAX_NESTING {
            for parent in level.clone() {
                let children = self.list(heap, all[parent].get(), c"children");
                self.0.env.ensure_local_capacity(all.len() + heap.length(children.as_ref()) + 64);
                all.extend(heap.elements(children));
            }
            level = level.end..all.len();
        }
        all
    }

    fn list(
        &self,
        heap: &JniHeap<'a>,
        container: Object<'_>,
        method: &CStr,
    ) -> Option<HeapObject<'a>> {
        heap.object(management::list_stream(self.0.env, container, method)?.get())
    }
}

fn deadlocked<'c>(captures: impl Iterator<Item = &'c mut Capture>, owners: &Owners) -> Vec<i64> {
    let mut graph = WaitGraph::default();
    captures.for_each(|capture| graph.add(capture.thread.id, &mut capture.locks, owners));
    graph.deadlocked()
}
