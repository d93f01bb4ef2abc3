//! The `jython` plugin, on real runtimes.

mod backtraces;
mod classes;
mod exceptions;
mod launch;
mod variables;

use launch::{V2_7_3, V2_7_4, V2_7_5, java, policy, programs, python, python_stack};
use stackglot_tests::{Jdk, Launch, Scene, capture_policy, frames, program_with, runtime};

const STATE: &str = "class = ['java.lang.IllegalStateException']";

fn java_program(name: &str) -> String {
    program_with(programs().join(name), &Jdk::get(17), &[])
}

#[test]
fn java_frames_stay_in_order_among_python_frames_and_depth_counts_what_is_shown() {
    let top = policy("top", &format!("{STATE}\ndepth = 4"));
    let scene = Scene::with_policy(&capture_policy(&[STATE, &top].concat()));
    python(&scene, V2_7_4, &java_program("Till"), &["sandwich.py"]);
    let expected =
        ["python accept sandwich.py:9", "python <lambda> sandwich.py:17"].map(|scanner| {
            [
                "java Till.price Till.java:10",
                scanner,
                "java Till.ring Till.java:6",
                "python <genexpr> sandwich.py:14",
                "python checkout sandwich.py:14",
                "python <module> sandwich.py:19",
            ]
        });
    assert_eq!(scene.records().iter().map(frames).collect::<Vec<_>>(), expected);
    let top = scene.records_in("top.jsonl");
    assert_eq!(frames(&top[1]), expected[1][..4]);
    assert_eq!(top[1]["truncated"], true);
}

#[test]
fn python_and_clojure_share_a_stack() {
    let scene = Scene::with_policy(&capture_policy("class = ['ArithmeticError']"));
    python(&scene, V2_7_5, &runtime("clojure-1.12"), &["polyglot.py"]);
    let expected = [[
        "python run polyglot.py:8",
        "clojure clojure.core/relay:1",
        "python <module> polyglot.py:13",
    ]];
    assert_eq!(scene.records().iter().map(frames).collect::<Vec<_>>(), expected);
}

#[test]
fn two_versions_in_separate_class_loaders_share_a_stack() {
    let scene = Scene::with_policy(&capture_policy("class = ['FloatingPointError']"));
    let mut command = java(&scene, 21);
    command.args(["-cp", &java_program("Embedder"), "Embedder"]);
    let run = command.args([V2_7_3, V2_7_4].map(|(name, _)| runtime(name))).finish().success();
    assert_eq!(run.notices(), [""; 0]);
    let [inner, outer] = &scene.records()[..] else { panic!("{:?}", scene.records()) };
    let expected = [
        "python pay <script>:2",
        "python run <script>:4",
        "python buy <script>:2",
        "python <module> <script>:2",
    ];
    assert_eq!(frames(inner)[..4], expected);
    assert_eq!(frames(inner).last().unwrap(), "java Embedder.main Embedder.java:16");
    assert_eq!(python_stack(outer), ["buy <script>:3", "<module> <script>:2"]);
}

#[test]
fn an_unknown_version_keeps_its_java_frames_and_is_reported_once() {
    let scene = Scene::with_policy(&capture_policy(STATE));
    let program = "from java.lang import IllegalStateException as E\ndef pay(): E()\npay(); pay()";
    let mut command = java(&scene, 17);
    let run = command.args(["-jar", &runtime("jython-2.2"), "-c", program]).finish().success();
    assert_eq!(run.notices(), [run.one_notice("knows Jython 2.7")]);
    let records = scene.records();
    assert_eq!(records.len(), 2);
    assert!(frames(&records[1])[0].starts_with("java org.python.pycode._pyx0.pay$1"));
}
