//! Records that are tied to their requests, and sinks that send them. `receivers` has the real servers.

mod failures;
mod labels;
mod otlp;
mod safety;
mod sentry;

use stackglot_tests::{
    CAPTURES, Jdk, Launch, Scene, Value, program, program_with, runtime, stackglot,
};
use std::process::Command;
use std::sync::LazyLock;

/// That of `tests/programs/fleet`, with OpenTelemetry's SDK and our API.
fn class_path() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let api = stackglot().args(["path", "jar"]).finish().success().stdout;
        let jars = format!("{}:{}", api.trim_end(), runtime("otel-sdk"));
        let flags = ["-Xlint:-classfile", "-cp", &jars];
        format!("{}:{jars}", program_with("fleet", &Jdk::get(17), &flags))
    });
    &PATH
}

/// A policy for each trigger, to these sinks, of which `out` is [`CAPTURES`].
fn every_trigger(sinks: &str) -> String {
    let keys = [
        ("exception", ""),
        ("error", ""),
        ("mark", ""),
        ("cpu", "interval = '5ms'"),
        ("wall", "interval = '10ms'"),
        ("alloc", "interval = '256KiB'\nclass = 'byte[]'"),
        ("live", "interval = '256KiB'"),
        ("lock", ""),
    ];
    let policy =
        |(on, keys)| format!("[[policy]]\nname = '{on}'\non = '{on}'\nto = [{sinks}]\n{keys}\n");
    keys.map(policy).concat() + &format!("[sink.out]\npath = '{CAPTURES}'\n")
}

/// One policy, `test`, which writes `Console`'s own exceptions to the sink `far` with these keys, and to `more`.
fn sending(keys: &str, more: &str) -> Scene {
    Scene::with_policy(&format!(
        "[[policy]]\nname = 'test'\non = 'exception'\nclass = ['Console$Load', 'java.io.IOException']\n\
         to = ['far', {more}]\n[sink.out]\npath = '{CAPTURES}'\n[sink.far]\n{keys}\n"
    ))
}

fn console(scene: &Scene, options: &[&str]) -> Command {
    let mut java = scene.java_with_agent(&Jdk::get(17), options);
    java.args(["-cp", &program("Console"), "Console"]);
    java
}

/// Of the policy `test` at exit: `written` and `dropped`, which are checked to be all that it has matched.
#[track_caller]
fn counts(scene: &Scene) -> [u64; 2] {
    let counts = &scene.status()["policies"]["test"];
    let [matched, written, skipped, dropped] =
        ["matched", "written", "skipped", "dropped"].map(|key| counts[key].as_u64().unwrap());
    assert_eq!((matched, skipped), (written + dropped, 0), "{counts}");
    [written, dropped]
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
