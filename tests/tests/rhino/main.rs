//! The `rhino` plugin, on real runtimes.

mod javascript;

use javascript::{PROBES, Stacks, assert_no_plumbing, captured, mixed, reported};
use stackglot_tests::{
    Finished, Jdk, Launch, Scene, capture_policy, program_with, repository, runtime,
};
use std::path::PathBuf;

/// A name in `runtimes.txt`, and a JDK.
type Version = (&'static str, u32);

const V1_7_14: Version = ("rhino-1.7.14", 17);
const V1_7: Version = ("rhino-1.7", 25);
const V1_8: Version = ("rhino-1.8", 17);
const V1_9: Version = ("rhino-1.9", 21);

const MODES: [&str; 2] = ["interpreted", "compiled"];
const QUICK: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

fn programs() -> PathBuf {
    repository().join("plugins/rhino/tests/programs")
}

fn class_path(name: &str) -> String {
    let classes = program_with(programs(), &Jdk::get(17), &["-cp", &runtime(V1_7_14.0)]);
    format!("{classes}:{}:{}:{}", programs().display(), runtime(name), runtime("underscore"))
}

fn java(scene: &Scene, (name, jdk): Version, arguments: &[String]) -> Finished {
    let mut command = scene.run(Jdk::get(jdk).java());
    command.env("LC_ALL", "C.UTF-8").args(QUICK).args(["-cp", &class_path(name)]);
    command.args(arguments).finish().success()
}

/// Runs each script in each mode.
fn rhino(scene: &Scene, version: Version, modes: &[&str], scripts: &[&str]) -> Finished {
    let runs = modes.iter().flat_map(|mode| scripts.iter().map(move |s| format!("{mode}:{s}")));
    java(scene, version, &["Host".to_owned()].into_iter().chain(runs).collect::<Vec<_>>())
}

fn of_script<'a>(stacks: &'a Stacks, mode: &str, script: &str) -> Vec<(&'a str, &'a [String])> {
    let prefix = format!("{mode} {script} ");
    let stacks = stacks.iter();
    stacks.filter_map(|(name, stack)| Some((name.strip_prefix(&prefix)?, &stack[..]))).collect()
}

fn stacks_are_those_that_rhino_reports(version: Version) {
    let scripts = [
        ("constructs.js", 33),
        ("library.js", 18),
        ("generators.js", 17),
        ("random_graph.js", 541),
    ];
    let scene = Scene::with_policy(&capture_policy(PROBES));
    let run = rhino(&scene, version, &MODES, &scripts.map(|(script, _)| script));
    let (ours, rhinos) = (captured(&scene), reported(&run.stdout));
    assert_no_plumbing(&scene);
    assert_eq!(run.notices(), [""; 0]);
    for (script, count) in scripts {
        for mode in MODES {
            // Generators spoil the interpreter's own report, but not that of compiled code.
            let yields = ["generators.js", "random_graph.js"].contains(&script);
            let expected = of_script(&rhinos, if yields { "compiled" } else { mode }, script);
            let got = of_script(&ours, mode, script);
            assert_eq!((got.len(), expected.len()), (count, count), "{mode} {script}");
            for (got, expected) in got.iter().zip(&expected) {
                assert_eq!(got, expected, "{mode} {script}");
            }
        }
    }
}

fn exceptions_are_captured_once_under_their_own_names(version: Version) {
    let scene = javascript::exception_scene();
    let run = rhino(&scene, version, &MODES, &["exceptions.js"]);
    assert_eq!(run.notices(), [""; 0]);
    javascript::assert_exceptions(&scene, &run.stdout, MODES.len());
}

/// Rhino's own report is wrong here from 1.9, so these stacks are model-labelled.
fn a_tail_call_replaces_its_caller(version: Version) {
    let scene = Scene::with_policy(&capture_policy(PROBES));
    rhino(&scene, version, &["tail-calls"], &["tail_calls.js"]);
    let stacks = captured(&scene);
    let expected = [
        ("direct", &["leaf tail_calls.js:3", "<anonymous> tail_calls.js:14"][..]),
        (
            "through Java",
            &["leaf tail_calls.js:3", "waits tail_calls.js:11", "<anonymous> tail_calls.js:15"],
        ),
    ];
    for (probe, expected) in expected {
        assert_eq!(stacks[&format!("tail-calls tail_calls.js {probe}")], expected);
    }
}

