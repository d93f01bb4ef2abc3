//! The sampler's signal and its handler, and a second copy of the library.

use crate::{java, policies, seconds_in};
use stackglot_tests::{Jdk, Launch, Scene, Signal, agent, messages, program, programs, runtime};

const SIGURG: i32 = Signal::URG.as_raw();

fn scene_with_rival() -> Scene {
    let scene = Scene::with_policy(&policies(&["on = 'cpu'\ninterval = '5ms'"]));
    scene.compile_library("harm", "rival");
    scene
}

#[test]
fn sampling_moves_to_another_signal_when_the_application_takes_ours() {
    let scene = scene_with_rival();
    let mut jvm = java(&scene, 17, &[], &["-Djava.library.path=.", "Needs"]).start();
    jvm.ask("early 300");
    jvm.ask(&format!("handle {SIGURG}"));
    jvm.wait_for_stderr(&format!("has taken signal {SIGURG}"));
    let arrivals = jvm.ask("count 0");
    jvm.ask("late 1000");
    assert_eq!(jvm.ask("count 0"), arrivals);
    jvm.finish().success();
    assert!(seconds_in(&scene.records(), "Needs.late") > 0.8);
}

#[test]
fn resetting_every_signal_that_the_sampler_can_use_ends_nothing() {
    let scene = scene_with_rival();
    let mut jvm = java(&scene, 17, &[], &["-Djava.library.path=.", "Needs"]).start();
    jvm.ask("early 300");
    for signal in [Signal::URG, Signal::STKFLT, Signal::POWER, Signal::VTALARM, Signal::PROF] {
        jvm.ask(&format!("reset {}", signal.as_raw()));
    }
    jvm.ask("late 1500");
    jvm.finish().success();
    assert!(seconds_in(&scene.records(), "Needs.late") > 0.8);
}

#[test]
fn the_handler_neither_allocates_nor_locks_while_it_reads_an_interpreter() {
    let tables = ["on = 'cpu'\ninterval = '1ms'\ndepth = 4", "on = 'wall'\ndepth = 4"];
    let scene = Scene::with_policy(&policies(&tables));
    scene.compile_library("harm", "watchman");
    let mut java = scene.java_with_agent(&Jdk::get(21), &[]);
    java.env("LD_PRELOAD", scene.path("libwatchman.so")).args(["-XX:+UseG1GC", "-cp"]);
    java.args([&runtime("rhino-1.7"), "org.mozilla.javascript.tools.shell.Main", "-opt", "-1"]);
    let mut jvm = java.arg(programs().join("guests/server.js")).start();
    jvm.wait_for_stderr("watched");
    let is_interpreted = |record: &&_| crate::has_function(record, "pong");
    stackglot_tests::eventually("many samples of interpreted frames", || {
        (scene.records().iter().filter(is_interpreted).count() > 300).then_some(())
    });
    jvm.finish().success();
}

#[test]
fn a_second_copy_of_the_library_leaves_the_jvm_to_the_first() {
    let scene = Scene::with_policy(&policies(&["on = 'exception'"]));
    std::fs::copy(agent(), scene.path("second.so")).unwrap();
    let mut java = scene.java_with_agent(&Jdk::get(21), &[]);
    java.arg(format!("-agentpath:{}=policy=policy.toml", scene.path("second.so").display()));
    let mut jvm = java.args(["-cp", &program("Console"), "Console"]).start();
    jvm.ask("throw java.io.IOException the application's");
    jvm.finish().success().one_notice("named twice");
    let records = scene.records();
    assert_eq!(messages(&records).iter().filter(|text| **text == "the application's").count(), 1);
    assert!(records.iter().all(|record| record["exception"]["class"] != "java.lang.LinkageError"));
}
