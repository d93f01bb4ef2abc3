//! Reads every thread, virtual ones too.

use crate::{Others, Reading};
use foldhash::HashMap;
use stackglot_jvm::{Global, HeapObject, JavaThread, JniHeap, Object, management};
use stackglot_model::Capture;
use std::ffi::CStr;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// For how long threads are watched, to find the busiest.
const WATCH: Duration = Duration::from_millis(50);
/// How many virtual threads are held in memory at once.
const BATCH: usize = 512;
/// The JDK's scopes nest no deeper than the stacks that open them.
const MAX_NESTING: usize = 256;

impl<'a> Others<'a> {
    /// Calls `visit` with each thread whose name is wanted, and the CPU time that it has just used.
    pub fn dump(
        &self,
        is_wanted: &dyn Fn(&str) -> bool,
        reading: &Reading<'_>,
        visit: &mut dyn FnMut(Capture, u64) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (jvmti, heap) = (self.jvm.jvmti, &JniHeap::new(self.jvm.heap, self.env));
        let all = jvmti.all_threads(self.env).unwrap_or_default();
        let platform: Vec<_> = all.iter().filter_map(|thread| self.thread(thread.get())).collect();
        let cpu_time = |thread: &JavaThread<'_>| jvmti.cpu_time(thread.object).unwrap_or_default();
        let (start, before): (_, Vec<_>) =
            (Instant::now(), platform.iter().map(cpu_time).collect());
        let containers = self.containers(heap);
        std::thread::sleep(WATCH.saturating_sub(start.elapsed()));
        let used: HashMap<_, _> = platform
            .iter()
            .zip(before)
            .map(|(thread, before)| (thread.id(), cpu_time(thread).saturating_sub(before)))
            .collect();

        let mut read = |threads: &mut dyn Iterator<Item = JavaThread<'_>>| {
            let threads: Vec<_> = threads
                .filter(|thread| !thread.is_the_agents() && is_wanted(&thread.name()))
                .collect();
            let runners: Vec<_> = threads
                .iter()
                .map(|thread| {
                    thread.on_carrier(|carrier| carrier.id()).unwrap_or_else(|| thread.id())
                })
                .collect();
            let samples = self.read_all(&threads, reading, false).into_iter().zip(runners);
            let mut samples = samples.zip(&threads).filter_map(|((sample, runner), thread)| {
                self.note_waiter(sample.as_ref()?, *thread);
                Some((sample?, runner))
            });
            samples.try_for_each(|(sample, runner)| {
                visit(sample, used.get(&runner).copied().unwrap_or(0))
            })
        };
        read(&mut platform.iter().copied())?;

        self.env.ensure_local_capacity(all.len() + 4 * BATCH);
        let mut members = containers
            .iter()
            .flat_map(|container| heap.elements(self.listed(heap, container.get(), c"threads")));
        loop {
            let batch: Vec<_> = members.by_ref().take(BATCH).collect();
            if batch.is_empty() {
                return ControlFlow::Continue(());
            }
            read(
                &mut batch
                    .iter()
                    .filter_map(|member| self.thread(member.get()))
                    .filter(|thread| thread.is_virtual()),
            )?;
        }
    }

    fn note_waiter(&self, sample: &Capture, thread: JavaThread<'_>) {
        if sample.locks.iter().any(|(_, lock)| lock.is_contended()) {
            self.waiters.borrow_mut().extend(
                Global::new(self.env, thread.object).map(|thread| (sample.thread.id, thread)),
            );
        }
    }

    /// One snapshot of threads that a dump has found waiting for another. It read each at its own instant.
    pub fn read_again(&self, ids: &[i64], reading: &Reading<'_>) -> Vec<Capture> {
        let waiters = self.waiters.borrow();
        let threads: Vec<_> =
            ids.iter().filter_map(|id| self.thread(waiters.get(id)?.get())).collect();
        self.read_all(&threads, reading, true).into_iter().flatten().collect()
    }

    /// The JDK keeps every virtual thread in one of these, so the heap need not be searched.
    fn containers(&self, heap: &JniHeap<'a>) -> Vec<HeapObject<'a>> {
        let root = management::root_container(self.jvm, self.env);
        let mut all = Vec::from_iter(root.and_then(|root| heap.object(root.get())));
        let mut level = 0..all.len();
        for _ in 0..MAX_NESTING {
            for parent in level.clone() {
                let children = self.listed(heap, all[parent].get(), c"children");
                self.env.ensure_local_capacity(all.len() + heap.length(children.as_ref()) + 64);
                all.extend(heap.elements(children));
            }
            level = level.end..all.len();
        }
        all
    }

    /// An array of the stream that a container's method gives.
    fn listed(
        &self,
        heap: &JniHeap<'a>,
        container: Object<'_>,
        method: &CStr,
    ) -> Option<HeapObject<'a>> {
        heap.object(management::list_container(self.env, container, method)?.get())
    }
}
