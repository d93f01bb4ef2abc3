//! The bare walker beside JVMTI's `GetStackTrace`.

use crate::classes;
use crate::figures::{Samples, row, table, time};
use stackglot_tests::{Jdk, Launch, NATIVE_ACCESS, PATIENCE, Scene, probe, repository};

pub fn run() {
    table("The walk", &["Stack", "JDK", "Frames", "JVMTI", "Walker", "Faster", "Control"]);
    let sources = repository().join("examples/pebble/src");
    for (stack, mode) in
        [("The same, hot", "hot"), ("Varied, cold", "cold"), ("Inside javac", "javac")]
    {
        let releases = if mode == "hot" { &[11, 17, 21, 25, 26, 27][..] } else { &[17, 25, 27] };
        for jdk in releases.iter().copied().map(Jdk::get) {
            let scene = Scene::new();
            let mut java = scene.plain(jdk.java());
            java.arg(format!("-agentpath:{}", probe().display()));
            java.args(NATIVE_ACCESS).args(["-cp", &classes(), "Walks", mode]).arg(&sources);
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
