//! The Java API, `trace` and `stackglot.rb`, each beside its peer. The programs are in `bench/jmh`.

use crate::figures::{Samples, row, table, time};
use crate::{AS_A_SERVER, classes, jdks};
use stackglot_tests::{Jdk, Launch, Scene, program_with, repository, runtime, stackglot};
use std::process::Command;

const TRACES: &str = r#"
policy = [
  { name = "none", on = "exception", class = "calls.Calls$Traceless", trace = "none" },
  { name = "top", on = "exception", class = "calls.Calls$Top", trace = "top", trace_depth = 8 },
  { name = "fast", on = "exception", trace = "fast" },
]
"#;

const RUBY_TRACES: &str = r#"
policy = [
  { name = "none", on = "exception", class = "Retry", trace = "none" },
  { name = "fast", on = "exception", trace = "fast" },
]
"#;

/// Our label and side, and the peer's.
type Pair = (&'static str, &'static str, &'static str, &'static str);

const JAVA: [Pair; 8] = [
    ("`new Exception()` under `fast`", "plain-fast", "no agent", "plain"),
    ("with `.getStackTrace()`", "stack-trace-fast", "no agent", "stack-trace"),
    ("`Thread.getStackTrace()` under `fast`", "thread-trace-fast", "no agent", "thread-trace"),
    ("`capture(1024)`", "capture", "`new Throwable()`", "throwable"),
    ("with `.frames()`", "frames", "`getStackTrace()`", "stack-trace"),
    ("`caller()`", "caller", "`StackWalker`, top two", "stack-walker"),
    ("`trace = \"none\"`", "none", "no agent", "plain"),
    ("`trace = \"top\"`, 8", "top", "no agent", "plain"),
];

const RUBY: [Pair; 5] = [
    ("`raise` under `fast`", "raising-on", "no agent", "raising"),
    ("`caller` under `fast`", "whole-on", "no agent", "whole"),
    ("`raise` under `none`", "retrying-on", "no agent", "retrying"),
    ("`nearestGuest()`", "nearest", "`caller(1, 1)`", "own"),
    ("`stackglot.rb`", "served", "`caller(1, 1)`", "own"),
];

/// The compiled benchmarks, with their libraries.
fn class_path() -> String {
    let jar = stackglot().args(["path", "jar"]).finish().success().stdout;
    let libraries = format!("{}:{}:{}", jar.trim_end(), runtime("jmh"), classes());
    // JMH's generated code is not ours to lint.
    let flags = ["-cp", &libraries, "-Xlint:-processing,-cast,-missing-explicit-ctor"];
    let programs = program_with(repository().join("bench/jmh"), &Jdk::get(17), &flags);
    format!("{programs}:{libraries}")
}

pub fn java() {
    let class_path = class_path();
    let java = jdks().map(|jdk| {
        let samples = measure(TRACES, &jdk, |java| {
            java.args(["-Djmh.ignoreLock=true", "-cp", &class_path, "InTurns"])
        });
        (jdk.version.to_string(), samples)
    });
    pairs("The Java API and `trace`", "JDK", &JAVA, &java, "throwable");
    steadiness(&java);
}

pub fn ruby() {
    let (class_path, mut ruby) = (class_path(), Vec::new());
    for (mode, setting) in [("compiled", "JIT"), ("interpreted", "OFF")] {
        for (version, jdk, main) in
            [("9.4", 17, "org.jruby.Main"), ("10.1", 25, "org.jruby.main.Main")]
        {
            let class_path = format!("{}:{class_path}", runtime(&format!("jruby-{version}")));
            let files = ["bench/jmh/api.rb", "plugins/jruby/ruby/stackglot.rb"];
            let samples = measure(RUBY_TRACES, &Jdk::get(jdk), |java| {
                java.arg(format!("-Djruby.compile.mode={setting}"));
                java.args(["-cp", &class_path, main, "--disable-gems"])
                    .args(files.map(|file| repository().join(file)))
            });
            ruby.push((format!("{version}, {mode}"), samples));
        }
    }
    pairs("Ruby's `raise` and `caller`", "JRuby", &RUBY, &ruby, "own");
}

fn measure(
    policy: &str,
    jdk: &Jdk,
    arguments: impl FnOnce(&mut Command) -> &mut Command,
) -> Samples {
    let scene = Scene::with_policy(policy);
    let mut java = scene.java_with_agent(jdk, &[]);
    java.args(AS_A_SERVER).arg("--add-opens=java.base/java.lang=ALL-UNNAMED");
    let run = arguments(&mut java).finish().success();
    assert!(run.notices().iter().all(|it| it.contains("stackglot.rb")), "{}", run.stderr);
    Samples::parse(&run.stdout)
}

fn pairs(title: &str, runs_on: &str, pairs: &[Pair], runs: &[(String, Samples)], control: &str) {
    table(
        title,
        &["Ours", "Peer", runs_on, "Hot, ours / peer", "Faster", "Varied, cold", "Faster"],
    );
    for (ours, our_side, peer, peer_side) in pairs {
        for (name, samples) in runs {
            let [[hot, hot_ratio], [cold, cold_ratio]] = ["hot", "cold"].map(|stack| {
                let [ours, peer] = [our_side, peer_side].map(|side| format!("{stack}-{side}"));
                let [our_time, peer_time] = [&ours, &peer].map(|side| time(samples.median(side)));
                let ratio = samples.compare(&peer, &ours, |a, b| a / b).times();
                [format!("{our_time} / {peer_time}"), ratio]
            });
            row(&[ours, peer, name, &hot, &hot_ratio, &cold, &cold_ratio]);
        }
    }
    for (name, samples) in runs {
        let [hot, cold] =
            ["hot", "cold"].map(|stack| samples.control(&format!("{stack}-{control}")));
        row(&["Control", "", name, "", &hot, "", &cold]);
    }
}

fn steadiness(runs: &[(String, Samples)]) {
    table(
        "`caller()`, by depth and threads",
        &["JDK", "Depth 10", "Depth 1,000", "One thread", "Eight threads"],
    );
    for (name, samples) in runs {
        let over = |side, base| samples.compare(side, base, |a, b| (a / b - 1.0) * 100.0);
        row(&[
            name,
            &time(samples.median("depth-10")),
            &over("depth-1000", "depth-10").signed(1, "%"),
            &time(samples.median("hot-caller")),
            &over("threads-8", "hot-caller").signed(1, "%"),
        ]);
    }
}
