//! pprof files, as Go's own tool reads them.

use crate::*;

fn pprof(scene: &Scene, flags: &[&str]) -> String {
    let mut go = scene.plain("go");
    // Go builds the tool when it is first used, and keeps it in the user's own cache.
    go.env_remove("XDG_CACHE_HOME").env("PPROF_TMPDIR", scene.root());
    let ended = go.args(["tool", "pprof"]).args(flags).arg("out.pb.gz").finish().success();
    assert_eq!(ended.stderr, "");
    ended.stdout.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn go_reads_the_totals_of_the_captures_with_their_names_lines_and_labels() {
    let (records, scene) = (shop(), scene_of(&shop()));
    report(&scene, &[CAPTURES, "-o", "out.pb.gz"]).success();
    for (sample_type, trigger, field, unit) in [
        ("samples", "cpu", "weight", ""),
        ("cpu", "cpu", "value", "ns"),
        ("wall_samples", "wall", "weight", ""),
        ("wall", "wall", "value", "ns"),
        ("alloc_objects", "alloc", "weight", ""),
        ("alloc_space", "alloc", "value", "B"),
        ("inuse_objects", "live", "weight", ""),
        ("inuse_space", "live", "value", "B"),
        ("contentions", "lock", "weight", ""),
        ("delay", "lock", "value", "ns"),
        ("exceptions", "exception", "weight", ""),
        ("marks", "mark", "weight", ""),
        ("jni_errors", "jni-error", "weight", ""),
    ] {
        let of_trigger = records.iter().filter(|record| record["trigger"] == trigger);
        let total: u64 = of_trigger.map(|record| record[field].as_u64().unwrap()).sum();
        let scale = if unit.is_empty() { "minimum" } else { unit };
        let top = pprof(&scene, &["-top", "-sample_index", sample_type, "-unit", scale]);
        assert!(top.contains(&format!(" of {total}{unit} total")), "{sample_type}: {top}");
    }

    let traces = pprof(&scene, &["-traces", "-lines"]);
    for expected in [
        "Type: cpu",
        "400ms block in charge app.ruby:3 checkout app.ruby:2 shop.Main.main app.java:1",
        &format!("200ms {} app.python:2", AWKWARD.1),
        "20ms [unknown]",
        "byte[] block in charge",
        "class: Errno::ENOENT",
        "state: WAITING",
    ] {
        assert!(traces.contains(expected), "no {expected:?} in {traces}");
    }
}

#[test]
fn a_window_without_a_trigger_does_not_hide_that_of_another() {
    let scene = scene_of(&shop());
    report(&scene, &[CAPTURES, "--trigger", "cpu", "-o", "quiet.pb.gz"]).success();
    report(&scene, &[CAPTURES, "--class", "shop.Cart", "-o", "out.pb.gz"]).success();
    for (sample_type, total) in [("contentions", 3), ("samples", 100)] {
        let top = pprof(&scene, &["-top", "-sample_index", sample_type, "quiet.pb.gz"]);
        assert!(top.contains(&format!(" of {total} total")), "{top}");
    }
}

#[test]
fn labels_choose_samples_and_a_file_that_go_has_merged_is_read() {
    let labelled = |pod: &str, weight| {
        let mut record = in_cart(7, "java a.Db.query", weight);
        record["labels"] = json!({"pod": pod, "class": "gold"});
        record
    };
    let scene = scene_of(&[labelled("a", 30), labelled("b", 12)]);
    report(&scene, &[CAPTURES, "-o", "out.pb.gz"]).success();
    let top = pprof(&scene, &["-top", "-tagfocus", "pod=b"]);
    assert!(top.contains("accounting for 120ms") && top.contains(" Cart#total"), "{top}");

    let mut go = scene.plain("go");
    go.env_remove("XDG_CACHE_HOME").args(["tool", "pprof", "-proto", "-output", "merged.pb.gz"]);
    go.args(["out.pb.gz"; 2]).finish().success();
    assert_eq!(
        report(&scene, &["merged.pb.gz"]).success().stdout,
        report(&scene, &[CAPTURES; 2]).success().stdout
    );
    report(&scene, &["merged.pb.gz", "-o", "merged.jsonl"]).success();
    let labels: Vec<_> =
        scene.records_in("merged.jsonl").iter().map(|it| it["labels"].clone()).collect();
    assert_eq!(
        labels,
        [json!({"pod": "a", "class": "gold"}), json!({"pod": "b", "class": "gold"})]
    );
}
