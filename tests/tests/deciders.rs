//! Deciders on real JVMs: the bundled ones, and the fixture plugin for the rest of the interface.

use stackglot_tests::*;

/// Runs the steps of `Events` under a policy that has this `decide`, followed by more tables.
fn run(jdk: u32, decide: &str, steps: &[&str]) -> (Scene, Finished) {
    let keys = format!("class = ['Events$Event']\nmessage = true\ndecide = {decide}");
    let scene = Scene::with_policy(&capture_policy(&keys));
    let fixture = scene.released_plugin();
    let mut command =
        scene.run_with(&["--plugin", fixture.to_str().unwrap()], Jdk::get(jdk).java());
    let finished = command.args(["-cp", &program("Events"), "Events"]).args(steps).finish();
    (scene, finished)
}

fn records(jdk: u32, decide: &str, steps: &[&str]) -> Vec<Value> {
    let (scene, finished) = run(jdk, decide, steps);
    finished.success();
    scene.records()
}

/// Without the records that only bring a count up to date.
fn captures(jdk: u32, decide: &str, steps: &[&str]) -> Vec<Value> {
    records(jdk, decide, steps).into_iter().filter(|record| record["repeat"] != true).collect()
}

fn tale(config: &str) -> String {
    format!("{{ plugin = 'tale', config = {{ {config} }} }}")
}

fn depths(records: &[Value]) -> Vec<usize> {
    records.iter().map(|record| frames(record).len()).collect()
}

fn weights(records: &[Value]) -> Vec<u64> {
    records.iter().map(|record| record["weight"].as_u64().unwrap()).collect()
}

fn with_message(records: &[Value], message: &str) -> Vec<Value> {
    records.iter().filter(|record| record["exception"]["message"] == message).cloned().collect()
}

#[test]
fn first_seen_is_full_at_first_then_rare_and_shallow_and_a_flood_hides_no_other_site() {
    for jdk in [17, 25] {
        let decide = "{ plugin = 'first-seen', config = { per_site = 2, interval = '1h' } }";
        let (scene, finished) = run(jdk, decide, &["often 4096", "seldom 5"]);
        assert_eq!(finished.success().notices(), [""; 0]);

        let often = with_message(&scene.records(), "often");
        assert_eq!(weights(&often), [1, 1, 14, 16, 32, 64, 128, 256, 512, 1024, 2048]);
        assert!(depths(&often[..2]).iter().all(|&depth| depth > 21), "{:?}", depths(&often));
        assert_eq!(depths(&often[2..]), [8; 9]);
        assert_eq!((&often[0]["truncated"], &often[2]["truncated"]), (&json!(false), &json!(true)));
        assert_eq!(weights(&with_message(&scene.records(), "seldom")), [1, 1, 3]);

        let status = scene.status();
        assert_eq!(status["policies"]["test"]["matched"], 4101);
        assert!(status["plugins"]["first-seen"]["calls"].as_u64().unwrap() < 60, "{status}");
    }
}

#[test]
fn first_seen_reports_a_site_again_after_a_quiet_period() {
    let decide = "{ plugin = 'first-seen', config = { per_site = 1, interval = '200ms' } }";
    let records = records(17, decide, &["often 5", "sleep 300", "often 1"]);
    assert_eq!(weights(&records).iter().sum::<u64>(), 6);
    assert_eq!(depths(&records).last(), Some(&8));
}

#[test]
fn first_seen_counts_a_site_across_threads() {
    let decide = "{ plugin = 'first-seen', config = { per_site = 5, interval = '1h' } }";
    let records = records(25, decide, &["threads 20000"]);
    let is_whole = |record: &&Value| frames(record).len() > 8 && record["repeat"] != true;
    assert_eq!(records.iter().filter(is_whole).count(), 5);
    assert!(records.len() < 25, "{:?}", weights(&records));
    assert_eq!(weights(&records).iter().sum::<u64>(), 60_000);
}

#[test]
fn budget_stays_within_its_rate_and_its_weights_count_each_site() {
    let decide = "{ plugin = 'budget', config = { per_second = 200 } }";
    // The last event comes after every lease has ended, and so brings the rest of the count.
    let (scene, finished) = run(25, decide, &["flood 3000", "sleep 1100", "left"]);
    let events: u64 = finished.success().stdout.trim().parse().unwrap();
    let records = scene.records();
    assert!((100..=801).contains(&records.len()), "{} records", records.len());
    assert_eq!(weights(&records).iter().sum::<u64>(), events + 1);

    let seldom: u64 = weights(&with_message(&records, "seldom")).iter().sum();
    let share = seldom as f64 / events as f64;
    assert!((0.249..0.251).contains(&share), "a quarter was counted as {share}");
    assert!(scene.status()["plugins"]["budget"]["calls"].as_u64().unwrap() < 3000);
}

