//! What `fast` does to the whole run of programs that take many traces.

use crate::figures::{Samples, row, table, time};
use stackglot_tests::{Jdk, Launch, Scene, program_with, repository, runtime};
use std::time::Instant;

const SIDES: [&str; 3] = ["plain", "plain-again", "fast"];
const ROUNDS: usize = 3;

pub fn run() {
    table(
        "Whole programs under `fast`",
        &["Program", "JDK", "No agent", "`fast`", "Faster", "Control"],
    );
    let (folder, logback) = (repository().join("bench/whole"), runtime("logback"));
    let classes = program_with(&folder, &Jdk::get(17), &["-cp", &logback]);
    let script = folder.join("addresses.rb").display().to_string();
    for (name, jdk, arguments) in [
        ("Logback with `%line`", 25, ["-cp", &format!("{classes}:{logback}"), "Logging"]),
        (
            "Ruby's `ipaddr`, with half of its input refused",
            17,
            ["-jar", &runtime("jruby-9.4"), &script],
        ),
    ] {
        let (scene, jdk) =
            (Scene::with_policy(include_str!("../../config/fast.toml")), Jdk::get(jdk));
        let (mut times, mut outputs) = (Samples::default(), Vec::new());
        for side in
            (0..ROUNDS).flat_map(|round| SIDES.into_iter().cycle().skip(round).take(SIDES.len()))
        {
            let mut java = if side == "fast" {
                scene.java_with_agent(&jdk, &[])
            } else {
                scene.plain(jdk.java())
            };
            let start = Instant::now();
            outputs.push(java.args(arguments).finish().success().stdout);
            times.add(side, start.elapsed().as_nanos() as f64);
        }
        assert!(outputs.iter().all(|output| *output == outputs[0]), "{outputs:?}");
        row(&[
            name,
            &jdk.version.to_string(),
            &time(times.median("plain")),
            &time(times.median("fast")),
            &times.compare("plain", "fast", |a, b| a / b).times(),
            &times.control("plain"),
        ]);
    }
}
