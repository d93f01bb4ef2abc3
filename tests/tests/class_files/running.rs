//! Locals are those of the code that ran, whatever happens to its class. The expected values follow from
//! the programs' source.

use stackglot_tests::{
    Jdk, Launch, POLICY, Scene, Value, agent, capture_policy, json, program_with, runtime,
};
use std::process::Command;

const TRACER: &str = "-javaagent:tracer.jar";

fn classes() -> String {
    program_with("class-files/running", &Jdk::get(17), &["--release", "11", "-cp", &runtime("asm")])
}

fn scene() -> Scene {
    let scene =
        Scene::with_policy(&capture_policy("class = '*.IllegalStateException'\nlocals = true"));
    scene.write(
        "manifest",
        "Premain-Class: Tracer\nCan-Retransform-Classes: true\nCan-Redefine-Classes: true\n",
    );
    scene
        .plain(Jdk::get(17).tool("jar"))
        .args(["cfm", "tracer.jar", "manifest"])
        .finish()
        .success();
    scene
}

fn shop<'a>(java: &'a mut Command, what: &str) -> &'a mut Command {
    java.args([
        "-XX:+UseSerialGC",
        "-cp",
        &format!("{}:{}", classes(), runtime("asm")),
        "Shop",
        what,
    ])
}

/// Each record's message, with the numbers among the variables of its top frame.
fn sales(scene: &Scene) -> Vec<(String, Value)> {
    let sale = |record: Value| {
        let locals = record["frames"][0]["locals"].as_object().cloned().unwrap_or_default();
        let numbers = locals.into_iter().filter_map(|(name, local)| {
            Some((name, local["value"].as_str()?.parse::<f64>().ok()?.into()))
        });
        (
            record["exception"]["message"].as_str().unwrap().to_owned(),
            Value::Object(numbers.collect()),
        )
    };
    scene.records().into_iter().map(sale).collect()
}

pub fn follow_a_rewriting_agent(jdk: &Jdk) {
    let (ours, other) =
        (format!("-agentpath:{}=policy={POLICY}", agent().display()), format!("{TRACER}=trace"));
    for agents in [[&ours, &other], [&other, &ours]] {
        let scene = scene();
        let mut jvm = shop(scene.plain(jdk.java()).args(agents), "traced").start();
        scene.wait_for_record(|record| record["exception"]["message"] == "retransformed 3");
        jvm.send("");
        let run = jvm.finish().success();
        // Nothing else has redefined the class, which would also cost the application's trace its line.
        let expected =
            ["transformed", "transformed", "ready", "Till.sell(Till.java:8)", "loaded 3"];
        assert_eq!(run.stdout.lines().collect::<Vec<_>>(), expected, "{jdk} {agents:?}");
        let expected = [
            ("loaded 3".to_owned(), json!({"price": 3.0, "span": 1.0})),
            ("retransformed 3".to_owned(), json!({"price": 3.0, "span": 2.0})),
        ];
        assert_eq!(sales(&scene), expected, "{jdk} {agents:?}");
    }
}

/// Gives how many frames that may be of an obsolete method had their variables.
pub fn follow_redefinitions(jdk: &Jdk, how: &str, options: &[&str]) -> usize {
    let scene = scene();
    let mut java = scene.java_with_agent(jdk, options);
    shop(java.arg(TRACER), how)
        .args([classes(), program_with("class-files/changed", &Jdk::get(17), &["--release", "11"])])
        .finish()
        .success();
    let sales = sales(&scene);
    assert!(sales.len() >= 80, "{jdk}: {sales:?}");
    let mut obsolete = 0;
    for (message, variables) in sales {
        let is_obsolete = message.starts_with("obsolete");
        if !(is_obsolete && variables == json!({})) {
            let own =
                if message.ends_with('3') { json!({"price": 3.0}) } else { json!({"weight": 2.0}) };
            assert_eq!(variables, own, "{jdk}: {message}");
            obsolete += usize::from(is_obsolete);
        }
    }
    obsolete
}

pub fn outlast_their_class(jdk: &Jdk) {
    let scene = scene();
    // It ends only if each loader is collected.
    shop(&mut scene.java_with_agent(jdk, &[]), "unloaded").finish().success();
    assert_eq!(sales(&scene), vec![("gone 3".to_owned(), json!({"price": 3.0})); 20], "{jdk}");
}

pub fn follow_a_rewrite_before_an_attach(jdk: &Jdk) {
    let scene = scene();
    let mut jvm = shop(scene.plain(jdk.java()).arg(format!("{TRACER}=trace")), "late").start();
    jvm.wait_for_stdout("ready");
    scene
        .stackglot()
        .args(["attach", &jvm.pid().to_string(), "--policy", POLICY])
        .finish()
        .success();
    jvm.send("");
    assert_eq!(jvm.finish().success().stdout, "transformed\nready\n");
    assert_eq!(sales(&scene), [("late 3".to_owned(), json!({"price": 3.0, "span": 1.0}))]);
}

/// The oracle is the JVM's own trace.
pub fn hidden_frames_are_left_out(jdk: &Jdk, options: &[&str]) {
    let scene = scene();
    let run = shop(&mut scene.java_with_agent(jdk, options), "handle").finish().success();
    let record = &scene.records()[0];
    let functions = record["frames"].as_array().unwrap().iter().map(|frame| &frame["function"]);
    assert_eq!(functions.collect::<Vec<_>>(), run.stdout.lines().collect::<Vec<_>>(), "{jdk}");
}
