//! What the agent adds to a hello-world JVM.

use crate::figures::{Samples, row, table, time};
use crate::{classes, jdks};
use stackglot_tests::{Scene, capture_policy, repository};
use std::time::Instant;

const SIDES: [&str; 3] = ["plain", "plain-again", "agent"];

pub fn run() {
    table("Start-up", &["Policy", "JDK", "No agent", "Added time", "Added memory", "Control"]);
    let default = std::fs::read_to_string(repository().join("config/default.toml")).unwrap();
    for (name, policy) in [
        ("One class", capture_policy("class = 'java.io.IOException'")),
        ("The default, with a decider", default),
    ] {
        for jdk in jdks() {
            let (scene, classes) = (Scene::with_policy(&policy), classes());
            let (mut times, mut memory) = (Samples::default(), Samples::default());
            // The first round fills the cache of compiled plugins.
            for round in 0..=60 {
                for side in SIDES.into_iter().cycle().skip(round).take(SIDES.len()) {
                    let mut java = if side == "agent" {
                        scene.java_with_agent(&jdk, &[])
                    } else {
                        scene.plain(jdk.java())
                    };
                    let start = Instant::now();
                    let output =
                        java.args(["-Xshare:on", "-cp", &classes, "Hello"]).output().unwrap();
                    let took = start.elapsed();
                    let printed = String::from_utf8(output.stdout).unwrap();
                    assert!(output.status.success() && printed.contains("sharing"));
                    let said = String::from_utf8(output.stderr).unwrap();
                    assert!(said.is_empty() || policy.contains("summary"), "{said}");
                    if round > 0 {
                        times.add(side, took.as_nanos() as f64);
                        memory.add(side, peak_kib(&printed));
                    }
                }
            }
            row(&[
                name,
                &jdk.version.to_string(),
                &time(times.median("plain")),
                &times.compare("agent", "plain", |a, b| (a - b) / 1e6).signed(1, " ms"),
                &memory.compare("agent", "plain", |a, b| (a - b) / 1024.0).signed(1, " MiB"),
                &times.control("plain"),
            ]);
        }
    }
}

fn peak_kib(status: &str) -> f64 {
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("Linux gives it");
    line.trim_end_matches("kB").trim().parse().expect("it is a number")
}
