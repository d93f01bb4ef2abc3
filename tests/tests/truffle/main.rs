//! The `truffle` plugin, on real runtimes.

mod backtraces;
mod exceptions;
mod launch;
mod oracle;
mod polyglot;

use launch::{V25_0, V25_5, classes, java, scripts, stack};
use stackglot_tests::{Jdk, Launch, Scene, capture_policy, runtime};

const STATE: &str = "class = ['java.lang.IllegalStateException']";

const SANDWICH: [&str; 8] = [
    "Till.price (Till.java:10)",
    "price (sandwich.js:5)",
    "<anonymous> (sandwich.js:10)",
    "Till.ring (Till.java:6)",
    "scan (sandwich.js:10)",
    "forEach (native)",
    "checkout (sandwich.js:9)",
    "<anonymous> (sandwich.js:15)",
];

#[test]
fn an_uncaught_polyglot_exception_stands_for_the_guests_error() {
    let scene = Scene::with_policy(&capture_policy("").replace("'exception'", "'error'"));
    scene.write("bad.js", "function bad() {\n  throw new RangeError('no');\n}\nbad();\n");
    let class_path = [runtime(V25_5.0), classes()].join(":");
    let mut java = scene.run(Jdk::get(V25_5.1).java());
    java.args(["-XX:TieredStopAtLevel=1", "-cp", &class_path, "Scripts", "bad.js"])
        .finish()
        .code(1);
    let [record] = &scene.records()[..] else { panic!("{:?}", scene.records()) };
    assert_eq!(["class", "fate"].map(|it| &record["exception"][it]), ["RangeError", "uncaught"]);
    assert_eq!(stack(record)[..2], ["bad (bad.js:2)", "<anonymous> (bad.js:4)"]);
}

#[test]
fn java_frames_stay_in_order_and_depth_counts_what_is_shown() {
    let scene = Scene::with_policy(&capture_policy(&format!(
        "{STATE}\n[[policy]]\nname = 'top'\non = 'exception'\n{STATE}\ndepth = 5\nto = ['top']\n\
         [sink.top]\nformat = 'jsonl'\npath = 'top.jsonl'"
    )));
    assert_eq!(scripts(&scene, V25_0, &["sandwich.js"]).notices(), [""; 0]);
    let ([whole], [top]) = (&scene.records()[..], &scene.records_in("top.jsonl")[..]) else {
        panic!("{:?}", scene.records())
    };
    assert_eq!(stack(whole), [&SANDWICH[..], &["Scripts.main (Scripts.java:21)"]].concat());
    assert_eq!(whole["frames"][5]["owner"], "Array");
    assert_eq!(stack(top), SANDWICH[..5]);
    assert_eq!(top["truncated"], true);
}

#[test]
fn two_versions_in_separate_class_loaders_share_a_thread() {
    let scene = Scene::with_policy(&capture_policy(STATE));
    let [old, new] = [V25_0, V25_5].map(|(name, _)| [runtime(name), classes()].join(":"));
    let run = java(&scene, 21, &["-cp", &classes(), "Loaders", "sandwich.js", &old, &new]);
    assert_eq!(run.notices(), [""; 0]);
    let tops: Vec<_> = scene.records().iter().map(|record| stack(record)[..8].to_vec()).collect();
    assert_eq!(tops, [SANDWICH; 2]);
}

#[test]
fn another_language_keeps_its_java_frames_and_is_reported_once() {
    let scene = Scene::with_policy(&capture_policy(STATE));
    let notices = scripts(&scene, V25_0, &["stranger.js"]).notices();
    assert!(
        matches!(&notices[..], [only] if only.contains("only JavaScript, Python and Espresso")),
        "{notices:?}"
    );
    let records = scene.records();
    assert_eq!(records.len(), 2);
    let expected = [
        "Stranger.execute (Stranger.java:16)",
        "com.oracle.truffle.api.impl.DefaultCallTarget.call [unresolved]",
        "Stranger.call (Stranger.java:11)",
        "<anonymous> (stranger.js:6)",
    ];
    let stack = stack(&records[1]);
    assert_eq!(stack[1], "inside (stranger.js:2)");
    assert!(stack.windows(4).any(|frames| frames == expected), "{stack:?}");
}

#[test]
fn each_line_that_calls_java_or_makes_an_error_is_a_site() {
    let keys = "class = ['Error', 'java.lang.IllegalStateException']\n\
                decide = { plugin = 'first-seen', config = { per_site = 1 } }\nframes = 'guest'";
    let scene = Scene::with_policy(&capture_policy(keys));
    scripts(&scene, V25_0, &["repeat.js"]);
    let captures = scene.records().into_iter().filter(|record| record["repeat"] != true);
    let mut tops: Vec<_> = captures.map(|record| stack(&record).remove(0)).collect();
    // A later round can overtake an event that waits for the plugin to learn its methods.
    tops.sort();
    assert_eq!(tops, [4, 5, 6, 7, 8, 9].map(|line| format!("round (repeat.js:{line})")));
}
