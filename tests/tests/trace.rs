//! `trace`: what becomes of an exception's own Java trace. The oracle is the JVM's at the same place.

use stackglot_tests::*;

fn policy(keys: &str) -> String {
    format!("[[policy]]\nname = 'test'\non = 'exception'\n{keys}\n")
}

/// What `Traced` prints when the traces that can be changed compare as `outcome`.
fn expected(outcome: &str) -> String {
    let round = format!(
        "direct: {outcome}\nin the JDK: {outcome}\ndirect: {outcome}\noverriding: {outcome}\n\
         frozen: 0\nfilled again: {outcome}\nserialised: true Traced$Cheap: cheap 1\nown stack: true\n\
         null pointer: true Cannot invoke \"String.length()\" because \"nothing\" is null\n"
    );
    round.repeat(2)
}

fn traced(jdk: &Jdk, policies: &str) -> String {
    let scene = Scene::with_policy(policies);
    let mut java = scene.java_with_agent(jdk, &[]);
    let run =
        java.args(["-Xcheck:jni", "-Xverify:all", "-cp", &program("Traced"), "Traced"]).finish();
    assert_eq!(run.stderr, "");
    run.success().stdout
}

#[test]
fn none_and_top_change_just_the_trace() {
    for jdk in Jdk::all() {
        for (keys, outcome) in [
            ("'none'", "0"),
            ("'top'", "8"),
            ("'top'\ntrace_depth = 3", "3"),
            ("'top'\ntrace_depth = 500", "whole"),
        ] {
            let policy = policy(&format!("class = 'java.lang.Throwable'\ntrace = {keys}"));
            assert_eq!(traced(&jdk, &policy), expected(outcome), "{jdk}, {keys}");
        }
    }
}

#[test]
fn guest_keeps_a_null_pointers_helpful_message() {
    let printed = traced(
        &Jdk::get(25),
        &policy("class = '*.NullPointerException'\ntrace = 'guest'\ntrace_depth = 2"),
    );
    assert_eq!(printed, expected("whole").replace("null pointer: true", "null pointer: false"));
}

#[test]
fn the_first_policy_that_matches_and_sets_it_wins() {
    let others = [
        ("thread = 'other'\ntrace = 'none'", "3"),
        ("within = '*.absent'\ntrace = 'none'", "3"),
        ("within = '*.cases'\ntrace = 'none'\nrate = '1/h'", "0"),
        ("trace = 'keep'", "whole"),
        ("to = 'stderr'\nwithin = '*.absent'", "3"),
    ];
    for (keys, outcome) in others {
        let first = policy(&format!("class = 'Traced$Cheap'\n{keys}")).replace("'test'", "'first'");
        let both = first + &policy("class = 'Traced$Cheap'\ntrace = 'top'\ntrace_depth = 3");
        assert_eq!(traced(&Jdk::get(17), &both), expected(outcome), "{keys}");
    }
}

#[test]
fn a_record_has_the_whole_stack_whatever_the_trace() {
    let scene = Scene::with_policy(&capture_policy("class = 'Traced$Cheap'\ntrace = 'none'"));
    let mut java = scene.java_with_agent(&Jdk::get(21), &[]);
    assert_eq!(
        java.args(["-cp", &program("Traced"), "Traced"]).finish().success().stdout,
        expected("0")
    );
    let first = frames(&scene.records()[0]);
    assert!(
        first[0].starts_with("java Traced.direct ")
            && first.last().unwrap().starts_with("java Traced.main ")
    );
}

#[test]
fn it_follows_reloads() {
    let scene = Scene::with_policy(&capture_policy("class = 'Absent'"));
    let mut java = scene.java_with_agent(&Jdk::get(17), &[]);
    let mut jvm = java.args(["-cp", &program("Console"), "Console"]).start();
    jvm.ask("load 2 0 20");
    let whole = jvm.ask("frames");
    for (keys, count) in [
        ("'none'", "0"),
        ("'top'\ntrace_depth = 1", "1"),
        ("'fast'", &whole),
        ("'none'\nenabled = false", &whole),
    ] {
        scene.write(POLICY, policy(&format!("class = 'Console$Load'\ntrace = {keys}")));
        jvm.wait_for_stderr("reloaded");
        assert_eq!(jvm.ask("frames"), count, "{keys}");
    }
}

#[test]
fn the_retry_example_has_no_frames() {
    let (scene, example) = (Scene::new(), repository().join("examples/retry"));
    let mut command = scene.stackglot();
    command.args(["run", "--policy"]).arg(example.join("cheap.toml")).arg("--");
    let run = command.arg(Jdk::get(25).java()).arg(example.join("Retry.java")).finish().success();
    assert!(run.stdout.ends_with("with 0 frames each\n"), "{}", run.stdout);
}
