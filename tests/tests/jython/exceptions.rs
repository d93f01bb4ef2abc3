//! Python exceptions: their names and messages, and the policies that match them.

use crate::launch::{V2_7_3, V2_7_4, V2_7_5, Version, policy, python, python_stack, reports};
use stackglot_tests::{Scene, Value, capture_policy};

/// The keys of more policies, and the class of each exception that they must capture.
const POLICIES: [(&str, &[&str]); 10] = [
    ("class = ['errors.ShopError']", &["errors.SoldOut", "errors.SoldOut"]),
    ("class = ['Retryable']", &["errors.SoldOut", "errors.SoldOut", "Older"]),
    ("class = ['__main__.Ancient']", &["Old", "Older", "Old"]),
    ("class = ['LookupError', '!KeyError']\nwithin = ['statement']", &["IndexError", "Abstract"]),
    ("class = ['BaseException', '!Exception']", &["SystemExit"]),
    ("class = ['exceptions.SyntaxError']", &["SyntaxError", "IndentationError", "SyntaxError"]),
    // Loops and generators end by exceptions, which count only when they are named.
    ("class = ['!*.InvocationTargetException']\nwithin = ['quietly']", &[]),
    ("class = ['GeneratorExit']\nwithin = ['quietly']", &["GeneratorExit"]),
    // Only that of `open`, and none from the search for a module.
    ("class = ['java.io.IOException']\nwithin = ['statement']", &["java.io.FileNotFoundException"]),
    ("class = ['Rejected']", &["Rejected"]),
];

fn class(record: &Value) -> &str {
    record["exception"]["class"].as_str().unwrap()
}

fn exceptions_are_recorded_once_as_python_reports_them(version: Version) {
    let mut keys = "class = ['BaseException', 'Ancient']\nwithin = ['statement']".to_owned();
    keys += &policy(
        "java",
        "class = ['!java.lang.ReflectiveOperationException']\nwithin = ['from_java']",
    );
    keys += &policy("all", "depth = 1");
    for (number, (more, _)) in POLICIES.iter().enumerate() {
        keys += &policy(&format!("p{number}"), more);
    }
    let scene = Scene::with_policy(&capture_policy(&keys));
    let reports = reports(&python(&scene, version, "", &["raising.py"]));
    assert_eq!(reports.len(), 65);

    let mut records = scene.records().into_iter();
    for report in &reports {
        let label = &report.label;
        if label == "replaced" {
            assert_eq!(records.next().unwrap()["exception"]["message"], "'first'");
        }
        let record = records.next().unwrap_or_else(|| panic!("no record of {label}"));
        assert_eq!(class(&record).rsplit('.').next().unwrap(), report.class, "{label}");
        let message = (!label.starts_with("computed")).then_some(&*report.message);
        assert_eq!(record["exception"]["message"].as_str(), message, "{label}");
        // Raising again changes the traceback, but the record is of the first time.
        match label.split(':').next().unwrap() {
            "passed on" => assert_eq!(python_stack(&record)[0], "<module> statement:1", "{label}"),
            "replaced" => assert_eq!(python_stack(&record)[0], "<module> statement:2"),
            _ => assert_eq!(python_stack(&record), report.stack, "{label}"),
        }
    }
    assert_eq!(records.next(), None);

    for (number, (keys, expected)) in POLICIES.iter().enumerate() {
        let records = scene.records_in(format!("p{number}.jsonl"));
        assert_eq!(records.iter().map(class).collect::<Vec<_>>(), *expected, "{keys}");
    }
    let all = scene.records_in("all.jsonl");
    let mut own = all.iter().map(class).filter(|class| !class.contains("Rejected"));
    assert_eq!(own.find(|class| class.starts_with("org.python.") || *class == "<java>"), None);
    // Java's exceptions are recorded when they are made, and not again in Python.
    let java = scene.records_in("java.jsonl");
    let java: Vec<_> = java.iter().map(class).collect();
    assert_eq!(java, ["java.lang.NumberFormatException", "org.python.proxies.__main__$Rejected$0"]);
}

#[test]
fn on_2_7_3() {
    exceptions_are_recorded_once_as_python_reports_them(V2_7_3);
}

#[test]
fn on_2_7_4() {
    exceptions_are_recorded_once_as_python_reports_them(V2_7_4);
}

#[test]
fn on_2_7_5() {
    exceptions_are_recorded_once_as_python_reports_them(V2_7_5);
}

#[test]
fn the_launchers_probes_are_not_recorded_and_a_module_is_named_once() {
    let keys =
        "class = ['!java.lang.ReflectiveOperationException', '!java.lang.NoSuchMethodError']";
    let scene = Scene::with_policy(&capture_policy(keys));
    let program =
        "import zipimport\ntry: raise zipimport.ZipImportError('x')\nexcept ImportError: pass";
    scene.write("quiet.py", program);
    python(&scene, V2_7_4, "", &["-S", "quiet.py"]);
    // Python's own library raises and catches a few as it is imported.
    let mut records = scene.records();
    records.retain(|record| python_stack(record).iter().all(|frame| frame.contains("quiet.py")));
    assert_eq!(records.iter().map(class).collect::<Vec<_>>(), ["zipimport.ZipImportError"]);
}
