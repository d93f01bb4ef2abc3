//! Other threads' stacks: `Stacks.of` and `stackglot dump`, beside the JDK's own ways.

use crate::figures::{Samples, row, table, time};
use crate::{AS_A_SERVER, jdks};
use stackglot_tests::{Jdk, Launch, Live, PATIENCE, Scene, program_with, repository, stackglot};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::Instant;

const SIDES: [&str; 3] = ["ours", "peer", "peer-again"];
const VIRTUAL_THREADS: usize = 10_000;
const SAFEPOINTS: &str = "safepoints.log";

pub fn run() {
    snapshots();
    pauses();
    virtual_threads();
}

fn class_path() -> String {
    let jar = stackglot().args(["path", "jar"]).finish().success().stdout;
    let (jar, shared) = (jar.trim_end(), crate::classes());
    let sources = repository().join("bench/threads");
    let own = program_with(sources, &Jdk::get(17), &["-cp", &format!("{jar}:{shared}")]);
    format!("{own}:{jar}:{shared}")
}

fn snapshots() {
    table(
        "`Stacks.of` 200 threads",
        &[
            "Threads",
            "JDK",
            "`getAllStackTraces`",
            "`Stacks.of`",
            "Faster",
            "With `frames()`",
            "Control",
        ],
    );
    let cases = [
        ("None has run since the last call", "still"),
        ("All have, and are parked", "stirred"),
        ("All have, and one is running", "running"),
    ];
    for (name, mode) in cases {
        for jdk in jdks() {
            let scene = Scene::with_policy("# No policy.");
            let mut java = scene.java_with_agent(&jdk, &[]);
            java.args(AS_A_SERVER).args(["-cp", &class_path(), "Snapshots", mode]);
            let samples = Samples::parse(&java.start().finish_within(PATIENCE).success().stdout);
            row(&[
                name,
                &jdk.version.to_string(),
                &time(samples.median("peer")),
                &time(samples.median("ours")),
                &samples.compare("peer", "ours", |a, b| a / b).times(),
                &samples.compare("peer", "named", |a, b| a / b).times(),
                &samples.control("peer"),
            ]);
        }
    }
}

fn pauses() {
    table(
        "The pause of a dump of 200 threads",
        &["Holding a monitor", "JDK", "`Thread.print`", "`dump`", "Shorter", "As felt", "Control"],
    );
    for (holders, jdk) in ["20", "200"].into_iter().flat_map(|count| jdks().map(|jdk| (count, jdk)))
    {
        let scene = Scene::new();
        let mut jvm =
            crowd(&scene, &jdk, &AS_A_SERVER, ["platform", "200", holders, "0", "watched"]);
        let (mut logged, mut felt) = (Samples::default(), Samples::default());
        in_turns(20, |side, counts| {
            jvm.ask("");
            let before = stopped(&scene);
            match side {
                "ours" => succeed(dump(&scene, &jvm).stdout(Stdio::null())),
                _ => thread_print(&jvm),
            }
            let stall = jvm.ask("").parse().expect("it prints a number");
            if counts {
                logged.add(side, stopped(&scene) - before);
                felt.add(side, stall);
            }
        });
        row(&[
            holders,
            &jdk.version.to_string(),
            &time(logged.median("peer")),
            &time(logged.median("ours")),
            &logged.compare("peer", "ours", |a, b| a / b).times(),
            &felt.compare("peer", "ours", |a, b| a / b).times(),
            &logged.control("peer"),
        ]);
    }
}

fn virtual_threads() {
    table(
        "A dump of 10,000 virtual threads, beside 2 GB of live data",
        &["JDK", "`Thread.dump_to_file`", "`dump --json`", "Faster", "Control"],
    );
    for jdk in [21, 25].map(Jdk::get) {
        let (scene, count) = (Scene::new(), VIRTUAL_THREADS.to_string());
        let flags = ["-XX:+UseG1GC", "-Xms2600m", "-Xmx2600m"];
        let jvm = crowd(&scene, &jdk, &flags, ["virtual", &count, "0", "2048", "alone"]);
        let (mut samples, file) = (Samples::default(), scene.path("threads.json"));
        let to_file = ["Thread.dump_to_file", "-overwrite", "-format=json", file.to_str().unwrap()];
        in_turns(10, |side, counts| {
            let (mut ours, mut peer) = (dump(&scene, &jvm), scene.plain(jdk.tool("jcmd")));
            ours.arg("--json").stdout(File::create(&file).unwrap());
            peer.arg(jvm.pid().to_string()).args(to_file).stdout(Stdio::null());
            let start = Instant::now();
            succeed(if side == "ours" { &mut ours } else { &mut peer });
            if counts {
                samples.add(side, start.elapsed().as_nanos() as f64);
            }
            assert!(
                fs::read_to_string(&file).unwrap().matches("\"idle-").count() >= VIRTUAL_THREADS
            );
        });
        row(&[
            &jdk.version.to_string(),
            &time(samples.median("peer")),
            &time(samples.median("ours")),
            &samples.compare("peer", "ours", |a, b| a / b).times(),
            &samples.control("peer"),
        ]);
    }
}

/// A JVM that has no agent until its first dump.
fn crowd(scene: &Scene, jdk: &Jdk, flags: &[&str], arguments: [&str; 5]) -> Live {
    let mut java = scene.plain(jdk.java());
    java.args(flags).arg(format!("-Xlog:safepoint:file={SAFEPOINTS}"));
    let mut jvm = java.args(["-cp", &class_path(), "Idlers"]).args(arguments).start();
    jvm.wait_for_stdout("ready");
    jvm
}

fn dump(scene: &Scene, jvm: &Live) -> Command {
    let mut command = scene.stackglot();
    command.args(["dump", &jvm.pid().to_string()]).stderr(Stdio::null());
    command
}

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

/// Sends what `jcmd` would, since the start of its own JVM would be felt as a stall.
fn thread_print(jvm: &Live) {
    let mut socket = UnixStream::connect(format!("/tmp/.java_pid{}", jvm.pid())).unwrap();
    socket.write_all(b"1\0jcmd\0Thread.print\0\0\0").unwrap();
    assert!(io::read_to_string(socket).unwrap().contains("\"idle-199\""));
}

/// The first two rounds load the agent and warm the JDK's code, and do not count.
fn in_turns(rounds: usize, mut measure: impl FnMut(&str, bool)) {
    for round in 0..rounds + 2 {
        for side in SIDES.into_iter().cycle().skip(round).take(SIDES.len()) {
            measure(side, round >= 2);
        }
    }
}

/// How many nanoseconds the JVM has been stopped for so far, by its own account.
fn stopped(scene: &Scene) -> f64 {
    let log = fs::read_to_string(scene.path(SAFEPOINTS)).unwrap();
    let total = |line: &str| line.split_once("Total: ")?.1.split(' ').next()?.parse::<f64>().ok();
    log.lines().filter_map(total).sum()
}
