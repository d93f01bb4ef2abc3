//! The `groovy` plugin, on real runtimes.

use stackglot_tests::{
    Finished, Jdk, Launch, Scene, Value, capture_policy, frames, messages, program_with,
    repository, runtime,
};
use std::path::PathBuf;

const PROBES: &str = "class = ['java.lang.IllegalStateException']";
const JDK_FRAMES: [&str; 3] =
    ["java java.util.", "java java.lang.Class.", "java java.lang.Thread."];

fn programs() -> PathBuf {
    repository().join("plugins/groovy/tests/programs")
}

fn java(scene: &Scene, jdk: u32, arguments: &[&str]) -> Finished {
    let mut command = scene.run(Jdk::get(jdk).java());
    command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]);
    let finished = command.args(arguments).finish().success();
    assert_eq!(finished.notices(), [""; 0]);
    finished
}

fn groovy(scene: &Scene, (name, jdk): (&str, u32), flags: &[&str], script: &str) -> Finished {
    scene.write("oracle/Oracle.groovy", std::fs::read(programs().join("Oracle.groovy")).unwrap());
    let (class_path, script) = (runtime(name) + ":.", programs().join(script));
    let main = ["-cp", &class_path, "groovy.ui.GroovyMain", script.to_str().unwrap()];
    java(scene, jdk, &[flags, &main].concat())
}

/// The frames, without the lines of the JDK's, which differ between its releases.
fn stable_frames(record: &Value) -> Vec<String> {
    let stable = |frame: String| match frame.strip_prefix("java java.") {
        Some(rest) => format!("java java.{}", rest.split(' ').next().unwrap()),
        None => frame,
    };
    frames(record).into_iter().map(stable).collect()
}

fn stacks_are_those_that_groovy_reports(version: (&str, u32), flags: &[&str]) {
    let scene = Scene::with_policy(&capture_policy(PROBES));
    let run = groovy(&scene, version, flags, "members.groovy");
    let lines = |tag| run.stdout.lines().filter_map(move |line| line.strip_prefix(tag));
    let records = scene.records();
    assert_eq!((records.len(), lines("STATED\t").count()), (18, 18));
    for ((record, names), trace) in records.iter().zip(lines("STATED\t")).zip(lines("GROOVY\t")) {
        let places = trace.split('\t').filter(|at| at.contains(".groovy:") && !at.ends_with(":-1"));
        let names: Vec<&str> =
            ["oracle.Oracle.probe"].into_iter().chain(names.split('\t')).collect();
        assert_eq!(names.len(), places.clone().count(), "{names:?} {trace}");
        let expected: Vec<String> = names
            .iter()
            .zip(places)
            .map(|(name, place)| format!("groovy {name} {place}"))
            .collect();
        // What is not the program's is the JDK's: none is the runtime's, or reflection.
        let mut shown = frames(record);
        shown.retain(|frame| !JDK_FRAMES.iter().any(|start| frame.starts_with(start)));
        assert_eq!(shown, expected, "{}", record["exception"]["message"]);
    }
}

#[test]
fn on_4() {
    stacks_are_those_that_groovy_reports(("groovy-4", 17), &[]);
}

#[test]
fn on_4_without_invokedynamic() {
    stacks_are_those_that_groovy_reports(("groovy-4", 21), &["-Dgroovy.target.indy=false"]);
}

#[test]
fn on_5() {
    stacks_are_those_that_groovy_reports(("groovy-5", 25), &[]);
}

#[test]
fn java_frames_stay_in_order_among_groovy_frames() {
    let keys = "class = ['java.lang.NumberFormatException']\nwithin = ['shop.Cart.*']";
    let scene = Scene::with_policy(&capture_policy(keys));
    groovy(&scene, ("groovy-5", 21), &[], "sandwich.groovy");
    let [record] = &scene.records()[..] else { panic!("{:?}", scene.records()) };
    let expected = [
        "java java.lang.NumberFormatException.forInputString",
        "java java.lang.Integer.parseInt",
        "java java.lang.Integer.parseInt",
        "groovy shop.Weighed.grams sandwich.groovy:7",
        "groovy shop.Cart.plus.<closure> sandwich.groovy:12",
        "java java.util.Collections.min",
        "groovy shop.Cart.plus sandwich.groovy:12",
        "groovy shop.sandwich.run sandwich.groovy:17",
    ];
    assert_eq!(stable_frames(record), expected);
}

#[test]
fn each_error_is_recorded_once_and_failed_look_ups_are_not() {
    for version in [("groovy-4", 21), ("groovy-5", 17)] {
        // The launcher's start-up is watched too.
        let keys = "class = ['!java.lang.LinkageError', '!java.lang.ReflectiveOperationException']";
        let scene = Scene::with_policy(&capture_policy(keys));
        let run = groovy(&scene, version, &[], "errors.groovy");
        let caught =
            run.stdout.lines().filter_map(|line| line.strip_prefix("CAUGHT\t")?.split_once('\t'));
        let (classes, texts): (Vec<&str>, Vec<&str>) = caught.unzip();
        let records = scene.records();
        let recorded: Vec<&Value> =
            records.iter().map(|record| &record["exception"]["class"]).collect();
        assert_eq!(recorded, classes, "{:?}", messages(&records));

        let mut expected = texts;
        expected[0] = "No signature of method: checkout for class: Cart";
        expected[3] = "No signature of method: undeclared for class: errors";
        let first_lines = messages(&records).into_iter().map(|text| text.lines().next().unwrap());
        assert_eq!(first_lines.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn two_versions_run_scripts_of_any_name_and_known_stacks_run_no_wasm() {
    let host = program_with(programs().join("Embedder"), &Jdk::get(17), &[]);
    let expected = [
        "java Embedder$Probe.run Embedder.java:39",
        "groovy Rule.check.<closure> Script1.groovy:2",
        "groovy Rule.check Script1.groovy:2",
        "groovy Script.run.<closure> Script1.groovy:4",
        "java Embedder$Step.run Embedder.java:28",
        "groovy Rule.check.<closure> pricing.rules:2",
        "groovy Rule.check pricing.rules:2",
        "groovy pricing.run.<closure> pricing.rules:4",
        "java Embedder$Step.run Embedder.java:28",
        "java Embedder.main Embedder.java:47",
    ];
    let scene = Scene::with_policy(&capture_policy(PROBES));
    let (old, new) = (runtime("groovy-4"), runtime("groovy-5"));
    java(&scene, 21, &["-cp", &host, "Embedder", "500", &old, &new]);
    let records = scene.records();
    assert_eq!(records.len(), 500);
    for record in &records {
        assert_eq!(frames(record), expected);
    }
    // One call for each method, and none for each capture.
    assert!(scene.status()["plugins"]["groovy"]["calls"].as_u64().unwrap() < 200);
}

#[test]
fn frames_have_their_variables() {
    let scene = Scene::with_policy(&capture_policy(&format!("{PROBES}\nlocals = true")));
    let run = groovy(&scene, ("groovy-5", 21), &[], "variables.groovy");
    let [record] = &scene.records()[..] else { panic!("{:?}", scene.records()) };
    assert_eq!(run.stdout.lines().count(), 4);
    for line in run.stdout.lines() {
        let [frame, name, value] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let frame = &record["frames"][frame.parse::<usize>().unwrap()];
        assert_eq!(frame["lang"], "groovy");
        assert_eq!(frame["locals"][name]["value"], value, "{frame}");
    }
}
