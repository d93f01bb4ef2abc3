//! Which exceptions are captured, and under which names.

use crate::launch::{V25_0, V25_5, Version, script_stack, scripts};
use crate::oracle::reports;
use stackglot_tests::{Scene, Value, capture_policy};

/// Policies beside the one that takes everything, and the messages that each must get.
const MATCHES: [(&str, &[&str]); 3] = [
    ("'ShopError', '!SoldOut'", &["subclass"]),
    (
        "'RangeError'",
        &[
            "Invalid array length",
            "Division by zero",
            "x",
            "subclass",
            "two levels",
            "in a derived constructor",
            "through Java",
            "rejected",
        ],
    ),
    ("'Legacy'", &["legacy", "inherited constructor"]),
];

#[test]
fn graaljs_25_0_with_a_shared_engine() {
    check(V25_0, &["--shared"]);
}

#[test]
fn graaljs_25_5() {
    check(V25_5, &[]);
}

fn check(version: Version, flags: &[&str]) {
    let mut policies = String::new();
    for (n, (classes, _)) in MATCHES.iter().enumerate() {
        policies += &format!(
            "[[policy]]\nname = 'p{n}'\non = 'exception'\nclass = [{classes}]\nto = ['s{n}']\n\
             [sink.s{n}]\nformat = 'jsonl'\npath = '{n}.jsonl'\n"
        );
    }
    let scene = Scene::with_policy(&capture_policy(&policies));
    let run = scripts(&scene, version, &[flags, &["oracle.js", "errors.js", "values.js"]].concat());
    assert_eq!(run.notices(), [""; 0]);
    for (n, (classes, messages)) in MATCHES.iter().enumerate() {
        let records = scene.records_in(format!("{n}.jsonl"));
        assert_eq!(stackglot_tests::messages(&records), *messages, "{classes}");
    }

    let (reports, mut records) = (reports(&run.stdout), scene.records());
    // The JDK throws exceptions of its own as the engine starts, and as it links code.
    records.retain(|record| {
        let (top, class) = (&record["frames"][0], text(record, "class"));
        let is_from_jdk = top["lang"] == "java" && top["file"] != "Scripts.java";
        !is_from_jdk && class != "java.lang.NoSuchMethodError"
    });
    let (errors, others): (Vec<_>, Vec<_>) =
        records.iter().partition(|record| text(record, "host_class").ends_with(".JSException"));
    let classes: Vec<_> = errors.iter().map(|record| text(record, "class")).collect();
    assert_eq!(classes, reports.iter().map(|report| report.class).collect::<Vec<_>>());

    let named: Vec<_> = others.iter().map(|it| (text(it, "class"), text(it, "message"))).collect();
    let expected = [
        ("String", "text"),
        ("Legacy", "legacy"),
        ("Legacy", "inherited constructor"),
        ("Object", "literal"),
        ("Number", "42"),
        ("undefined", ""),
        ("null", ""),
        ("java.lang.IllegalStateException", "from Java"),
        ("java.lang.IllegalStateException", "from Java, through Java"),
        ("String", "rejection"),
    ];
    assert_eq!(named, expected);
    for record in others.iter().filter(|record| !["42", ""].contains(&text(record, "message"))) {
        let mark = reports.iter().find(|report| report.message == text(record, "message")).unwrap();
        assert_eq!(script_stack(record), mark.stack[1..], "{}", mark.message);
    }
}

fn text<'a>(record: &'a Value, key: &str) -> &'a str {
    record["exception"][key].as_str().unwrap_or_default()
}
