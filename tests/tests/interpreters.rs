//! Interpreted stacks in a steady state. The oracle is each language's own stack.

use stackglot_tests::*;

const TURNS: u64 = 3000;
const STATE: &str = "class = 'java.lang.IllegalStateException'\nframes = 'guest'";

/// A runtime, and the JVM's arguments up to the program's name.
type Guest = (&'static str, &'static str);

const RUBY: Guest =
    ("jruby-9.4", "-Djruby.compile.mode=OFF org.jruby.Main --disable-gems varied.rb");
const PYTHON: Guest = ("jython-2.7.4", "org.python.util.jython varied.py");
const RHINO: &str = "Script varied.js";

fn run(scene: &Scene, (name, arguments): Guest, jdk: u32, flags: &str) -> Finished {
    let (arguments, program) = arguments.rsplit_once(' ').unwrap();
    let mut java = scene.java_with_agent(&Jdk::get(jdk), &[]);
    java.args(flags.split(' ')).args([
        "-Xmx256m",
        "-XX:TieredStopAtLevel=1",
        &format!("-Dturns={TURNS}"),
    ]);
    let launcher = program_with("interpreted", &Jdk::get(17), &["-cp", &runtime("rhino-1.7")]);
    java.args(["-cp", &format!("{}:{launcher}", runtime(name))]).args(arguments.split(' '));
    let run =
        java.arg(repository().join("tests/programs/interpreted").join(program)).finish().success();
    assert_eq!(run.notices(), [""; 0]);
    run
}

/// A method that is written in Java may be listed at its caller's line, so a run of one line counts once.
fn lines(all: impl Iterator<Item = String>) -> Vec<String> {
    let mut all = Vec::from_iter(all);
    all.dedup();
    all
}

fn is_right_and_steady(guest: Guest, jdk: u32, flags: &str, depth: usize) {
    let (scene, what) = (
        Scene::with_policy(&capture_policy(&format!("{STATE}\ndepth = {depth}"))),
        (guest, jdk, flags),
    );
    let (printed, records) = (run(&scene, guest, jdk, flags).stdout, scene.records());
    assert_eq!((records.len() as u64, printed.lines().count() as u64), (TURNS, TURNS), "{what:?}");
    for (record, own) in records.iter().zip(printed.lines()) {
        let frames = record["frames"].as_array().unwrap();
        let ours = lines(frames.iter().map(|frame| frame["line"].to_string()));
        let own = lines(own.split(' ').map(str::to_owned));
        match record["truncated"] == true {
            true => assert!(own.starts_with(&ours) && frames.len() == depth, "{what:?}: {record}"),
            false => assert_eq!(ours, own, "{what:?}"),
        }
    }
    // Some calls are for each new method and line, and some reads follow each collection.
    let status = scene.status();
    let plugin = &status["plugins"][guest.0.split('-').next().unwrap()];
    for count in [&plugin["calls"], &status["jni_reads"]] {
        assert!(count.as_u64().unwrap() < TURNS / 10, "{what:?}: {status}");
    }
}

#[test]
fn ruby_under_every_collector() {
    for (jdk, flags) in [
        (17, "-XX:+UseG1GC"),
        (17, "-XX:+UseZGC"),
        (17, "-XX:+UseShenandoahGC"),
        (21, "-XX:+UseZGC"),
        (21, "-XX:+UseZGC -XX:+ZGenerational"),
        (25, "-XX:+UseZGC"),
        (25, "-XX:+UseShenandoahGC -XX:+UseCompactObjectHeaders"),
    ] {
        is_right_and_steady(RUBY, jdk, flags, 200);
    }
}

#[test]
fn ruby_that_is_deeper_than_its_policy() {
    is_right_and_steady(RUBY, 21, "-XX:+UseParallelGC", 6);
}

#[test]
fn python() {
    is_right_and_steady(PYTHON, 17, "-XX:+UseSerialGC", 200);
    is_right_and_steady(PYTHON, 25, "-XX:+UseZGC", 6);
}

#[test]
fn javascript() {
    for (name, jdk, flags) in [
        ("rhino-1.7", 17, "-XX:+UseShenandoahGC"),
        ("rhino-1.8", 21, "-XX:+UseG1GC"),
        ("rhino-1.9", 25, "-XX:+UseZGC"),
    ] {
        is_right_and_steady((name, RHINO), jdk, flags, 200);
    }
}

#[test]
fn samples_need_no_jni_under_a_concurrent_collector() {
    for (jdk, flags) in [(17, "-XX:+UseShenandoahGC"), (25, "-XX:+UseZGC")] {
        let scene = Scene::with_policy(&format!(
            "sink.out.path = '{CAPTURES}'\n[[policy]]\nname = 'cpu'\non = 'cpu'\ninterval = '500us'\nto = 'out'"
        ));
        run(
            &scene,
            (RUBY.0, "-Djruby.compile.mode=OFF org.jruby.Main --disable-gems spin.rb"),
            jdk,
            flags,
        );
        let is_in_it = |record: &&Value| frames(record).iter().any(|it| it.contains("spin.rb"));
        let (samples, status) =
            (scene.records().iter().filter(is_in_it).count() as u64, scene.status());
        assert!(status["jni_reads"].as_u64().unwrap() < samples / 4, "{samples} samples, {status}");
    }
}

#[test]
fn one_line_in_two_classes_has_the_class_that_is_running() {
    let scene = Scene::with_policy(&capture_policy(STATE));
    run(&scene, ("jruby-9.4", "org.jruby.Main --disable-gems made.rb"), 21, "-XX:+UseG1GC");
    let records = scene.records();
    assert_eq!(records.len(), 20);
    for record in records {
        let fall = record["frames"].as_array().unwrap().iter().find(|it| it["function"] == "fall");
        assert_eq!(fall.unwrap()["owner"], record["exception"]["message"]);
    }
}
