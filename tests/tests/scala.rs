//! The `scala` plugin, on what real compilers make.

use stackglot_tests::{
    Finished, Jdk, Launch, Scene, Value, capture_policy, frames, program_with, repository, runtime,
};
use std::path::PathBuf;

const QUICK: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];
/// The probes, every error of two programs, and control flow when it is asked for by name.
const POLICIES: &str = "class = ['java.lang.IllegalStateException']

[[policy]]
name = 'errors'
on = 'exception'
class = ['java.lang.Throwable', '!java.lang.LinkageError', '!java.lang.ReflectiveOperationException']
within = ['shop.Control.*', 'shop.Till.*']
locals = true
to = ['errors']

[[policy]]
name = 'control'
on = 'exception'
class = ['scala.runtime.NonLocalReturnControl', '*.BreakControl', '*$Break']
to = ['control']

[sink]
errors = { format = 'jsonl', path = 'errors.jsonl' }
control = { format = 'jsonl', path = 'control.jsonl' }";
const OWN_FILES: [&str; 3] = ["Calls.scala", "Members.scala", "Three.scala"];

fn programs() -> PathBuf {
    repository().join("plugins/scala/tests/programs")
}

/// Compiles into the scene's folder `version`, and returns the class path to run that with.
fn compile(scene: &Scene, version: &str, files: &[&str]) -> String {
    let (compiler, classes) = (runtime(&format!("scala-{version}")), scene.path(version));
    std::fs::create_dir(&classes).unwrap();
    let main = if version == "3" { "dotty.tools.dotc.Main" } else { "scala.tools.nsc.Main" };
    let mut scalac = scene.plain(Jdk::get(17).java());
    scalac.args(QUICK).args(["-cp", &compiler, main, "-usejavacp", "-nowarn"]);
    scalac.args(["-encoding", "UTF-8", "-d"]).arg(&classes);
    scalac.args(files.iter().map(|file| programs().join(file))).finish().success();
    let library = compiler.split(':').find(|jar| jar.contains("/scala-library-")).unwrap();
    format!("{}:{library}", classes.display())
}

fn java(scene: &Scene, jdk: u32, arguments: &[&str]) -> Finished {
    let mut command = scene.run(Jdk::get(jdk).java());
    let finished = command.env("LC_ALL", "C.UTF-8").args(QUICK).args(arguments).finish().success();
    assert_eq!(finished.notices(), [""; 0]);
    finished
}

fn functions(record: &Value) -> Vec<&str> {
    let frames = record["frames"].as_array().unwrap();
    frames.iter().map(|frame| frame["function"].as_str().unwrap()).collect()
}

fn classes(records: &[Value]) -> Vec<&str> {
    records.iter().map(|record| record["exception"]["class"].as_str().unwrap()).collect()
}

/// `stated` is what the program says its own frames are, and `trace` is Java's whole stack.
fn check_probe(record: &Value, stated: &str, trace: &str) {
    let (name, shown) = (&record["exception"]["message"], frames(record));
    let own = shown.iter().filter_map(|frame| frame.strip_prefix("scala "));
    let own = own.filter(|frame| OWN_FILES.iter().any(|file| frame.contains(&format!(" {file}:"))));
    let is_entry =
        |frame: &&str| frame.starts_with("shop.Calls.main ") || frame.starts_with("shop.three ");
    let own: Vec<&str> = own.filter(|frame| !is_entry(frame)).collect();
    assert_eq!(own, stated.split('\t').collect::<Vec<_>>(), "{name}");

    // The library's frames too are in Java's trace, in order, and every Java frame is kept.
    let place = |frame: &str| frame.rsplit(' ').next().unwrap().to_owned();
    let mut rest = trace.split('\t').map(place);
    for frame in &shown {
        assert!(rest.any(|other| other == place(frame)), "{name}: {frame} is not in {trace}");
        assert!(frame.contains(".java") || !frame.contains('$'), "{name}: {frame}");
    }
    let jdk_frames = trace.split('\t').filter(|frame| frame.starts_with("java.")).count();
    assert_eq!(shown.iter().filter(|frame| frame.starts_with("java java.")).count(), jdk_frames);
}

