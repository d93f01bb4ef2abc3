//! A whole guest stack, written as `jsonl`, beside the language's own way to get it.

use crate::figures::{Samples, row, table, time};
use crate::{AS_A_SERVER, classes, use_one_processor};
use stackglot_tests::{Jdk, Launch, Scene, agent, repository, runtime};
use std::path::Path;

const POLICY: &str = r#"
sink.out = { format = "jsonl", path = "/dev/null" }
policy = [{ name = "probe", class = "Probe", frames = "guest", on = "exception", to = "out" }]
"#;

/// Names another build's library, which then gets a column.
const BASELINE: &str = "BASELINE_AGENT";

struct Guest {
    label: &'static str,
    runtime: &'static str,
    jdk: u32,
    /// From the JVM's own flags to the script in `bench/programs`.
    arguments: &'static str,
}

const fn guest(
    label: &'static str,
    runtime: &'static str,
    jdk: u32,
    arguments: &'static str,
) -> Guest {
    Guest { label, runtime, jdk, arguments }
}

#[rustfmt::skip]
const GUESTS: [Guest; 8] = [
    guest("JRuby 9.4, compiled", "jruby-9.4", 17, "-Djruby.compile.mode=FORCE org.jruby.Main --disable-gems stack.rb"),
    guest("JRuby 10.1, compiled", "jruby-10.1", 25, "-Djruby.compile.mode=FORCE org.jruby.main.Main --disable-gems stack.rb"),
    guest("JRuby 9.4, interpreted", "jruby-9.4", 17, "-Djruby.compile.mode=OFF org.jruby.Main --disable-gems stack.rb"),
    guest("JRuby 10.1, interpreted", "jruby-10.1", 25, "-Djruby.compile.mode=OFF org.jruby.main.Main --disable-gems stack.rb"),
    guest("Jython, JDK 17", "jython-2.7.4", 17, "org.python.util.jython stack.py"),
    guest("Jython, JDK 25", "jython-2.7.4", 25, "org.python.util.jython stack.py"),
    guest("Rhino 1.7, interpreted", "rhino-1.7", 17, "org.mozilla.javascript.tools.shell.Main -opt -1 stack.js"),
    guest("Rhino 1.7, interpreted, JDK 25", "rhino-1.7", 25, "org.mozilla.javascript.tools.shell.Main -opt -1 stack.js"),
];

impl Guest {
    /// With the plugin's calls for each capture.
    fn measure(&self, agent: &Path) -> (Samples, f64) {
        let scene = Scene::with_policy(POLICY);
        let (arguments, script) = self.arguments.rsplit_once(' ').unwrap();
        let mut java = scene.java_with_library(agent, &Jdk::get(self.jdk), &[]);
        java.args(AS_A_SERVER).args(["-cp", &format!("{}:{}", runtime(self.runtime), classes())]);
        java.args(arguments.split(' ')).arg(repository().join("bench/programs").join(script));
        let samples = Samples::parse(&use_one_processor(|| java.finish().success()).stdout);

        let (status, plugin) = (scene.status(), self.runtime.split('-').next().unwrap());
        let counts = &status["policies"]["probe"];
        assert_eq!(counts["matched"], counts["written"]);
        let calls = status["plugins"][plugin]["calls"].as_f64().unwrap();
        (samples, calls / counts["written"].as_f64().unwrap())
    }
}

pub fn run() {
    let baseline = std::env::var_os(BASELINE);
    let mut columns = vec!["Guest", "Hot, ours / own", "Cheaper", "Varied, cold", "Cheaper"];
    columns.extend(["Wasm calls a capture", "Control"]);
    columns.extend(baseline.iter().flat_map(|_| ["Hot, than the baseline", "Cold"]));
    table("A guest's stack", &columns);
    for guest in GUESTS {
        let (mut samples, calls) = guest.measure(agent());
        let mut cells = vec![guest.label.to_owned()];
        for stack in ["hot", "cold"] {
            let [ours, own] = ["captured", "own"].map(|side| format!("{stack}-{side}"));
            cells.push(format!("{} / {}", time(samples.median(&ours)), time(samples.median(&own))));
            cells.push(samples.compare(&own, &ours, |a, b| a / b).times());
        }
        cells.extend([format!("{calls:.3}"), samples.control("hot-own")]);
        if let Some(baseline) = &baseline {
            samples.include("baseline-", guest.measure(baseline.as_ref()).0);
            cells.extend(["hot-captured", "cold-captured"].map(|side| {
                samples.compare(&format!("baseline-{side}"), side, |a, b| a / b).times()
            }));
        }
        row(&Vec::from_iter(cells.iter().map(String::as_str)));
    }
}
