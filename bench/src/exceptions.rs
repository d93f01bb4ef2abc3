//! What the agent adds to an exception, on the thread that makes it.

use crate::figures::{Samples, row, table, time};
use crate::{AS_A_SERVER, classes, jdks, use_one_processor};
use stackglot_tests::{Jdk, Launch, Scene, capture_policy, target};
use wit_component::ComponentEncoder;

const POLICY: &str = r#"
sink.out = { format = "jsonl", path = "/dev/null" }
policy = [
  { name = "captured", class = "Throws$Captured", on = "exception", to = "out" },
  { name = "errors", class = "Throws$Watched", on = "error", to = "out" },
  { name = "counted", class = "Throws$Counted", on = "exception", to = "out", decide = "first-seen", rate = "10/s" },
  { name = "leased", class = "Throws$Leased", on = "exception", to = "out", decide = { plugin = "counting", config = { lease = 100000 } } },
  { name = "fresh", class = "Throws$Fresh", on = "exception", to = "out", decide = "counting" },
  { name = "rated", class = "Throws$Rated", on = "exception", to = "out", rate = "1/h" },
  { name = "by-site", class = "Throws$LeasedBySite", on = "exception", to = "out", decide = "first-seen" },
]
"#;

fn decider() -> Vec<u8> {
    let path = target().join("wasm32-unknown-unknown/plugin/stackglot_bench_decider.wasm");
    std::fs::read(path).unwrap()
}

fn measure(jdk: &Jdk, mode: &str, decider: &[u8]) -> Samples {
    let scene = Scene::with_policy(POLICY);
    scene.write("counting.wasm", decider);
    let mut java =
        scene.java_with_agent(jdk, &[&format!("plugin={}", scene.path("counting.wasm").display())]);
    java.args(AS_A_SERVER);
    java.args(["--add-opens=java.base/java.lang=ALL-UNNAMED", "-cp", &classes(), "Throws", mode]);
    let run = use_one_processor(|| java.finish().success());
    assert_eq!(run.notices(), [""; 0]);

    let counts = &scene.status()["policies"];
    let (policy, outcome) =
        if mode == "verdicts" { ("fresh", "skipped") } else { ("captured", "written") };
    assert!(
        counts[policy]["matched"] != 0 && counts[policy]["matched"] == counts[policy][outcome],
        "{counts}"
    );
    Samples::parse(&run.stdout)
}

pub fn costs() {
    table(
        "An exception",
        &[
            "Stack",
            "JDK",
            "No agent",
            "No policy matches",
            "An `error` policy",
            "Its site counted",
            "Captured",
            "Control",
        ],
    );
    for (stack, mode) in [("The same, hot", "traced"), ("Varied, cold", "cold")] {
        for jdk in jdks() {
            let samples = measure(&jdk, mode, &decider());
            let added =
                |side| samples.compare(side, "plain", |a, b| (a / b - 1.0) * 100.0).signed(1, "%");
            row(&[
                stack,
                &jdk.version.to_string(),
                &time(samples.median("plain")),
                &added("unmatched"),
                &added("watched"),
                &added("counted"),
                &added("captured"),
                &samples.control("plain"),
            ]);
        }
    }
    unwinding();
}

/// The capability cannot be given back, so each side has JVMs of its own.
fn unwinding() {
    table(
        "A throw through 20 calls",
        &["JDK", "By default", "`vm_exceptions=true`", "Dearer", "Control"],
    );
    for jdk in jdks() {
        let (scene, mut printed) =
            (Scene::with_policy(&capture_policy("class = 'Absent'")), String::new());
        for side in ["default", "all", "default-again"].repeat(3) {
            let mut java =
                scene.java_with_agent(&jdk, &[&format!("vm_exceptions={}", side == "all")]);
            printed += &java.args(["-cp", &classes(), "Unwinds", side]).finish().success().stdout;
        }
        let samples = Samples::parse(&printed);
        row(&[
            &jdk.version.to_string(),
            &time(samples.median("default")),
            &time(samples.median("all")),
            &samples.compare("all", "default", |a, b| a / b).times(),
            &samples.control("default"),
        ]);
    }
}

pub fn verdicts() {
    let all = jdks().map(|jdk| measure(&jdk, "verdicts", &decider()));
    let component = ComponentEncoder::default().module(&decider()).unwrap().encode().unwrap();
    let as_component = jdks().map(|jdk| measure(&jdk, "verdicts", &component));
    let each = |what: &str, figure: &dyn Fn(&Samples) -> String| {
        row(&[what, &figure(&all[0]), &figure(&all[1])])
    };
    let over = |side, base| {
        move |samples: &Samples| samples.compare(side, base, |a, b| a - b).signed(0, " ns")
    };
    table("Verdicts", &["", "JDK 17", "JDK 25"]);
    each("A traceless exception and a native match", &|samples| time(samples.median("match")));
    each("A leased verdict, over that", &over("leased", "match"));
    each("A fresh verdict, over that", &over("fresh", "match"));
    let [old, new] = as_component.each_ref().map(over("fresh", "match"));
    row(&["The same from a component, in a JVM of its own", &old, &new]);
    each("A `rate`, over that", &over("rated", "match"));
    each("A verdict leased for a site, over that", &over("leased-by-site", "match"));
    each("`new Throwable()`", &|samples| time(samples.median("throwable")));
    each("Control", &|samples| samples.control("match"));
}
