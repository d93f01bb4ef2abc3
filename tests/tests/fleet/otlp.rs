//! What an `otlp` sink sends.

use crate::{class_path, console, counts, every_trigger, sending, text};
use stackglot_tests::receiver::Receiver;
use stackglot_tests::{Jdk, Launch, Scene, Value, eventually, json, otlp, programs, runtime};

#[test]
fn profiles_have_the_stacks_spans_and_totals_of_the_records() {
    let receiver = Receiver::taking();
    let sink = format!("[sink.far]\nformat = 'otlp'\nendpoint = '{}'\nflush = '1s'", receiver.url);
    let scene = Scene::with_policy(&(every_trigger("'out', 'far'") + &sink));
    let mut java = scene.java_with_agent(&Jdk::get(21), &[]);
    java.args(["-cp", class_path(), "Traced", "sdk", "platform"]).finish().success();

    let (requests, records) = (receiver.taken("/v1development/profiles"), scene.records());
    let (samples, written) = (otlp::samples(&requests), otlp::totals_of_records(&records));
    assert!(requests.len() > 1 && written.len() > 50);
    otlp::assert_same(&otlp::totals_of_samples(&samples), &written);
    let sum = |all: &mut dyn Iterator<Item = &Value>| {
        all.map(|it| it["value"].as_i64().unwrap()).sum::<i64>()
    };
    let last = otlp::samples(&requests[requests.len() - 1..]);
    let live = sum(&mut records.iter().filter(|it| it["trigger"] == "live"));
    assert_eq!(
        (sum(&mut last.iter().filter(|it| it["type"] == "inuse_space")), live > 0),
        (live, true)
    );

    let logs = otlp::logs(&receiver.taken("/v1/logs"));
    let events =
        records.iter().filter(|it| ["exception", "error", "mark"].contains(&text(&it["trigger"])));
    let sent = logs.iter().map(|it| {
        let own = &it["attributes"];
        [
            &own["stackglot.trigger"],
            &own["exception.type"],
            &own["exception.message"],
            &it["trace_id"],
            &it["span_id"],
        ]
    });
    let written = events.map(|it| {
        [
            &it["trigger"],
            &it["exception"]["class"],
            &it["exception"]["message"],
            &it["trace_id"],
            &it["span_id"],
        ]
    });
    assert_eq!(
        Vec::from_iter(sent.map(|it| it.map(text))),
        Vec::from_iter(written.map(|it| it.map(text)))
    );
}

/// The stack that is logged for a script's error, and all that the script has printed.
fn logged_and_printed(runtime_name: &str, arguments: &[&str], script: &str) -> (String, String) {
    let receiver = Receiver::taking();
    let scene = Scene::with_policy(&format!(
        "[[policy]]\nname = 'test'\non = 'error'\nclass = ['Declined', 'ValueError']\nwithin = '{script}'\n\
         frames = 'guest'\nto = 'far'\n[sink.far]\nformat = 'otlp'\nendpoint = '{}'\nsignals = 'logs'",
        receiver.url
    ));
    scene.write(script, std::fs::read(programs().join("fleet").join(script)).unwrap());
    let mut java = scene.java_with_agent(&Jdk::get(21), &[]);
    let run =
        java.args(["-cp", &runtime(runtime_name)]).args(arguments).arg(script).finish().success();
    assert!(receiver.requests().iter().all(|it| it.path == "/v1/logs"));
    let logs = otlp::logs(&receiver.taken("/v1/logs"));
    (
        text(&logs.last().unwrap()["attributes"]["exception.stacktrace"]).to_owned(),
        run.stdout + &run.stderr,
    )
}

#[test]
fn a_logged_stack_is_as_its_language_prints_it() {
    let (logged, printed) = logged_and_printed("jruby-10.0", &["org.jruby.Main"], "till.rb");
    let lines = Vec::from_iter(logged.lines());
    assert_eq!(
        lines[0], "till.rb:8:in 'Till#charge': no funds for 0 and 7 (Declined)",
        "{printed}"
    );
    assert_eq!(lines[1], "\tfrom till.rb:12:in 'Till#checkout'", "{printed}");
    let cause = "0 euros (ArgumentError)\n\tfrom till.rb:6:in 'Till#charge'";
    assert!(logged.ends_with(cause), "{logged}");

    let (logged, printed) =
        logged_and_printed("jython-2.7.4", &["org.python.util.jython"], "till.py");
    // Python also prints each line's source.
    let printed =
        Vec::from_iter(printed.lines().filter(|line| !line.starts_with("    "))).join("\n");
    assert!(logged.lines().count() == 5 && printed.contains(&logged), "{logged}\n{printed}");
}

