//! Stacks, compared with GraalJS's own.

use crate::launch::{V25_0, V25_5, Version, script_stack, scripts};
use crate::oracle::{Report, reports};
use stackglot_tests::{Scene, Value, capture_policy};
use std::collections::BTreeSet;

const NOTE: &str = "java.lang.IllegalStateException";

/// Every frame that differs: as GraalJS has it, and as it is shown.
const DIFFERENCES: [(&str, &str); 3] = [
    // GraalJS does not know these lines either, and prints the function's first.
    ("nowhere (errors.js:42)", "nowhere (errors.js)"),
    ("<anonymous> (module.mjs:1)", "<anonymous> (module.mjs)"),
    // The name is computed as the script runs.
    ("[Symbol.iterator] (constructs.js:25)", "<anonymous> (constructs.js:25)"),
];

#[test]
fn graaljs_25_0() {
    compare(V25_0, &[]);
}

#[test]
fn graaljs_25_5() {
    compare(V25_5, &[]);
}

#[test]
fn an_engine_that_contexts_can_share() {
    compare((V25_5.0, 21), &["--shared"]);
}

fn compare(version: Version, flags: &[&str]) {
    let scene = Scene::with_policy(&capture_policy(&format!("class = ['Error', '{NOTE}']")));
    let programs =
        ["oracle.js", "constructs.js", "module.mjs", "errors.js", "graphs.js", "library.js"];
    let run = scripts(&scene, version, &[flags, &programs].concat());
    assert_eq!(run.notices(), [""; 0]);

    let (reports, records) = (reports(&run.stdout), scene.records());
    let mut reports = reports.iter();
    let (mut last, mut notes, mut differences) = (None::<&Report>, 0, BTreeSet::new());
    for record in &records {
        let expected = if record["exception"]["class"] == NOTE {
            notes += 1;
            // It has been made by the caller of `mark`.
            &last.unwrap().stack[1..]
        } else {
            let report = last.insert(reports.next().expect("each error is captured once"));
            assert_eq!(record["exception"]["class"], report.class, "{}", report.message);
            &report.stack[..]
        };
        let message = last.unwrap().message;
        assert_eq!(first_line(record), message);
        let stack = script_stack(record);
        assert_eq!(stack.len(), expected.len(), "{message}: {stack:?} for {expected:?}");
        differences
            .extend(expected.iter().cloned().zip(stack).filter(|(theirs, ours)| theirs != ours));
    }
    assert_eq!(reports.len(), 0, "errors were not captured");
    assert!(notes > 200, "only {notes} Java exceptions were captured");
    assert_eq!(differences, DIFFERENCES.map(|(theirs, ours)| (theirs.into(), ours.into())).into());
}

fn first_line(record: &Value) -> &str {
    record["exception"]["message"].as_str().unwrap_or_default().lines().next().unwrap_or_default()
}
