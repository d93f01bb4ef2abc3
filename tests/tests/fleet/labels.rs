//! Trace ids and MDC keys, against what the libraries themselves say.

use crate::{class_path, every_trigger, text};
use stackglot_tests::{Jdk, Launch, Scene, Value, capture_policy, frames, json, runtime};
use std::collections::{BTreeMap, BTreeSet};

/// What `Traced` has printed: by thread, its trace, its span and that one's child.
fn ids(stdout: &str) -> BTreeMap<&str, [&str; 3]> {
    let lines = stdout.lines().map(|line| Vec::from_iter(line.split(' ')));
    lines.filter_map(|words| Some((words[0], words[1..].try_into().ok()?))).collect()
}

/// `None` where its frames do not tell whether a span is current.
fn expected<'a>(record: &Value, ids: &BTreeMap<&str, [&'a str; 3]>) -> Option<[&'a str; 2]> {
    let Some(&[trace, span, child]) = ids.get(text(&record["thread"]["name"])) else {
        return (record["thread"]["name"] == "main").then_some(["", ""]);
    };
    let has = |name| frames(record).iter().any(|it| it.contains(&format!(" Traced.{name} ")));
    let places = [("inChild", [trace, child]), ("inSpan", [trace, span]), ("outside", ["", ""])];
    places.into_iter().find_map(|(name, ids)| has(name).then_some(ids))
}

