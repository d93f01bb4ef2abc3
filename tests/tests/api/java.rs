//! The programs in `tests/programs/api`, most of which check themselves.

use crate::{IDLE, class_path, jar};
use stackglot_tests::{Jdk, Launch, POLICY, Scene, Value, capture_policy, frames};

/// `-Xcheck:jni` complains on standard output, so that must hold the program's last line alone.
fn passes(jdk: &Jdk, agent: bool, arguments: &[&str]) {
    let scene = Scene::with_policy(IDLE);
    let mut java = if agent { scene.java_with_agent(jdk, &[]) } else { scene.plain(jdk.java()) };
    java.args(["-Xcheck:jni", "-Xss4m", "-cp", &class_path("api")]).args(arguments);
    let run = java.finish().success();
    assert_eq!((&*run.stdout, &*run.stderr), (&*format!("agent {agent}\n"), ""), "{jdk}");
}

#[test]
fn stacks_agree_with_stack_walker() {
    for jdk in Jdk::all() {
        passes(&jdk, true, &["Agreement"]);
    }
}

#[test]
fn stacks_agree_with_stack_walker_without_the_agent() {
    passes(&Jdk::get(25), false, &["Agreement"]);
}

#[test]
fn context_frames_keep_their_place() {
    for jdk in Jdk::all() {
        passes(&jdk, true, &["Contexts"]);
    }
}

#[test]
fn context_frames_keep_their_place_without_the_agent() {
    for jdk in [17, 25].map(Jdk::get) {
        passes(&jdk, false, &["Contexts"]);
    }
}

#[test]
fn any_text_is_adopted_within_limits_or_refused_with_a_cause() {
    passes(&Jdk::get(17), true, &["Parsing", "1"]);
    passes(&Jdk::get(17), false, &["Parsing", "2"]);
}

#[test]
fn the_jar_works_as_a_module() {
    let as_module = ["--module-path", jar(), "--add-modules", "stackglot", "Contexts"];
    passes(&Jdk::get(25), true, &as_module);
}

const MARKS: &str = "class = ['java.lang.ArithmeticException']
[[policy]]
name = 'marks'
on = 'mark'
tag = ['shop.*', '!shop.noise']
to = ['out']";

/// A record's frames, less the JDK's and the lambda's.
fn own_frames(record: &Value) -> Vec<String> {
    let mut frames = frames(record);
    frames.retain(|frame| !frame.starts_with("java java.") && !frame.contains("lambda$"));
    frames
}

#[test]
fn a_late_attach_serves_a_program_that_has_used_the_api() {
    for jdk in Jdk::all() {
        let scene = Scene::with_policy(&capture_policy(MARKS));
        let mut java = scene.plain(jdk.java());
        let mut jvm = java.args(["-Xcheck:jni", "-cp", &class_path("api"), "Late"]).start();
        assert_eq!(jvm.ask("shop.before"), "false step early Late.main");

        let attach = ["attach", &jvm.pid().to_string(), "--policy", POLICY];
        scene.stackglot().args(attach).finish().success();
        assert_eq!(jvm.ask("shop.open"), "true step early Late.main");
        assert_eq!(jvm.ask("close"), "true step Late.main");
        assert_eq!(jvm.ask("shop.closed"), "true step Late.main");
        jvm.finish().success();

        let stacks: Vec<_> = scene.records().iter().map(own_frames).collect();
        let main = "java Late.main Late.java:22";
        assert_eq!(stacks, [&[main][..], &["job step", main]], "{jdk}");
    }
}

#[test]
fn marks_and_exceptions_are_recorded_with_their_context_frames() {
    for jdk in Jdk::all() {
        let scene = Scene::with_policy(&capture_policy(MARKS));
        let mut java = scene.java_with_agent(&jdk, &[]);
        let run = java.args(["-Xcheck:jni", "-cp", &class_path("api"), "Marks"]).finish().success();
        assert_eq!((&*run.stdout, &*run.stderr), ("", ""));

        let records = scene.records();
        let (marks, errors): (Vec<_>, Vec<_>) =
            records.iter().partition(|record| record["trigger"] == "mark");
        let tags: Vec<_> = marks.iter().map(|record| record["tag"].as_str().unwrap()).collect();
        assert_eq!(tags, ["shop.open", "shop.query", "shop.resumed", "shop.closed"]);
        assert_eq!(errors.len(), 2);
        assert_eq!(own_frames(marks[0]), ["java Marks.main Marks.java:10"]);
        assert_eq!(own_frames(marks[3]), ["java Marks.main Marks.java:18"]);

        for (record, line) in [(marks[1], 28), (errors[0], 29)] {
            let expected = [
                &format!("java Marks.fail Marks.java:{line}"),
                "sql SELECT orders orders.sql:3",
                "java Marks.query Marks.java:23",
                "http GET /orders",
                "java Marks.main Marks.java:14",
            ];
            assert_eq!(own_frames(record), expected);
        }
        for (record, line) in [(marks[2], 34), (errors[1], 35)] {
            let top = format!("java Marks.resume Marks.java:{line}");
            let expected = [&top, "http GET /orders", "java Marks.main Marks.java:15"];
            assert_eq!(own_frames(record), expected);
            let from_bottom = record["frames"].as_array().unwrap().iter().rev();
            let adopted: Vec<_> = from_bottom.take(3).map(|frame| frame["async"] == true).collect();
            assert_eq!(adopted, [true, true, false]);
        }
    }
}
