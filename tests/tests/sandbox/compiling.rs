//! Compiling a stranger's plugin is bounded, and the application does not notice it.

use crate::toy::{In, Toy};
use crate::{await_top, policy, top};
use stackglot_tests::{Jdk, Launch, Live, POLICY, Scene, Signal, agent, eventually, program};
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

/// Each block passes on a thousand values. It would take gigabytes.
fn wide() -> Toy {
    let values = "i32 ".repeat(1000);
    let blocks = "block (type $wide) local.get 0 br_if 0 end ".repeat(30_000);
    let (push, pop) = ("local.get 0 ".repeat(1000), "drop ".repeat(1000));
    let items = format!(
        "(type $wide (func (param {values}) (result {values}))) (func (param i32) {push} {blocks} {pop})"
    );
    Toy::language("wide", "b").with(In::Items, &items)
}

/// Each loop has every local as a parameter. It takes little memory, and many times its CPU time.
fn slow() -> Toy {
    let (locals, loops) = (100, 500);
    let changes: String =
        (1..locals).map(|n| format!("local.get {n} local.get 0 i32.add local.set {n} ")).collect();
    let (open, close) = ("loop ".repeat(loops), "local.get 0 br_if 0 end ".repeat(loops));
    let function =
        format!("(func (param i32) (local {}) {open} {changes} {close})", "i32 ".repeat(locals));
    Toy::language("slow", "b").with(In::Items, &function.repeat(24))
}

/// With an empty code cache.
fn start(scene: &Scene, mut java: Command) -> Live {
    java.env("XDG_CACHE_HOME", scene.path("cache"));
    java.args(["-cp", &program("Alphabet"), "Alphabet"]).start()
}

/// Below a JVM that behaves as `parent.c` does for `how`.
fn start_below(scene: &Scene, how: &str) -> Live {
    let mut java = scene.plain(Jdk::get(21).java());
    java.arg(format!("-agentpath:{}={how}", scene.path("libparent.so").display()));
    java.arg(format!("-agentpath:{}=policy={POLICY}", agent().display()));
    start(scene, java)
}

fn children(pid: u32) -> Vec<u32> {
    let parent_is_it = |child: &u32| {
        let status = fs::read_to_string(format!("/proc/{child}/status")).unwrap_or_default();
        status.contains(&format!("\nPPid:\t{pid}\n"))
    };
    let all = fs::read_dir("/proc").unwrap().flatten();
    all.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(parent_is_it).collect()
}

fn peak_resident_mib(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
}

#[test]
fn a_file_that_takes_too_much_memory_costs_the_jvm_none() {
    let scene = Scene::with_policy(&policy(""));
    Toy::language("honest", "a").install(&scene);
    wide().install(&scene);
    let mut jvm = start(&scene, scene.java_with_agent(&Jdk::get(17), &[]));
    jvm.wait_for_stderr("more than 256MiB of memory");
    await_top(&scene, &mut jvm, &["honest", "Alphabet.b"]);
    assert!(peak_resident_mib(jvm.pid()) < 200);
    assert_eq!(children(jvm.pid()), [0; 0]);

    Toy::language("wide", "b").install(&scene);
    await_top(&scene, &mut jvm, &["honest", "wide"]);
    jvm.finish().success().one_notice("`wide`");
}

#[test]
fn a_file_that_takes_too_long_is_stopped_and_not_tried_again() {
    let scene = Scene::with_policy(&policy(""));
    slow().install(&scene);
    let mut jvm = start(&scene, scene.java_with_agent(&Jdk::get(25), &[]));
    jvm.wait_for_stderr("s of CPU time");
    assert_eq!(children(jvm.pid()), [0; 0]);

    scene.write(POLICY, policy("[plugin.slow]\npriority = 1"));
    eventually("the same refusal under new settings", || {
        assert_eq!(children(jvm.pid()), [0; 0]);
        (jvm.stderr().matches("s of CPU time").count() == 2).then_some(())
    });
    jvm.finish().success();
}

#[test]
fn check_refuses_it_too() {
    let scene = Scene::with_policy(&policy(""));
    wide().install(&scene);
    let checked = scene.stackglot().args(["check", POLICY]).finish().code(1);
    checked.one_notice("compiling it takes more than 256MiB of memory");
    scene.stackglot().args(["plugin", "inspect", &wide().file()]).finish().success();
}

#[test]
fn the_compiler_ends_with_the_jvm() {
    let scene = Scene::with_policy(&policy(""));
    slow().install(&scene);
    let jvm = start(&scene, scene.java_with_agent(&Jdk::get(21), &[]));
    let compiler = eventually("a compiler that has set its limits", || {
        let compiler = *children(*children(jvm.pid()).first()?).first()?;
        let score = fs::read_to_string(format!("/proc/{compiler}/oom_score_adj")).ok()?;
        (score == "1000\n").then_some(compiler)
    });
    // Stopped, it cannot end by reaching its limit. The kernel would continue it if its process
    // group lost its last link to this test, so `cat` joins the group.
    let mut cat = scene.plain("cat");
    let mut cat = cat.stdin(Stdio::piped()).process_group(jvm.pid() as i32).spawn().unwrap();
    scene.plain("sh").args(["-c", &format!("kill -STOP {compiler}")]).finish().success();
    jvm.signal(Signal::KILL);
    eventually("the compiler's end", || {
        let status = fs::read_to_string(format!("/proc/{compiler}/status"));
        status.ok().is_none_or(|status| status.contains("State:\tZ")).then_some(())
    });
    cat.wait().unwrap();
}

#[test]
fn it_works_whatever_the_application_does_about_children_and_system_calls() {
    for how in ["reaps", "ignores", "filters"] {
        let scene = Scene::with_policy(&policy(""));
        scene.compile_library("sandbox", "parent");
        Toy::language("honest", "a").install(&scene);
        wide().install(&scene);
        let mut jvm = start_below(&scene, how);
        await_top(&scene, &mut jvm, &["honest"]);
        let finished = jvm.finish().success();
        finished.one_notice("more than 256MiB of memory");
        assert!(!finished.stderr.contains("met a child"), "{how}");
    }
}

#[test]
fn where_no_program_may_start_check_compiles_it_beforehand() {
    let scene = Scene::with_policy(&policy(""));
    scene.compile_library("sandbox", "parent");
    Toy::language("honest", "a").install(&scene);
    let mut jvm = start_below(&scene, "forbids-exec");
    assert_eq!(top(&scene, &mut jvm)[0], "Alphabet.a");
    jvm.finish().success().one_notice("run `stackglot check`");

    let mut check = scene.stackglot();
    check.env("XDG_CACHE_HOME", scene.path("cache")).args(["check", POLICY]).finish().success();
    let mut jvm = start_below(&scene, "forbids-exec");
    await_top(&scene, &mut jvm, &["honest"]);
    jvm.finish().success();
}

#[test]
fn a_plugin_is_compiled_after_the_library_was_replaced() {
    let scene = Scene::with_policy(&policy(""));
    Toy::language("first", "a").install(&scene);
    let library = scene.write("a folder/agent.so", fs::read(agent()).unwrap());
    let mut java = scene.plain(Jdk::get(17).java());
    java.arg(format!("-agentpath:{}=policy={POLICY}", library.display()));
    let mut jvm = start(&scene, java);
    await_top(&scene, &mut jvm, &["first"]);
    scene.write("a folder/agent.so", "another release");
    Toy::language("second", "b").install(&scene);
    await_top(&scene, &mut jvm, &["first", "second"]);
    jvm.finish().success();
}
