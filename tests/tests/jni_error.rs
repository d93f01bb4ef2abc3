//! The `jni-error` trigger, on a native library that misbehaves.

use stackglot_tests::{CAPTURES, Finished, Jdk, Launch, POLICY, Scene, Value, frames, program};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

const SIGABRT: i32 = 6;
const FATAL: &str = "the books do not balance";

fn scene() -> Scene {
    let scene = Scene::with_policy(&format!(
        "[sink.out]\nformat = 'jsonl'\npath = '{CAPTURES}'\n\
         [[policy]]\nname = 'native'\non = 'jni-error'\nto = ['out']"
    ));
    scene.compile_library("jni", "faults");
    scene
}

/// `shell` is `sh`, with or without the agent.
fn faults(mut shell: Command, scene: &Scene, jdk: &Jdk, flags: &[&str], how: [&str; 2]) -> Command {
    shell.args(["-c", r#"ulimit -c 0; exec "$@""#, "sh"]).arg(jdk.java()).args(flags);
    shell.args(["--enable-native-access=ALL-UNNAMED", "-cp", &program("jni"), "Faults"]);
    shell.arg(scene.path("libfaults.so")).args(how);
    shell
}

fn run(jdk: &Jdk, flags: &[&str], how: [&str; 2]) -> (Finished, Vec<Value>) {
    let scene = scene();
    (faults(scene.run("sh"), &scene, jdk, flags, how).finish(), scene.records())
}

/// The JVM prints the same stack as it complains.
#[track_caller]
fn assert_as_the_jvm_says(records: &[Value], run: &Finished, native: &str, message: &str) {
    let [record] = records else { panic!("{records:?} after {run:?}") };
    assert_eq!(record["trigger"], "jni-error");
    assert_eq!(record["thread"]["name"], "teller");
    // The JVM tells no agent which check has failed, and can no longer say who holds what.
    let is_checked = native == "error";
    let ours = if is_checked { "-Xcheck:jni" } else { message };
    assert!(record["message"].as_str().unwrap().contains(ours), "{record}");
    assert!(run.stdout.contains(message), "{run:?}");

    let own = |frame: &&Value| frame["function"].as_str().unwrap().starts_with("Faults.");
    let own: Vec<_> = record["frames"].as_array().unwrap().iter().filter(own).collect();
    assert_eq!(frames(record)[0], format!("java Faults.{native} Faults.java"));
    let names: Vec<_> = own.iter().map(|frame| frame["function"].as_str().unwrap()).collect();
    assert_eq!(names[1..], ["Faults.commit", "Faults.settle", "Faults.lambda$main$0"]);
    for (frame, name) in own.iter().zip(names).skip(1) {
        let printed = format!("at {name}(Faults.java:{})", frame["line"]);
        // For a virtual thread, JDK 21 prints only its carrier's frames.
        assert!(run.stdout.contains(&printed) || record["thread"]["virtual"] == true, "{run:?}");
        let locks = frame["locks"].as_array().into_iter().flatten();
        let locks: Vec<_> =
            locks.map(|lock| format!("{} {}", lock["state"], lock["class"])).collect();
        let expected =
            (name == "Faults.settle" && !is_checked).then_some(r#""held" "Faults$Account""#);
        assert_eq!(locks, expected.as_slice(), "{name}");
    }
}

#[test]
fn a_fatal_error_leaves_a_record_and_still_ends_the_jvm() {
    for (jdk, flags) in [(17, &[][..]), (21, &["-Xcheck:jni"])] {
        let (run, records) = run(&Jdk::get(jdk), flags, ["fatal", "platform"]);
        assert_eq!(run.status.signal(), Some(SIGABRT), "{run:?}");
        assert_as_the_jvm_says(&records, &run, "fatal", FATAL);
    }
}

#[test]
fn a_fatal_error_on_a_virtual_thread_shows_that_thread_and_its_lock() {
    for jdk in [21, 25].map(Jdk::get) {
        let (run, records) = run(&jdk, &["-XX:-CreateCoredumpOnCrash"], ["fatal", "virtual"]);
        assert_as_the_jvm_says(&records, &run.code(1), "fatal", FATAL);
        let thread = &records[0]["thread"];
        assert_eq!(thread["virtual"], true);
        assert!(thread["carrier"].as_str().unwrap().starts_with("ForkJoinPool-1-worker-"));
    }
}

#[test]
fn a_fatal_error_is_recorded_after_a_late_attach_beside_a_debugger_and_a_recording() {
    let flags = [
        "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,quiet=y,address=127.0.0.1:0",
        "-XX:StartFlightRecording",
        "-Xlog:jfr+startup=off",
    ];
    let scene = scene();
    let mut jvm =
        faults(scene.plain("sh"), &scene, &Jdk::get(25), &flags, ["fatal", "virtual"]).start();
    jvm.wait_for_stdout("started");
    scene
        .stackglot()
        .args(["attach", &jvm.pid().to_string(), "--policy", POLICY])
        .finish()
        .success();
    let run = jvm.finish();
    assert_as_the_jvm_says(&scene.records(), &run, "fatal", FATAL);
}

#[test]
fn a_checked_error_leaves_a_record() {
    for jdk in [17, 25].map(Jdk::get) {
        let (run, records) = run(&jdk, &["-Xcheck:jni"], ["error", "platform"]);
        assert_eq!(run.status.signal(), Some(SIGABRT), "{run:?}");
        assert_as_the_jvm_says(&records, &run, "error", "received a non-string");
    }
}

#[test]
fn a_checked_warning_is_printed_as_ever_and_the_jvm_goes_on() {
    let (run, records) = run(&Jdk::get(25), &["-Xcheck:jni"], ["warning", "platform"]);
    let printed = run.success().stdout;
    assert_eq!(printed.matches("WARNING in native method").count(), 1, "{printed}");
    assert!(printed.ends_with("survived\n") && records.is_empty(), "{printed}");
}
