//! The paths that serve where the native walker or signals cannot.

use crate::{dump, has_function, java, policies, seconds, seconds_in};
use serde_json::json;
use stackglot_tests::{Jdk, Launch, Scene, frames, program};

#[test]
fn jvmti_gives_the_frames_that_the_native_walker_does() {
    for jdk in Jdk::all() {
        let [(native, _), (jvmti, walks)] = ["walker=native", "walker=jvmti"].map(|option| {
            let scene =
                Scene::with_policy(&policies(&["on = 'exception'\nclass = '*.IOException'"]));
            let mut java = scene.java_with_agent(&jdk, &[option]);
            let mut jvm = java.args(["-cp", &program("Console"), "Console"]).start();
            jvm.ask("throw java.io.IOException closed");
            assert_eq!(jvm.finish().success().notices(), [""; 0]);
            (
                scene.records().iter().map(frames).collect::<Vec<_>>(),
                scene.status()["walks"].clone(),
            )
        });
        assert!(!native.is_empty() && walks["native"] == 0, "{jdk}: {walks}");
        assert_eq!(walks["fallback_causes"], json!({"walker_off": walks["fallback"]}), "{jdk}");
        assert_eq!(native, jvmti, "{jdk}");
    }
}

/// Two parts of known CPU time, and a thread that only waits.
fn is_profiled_and_dumped(jdk: u32, option: &str, flags: &[&str]) {
    let scene = Scene::with_policy(&policies(&["on = 'cpu'", "on = 'wall'\nthread = 'started'"]));
    let mut jvm = java(&scene, jdk, &[option], &[flags, &["Needs"]].concat()).start();
    jvm.ask("idlers 1");
    scene.wait_for_record(|record| record["trigger"] == "wall");
    jvm.ask("early 400");
    jvm.ask("late 1200");
    let timers = std::fs::read_to_string(format!("/proc/{}/timers", jvm.pid())).unwrap();
    assert_eq!(timers, "", "polling needs no timer");
    if flags.is_empty() {
        let idler = &dump(&scene, jvm.pid(), &["--thread", "started"])[0];
        assert!(has_function(idler, "java.util.concurrent.locks.LockSupport.park"), "{idler}");
    }
    jvm.finish().success();
    let records = scene.records();
    let [early, late] = ["Needs.early", "Needs.late"].map(|part| seconds_in(&records, part));
    assert!((0.2..0.6).contains(&early) && (0.9..1.4).contains(&late), "{early} and {late} s");
}

#[test]
fn the_polling_sampler_finds_the_split() {
    is_profiled_and_dumped(21, "sampler=polling", &[]);
}

#[test]
fn samples_and_dumps_work_with_no_native_walker() {
    is_profiled_and_dumped(25, "walker=jvmti", &[]);
}

#[test]
fn samples_come_from_jvmti_while_the_self_check_has_met_no_compiled_code() {
    let flags =
        ["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,java.lang.StackglotCheck::*"];
    is_profiled_and_dumped(17, "walker=native", &flags);
}

#[test]
fn threads_that_end_before_their_sample_are_counted() {
    for option in ["walker=native", "sampler=polling"] {
        let scene = Scene::with_policy(&policies(&["on = 'cpu'"]));
        let mut jvm = java(&scene, 21, &[option], &["Needs"]).start();
        jvm.ask("early 300");
        // With timers, each has one chance in five of a sample.
        let truth = jvm.ask("brief 2500").parse::<f64>().unwrap() / 1e9;
        assert_eq!(jvm.finish().success().notices(), [""; 0]);
        let records = scene.records();
        let time = seconds(records.iter().filter(|record| record["thread"]["name"] == "brief"));
        assert!((0.9..1.15).contains(&(time / truth)), "{option}: {time} of {truth} s");
        let samples = &scene.status()["samples"];
        let causes = samples["unknown_causes"].as_object().unwrap();
        let counts = causes.values().map(|count| count.as_u64().unwrap());
        let has_cause = option == "walker=native" || causes.contains_key("not_sampled");
        assert!(has_cause && samples["unknown"] == counts.sum::<u64>(), "{samples}");
    }
}
