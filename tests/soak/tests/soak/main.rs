//! The short form of the soak. Between them, these cover every workload, collector and neighbour.

mod faults;

use stackglot_soak::Setting::*;
use stackglot_soak::Workload::*;
use stackglot_soak::{Session, Setting, Soak, Workload};
use std::time::Duration;

fn soak(jdk: u32, settings: &[Setting], workloads: &[Workload]) {
    let summary = Soak::new(jdk, settings, &[workloads, &[Java, Threads]].concat())
        .run(Duration::from_secs(3));
    assert!(summary.calls > 0 && summary.status["reloads"] != 0);
}

#[test]
fn jdk_17_with_parallel_and_jni_checks() {
    soak(17, &[Parallel, CheckJni], &[Javac, Javascript, Loaders]);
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
    soak(25, &[G1, Opentelemetry], &[Tomcat]);
}

#[test]
fn fifty_thousand_script_class_loaders_unload_and_leave_bounded_memory() {
    let mut soak = Soak::new(25, &[G1], &[Loaders]);
    soak.disturbances.clear();
    let scene = soak.scene();
    let mut session = Session::start(&soak, &scene, soak.command(&scene));
    let mut memory_after = |loaders: u64| {
        while session.ask("rounds")["loaders"].as_u64() < Some(loaders / 100) {
            session.tick();
        }
        session.ask("loaders");
        session.ask("memory").as_i64().unwrap() >> 20
    };
    let (early, late) = (memory_after(10_000), memory_after(50_000));
    println!("{early} MiB after 10,000 loaders, and {late} MiB after 50,000");
    session.finish();
    assert!(late - early < 32, "from {early} MiB to {late} MiB");
}
