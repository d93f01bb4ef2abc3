//! Suspended callers in a Ktor server, whose pipelines have a continuation of their own.

use crate::launch::{compile, programs};
use stackglot_tests::{CAPTURES, Jdk, Launch, Live, Scene, Value, capture_policy, runtime};

fn start(scene: &Scene, jdk: u32, flags: &[&str], arguments: &[&str]) -> Live {
    let source = (
        "Server.kt".to_owned(),
        std::fs::read_to_string(programs().join("ktor/Server.kt")).unwrap(),
    );
    let libraries = format!("{}:{}", runtime("kotlin-2.0"), runtime("ktor"));
    let class_path = format!("{}:{libraries}", compile("2.0", &[source], &libraries).display());
    scene
        .run(Jdk::get(jdk).java())
        .args(flags)
        .args(["-cp", &class_path, "web.ServerKt"])
        .args(arguments)
        .start()
}

fn frames(record: &Value) -> impl Iterator<Item = &Value> + Clone {
    record["frames"].as_array().unwrap().iter()
}

/// The lines of the program's own suspended frames.
fn callers(record: &Value) -> Vec<String> {
    assert!(frames(record).all(|it| it["unresolved"] != true), "{record}");
    frames(record)
        .filter(|it| it["async"] == true && it["file"] == "Server.kt")
        .map(|it| it["line"].to_string())
        .collect()
}

#[test]
fn callers_are_those_that_kotlin_itself_finds_in_exceptions_wall_time_and_dumps() {
    let wall = "[[policy]]\nname = 'wall'\non = 'wall'\ninterval = '10ms'\nto = ['out']";
    let scene = Scene::with_policy(&capture_policy(&format!(
        "message_matches = ['no stock']\ndepth = 2000\n{wall}"
    )));
    let mut jvm =
        start(&scene, 21, &["-XX:TieredStopAtLevel=1"], &["fail", "early", "deep", "pause"]);
    let own = jvm.wait_for_stdout("callers");
    jvm.wait_for_stdout("paused");
    let is_paused = |record: &Value| {
        frames(record).any(|it| it["function"] == "web.pause")
            && frames(record).any(|it| it["function"] == "java.io.FileInputStream.read")
    };
    let dump = scene
        .stackglot()
        .args(["dump", &jvm.pid().to_string(), "--json"])
        .finish()
        .success()
        .stdout;
    let dumped =
        dump.lines().map(|line| serde_json::from_str(line).unwrap()).find(is_paused).unwrap();
    jvm.send("");
    assert_eq!(jvm.finish().success().notices(), [""; 0]);

    let records = scene.records();
    let [failed, early, deep] =
        &Vec::from_iter(records.iter().filter(|it| it["policy"] == "test"))[..]
    else {
        panic!()
    };
    assert_eq!(callers(failed), Vec::from_iter(own.split('\t').skip(1)));
    assert_eq!(callers(failed), ["72", "63"]);
    assert_eq!(callers(early), ["63"]);
    let cut = frames(deep).skip(1).position(|it| it["async"] != true).unwrap() + 1;
    assert!(cut > 1000 && deep["frames"][cut]["unresolved"] == true, "{}", deep["frames"][cut]);
    let waited =
        records.iter().filter(|it| is_paused(it)).max_by_key(|it| it["value"].as_u64()).unwrap();
    assert_eq!([callers(waited), callers(&dumped)], [["74", "63"]; 2]);
}

/// Each route's share of the work, and the percentage of Kotlin's samples that have an unresolved frame.
fn profile(jdk: u32, collector: &str, seconds: &str) -> ([f64; 3], f64) {
    let policy = "[[policy]]\nname = 'cpu'\non = 'cpu'\ninterval = '1ms'\nto = ['out']\n";
    let scene =
        Scene::with_policy(&format!("{policy}[sink.out]\nformat = 'jsonl'\npath = '{CAPTURES}'\n"));
    assert_eq!(
        start(&scene, jdk, &[collector, "-Xmx256m"], &["split", seconds])
            .finish()
            .success()
            .notices(),
        [""; 0]
    );
    let records = scene.records();
    let total = |is_counted: &dyn Fn(&Value) -> bool| {
        records
            .iter()
            .filter(|it| is_counted(it))
            .map(|it| it["value"].as_f64().unwrap())
            .sum::<f64>()
    };
    let has = |record: &Value, name: &str| frames(record).any(|it| it["function"] == name);
    let work = total(&|it| has(it, "web.spin"));
    let shares = ["web.sixty", "web.thirty", "web.ten"]
        .map(|route| 100.0 * total(&|it| has(it, "web.spin") && has(it, route)) / work);
    let unresolved = total(&|it| frames(it).any(|it| it["unresolved"] == true));
    (shares, 100.0 * unresolved / total(&|it| it["plugins"][0] == "kotlin"))
}

#[test]
fn a_profile_has_the_work_of_each_route() {
    let is_right = |(shares, unresolved): ([f64; 3], f64)| {
        unresolved < 2.0
            && shares.iter().zip([60.0, 30.0, 10.0]).all(|(it, truth)| (it - truth).abs() <= 3.0)
    };
    for (jdk, collector) in [(17, "-XX:+UseG1GC"), (25, "-XX:+UseZGC")] {
        // In a short run, start-up weighs too much.
        let found = Some(profile(jdk, collector, "5"))
            .filter(|it| is_right(*it))
            .unwrap_or_else(|| profile(jdk, collector, "20"));
        println!("{collector}: {found:.1?}");
        assert!(is_right(found), "{collector}: {found:.1?}");
    }
}