fn check_traced(jdk: u32, flags: &[&str], arguments: [&str; 2]) {
    let scene = Scene::with_policy(&every_trigger("'out'"));
    let mut java = scene.java_with_agent(&Jdk::get(jdk), &[]);
    if arguments[0] == "agent" {
        java.arg(format!("-javaagent:{}", runtime("opentelemetry")));
        java.args(["traces", "metrics", "logs"].map(|it| format!("-Dotel.{it}.exporter=none")));
    }
    let mut jvm = java.args(flags).args(["-cp", class_path(), "Traced"]).args(arguments).start();
    jvm.wait_for_stdout("ready");
    let dump =
        scene.stackglot().args(["dump", "--json", &jvm.pid().to_string()]).finish().success();
    let printed = scene.stackglot().args(["dump", &jvm.pid().to_string()]).finish().success();
    let run = jvm.finish().success();

    let (ids, mut records) = (ids(&run.stdout), scene.records());
    records.extend(dump.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let (mut seen, mut samples, mut lacking) = (BTreeSet::new(), 0, 0);
    for record in &records {
        let Some(expected) = expected(record, &ids) else { continue };
        let (found, trigger) =
            (["trace_id", "span_id"].map(|it| text(&record[it])), text(&record["trigger"]));
        let is_sample = ["cpu", "wall"].contains(&trigger);
        samples += usize::from(is_sample);
        // A sample waits only so long for a class to be learnt.
        if is_sample && found != expected && found == ["", ""] {
            lacking += 1;
            continue;
        }
        assert_eq!(found, expected, "{record}");
        let thread = text(&record["thread"]["name"]);
        let kind = if trigger == "dump" {
            thread
        } else {
            record["exception"]["fate"].as_str().unwrap_or(trigger)
        };
        seen.extend((found != ["", ""]).then_some(kind));
    }
    let all = "alloc cpu exception live lock mark reported running uncaught waiting wall";
    assert_eq!(Vec::from_iter(seen).join(" "), all);
    assert!(lacking * 20 < samples, "{lacking} of {samples} samples lack their ids");
    assert!(
        printed.stdout.contains(&format!("for the trace {}", ids["waiting"][0])),
        "{}",
        printed.stdout
    );
    assert_eq!(scene.status()["plugins"]["opentelemetry"]["calls"], 0);
}

#[test]
fn every_kind_of_record_has_the_span_of_the_sdk() {
    check_traced(17, &["-XX:+UseG1GC", "-Xcheck:jni"], ["sdk", "platform"]);
}

#[test]
fn every_kind_of_record_has_the_span_of_the_agent() {
    check_traced(25, &["-XX:+UseSerialGC", "-XX:+UseCompactObjectHeaders"], ["agent", "platform"]);
}

#[test]
fn a_virtual_thread_has_its_own_span() {
    check_traced(21, &["-XX:+UseParallelGC"], ["sdk", "virtual"]);
}

#[test]
fn spans_are_read_under_a_concurrent_collector() {
    check_traced(25, &["-XX:+UseZGC"], ["sdk", "virtual"]);
}

#[test]
fn ids_are_right_while_spans_change_and_objects_move() {
    for (jdk, collector) in [(17, "G1"), (17, "Z"), (21, "Shenandoah"), (25, "Serial"), (25, "Z")] {
        let keys = "class = 'java.lang.UnsupportedOperationException'\nwithin = 'ManySpans.serve'\ndepth = 1";
        let scene = Scene::with_policy(&capture_policy(keys));
        let mut java = scene.java_with_agent(&Jdk::get(jdk), &[]);
        java.arg(format!("-XX:+Use{collector}GC")).arg("-Xmx64m");
        java.args(["-cp", class_path(), "ManySpans"]).finish().success();
        let mut records = scene.records();
        records.retain(|it| it["repeat"] != true && frames(it)[0].contains("ManySpans.serve"));
        assert!(records.len() > 10_000, "{} under {collector}", records.len());
        for record in &records {
            let found = ["trace_id", "span_id"].map(|it| text(&record[it])).join(" ");
            assert_eq!(found, text(&record["exception"]["message"]), "{collector}: {record}");
        }
    }
}

#[test]
fn a_repeat_is_of_no_trace() {
    let scene = Scene::with_policy(&capture_policy(
        "class = 'java.lang.NumberFormatException'\nrate = '1/h'",
    ));
    let mut java = scene.java_with_agent(&Jdk::get(17), &[]);
    java.args(["-cp", class_path(), "Traced", "sdk", "platform"]).finish().success();
    let repeats: Vec<_> = scene.records().into_iter().filter(|it| it["repeat"] == true).collect();
    assert!(
        !repeats.is_empty() && repeats.iter().all(|it| it.get("trace_id").is_none()),
        "{repeats:?}"
    );
}

fn run_mdc(policy: &str, libraries: &str, flags: &[&str]) -> (Vec<Value>, Vec<String>) {
    let keys =
        format!("class = 'java.lang.UnsupportedOperationException'\nwithin = 'Mdc.main'\n{policy}");
    let scene = Scene::with_policy(&capture_policy(&keys));
    let class = if libraries.contains("log4j") {
        "org.apache.logging.log4j.ThreadContext"
    } else {
        "org.slf4j.MDC"
    };
    let mut java = scene.java_with_agent(&Jdk::get(17), &[]);
    java.args(flags).args([
        "-cp",
        &format!("{}:{}", class_path(), runtime(libraries)),
        "Mdc",
        class,
    ]);
    let run = java.finish().success();
    let mut records = scene.records();
    records.retain(|it| frames(it)[0].contains("Mdc.main"));
    assert_eq!(records.len(), 300);
    (records, run.notices())
}

#[test]
fn chosen_keys_of_each_loggers_context_are_labels() {
    let policy = "[labels]\nservice = 'shop'\n[plugin.mdc]\nconfig.keys = ['user.id', 'mandant-ü', 'Aa', 'password']";
    for (libraries, flag) in [
        ("logback", "-Xcheck:jni"),
        ("logback-1.2", "-XX:-CompactStrings"),
        ("log4j-2.26", "-Xcheck:jni"),
        ("log4j-2.26", "-Dlog4j2.isThreadContextMapInheritable=true"),
        ("log4j-2.26", "-Dlog4j2.garbagefreeThreadContextMap=true"),
        ("log4j-2.17", "-Dlog4j2.is.webapp=false"),
        ("log4j-2.17", "-Dlog4j2.is.webapp=true"),
    ] {
        let (records, notices) = run_mdc(policy, libraries, &[flag]);
        assert_eq!(notices, [""; 0]);
        for record in &records {
            let labels = &record["labels"];
            let found =
                ["user.id", "mandant-ü", "Aa"].map(|key| labels[key].as_str().unwrap_or("null"));
            assert_eq!(
                found.join(" "),
                text(&record["exception"]["message"]),
                "{libraries} {flag}"
            );
            assert!(labels["service"] == "shop" && labels.get("BB").is_none(), "{labels}");
        }
        let secrets =
            BTreeSet::from_iter(records.iter().filter_map(|it| it["labels"]["password"].as_str()));
        assert_eq!(secrets, ["<redacted>"].into());
    }
}

#[test]
fn no_key_is_read_unless_it_is_chosen_and_granted() {
    let (records, notices) = run_mdc("", "logback", &[]);
    assert!(notices.is_empty() && records.iter().all(|it| it["labels"] == json!({})));
    let (records, notices) =
        run_mdc("[plugin.mdc]\nallow = ['heap']\nconfig.keys = 'Aa'", "logback", &[]);
    assert!(records.iter().all(|it| it["labels"] == json!({})));
    assert!(
        matches!(&notices[..], [only] if only.contains("runs without `labels`")),
        "{notices:?}"
    );

    for (config, fault) in
        [("key = ['a']", "unknown key `key`"), ("keys = [1]", "a list of up to 16 names")]
    {
        let scene = Scene::with_policy(&capture_policy(&format!("[plugin.mdc]\nconfig.{config}")));
        let run = scene.run("true").finish().code(1);
        assert!(run.stderr.contains(fault), "{}", run.stderr);
    }
}

#[test]
fn a_report_names_the_slowest_context_and_where_it_waited() {
    let scene = Scene::new();
    let mut run = scene.stackglot();
    run.args(["run", "--on", "wall", "-o", "wall.jsonl", "--"]).arg(Jdk::get(17).java());
    run.args(["-cp", class_path(), "Slow"]).finish().success();
    let report = |flags: &[&str]| {
        scene.stackglot().args(["report", "wall.jsonl"]).args(flags).finish().success()
    };
    let row_after = |text: &str, title| {
        text.lines().skip_while(|it| !it.contains(title)).nth(1).unwrap().to_owned()
    };

    let slowest = row_after(&report(&[]).stdout, "trace or context");
    assert!(
        slowest.contains("  order 71  Slow.audit (Slow.java:27) -> java.lang.Thread.sleep"),
        "{slowest}"
    );
    assert!(report(&[]).stdout.contains("  order 30  Slow.stock ("), "{}", report(&[]).stdout);
    let one = report(&["--trace", "order 71"]).stdout;
    assert!(
        row_after(&one, "where your code waits").contains("Slow.audit")
            && !one.contains("order 70"),
        "{one}"
    );
    report(&["--trace", "order 710"]).one_notice("their traces and contexts: order ");
}
