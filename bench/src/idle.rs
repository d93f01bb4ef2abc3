//! What the agent costs when it is loaded and has no policy.

use crate::figures::{Samples, row, table, time};
use crate::{classes, use_one_processor};
use stackglot_soak::with_workloads;
use stackglot_tests::{Jdk, Launch, PATIENCE, Scene, agent};
use std::process::Command;

const SIDES: [&str; 3] = ["plain", "plain-again", "agent"];
const ROUNDS: usize = 9;

pub fn run() {
    table("Loaded, with no policy", &["Work", "JDK", "No agent", "Added", "Control"]);
    for (work, jdk, job) in
        [("javac", 17, ["javac", "6"]), ("H2", 25, ["h2", "300"]), ("JRuby", 25, ["ruby", "300"])]
    {
        compare(work, jdk, |java| with_workloads(java).arg("Job").args(job));
    }
    for jdk in [21, 25] {
        compare("A virtual thread's switch", jdk, |java| {
            java.args(["-cp", &classes(), "Switches"])
        });
    }
}

/// The sides run at the same time on one processor, so that its drifting speed is the same for all.
/// Each prints its own CPU time.
fn compare(work: &str, jdk: u32, arguments: impl Fn(&mut Command) -> &mut Command) {
    let (scene, mut samples) = (Scene::new(), Samples::default());
    for round in 0..ROUNDS {
        let start = |side| {
            let mut java = scene.plain(Jdk::get(jdk).java());
            java.args((side == "agent").then(|| format!("-agentpath:{}", agent().display())));
            arguments(java.args(["-XX:+UseG1GC", "-Xms512m", "-Xmx512m"]));
            (side, java.start())
        };
        let sides = SIDES.into_iter().cycle().skip(round).take(SIDES.len());
        let jvms: Vec<_> = use_one_processor(|| sides.map(start).collect());
        for (side, jvm) in jvms {
            let printed = jvm.finish_within(PATIENCE * 4).success().stdout;
            samples.add(side, printed.trim().parse().expect("it prints nanoseconds"));
        }
    }
    row(&[
        work,
        &jdk.to_string(),
        &time(samples.median("plain")),
        &samples.compare("agent", "plain", |a, b| (a / b - 1.0) * 100.0).signed(1, "%"),
        &samples.control("plain"),
    ]);
}
