//! The application cannot tell that the agent is there. The oracle is the same JVM without it.

use stackglot_tests::*;
use std::process::Command;

/// Every exception, to the full depth, and again through a decider.
const EVERYTHING: &str =
    "[[policy]]\nname = 'decided'\non = 'exception'\ndecide = 'first-seen'\nto = 'out'";

fn behaves_alike(version: u32) {
    let (jdk, scene) = (Jdk::get(version), Scene::with_policy(&capture_policy(EVERYTHING)));
    let run = |mut java: Command| {
        java.args(["-Xcheck:jni", "-cp", &program("Bystander"), "Bystander"]).finish().code(1)
    };
    let (without, with) = (run(scene.plain(jdk.java())), run(scene.run(jdk.java())));
    assert!(without.stdout.contains("asked 1 times") && without.stderr.contains("the end"));

    let (picked_up, stderr) = with.stderr.split_once('\n').unwrap();
    assert!(picked_up.starts_with("Picked up JAVA_TOOL_OPTIONS"));
    assert_eq!(stderr, without.stderr);
    with.stdout.lines().zip(without.stdout.lines()).for_each(|(a, b)| assert_eq!(a, b));
    assert_eq!(with.stdout, without.stdout);

    let records = scene.records();
    for message in ["failed", "traceless", "serialised", "the end"] {
        assert!(messages(&records).contains(&message), "the agent was at work on {message:?}");
    }
}

#[test]
fn output_exit_code_and_exceptions_are_unchanged_on_jdk_17() {
    behaves_alike(17);
}

#[test]
fn output_exit_code_and_exceptions_are_unchanged_on_jdk_21() {
    behaves_alike(21);
}

#[test]
fn output_exit_code_and_exceptions_are_unchanged_on_jdk_25() {
    behaves_alike(25);
}

#[test]
fn an_exit_while_threads_are_throwing_is_clean_and_keeps_its_code() {
    for jdk in Jdk::all() {
        let scene = Scene::with_policy(&capture_policy("class = 'Console$Load'\nrate = '1000/s'"));
        let mut java = scene.java_with_agent(&jdk, &[]);
        let mut jvm = java.args(["-Xcheck:jni", "-cp", &program("Console"), "Console"]).start();
        jvm.ask("load 4 0 20");
        scene.wait_for_record(|_| true);
        jvm.send("exit 3");
        let ended = jvm.finish().code(3);
        assert_eq!((&*ended.stdout, &*ended.stderr), ("ok\n", ""), "{jdk}");
        let counts = &scene.status()["policies"]["test"];
        assert_eq!(counts["written"], scene.records().len(), "{jdk}");
    }
}
