//! Sinks that send: where they may, and what their messages keep to themselves.

use stackglot_policy::{Options, PolicyFile};
use std::path::Path;

fn parse(on: &str, sink: &str, options: &str) -> Result<PolicyFile, String> {
    let text = format!("[[policy]]\nname = 'a'\non = '{on}'\nto = 'far'\n\n[sink.far]\n{sink}\n");
    let options = Options::parse(options).unwrap();
    PolicyFile::parse(Path::new("/policy.toml"), &text, &options).map_err(|it| it.to_string())
}

fn urls(sink: &str, options: &str) -> Result<Vec<String>, String> {
    let remote = parse("error", sink, options)?.rules.sinks["far"].remote.clone().unwrap();
    Ok(remote.endpoints.iter().map(|it| it.url.to_string()).collect())
}

#[test]
fn each_signal_has_its_path() {
    let logs = urls("Format = 'OTLP'\nendpoint = ' https://a.test/otlp/ '\nsignals = 'Logs'", "");
    assert_eq!(logs.unwrap(), ["https://a.test/otlp/v1/logs"]);
    let events = urls("format = 'sentry'\ndsn = 'http://key:old@[::1]:9000/below/42'", "");
    assert_eq!(events.unwrap(), ["http://[::1]:9000/below/api/42/envelope/"]);
}

#[test]
fn a_sink_sends_only_where_the_start_up_options_allow() {
    for (url, options, is_allowed) in [
        ("http://a.test:4318", "", true),
        ("http://a.test:4318", "output_dir=/tmp", false),
        ("http://a.test:4318", "endpoints=", false),
        ("http://A.test:4318", "output_dir=/tmp,endpoints=b.test,endpoints=a.TEST", true),
        ("http://a.test:4318", "endpoints=b.test+a.test:4318", true),
        ("http://a.test:4319", "endpoints=a.test:4318", false),
        ("http://a.test:70000", "endpoints=a.test:80", false),
        ("https://a.test", "endpoints=a.test:443", true),
        ("https://a.test", "endpoints=https://a.test", true),
        ("http://a.test:443", "endpoints=https://a.test", false),
        ("http://a.test.b.test", "endpoints=a.test", false),
        ("http://ba.test", "endpoints=a.test", false),
        ("http://a.test@b.test", "endpoints=a.test", false),
        ("http://a.test:80@b.test", "endpoints=a.test", false),
        ("http://b.test#a.test", "endpoints=a.test", false),
        ("http://b.test/a.test", "endpoints=a.test", false),
    ] {
        let dsn = format!("format = 'sentry'\ndsn = '{}/1'", url.replace("://", "://key@"));
        for sink in [format!("format = 'otlp'\nendpoint = '{url}'"), dsn] {
            assert_eq!(urls(&sink, options).is_ok(), is_allowed, "{sink} with {options}");
        }
    }
}

#[test]
fn a_mistake_names_its_fix_and_never_a_secret() {
    for (sink, fix) in [
        ("format = 'sentry'", "add `dsn"),
        ("dsn = 'https://SECRET@a.test/1'", "goes with `format = \"sentry\"`"),
        ("format = 'sentry'\ndsn = 'https://SECRET@a.test'", "https://KEY@HOST/PROJECT"),
        ("format = 'sentry'\ndsn = 'SECRET'", "https://KEY@HOST/PROJECT"),
        ("format = 'sentry'\ndsn = 'ftp://SECRET@a.test/1'", "starts with `http://`"),
        ("format = 'sentry'\ndns = 'https://SECRET@a.test/1'", "did you mean `dsn`"),
        ("format = 'sentry'\ndsn = https://SECRET@a.test/1", "policy.toml:8:"),
        ("format = 'sentry'\npath = 'https://SECRET@a.test/1'", "`sentry` has `dsn`"),
        ("format = 'otlp'\nendpoint = 'a.test:4318'", "starts with `http://`"),
        ("format = 'otlp'\nendpoint = 'https://me:SECRET@a.test'", "no user or query"),
        ("format = 'otlp'\nendpoint = 'https://a.test?key=SECRET'", "no user or query"),
        ("format = 'otlp'\nendpoint = 'https://a.test/SECRET/v1/logs'", "ends before `/v1/logs`"),
        ("format = 'otlp'\nheaders = 'authorization=SECRET'", "{ NAME = \"VALUE\" }"),
        ("format = 'otlp'\nheaders = ['a: SECRET']", "{ NAME = \"VALUE\" }"),
        ("format = 'otlp'\nheader = { a = 'SECRET' }", "did you mean `headers`"),
        ("format = 'otlp'\nheaders = { a = '{SECRET}' }", "{env:NAME}"),
        ("format = 'otlp'\nheaders = { a = \"SECRET\\r\\nb: c\" }", "on one line"),
        ("format = 'otlp'\nheaders = { 'a: SECRET' = '' }", "one word"),
        ("format = 'otlp'\nheaders = { Host = 'SECRET' }", "sets the header `host` itself"),
        ("format = 'otlp'\nheaders = { a = '{env:STACKGLOT_UNSET}', b = 'SECRET' }", "is not set"),
        ("format = 'otlp'\n[sink.far.headers]\na = 'SECRET\n", "policy.toml:9:"),
        ("format = 'otlp'\n[sink.far.headers]\na = 'SECRET'\na = 'SECRET'", "duplicate key"),
        ("format = 'otlp'\nauthorization = 'SECRET'", "unknown key"),
        ("format = 'otlp'\n[labels]\nservice.name = 'a'", "in quotes"),
    ] {
        let message = parse("error", sink, "").map(drop).unwrap_err();
        assert!(message.contains(fix) && !message.contains("SECRET"), "{sink}: {message}");
    }
    let file = parse("error", "format = 'otlp'\nheaders.a = 'SECRET'", "").unwrap();
    assert!(!format!("{:?}", file.rules).contains("SECRET"));
}

#[test]
fn samples_go_only_to_a_sink_that_takes_them() {
    for sink in ["format = 'sentry'\ndsn = 'http://a@b/1'", "format = 'otlp'\nsignals = 'logs'"] {
        assert!(parse("cpu", sink, "").unwrap_err().contains("takes no `cpu` records"));
    }
}

#[test]
fn a_dsn_that_is_not_set_turns_its_sink_off_with_a_warning() {
    let file = parse("error", "format = 'sentry'\ndsn = '{env:STACKGLOT_UNSET}'", "").unwrap();
    assert!(file.rules.policies.is_empty() && file.rules.sinks.is_empty());
    assert!(file.warnings[0].to_string().contains("so the sink `far` sends nothing"));
}
