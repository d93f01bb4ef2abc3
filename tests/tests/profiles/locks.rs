use crate::{assert_near, functions, java, measured, policy, total};
use stackglot_tests::{Jdk, Launch, POLICY, Scene, capture_policy, messages, program};

fn waits_are_those_that_the_thread_measures(jdk: u32, arguments: &[&str]) {
    let scene = Scene::with_policy(&policy("on = 'lock'\nthreshold = '5ms'"));
    let run = java(&scene, &Jdk::get(jdk), arguments).finish().success();
    assert_eq!(run.notices(), [""; 0]);
    let records = scene.records();
    for (index, (class, waited)) in measured(&run.stdout).into_iter().enumerate() {
        let own: Vec<_> = records.iter().filter(|record| record["class"] == class).collect();
        assert_near(class, total(own.iter().copied(), "value"), waited, 10.0);
        for record in own {
            let top = if index == 0 {
                "Contention.synchronize"
            } else {
                "java.util.concurrent.locks.LockSupport.park"
            };
            assert_eq!(functions(record)[0], top, "{record}");
            assert_eq!(
                (&record["truncated"], &record["thread"]["virtual"]),
                (&false.into(), &(arguments.len() > 1).into())
            );
        }
    }
    // A latch is waited on for work, and is no lock.
    assert!(records.iter().all(|record| !functions(record).contains(&"Contention.await")));
}

#[test]
fn on_platform_threads() {
    [17, 25]
        .into_iter()
        .for_each(|jdk| waits_are_those_that_the_thread_measures(jdk, &["Contention"]));
}

#[test]
fn on_virtual_threads() {
    [21, 25]
        .into_iter()
        .for_each(|jdk| waits_are_those_that_the_thread_measures(jdk, &["Contention", "virtual"]));
}

#[test]
fn a_wait_below_the_threshold_is_left_out() {
    let brief = "[[policy]]\nname = 'brief'\non = 'lock'\nclass = '*Ledger'\nto = ['out']";
    let scene = Scene::with_policy(&policy(&format!("on = 'lock'\nthreshold = '1m'\n{brief}")));
    java(&scene, &Jdk::get(21), &["Contention"]).finish().success();
    let records = scene.records();
    assert!(!records.is_empty() && records.iter().all(|record| record["policy"] == "brief" && record["class"] == "Contention$Ledger"));
}

#[test]
fn exceptions_are_still_captured_whichever_hook_comes_first() {
    let scene = Scene::with_policy(&policy("on = 'lock'"));
    let mut command = scene.java_with_agent(&Jdk::get(17), &[]);
    let mut jvm = command.args(["-cp", &program("Console"), "Console"]).start();
    jvm.ask("frames");
    scene.write(
        POLICY,
        capture_policy(
            "class = 'java.io.IOException'\n[[policy]]\nname = 'locks'\non = 'lock'\nto = ['out']",
        ),
    );
    jvm.wait_for_stderr("reloaded");
    jvm.ask("throw java.io.IOException closed");
    jvm.finish().success();
    assert!(messages(&scene.records()).contains(&"closed"));
}
