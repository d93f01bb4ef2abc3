//! What reading a trace id adds to a capture, on the thread that makes it.

use crate::figures::{Samples, row, table, time};
use crate::{AS_A_SERVER, classes, jdks, use_one_processor};
use stackglot_tests::{Launch, Scene, capture_policy, runtime};

pub fn run() {
    table("Trace ids", &["The span", "JDK", "A capture", "With its ids", "Control"]);
    for jdk in jdks() {
        let policy = |has_ids: bool| {
            capture_policy(&format!(
                "class = 'Spans$Captured*'\ndepth = 8\n[plugin.opentelemetry]\nenabled = {has_ids}"
            ))
        };
        let scene = Scene::with_policy(&policy(true));
        scene.write("with.toml", policy(true));
        scene.write("without.toml", policy(false));
        let class_path = format!("{}:{}", classes(), runtime("otel-sdk"));
        let mut java = scene.java_with_agent(&jdk, &[]);
        java.args(AS_A_SERVER).args(["-cp", &class_path, "Spans", "20"]);
        let samples = Samples::parse(&use_one_processor(|| java.finish().success()).stdout);
        let records = std::fs::read_to_string(scene.path("captures.jsonl")).unwrap();
        assert!(records.lines().all(|it| it.contains("span_id") != it.contains("Without")));
        let rows =
            [("The same", "same-"), ("Another each time", "new-"), ("The same, cold", "cold-")];
        for (span, lead) in rows {
            let [with, without] = ["with", "without"].map(|side| format!("{lead}{side}"));
            row(&[
                span,
                &jdk.version.to_string(),
                &time(samples.median(&without)),
                &samples.compare(&with, &without, |a, b| a - b).signed(0, " ns"),
                &samples.control(&without),
            ]);
        }
    }
}
