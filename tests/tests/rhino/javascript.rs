//! What the tests of the runtimes that run `plugins/rhino/tests/programs` expect alike.

use stackglot_tests::{Scene, Value, capture_policy, frames};
use std::collections::BTreeMap;

/// Each frame is `FUNCTION FILE:LINE`.
pub type Stacks = BTreeMap<String, Vec<String>>;

pub const PROBES: &str = "class = ['Host$Probe']";

/// The stacks that the runtime has printed, by probe.
pub fn reported(stdout: &str) -> Stacks {
    let stack = |line: &str| {
        let mut fields = line.strip_prefix("STACK\t")?.split('\t').map(str::to_owned);
        Some((fields.next()?, fields.collect()))
    };
    stdout.lines().filter_map(stack).collect()
}

/// The JavaScript frames that were captured, by probe. An unresolved frame is `?`.
pub fn captured(scene: &Scene) -> Stacks {
    let stack = |record: &Value| {
        let all = record["frames"].as_array().unwrap().iter().zip(frames(record));
        let scripts = all.filter_map(|(frame, text)| match text.strip_prefix("javascript ") {
            None if frame["unresolved"] == true => Some("?".to_owned()),
            text => text.map(str::to_owned),
        });
        (record["exception"]["message"].as_str().unwrap().to_owned(), scripts.collect())
    };
    scene.records().iter().map(stack).collect()
}

/// The `mixed` view, without the places of Java frames.
pub fn mixed(record: &Value) -> Vec<String> {
    let shorten = |text: String| match text.split_once(' ').unwrap() {
        ("java", rest) => rest.split(' ').next().unwrap().to_owned(),
        (_, rest) => rest.to_owned(),
    };
    frames(record).into_iter().map(shorten).collect()
}

/// Fails if a Java frame is neither the JDK's proper nor the test's.
pub fn assert_no_plumbing(scene: &Scene) {
    for record in scene.records() {
        let frames = record["frames"].as_array().unwrap().iter();
        for frame in frames.filter(|frame| frame["lang"] == "java" && frame["unresolved"] != true) {
            let name = frame["function"].as_str().unwrap();
            let is_own = ["Host.", "java.util.", "java.lang.Thread.", "javax.script."]
                .iter()
                .any(|prefix| name.starts_with(prefix));
            assert!(is_own, "{name} in {:?}", mixed(&record));
        }
    }
}

/// A scene for `exceptions.js`.
pub fn exception_scene() -> Scene {
    let mut policies = String::new();
    for class in ["Error", "RangeError", "ShopError", "Abort"] {
        policies += &format!(
            "[[policy]]\nname = '{class}'\non = 'exception'\nclass = ['{class}']\nto = ['{class}']\n\
             [sink.{class}]\nformat = 'jsonl'\npath = '{class}.jsonl'\n"
        );
    }
    Scene::with_policy(&capture_policy(&policies))
}

/// The class of each exception of `exceptions.js`, and the function that throws it.
const THROWN: [(&str, &str); 19] = [
    ("TypeError", "nullField"),
    ("TypeError", "notAFunction"),
    ("TypeError", "unknownName"),
    ("ReferenceError", "undeclared"),
    ("SyntaxError", "badJson"),
    ("SyntaxError", "badEval"),
    ("RangeError", "builtIn"),
    ("ShopError", "subclass"),
    ("SoldOut", "grandchild"),
    ("Declined", "ownName"),
    ("Error", "plain"),
    ("Abort", "renamed"),
    ("Literal", "literal"),
    ("URIError", "rethrown"),
    ("TypeError", "rethrownByRuntime"),
    ("EvalError", "throughJava"),
    ("String", "text"),
    ("String", "text"),
    ("Number", "number"),
];

fn class(record: &Value) -> &str {
    record["exception"]["class"].as_str().unwrap()
}

/// Checks the records of `runs` runs of `exceptions.js` against what its `catch` has printed.
pub fn assert_exceptions(scene: &Scene, stdout: &str, runs: usize) {
    let mut records = scene.records();
    let count = |name| records.iter().filter(|record| class(record) == name).count();
    assert_eq!(["java.io.IOException", "java.lang.NumberFormatException"].map(count), [runs; 2]);
    assert_eq!(count("java.lang.Throwable"), 0);
    records.retain(|record| !class(record).starts_with("java."));

    let thrower = |record: &Value| {
        let mut frames = record["frames"].as_array().unwrap().iter();
        let frame = frames.find(|frame| frame["file"] == "exceptions.js");
        frame.map(|frame| frame["function"].as_str().unwrap().to_owned()).unwrap_or_default()
    };
    let thrown: Vec<_> = records.iter().map(|record| (class(record), thrower(record))).collect();
    let expected: Vec<_> =
        THROWN.repeat(runs).into_iter().map(|(c, f)| (c, f.to_owned())).collect();
    assert_eq!(thrown, expected);

    let caught: Vec<_> = stdout.split("CAUGHT\t").skip(1).map(str::trim_end).collect();
    assert_eq!(caught.len(), records.len());
    for (record, caught) in records.iter().zip(caught) {
        let message = record["exception"]["message"].as_str().unwrap_or("(none)").trim_end();
        match class(record) {
            "String" | "Number" => assert_eq!(message, caught),
            class => assert_eq!(format!("{class}\t{message}"), caught),
        }
    }

    let is_error = |name: &&str| !["Literal", "String", "Number"].contains(name);
    for (ancestor, expected) in [
        ("Error", THROWN.map(|(class, _)| class).into_iter().filter(is_error).collect()),
        ("RangeError", vec!["RangeError", "ShopError", "SoldOut"]),
        ("ShopError", vec!["ShopError", "SoldOut"]),
        ("Abort", vec!["Abort"]),
    ] {
        let matched = scene.records_in(format!("{ancestor}.jsonl"));
        assert_eq!(matched.iter().map(class).collect::<Vec<_>>(), expected.repeat(runs));
    }
}
