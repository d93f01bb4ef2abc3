//! `Stacks.of`. The program `Others` checks itself.

use crate::{NEIGHBOURS, jar, on};
use stackglot_tests::{Finished, Jdk, Launch, Scene, program_with};
use std::process::Command;

const IDLE: &str = "# No policy.";

fn with_class<'a>(java: &'a mut Command, class: &str) -> &'a mut Command {
    let jar = jar();
    let classes = program_with("others", &Jdk::get(17), &["-cp", &jar]);
    java.args(["-cp", &format!("{classes}:{jar}"), class])
}

/// `-Xcheck:jni` complains on standard output, so that must hold the program's lines alone.
#[track_caller]
fn assert_ends_with(run: Finished, last_line: &str) {
    assert_eq!(run.success().stdout, format!("started\n{last_line}\n"));
}

#[test]
fn stacks_are_the_threads_own_and_of_one_instant() {
    for jdk in Jdk::all() {
        let scene = Scene::with_policy(IDLE);
        let run =
            with_class(scene.java_with_agent(&jdk, &[]).arg("-Xcheck:jni"), "Others").finish();
        assert_eq!(run.notices(), [""; 0], "{jdk}");
        assert_ends_with(run, "agent true, locals true");
    }
}

#[test]
fn they_are_so_without_the_agent() {
    for jdk in [17, 25].map(Jdk::get) {
        let scene = Scene::new();
        let run = with_class(&mut scene.plain(jdk.java()), "Others").finish();
        assert_ends_with(run, "agent false, locals false");
    }
}

#[test]
fn they_are_so_after_a_late_attach() {
    let scene = Scene::new();
    let mut jvm = with_class(&mut scene.plain(Jdk::get(25).java()), "Others").start();
    jvm.wait_for_stdout("started");
    on(&scene, jvm.pid(), "attach").success();
    assert_ends_with(jvm.finish(), "agent true, locals true");
}

#[test]
fn they_are_so_beside_a_debugger_and_a_recording() {
    let scene = Scene::with_policy(IDLE);
    let mut java = scene.java_with_agent(&Jdk::get(25), &[]);
    let run = with_class(java.args(NEIGHBOURS), "Others").finish();
    assert_eq!(run.notices(), [""; 0]);
    assert_ends_with(run, "agent true, locals true");
}

#[test]
fn reading_another_threads_locals_deoptimises_nothing() {
    for jdk in [17, 25].map(Jdk::get) {
        let scene = Scene::with_policy(IDLE);
        let mut java = scene.java_with_agent(&jdk, &[]);
        java.args(["-Xbatch", "-XX:-TieredCompilation", "-XX:CompileCommand=quiet"]);
        java.args([
            "-XX:CompileCommand=dontinline,Compiled::*",
            "-XX:CompileCommand=exclude,Compiled::pause",
        ]);
        java.args(["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=jit.xml"]);
        let mut jvm = with_class(&mut java, "Compiled").start();
        assert_eq!(jvm.wait_for_stdout("round"), "round 20000", "{jdk}");
        let text = on(&scene, jvm.pid(), "dump --locals --thread read").success().stdout;
        assert!(text.contains(" round = 20000\n"), "{text}");
        jvm.finish().success();

        let log = std::fs::read_to_string(scene.path("jit.xml")).unwrap();
        let count = |start: &str, end: &str, method: &str| {
            let events = log.split(start).skip(1).map(|rest| rest.split(end).next().unwrap());
            events.filter(|event| event.contains(&format!("method='Compiled {method} "))).count()
        };
        let fate = |method| {
            let compiled = count("<nmethod ", "/>", method);
            let trapped = count("<uncommon_trap thread", "</uncommon_trap>", method);
            (compiled, trapped + count("<deoptimized ", "</deoptimized>", method))
        };
        assert_eq!([fate("read"), fate("control")], [(1, 0), (1, 1)], "{jdk}");
    }
}
