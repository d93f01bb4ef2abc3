//! Makes the recordings in `host/unwind/tests/recordings` again, from real JVMs. `scripts/record-walks` runs it.

use stackglot_tests::stepping::INTERPRETED_RUNG;
use stackglot_tests::{Emulator, Jdk, NATIVE_ACCESS, Scene, portable_program, repository};

const STEPS: &str = "1200";
const G1: &str = "-XX:+UseG1GC";
const ZGC: &str = "-XX:+UseZGC";
const C1: [&str; 3] = [G1, "-XX:TieredStopAtLevel=1", INTERPRETED_RUNG];
const SIGNED: &str = "-XX:UseBranchProtection=pac-ret";

fn record(name: &str, jdk: &Jdk, arguments: &[&str]) {
    let scene = Scene::new();
    scene.compile_library_for(jdk, "profile", "stepper");
    let mut java = scene.plain(jdk.java());
    java.arg(format!("-agentpath:{}=record=recording", jdk.probe().display()));
    java.args(["-Xmx256m", "-Xbatch"]).args(NATIVE_ACCESS);
    jdk.finish(&scene, java.args(arguments)).success();
    let processor = if jdk.emulator.is_some() { "-aarch64" } else { "" };
    let file = format!("host/unwind/tests/recordings/{name}-{}{processor}.json.gz", jdk.version);
    std::fs::copy(scene.path("recording"), repository().join(file)).unwrap();
}

/// The program of `tests/src/walks.rs`.
fn captures(threads: &str, jdk: &Jdk, more: &[&str]) {
    let [first, second] = ["walker/first", "walker/second"].map(portable_program);
    let flags =
        ["-XX:CompileThresholdScaling=0.1", "-XX:CompileCommand=exclude,Maze::neverCompiled"];
    let program = [G1, "-cp", &first, "Walk", threads, "20000", &first, &second];
    record(threads, jdk, &[&flags, more, &program].concat());
}

/// The program of `tests/src/stepping.rs`.
fn steps(name: &str, jdk: &Jdk, flags: &[&str]) {
    let program = ["-XX:-Inline", "-cp", &portable_program("profile"), "Ladder", STEPS];
    record(&format!("steps-{name}"), jdk, &[flags, &program].concat());
}

#[test]
fn on_x86_64() {
    for release in [11, 17, 21, 25, 26, 27] {
        captures("platform", &Jdk::get(release), &[]);
    }
    for release in [21, 25, 27] {
        captures("virtual", &Jdk::get(release), &[]);
    }
    steps("mixed", &Jdk::get(11), &[G1, INTERPRETED_RUNG]);
    steps("c2", &Jdk::get(17), &[ZGC]);
    steps("c1", &Jdk::get(21), &C1);
    steps("c2", &Jdk::get(25), &[G1]);
    steps("mixed", &Jdk::get(25), &[ZGC, INTERPRETED_RUNG]);
    steps("c1", &Jdk::get(26), &C1);
    steps("mixed", &Jdk::get(27), &[G1, INTERPRETED_RUNG]);
}

#[test]
fn on_aarch64() {
    let process = |release| Jdk::emulated(release, Emulator::Process(4));
    captures("platform", &process(17), &[]);
    for (release, flags) in [(21, &[][..]), (25, &[SIGNED])] {
        captures("platform", &process(release), flags);
        captures("virtual", &process(release), flags);
    }
    let machine = |release| Jdk::emulated(release, Emulator::Machine(4));
    steps("mixed", &machine(17), &[G1, INTERPRETED_RUNG]);
    steps("c1", &machine(21), &C1);
    steps("c2", &machine(25), &[G1]);
    steps("mixed", &machine(25), &[ZGC, SIGNED, INTERPRETED_RUNG]);
}
