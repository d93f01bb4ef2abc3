//! The `nashorn` plugin, on real runtimes. Most of the programs are Rhino's.

#[path = "rhino/javascript.rs"]
mod javascript;

use javascript::{PROBES, assert_no_plumbing, captured, mixed, reported};
use stackglot_tests::{
    Finished, Jdk, Launch, Scene, capture_policy, program_with, repository, runtime,
};

const NEWEST: &str = "nashorn-15";
const OLDEST: &str = "nashorn-15.3";

fn class_path(name: &str) -> String {
    let [own, shared] = ["nashorn", "rhino"]
        .map(|name| repository().join(format!("plugins/{name}/tests/programs")));
    let classes = program_with(own.join("Host"), &Jdk::get(17), &["-cp", &runtime(NEWEST)]);
    let (own, shared) = (own.display(), shared.display());
    format!("{classes}:{own}:{shared}:{}:{}", runtime(name), runtime("underscore"))
}

fn java(scene: &Scene, jdk: u32, class_path: &str, arguments: &[&str]) -> Finished {
    let mut command = scene.run(Jdk::get(jdk).java());
    command.env("LC_ALL", "C.UTF-8").args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]);
    let finished = command.args(["-cp", class_path]).args(arguments).finish().success();
    assert_eq!(finished.notices(), [""; 0]);
    finished
}

fn stacks_are_those_that_nashorn_reports(name: &str, jdk: u32, runs: &[&str], at_least: usize) {
    let scene = Scene::with_policy(&capture_policy(PROBES));
    let run = java(&scene, jdk, &class_path(name), &[&["Host"], runs].concat());
    let (ours, nashorns) = (captured(&scene), reported(&run.stdout));
    assert!(ours.len() == nashorns.len() && ours.len() >= at_least, "{}", ours.len());
    for (ours, nashorns) in ours.iter().zip(&nashorns) {
        assert_eq!(ours, nashorns);
    }
    assert_no_plumbing(&scene);
}

#[test]
fn on_the_newest() {
    let runs = [
        "optimistic:constructs.js",
        "optimistic:library.js",
        "eager:constructs.js",
        "eager:random_graph.js",
    ];
    stacks_are_those_that_nashorn_reports(NEWEST, 25, &runs, 400);
}

#[test]
fn on_the_oldest() {
    stacks_are_those_that_nashorn_reports(OLDEST, 17, &["optimistic:constructs.js"], 33);
}

/// These stacks are model-labelled.
#[test]
fn arrows_accessors_and_split_functions_have_their_source_names() {
    let scene = Scene::with_policy(&capture_policy(PROBES));
    let run = java(&scene, 21, &class_path(NEWEST), &["Host", "eager:names.js"]);
    assert!(run.stdout.contains("huge$:split"), "the function has not been split");
    let stacks = captured(&scene);
    assert_eq!(stacks.len(), 3);
    for (probe, stack) in stacks {
        assert_eq!(probe, format!("eager names.js {}", stack.join(", ")));
    }
}

#[test]
fn exceptions_are_captured_once_under_their_own_names() {
    for (name, jdk, mode) in [(NEWEST, 21, "optimistic"), (OLDEST, 17, "eager")] {
        let scene = javascript::exception_scene();
        let run = java(&scene, jdk, &class_path(name), &["Host", &format!("{mode}:exceptions.js")]);
        javascript::assert_exceptions(&scene, &run.stdout, 1);
    }
}

#[test]
fn java_frames_stay_in_order_among_script_frames() {
    let scene = Scene::with_policy(&capture_policy("class = ['java.lang.NumberFormatException']"));
    java(&scene, 17, &class_path(NEWEST), &["Host", "optimistic:sandwich.js"]);
    let expected = [
        "java.lang.NumberFormatException.forInputString",
        "java.lang.Integer.parseInt",
        "java.lang.Integer.parseInt",
        "price sandwich.js:3",
        "ring sandwich.js:8",
        "Host.relay",
        "<anonymous> sandwich.js:8",
        "checkout sandwich.js:7",
        "<program> sandwich.js:12",
        "javax.script.AbstractScriptEngine.eval",
        "Host.run",
        "Host.enter",
        "Host.main",
    ];
    assert_eq!(scene.records().iter().map(mixed).collect::<Vec<_>>(), [expected]);
}

#[test]
fn two_versions_in_separate_class_loaders_share_a_stack() {
    let scene = Scene::with_policy(&capture_policy(PROBES));
    let source = repository().join("plugins/rhino/tests/programs/Embedder");
    let embedder = program_with(source, &Jdk::get(17), &[]);
    java(&scene, 21, &embedder, &["Embedder", "eager", &class_path(OLDEST), &class_path(NEWEST)]);
    let scripts =
        |record| mixed(record).into_iter().filter(|frame| frame.contains(".js")).collect();
    let stacks: Vec<Vec<String>> = scene.records().iter().map(scripts).collect();
    let after = ["visit nested.js:4", "each nested.js:7", "<program> nested.js:7"];
    let waiting = ["visit nested.js:3", "each nested.js:7", "<program> nested.js:7"];
    assert_eq!(stacks, [[after, waiting].concat(), after.to_vec()]);
}
