//! Reaching into a running JVM.

mod commands;
mod dumps;
mod guests;
mod jcmd;
mod others;
mod safety;

use stackglot_tests::{Finished, Jdk, Launch, Live, Scene, Value, program, stackglot};
use std::process::Command;

/// For JVMs that end before the optimising compiler would pay off.
const QUICK: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];
/// A debugger that could connect, and a recording.
const NEIGHBOURS: [&str; 3] = [
    "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,quiet=y,address=127.0.0.1:0",
    "-XX:StartFlightRecording=filename=recording.jfr",
    "-Xlog:jfr+startup=off",
];

/// Starts `Stuck` with a `java` command that has its flags.
fn stuck_with(java: &mut Command) -> Live {
    let mut jvm = java.args(QUICK).args(["-cp", &program("attach"), "Stuck"]).start();
    jvm.wait_for_stdout("ready");
    jvm
}

/// `Stuck`, with no agent.
fn stuck(scene: &Scene, jdk: u32, flags: &[&str]) -> Live {
    stuck_with(scene.plain(Jdk::get(jdk).java()).args(flags))
}

/// Runs `stackglot COMMAND PID FLAGS`, where `line` is the command and the flags.
#[track_caller]
fn on(scene: &Scene, pid: u32, line: &str) -> Finished {
    command(scene, pid, line).finish()
}

fn command(scene: &Scene, pid: u32, line: &str) -> Command {
    let (mut stackglot, mut words) = (scene.stackglot(), line.split(' '));
    stackglot.args(words.next()).arg(pid.to_string()).args(words);
    stackglot
}

#[track_caller]
fn status(scene: &Scene, pid: u32) -> Value {
    serde_json::from_str(&on(scene, pid, "status --json").success().stdout).unwrap()
}

#[track_caller]
fn records(run: Finished) -> Vec<Value> {
    run.success().stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn thread<'a>(records: &'a [Value], name: &str) -> &'a Value {
    let found = records.iter().find(|record| record["thread"]["name"] == name);
    found.unwrap_or_else(|| panic!("no thread is named {name}"))
}

fn jar() -> String {
    stackglot().args(["path", "jar"]).finish().success().stdout.trim_end().to_owned()
}

/// The distinct paths of the agent library in a process.
fn libraries(pid: u32) -> Vec<String> {
    let maps = std::fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    let lines = maps.lines().filter(|line| line.contains("libstackglot_agent.so"));
    let mut paths: Vec<_> = lines.map(|line| line[line.find('/').unwrap()..].to_owned()).collect();
    paths.dedup();
    paths
}

/// Ends `Stuck`, whose output must be its own: SIGQUIT can make a JVM print its threads there.
#[track_caller]
fn assert_unharmed(mut jvm: Live) -> Finished {
    jvm.ask("");
    let run = jvm.finish().success();
    assert!(run.stdout.lines().all(|line| ["ready", "ok"].contains(&line)), "{}", run.stdout);
    run
}
