//! Limits that the workloads fit in, but not beside an agent that takes what it likes.

use crate::{Setting, Soak, Workload};
use stackglot_tests::Scene;
use std::fs;
use std::process::Command;

const DESCRIPTORS: u64 = 512;
/// Beyond those that the user's other processes hold, which count towards the same limit.
const SIGNALS: u64 = 256;
const JDK_METASPACE_MIB: u64 = 24;

/// The same `java` command, under a tight `ulimit -n` and `ulimit -i`.
pub(crate) fn with_few_descriptors_and_signals(java: &Command, scene: &Scene) -> Command {
    let mut limited = scene.plain("prlimit");
    limited.arg(format!("--nofile={DESCRIPTORS}"));
    limited.arg(format!("--sigpending={}", queued_signals() + SIGNALS));
    limited.arg(java.get_program()).args(java.get_args());
    limited
        .args([format!("-Dsoak.descriptors={DESCRIPTORS}"), format!("-Dsoak.signals={SIGNALS}")]);
    limited
}

/// Of all this user's processes. Each timer counts as one.
fn queued_signals() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let counts = status.lines().find_map(|line| line.strip_prefix("SigQ:")).expect("it has SigQ");
    counts.split('/').next().unwrap().trim().parse().unwrap()
}

/// The flag that leaves the workloads little more Metaspace than they need. Under a concurrent collector
/// they reach such a limit with no agent too, and then race the collector, so there they have none. Nor on 11, which
/// cannot use freed Metaspace again for blocks of another size.
pub(crate) fn metaspace(soak: &Soak) -> Option<String> {
    if soak.jdk.version < 16
        || soak.settings.iter().any(|it| matches!(it, Setting::Zgc | Setting::Shenandoah))
    {
        return None;
    }
    let neighbour = if soak.settings.contains(&Setting::Opentelemetry) { 60 } else { 0 };
    let mib = JDK_METASPACE_MIB
        + neighbour
        + soak.workloads.iter().map(|it| metaspace_mib(*it)).sum::<u64>();
    Some(format!("-XX:MaxMetaspaceSize={mib}m"))
}

/// What each keeps loaded, with a margin.
fn metaspace_mib(workload: Workload) -> u64 {
    use Workload::*;
    match workload {
        Resident => 85,
        Ruby => 28,
        Python | Tomcat | Javac => 16,
        H2 => 10,
        Javascript | Loaders | Unloading => 4,
        Java | Threads | Peers | Limits | Rewriter => 0,
    }
}
