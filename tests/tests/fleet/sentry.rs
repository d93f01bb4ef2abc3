//! What a `sentry` sink sends.

use crate::{class_path, text};
use stackglot_tests::receiver::Receiver;
use stackglot_tests::{Jdk, Launch, Scene, Value, json, programs, runtime};
use std::collections::BTreeSet;

fn scene(receiver: &Receiver, keys: &str) -> Scene {
    Scene::with_policy(&format!(
        "[[policy]]\nname = 'test'\non = 'error'\nto = ['far', 'out']\n{keys}\n[sink.out]\npath = 'captures.jsonl'\n\
         [sink.far]\nformat = 'sentry'\ndsn = '{}'",
        receiver.dsn("abc123")
    ))
}

fn events(receiver: &Receiver) -> Vec<Value> {
    let event = |body: Vec<u8>| {
        let lines = Vec::from_iter(str::from_utf8(&body).unwrap().lines());
        let [head, item, event] =
            [0, 1, 2].map(|at| serde_json::from_str::<Value>(lines[at]).unwrap());
        assert_eq!((lines.len(), &item), (3, &json!({"type": "event", "length": lines[2].len()})));
        assert_eq!(head["event_id"], event["event_id"]);
        event
    };
    receiver.taken("/api/7/envelope/").into_iter().map(event).collect()
}

#[test]
fn a_ruby_error_has_its_frames_cause_and_variables_and_one_fingerprint_in_two_releases() {
    let (receiver, source) =
        (Receiver::taking(), std::fs::read_to_string(programs().join("fleet/till.rb")).unwrap());
    let scene = scene(&receiver, "class = 'Declined'\nlocals = true");
    for (release, jdk, above) in [("1", 17, ""), ("2", 25, "\n\n\n")] {
        let script = scene.write(format!("releases/{release}/till.rb"), above.to_owned() + &source);
        let mut java = scene.java_with_agent(&Jdk::get(jdk), &[]);
        java.env("SENTRY_RELEASE", release).args([
            "-cp",
            &runtime("jruby-9.4"),
            "org.jruby.Main",
            "-X-C",
        ]);
        java.arg(script).finish().success();
    }
    assert!(receiver.requests()[0].headers["x-sentry-auth"].ends_with("sentry_key=abc123"));
    let [old, new] = &events(&receiver)[..] else { panic!("{:?}", events(&receiver)) };
    assert_eq!(
        old["fingerprint"],
        json!(["Declined", "ArgumentError", "charge in till.rb", "charge in till.rb"])
    );
    assert_eq!((&new["fingerprint"], &new["release"]), (&old["fingerprint"], &json!("2")));

    let [cause, error] = &old["exception"]["values"].as_array().unwrap()[..] else {
        panic!("{old}")
    };
    assert_eq!(
        json!([cause["type"], error["type"], error["value"]]),
        json!(["ArgumentError", "Declined", "no funds for 0 and 7"])
    );
    let of_cause = cause["stacktrace"]["frames"].as_array().unwrap().iter();
    let of_cause = Vec::from_iter(of_cause.map(|it| json!([it["function"], it["lineno"]])));
    assert_eq!(json!(of_cause), json!([["charge", 6]]));
    let top = error["stacktrace"]["frames"].as_array().unwrap().last().unwrap();
    let found = ["platform", "function", "lineno", "in_app"].map(|key| &top[key]);
    assert_eq!(json!(found), json!(["ruby", "charge", 8, true]));
    assert_eq!(top["vars"], json!({"amount": "0", "password": "[redacted]"}));
}

#[test]
fn an_error_has_its_trace_and_its_fate_and_each_bug_its_own_fingerprint() {
    let receiver = Receiver::taking();
    let scene = scene(&receiver, "");
    let mut java = scene.java_with_agent(&Jdk::get(17), &[]);
    java.args(["-cp", class_path(), "Traced", "sdk", "platform"]).finish().success();
    let (events, records) = (events(&receiver), scene.records());
    assert_eq!(events.len(), records.len());
    for (event, record) in events.iter().zip(&records) {
        let trace = &event["contexts"]["trace"];
        assert_eq!(
            [&trace["trace_id"], &trace["span_id"]],
            [&record["trace_id"], &record["span_id"]]
        );
        let is_handled = &event["exception"]["values"][0]["mechanism"]["handled"];
        assert_eq!(*is_handled, record["exception"]["fate"] == "reported");
    }
    let prints = BTreeSet::from_iter(events.iter().map(|it| it["fingerprint"].to_string()));
    let expected = [
        json!(["java.lang.IllegalStateException", "Traced.lambda$request$ in Traced.java"]),
        json!([
            "java.lang.NumberFormatException",
            "java.lang.Integer.parseInt in Integer.java",
            "Traced.work in Traced.java"
        ]),
    ];
    assert_eq!(Vec::from_iter(prints), expected.map(|it| it.to_string()));
    assert!(events.iter().any(|it| text(&it["contexts"]["trace"]["trace_id"]).len() == 32));
}

#[test]
fn two_bugs_that_one_place_wraps_have_their_own_frames_sites_and_fingerprints() {
    let receiver = Receiver::taking();
    let scene = scene(&receiver, "rate = '1/h'");
    let mut java = scene.java_with_agent(&Jdk::get(17), &[]);
    let printed = java.args(["-cp", class_path(), "Wrapped"]).finish().success().stdout;
    let [tax, ship] = &events(&receiver)[..] else { panic!("{:?}", events(&receiver)) };
    assert_ne!(tax["fingerprint"], ship["fingerprint"]);
    assert_eq!(scene.records().len(), 2);
    for (record, trace) in scene.records().iter().zip(printed.split("Caused by").skip(1)) {
        let line =
            |it: &Value| format!("{}({}:{})", text(&it["function"]), text(&it["file"]), it["line"]);
        let ours = record["cause_frames"][0].as_array().unwrap().iter().map(line);
        let javas = trace.lines().skip(1).map_while(|it| it.strip_prefix("\tat "));
        assert_eq!(
            Vec::from_iter(ours),
            Vec::from_iter(javas.map(|it| it.trim_start_matches("java.base/")))
        );
    }
}

#[test]
fn a_failure_whose_cause_is_logged_first_is_one_error_unless_it_was_wrapped_later() {
    let receiver = Receiver::taking();
    let scene = scene(&receiver, "");
    let mut java = scene.java_with_agent(&Jdk::get(17), &[]);
    java.args(["-cp", class_path(), "Wrapped", "cause-first"]).finish().success();
    let messages =
        Vec::from_iter(scene.records().iter().map(|it| it["exception"]["message"].clone()));
    assert_eq!(
        json!(messages),
        json!(["For input string: \"ship\"", "For input string: \"tax\"", "later"])
    );
}
