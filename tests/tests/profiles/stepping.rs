//! A sample at every instruction of generated code, with the processor in single steps.

use crate::{functions, policy};
use stackglot_tests::{Jdk, Launch, Scene, program};
use std::collections::BTreeMap;

const INTERPRETED_RUNG: &str = "-XX:CompileCommand=exclude,Ladder::rung3";
const STEPS: usize = 12_000;
/// That of the first step's record. Each next one has one more.
const FIRST_WEIGHT: u64 = 100_000;
const LADDER: [&str; 9] =
    ["main", "climb", "rung0", "rung1", "rung2", "rung3", "rung4", "rung5", "rung6"];

/// One instruction adds a frame, removes one, or does neither.
fn no_step_skips_a_frame(jdk: u32, flags: &[&str]) {
    let scene = Scene::with_policy(&policy("on = 'cpu'\ninterval = '1ms'\nthread = 'main'"));
    scene.compile_library("profile", "stepper");
    let mut java = scene.java_with_agent(&Jdk::get(jdk), &["perf_events=false"]);
    java.args(["-Xmx32m", "-Xbatch", "-XX:-Inline", "-cp", &program("profile")]).args(flags);
    java.args(["Ladder", &STEPS.to_string()]).finish().success();

    let records = scene.records();
    let known = records.iter().filter(|record| record["truncated"] == false);
    let steps: BTreeMap<_, _> = known.map(|it| (it["weight"].as_u64().unwrap(), it)).collect();
    let rungs = |record| {
        let mut names = functions(record);
        names.retain(|name| name.starts_with("Ladder.") && !name.to_lowercase().contains("step"));
        names
    };
    let mut seen = [0; LADDER.len()];
    for (step, record) in steps.range(FIRST_WEIGHT..) {
        let height = rungs(record).len();
        let expected = LADDER[..height.min(LADDER.len())].iter().rev();
        let expected = Vec::from_iter(expected.map(|name| format!("Ladder.{name}")));
        assert!(height > 0 && rungs(record) == expected, "{record}");
        if let Some(before) = steps.get(&(step - 1)) {
            assert!(rungs(before).len().abs_diff(height) <= 1, "{before}, and then {record}");
        }
        seen[height - 1] += 1;
    }
    assert!(!seen[1..].contains(&0) && seen.iter().sum::<usize>() > STEPS / 10, "{seen:?}");
}

#[test]
fn in_c2s_code() {
    no_step_skips_a_frame(17, &["-XX:+UseZGC"]);
    no_step_skips_a_frame(25, &["-XX:+UseG1GC"]);
}

#[test]
fn in_c1s_code() {
    no_step_skips_a_frame(21, &["-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", INTERPRETED_RUNG]);
}

#[test]
fn into_the_interpreter_and_out_of_it() {
    no_step_skips_a_frame(25, &["-XX:+UseZGC", INTERPRETED_RUNG]);
    let rungs = [4, 6].map(|rung| format!("-XX:CompileCommand=exclude,Ladder::rung{rung}"));
    no_step_skips_a_frame(21, &["-XX:+UseG1GC", &rungs[0], &rungs[1]]);
}

#[test]
fn through_a_native_method_that_has_no_wrapper() {
    let flags = ["-XX:+PreserveFramePointer", "-XX:CompileCommand=exclude,Ladder::isStepping"];
    no_step_skips_a_frame(25, &flags);
}
