//! JFR files, as the JDK's tool and JMC's parser read them.

use crate::*;

const CHARGE: &str = "app.ruby.block in charge:3 < app.ruby.checkout:2 < shop.Main.main:1";

fn converted(records: &[Value]) -> Scene {
    let scene = scene_of(records);
    report(&scene, &[CAPTURES, "-o", "out.jfr"]).success();
    scene
}

fn jfr(scene: &Scene, jdk: &Jdk, arguments: &[&str]) -> String {
    let mut command = scene.plain(jdk.tool("jfr"));
    command.env("LC_ALL", "C.UTF-8").env("TZ", "UTC");
    command.args(arguments).arg("out.jfr").finish().success().stdout
}

fn mission_control(scene: &Scene) -> String {
    mission_control_with(scene, &[])
}

fn mission_control_with(scene: &Scene, arguments: &[&str]) -> String {
    let (jars, jdk) = (runtime("jmc"), Jdk::get(17));
    let class_path = format!("{}:{jars}", program_with("report", &jdk, &["-cp", &jars]));
    let mut java = scene.plain(jdk.java());
    java.args(["-cp", &class_path, "MissionControl", "out.jfr"])
        .args(arguments)
        .finish()
        .success()
        .stdout
}

#[test]
fn every_jdk_reads_the_totals_of_the_captures_and_their_guest_frames() {
    let scene = converted(&shop());
    for jdk in Jdk::all() {
        let printed: Value = jfr(&scene, &jdk, &["print", "--json"]).parse().unwrap();
        let events = printed["recording"]["events"].as_array().unwrap();
        let values = |name: &str, field: &str| -> Vec<&Value> {
            let of_type = events.iter().filter(|event| event["type"] == name);
            of_type.map(|event| &event["values"][field]).collect()
        };
        let sum =
            |name, field| values(name, field).iter().map(|v| v.as_u64().unwrap()).sum::<u64>();
        let nanoseconds = |name| {
            let seconds =
                |v: &Value| v.as_str()?.strip_prefix("PT")?.strip_suffix('S')?.parse::<f64>().ok();
            let total: Option<f64> = values(name, "duration").into_iter().map(seconds).sum();
            (total.unwrap() * 1e9).round() as u64
        };
        assert_eq!(values("jdk.ExecutionSample", "startTime"), ["2026-01-02T03:04:05.678Z"; 100]);
        assert_eq!(sum("profiler.WallClockSample", "samples"), 1500);
        assert_eq!(sum("jdk.ObjectAllocationSample", "weight"), 525_288);
        assert_eq!(sum("profiler.LiveObject", "allocationSize"), 2000);
        assert_eq!(nanoseconds("jdk.JavaMonitorEnter"), 10_000_001);
        assert_eq!(nanoseconds("jdk.ThreadPark"), 7_000_000);
        assert_eq!(values("jdk.JavaExceptionThrow", "message"), [AWKWARD.1; 5]);
        assert_eq!(values("stackglot.Mark", "tag"), ["paid"]);

        let text = jfr(&scene, &jdk, &["print"]);
        for expected in [
            "app.ruby.block in charge() line: 3",
            "java.util.ArrayList.sort() line: 3",
            "shop.cart/empty?() line: 2",
            &format!("app.python.{}() line: 2", AWKWARD.1),
            "[unknown]",
            "objectClass = byte[]",
            "monitorClass = shop.Cart",
            "thrownClass = Errno::ENOENT",
            "eventThread = \"worker-1\" (javaThreadId = 31",
        ] {
            assert!(text.contains(expected), "{jdk} printed no {expected:?}");
        }
    }
    let view = jfr(&scene, &Jdk::get(25), &["view", "--width", "200", "hot-methods"]);
    let hottest = view.lines().find(|line| line.contains("block in charge"));
    assert!(hottest.is_some_and(|line| line.contains(" 40 ")), "{view}");
}

