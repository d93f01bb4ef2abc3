//! Each frame's variables, against Python's own `f_locals`.

use crate::launch::{V2_7_3, V2_7_5, Version, java, python};
use stackglot_tests::{Launch, Scene, Value, capture_policy, json, runtime};

/// For each frame, its variables' values, or their states.
fn variables(record: &Value) -> Value {
    let of_frame = |frame: &Value| {
        let locals = frame["locals"].as_object().into_iter().flatten();
        Value::from_iter(locals.map(|(name, it)| (name, it.get("value").unwrap_or(it).clone())))
    };
    record["frames"].as_array().unwrap().iter().map(of_frame).collect()
}

fn variables_are_those_that_python_reports(version: Version) {
    let policy = "class = ['Probe']\nframes = 'guest'\nlocals = true";
    let scene = Scene::with_policy(&capture_policy(policy));
    let run = python(&scene, version, "", &["variables.py"]);
    let reports = run.stdout.lines().filter_map(|line| line.strip_prefix("LOCALS "));
    let reports: Vec<Value> = reports.map(|line| serde_json::from_str(line).unwrap()).collect();
    let shown: Vec<_> = scene.records().iter().map(variables).collect();
    let [probes @ .., limits, after_dead_frames] = &shown[..] else { panic!("{shown:?}") };
    assert_eq!(reports.len(), 7);
    assert_eq!(probes, reports);

    let expected = json!({
        "password": { "state": "redacted" },
        "text": format!("'{}'…", "x".repeat(256)),
        "items": "[0, 1, 2, 3, 4, 5, 6, 7, …]",
        "nested": "[<list object>, <Cart object>]",
    });
    assert_eq!(limits[0], expected);
    // The dead frames have a `depth` too.
    assert_eq!(
        *after_dead_frames,
        json!([{ "depth": "0" }, { "depth": "1" }, { "depth": "2" }, {}])
    );
}

#[test]
fn on_2_7_3() {
    variables_are_those_that_python_reports(V2_7_3);
}

#[test]
fn on_2_7_5() {
    variables_are_those_that_python_reports(V2_7_5);
}

/// The stack and its variables are two long reads in one native call, whose references JDK 17 counts.
#[test]
fn those_of_a_deep_stack_pass_the_jvms_own_checks() {
    let scene = Scene::with_policy(&capture_policy("class = ['KeyError']\nlocals = true"));
    let source = "def down(n, a=[1], b=[2]):\n  return down(n - 1, [n], [a]) if n else {}['probe']\ntry: down(300)\nexcept KeyError: pass";
    let mut java = java(&scene, 17);
    java.args(["-Xcheck:jni", "-cp", &runtime(V2_7_3.0), "org.python.util.jython", "-c", source]);
    let run = java.finish().success();
    assert!(!run.stdout.contains("StackglotHook"), "{}", run.stdout);
    let is_deep = |record: &Value| record["frames"][0]["locals"]["n"]["value"] == "0";
    assert!(scene.records().iter().any(is_deep));
}
