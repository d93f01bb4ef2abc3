//! The agent must not crash a JVM, hang it, or take what the application needs.

mod fallbacks;
mod limits;
mod reads;
mod signals;
mod waits;

use stackglot_tests::{CAPTURES, Jdk, Launch, Scene, Value, program_with, stackglot};
use std::process::Command;

/// A policy file with one policy for each of these tables, all writing to [`CAPTURES`].
fn policies(tables: &[&str]) -> String {
    let policy = |(n, keys)| format!("[[policy]]\nname = 'p{n}'\nto = ['out']\n{keys}\n");
    let policies: String = tables.iter().enumerate().map(policy).collect();
    format!("[sink.out]\nformat = 'jsonl'\npath = '{CAPTURES}'\n{policies}")
}

/// The programs in a folder, with the Java API.
fn class_path(folder: &str, jdk: u32) -> String {
    let jar = stackglot().args(["path", "jar"]).finish().success().stdout.trim_end().to_owned();
    format!("{}:{jar}", program_with(folder, &Jdk::get(jdk), &["-cp", &jar]))
}

/// `java` with the agent, and a program of `tests/programs/harm` after these flags.
fn java(scene: &Scene, jdk: u32, options: &[&str], arguments: &[&str]) -> Command {
    let mut java = scene.java_with_agent(&Jdk::get(jdk), options);
    java.args(["-cp", &class_path("harm", 17)]).args(arguments);
    java
}

fn has_function(record: &Value, name: &str) -> bool {
    record["frames"].as_array().unwrap().iter().any(|frame| frame["function"] == name)
}

fn seconds<'a>(records: impl IntoIterator<Item = &'a Value>) -> f64 {
    records.into_iter().map(|record| record["value"].as_f64().unwrap()).sum::<f64>() / 1e9
}

/// The CPU time of the samples that have this function.
fn seconds_in(records: &[Value], function: &str) -> f64 {
    seconds(records.iter().filter(|record| has_function(record, function)))
}

#[track_caller]
fn dump(scene: &Scene, pid: u32, flags: &[&str]) -> Vec<Value> {
    let mut dump = scene.stackglot();
    let run = dump.args(["dump", &pid.to_string(), "--json"]).args(flags).finish().success();
    run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
