//! Reads that are attached to frames: the cost of one, and of a Lua error.

use crate::figures::{Samples, row, table, time};
use crate::{AS_A_SERVER, classes, jdks, use_one_processor};
use stackglot_tests::toy::Toy;
use stackglot_tests::{Jdk, Launch, Scene, program_with, repository, runtime};

/// As in `Nodes.java`.
const DEPTH: f64 = 100.0;

const SINK: &str = "sink.out = { format = 'jsonl', path = '/dev/null' }";

fn measure(scene: &Scene, jdk: &Jdk, collector: &str, arguments: &[&str]) -> Samples {
    let mut java = scene.java_with_agent(jdk, &[]);
    java.arg(format!("-XX:+Use{collector}")).args(&AS_A_SERVER[1..]).args(arguments);
    let samples = Samples::parse(&use_one_processor(|| java.finish().success()).stdout);
    let counts = &scene.status()["policies"]["probe"];
    assert!(counts["matched"] != 0 && counts["matched"] == counts["written"], "{counts}");
    samples
}

fn reads() {
    let toy = Toy::language("toy", "ab")
        .declares("[read.nodes]\nframe = 'Nodes.a'\nfields = { line = 'this.line', pc = 'pc' }");
    let columns = ["Frames", "Collector", "JDK", "Without reads", "With", "A frame", "Control"];
    table("A read on each of 100 frames", &columns);
    let compiled = ("Compiled", "-XX:+TieredCompilation");
    let interpreted = ("Interpreted", "-XX:CompileCommand=exclude,Nodes::*");
    for ((label, flag), collector) in [(compiled, "G1GC"), (interpreted, "G1GC"), (compiled, "ZGC")]
    {
        for jdk in jdks() {
            let scene = Scene::with_policy(&format!(
                "{SINK}\nplugin_dirs = ['plugins']\nplugin.toy.allow = ['heap', 'locals']\n\
                policy = [{{ name = 'probe', class = 'Probe', on = 'exception', to = 'out' }}]"
            ));
            toy.install(&scene);
            let samples = measure(&scene, &jdk, collector, &[flag, "-cp", &classes(), "Nodes"]);
            row(&[
                label,
                if collector == "ZGC" { collector } else { "G1" },
                &jdk.version.to_string(),
                &time(samples.median("unread")),
                &time(samples.median("read")),
                &samples.compare("read", "unread", |a, b| (a - b) / DEPTH).show(time),
                &samples.control("unread"),
            ]);
        }
    }
}

fn lua_errors() {
    let (folder, libraries) = (repository().join("bench/frames"), runtime("luaj"));
    let libraries = format!("{libraries}:{}", classes());
    let own = program_with(&folder, &Jdk::get(17), &["-Xlint:-path", "-cp", &libraries]);
    let (class_path, script) = (format!("{own}:{libraries}"), folder.join("errors.lua"));
    let columns = ["JDK", "`debug.traceback`", "An error", "Its capture", "Cheaper"];
    table("A Lua error", &[&columns[..], &["With the error", "Control"]].concat());
    for jdk in jdks() {
        let scene = Scene::with_policy(&format!(
            "{SINK}\npolicy = [{{ name = 'probe', class = '*LuaError', thread = 'captured', on = 'exception', to = 'out' }}]"
        ));
        let arguments = ["-cp", &class_path, "LuaErrors", script.to_str().unwrap()];
        let mut samples = measure(&scene, &jdk, "G1GC", &arguments);
        samples.derive("capture", "captured", "error", |a, b| a - b);
        row(&[
            &jdk.version.to_string(),
            &time(samples.median("traceback")),
            &time(samples.median("error")),
            &time(samples.median("capture")),
            &samples.compare("traceback", "capture", |a, b| a / b).times(),
            &samples.compare("traceback", "captured", |a, b| a / b).times(),
            &samples.control("traceback"),
        ]);
    }
}

pub fn run() {
    reads();
    lua_errors();
}