#[test]
fn mission_control_reads_the_same() {
    let other =
        record("cpu", &["toy second"], json!({"weight": 7, "thread": {"id": 2, "name": "other"}}));
    let by_thread = mission_control_with(&converted(&[shop(), vec![other]].concat()), &["threads"]);
    for expected in [
        "100 0 0 jdk.ExecutionSample: main",
        "7 0 0 jdk.ExecutionSample: other",
        "3 10000001 0 jdk.JavaMonitorEnter: worker-1",
    ] {
        assert!(by_thread.lines().any(|line| line == expected), "no {expected:?} in:\n{by_thread}");
    }
    let read = mission_control(&converted(&shop()));
    for expected in [
        format!("40 0 0 jdk.ExecutionSample: {CHARGE}"),
        format!("20 0 0 jdk.ExecutionSample: app.python.{}:2 < shop.Main.main:1", AWKWARD.1),
        format!("2 0 525288 jdk.ObjectAllocationSample: {CHARGE}"),
        format!("3 10000001 0 jdk.JavaMonitorEnter: {CHARGE}"),
        format!("1 7000000 0 jdk.ThreadPark: {CHARGE}"),
        format!("5 0 0 jdk.JavaExceptionThrow: {CHARGE}"),
    ] {
        assert!(read.lines().any(|line| line == expected), "no {expected:?} in:\n{read}");
    }
    let samples = read.lines().filter(|line| line.contains("jdk.ExecutionSample"));
    let counts = samples.map(|line| line.split_once(' ').unwrap().0.parse::<u64>().unwrap());
    assert_eq!(counts.sum::<u64>(), 100);
}

#[test]
fn the_stacks_of_one_chunk_are_not_taken_for_those_of_the_next() {
    // These fill a chunk.
    let exception = json!({"class": "Long", "message": "x".repeat(16_000)});
    let long = record("exception", &["toy raise"], json!({"exception": exception, "weight": 60}));
    let scene = converted(
        &[vec![cpu(&["toy first"], 1)], vec![long; 20], vec![cpu(&["toy second"], 2)]].concat(),
    );
    for jdk in [17, 25].map(Jdk::get) {
        assert!(jfr(&scene, &jdk, &["summary"]).contains("Chunks: 2"));
        let text = jfr(&scene, &jdk, &["print", "--events", "jdk.ExecutionSample"]);
        assert_eq!(["first()", "second()"].map(|name| text.matches(name).count()), [1, 2]);
    }
    let expected = "1 0 0 jdk.ExecutionSample: app.toy.first:1\n\
                    2 0 0 jdk.ExecutionSample: app.toy.second:1\n\
                    1200 0 0 jdk.JavaExceptionThrow: app.toy.raise:1\n";
    assert_eq!(mission_control(&scene), expected);
}

/// The last chunk has a sample of another thread.
fn in_several_chunks() -> Scene {
    let exception = json!({"class": "Long", "message": "x".repeat(16_000)});
    let long = record("exception", &["toy raise"], json!({"exception": exception, "weight": 60}));
    let other =
        record("cpu", &["toy second"], json!({"weight": 7, "thread": {"id": 2, "name": "other"}}));
    converted(&[shop(), vec![long; 20], vec![other]].concat())
}

#[test]
fn async_profilers_converter_finds_the_cpu_samples_of_every_chunk_by_thread() {
    let scene = in_several_chunks();
    let mut java = scene.plain(Jdk::get(17).java());
    java.args([
        "-jar",
        &runtime("jfr-converter"),
        "--cpu",
        "--threads",
        "-o",
        "collapsed",
        "out.jfr",
        "out.txt",
    ]);
    java.finish().success();
    let text = std::fs::read_to_string(scene.path("out.txt")).unwrap();
    let count = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    let of = |thread| text.lines().filter(|line| line.starts_with(thread)).map(count).sum::<u64>();
    assert_eq!(["[main", "[other", ""].map(of), [100, 7, 107], "{text}");
}

#[test]
fn grafanas_parser_finds_the_totals_of_every_chunk_by_thread() {
    let scene = in_several_chunks();
    let mut go = scene.plain("go");
    go.env_remove("XDG_CACHE_HOME").current_dir(programs().join("report/grafana"));
    let read = go.args(["run", "."]).arg(scene.path("out.jfr")).finish().success().stdout;
    let expected = "alloc main 525288\ncpu main 100\ncpu other 7\nlive main 2000\nlock worker-1 17000001\nwall worker-1 1500\n";
    assert_eq!(read, expected);
}

#[test]
fn the_events_that_are_not_repeated_are_in_a_weight() {
    let lock =
        record("lock", &["toy wait"], json!({"class": "Cart", "weight": 1234, "value": 5_000_000}));
    let scene = converted(&[cpu(&["toy spin"], 100_050), lock]);
    let summary =
        jfr(&scene, &Jdk::get(21), &["summary"]).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        summary.contains("ExecutionSample 100000 ") && summary.contains("MonitorEnter 1000 "),
        "{summary}"
    );
    let printed: Value =
        jfr(&scene, &Jdk::get(21), &["print", "--json", "--events", "Rest"]).parse().unwrap();
    let rests = printed["recording"]["events"].as_array().unwrap().iter().map(|it| &it["values"]);
    let rests: Vec<_> = rests.map(|it| json!([it["trigger"], it["weight"]])).collect();
    assert_eq!(rests, [json!(["cpu", 50]), json!(["lock", 234])]);
}
