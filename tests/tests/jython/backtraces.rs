//! Stacks, against Python's own, in every version.

use crate::launch::{V2_7_3, V2_7_4, V2_7_5, Version, policy, python, python_stack, reports};
use stackglot_tests::{Scene, capture_policy, frames};

const PROGRAM: &str = "import constructs, libraries, random_graph, oversized, overflow";
const SEED: &str = "20";
const PROBES: usize = 162;

fn stacks_are_those_that_python_gives(version: Version) {
    let classes = "class = ['oracle.Probe', 'ConfigParser.Error']";
    let limit = policy("limit", "class = ['RuntimeError']\nwithin = ['at_the_limit']");
    let raw = policy("raw", "class = ['Probe']\nwithin = ['huge']\nframes = 'host'");
    let raised = policy("raised", "class = ['BufferError']");
    let scene = Scene::with_policy(&capture_policy(&[classes, &limit, &raw, &raised].concat()));
    let reports = reports(&python(&scene, version, "", &["-c", PROGRAM, SEED]));
    let records = [scene.records(), scene.records_in("limit.jsonl")].concat();
    assert_eq!((records.len(), reports.len()), (PROBES, PROBES));

    for (record, report) in records.iter().zip(&reports) {
        let label = &report.label;
        assert_eq!(python_stack(record), report.stack, "{label}");
        assert_eq!(record["truncated"], false, "{label}");
        let is_noise = |frame: &String| {
            frame.starts_with("java ")
                && !frame.starts_with("java java.util.")
                && !frame.starts_with("java java.lang.Thread.run")
        };
        assert_eq!(frames(record).into_iter().find(is_noise), None, "{label}");
    }

    // These hold whatever Jython says: the oracle and the plugin read the same fields.
    let stack = |label: &str| &reports.iter().find(|report| report.label == label).unwrap().stack;
    assert_eq!(stack("oversized, late")[4], "huge big.py:6303");
    assert_eq!(
        stack("nested class body")[3..5],
        ["Entry constructs.py:59", "Cart constructs.py:58"]
    );

    // Jython's traceback has the next line here.
    let raised = python_stack(&scene.records_in("raised.jsonl")[0]);
    assert_eq!(raised[0], "huge big.py:6304");

    let raw = scene.records_in("raw.jsonl");
    assert!(frames(&raw[0]).iter().any(|frame| frame.contains("PyBytecode.interpret")));
}

#[test]
fn on_2_7_3() {
    stacks_are_those_that_python_gives(V2_7_3);
}

#[test]
fn on_2_7_4() {
    stacks_are_those_that_python_gives(V2_7_4);
}

#[test]
fn on_2_7_5() {
    stacks_are_those_that_python_gives(V2_7_5);
}
