//! Receivers that are down, busy or hostile.

use crate::{console, counts, sending};
use stackglot_tests::receiver::{Answer, Receiver, free_port};
use stackglot_tests::{Launch, eventually, otlp};
use std::time::Duration;

fn otlp_at(url: &str) -> String {
    format!("format = 'otlp'\nendpoint = '{url}'\nflush = '200ms'")
}

fn sentry_at(receiver: &Receiver) -> String {
    format!("format = 'sentry'\ndsn = '{}'", receiver.dsn("abc123"))
}

/// It gives these first, and then takes everything.
fn starting_with(answers: Vec<Answer>) -> Receiver {
    let mut answers = answers.into_iter();
    Receiver::new(move |_| answers.next().unwrap_or_else(Answer::ok))
}

#[test]
fn a_bad_receiver_costs_one_message_and_its_own_records_and_nothing_else() {
    let head = |status: &str| {
        format!("HTTP/1.1 {status}\r\nContent-Length: 99999999999\r\n\r\n").into_bytes()
    };
    let cases = [
        (Answer::status(429, "", b""), "429"),
        (Answer::status(503, "Retry-After: 86400\r\n", b""), "503"),
        (Answer::status(500, "", b""), "500"),
        (Answer::status(200, "", b"<html>Welcome</html>"), "its answer is not"),
        (Answer::Bytes(b"\0\0\x06\x04\0\xff garbage\r\n\r\n".to_vec()), "not HTTP"),
        (Answer::Endless(b"HTTP/1.1 200 OK\r\nX: ".to_vec()), "not HTTP"),
        (Answer::Endless(head("200 OK")), "its answer is not"),
        (Answer::Silence, "in time"),
    ];
    std::thread::scope(|scope| {
        for ((answer, cause), is_sentry) in cases.iter().flat_map(|it| [(it, false), (it, true)]) {
            scope.spawn(move || {
                let answer = answer.clone();
                let receiver = Receiver::new(move |_| answer.clone());
                let scene = sending(
                    &if is_sentry { sentry_at(&receiver) } else { otlp_at(&receiver.url) },
                    "'out'",
                );
                let mut jvm = console(&scene, &[]).start();
                for round in 1..=3 {
                    jvm.ask("repeat 10 3");
                    eventually("the other sink", || {
                        (scene.records().len() == round * 10).then_some(())
                    });
                }
                let said = jvm.finish().success().one_notice("the sink `far`");
                assert!(said.contains(cause) || said.contains("not answered"), "{said}");
                assert_eq!(counts(&scene), [0, 30], "{said}");
            });
        }
    });
}

#[test]
fn nothing_is_lost_to_a_collector_that_asks_for_a_wait_and_then_recovers() {
    let answers = [(429, "Retry-After: 2\r\n"), (503, ""), (502, "")];
    let receiver =
        starting_with(answers.map(|(code, header)| Answer::status(code, header, b"")).into());
    let scene = sending(&(otlp_at(&receiver.url) + "\nsignals = ['logs']"), "");
    let mut jvm = console(&scene, &[]).start();
    jvm.ask("repeat 20 3");
    eventually("the logs", || (otlp::logs(&receiver.taken("logs")).len() == 20).then_some(()));
    jvm.finish().success().one_notice("it answers 429 Too Many Requests; it tries again");
    let requests = receiver.requests();
    assert!(requests[1].time - requests[0].time >= Duration::from_secs(2));
    assert!(requests[..4].iter().all(|it| it.body == requests[0].body));
    assert_eq!(counts(&scene), [20, 0]);
}

#[test]
fn what_a_collector_rejects_is_counted_and_not_sent_again() {
    // A partial success of 3 records, with the message "old".
    let receiver = starting_with(vec![Answer::status(200, "", b"\x0a\x07\x08\x03\x12\x03old")]);
    let scene =
        sending(&format!("format = 'otlp'\nendpoint = '{}'\nsignals = 'logs'", receiver.url), "");
    console(&scene, &[])
        .arg("repeat 20 3")
        .finish()
        .success()
        .one_notice("it has rejected 3 logs (old)");
    let sent = otlp::logs(&Vec::from_iter(receiver.requests().into_iter().map(|it| it.body)));
    assert_eq!((sent.len(), counts(&scene)), (20, [17, 3]));
}

#[test]
fn a_collector_with_no_profiles_still_gets_the_logs_and_the_fix_is_named() {
    let receiver = Receiver::new(|it| {
        if it.path == "/v1/logs" { Answer::ok() } else { Answer::status(404, "", b"") }
    });
    let scene = sending(&otlp_at(&receiver.url), "");
    console(&scene, &[]).arg("repeat 20 3").finish().success().one_notice("`signals = [\"logs\"]`");
    assert_eq!(otlp::logs(&receiver.taken("logs")).len(), 20);
}

#[test]
fn a_record_that_two_sinks_lose_is_dropped_once() {
    let down = format!("http://127.0.0.1:{}", free_port());
    let keys = format!("{}\n[sink.second]\n{}\n", otlp_at(&down), otlp_at(&down));
    let receiver = Receiver::taking();
    let good = sending(&otlp_at(&receiver.url), "");
    let mut jvm = console(&good, &[]).start();
    jvm.ask("repeat 50 3");
    eventually("the logs", || (otlp::logs(&receiver.taken("logs")).len() == 50).then_some(()));
    good.write(
        "policy.toml",
        std::fs::read(sending(&keys, "'second'").path("policy.toml")).unwrap(),
    );
    jvm.wait_for_stderr("reloaded");
    jvm.ask("repeat 7 3");
    jvm.finish().success().one_notice("the sink `second` cannot send");
    assert_eq!(counts(&good), [50, 7]);
}

#[test]
fn sentry_gets_nothing_while_it_limits_the_rate() {
    for limit in ["X-Sentry-Rate-Limits: 3:error:project\r\n", "Retry-After: 3\r\n"] {
        let receiver = starting_with(vec![Answer::status(429, limit, b"")]);
        let scene = sending(&sentry_at(&receiver), "");
        let mut jvm = console(&scene, &[]).start();
        eventually("an event to be taken", || {
            jvm.ask("repeat 1 3");
            receiver.taken("envelope").pop()
        });
        jvm.finish().success().one_notice("the sink `far`");
        let (requests, [written, dropped]) = (receiver.requests(), counts(&scene));
        assert!(requests[1].time - requests[0].time >= Duration::from_secs(3));
        assert_eq!((written as usize, dropped > 1), (requests.len() - 1, true));
    }
}

#[test]
fn a_fault_of_the_environment_stops_only_its_own_sink() {
    let receiver = Receiver::taking();
    for (keys, name, value) in [
        ("format = 'sentry'\ndsn = '{env:SENTRY_DSN}'", "SENTRY_DSN", &*receiver.url),
        ("format = 'otlp'", "OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
    ] {
        let scene = sending(keys, "'out'");
        let mut java = console(&scene, &[]);
        java.env("OTEL_EXPORTER_OTLP_ENDPOINT", &receiver.url).env(name, value);
        let run = java.arg("repeat 20 3").finish().success();
        assert!(
            run.stderr.contains(name) && run.stderr.contains("sends nothing"),
            "{}",
            run.stderr
        );
        assert_eq!((scene.records().len(), receiver.requests().len()), (20, 0));
    }
}
