//! A whole Ruby stack beside JRuby's own `caller`.

use crate::figures::{Samples, row, table, time};
use crate::{AS_A_SERVER, classes, use_one_processor};
use stackglot_tests::{Jdk, Launch, Scene, repository, runtime};

const POLICY: &str = r#"
sink.out = { format = "jsonl", path = "/dev/null" }
policy = [{ name = "probe", class = "Probe", frames = "guest", on = "exception", to = "out" }]
"#;

pub fn run() {
    table(
        "A Ruby stack",
        &["JRuby", "Mode", "`caller`", "Captured", "Cheaper", "Wasm calls a capture", "Control"],
    );
    for (version, jdk, main) in [("9.4", 17, "org.jruby.Main"), ("10.1", 25, "org.jruby.main.Main")]
    {
        for (mode, setting) in [("compiled", "FORCE"), ("interpreted", "OFF")] {
            let scene = Scene::with_policy(POLICY);
            let class_path = format!("{}:{}", runtime(&format!("jruby-{version}")), classes());
            let mut java = scene.java_with_agent(&Jdk::get(jdk), &[]);
            java.args(AS_A_SERVER).arg(format!("-Djruby.compile.mode={setting}"));
            java.args(["-cp", &class_path, main, "--disable-gems"])
                .arg(repository().join("bench/programs/caller.rb"));
            let samples = Samples::parse(&use_one_processor(|| java.finish().success()).stdout);

            let status = scene.status();
            let counts = &status["policies"]["probe"];
            assert_eq!(counts["matched"], counts["written"]);
            let calls = status["plugins"]["jruby"]["calls"].as_f64().unwrap();
            row(&[
                version,
                mode,
                &time(samples.median("caller")),
                &time(samples.median("captured")),
                &samples.compare("caller", "captured", |a, b| a / b).times(),
                &format!("{:.3}", calls / counts["written"].as_f64().unwrap()),
                &samples.control("caller"),
            ]);
        }
    }
}
