//! The JDKs that `scripts/test` does not install. `scripts/test-jdks` does, and runs this.

mod class_files;
mod ruby;
mod walker;

use stackglot_tests::*;

const MONITOR: &str = "java.lang.Class";
const PARKED: &str = "java.util.concurrent.locks.ReentrantLock";

/// What `Triggers` leaves, once each of `triggers` has a stack of its own, and both kinds of lock do.
fn every_trigger(jdk: u32, flags: &[&str], triggers: &[&str]) -> (Value, Value, Finished) {
    let mut policy = capture_policy("class = '*.IllegalStateException'\nlocals = true");
    policy += "[[policy]]\nname = 'trace'\non = 'exception'\nclass = '*.IllegalStateException'\ntrace = 'top'\ntrace_depth = 1\n";
    for trigger in ["cpu", "wall", "alloc", "lock"] {
        let keys = match trigger {
            "lock" => "threshold = '0'",
            "cpu" => "interval = '1ms'",
            _ => "",
        };
        policy +=
            &format!("[[policy]]\nname = '{trigger}'\non = '{trigger}'\nto = 'out'\n{keys}\n");
    }
    let scene = Scene::with_policy(&policy);
    let classes = program_with("jdks", &Jdk::get(8), &[]);
    let jvm =
        scene.run(Jdk::get(jdk).java()).args(flags).args(["-cp", &classes, "Triggers"]).start();
    let is_at_work = |record: &Value| frames(record).iter().any(|it| it.contains("Triggers.work"));
    for trigger in triggers {
        scene.wait_for_record(|record| record["trigger"] == *trigger && is_at_work(record));
    }
    for lock in [MONITOR, PARKED] {
        scene.wait_for_record(|record| {
            record["trigger"] == "lock" && record["class"] == lock && is_at_work(record)
        });
    }
    scene.wait_for_record(|record| record["frames"][0]["function"] == "JIT");
    let run = jvm.finish().success();
    let exception = scene.wait_for_record(|record| record["trigger"] == "exception");
    let expected = ["java Triggers.fail Triggers.java:12", "java Triggers.main Triggers.java:30"];
    assert_eq!(frames(&exception), expected);
    (exception, scene.status(), run)
}

/// Gives the agent's messages, and how many walks were native.
fn everything_works(jdk: u32, flags: &[&str]) -> (Vec<String>, u64) {
    let (exception, status, run) = every_trigger(jdk, flags, &["cpu", "wall", "alloc"]);
    assert_eq!(exception["frames"][0]["locals"]["amount"]["value"], "1200");
    assert_eq!(run.stdout, "1\n", "`trace` has no effect");
    (run.notices(), status["walks"]["native"].as_u64().unwrap())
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
        java.args([
            "-XX:SoftRefLRUPolicyMSPerMB=0",
            "-cp",
            &program_with("jdks", &Jdk::get(8), &[]),
        ]);
        java.arg("Messages").finish().success();
        assert_eq!(
            messages(&scene.records()),
            ["file0", "file1", "file2", "file3", "file4"],
            "{jdk}"
        );
    }
}

#[test]
fn on_8_the_agent_says_what_is_missing() {
    let (_, _, run) = every_trigger(8, &[], &["cpu", "wall"]);
    run.one_notice("it needs JDK 11 or later, and this is 8");
    assert!(run.one_notice("`alloc` captures nothing").contains("JDK 11"));
    assert!(run.one_notice("local variables cannot be read").contains("JDK 8"));
    run.one_notice("`trace` has no effect");
    assert_eq!((run.stdout.as_str(), run.notices().len()), ("2\n", 4), "{}", run.stderr);
}