fn check_sandwich(record: &Value) {
    let expected = [
        "java.lang.NumberFormatException.forInputString",
        "java.lang.Integer.parseInt",
        "java.lang.Integer.parseInt",
        "shop.Weighed.grams",
        "shop.Weighed.compareTo",
        "java.util.Collections.min",
        "shop.Cart.+=.<lambda>",
        "scala.Option.foreach",
        "shop.Cart.+=",
        "shop.Till.run",
    ];
    assert_eq!(functions(record)[..expected.len()], expected);
}

fn stacks_are_those_that_the_program_states(version: &str, jdk: u32) {
    let scene = Scene::with_policy(&capture_policy(POLICIES));
    let mut files =
        vec!["Oracle.scala", "Calls.scala", "Members.scala", "Till.scala", "Control.scala"];
    files.extend((version == "3").then_some("Three.scala"));
    let (main, probes) = if version == "3" { ("shop.three", 37) } else { ("shop.Calls", 32) };
    let class_path = compile(&scene, version, &files);
    let run = java(&scene, jdk, &[&format!("-Dscala.line={version}"), "-cp", &class_path, main]);

    let lines = |tag| run.stdout.lines().filter_map(move |line| line.strip_prefix(tag));
    let records = scene.records();
    assert_eq!((records.len(), lines("STATED\t").count()), (probes, probes));
    for ((record, stated), trace) in records.iter().zip(lines("STATED\t")).zip(lines("JAVA\t")) {
        check_probe(record, stated, trace);
    }
    check_errors(&scene, version);
}

fn check_errors(scene: &Scene, version: &str) {
    // Before 2.13 `ControlThrowable` is a trait, which the program's own class only mixes in.
    let errors = scene.records_in("errors.jsonl");
    let mut expected = vec!["java.lang.NumberFormatException", "shop.Done", "scala.MatchError"];
    expected.retain(|class| *class != "shop.Done" || matches!(version, "2.11" | "2.12"));
    assert_eq!(classes(&errors), expected);
    check_sandwich(&errors[0]);
    let lambda = &errors[0]["frames"][6];
    assert_eq!(lambda["locals"]["label"]["value"], "\"heavy\"", "{lambda}");
    let control = scene.records_in("control.jsonl");
    let made = |name| classes(&control).iter().any(|class| class.contains(name));
    assert!(made("NonLocalReturnControl") && made("BreakControl"), "{control:?}");
    assert_eq!(made("boundary$Break"), version == "3");
}

#[test]
fn on_2_11() {
    stacks_are_those_that_the_program_states("2.11", 17);
}

#[test]
fn on_2_12() {
    stacks_are_those_that_the_program_states("2.12", 21);
}

#[test]
fn on_2_13() {
    stacks_are_those_that_the_program_states("2.13", 21);
}

#[test]
fn on_3() {
    stacks_are_those_that_the_program_states("3", 25);
}

#[test]
fn two_versions_share_a_jvm_and_known_stacks_run_no_wasm() {
    let scene = Scene::with_policy(&capture_policy("class = ['java.lang.NumberFormatException']"));
    let [old, new] = ["2.11", "2.13"].map(|version| compile(&scene, version, &["Till.scala"]));
    let host = program_with(programs().join("Loaders"), &Jdk::get(17), &[]);
    java(&scene, 17, &["-cp", &host, "Loaders", "200", &old, &new]);
    let records = scene.records();
    assert_eq!(records.len(), 400);
    for record in &records {
        check_sandwich(record);
        assert!(functions(record).ends_with(&["java.lang.reflect.Method.invoke", "Loaders.main"]));
    }
    // One call for each method, and none for each capture.
    assert!(scene.status()["plugins"]["scala"]["calls"].as_u64().unwrap() < 100);
}
