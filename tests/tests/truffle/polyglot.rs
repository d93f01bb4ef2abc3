//! GraalPy and Espresso, alone and in one stack with GraalJS.

use crate::launch::{classes, copy_programs, stack};
use stackglot_tests::{Jdk, Launch, Scene, Value, capture_policy, json, runtime};

const TOWER: [&str; 10] = [
    "price (tower.py:LINE)",
    "<lambda> (tower.py:22)",
    "scan (tower.js:8)",
    "ring (tower.js:11)",
    "Guest.relay (Guest.java:12)",
    "Guest.relay (Guest.java:14)",
    "Guest.relay (Guest.java:14)",
    "orders (tower.py:23)",
    "<module> (tower.py:45)",
    "Polyglot.main (Polyglot.java:50)",
];

/// Those of the programs' own files.
fn own(record: &Value) -> Vec<String> {
    let all = stack(record);
    assert!(!all.iter().any(|it| it.contains("unresolved") || it.contains("Node")), "{all:?}");
    all.into_iter()
        .filter(|it| [" (tower.", " (Guest.", "Polyglot.main"].iter().any(|part| it.contains(part)))
        .collect()
}

#[track_caller]
fn is_the_tower(record: &Value, line: &str) {
    assert_eq!(own(record), TOWER.map(|it| it.replace("LINE", line)));
    let frames = record["frames"].as_array().unwrap();
    let locals = |name: &str| {
        let frame = frames.iter().find(|it| it["function"] == name).unwrap();
        let values = frame["locals"].as_object().unwrap_or_else(|| panic!("{frame}")).iter();
        (
            frame["lang"].as_str().unwrap(),
            Value::from_iter(values.map(|(name, it)| (name, it["value"].clone()))),
        )
    };
    let python = json!({"self": "<PythonObject>", "count": "3", "name": "\"tea\"", "ratio": "1.5", "nothing": "None"});
    assert_eq!(locals("price"), ("python", python));
    assert_eq!(locals("orders").1["limit"], "1");
    let (language, script) = locals("scan");
    let values = ["count", "label", "half", "missing"]
        .map(|name| script[name].as_str().unwrap_or_else(|| panic!("{script}")));
    assert_eq!((language, values), ("javascript", ["3", "\"box\"", "1.5", "undefined"]));
    let (language, java) = locals("Guest.relay");
    let values = ["depth", "label", "twice", "half"]
        .map(|name| java[name].as_str().unwrap_or_else(|| panic!("{java}")));
    assert_eq!((language, values), ("espresso", ["0", "\"tea\"", "0", "0.0"]));
}

#[test]
fn three_languages_share_a_stack_and_each_equals_its_own_trace() {
    let classes_wanted =
        "class = ['OutOfStock', 'ZeroDivisionError', 'java.lang.IllegalStateException']";
    let scene = Scene::with_policy(&capture_policy(&format!(
        "{classes_wanted}\nlocals = true\nmessage = true\ndepth = 1000"
    )));
    copy_programs(&scene);
    let mut java = scene.run(Jdk::get(25).java());
    java.args([
        "-XX:TieredStopAtLevel=1",
        "-Xss16m",
        "-Dpolyglot.engine.WarnInterpreterOnly=false",
    ]);
    java.args(["-cp", &format!("{}:{}", runtime("polyglot"), classes())]);
    let mut jvm = java.args(["Polyglot", "tower.py", "tower.js", &classes()]).start();
    jvm.wait_for_stdout("paused");
    let dump = scene
        .stackglot()
        .args(["dump", &jvm.pid().to_string(), "--json", "--locals", "--thread", "main"])
        .finish();
    is_the_tower(&serde_json::from_str(&dump.success().stdout).unwrap(), "16");
    jvm.send("");
    let run = jvm.finish().success();
    assert_eq!(run.notices(), [""; 0]);

    for (function, variable) in [("price", "ratio"), ("scan", "half"), ("Guest.relay", "label")] {
        let line = run.stdout.lines().find(|it| it.starts_with(&format!("frame {function} {{")));
        let value = if variable == "label" { "\"tea\"" } else { "1.5" };
        let shown = format!("{variable}=Local[state=AVAILABLE, value={value}]");
        assert!(line.is_some_and(|it| it.contains(&shown)), "{function}: {line:?}");
    }

    let records = scene.records();
    is_the_tower(&records[0], "17");
    let exception = |record: &Value| {
        ["class", "message"]
            .map(|key| record["exception"][key].as_str().unwrap_or_default().to_owned())
    };
    assert_eq!(exception(&records[0]), ["OutOfStock", "no tea"]);
    assert_eq!(exception(&records[1])[0], "ZeroDivisionError");
    assert_eq!(exception(&records[2]), ["java.lang.IllegalStateException", "no stock"]);
    let traces: Vec<_> =
        run.stdout.lines().filter_map(|line| line.strip_prefix("trace\t")).collect();
    assert_eq!((traces.len(), records.len()), (20, 21));
    for (trace, record) in traces.into_iter().zip(&records[1..]) {
        let language = &record["frames"][0]["lang"];
        let frames = stack(record).into_iter().zip(record["frames"].as_array().unwrap());
        let ours = frames
            .filter(|(_, it)| it["lang"] == *language && it["builtin"] != true)
            .map(|(text, _)| text);
        // Espresso's own trace ends there.
        let ours = ours.take(if language == "espresso" { 32 } else { usize::MAX });
        assert_eq!(Vec::from_iter(ours), Vec::from_iter(trace.split('\t')));
    }
}
