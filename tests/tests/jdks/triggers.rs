//! The program `Triggers`, which sets off each trigger until its input ends.

use stackglot_tests::*;

const LOCKS: [&str; 2] = ["java.lang.Class", "java.util.concurrent.locks.ReentrantLock"];

pub fn scene() -> Scene {
    let mut policy = capture_policy("class = '*.IllegalStateException'\nlocals = true");
    policy += "[[policy]]\nname = 'trace'\non = 'exception'\nclass = '*.IllegalStateException'\ntrace = 'top'\ntrace_depth = 1\n";
    for (trigger, keys) in
        [("cpu", "interval = '1ms'"), ("wall", ""), ("alloc", ""), ("lock", "threshold = '0'")]
    {
        policy +=
            &format!("[[policy]]\nname = '{trigger}'\non = '{trigger}'\nto = 'out'\n{keys}\n");
    }
    Scene::with_policy(&policy)
}

pub fn classes() -> String {
    program_with("jdks", &Jdk::get(8), &[])
}

/// Whether each of `triggers` has a stack of the program's, both kinds of lock do, and the JIT has its time.
pub fn have_all_fired(scene: &Scene, triggers: &[&str]) -> bool {
    let records = scene.records();
    let is_at_work = |record: &&Value| frames(record).iter().any(|it| it.contains("Triggers.work"));
    let has = |key: &str, value: &str| records.iter().filter(is_at_work).any(|it| it[key] == value);
    triggers.iter().all(|trigger| has("trigger", trigger))
        && LOCKS.iter().all(|lock| has("class", lock))
        && records.iter().any(|record| record["frames"][0]["function"] == "JIT")
}

/// Checks the stack of its one exception, and gives the record.
pub fn exception(scene: &Scene) -> Value {
    let exception = scene.wait_for_record(|record| record["trigger"] == "exception");
    let expected = ["java Triggers.fail Triggers.java:12", "java Triggers.main Triggers.java:30"];
    assert_eq!(frames(&exception), expected);
    exception
}

/// Checks its locals and its trace too, and gives how many walks were native.
pub fn native_walks(scene: &Scene, run: &Finished) -> u64 {
    assert_eq!(exception(scene)["frames"][0]["locals"]["amount"]["value"], "1200");
    assert_eq!(run.stdout, "1\n", "`trace` has no effect");
    scene.status()["walks"]["native"].as_u64().unwrap()
}
