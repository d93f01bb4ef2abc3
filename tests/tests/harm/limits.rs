//! Descriptors, queued signals and seccomp.

use crate::{class_path, dump, java, policies, seconds, seconds_in};
use stackglot_tests::{Jdk, Launch, Live, Scene, eventually};
use std::process::Command;

const CPU: &str = "on = 'cpu'\ninterval = '5ms'";

/// Runs the command of `java` under `prlimit`, with a limit such as `--nofile=512`.
fn limited(scene: &Scene, wrappers: &[&str], java: &Command) -> Live {
    let mut command = scene.plain(wrappers[0]);
    command.args(&wrappers[1..]).arg(java.get_program()).args(java.get_args()).start()
}

fn perf_events(jvm: &Live) -> usize {
    let open = std::fs::read_dir(format!("/proc/{}/fd", jvm.pid())).unwrap();
    let targets = open.filter_map(|entry| entry.ok()?.path().read_link().ok());
    targets.filter(|target| target.to_string_lossy().contains("perf_event")).count()
}

#[test]
fn descriptors_are_a_small_share_and_go_back_when_few_are_left() {
    let scene = Scene::with_policy(&policies(&[CPU]));
    let mut jvm = limited(&scene, &["prlimit", "--nofile=512"], &java(&scene, 21, &[], &["Needs"]));
    jvm.ask("workers 80");
    eventually("a perf event, which needs perf_event_open", || {
        (perf_events(&jvm) > 0).then_some(())
    });
    let opened: u32 = jvm.ask("open 12").parse().unwrap();
    assert!(opened > 475, "{opened}");
    eventually("the descriptors to go back", || (perf_events(&jvm) == 0).then_some(()));
    jvm.ask("late 500");
    jvm.finish().success();
    let time = seconds_in(&scene.records(), "Needs.late");
    assert!((0.4..0.6).contains(&time), "{time} s");
}

#[test]
fn timers_stay_while_no_descriptor_is_free() {
    let scene = Scene::with_policy(&policies(&[CPU]));
    let mut jvm = limited(&scene, &["prlimit", "--nofile=256"], &java(&scene, 21, &[], &["Needs"]));
    jvm.ask("early 300");
    scene.wait_for_record(|_| true);
    jvm.ask("open 0");
    jvm.ask("late 2500");
    let run = jvm.finish().success();
    assert!(!run.stderr.contains("ulimit -i"), "{}", run.stderr);
    let time = seconds_in(&scene.records(), "Needs.late");
    assert!((2.2..2.8).contains(&time), "{time} s");
}

#[test]
fn timers_are_a_small_share_and_go_to_the_threads_that_run() {
    let scene =
        Scene::with_policy(&policies(&["on = 'cpu'\ninterval = '5ms'\nthread = 'started'"]));
    // A user namespace has a count of queued signals of its own, which other tests do not change.
    let wrappers = ["unshare", "--map-root-user", "prlimit", "--sigpending=100"];
    let mut jvm = limited(&scene, &wrappers, &java(&scene, 17, &[], &["Needs"]));
    jvm.ask("idlers 200");
    assert_eq!(jvm.ask("close 0"), "done");
    jvm.ask("latecomer 2000");
    jvm.finish().success().one_notice("ulimit -i");
    let records = scene.records();
    let (all, known) = (seconds(&records), seconds_in(&records, "Needs.late"));
    assert!((1.9..2.2).contains(&all) && known > 1.2, "{known} of {all} s");
}

#[test]
fn with_no_queued_signals_to_spare_it_polls() {
    let scene = Scene::with_policy(&policies(&[CPU]));
    let wrappers = ["unshare", "--map-root-user", "prlimit", "--sigpending=4"];
    let mut jvm = limited(&scene, &wrappers, &java(&scene, 17, &[], &["Needs"]));
    jvm.ask("late 500");
    assert_eq!(jvm.ask("close 0"), "done");
    jvm.finish().success().one_notice("sampling through JVMTI");
    assert!(seconds_in(&scene.records(), "Needs.late") > 0.25);
}

#[test]
fn a_seccomp_filter_that_kills_is_never_provoked() {
    let scene = Scene::with_policy(&policies(&[CPU, "on = 'wall'\nthread = 'started'"]));
    scene.compile_library("harm", "filter");
    let mut java = scene.plain(Jdk::get(25).java());
    java.env("LD_PRELOAD", scene.path("libfilter.so"));
    let mut jvm = java.args(["-cp", &class_path("harm", 17), "Needs"]).start();
    jvm.ask("idlers 1");
    let mut attach = scene.stackglot();
    attach.args(["attach", &jvm.pid().to_string(), "--policy", "policy.toml"]).finish().success();
    jvm.ask("late 1000");
    let idler = &dump(&scene, jvm.pid(), &["--locals", "--thread", "started"])[0];
    assert!(idler["frames"].as_array().unwrap().iter().any(|frame| frame.get("locals").is_some()));
    assert_eq!(jvm.finish().success().notices(), [""; 0]);
    let records = scene.records();
    assert!(seconds_in(&records, "Needs.late") > 0.6);
    assert!(records.iter().any(|record| record["trigger"] == "wall"));
}
