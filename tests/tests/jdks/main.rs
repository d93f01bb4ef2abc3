//! The JDKs that `scripts/test` does not install. `scripts/test-jdks` does, and runs this.

mod class_files;
mod ruby;
mod triggers;
mod walker;

use stackglot_tests::*;

/// Runs `Triggers` until these have fired.
fn every_trigger(jdk: u32, flags: &[&str], wanted: &[&str]) -> (Scene, Finished) {
    let scene = triggers::scene();
    let mut java = scene.run(Jdk::get(jdk).java());
    let jvm = java.args(flags).args(["-cp", &triggers::classes(), "Triggers"]).start();
    eventually("every trigger", || triggers::have_all_fired(&scene, wanted).then_some(()));
    (scene, jvm.finish().success())
}

/// Gives the agent's messages, and how many walks were native.
fn everything_works(jdk: u32, flags: &[&str]) -> (Vec<String>, u64) {
    let (scene, run) = every_trigger(jdk, flags, &["cpu", "wall", "alloc"]);
    (run.notices(), triggers::native_walks(&scene, &run))
}

fn everything_works_natively(jdk: u32) {
    let (notices, native) = everything_works(jdk, &[]);
    assert!(notices.is_empty() && native > 0, "{native} walks were native: {notices:?}");
}

#[test]
fn java_on_11() {
    everything_works_natively(11);
}

#[test]
fn java_on_26() {
    everything_works_natively(26);
}

#[test]
fn java_on_27() {
    everything_works_natively(27);
}

#[test]
fn java_on_28() {
    everything_works_natively(28);
}

#[test]
fn the_previews_of_an_unmet_release_are_left_to_jvmti() {
    let (notices, native) = everything_works(28, &["--enable-preview"]);
    assert!(notices[0].contains("the previews of JDK 28") && native == 0, "{notices:?}");
}

#[test]
fn a_computed_message_outlasts_a_collection() {
    for jdk in [11, 26, 27, 28].map(Jdk::get) {
        let scene = Scene::with_policy(&capture_policy(
            "class = '*.NoSuchFileException'\nwithin = 'Messages.main'",
        ));
        let mut java = scene.java_with_agent(&jdk, &[]);
        java.args(["-XX:SoftRefLRUPolicyMSPerMB=0", "-cp", &triggers::classes()]);
        java.arg("Messages").finish().success();
        assert_eq!(
            messages(&scene.records()),
            ["file0", "file1", "file2", "file3", "file4"],
            "{jdk}"
        );
    }
}

#[test]
fn a_late_dump_has_a_running_threads_variables() {
    for jdk in [11, 26, 27, 28].map(Jdk::get) {
        let (scene, arguments) =
            (Scene::new(), ["-Xint", "-cp", &triggers::classes(), "Spinner", "tag"]);
        let mut jvm = scene.plain(jdk.java()).args(arguments).start();
        jvm.wait_for_stdout("spinning");
        for _ in 0..3 {
            let mut dump = scene.stackglot();
            dump.args(["dump", "--locals", "--json", "--thread", "main", &jvm.pid().to_string()]);
            let thread: Value = dump.finish().success().stdout.parse().unwrap();
            let spin = thread["frames"].as_array().unwrap().iter().rev().nth(1).unwrap();
            assert_eq!(spin["locals"]["label"]["value"], "\"tag\"", "{jdk}: {spin}");
        }
    }
}

#[test]
fn on_8_the_agent_says_what_is_missing() {
    let (scene, run) = every_trigger(8, &[], &["cpu", "wall"]);
    triggers::exception(&scene);
    run.one_notice("it needs JDK 11 or later, and this is 8");
    assert!(run.one_notice("`alloc` captures nothing").contains("JDK 11"));
    assert!(run.one_notice("local variables cannot be read").contains("JDK 8"));
    run.one_notice("`trace` has no effect");
    assert_eq!((run.stdout.as_str(), run.notices().len()), ("2\n", 4), "{}", run.stderr);
}
