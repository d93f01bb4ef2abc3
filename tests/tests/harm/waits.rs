//! Virtual threads, for whose mounting and unmounting many JVMTI calls wait.

use crate::{class_path, dump, has_function, policies};
use stackglot_tests::{Jdk, Launch, Live, Scene, Value, messages};

fn start(scene: &Scene, jdk: u32, options: &[&str], arguments: &[&str]) -> Live {
    let mut java = scene.java_with_agent(&Jdk::get(jdk), options);
    java.args(["-cp", &class_path("transitions", 21)]).args(arguments).start()
}

#[test]
fn dumps_and_the_api_read_running_threads_and_hang_none() {
    for jdk in [21, 25] {
        let scene = Scene::with_policy("# No policy.");
        // The interpreter spends longer with the locks.
        let mut jvm = start(&scene, jdk, &[], &["-Xint", "Gossips"]);
        let mut with_variables = 0;
        for _ in 0..12 {
            for _ in 0..8 {
                assert_eq!(jvm.ask(""), "read 5");
            }
            let threads = dump(&scene, jvm.pid(), &["--locals"]);
            let is_counter = |record: &&Value| record["thread"]["name"] == "counter";
            let counter = threads.iter().find(is_counter).unwrap();
            assert!(has_function(counter, "Gossips.count"), "{counter}");
            let has_ticket = |frame: &Value| frame["locals"]["ticket"]["value"] == "4711";
            with_variables +=
                usize::from(counter["frames"].as_array().unwrap().iter().any(has_ticket));
        }
        assert!(with_variables >= 6, "JDK {jdk}: {with_variables}");
        jvm.finish().success();
    }
}

#[test]
fn every_trigger_captures_and_hangs_none() {
    let triggers = ["exception", "alloc", "lock", "cpu", "wall"];
    let tables = triggers.map(|on| match on {
        "alloc" => "on = 'alloc'\ninterval = '4KiB'\nrate = '50/s'".to_owned(),
        "lock" => "on = 'lock'\nthreshold = '0ms'\nrate = '50/s'".to_owned(),
        _ => format!("on = '{on}'\nrate = '50/s'"),
    });
    for (jdk, walker) in [(21, "walker=native"), (21, "walker=jvmti"), (25, "walker=jvmti")] {
        let scene = Scene::with_policy(&policies(&tables.each_ref().map(String::as_str)));
        let mut jvm = start(&scene, jdk, &[walker], &["Gossips"]);
        for trigger in triggers {
            scene.wait_for_record(|record| {
                let functions = ["Gossips.hop", "Gossips.gossip"];
                record["trigger"] == trigger && functions.iter().any(|f| has_function(record, f))
            });
        }
        for _ in 0..50 {
            assert_eq!(jvm.ask(""), "read 5");
        }
        jvm.finish().success();
        for record in scene.records().iter().filter(|record| record["thread"]["virtual"] == true) {
            let has_carrier = has_function(record, "java.util.concurrent.ForkJoinPool.runWorker");
            assert!(!(has_carrier && has_function(record, "Gossips.hop")), "{record}");
        }
    }
}

#[test]
fn code_that_runs_halfway_through_an_unmount_can_throw_and_read_stacks() {
    for walker in ["walker=native", "walker=jvmti"] {
        let scene = Scene::with_policy(&policies(&["on = 'exception'"]));
        let jvm = start(&scene, 21, &[walker], &["-Djdk.tracePinnedThreads=short", "Printer"]);
        assert_eq!(jvm.finish().success().stdout, "ended\n");
        assert!(messages(&scene.records()).contains(&"in transition"), "{walker}");
    }
}

#[test]
fn the_api_does_not_wait_for_ever_for_a_thread_that_needs_the_callers_lock() {
    for walker in ["walker=native", "walker=jvmti"] {
        let scene = Scene::with_policy("# No policy.");
        let jvm = start(&scene, 21, &[walker], &["Closer"]);
        assert_eq!(jvm.finish().success().stdout, "ended\n");
    }
}

#[test]
fn a_set_of_threads_that_park_in_the_same_places_is_from_one_instant() {
    for jdk in [21, 25] {
        let scene = Scene::with_policy("# No policy.");
        let jvm = start(&scene, jdk, &[], &["-Xint", "Relay"]);
        assert_eq!(jvm.finish().success().stdout, "both 0\n", "JDK {jdk}");
    }
}

#[test]
fn reading_sets_does_not_stop_virtual_threads_that_interrupt_each_other() {
    let scene = Scene::with_policy("# No policy.");
    let run = start(&scene, 21, &[], &["Interrupts"]).finish().success();
    assert_eq!(run.stdout, "ended\n");
    run.one_notice("one instant");
}

#[test]
fn jvmti_is_not_asked_for_a_set_while_pinned_threads_are_traced() {
    let scene = Scene::with_policy("# No policy.");
    let jvm = start(&scene, 21, &[], &["-Djdk.tracePinnedThreads=short", "Relay"]);
    jvm.finish().success().one_notice("one instant");
}
