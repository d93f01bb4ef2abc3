//! A sample at every instruction of generated code, with the processor in single steps.

use crate::{CAPTURES, Jdk, Scene, Value, portable_program};
use std::collections::BTreeMap;

/// Leaves one method of the chain to the interpreter.
pub const INTERPRETED_RUNG: &str = "-XX:CompileCommand=exclude,Ladder::rung3";
const STEPS: usize = 12_000;
/// That of the first step's record. Each next one has one more.
const FIRST_WEIGHT: u64 = 100_000;
const LADDER: [&str; 9] =
    ["main", "climb", "rung0", "rung1", "rung2", "rung3", "rung4", "rung5", "rung6"];

/// One instruction adds a frame, removes one, or does neither.
pub fn no_step_skips_a_frame(jdk: &Jdk, flags: &[&str]) {
    let scene = Scene::with_policy(&format!(
        "[sink.out]\nformat = 'jsonl'\npath = '{CAPTURES}'\n\
 [[policy]]\nname = 'cpu'\non = 'cpu'\ninterval = '1ms'\nthread = 'main'\nto = ['out']"
    ));
    scene.compile_library_for(jdk, "profile", "stepper");
    let mut java = scene.java_with_agent(jdk, &["perf_events=false"]);
    java.args(["-Xmx128m", "-Xbatch", "-XX:-Inline", "-cp", &portable_program("profile")])
        .args(flags);
    jdk.finish(&scene, java.args(["Ladder", &STEPS.to_string()])).success();

    let records = scene.records();
    let known = records.iter().filter(|record| record["truncated"] == false);
    let steps: BTreeMap<_, _> = known.map(|it| (it["weight"].as_u64().unwrap(), it)).collect();
    let rungs = |record: &Value| {
        let frames = record["frames"].as_array().unwrap().iter();
        let mut names =
            Vec::from_iter(frames.map(|it| it["function"].as_str().unwrap().to_owned()));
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
    println!("{jdk} {flags:?}: {} of {STEPS} steps are known", seen.iter().sum::<usize>());
    assert!(!seen[1..].contains(&0) && seen.iter().sum::<usize>() > STEPS / 10, "{seen:?}");
}
