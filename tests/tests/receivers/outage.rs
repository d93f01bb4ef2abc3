//! Receivers that fail for a minute or more, under load.

use crate::collector::Collector;
use crate::status;
use stackglot_tests::receiver::{Answer, Receiver};
use stackglot_tests::{Jdk, Launch, Live, Scene, Signal, eventually, otlp, program};
use std::thread::sleep;
use std::time::Duration;

const POLICY: &str = "[[policy]]\nname = 'test'\non = 'exception'\nclass = 'Console$Load'\n";

fn start(scene: &Scene, load: &str) -> Live {
    let mut java = scene.java_with_agent(&Jdk::get(21), &[]);
    java.args(["-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch", "-cp", &program("Console"), "Console"]);
    let mut jvm = java.start();
    jvm.ask(load);
    jvm
}

fn resident_mib(jvm: &Live) -> u64 {
    let pages = std::fs::read_to_string(format!("/proc/{}/statm", jvm.pid())).unwrap();
    (pages.split(' ').nth(1).unwrap().parse::<u64>().unwrap() * rustix::param::page_size() as u64)
        >> 20
}

/// At exit: `matched`, `written` and `dropped`.
fn counts(scene: &Scene) -> [u64; 3] {
    let counts = &scene.status()["policies"]["test"];
    let [matched, written, skipped, dropped] =
        ["matched", "written", "skipped", "dropped"].map(|key| counts[key].as_u64().unwrap());
    assert_eq!(matched, written + skipped + dropped);
    [matched, written, dropped]
}

#[test]
fn nothing_is_lost_while_a_collector_is_away_for_a_minute() {
    let mut collector = Collector::new();
    let sink = format!("to = 'far'\n[sink.far]\nformat = 'otlp'\nendpoint = '{}'", collector.url());
    let scene = Scene::with_policy(&(POLICY.to_owned() + &sink));
    let mut jvm = start(&scene, "load 2 100 20");
    sleep(Duration::from_secs(12));
    // A collector that is killed loses what it has taken and not yet written.
    let mut thrown = jvm.ask("stop");
    let so_far = status(&scene, &jvm)["test"]["matched"].as_i64().unwrap();
    let total = |it: &Collector| {
        otlp::totals_of_samples(&otlp::samples(&it.received("profiles"))).values().sum::<i64>()
    };
    eventually("the profiles", || (total(&collector) == so_far).then_some(()));
    jvm.ask("load 2 100 20");
    collector.stop(Signal::KILL);

    let before = resident_mib(&jvm);
    sleep(Duration::from_secs(60));
    let after = resident_mib(&jvm);
    collector.start();
    jvm.wait_for_stderr("is sending again");
    thrown += &format!(" {}", jvm.ask("stop"));
    jvm.finish().success().one_notice("cannot send");
    collector.stop(Signal::TERM);

    let thrown: u64 =
        thrown.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse::<u64>().ok()).sum();
    assert_eq!(counts(&scene), [thrown, thrown, 0]);
    assert_eq!(
        [otlp::logs(&collector.received("logs")).len() as u64, total(&collector) as u64],
        [thrown; 2]
    );
    println!("{thrown} records; {before} MiB before the outage, and {after} MiB at its end");
    assert!(after < before + 12);
}

#[test]
fn memory_is_level_beside_receivers_that_take_nothing() {
    let answers = [
        Answer::status(429, "Retry-After: 5\r\n", b""),
        Answer::status(503, "", b""),
        Answer::Bytes(b"\xff garbage\r\n\r\n".to_vec()),
        Answer::Silence,
    ];
    let receivers = answers.map(|answer| Receiver::new(move |_| answer.clone()));
    let (mut names, mut sinks) = (Vec::new(), String::new());
    for (index, receiver) in receivers.iter().enumerate() {
        names.extend([format!("'otlp{index}'"), format!("'sentry{index}'")]);
        sinks += &format!("[sink.otlp{index}]\nformat = 'otlp'\nendpoint = '{}'\n", receiver.url);
        sinks +=
            &format!("[sink.sentry{index}]\nformat = 'sentry'\ndsn = '{}'\n", receiver.dsn("key"));
    }
    let scene = Scene::with_policy(&format!("{POLICY}to = [{}]\n{sinks}", names.join(", ")));
    let mut jvm = start(&scene, "load 1 4000 3");
    // By then every sink is full.
    eventually("the load", || {
        (status(&scene, &jvm)["test"]["matched"].as_u64() > Some(320_000)).then_some(())
    });
    let readings = [(); 3].map(|()| {
        sleep(Duration::from_secs(20));
        resident_mib(&jvm)
    });
    jvm.ask("stop");
    let run = jvm.finish().success();
    let [matched, written, _] = counts(&scene);
    println!("{matched} records; {readings:?} MiB\n{}", run.stderr);
    assert_eq!(
        (written, run.notices().iter().filter(|it| it.contains("the sink")).count()),
        (0, 8)
    );
    assert!(readings[2] <= readings[0] + 4);
}
