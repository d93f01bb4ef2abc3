use crate::{assert_near, functions, java, measured, policy, total};
use stackglot_tests::{Jdk, Launch, POLICY, Scene};

const KINDS: [(&str, &str); 2] = [("small", "Allocations$Point"), ("large", "byte[]")];

#[test]
fn totals_are_near_the_jvms_own_count() {
    for jdk in Jdk::all() {
        let wider = "[[policy]]\nname = 'wider'\non = 'alloc'\ninterval = '128KiB'\nto = ['out']";
        let scene =
            Scene::with_policy(&policy(&format!("on = 'alloc'\ninterval = '64KiB'\n{wider}")));
        let run =
            java(&scene, &jdk, &["-XX:+UseG1GC", "Allocations", "60000000"]).finish().success();
        let records = scene.records();
        for ((kind, bytes), (_, class)) in measured(&run.stdout).into_iter().zip(KINDS) {
            for policy in ["test", "wider"] {
                let own = records
                    .iter()
                    .filter(|record| record["policy"] == policy && record["class"] == class);
                let own = own.filter(|record| {
                    functions(record) == [&format!("Allocations.{kind}"), "Allocations.main"]
                });
                assert_near(
                    &format!("{kind} in {policy} on {jdk}"),
                    total(own, "value"),
                    bytes,
                    5.0,
                );
            }
        }
        assert_eq!(records[0]["unit"], "bytes");
    }
}

#[test]
fn an_interval_of_zero_gives_every_allocation_of_the_class() {
    for jdk in Jdk::all() {
        let scene = Scene::with_policy(&policy(
            "on = 'alloc'\ninterval = 0\nclass = 'Allocations$Shape'\nwithin = '*.small'",
        ));
        let run = java(&scene, &jdk, &["Allocations", "20000"]).finish().success();
        let records = scene.records();
        assert_eq!((records.len(), total(&records, "weight")), (20_000, 20_000.0), "{jdk}");
        assert_near("bytes", total(&records, "value"), measured(&run.stdout)[0].1, 0.1);
    }
}

#[test]
fn what_a_rate_turns_down_is_in_the_next_records_value() {
    let scene =
        Scene::with_policy(&policy("on = 'alloc'\ninterval = 0\nclass = '*Point'\nrate = '1/5ms'"));
    java(&scene, &Jdk::get(21), &["Allocations", "500000"]).finish().success();
    let records = scene.records();
    assert!(records.iter().any(|record| record["weight"].as_u64() > Some(1)));
    assert_eq!(total(&records, "value"), total(&records, "weight") * 32.0);
}

#[test]
fn a_thread_that_started_while_sampling_was_off_is_sampled() {
    let (on, off) = (policy("on = 'alloc'\nwithin = '*.allocate'"), policy("on = 'mark'"));
    let scene = Scene::with_policy(&on);
    let mut jvm = java(&scene, &Jdk::get(21), &["Latecomer"]).start();
    jvm.wait_for_stdout("ready");
    scene.write(POLICY, off);
    jvm.wait_for_stderr("reloaded");
    assert_eq!(jvm.ask(""), "started");
    scene.write(POLICY, on);
    jvm.wait_for_stderr("reloaded");
    jvm.finish().success();
    assert_near("bytes", total(&scene.records(), "value"), 100_000.0 * 1016.0, 35.0);
}

#[test]
fn threads_that_allocate_little_are_not_charged_for_their_unused_buffers() {
    for (jdk, flag) in [(17, "-XX:+UseSerialGC"), (21, "-XX:+UseG1GC"), (25, "-XX:+UseG1GC")] {
        let scene = Scene::with_policy(&policy("on = 'alloc'"));
        let run = java(&scene, &Jdk::get(jdk), &[flag, "-Xmn64m", "Quiet"]).finish().success();
        let (records, truth) = (scene.records(), measured(&run.stdout));
        let of = |class: &str| total(records.iter().filter(|it| it["class"] == class), "value");
        // A few samples may fall on them by chance.
        assert!(of("long[]") < truth[0].1 + 6.0 * 512.0 * 1024.0, "{jdk}: {}", of("long[]"));
        assert_near("garbage", of("byte[]"), truth[1].1, 10.0);
    }
}
