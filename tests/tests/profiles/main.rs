//! The triggers `cpu`, `wall`, `alloc`, `live` and `lock`.

mod allocations;
mod cpu;
mod live;
mod locks;
mod policies;
mod process;
mod stepping;
mod wall;

use stackglot_tests::{CAPTURES, Jdk, Scene, Value, program};
use std::process::Command;

/// A policy file whose one policy, `test`, has these keys and writes to [`CAPTURES`].
fn policy(keys: &str) -> String {
    format!(
        "[sink.out]\nformat = 'jsonl'\npath = '{CAPTURES}'\n[[policy]]\nname = 'test'\nto = ['out']\n{keys}\n"
    )
}

fn java(scene: &Scene, jdk: &Jdk, arguments: &[&str]) -> Command {
    let mut command = scene.java_with_agent(jdk, &[]);
    command.args(["-cp", &program("profile")]).args(arguments);
    command
}

fn functions(record: &Value) -> Vec<&str> {
    record["frames"]
        .as_array()
        .unwrap()
        .iter()
        .map(|frame| frame["function"].as_str().unwrap())
        .collect()
}

fn total<'a>(records: impl IntoIterator<Item = &'a Value>, key: &str) -> f64 {
    records.into_iter().map(|record| record[key].as_f64().unwrap()).sum()
}

/// The lines `NAME NUMBER` that a program has printed.
fn measured(stdout: &str) -> Vec<(&str, f64)> {
    stdout
        .lines()
        .map(|line| line.split_once(' ').unwrap())
        .map(|(name, number)| (name, number.parse().unwrap()))
        .collect()
}

#[track_caller]
fn assert_near(what: &str, ours: f64, truth: f64, percent: f64) {
    assert!(
        (ours / truth - 1.0).abs() * 100.0 <= percent,
        "{what}: {ours} is not within {percent}% of {truth}"
    );
}
