//! Each frame's variables, against Ruby's own `binding`.

use crate::launch::{Mode, V9_3, V9_4, V10_0, V10_1, Version, ruby};
use stackglot_tests::{Scene, Value, capture_policy, json};

/// The variables' values, or their states.
fn variables(frame: &Value) -> Value {
    let locals = frame["locals"].as_object().into_iter().flatten();
    Value::from_iter(locals.map(|(name, it)| (name, it.get("value").unwrap_or(it).clone())))
}

/// The frames of Ruby code, without built-in methods.
fn frames(record: &Value) -> Vec<&Value> {
    record["frames"].as_array().unwrap().iter().filter(|it| it["builtin"] != true).collect()
}

fn run(version: Version, mode: Mode) -> (String, Vec<Value>) {
    let policy = "class = ['Probe', 'ArgumentError']\nframes = 'guest'\nlocals = true";
    let scene = Scene::with_policy(&capture_policy(policy));
    // JRuby compiles a main script at once, but not one that is loaded.
    (ruby(&scene, version, mode, &["-e", "load 'variables.rb'"]).stdout, scene.records())
}

fn variables_are_those_that_ruby_reports(version: Version, mode: Mode) {
    let (stdout, records) = run(version, mode);
    let [probes @ .., limits, arity, warm] = &records[..] else { panic!("{records:?}") };
    assert_eq!(probes.len(), 6);
    for (record, report) in probes.iter().zip(stdout.split("DONE\n")) {
        let (frames, label) = (frames(record), &record["exception"]["message"]);
        assert_eq!(variables(frames[0]), json!({ "label": label.to_string() }));
        assert_ne!(report, "");
        for (index, line) in report.lines().enumerate() {
            let (frame, words) = (frames[index + 1], Vec::from_iter(line.split('\t')));
            assert_eq!(frame["line"].to_string(), words[1], "{label}");
            let expected = Value::from_iter(words[2..].chunks(2).map(|pair| (pair[0], pair[1])));
            assert_eq!(variables(frame), expected, "{label}: {frame}");
        }
    }

    let expected = json!({
        "password": { "state": "redacted" },
        "text": format!("\"{}\"…", "x".repeat(256)),
        "items": "[0, 1, 2, 3, 4, 5, 6, 7, …]",
    });
    assert_eq!(variables(frames(limits)[0]), expected);
    assert_eq!(variables(frames(limits)[1]), json!({ "_top": "\"level\"" }));
    assert_eq!(variables(frames(arity)[0]), json!({}));

    // Calls and blocks alternate. Each has its own number, or nothing.
    let calls = frames(warm)
        .into_iter()
        .filter(|frame| frame["function"].as_str().unwrap().ends_with("warm"));
    let calls: Vec<_> = calls.map(variables).collect();
    assert_eq!(calls.len(), 41);
    assert!(calls.iter().any(|shown| *shown != json!({})));
    assert!(mode != Mode::Mixed || calls[0] == json!({}), "{calls:?}");
    for (index, shown) in calls.iter().enumerate() {
        let own = json!({ ["depth", "left"][index % 2]: index.div_ceil(2).to_string() });
        assert!(*shown == own || *shown == json!({}), "{index}: {shown}");
    }
}

#[test]
fn on_9_3() {
    variables_are_those_that_ruby_reports(V9_3, Mode::Mixed);
}

#[test]
fn on_9_4() {
    variables_are_those_that_ruby_reports(V9_4, Mode::Interpreted);
}

#[test]
fn on_10_1() {
    variables_are_those_that_ruby_reports(V10_1, Mode::Mixed);
}

#[test]
fn compiled_frames_have_none() {
    let (_, records) = run(V10_0, Mode::Compiled);
    assert_eq!(records.len(), 9);
    for frame in records.iter().flat_map(frames) {
        assert_eq!(variables(frame), json!({}), "{frame}");
    }
}
