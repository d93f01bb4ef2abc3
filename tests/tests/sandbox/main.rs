//! Plugins that nobody has to trust, in real JVMs. They are written in the WebAssembly text format,
//! which can say things that the SDK cannot.

mod address_space;
mod catalog;
mod code_cache;
mod compiling;
mod deciders;
mod frame_values;
mod frames;
mod hostile;
mod random;
mod swapping;

use stackglot_tests::{Jdk, Launch, Live, Scene, Value, capture_policy, program, toy};

/// A policy for `Alphabet`'s exceptions, with plugins in `plugins/`. `keys` go on from its table.
fn policy(keys: &str) -> String {
    let keys = format!("class = 'Alphabet$Failure'\n{keys}");
    format!("plugin_dirs = ['plugins']\n{}", capture_policy(&keys))
}

fn alphabet(scene: &Scene, jdk: u32, flags: &[&str]) -> Live {
    let mut java = scene.java_with_agent(&Jdk::get(jdk), &[]);
    java.args(flags).args(["-cp", &program("Alphabet"), "Alphabet"]).start()
}

/// The function of each frame, innermost first.
fn functions(record: &Value) -> Vec<&str> {
    let frames = record["frames"].as_array().unwrap();
    frames.iter().map(|frame| frame["function"].as_str().unwrap()).collect()
}

/// Throws until the innermost frames are `expected`, as they will be once a change has taken effect.
#[track_caller]
fn await_top(scene: &Scene, jvm: &mut Live, expected: &[&str]) {
    stackglot_tests::eventually(&format!("a stack that starts with {expected:?}"), || {
        top(scene, jvm).iter().take(expected.len()).eq(expected).then_some(())
    });
}

/// Throws once, and returns the functions of the record.
#[track_caller]
fn top(scene: &Scene, jvm: &mut Live) -> Vec<String> {
    let message = format!("probe-{}", scene.records().len());
    assert_eq!(jvm.ask(&format!("throw 1 {message}")), "caught 1");
    let record = scene.wait_for_record(|record| record["exception"]["message"] == *message);
    functions(&record).into_iter().map(str::to_owned).collect()
}
