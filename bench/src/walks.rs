//! The bare walker beside JVMTI's `GetStackTrace`.

use crate::figures::{Samples, row, table, time};
use crate::{classes, jdks};
use stackglot_tests::{Launch, PATIENCE, Scene, probe, repository};

pub fn run() {
    table("The walk", &["Stack", "JDK", "Frames", "JVMTI", "Walker", "Faster", "Control"]);
    let sources = repository().join("examples/pebble/src");
    for (stack, mode) in
        [("The same, hot", "hot"), ("Varied, cold", "cold"), ("Inside javac", "javac")]
    {
        for jdk in jdks() {
            let scene = Scene::new();
            let mut java = scene.plain(jdk.java());
            java.arg(format!("-agentpath:{}", probe().display()));
            java.args(["--enable-native-access=ALL-UNNAMED", "-cp", &classes(), "Walks", mode])
                .arg(&sources);
            let samples =
                Samples::parse(&java.start().finish_within(PATIENCE * 4).success().stdout);
            row(&[
                stack,
                &jdk.version.to_string(),
                &format!("{:.0}", samples.median("depth")),
                &time(samples.median("jvmti")),
                &time(samples.median("walker")),
                &samples.compare("jvmti", "walker", |a, b| a / b).times(),
                &samples.control("jvmti"),
            ]);
        }
    }
}