#[test]
fn budget_captures_everything_while_there_is_less() {
    assert_eq!(weights(&records(17, "'budget'", &["often 2", "seldom 2"])), [1; 4]);
}

#[test]
fn a_lease_by_count_answers_for_just_that_many_events_of_its_own_site() {
    let decide = tale("numbered = true, lease_events = 2");
    let records = records(17, &decide, &["often 2", "seldom", "often 5"]);
    assert_eq!(depths(&records), [1, 1, 2, 1, 3, 3, 3, 4]);
}

#[test]
fn a_lease_by_time_holds_until_it_ends() {
    let long = tale("numbered = true, lease_millis = 3600000");
    assert_eq!(depths(&records(25, &long, &["often 2", "sleep 100", "often"])), [1, 1, 1]);
    let short = tale("numbered = true, lease_millis = 50");
    assert_eq!(depths(&records(25, &short, &["often", "sleep 100", "often"])), [1, 2]);
}

#[test]
fn a_decider_learns_how_many_events_its_leases_answered() {
    // It is asked at events 1, 4, 7 and 10, and its capture at 10 holds for two more.
    let records = records(17, &tale("every = 10, lease_events = 2"), &["often 12"]);
    assert_eq!(weights(&records), [10, 1, 1]);
}

#[test]
fn threads_share_counters() {
    // No one thread has enough events for a capture.
    assert_eq!(records(25, &tale("every = 1500"), &["threads 1000"]).len(), 2);
}

#[test]
fn a_peek_shows_the_top_frames_and_does_not_cut_the_capture() {
    let source = std::fs::read_to_string(programs().join("Events.java")).unwrap();
    let line = source.lines().position(|line| line.contains("void right()")).unwrap() + 1;
    let caller = format!("java Events.right Events.java:{line}");
    for jdk in [17, 25] {
        let records =
            captures(jdk, &tale(&format!("caller = '{caller}'")), &["left", "right", "left"]);
        assert_eq!((messages(&records), weights(&records)), (vec!["right"], vec![2]));
        assert_eq!((&frames(&records[0])[1], depths(&records)), (&caller, vec![3]));
    }
}

#[test]
fn a_decider_sees_the_class_and_the_thread() {
    let by_class = records(17, &tale("class = 'Events$Other'"), &["often", "seldom", "left"]);
    assert_eq!(messages(&by_class), ["seldom"]);
    let by_thread = captures(17, &tale("thread = 'worker-1'"), &["often", "threads 1"]);
    assert_eq!(
        Vec::from_iter(by_thread.iter().map(|record| &record["thread"]["name"])),
        ["worker-1"]
    );
}

#[test]
fn a_decider_sees_messages_only_with_the_grant() {
    let decide = tale("message = 'right'");
    let (scene, finished) = run(17, &decide, &["left", "right", "right"]);
    let notice = finished.success().one_notice("messages");
    assert!(notice.contains("[plugin.tale]") && notice.contains("allow = ["), "{notice}");
    assert!(scene.records().is_empty());

    let granted = format!("{decide}\n[plugin.tale]\nallow = ['messages']");
    assert_eq!(messages(&captures(17, &granted, &["left", "right", "left"])), ["right"]);
}

#[test]
fn a_policy_lays_its_config_over_the_table() {
    let table = "[plugin.first-seen]\nconfig = { per_site = 9, depth = 2 }";
    let decide = format!("{{ plugin = 'first-seen', config = {{ per_site = 0 }} }}\n{table}");
    assert_eq!(depths(&captures(17, &decide, &["often 16"])), [2]);
}

#[test]
fn a_rejected_config_stops_the_run_with_its_place_and_reason() {
    for (decide, line, reason) in [
        ("{ plugin = 'first-seen', config = { per_sight = 2 } }", 11, "unknown key `per_sight`"),
        (
            "{ plugin = 'budget', config = { per_second = 'ten' } }",
            11,
            "`per_second`: invalid type",
        ),
        ("'budget'\n[plugin.budget]\nconfig = { per_second = 0 }", 12, "must be from 1"),
        (&tale("every = 0"), 11, "`every` cannot be 0"),
    ] {
        let finished = run(17, decide, &["flood 1"]).1.code(1);
        assert_eq!(finished.stdout, "", "the command ran");
        let stderr = &finished.stderr;
        assert!(
            stderr.contains(&format!("{POLICY}:{line}:")) && stderr.contains(reason),
            "{stderr}"
        );
    }
}
