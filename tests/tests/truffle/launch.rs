//! Starts GraalJS, in a chosen version, on the programs in the plugin's folder.

use stackglot_tests::{
    Finished, Jdk, Launch, Scene, Value, program_with, repository, runtime, stackglot,
};
use std::path::PathBuf;

/// A runtime's name, and the JDK to run it on.
pub type Version = (&'static str, u32);

pub const V25_0: Version = ("graaljs-25.0", 17);
pub const V25_5: Version = ("graaljs-25.5", 25);

fn programs() -> PathBuf {
    repository().join("plugins/truffle/tests/programs")
}

/// The class path of the Java programs.
pub fn classes() -> String {
    let api = stackglot().args(["path", "jar"]).finish().success().stdout.trim_end().to_owned();
    let flags = ["-proc:none", "-cp", &format!("{}:{api}", runtime(V25_0.0))];
    format!("{}:{api}", program_with(programs(), &Jdk::get(17), &flags))
}

pub fn copy_programs(scene: &Scene) {
    for entry in programs().read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), scene.path(entry.file_name())).unwrap();
    }
}

/// Runs `java` with these arguments, which find scripts by name.
pub fn java(scene: &Scene, jdk: u32, arguments: &[&str]) -> Finished {
    copy_programs(scene);
    let mut command = scene.run(Jdk::get(jdk).java());
    command.env("LC_ALL", "C.UTF-8").args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]);
    command.arg("-Dpolyglot.engine.WarnInterpreterOnly=false");
    command.args(arguments).finish().success()
}

/// Runs `Scripts` with these arguments.
pub fn scripts(scene: &Scene, (name, jdk): Version, arguments: &[&str]) -> Finished {
    let class_path = [runtime(name), runtime("marked"), classes()].join(":");
    java(scene, jdk, &[&["-cp", &class_path, "Scripts"], arguments].concat())
}

/// A record's frames, each as `FUNCTION (FILE:LINE)`, less the folder and whatever is absent. A
/// built-in function is `FUNCTION (native)`.
pub fn stack(record: &Value) -> Vec<String> {
    record["frames"].as_array().unwrap().iter().map(describe).collect()
}

/// The JavaScript frames of [`stack`]. The others must not be plumbing.
pub fn script_stack(record: &Value) -> Vec<String> {
    let frames = record["frames"].as_array().unwrap().iter();
    let (script, java): (Vec<_>, Vec<_>) = frames.partition(|frame| frame["lang"] == "javascript");
    for function in java.iter().map(|frame| frame["function"].as_str().unwrap()) {
        let is_users = function.starts_with("Scripts.")
            || function.ends_with(".forEach") && function.starts_with("java.");
        assert!(is_users, "{function} is shown in {record}");
    }
    script.into_iter().map(describe).collect()
}

fn describe(frame: &Value) -> String {
    let function = frame["function"].as_str().unwrap();
    let file = base_name(frame["file"].as_str().unwrap_or_default());
    match frame.get("line") {
        _ if frame["unresolved"] == true => format!("{function} [unresolved]"),
        _ if frame["builtin"] == true => format!("{function} (native)"),
        Some(line) => format!("{function} ({file}:{line})"),
        None => format!("{function} ({file})"),
    }
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}
