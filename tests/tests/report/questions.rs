//! What can be asked of a profile, in any of the formats that are read.

use crate::*;

fn rows(scene: &Scene, arguments: &[&str]) -> Vec<String> {
    let text = report(scene, arguments).success().stdout;
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn cart() -> Vec<Value> {
    vec![
        in_cart(7, "java a.Json.parse", 40),
        in_cart(9, "java a.Db.query", 35),
        in_cart(9, "java a.Db.close", 25),
    ]
}

#[test]
fn the_summary_has_the_applications_functions_with_their_hottest_line_and_library_call() {
    let scene = scene_of(&cart());
    let (total, main) = (
        "100.0% 100.0% Cart#total (app.ruby:9) -> a.Db.query",
        "0.0% 100.0% shop.Main.main (app.java:1)",
    );
    let heading = "CPU time: 1.00 s in 100 samples; of shop.Main <b> (pid 42)";
    let found = rows(&scene, &[CAPTURES]);
    assert_eq!([&found[0], &found[2], &found[3]], [heading, total, main]);
    let by_line = [
        "60.0% 60.0% Cart#total (app.ruby:9) -> a.Db.query",
        "40.0% 40.0% Cart#total (app.ruby:7) -> a.Json.parse",
    ];
    assert_eq!(rows(&scene, &[CAPTURES, "--lines", "--by", "self"])[2..4], by_line);
    assert_eq!(rows(&scene, &[CAPTURES, "--lines", "--by", "total"])[2], main);
    let folded = ["--lines", "-f", "folded", "--within", "a.Json.*"];
    assert_eq!(
        rows(&scene, &[&[CAPTURES][..], &folded].concat()),
        ["shop.Main.main:1;Cart#total:7;a.Json.parse:3 40"]
    );
}

#[test]
fn waits_are_the_applications_apart_from_idle_pools_and_allocations_are_by_function_and_class() {
    let of = |trigger: &str, mut record: Value, key: &str, value: Value| {
        (record["trigger"], record[key]) = (trigger.into(), value);
        record
    };
    let wall = |record, state: &str| of("wall", record, "thread", json!({"state": state}));
    let alloc = |record, class: &str| of("alloc", record, "class", class.into());
    let [parse, query, close] = cart().try_into().unwrap();
    let scene = scene_of(&[
        wall(cpu(&["java Pool.take"], 940), "WAITING"),
        wall(query.clone(), "RUNNABLE"),
        wall(close.clone(), "BLOCKED"),
        alloc(parse, "Hash"),
        alloc(query, "Row"),
        alloc(close, "Row"),
    ]);
    let expected = [
        "94.0% is threads with none of your code, such as idle pools",
        "where your code waits or runs",
        "3.5% 350 ms RUNNABLE Cart#total (app.ruby:9) -> a.Db.query",
        "2.5% 250 ms BLOCKED Cart#total (app.ruby:9) -> a.Db.close",
    ];
    assert_eq!(rows(&scene, &[CAPTURES, "--trigger", "wall"])[1..5], expected);
    let expected =
        ["100.0% 954 MiB Cart#total (app.ruby:9)", "class", "60.0% 572 MiB Row, 60 objects"];
    assert_eq!(rows(&scene, &[CAPTURES, "--trigger", "alloc"])[2..5], expected);
}

#[test]
fn pages_and_profiles_give_the_answers_of_their_records_and_merge() {
    let mut records = [shop(), cart()].concat();
    let frames = records.iter_mut().flat_map(|record| record["frames"].as_array_mut().unwrap());
    frames.for_each(|frame| frame["app"] = (frame["function"] == "total").into());
    let scene = scene_of(&records);
    for file in ["out.html", "out.pb.gz"] {
        report(&scene, &[CAPTURES, "-o", file]).success();
        for flags in [
            &[][..],
            &["--lines"],
            &["--by", "total"],
            &["--within", "total"],
            &["--class", "shop.*"],
            &["-f", "folded"],
        ] {
            let of = |files: &[&str]| rows(&scene, &[files, flags].concat());
            let without_jvm =
                |rows: Vec<String>| rows.join("\n").replace("; of shop.Main <b> (pid 42)", "");
            assert_eq!(
                without_jvm(of(&[file, CAPTURES])),
                without_jvm(of(&[CAPTURES; 2])),
                "{file} {flags:?}"
            );
        }
        assert!(rows(&scene, &[file])[0].ends_with("; of shop.Main <b> (pid 42)"));
        report(&scene, &[file, "--thread", "main"])
            .code(1)
            .one_notice("--thread needs `jsonl` files");
        let bytes = std::fs::read(scene.path(file)).unwrap();
        let end = bytes.windows(8).position(|it| it == b"\"nodes\":").unwrap_or(bytes.len() / 2);
        scene.write("cut", &bytes[..end]);
        report(&scene, &["cut"]).code(1).one_notice("cannot read cut");
    }
}

#[test]
fn only_the_last_snapshot_of_each_jvms_live_objects_counts() {
    let live = |started: u64, minute: u32, value: u64| {
        let time = format!("2026-01-02T03:{minute}:00.000Z");
        record(
            "live",
            &["toy grow"],
            json!({"main": "Shop", "started": started, "time": time, "class": "Row", "value": value}),
        )
    };
    let scene = scene_of(&[live(1, 10, 1), live(1, 20, 20), live(2, 15, 4000), live(1, 20, 300)]);
    assert_eq!(rows(&scene, &[CAPTURES, "-f", "folded"]), ["grow;Row 4320"]);
    for (file, minute) in [("first.html", 10), ("second.pb.gz", 30)] {
        scene.write("one", lines(&[live(1, minute, minute.into())]));
        report(&scene, &["one", "-o", file]).success();
    }
    assert_eq!(rows(&scene, &["second.pb.gz", "first.html", "-f", "folded"]), ["grow;Row 30"]);
}
