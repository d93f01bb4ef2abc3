//! What goes wrong around the agent, with every trigger on. Sinks that fail are in `sinks.rs`.

use stackglot_soak::Setting::{G1, Parallel};
use stackglot_soak::Workload::{Java, Javascript, Threads};
use stackglot_soak::{Records, Session, Soak, files};
use stackglot_tests::{Finished, Launch, Live, Scene, Signal, eventually};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

/// Ends a JVM that is busy capturing, once it has written every kind of file.
fn interrupted(jdk: u32, end: impl FnOnce(&mut Live)) -> (Scene, Finished, Records) {
    let soak = Soak::new(jdk, &[G1], &[Java, Threads]);
    let scene = soak.scene();
    let mut session = Session::start(&soak, &scene, soak.command(&scene));
    session.await_coverage(&["cpu"]);
    eventually("a rewritten file", || {
        let mut files = scene.path("out").read_dir().ok()?.flatten();
        files.find(|file| file.path().extension().is_some_and(|end| end == "folded"))
    });
    let (mut jvm, mut records) = session.into_parts();
    end(&mut jvm);
    // The input stays open, as its end would stop the workloads first.
    eventually("the JVM's end", || {
        fs::read_to_string(format!("/proc/{}/stat", jvm.pid()))
            .ok()
            .filter(|it| it.contains(") Z "))
    });
    let finished = jvm.finish();
    records.finish(&scene);
    (scene, finished, records)
}

#[test]
fn after_sigterm_every_capture_is_written_or_counted() {
    let (scene, finished, records) = interrupted(17, |jvm| jvm.signal(Signal::TERM));
    finished.code(128 + 15);
    records.check_counts(&scene.status());
    assert_eq!(files::check(&scene).len(), 6);
}

#[test]
fn an_exit_in_mid_capture_keeps_its_code_and_counts() {
    let (scene, finished, records) = interrupted(25, |jvm| jvm.send("exit"));
    finished.code(7);
    records.check_counts(&scene.status());
    assert_eq!(files::check(&scene).len(), 6);
}

#[test]
fn after_sigkill_the_files_can_be_read() {
    let (scene, finished, _) = interrupted(21, |jvm| jvm.signal(Signal::KILL));
    assert_eq!(finished.status.signal(), Some(9));
    assert!(files::check(&scene).contains("folded"));
}

#[test]
fn a_heap_that_runs_out_of_memory_is_survived() {
    for (jdk, collector, options) in [(17, Parallel, &[][..]), (25, G1, &["vm_exceptions=true"])] {
        let soak = Soak::new(jdk, &[collector], &[]);
        let scene = soak.scene();
        let mut java = soak.java(&scene, options);
        let run = java.args(["-Xmx16m", "-Xcheck:jni", "Exhaustion"]).finish().success();
        assert_eq!(run.stdout, "recovered\n");
        assert!(!run.stderr.contains("panic"), "{}", run.stderr);
        let mut records = Records::default();
        records.finish(&scene);
        records.check_counts(&scene.status());
        assert!(records.has_checked("exception", "Stairs.java"));
    }
}

/// A plugin must be compiled, or read from the cache, for JavaScript frames to come.
fn shows_javascript(
    scene: &Scene,
    soak: &Soak,
    prepare: impl FnOnce(&mut Command) -> &mut Command,
) {
    let mut command = soak.command(scene);
    prepare(&mut command);
    let mut session = Session::start(soak, scene, command);
    session.await_coverage(&["exception"]);
    let (jvm, mut records) = session.into_parts();
    assert_eq!(jvm.finish().success().notices(), [""; 0]);
    records.finish(scene);
}

#[test]
fn plugins_work_with_no_home_and_with_a_code_cache_that_is_blocked_or_corrupt() {
    let mut soak = Soak::new(17, &[Parallel], &[Javascript]);
    (soak.triggers, soak.disturbances) = (vec!["exception".to_owned()], Vec::new());
    let scene = soak.scene();
    shows_javascript(&scene, &soak, |java| java.env_remove("HOME").env_remove("XDG_CACHE_HOME"));

    let blocked = scene.write("blocked", "a file, where the folder would go");
    shows_javascript(&scene, &soak, |java| java.env("XDG_CACHE_HOME", blocked));

    let cache = scene.path("cache");
    shows_javascript(&scene, &soak, |java| java.env("XDG_CACHE_HOME", &cache));
    let entries: Vec<_> = cache.join("stackglot/code").read_dir().unwrap().flatten().collect();
    assert!(!entries.is_empty());
    for entry in entries {
        let mut bytes = fs::read(entry.path()).unwrap();
        let half = bytes.len() / 2;
        bytes[half..].fill(0xCC);
        fs::write(entry.path(), bytes).unwrap();
    }
    shows_javascript(&scene, &soak, |java| java.env("XDG_CACHE_HOME", &cache));
}
