//! Files that are rebuilt from running classes, against the originals as ASM reads both.

use stackglot_tests::{Jdk, Launch, Scene, probe, program_with, runtime};
use std::process::Command;

/// What five compilers wrote: a runtime, and a package of it.
const PACKAGES: [(&str, &str); 5] = [
    ("jruby-9.4", "org/jruby"),
    ("kotlin-2.4", "kotlinx/coroutines/flow"),
    ("scala-2.13", "scala/collection/immutable"),
    ("groovy-4", "groovy/util"),
    ("clojure-1.12", "clojure/java"),
];
/// The comparison itself runs much of these, so the interpreter has rewritten their code.
const IN_USE: [&str; 6] = [
    "java/lang",
    "java/lang/invoke",
    "java/util",
    "java/util/stream",
    "org/objectweb/asm",
    "org/objectweb/asm/tree",
];

/// Runs `main`, which is `Rebuilt` or a program that uses it.
fn java(scene: &Scene, jdk: &Jdk, runtimes: &[&str], flags: &[&str], main: &str) -> Command {
    let (compiler, asm) = (Jdk::get(jdk.version.min(17)), runtime("asm"));
    let mut classes = program_with("class-files/rebuilt", &compiler, &["-parameters", "-cp", &asm]);
    classes = format!("{classes}:{asm}");
    if main != "Rebuilt" {
        let flags = ["-parameters", "-cp", &classes];
        classes =
            format!("{}:{classes}", program_with(format!("class-files/{main}"), &compiler, &flags));
    }
    let class_path: Vec<_> =
        [classes].into_iter().chain(runtimes.iter().map(|name| runtime(name))).collect();
    let mut java = scene.plain(jdk.java());
    java.arg(format!("-agentpath:{}", probe().display()));
    java.args((jdk.version >= 17).then_some("--enable-native-access=ALL-UNNAMED"));
    java.args(flags).args(["-XX:TieredStopAtLevel=1", "-cp", &class_path.join(":"), main]);
    java
}

pub fn equal_the_originals(jdk: &Jdk, flags: &[&str]) {
    let scene = Scene::new();
    let main = if jdk.version >= 17 { "Records" } else { "Rebuilt" };
    let mut java = java(&scene, jdk, &PACKAGES.map(|(runtime, _)| runtime), flags, main);
    java.args(IN_USE).args(PACKAGES.map(|(_, package)| package));
    let run = java.finish().success();
    println!("{jdk}:\n{}", run.stdout);
    let count = |line: &str| line.split(' ').nth(1).and_then(|count| count.parse::<u32>().ok());
    let counts: Vec<u32> = run.stdout.lines().map(|line| count(line).expect(line)).collect();
    let (verified, compared) = counts.split_last().unwrap();
    assert_eq!(compared.len(), IN_USE.len() + PACKAGES.len());
    assert!(compared.iter().all(|count| *count >= 10) && *verified > 1000, "{}", run.stdout);
}

pub fn leave_out_breakpoints(jdk: &Jdk) {
    let scene = Scene::new();
    let debugger = "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:0";
    let mut jvm = java(&scene, jdk, &[], &[debugger], "Debugged").start();
    let listening = jvm.wait_for_stdout("address: ");
    jvm.send(listening.rsplit(' ').next().unwrap());
    let compared = jvm.wait_for_stdout("compared with ");
    assert!(!compared.ends_with(" 0"), "{compared}");
}
