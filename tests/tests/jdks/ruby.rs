//! Compiled Ruby, against Ruby's own backtraces.

use stackglot_tests::*;

/// In the form that `shop.rb` prints.
fn own_frames(record: &Value) -> Vec<String> {
    let is_own = |frame: &&Value| {
        frame["lang"] == "ruby"
            && frame["builtin"] != true
            && frame["file"].as_str().is_some_and(|file| file.ends_with("shop.rb"))
    };
    let frames = record["frames"].as_array().unwrap().iter().filter(is_own);
    frames
        .map(|frame| format!("{}:{}", frame["function"].as_str().unwrap(), frame["line"]))
        .collect()
}

fn exceptions_samples_and_dumps_have_rubys_frames(jdk: u32) {
    let cpu = "[[policy]]\nname = 'cpu'\non = 'cpu'\nthread = 'busy'\nto = 'out'";
    let scene = Scene::with_policy(&capture_policy(&format!("class = 'ArgumentError'\n{cpu}")));
    let mut java = scene.run(Jdk::get(jdk).java());
    java.args(["-Djruby.compile.mode=FORCE", "-cp", &runtime("jruby-10.1"), "org.jruby.main.Main"]);
    let jvm = java.arg("--disable-gems").arg(programs().join("jdks/shop.rb")).start();
    let [exception, busy, idle] = ["exception\t", "busy\t", "idle\t"].map(|label| {
        let line = eventually(label, || {
            jvm.stdout().lines().find_map(|line| Some(line.strip_prefix(label)?.to_owned()))
        });
        let frames: Vec<_> = line.split('\t').map(str::to_owned).collect();
        assert!(frames.len() >= 4, "{frames:?}");
        frames
    });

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
fn on_26() {
    exceptions_samples_and_dumps_have_rubys_frames(26);
}

#[test]
fn on_27() {
    exceptions_samples_and_dumps_have_rubys_frames(27);
}
