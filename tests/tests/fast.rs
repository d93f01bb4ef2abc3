//! `trace = "fast"`. The oracle is the JVM's own trace: with no agent, or of a null pointer on the same line.

use stackglot_tests::*;
use std::process::Command;

const FAST: &str = include_str!("../../config/fast.toml");
/// How many times a program looks whether the walker is ready.
const WAIT: &str = "3000";

fn libraries() -> String {
    ["asm", "h2", "tomcat-11", "jruby-9.4"].map(runtime).join(":")
}

/// Adds `Twins`, with the package that it is to watch, if any.
fn with_twins(scene: &Scene, mut java: Command, package: &str) -> Command {
    let classes = program_with("fast", &Jdk::get(17), &["-cp", &libraries(), "-Xlint:-path"]);
    scene.write("manifest", "Premain-Class: Twins\nCan-Retransform-Classes: true\n");
    let mut jar = scene.plain(Jdk::get(17).tool("jar"));
    jar.args(["cfm", "twins.jar", "manifest"]);
    for class in ["Twins", "Twins$1", "Twins$1$1"] {
        jar.args(["-C", &classes, &format!("{class}.class")]);
    }
    jar.finish().success();
    java.arg(format!("-Xbootclasspath/a:twins.jar:{}", runtime("asm")));
    java.arg(format!("-javaagent:twins.jar{package}"));
    java.args([
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
        "--enable-native-access=ALL-UNNAMED",
    ]);
    java.args(["-cp", &format!("{classes}:{}", libraries())]);
    java
}

/// Gives the cases that were served.
fn cases(jdk: &Jdk, flags: &[&str], wait: &str) -> Vec<String> {
    let scene = Scene::with_policy(FAST);
    let run = |java, wait| {
        let mut java = with_twins(&scene, java, "");
        let run = java.arg("-Xcheck:jni").args(flags).args(["Cases", wait]).finish().success();
        // The names of hidden classes have addresses.
        let lines = run.stdout.lines().filter(|line| !line.contains("/0x0"));
        (lines.map(str::to_owned).collect::<Vec<_>>(), run.stderr)
    };
    let (jvms, ours) =
        (run(scene.plain(jdk.java()), "0"), run(scene.java_with_agent(jdk, &[]), wait));
    assert_eq!(jvms.1, "");
    for (number, (jvms, ours)) in jvms.0.iter().zip(&ours.0).enumerate() {
        assert_eq!(ours, jvms, "{jdk}, {flags:?}, line {number}");
    }
    assert_eq!(ours.0.len(), jvms.0.len());
    assert!(ours.0.contains(&"unloaded: true".to_owned()));
    ours.1.lines().map(str::to_owned).collect()
}

#[test]
fn every_kind_of_trace_prints_as_it_does_with_no_agent() {
    let platform = "plain|bare|thread|in the JDK|in a native method|by the JVM|reflection|handle|\
                    overriding|nesting|filled again|changed copy|deep|loader first|loader second|\
                    before a change|after a change";
    for jdk in Jdk::all() {
        let on_virtual = if jdk.version < 21 { "" } else { "|virtual|virtual, after a yield" };
        assert_eq!(cases(&jdk, &[], WAIT).join("|"), format!("{platform}{on_virtual}"), "{jdk}");
    }
}

#[test]
fn the_jvms_flags_for_traces_hold() {
    for jdk in [17, 25].map(Jdk::get) {
        for depth in ["0", "40"] {
            let served = cases(&jdk, &[&format!("-XX:MaxJavaStackTraceDepth={depth}")], WAIT);
            assert!(served.contains(&"deep".to_owned()), "{jdk}, {depth}: {served:?}");
        }
        let shows_hidden = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+ShowHiddenFrames"];
        for flags in [&shows_hidden[..], &["-XX:-StackTraceInThrowable"]] {
            assert_eq!(cases(&jdk, flags, "50"), [""; 0], "{jdk}, {flags:?}");
        }
    }
}

#[test]
fn errors_are_the_same_with_it() {
    let errors = |policy: &str, wait| {
        let scene = Scene::with_policy(&format!(
            "{policy}\n[[policy]]\nname = 'errors'\non = 'error'\nto = 'out'\n\
             [sink.out]\nformat = 'jsonl'\npath = '{CAPTURES}'"
        ));
        let mut java = with_twins(&scene, scene.java_with_agent(&Jdk::get(21), &[]), "");
        let run = java.args(["Reported", wait]).finish().success();
        let describe = |it: &Value| (it["exception"].clone(), frames(it), it["truncated"].clone());
        (run.stdout, scene.records().iter().map(describe).collect::<Vec<_>>())
    };
    let (without, with) = (errors("", "0"), errors(FAST, WAIT));
    assert_eq!([without.0, with.0], ["false\n", "true\n"]);
    assert_eq!(without.1.len(), 400);
    assert_eq!(with.1, without.1);
}

#[test]
fn a_trace_is_first_read_after_detach() {
    for jdk in [17, 25].map(Jdk::get) {
        let scene = Scene::with_policy(FAST);
        let mut java = with_twins(&scene, scene.java_with_agent(&jdk, &[]), "");
        let mut jvm = java.args(["Detached", WAIT]).start();
        jvm.wait_for_stdout("served: true");
        scene.stackglot().args(["detach", &jvm.pid().to_string()]).finish().success();
        jvm.send("read");
        let printed = jvm.finish().success().stdout;
        assert!(printed.ends_with("served: false\n22 equal: true\n"), "{jdk}: {printed}");
    }
}

fn agrees_in(name: &str, package: &str, version: u32) {
    const TRACES: u32 = 250_000;
    let scene = Scene::with_policy(FAST);
    let java = scene.java_with_agent(&Jdk::get(version), &[]);
    let mut java = with_twins(&scene, java, &format!("={package}"));
    java.args(["Programs", name, &TRACES.to_string()])
        .arg(repository().join("examples/pebble/src"));
    let run = java.start().finish_within(4 * PATIENCE).success();
    let counts = run.stdout.split_whitespace().map(|count| count.parse().unwrap());
    let [compared, served, different]: [u32; 3] = Vec::from_iter(counts).try_into().unwrap();
    println!("{name}: {served} of {compared} were served");
    assert_eq!(different, 0, "{}", run.stderr);
    assert!(served >= TRACES, "{served} of {compared}");
}

#[test]
fn traces_in_javac_equal_the_jvms() {
    agrees_in("javac", "com/sun/tools/javac/", 25);
}

#[test]
fn traces_in_h2_equal_the_jvms() {
    agrees_in("h2", "org/h2/", 17);
}

#[test]
fn traces_in_tomcat_equal_the_jvms() {
    agrees_in("tomcat", "org/apache/", 21);
}

#[test]
fn traces_in_jruby_equal_the_jvms() {
    agrees_in("jruby", "org/jruby/Ruby", 17);
}
