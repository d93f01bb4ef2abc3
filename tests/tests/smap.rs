//! The `smap` plugin, on the pages of an embedded Tomcat and on made-up source maps.

use stackglot_tests::{
    Finished, Jdk, Launch, Scene, Value, capture_policy, frames, json, program_with, repository,
    runtime,
};
use std::fs;
use std::path::{Path, PathBuf};

const STATE: &str = "class = ['java.lang.IllegalStateException']";

fn programs() -> PathBuf {
    repository().join("plugins/smap/tests/programs")
}

#[test]
fn pages_includes_and_tag_files_are_mapped_as_jasper_maps_them() {
    let scene =
        Scene::with_policy(&capture_policy(&format!("{STATE}\nwithin = ['till.Till.probe']")));
    let tomcat = runtime("tomcat-11");
    let till = program_with(programs().join("Till"), &Jdk::get(17), &["-cp", &tomcat]);
    let mut java = scene.run(Jdk::get(21).java());
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", &format!("{till}:{tomcat}")]);
    let run = java.arg("till.Till").arg(programs().join("shop")).finish().success();
    assert_eq!(run.notices(), [""; 0]);

    let records = scene.records();
    let reports = run.stdout.lines().filter_map(|line| line.strip_prefix("JASPER\t"));
    let reports: Vec<Vec<&str>> = reports.map(|report| report.split('\t').collect()).collect();
    assert_eq!((records.len(), reports.len()), (12, 12));
    let stack = |name: &str| {
        frames(records.iter().find(|record| record["exception"]["message"] == name).unwrap())
    };
    for report in &reports {
        // Jasper's side has no reflection, and is taken a line or two later in `probe`.
        let mut ours = stack(report[0]);
        ours.retain(|frame| !frame.contains(".reflect."));
        assert_eq!(ours[1..], report[2..], "{}", report[0]);
    }

    // Jasper's answers are not taken on trust.
    let places = |name| -> Vec<String> {
        let pages = stack(name).into_iter().filter(|frame| frame.starts_with("jsp "));
        pages.map(|frame| frame.rsplit(' ').next().unwrap().to_owned()).collect()
    };
    assert_eq!(places("static include"), ["WEB-INF/parts/header.jspf:5"]);
    assert_eq!(places("dynamic include"), ["WEB-INF/parts/footer.jsp:3", "cart.jsp:32"]);
    assert_eq!(places("tag Offers"), ["WEB-INF/tags/box.tag:4", "cart.jsp:26"]);
    // Jasper gives no map to an anonymous class.
    assert_eq!(places("inner class"), ["cart.jsp:24"]);
    assert_eq!(places("lambda"), ["cart.jsp:6", "cart.jsp:5", "cart.jsp:16"]);
    assert!(stack("lambda")[2].starts_with("java java.util.Collections.max "));
}

/// Gives a class file a `SourceDebugExtension`, whose name it already has as a string constant.
fn with_source_map(mut class: Vec<u8>, map: &str) -> Vec<u8> {
    let short = |class: &[u8], at: usize| u16::from_be_bytes([class[at], class[at + 1]]);
    let (mut at, mut index) = (10, 1_u16);
    while !class[at..].starts_with(b"\x01\0\x14SourceDebugExtension") {
        at += match class[at] {
            1 => 3 + usize::from(short(&class, at + 1)),
            7 | 8 => 3,
            _ => 5,
        };
        index += 1;
    }
    // The class's one attribute is `SourceFile`, which takes eight bytes.
    let count = class.len() - 10;
    assert_eq!(short(&class, count), 1);
    class[count + 1] = 2;
    [&class, &index.to_be_bytes()[..], &(map.len() as u32).to_be_bytes(), map.as_bytes()].concat()
}

/// Runs `Generated` with this map, or as it is.
fn run_generated(map: Option<&str>) -> (Scene, Finished, Value) {
    let scene = Scene::with_policy(&capture_policy(STATE));
    let classes = program_with(programs().join("Generated"), &Jdk::get(17), &[]);
    let class = fs::read(Path::new(&classes).join("Generated.class")).unwrap();
    scene.write("Generated.class", map.map_or(class.clone(), |map| with_source_map(class, map)));
    let run = scene.run(Jdk::get(17).java()).args(["-cp", ".", "Generated"]).finish().success();
    let [record] = &scene.records()[..] else { panic!("{:?}", scene.records()) };
    let record = record.clone();
    (scene, run, record)
}

fn map(stratum: &str, lines: &str) -> String {
    format!("SMAP\nGenerated.java\n{stratum}\n*S {stratum}\n*F\n1 shop.tale\n*L\n{lines}\n*E\n")
}

const AS_JAVA: [&str; 2] =
    ["java Generated.fail Generated.java:8", "java Generated.main Generated.java:12"];

#[test]
fn any_stratum_is_mapped_and_lines_that_it_leaves_out_stay_java() {
    let (_, run, record) = run_generated(Some(&map("Tale", "40#1,2:5,2")));
    assert_eq!(frames(&record), ["tale Generated.fail shop.tale:41", AS_JAVA[1]]);
    assert_eq!((&record["plugins"], run.notices()), (&json!(["smap"]), Vec::new()));
}

#[test]
fn a_malformed_map_is_reported_once_and_leaves_java_frames() {
    let (_, run, record) = run_generated(Some(&map("Tale", "40#1,2:five")));
    assert_eq!(frames(&record), AS_JAVA);
    run.one_notice("the source map of Generated is malformed");
}

#[test]
fn it_sleeps_through_plain_classes_and_those_of_languages_with_plugins() {
    for map in [None, Some(map("Kotlin", "1#1,20:1")), Some(map("Clojure", "1#1,20:1"))] {
        let (scene, _, record) = run_generated(map.as_deref());
        assert_ne!(record["plugins"], json!(["smap"]));
        let status = &scene.status()["plugins"]["smap"];
        assert_eq!((&status["awake"], &status["calls"]), (&json!(false), &json!(0)));
    }
}
