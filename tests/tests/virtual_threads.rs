//! Captures and dumps of virtual threads.

use stackglot_tests::{Jdk, Launch, Scene, Value, capture_policy, frames, program_with};

const ROUNDS: usize = 300;
const CROWD: usize = 2000;

fn classes() -> String {
    program_with("virtual", &Jdk::get(21), &[])
}

/// Checks each record against its message, and that the native walker has served nearly all.
fn captures_after_a_park(jdk: &Jdk, depth: usize, flags: &[&str]) {
    let keys = format!("class = 'Parking$Probe'\ndepth = {depth}");
    let scene = Scene::with_policy(&capture_policy(&keys));
    let mut java = scene.run(jdk.java());
    java.args(flags).args(["-cp", &classes(), "Parking", &ROUNDS.to_string()]).finish().success();
    let records = scene.records();
    assert_eq!(records.len(), ROUNDS);
    for record in records {
        let mut own = record["exception"]["message"].as_str().unwrap().split('\t');
        assert_eq!(record["thread"]["virtual"], true);
        assert_eq!(record["thread"]["carrier"].as_str(), own.next(), "{jdk}");
        let own: Vec<_> = own.collect();
        assert_eq!(frames(&record), own[..depth.min(own.len())], "{jdk}");
        assert_eq!(record["truncated"], own.len() > depth);
    }
    let walks = &scene.status()["walks"];
    assert!(walks["native"].as_u64().unwrap() > ROUNDS as u64 * 9 / 10, "{jdk}: {walks}");
}

#[test]
fn a_capture_after_a_park_has_the_whole_stack_and_the_carrier() {
    captures_after_a_park(&Jdk::get(21), 1024, &[]);
    captures_after_a_park(&Jdk::get(25), 1024, &["-Xbatch", "-XX:CompileThresholdScaling=0.2"]);
    captures_after_a_park(&Jdk::get(25), 1024, &["-XX:+UseZGC", "-Xmx256m"]);
}

#[test]
fn the_top_of_such_a_stack_is_served_alone() {
    captures_after_a_park(&Jdk::get(25), 4, &[]);
}

#[test]
fn a_dump_lists_mounted_and_unmounted_threads() {
    for jdk in [21, 25].map(Jdk::get) {
        let scene = Scene::new();
        let mut java = scene.plain(jdk.java());
        let mut jvm = java.args(["-cp", &classes(), "Crowd", &CROWD.to_string()]).start();
        let own_trace = jvm.wait_for_stdout("Crowd.queue");
        let dump = |flags: &[&str]| {
            scene.stackglot().args(["dump", &jvm.pid().to_string()]).args(flags).finish().success()
        };
        scene.write("dump.jsonl", dump(&["--json"]).stdout);
        let records = scene.records_in("dump.jsonl");
        let named = |name: &str| {
            let is_it = |record: &&Value| record["thread"]["name"] == name;
            records.iter().find(is_it).unwrap_or_else(|| panic!("{jdk} has no thread {name}"))
        };

        let light = records.iter().filter(|record| record["thread"]["virtual"] == true);
        assert_eq!(light.count(), CROWD + 1, "{jdk}");
        let parked = named("parked-0");
        assert_eq!(frames(parked).join("\t"), own_trace, "{jdk}");
        assert_eq!(parked["thread"]["state"], "WAITING");
        assert_eq!(parked["thread"].get("carrier"), None);
        assert_eq!(parked["frames"][0]["locks"][0]["state"], "parked");

        let mounted = named("mounted");
        let is_its_own = |frame: &&Value| frame["function"] == "Crowd.occupy";
        let frame = mounted["frames"].as_array().unwrap().iter().find(is_its_own).unwrap();
        match jdk.version {
            21 => assert!(dump(&[]).one_notice("monitors").contains("virtual")),
            _ => assert_eq!(frame["locks"][0]["class"], "Crowd$Ticket"),
        }
        assert_eq!(mounted["thread"]["state"], "RUNNABLE");
        let carrier = frames(named(mounted["thread"]["carrier"].as_str().unwrap()));
        assert!(carrier.iter().any(|frame| frame.contains("ForkJoinWorkerThread.run")));
        assert!(!carrier.iter().any(|frame| frame.contains("Crowd")), "{jdk}: {carrier:?}");

        let text = dump(&[]).stdout;
        let groups = text.matches(&format!("\n{} virtual threads, WAITING", CROWD / 2)).count();
        assert!(groups == 2 && text.lines().count() < 200, "{text}");
        jvm.finish().success();
    }
}

#[test]
fn a_deadlock_of_unmounted_threads_is_found() {
    finds_the_deadlock("virtual");
}

#[test]
fn so_is_one_of_an_unmounted_thread_and_a_platform_thread() {
    finds_the_deadlock("platform");
}

fn finds_the_deadlock(kind: &str) {
    let scene = Scene::new();
    let mut java = scene.plain(Jdk::get(25).java());
    let mut jvm = java.args(["-cp", &classes(), "Standoff", kind]).start();
    jvm.wait_for_stdout("ready");
    let text = scene.stackglot().args(["dump", &jvm.pid().to_string()]).finish().success().stdout;
    let cycle: Vec<_> = text.split("\n\n").nth(1).unwrap().lines().collect();
    let ["Deadlock:", left, right] = cycle[..] else { panic!("{text}") };
    let (left, right) = if left.contains("ReentrantLock") { (left, right) } else { (right, left) };
    assert!(left.contains("ReentrantLock") && left.contains("held by \"right\""), "{text}");
    assert!(right.contains("Standoff$Door") && right.contains("held by \"left\""), "{text}");
    jvm.finish().success();
}

#[test]
fn wall_time_counts_threads_that_are_not_mounted() {
    // Beside a crowd, too few samples are of the ten to judge them.
    for (jdk, count, kinds) in [(21, "10", 2), (25, "10", 2), (25, "5000", 1)] {
        let policy = capture_policy("interval = '10ms'\nwithin = 'Sleepers.sleep'");
        let scene = Scene::with_policy(&policy.replace("'exception'", "'wall'"));
        let run = scene
            .run(Jdk::get(jdk).java())
            .args(["-cp", &classes(), "Sleepers", count])
            .finish()
            .success();
        let (records, names) = (scene.records(), ["Sleepers.pooled", "Sleepers.loose"]);
        for (name, truth) in names.into_iter().zip(run.stdout.split_whitespace()).take(kinds) {
            let its =
                records.iter().filter(|it| frames(it).iter().any(|frame| frame.contains(name)));
            let share = its.map(|it| it["value"].as_f64().unwrap()).sum::<f64>()
                / truth.parse::<f64>().unwrap();
            assert!((0.8..1.2).contains(&share), "JDK {jdk}, {count}: {share} of {name}");
        }
    }
}
