//! Ruby, against Ruby's own backtraces.

use stackglot_tests::shop::{own_frames, told};
use stackglot_tests::*;

fn exceptions_samples_and_dumps_have_rubys_frames(jdk: u32, mode: &str) {
    let cpu = "[[policy]]\nname = 'cpu'\non = 'cpu'\nthread = 'busy'\nto = 'out'";
    let scene = Scene::with_policy(&capture_policy(&format!("class = 'ArgumentError'\n{cpu}")));
    let mut java = scene.run(Jdk::get(jdk).java());
    let (jruby, main) = if jdk == 11 {
        ("jruby-9.3", "org.jruby.Main")
    } else {
        ("jruby-10.1", "org.jruby.main.Main")
    };
    java.args([&format!("-Djruby.compile.mode={mode}"), "-cp", &runtime(jruby), main]);
    let jvm = java.arg("--disable-gems").arg(programs().join("jdks/shop.rb")).start();
    let [exception, busy, idle] =
        ["exception", "busy", "idle"].map(|label| eventually(label, || told(&jvm.stdout(), label)));

    let record = scene.wait_for_record(|record| record["exception"]["message"] == "no stock");
    assert_eq!(own_frames(&record), exception);

    let samples = eventually("samples of the loop", || {
        let samples = scene.records().into_iter().filter(|record| record["trigger"] == "cpu");
        let stacks = samples.map(|sample| own_frames(&sample));
        let samples: Vec<_> = stacks.filter(|it| it.first() == busy.first()).collect();
        (samples.len() >= 10).then_some(samples)
    });
    assert!(samples.iter().all(|sample| *sample == busy), "{samples:?} are not {busy:?}");

    let dump =
        scene.stackglot().args(["dump", "--json", &jvm.pid().to_string()]).finish().success();
    let threads: Vec<Value> = dump.stdout.lines().map(|line| line.parse().unwrap()).collect();
    for (name, expected) in [("busy", &busy), ("idle", &idle)] {
        let thread = threads.iter().find(|record| record["thread"]["name"] == name).unwrap();
        assert_eq!(&own_frames(thread), expected, "{name}");
    }
    jvm.finish().success();
}

#[test]
fn on_11() {
    exceptions_samples_and_dumps_have_rubys_frames(11, "FORCE");
    exceptions_samples_and_dumps_have_rubys_frames(11, "OFF");
}

#[test]
fn on_26() {
    exceptions_samples_and_dumps_have_rubys_frames(26, "FORCE");
    exceptions_samples_and_dumps_have_rubys_frames(26, "OFF");
}

#[test]
fn on_27() {
    exceptions_samples_and_dumps_have_rubys_frames(27, "FORCE");
    exceptions_samples_and_dumps_have_rubys_frames(27, "OFF");
}

#[test]
fn on_28() {
    exceptions_samples_and_dumps_have_rubys_frames(28, "FORCE");
    exceptions_samples_and_dumps_have_rubys_frames(28, "OFF");
}
