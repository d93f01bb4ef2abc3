//! Runs each benchmark beside its peer, and prints the tables of `docs/performance.md`.
//!
//! `scripts/bench [NAME]...` builds what they need. With no name, all run.

mod api;
mod exceptions;
mod figures;
mod frames;
mod guests;
mod idle;
mod labels;
mod profiled;
mod profiles;
mod programs;
mod report;
mod sent;
mod start_up;
mod threads;
mod walks;

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use stackglot_tests::{Jdk, program_with, repository};
use std::process::ExitCode;

const BENCHMARKS: [(&str, fn()); 20] = [
    ("walks", walks::run),
    ("exceptions", exceptions::costs),
    ("verdicts", exceptions::verdicts),
    ("trace-ids", labels::run),
    ("start-up", start_up::run),
    ("idle", idle::run),
    ("accuracy", profiles::accuracy),
    ("agreement", profiles::agreement),
    ("samples", profiles::costs),
    ("every-allocation", profiles::every_allocation),
    ("policies", profiles::ready_policies),
    ("left-on", profiles::left_on),
    ("guests", guests::run),
    ("frames", frames::run),
    ("api", api::java),
    ("raise", api::ruby),
    ("programs", programs::run),
    ("threads", threads::run),
    ("report", report::run),
    ("sent", sent::run),
];

/// What the JVM would choose with more processors, and a heap whose pages are all in place.
const AS_A_SERVER: [&str; 4] = ["-XX:+UseG1GC", "-Xms512m", "-Xmx512m", "-XX:+AlwaysPreTouch"];

/// The oldest and the newest.
fn jdks() -> [Jdk; 2] {
    [17, 25].map(Jdk::get)
}

/// Keeps the processes that `work` starts on one processor. Two may be threads of one core, and then the
/// agent's worker would slow the thread that is being timed.
fn use_one_processor<T>(work: impl FnOnce() -> T) -> T {
    let (all, mut one) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    one.set(sched_getcpu());
    sched_setaffinity(None, &one).unwrap();
    let result = work();
    sched_setaffinity(None, &all).unwrap();
    result
}

fn classes() -> String {
    program_with(repository().join("bench/programs"), &Jdk::get(17), &["--release=11"])
}

fn main() -> ExitCode {
    let (wanted, names): (Vec<String>, _) =
        (std::env::args().skip(1).collect(), BENCHMARKS.map(|(name, _)| name));
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("no benchmark is named `{unknown}`; there are: {}", names.join(", "));
        return ExitCode::from(2);
    }
    for (name, run) in BENCHMARKS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            run();
        }
    }
    ExitCode::SUCCESS
}