macro_rules! on {
    ($module:ident, $version:ident) => {
        mod $module {
            #[test]
            fn stacks() {
                super::stacks_are_those_that_rhino_reports(super::$version);
            }

            #[test]
            fn exceptions() {
                super::exceptions_are_captured_once_under_their_own_names(super::$version);
            }

            #[test]
            fn tail_calls() {
                super::a_tail_call_replaces_its_caller(super::$version);
            }
        }
    };
}

on!(on_1_7_14, V1_7_14);
on!(on_1_7, V1_7);
on!(on_1_8, V1_8);
on!(on_1_9, V1_9);

#[test]
fn runs_that_only_look_alive_are_never_shown() {
    for version in [V1_7, V1_8] {
        let scene = Scene::with_policy(&capture_policy(PROBES));
        let run = rhino(&scene, version, &MODES, &["leaks.js"]);
        let (ours, rhinos) = (captured(&scene), reported(&run.stdout));
        let got = of_script(&ours, "interpreted", "leaks.js");
        let expected = of_script(&rhinos, "compiled", "leaks.js");
        assert_eq!(got.len(), expected.len());
        let mut unresolved = 0;
        for ((probe, got), (_, expected)) in got.iter().zip(expected) {
            let shown = got.split(|frame| frame == "?").next().unwrap();
            assert!(expected.starts_with(shown), "{probe}: {got:?} is not {expected:?}");
            unresolved += usize::from(shown.len() < got.len());
        }
        assert!((1..got.len() / 4).contains(&unresolved), "{unresolved} of {}", got.len());
    }
}

#[test]
fn java_frames_stay_in_order_among_script_frames_and_depth_counts_what_is_shown() {
    let expected = [
        "java.lang.NumberFormatException.forInputString",
        "java.lang.Integer.parseInt",
        "java.lang.Integer.parseInt",
        "price sandwich.js:3",
        "ring sandwich.js:8",
        "Host.relay",
        "<anonymous> sandwich.js:8",
        "checkout sandwich.js:7",
        "<anonymous> sandwich.js:12",
        "Host.run",
        "Host.enter",
        "Host.main",
    ];
    let class = "class = ['java.lang.NumberFormatException']";
    let short = format!(
        "{class}\n[[policy]]\nname = 'short'\non = 'exception'\n{class}\ndepth = 7\nto = ['short']\n\
         [sink.short]\nformat = 'jsonl'\npath = 'short.jsonl'"
    );
    for version in [V1_7_14, V1_9] {
        let scene = Scene::with_policy(&capture_policy(&short));
        rhino(&scene, version, &MODES, &["sandwich.js"]);
        let stacks = |file| scene.records_in(file).iter().map(mixed).collect::<Vec<_>>();
        assert_eq!(stacks("captures.jsonl"), [expected; 2]);
        assert_eq!(stacks("short.jsonl"), [&expected[..7]; 2]);
    }
}

fn nested(versions: [Version; 2]) -> (Vec<Vec<String>>, Finished) {
    let scene = Scene::with_policy(&capture_policy(PROBES));
    let [outer, inner] = versions.map(|(name, _)| class_path(name));
    let run = java(&scene, V1_9, &["Embedder".to_owned(), MODES[0].to_owned(), outer, inner]);
    let is_script = |frame: &String| frame.contains(".js") || frame.ends_with("interpretLoop");
    let scripts = |record| mixed(record).into_iter().filter(is_script).collect();
    (scene.records().iter().map(scripts).collect(), run)
}

#[test]
fn two_versions_in_separate_class_loaders_share_a_stack() {
    let (stacks, run) = nested([V1_7, V1_9]);
    let after = ["visit nested.js:4", "each nested.js:7", "<anonymous> nested.js:7"];
    let waiting = ["visit nested.js:3", "each nested.js:7", "<anonymous> nested.js:7"];
    assert_eq!(stacks, [[after, waiting].concat(), after.to_vec()]);
    assert_eq!(run.notices(), [""; 0]);
}

#[test]
fn two_interpreters_that_cannot_be_told_apart_are_unresolved() {
    let (stacks, run) = nested([V1_7, V1_7_14]);
    assert_eq!(stacks[0], ["org.mozilla.javascript.Interpreter.interpretLoop"; 4]);
    assert_eq!(stacks[1][0], "visit nested.js:4");
    run.one_notice("several copies of Rhino");
}
