//! The CPU time that the process uses outside the application's threads, from CPU clocks.

use crate::session::SampleSink;
use foldhash::{HashMap, HashSet};
use stackglot_model::{Capture, JvmWork, Methods, Thread, Trigger};
use stackglot_threads::os::{cpu_time, process_cpu_time};
use std::sync::Arc;
use strum::VariantArray;

/// How HotSpot's threads are named, by their start.
const NAMES: [(JvmWork, &[&str]); 2] = [
    (
        JvmWork::Gc,
        &[
            "CMS ",
            "GC Thread#",
            "G1 ",
            "ParGC Thread#",
            "RuntimeWorker#",
            "Shenandoah ",
            "ShenControl",
            "ShenRegulator",
            "ShenUncommit",
            "ShenWorker",
            "StringDedup",
            "XDriver",
            "XWorker",
            "ZDirector",
            "ZDriver",
            "ZStat",
            "ZUncommitter",
            "ZUnmapper",
            "ZWorker",
        ],
    ),
    (JvmWork::Jit, &["C1 Compiler", "C2 Compiler", "JVMCI", "Sweeper thread"]),
];
/// The serial collector has no thread of its own, and runs on this one.
const VM_THREAD: &str = "VM Thread";
/// A new thread has its parent's name until it has run for a moment, in nanoseconds.
const NAMED_AFTER: u64 = 200_000;

pub(crate) struct JvmTime {
    /// The process's clock when sampling began.
    start: u64,
    /// By kernel id: what a thread does, and its clock as last read.
    threads: HashMap<i32, (Option<JvmWork>, u64)>,
    /// Both by kind of work.
    used: [u64; 3],
    reported: [u64; 3],
}

impl JvmTime {
    /// With `since_start`, what the process has used so far counts too.
    pub(crate) fn new(since_start: bool) -> Self {
        let (start, threads, used, reported) = Default::default();
        let mut time = Self { start, threads, used, reported };
        if !since_start {
            time.read_threads(&HashSet::default());
            (time.start, time.used) = (process_cpu_time(), [0; 3]);
        }
        time
    }

    /// Reports the time since the last call, in whole intervals. What no thread accounts for is the VM's.
    /// `sampled` gives the CPU time of the application's threads, and those of their ids that are known.
    pub(crate) fn report(
        &mut self,
        interval: u64,
        sampled: impl FnOnce() -> Option<(u64, HashSet<i32>)>,
        sink: &dyn SampleSink,
        methods: Arc<dyn Methods>,
    ) -> Option<()> {
        // Read first, so that time which passes meanwhile is not taken for the VM's.
        let total = process_cpu_time() - self.start;
        let (sampled, kernel_ids) = sampled()?;
        self.read_threads(&kernel_ids);
        let [gc, jit, vm] = &mut self.used;
        *vm = total.saturating_sub(sampled + *gc + *jit);
        for &work in JvmWork::VARIANTS {
            let reported = &mut self.reported[work as usize];
            let due = self.used[work as usize].saturating_sub(*reported) / interval * interval;
            *reported += due;
            if due > 0 {
                let thread = Thread { name: <&str>::from(work).to_owned(), ..Thread::default() };
                let capture = Capture::new(thread, methods.clone());
                sink.accept(
                    Trigger::Cpu,
                    due,
                    Capture { is_whole: true, jvm_work: Some(work), ..capture },
                );
            }
        }
        Some(())
    }

    fn read_threads(&mut self, sampled: &HashSet<i32>) -> Option<()> {
        let ids = std::fs::read_dir("/proc/self/task").ok()?.flatten();
        let ids: Vec<i32> = ids.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
        let (mut known, mut vm_thread) = (std::mem::take(&mut self.threads), None);
        let mut has_collector = known.values().any(|(work, _)| *work == Some(JvmWork::Gc));
        for id in ids.into_iter().filter(|id| !sampled.contains(id)) {
            let thread = known.remove(&id).or_else(|| {
                let name = std::fs::read_to_string(format!("/proc/self/task/{id}/comm")).ok()?;
                let work = work_of(&name);
                has_collector |= work == Some(JvmWork::Gc);
                vm_thread = vm_thread.or(name.starts_with(VM_THREAD).then_some(id));
                let is_named =
                    work.is_some() || vm_thread == Some(id) || cpu_time(id)? > NAMED_AFTER;
                is_named.then_some((work, 0))
            });
            self.threads.extend(thread.map(|thread| (id, thread)));
        }
        self.threads
            .extend(vm_thread.filter(|_| !has_collector).map(|id| (id, (Some(JvmWork::Gc), 0))));
        for (id, (work, last)) in &mut self.threads {
            if let Some((work, now)) = work.and_then(|work| Some((work, cpu_time(*id)?))) {
                self.used[work as usize] += now.saturating_sub(std::mem::replace(last, now));
            }
        }
        Some(())
    }
}

fn work_of(name: &str) -> Option<JvmWork> {
    // From JDK 26 a long name loses its middle, and not its end.
    let head = name.split_once("..").map(|(head, _)| head).filter(|head| head.len() == 7);
    let begins =
        |start: &&str| name.starts_with(start) || head.is_some_and(|it| start.starts_with(it));
    let is_it = |(_, starts): &(_, &[&str])| starts.iter().any(begins);
    NAMES.into_iter().find(is_it).map(|(work, _)| work)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_known_however_it_is_shortened() {
        let names =
            ["C2 CompilerThre", "C1 Comp..hread0", "Shenand..ads#0", "Monitor..Thread", "..."];
        let (jit, gc) = (Some(JvmWork::Jit), Some(JvmWork::Gc));
        assert!(names.map(work_of) == [jit, jit, gc, None, None]);
    }
}
