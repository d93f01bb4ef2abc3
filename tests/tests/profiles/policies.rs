use crate::{functions, java, policy};
use stackglot_tests::{Jdk, Launch, POLICY, Scene, eventually, repository, runtime};
use std::fs;

/// Timers, perf events and the sampler's thread.
fn traces(pid: u32) -> [usize; 3] {
    let entries = |folder: &str| {
        fs::read_dir(format!("/proc/{pid}/{folder}")).unwrap().flatten().map(|entry| entry.path())
    };
    [
        fs::read_to_string(format!("/proc/{pid}/timers"))
            .unwrap()
            .lines()
            .filter(|line| line.starts_with("ID:"))
            .count(),
        entries("fd")
            .filter(|path| {
                path.read_link().is_ok_and(|target| target.to_string_lossy().contains("perf_event"))
            })
            .count(),
        entries("task")
            .filter(|path| {
                fs::read_to_string(path.join("comm"))
                    .is_ok_and(|name| name.starts_with("stackglot-sampl"))
            })
            .count(),
    ]
}

#[test]
fn a_reload_starts_changes_and_stops_sampling() {
    let scene = Scene::with_policy(&policy("on = 'mark'"));
    let mut jvm = java(&scene, &Jdk::get(21), &["States", "0"]).start();
    jvm.wait_for_stdout("ready");
    assert_eq!(traces(jvm.pid()), [0; 3]);
    for (trigger, milliseconds) in [("cpu", 7), ("cpu", 13), ("wall", 5)] {
        scene.write(
            POLICY,
            policy(&format!(
                "on = '{trigger}'\ninterval = '{milliseconds}ms'\nthread = 'run'\ndepth = 1"
            )),
        );
        let record = scene.wait_for_record(|record| {
            record["trigger"] == trigger
                && (trigger == "wall" || record["value"] == milliseconds * 1_000_000)
                && functions(record) == ["States.run"]
        });
        assert_eq!((&record["truncated"], &record["unit"]), (&true.into(), &"nanoseconds".into()));
        assert!(traces(jvm.pid())[0] > 0);
    }
    scene.write(POLICY, policy("on = 'mark'"));
    eventually("sampling to stop", || (traces(jvm.pid()) == [0; 3]).then_some(()));
    jvm.finish().success();
}

#[test]
fn deciders_and_rates_apply_to_samples() {
    let scene = Scene::with_policy(&policy(
        "on = 'cpu'\ninterval = '1ms'\nthread = 'main'\ndecide = 'first-seen'\nrate = '50/s'",
    ));
    java(&scene, &Jdk::get(17), &["Corners", "150"]).finish().success();
    let counts = &scene.status()["policies"]["test"];
    let [matched, written, skipped] =
        ["matched", "written", "skipped"].map(|name| counts[name].as_u64().unwrap());
    assert!(written > 0 && skipped > 0 && matched == written + skipped, "{counts}");
    assert_eq!(scene.records().len() as u64, written);
}

#[test]
fn with_no_policy_run_ends_with_a_summary_and_a_flame_graph() {
    let scene = Scene::new();
    let program = "def churn\n  t = Time.now\n  1000.times { |i| i * i } while Time.now - t < 2\nend\n\
                   def parse\n  raise ArgumentError\nrescue ArgumentError\nend\n50.times { parse }\nchurn\n";
    scene.write("app.rb", program);
    let mut run = scene.stackglot();
    run.args(["run", "--"]).arg(Jdk::get(17).java()).args([
        "-cp",
        &runtime("jruby-9.4"),
        "org.jruby.Main",
        "--disable-gems",
        "app.rb",
    ]);
    let jvm = run.start();
    let graph = format!("stackglot-{}.html", jvm.pid());
    let ended = jvm.finish().success();
    let summary = ended.one_notice("block in churn");
    assert!(summary.contains("app.rb") && ended.stderr.contains("ArgumentError"), "{summary}");
    ended.one_notice(&graph);
    let page = fs::read_to_string(scene.path(graph)).unwrap();
    assert!(page.contains("churn") && page.contains("ArgumentError"));
}

#[test]
fn the_ready_policies_are_valid() {
    for name in ["allocations", "default", "exceptions", "production"] {
        let checked = Scene::new()
            .stackglot()
            .arg("check")
            .arg(repository().join(format!("config/{name}.toml")))
            .finish()
            .success();
        assert_eq!(checked.stderr, "");
    }
}
