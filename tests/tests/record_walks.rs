//! Makes the recordings in `host/unwind/tests/recordings` again, from real JVMs:
//! `cargo test -p stackglot-tests --test record_walks`

use stackglot_tests::{Jdk, Launch, Scene, probe, program, repository};

const STEPS: &str = "1200";
const INTERPRETED_RUNG: &str = "-XX:CompileCommand=exclude,Ladder::rung3";

fn record(name: &str, release: u32, arguments: &[&str]) {
    let scene = Scene::new();
    scene.compile_library("profile", "stepper");
    let file = repository().join(format!("host/unwind/tests/recordings/{name}-{release}.json.gz"));
    let mut java = scene.plain(Jdk::get(release).java());
    java.arg(format!("-agentpath:{}=record={}", probe().display(), file.display()));
    java.args(["-Xmx256m", "-Xbatch", "--enable-native-access=ALL-UNNAMED"]);
    java.args(arguments).finish().success();
    println!("{}", file.display());
}

/// The program of `tests/tests/walker.rs`.
fn captures(threads: &str, release: u32) {
    let [first, second] = ["walker/first", "walker/second"].map(program);
    let flags =
        ["-XX:CompileThresholdScaling=0.1", "-XX:CompileCommand=exclude,Maze::neverCompiled"];
    let program = ["-XX:+UseG1GC", "-cp", &first, "Walk", threads, "20000", &first, &second];
    record(threads, release, &[&flags[..], &program].concat());
}

/// The program of `tests/tests/profiles/stepping.rs`.
fn steps(name: &str, release: u32, flags: &[&str]) {
    let program = ["-XX:-Inline", "-cp", &program("profile"), "Ladder", STEPS];
    record(&format!("steps-{name}"), release, &[flags, &program].concat());
}

#[test]
fn record_all() {
    for release in [17, 21, 25] {
        captures("platform", release);
    }
    for release in [21, 25] {
        captures("virtual", release);
    }
    steps("c2", 17, &["-XX:+UseZGC"]);
    steps("c1", 21, &["-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", INTERPRETED_RUNG]);
    steps("c2", 25, &["-XX:+UseG1GC"]);
    steps("mixed", 25, &["-XX:+UseZGC", INTERPRETED_RUNG]);
}