#[test]
fn the_standard_variables_say_where_it_sends_and_who_it_is() {
    let (receiver, of_logs) = (Receiver::taking(), Receiver::taking());
    let scene = sending("format = 'otlp'\n[labels]\nzone = 'mine'\n'k8s.pod.name' = 'shop-1'", "");
    let mut java = console(&scene, &[]);
    java.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("{}/base/", receiver.url));
    java.env("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", format!("{}/own", of_logs.url));
    java.env("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20YQ==, x-tenant = 7");
    java.env("OTEL_RESOURCE_ATTRIBUTES", "zone=theirs,service.name=old,team=a%2Cb");
    java.env("OTEL_SERVICE_NAME", "shop")
        .arg("throw java.io.IOException closed")
        .finish()
        .success();

    let ([profiles], [logs]) = (&receiver.requests()[..], &of_logs.requests()[..]) else {
        panic!()
    };
    assert_eq!([&profiles.path, &logs.path], ["/base/v1development/profiles", "/own"]);
    assert_eq!(
        [&logs.headers["authorization"], &profiles.headers["x-tenant"]],
        ["Basic YQ==", "7"]
    );
    let log = &otlp::logs(&of_logs.taken("own"))[0];
    let found = ["service.name", "zone", "team", "k8s.pod.name"].map(|key| &log["resource"][key]);
    assert_eq!(json!(found), json!(["shop", "mine", "a,b", "shop-1"]));
    assert_eq!(otlp::samples(&receiver.taken("profiles"))[0]["resource"], log["resource"]);
    assert!(log["attributes"].get("zone").is_none(), "{log}");
    let stack = text(&log["attributes"]["exception.stacktrace"]);
    assert!(
        stack.starts_with("java.io.IOException: closed\n\tat ")
            && stack.contains("\n\tat Console.main(Console.java:")
    );
}

#[test]
fn requests_fit_the_receivers_limits() {
    let receiver = Receiver::taking();
    let scene = sending(&format!("format = 'otlp'\nendpoint = '{}'", receiver.url), "");
    let depths = (0..1100).map(|depth| format!("repeat 1 {depth}"));
    console(&scene, &[]).args(depths).finish().success();
    assert_eq!(counts(&scene), [1100, 0]);
    assert!(receiver.requests().iter().all(|it| it.body.len() < 4 << 20));

    let samples = otlp::samples(&receiver.taken("profiles"));
    assert_eq!(samples.iter().map(|it| it["value"].as_i64().unwrap()).sum::<i64>(), 1100);
    assert_eq!(samples.iter().map(|it| it["frames"].as_array().unwrap().len()).max(), Some(1000));
    let logs = otlp::logs(&receiver.taken("logs"));
    assert!(logs.len() == 1100 && logs.iter().all(|it| it.to_string().len() < 64 << 10));
}

#[test]
fn a_reload_changes_a_header_or_an_endpoint_and_loses_nothing() {
    let (first, second) = (Receiver::taking(), Receiver::taking());
    let keys = |url: &str, token| {
        format!("format = 'otlp'\nendpoint = '{url}'\nheaders.token = '{token}'")
    };
    let scene = sending(&keys(&first.url, "old"), "");
    let mut jvm = console(&scene, &[]).start();
    for (url, token) in [(&first.url, "new"), (&second.url, "new")] {
        let before = otlp::logs(&first.taken("logs")).len();
        jvm.ask("repeat 5 1");
        eventually("the logs", || {
            (otlp::logs(&first.taken("logs")).len() == before + 5).then_some(())
        });
        scene.write(
            "policy.toml",
            std::fs::read(sending(&keys(url, token), "").path("policy.toml")).unwrap(),
        );
        jvm.wait_for_stderr("reloaded");
    }
    jvm.ask("repeat 5 1");
    jvm.finish().success();
    assert_eq!(counts(&scene), [15, 0]);
    let total = |of: &Receiver| {
        otlp::totals_of_samples(&otlp::samples(&of.taken("profiles"))).values().sum::<i64>()
    };
    assert_eq!([total(&first), total(&second)], [10, 5]);
    let tokens = first
        .requests()
        .into_iter()
        .filter(|it| it.path == "/v1/logs")
        .map(|it| it.headers["token"].clone());
    assert_eq!(Vec::from_iter(tokens), ["old", "new"]);
}
