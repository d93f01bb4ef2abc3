//! A Spring Boot service under OpenTelemetry's agent, beside two other JVMs.

use crate::collector::Collector;
use crate::text;
use stackglot_tests::orders::{self, trace_of};
use stackglot_tests::{Jdk, Launch, Live, Scene, Signal, Value, otlp, program, programs, runtime};
use std::collections::BTreeSet;
use std::process::Command;

const REQUESTS: u64 = 300;

/// Starts it with `java`, and sends it the orders.
fn serve(java: &mut Command, flags: &[&str]) -> Live {
    let (jvm, port) = orders::start(java, flags);
    let client =
        move |first| (first..REQUESTS).step_by(4).for_each(|order| orders::ask(port, order));
    std::thread::scope(|scope| (0..4).for_each(|first| drop(scope.spawn(move || client(first)))));
    jvm
}

#[test]
fn a_collector_has_what_three_jvms_have_written_and_each_requests_trace() {
    let mut collector = Collector::new();
    let policy = |on| format!("[[policy]]\nname = '{on}'\non = '{on}'\nto = ['out', 'far']\n");
    let policies = ["error", "cpu", "wall", "alloc", "lock"].map(policy).concat();
    let scene = Scene::with_policy(&format!(
        "{policies}[sink.out]\npath = 'captures.jsonl'\n[sink.far]\nformat = 'otlp'\n[plugin.mdc]\nconfig.keys = 'order'"
    ));
    let java = |name: &str, jdk| {
        let mut java = scene.java_with_agent(&Jdk::get(jdk), &[]);
        java.env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url()).env("OTEL_SERVICE_NAME", name);
        java
    };
    let mut ruby = java("till", 17);
    ruby.args(["-cp", &runtime("jruby-9.4"), "org.jruby.Main"])
        .arg(programs().join("fleet/till.rb"));
    let ruby = ruby.arg("200").start();
    let load =
        java("load", 21).args(["-cp", &program("Console"), "Console", "load 2 500 30"]).start();
    let service = serve(&mut java("orders", 25), &["--spring.threads.virtual.enabled=true"]);
    for jvm in [service, ruby, load] {
        assert_eq!(jvm.finish().success().notices(), [""; 0]);
    }
    collector.stop(Signal::TERM);

    let (samples, records) = (otlp::samples(&collector.received("profiles")), scene.records());
    let written = otlp::totals_of_records(&records);
    otlp::assert_same(&otlp::totals_of_samples(&samples), &written);
    let services =
        BTreeSet::from_iter(samples.iter().map(|it| text(&it["resource"]["service.name"])));
    assert_eq!(services, ["load", "orders", "till"].into());
    assert!(written.keys().any(|stack| stack.contains("ruby Till#charge")));

    // The service's own label says which order a thread was serving.
    let is_right =
        |it: &Value, order: &Value| it["trace_id"] == trace_of(text(order).parse().unwrap());
    let labelled =
        Vec::from_iter(samples.iter().filter(|it| it["attributes"].get("order").is_some()));
    assert!(
        labelled.len() > 100 && labelled.iter().all(|it| is_right(it, &it["attributes"]["order"]))
    );
    let in_handler = Vec::from_iter(
        samples.iter().filter(|it| it["frames"].to_string().contains("Orders.price")),
    );
    assert!(in_handler.iter().filter(|it| it["trace_id"] == "").count() * 50 < in_handler.len());

    let logs = otlp::logs(&collector.received("logs"));
    assert_eq!(logs.len(), records.iter().filter(|it| it["trigger"] == "error").count());
    let failed = logs.iter().filter_map(|it| {
        let order = text(&it["attributes"]["exception.message"]).strip_prefix("order ")?;
        assert!(is_right(it, &order.into()), "{it}");
        Some(order)
    });
    assert_eq!(BTreeSet::from_iter(failed).len() as u64, REQUESTS / 10 + 1);
    println!("{} samples, of {} stacks; {} logs", samples.len(), written.len(), logs.len());
}

/// With the README's commands.
fn find_the_slow_function(jdk: u32, flags: &[&str]) {
    let scene = Scene::new();
    let mut run = scene.stackglot();
    run.args(["run", "--on", "wall", "-o", "wall.jsonl", "--"]).arg(Jdk::get(jdk).java());
    serve(&mut run, flags).finish().success();
    let report = |flags: &[&str]| {
        scene.stackglot().args(["report", "wall.jsonl"]).args(flags).finish().success().stdout
    };
    let rows_after = |text: &str, title| {
        Vec::from_iter(text.lines().skip_while(|it| !it.contains(title)).skip(1).map(str::to_owned))
    };

    let all = report(&[]);
    let slowest = rows_after(&all, "trace or context");
    for order in [57, 157, 257] {
        let row = slowest[..5].iter().find(|row| row.contains(&trace_of(order)));
        assert!(row.is_some_and(|it| it.contains("orders.Orders.checkForFraud")), "{all}");
    }
    let one = report(&["--trace", &trace_of(157)]);
    assert!(
        rows_after(&one, "where your code waits")[0].contains("orders.Orders.checkForFraud"),
        "{one}"
    );
    println!("{all}\n{one}");
}

#[test]
fn a_report_names_the_function_that_makes_one_request_in_a_hundred_slow() {
    find_the_slow_function(21, &[]);
}

#[test]
fn also_where_requests_have_virtual_threads() {
    find_the_slow_function(25, &["--spring.threads.virtual.enabled=true"]);
}
