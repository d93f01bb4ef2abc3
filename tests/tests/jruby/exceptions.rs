//! Ruby exceptions: their names, messages and causes, and the policies that match them.

use crate::launch::{Mode, V9_3, V9_4, V10_0, V10_1, Version, ruby, ruby_stack};
use crate::oracle::reports;
use stackglot_tests::{Jdk, Launch, Scene, Value, capture_policy, messages, runtime};

/// More policies, each with a sink of the same name.
const POLICIES: [(&str, &str); 6] = [
    ("errno", "class = ['Errno::*']"),
    ("module", "class = ['Shop::Retryable']"),
    ("standard", "class = ['StandardError']"),
    ("others", "class = ['Exception', '!StandardError']"),
    ("pair", "class = ['Exception']\nwithin = ['pair']"),
    ("all", "within = ['block in leave', 'leave', 'catch', 'block in <main>']"),
];

fn causes(record: &Value) -> Vec<String> {
    let causes =
        std::iter::successors(record["exception"].get("cause"), |cause| cause.get("cause"));
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    causes.map(|cause| text(&cause["class"]) + ": " + &text(&cause["message"])).collect()
}

fn exceptions_are_recorded_as_ruby_reports_them(version: Version, mode: Mode) {
    let mut policies = "class = ['Exception']\nwithin = ['*exceptions.rb']\n".to_owned();
    for (name, keys) in POLICIES {
        policies += &format!(
            "[[policy]]\nname = '{name}'\non = 'exception'\n{keys}\nto = ['{name}']\n\
             [sink.{name}]\nformat = 'jsonl'\npath = '{name}.jsonl'\n"
        );
    }
    let scene = Scene::with_policy(&capture_policy(&policies));
    let run = ruby(&scene, version, mode, &["exceptions.rb"]);
    let (records, reports) = (scene.records(), reports(&run.stdout));

    // One each, however often it is raised, and none for what is made but never raised.
    assert_eq!((records.len(), reports.len()), (39, 39), "{:#?}", messages(&records));
    for (record, report) in records.iter().zip(&reports) {
        let (exception, label) = (&record["exception"], report.label);
        let class = if label == "anonymous" { "#<Class>" } else { report.class };
        assert_eq!(exception["class"], class, "{label}");
        assert!(exception["host_class"].as_str().unwrap().starts_with("org.jruby.exceptions."));
        let message = (!label.starts_with("computed")).then_some(report.message);
        assert_eq!(exception["message"].as_str(), message, "{label}");
        assert_eq!(ruby_stack(record), report.stack, "{label}");

        let expected: &[&str] = match label {
            "before causes" => &["IOError: before cause"],
            "causes" => &["IOError: before causes", "IOError: before cause"],
            "Java cause" => &["java.lang.NumberFormatException: For input string: \"x\""],
            _ => &[],
        };
        assert_eq!(causes(record), expected, "{label}");
    }

    let matched = |name: &str| {
        let mut matched = scene.records_in(format!("{name}.jsonl"));
        matched.retain(|record| ruby_stack(record).iter().any(|f| f.contains("exceptions.rb")));
        matched
    };
    assert_eq!(messages(&matched("errno")), ["No such file or directory - absent.txt"]);
    assert_eq!(messages(&matched("module")), ["no milk left", "tagged"]);
    assert_eq!(messages(&matched("others")), ["later", "stop"]);
    assert_eq!(matched("standard").len(), records.len() - 2);
    assert_eq!(messages(&matched("pair")), ["wrong number of arguments (given 1, expected 2)"]);
    // `throw`, `break` and `return` are Java throwables too, but they are not errors.
    let all = matched("all");
    let classes = all.iter().map(|record| record["exception"]["class"].as_str().unwrap());
    assert!(classes.clone().any(|class| class == "RuntimeError"));
    assert_eq!(
        classes.filter(|class| class.starts_with("org.jruby.")).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn on_9_3() {
    exceptions_are_recorded_as_ruby_reports_them(V9_3, Mode::Compiled);
}

#[test]
fn on_9_4() {
    exceptions_are_recorded_as_ruby_reports_them(V9_4, Mode::Interpreted);
}

#[test]
fn on_10_0() {
    exceptions_are_recorded_as_ruby_reports_them(V10_0, Mode::Compiled);
}

#[test]
fn on_10_1() {
    exceptions_are_recorded_as_ruby_reports_them(V10_1, Mode::Interpreted);
}

#[test]
fn starting_and_stopping_add_no_records() {
    let keys =
        "class = ['!java.lang.ReflectiveOperationException', '!java.lang.NoSuchMethodError']";
    for version in [V9_3, V10_0] {
        let scene = Scene::with_policy(&capture_policy(keys));
        ruby(&scene, version, Mode::Interpreted, &["-e", "raise 'only' if 'ab' =~ /a*b/ rescue 0"]);
        assert_eq!(messages(&scene.records()), ["only"], "{version:?}");
    }
}

#[test]
fn exceptions_that_wait_to_be_read_do_not_fill_the_heap() {
    let scene = Scene::with_policy(&capture_policy("class = 'Heavy'"));
    let script = "class Heavy < StandardError; attr_accessor :body; end
                  400.times { raise Heavy.new.tap { |e| e.body = 'x' * (4 << 20) } rescue nil }";
    let mut java = scene.run(Jdk::get(17).java());
    java.args([
        "-Xmx128m",
        "-XX:TieredStopAtLevel=1",
        "-jar",
        &runtime("jruby-9.4"),
        "--disable-gems",
        "-e",
        script,
    ]);
    java.finish().success();
    assert_eq!(scene.records().len(), 400);
}
