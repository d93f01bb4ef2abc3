//! A profile accounts for the whole process, and each sample is of one instant.

use crate::{assert_near, functions, java, measured, policy, total};
use stackglot_tests::{CAPTURES, Jdk, Launch, Scene, Value, program, program_with, stackglot};

fn in_function(records: &[Value], name: &str) -> f64 {
    total(records.iter().filter(|record| functions(record).contains(&name)), "value")
}

#[test]
fn the_collectors_time_is_in_it_and_the_summary_says_so_first() {
    for (jdk, flag) in [(17, "-XX:+UseSerialGC"), (21, "-XX:+UseG1GC"), (25, "-XX:+UseZGC")] {
        let scene = Scene::with_policy(&policy("on = 'cpu'"));
        let run =
            java(&scene, &Jdk::get(jdk), &[flag, "Whole", "garbage", "60"]).finish().success();
        let (records, process) = (scene.records(), measured(&run.stdout)[1].1);
        assert_near(flag, total(&records, "value"), process, 15.0);
        assert!(in_function(&records, "GC") > process / 2.0, "{flag}");
        let summary = scene.stackglot().args(["report", CAPTURES]).finish().success().stdout;
        assert!(
            summary.lines().nth(1).unwrap().starts_with("  Most of it is the JVM's own work"),
            "{summary}"
        );
    }
}

#[test]
fn threads_that_live_a_millisecond_have_their_share() {
    let share = |_| {
        let scene = Scene::with_policy(&policy("on = 'cpu'\ninterval = '5ms'"));
        let run = java(&scene, &Jdk::get(21), &["Whole", "tasks", "3000"]).finish().success();
        let (records, clocks) = (scene.records(), measured(&run.stdout));
        assert_near("process", total(&records, "value"), clocks[1].1, 15.0);
        assert!(in_function(&records, "JIT") > 0.0);
        in_function(&records, "Whole.task") / clocks[0].1
    };
    // On a loaded machine, a thread tends to get its processor just after a tick.
    assert!((0..4).map(share).any(|share| (0.55..1.3).contains(&share)));
}

#[test]
fn time_in_page_faults_goes_to_the_code_that_causes_them() {
    let scene = Scene::with_policy(&policy("on = 'cpu'\ninterval = '2ms'"));
    let run = java(&scene, &Jdk::get(21), &["Whole", "faults", "40"]).finish().success();
    assert_near(
        "faults",
        in_function(&scene.records(), "Whole.touch"),
        measured(&run.stdout)[0].1,
        20.0,
    );
}

#[test]
fn polling_has_the_jvms_own_time_too() {
    let scene = Scene::with_policy(&policy("on = 'cpu'"));
    let mut java = scene.java_with_agent(&Jdk::get(21), &["sampler=polling"]);
    let run = java.args(["-cp", &program("profile"), "Whole", "garbage", "40"]).finish().success();
    let (records, process) = (scene.records(), measured(&run.stdout)[1].1);
    assert_near("process", total(&records, "value"), process, 15.0);
    assert!(in_function(&records, "GC") > process / 2.0);
}

#[test]
fn two_policies_on_one_sink_count_a_sample_once() {
    let policies =
        ["interval = '20ms'", "interval = '2ms'\nwithin = '*.importing'", "interval = '5ms'"];
    let policies = (0..).zip(policies).map(|(name, keys)| {
        format!("[[policy]]\nname = 'p{name}'\non = 'cpu'\nto = ['out', 'profile']\n{keys}\n")
    });
    let sinks = format!(
        "sink.out.path = '{CAPTURES}'\nsink.profile = {{ format = 'pprof', path = 'out.pb.gz' }}\n"
    );
    let scene = Scene::with_policy(&(sinks + &policies.collect::<String>()));
    let run = java(&scene, &Jdk::get(21), &["Whole", "names", "40"]).finish().success();
    for arguments in [&["out.pb.gz"][..], &[CAPTURES], &[CAPTURES, "--policy", "p2"]] {
        let mut report = scene.stackglot();
        report.arg("report").args(arguments).args(["-o", "sum.pb.gz"]).finish().success();
        scene.stackglot().args(["report", "sum.pb.gz", "-o", "sum.jsonl"]).finish().success();
        assert_near(
            arguments[0],
            total(&scene.records_in("sum.jsonl"), "value"),
            measured(&run.stdout)[1].1,
            15.0,
        );
    }
}

#[test]
fn a_sample_has_the_name_that_its_thread_had_then() {
    for (jdk, flag, percent) in [(21, "-XX:+UseG1GC", 95), (25, "-XX:+UseZGC", 80)] {
        let scene =
            Scene::with_policy(&policy("on = 'cpu'\ninterval = '2ms'\nwithin = 'Whole.*porting'"));
        java(&scene, &Jdk::get(jdk), &[flag, "Whole", "names", "40"]).finish().success();
        let records = scene.records();
        let is_right = |it: &&Value| {
            functions(it).contains(&&*format!("Whole.{}", it["thread"]["name"].as_str().unwrap()))
        };
        let (right, all) = (records.iter().filter(is_right).count(), records.len());
        assert!(all > 100 && right * 100 >= all * percent, "{flag}: {right} of {all}");
    }
}

#[test]
fn a_waiting_thread_has_the_contexts_that_it_waited_in() {
    let jar = stackglot().args(["path", "jar"]).finish().success().stdout.trim_end().to_owned();
    let scene = Scene::with_policy(&policy(
        "on = 'wall'\ninterval = '10ms'\nstate = 'TIMED_WAITING'\nwithin = 'Waits.*'",
    ));
    let class_path = format!("{}:{jar}", program_with("waits", &Jdk::get(17), &["-cp", &jar]));
    scene
        .java_with_agent(&Jdk::get(21), &[])
        .args(["-cp", &class_path, "Waits"])
        .finish()
        .success();
    let records = scene.records();
    for (function, context) in [("Waits.first", "one"), ("Waits.second", "two")] {
        let mut own =
            records.iter().filter(|record| functions(record).contains(&function)).peekable();
        assert!(
            own.peek().is_some() && own.all(|record| functions(record).contains(&context)),
            "{records:?}"
        );
    }
    assert!(records.iter().all(|record| record["thread"]["state"] == "TIMED_WAITING"));
}

#[test]
fn ordinary_questions_need_no_policy_file() {
    let scene = Scene::new();
    let run = |flags: &[&str]| {
        let mut command = scene.stackglot();
        command.arg("run").args(flags).arg("--").arg(Jdk::get(21).java());
        command.args(["-cp", &program("profile"), "Whole", "names", "10"]).finish().success().stderr
    };
    let summary = run(&["--on", "wall,cpu", "-o", "a b.jsonl"]);
    assert!(
        summary.contains("Wall time: ") && summary.contains("  Whole.main (Whole.java:"),
        "{summary}"
    );
    let report =
        ["report", "a b.jsonl", "--within", "*.importing", "--trigger", "cpu", "-f", "folded"];
    let folded = scene.stackglot().args(report).finish().success().stdout;
    assert!(
        !folded.is_empty() && folded.lines().all(|it| it.starts_with("Whole.main;Whole.importing")),
        "{folded}"
    );
    run(&["--policy", "production"]);
    assert!(scene.path("stackglot").read_dir().unwrap().next().is_some());
}
