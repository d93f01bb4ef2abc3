//! The short form of the soak. Between them, these cover every workload, collector and neighbour.

mod faults;

use stackglot_soak::Setting::*;
use stackglot_soak::Workload::*;
use stackglot_soak::{Session, Setting, Soak, Workload};
use stackglot_tests::POLICY;
use std::time::Duration;

fn soak(jdk: u32, settings: &[Setting], workloads: &[Workload]) {
    let summary = Soak::new(jdk, settings, &[workloads, &[Java, Threads]].concat())
        .run(Duration::from_secs(3));
    assert!(summary.calls > 0 && summary.status["reloads"] != 0);
}

#[test]
fn jdk_17_with_parallel_and_jni_checks() {
    soak(17, &[Parallel, C1, CheckJni], &[Javac, Javascript]);
}

#[test]
fn jdk_17_with_the_interpreter_alone() {
    soak(17, &[Shenandoah, Xint], &[H2]);
}

#[test]
fn jdk_21_with_zgc_beside_async_profiler() {
    soak(21, &[Zgc, AsyncProfiler], &[Ruby]);
}

#[test]
fn jdk_25_with_shenandoah_and_compact_headers() {
    soak(25, &[Shenandoah, CompactHeaders], &[Python]);
}

#[test]
fn jdk_25_with_g1_beside_open_telemetry() {
    soak(25, &[G1, C1, Opentelemetry], &[Tomcat]);
}

#[test]
fn big_classes_unload_under_deep_stacks() {
    soak(25, &[G1], &[Unloading]);
}

#[test]
fn jdk_21_with_virtual_threads_that_ask_about_each_other() {
    soak(21, &[G1], &[Peers]);
}

#[test]
fn jdk_17_with_tight_limits_and_a_rewriting_agent() {
    soak(17, &[G1, C1], &[Limits, Resident, Rewriter]);
}

#[test]
fn fifty_thousand_script_class_loaders_unload_and_leave_bounded_memory() {
    let mut soak = Soak::new(25, &[G1], &[Loaders]);
    (soak.triggers, soak.disturbances) = (vec!["exception".into()], Vec::new());
    let scene = soak.scene();
    // Small records, so that a backlog in the queue does not pass for growth.
    scene.write(
        POLICY,
        "sink.out = { path = 'out/all.jsonl', max_size = '256KiB' }\n\
         [[policy]]\nname = 'exception'\non = 'exception'\ndepth = 2\nto = 'out'",
    );
    let mut session = Session::start(&soak, &scene, soak.command(&scene));
    // Memory rises until the table of methods is replaced, and then falls. Each half has such peaks.
    let [early, late] = [25_000, 50_000].map(|loaders| {
        let mut peak = 0;
        while session.ask("rounds")["loaders"].as_u64() < Some(loaders / 100) {
            peak = peak.max(session.ask("memory").as_i64().unwrap() >> 20);
            std::thread::sleep(Duration::from_millis(200));
        }
        peak
    });
    println!("at most {early} MiB for the first 25,000 loaders, and {late} MiB for the next");
    let counts = &session.finish().status["policies"]["exception"];
    assert!(counts["written"].as_u64() >= Some(50_000), "{counts}");
    assert!(late - early < 16 && late < 64, "from {early} MiB to {late} MiB");
}
