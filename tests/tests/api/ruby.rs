//! `stackglot.rb`, against JRuby's own methods.

use crate::{IDLE, jar};
use stackglot_tests::{Finished, Jdk, Launch, Scene, repository, runtime};
use std::process::Command;

/// A runtime's name, and the JDK to run it on.
type Version = (&'static str, u32);

pub const V9_4: Version = ("jruby-9.4", 21);
const V9_3: Version = ("jruby-9.3", 17);
const V10_0: Version = ("jruby-10.0", 21);
const V10_1: Version = ("jruby-10.1", 25);

fn plugin_file(path: &str) -> String {
    repository().join("plugins/jruby").join(path).display().to_string()
}

/// The flags that load the jar and the file.
pub fn served() -> [String; 2] {
    [format!("-r{}", jar()), format!("-r{}", plugin_file("ruby/stackglot.rb"))]
}

/// JRuby, with no arguments yet. It compiles early, so that short programs run in both ways.
pub fn jruby(scene: &Scene, (name, jdk): Version, agent: bool) -> Command {
    let jdk = Jdk::get(jdk);
    let mut java = if agent { scene.java_with_agent(&jdk, &[]) } else { scene.plain(jdk.java()) };
    java.env("LC_ALL", "C.UTF-8").args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]);
    java.args(["-Djruby.compile.invokedynamic=false", "-Djruby.jit.background=false"]);
    java.args(
        ["java.io", "sun.nio.ch"].map(|it| format!("--add-opens=java.base/{it}=ALL-UNNAMED")),
    );
    java.args(["-Djruby.jit.threshold=8", "-jar", &runtime(name)]);
    java
}

fn quiet(command: &mut Command) -> Finished {
    let run = command.finish().success();
    assert_eq!(run.notices(), [""; 0]);
    run
}

/// Runs every kind of frame past both sides, and then every form of call.
fn gives_what_jruby_does(version: Version, flags: &[&str]) {
    let scene = Scene::with_policy(IDLE);
    for file in ["programs/constructs.rb", "callers/oracle.rb", "callers/arguments.rb"] {
        let text = std::fs::read(plugin_file(&format!("tests/{file}"))).unwrap();
        scene.write(file.split_once('/').unwrap().1, text);
    }
    let mut both = jruby(&scene, version, true);
    both.args(flags).args(["-r", &plugin_file("tests/callers/before.rb")]).args(served());
    let summary = quiet(both.arg("constructs.rb")).stdout;
    let Some((compared, count)) =
        summary.strip_prefix("compared ").and_then(|rest| rest.trim_end().split_once(" served "))
    else {
        panic!("{}", summary.lines().take(12).collect::<Vec<_>>().join("\n"));
    };
    let [compared, count] = [compared, count].map(|number| number.parse::<u32>().unwrap());
    assert!(compared > 3000 && count > compared / 2, "{summary}");

    let [jar, file] = served();
    let twice = "load 'arguments.rb'; puts '---'; require ARGV[0]; load 'arguments.rb'; \
                 exit !!method(:caller).source_location";
    let mut in_turn = jruby(&scene, version, true);
    let output = quiet(in_turn.args(flags).args([&jar, "-e", twice, &file[2..]])).stdout;
    let (theirs, ours) = output.split_once("---\n").unwrap();
    assert!(theirs.contains("warning: one") && theirs.contains("ArgumentError"));
    for (ours, theirs) in ours.lines().zip(theirs.lines()) {
        assert_eq!(ours, theirs);
    }
    assert_eq!(ours.len(), theirs.len());
}

#[test]
fn on_9_3() {
    gives_what_jruby_does(V9_3, &["--disable-gems"]);
}

#[test]
fn on_9_4_with_the_warn_of_rubygems() {
    gives_what_jruby_does(V9_4, &["--disable-did_you_mean"]);
}

#[test]
fn on_10_0() {
    gives_what_jruby_does(V10_0, &["--disable-gems"]);
}

#[test]
fn on_10_1() {
    gives_what_jruby_does(V10_1, &["--disable-gems"]);
}

#[test]
fn with_the_compiler_off() {
    gives_what_jruby_does(V9_4, &["--disable-gems", "-X-C"]);
}

#[test]
fn nothing_changes_without_the_agent_or_the_jar() {
    let scene = Scene::with_policy(IDLE);
    let program = "p %i[caller caller_locations warn].map { |name| method(name).source_location }";
    for (agent, flags) in [(false, &served()[..]), (true, &served()[1..])] {
        let mut command = jruby(&scene, V9_3, agent);
        let run = quiet(command.args(["-w", "--disable-gems"]).args(flags).args(["-e", program]));
        assert_eq!((&*run.stdout, &*run.stderr), ("[nil, nil, nil]\n", ""));
    }
}
