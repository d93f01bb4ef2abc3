//! The agent runs none of the application's code, and loads no class on its threads.

use stackglot_tests::*;

const TRIGGERS: [(&str, &str); 9] = [
    ("exception", "class = '*.IllegalStateException'\nlocals = true\ntrace = 'top'"),
    ("error", "class = '*.IllegalStateException'\nlocals = true"),
    ("mark", "locals = true"),
    ("cpu", "interval = '1ms'"),
    ("wall", ""),
    ("alloc", ""),
    ("lock", "threshold = '0'"),
    ("jni-error", ""),
    ("live", ""),
];

fn class_path() -> String {
    let jar = stackglot().args(["path", "jar"]).finish().success().stdout;
    let jar = jar.trim_end();
    format!("{}:{jar}", program_with("guarded", &Jdk::get(17), &["-cp", jar]))
}

fn every_trigger() -> String {
    let policies = TRIGGERS.map(|(trigger, keys)| {
        format!("[[policy]]\nname = '{trigger}'\non = '{trigger}'\nto = 'out'\n{keys}\n")
    });
    format!("sink.out.path = '{CAPTURES}'\n{}", policies.concat())
}

fn guarded(scene: &Scene, jdk: u32) -> Live {
    let mut java = scene.run(Jdk::get(jdk).java());
    java.arg("-Djava.security.manager=allow");
    // The JVM itself needs a permission to start its attach listener later.
    java.arg("-XX:+StartAttachListener");
    let mut jvm = java.args(["-XX:TieredStopAtLevel=1", "-cp", &class_path(), "Guarded"]).start();
    jvm.wait_for_stdout("ready");
    jvm
}

/// Returns the first exception's record, and what the JVM printed.
fn exercise(scene: &Scene, mut jvm: Live) -> (Value, Finished) {
    eventually("a record of each trigger", || {
        jvm.ask("");
        let records = scene.records();
        // `jni-error` would end the JVM, and `live` writes at the end.
        let has_fired = |(name, _): &(&str, _)| records.iter().any(|it| it["trigger"] == *name);
        TRIGGERS[..7].iter().all(has_fired).then_some(())
    });
    let dump = scene.stackglot().args(["dump", "--locals", &jvm.pid().to_string()]).finish();
    let dump = dump.success().stdout;
    assert!(dump.contains("Guarded.contend"), "{dump}");
    let run = jvm.finish().success();
    assert_eq!(run.stdout.lines().last(), Some("refused []"));
    (scene.wait_for_record(|record| record["trigger"] == "exception"), run)
}

#[test]
fn a_security_manager_is_asked_for_no_permission() {
    for jdk in [17, 21] {
        let scene = Scene::with_policy(&every_trigger());
        let (record, run) = exercise(&scene, guarded(&scene, jdk));
        assert_eq!(record["frames"][0]["locals"]["amount"]["value"], "1200");
        let problems =
            run.notices().into_iter().filter(|it| !it.contains("outlasted a collection"));
        assert_eq!(Vec::from_iter(problems), [""; 0], "JDK {jdk}");
    }
}

#[test]
fn locals_that_are_wanted_only_after_a_security_manager_has_come_are_done_without() {
    let scene = Scene::with_policy(&capture_policy("class = 'Absent'"));
    let mut jvm = guarded(&scene, 17);
    scene.write(POLICY, every_trigger());
    jvm.wait_for_stderr("reloaded");
    let (record, run) = exercise(&scene, jvm);
    assert_eq!(record["frames"][0]["function"], "Guarded.work");
    run.one_notice("local variables cannot be read");
}

#[test]
fn the_first_exception_loads_and_initialises_no_class_on_its_thread() {
    let kinds = ["locals = true\ntrace = 'top'", "locals = true\ntrace = 'guest'"];
    for (jdk, keys) in Jdk::all().iter().flat_map(|jdk| kinds.map(|keys| (jdk, keys))) {
        let keys = format!("class = '*.IllegalStateException'\n{keys}");
        let scene = Scene::with_policy(&capture_policy(&keys));
        let mut java = scene.run(jdk.java());
        java.args(["-Xlog:class+load,class+init:stdout:tid", "-cp", &class_path()]);
        let log = java.arg("FirstException").finish().success().stdout;
        let is_start_of = |line: &str, class| line.contains("Initializing") && line.contains(class);
        let mut lines = log.lines().skip_while(|line| !is_start_of(line, "$Before'"));
        let (thread, _) = lines.next().unwrap().split_once(']').unwrap();
        let between = lines.take_while(|line| !line.contains("FirstException$After"));
        let own: Vec<_> = between.filter(|line| line.starts_with(thread)).collect();
        assert_eq!(own, [""; 0], "{jdk}: {keys}");
        assert_eq!(scene.records()[0]["frames"][0]["locals"]["amount"]["value"], "1200");
    }
}
