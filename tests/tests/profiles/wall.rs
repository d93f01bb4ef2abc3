use crate::{assert_near, functions, java, policy, total};
use stackglot_tests::{Jdk, Launch, Scene};
use std::time::Duration;

#[test]
fn each_thread_has_its_state_and_all_of_its_time() {
    for jdk in [17, 25].map(Jdk::get) {
        let scene = Scene::with_policy(&policy("on = 'wall'\ninterval = '10ms'"));
        let mut jvm = java(&scene, &jdk, &["States", "0"]).start();
        jvm.wait_for_stdout("ready");
        std::thread::sleep(Duration::from_secs(3));
        let elapsed: f64 = jvm.finish().success().stdout.lines().last().unwrap().parse().unwrap();
        let records = scene.records();
        for (name, state) in [
            ("run", "RUNNABLE"),
            ("block", "BLOCKED"),
            ("park", "WAITING"),
            ("nap", "TIMED_WAITING"),
        ] {
            let own = || records.iter().filter(|record| record["thread"]["name"] == name);
            assert_near(name, total(own(), "value"), elapsed, 15.0);
            let usual = own().filter(|record| {
                record["thread"]["state"] == state
                    && functions(record).contains(&&*format!("States.{name}"))
            });
            assert_near(state, total(usual, "value"), elapsed, 25.0);
        }
    }
}

#[test]
fn a_crowd_costs_few_records_and_keeps_its_share() {
    let scene = Scene::with_policy(&policy("on = 'wall'\ninterval = '10ms'\nthread = 'crowd'"));
    let mut jvm = java(&scene, &Jdk::get(21), &["States", "2000"]).start();
    jvm.wait_for_stdout("ready");
    std::thread::sleep(Duration::from_secs(4));
    let elapsed: f64 = jvm.finish().success().stdout.lines().last().unwrap().parse().unwrap();
    let records = scene.records();
    assert!(total(&records, "value") > 0.8 * 2000.0 * elapsed);
    assert!(total(&records, "weight") > 20.0 * records.len() as f64);
}
