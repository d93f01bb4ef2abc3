//! The `exception` trigger and its keys, on plain Java.

use stackglot_tests::*;

fn run(jdk: &Jdk, keys: &str, what: &str) -> (Scene, Finished) {
    let scene = Scene::with_policy(&capture_policy(keys));
    let mut java = scene.java_with_agent(jdk, &[]);
    let run =
        java.args(["-Xcheck:jni", "-cp", &program("Thrower"), "Thrower", what]).finish().success();
    assert_eq!(run.stderr, "");
    (scene, run)
}

fn assorted(keys: &str) -> Vec<Value> {
    run(&Jdk::get(25), keys, "assorted").0.records()
}

#[test]
fn stacks_are_those_of_the_jvms_own_traces() {
    for jdk in Jdk::all() {
        let (scene, run) = run(&jdk, "class = 'Thrower$Marked'", "traces");
        let records = scene.records();
        let ours: Vec<_> = records.iter().map(|record| frames(record).join("\t")).collect();
        assert_eq!(ours, run.stdout.lines().collect::<Vec<_>>(), "{jdk}");
        let on_virtual = records.iter().filter(|record| record["thread"]["virtual"] == true);
        assert_eq!(on_virtual.count(), if jdk.version < 21 { 0 } else { 10 }, "{jdk}");
        assert!(records.iter().all(|record| record["truncated"] == false));
        assert!(scene.status()["walks"]["native"].as_u64() > Some(10), "{jdk}");
    }
}

#[test]
fn class_matches_subclasses_and_leaves_out_what_is_negated() {
    let records = assorted("class = ['java.io.IOException', '*StateException', '!*.FileNot*']");
    assert_eq!(messages(&records), ["plain", "", "on a worker", "on an idler"]);
    assert_eq!(
        records[1]["exception"],
        json!({"class": "Thrower$Derived", "message_state": "unavailable"})
    );
}

#[test]
fn thread_and_within_narrow_a_match() {
    assert_eq!(messages(&assorted("thread = 'worker-*'")), ["on a worker"]);
    assert_eq!(messages(&assorted("class = 'java.io.*'\nwithin = '*.checkout'")), ["in checkout"]);
}

#[test]
fn within_looks_below_the_depth_that_is_shown() {
    let records = assorted("class = 'java.io.*'\nwithin = '*.checkout'\ndepth = 2");
    assert_eq!((frames(&records[0]).len(), &records[0]["truncated"]), (2, &json!(true)));
}

#[test]
fn causes_are_listed_and_messages_can_be_left_out() {
    let exception = |keys: &str| {
        assorted(&format!("class = '*.UncheckedIOException'\n{keys}"))[0]["exception"].clone()
    };
    let (outer, inner) = ("java.io.UncheckedIOException", "java.io.FileNotFoundException");
    assert_eq!(
        exception(""),
        json!({"class": outer, "message": "wrapper", "cause": {"class": inner, "message": "wrapped"}})
    );
    assert_eq!(exception("message = false"), json!({"class": outer, "cause": {"class": inner}}));
}

#[test]
fn reading_a_threads_own_stack_is_no_exception() {
    let mut records = assorted("");
    records.retain(|record| record["exception"]["class"] == "java.lang.Exception");
    assert_eq!(messages(&records), ["bare"]);
}

#[test]
fn a_flood_from_one_place_does_not_crowd_out_another() {
    let (scene, _) = run(&Jdk::get(17), "class = 'Thrower$Marked'\nrate = '10/m'", "flood");
    let (records, counts) = (scene.records(), &scene.status()["policies"]["test"]);
    assert!(
        messages(&records).contains(&"rare")
            && records.iter().filter(|it| it["repeat"] != true).count() <= 10,
        "{:?}",
        messages(&records)
    );
    let expected = json!({"on": "exception", "live": true, "matched": 100_001, "written": records.len(), "skipped": 100_001 - records.len(), "dropped": 0});
    assert_eq!(*counts, expected);
}

#[test]
fn the_hook_survives_another_agent_and_class_data_sharing_stays_on() {
    let scene = Scene::with_policy(&capture_policy("class = '*.IllegalStateException'"));
    scene.write("manifest", "Premain-Class: Neighbour\nCan-Retransform-Classes: true\n");
    let mut jar = scene.plain(Jdk::get(17).tool("jar"));
    jar.args(["cfm", "neighbour.jar", "manifest", "-C", &program("neighbour"), "."])
        .finish()
        .success();
    for (earlier, jdk) in [17, 25].map(Jdk::get).iter().enumerate() {
        let mut java = scene.java_with_agent(jdk, &[]);
        let run =
            java.args(["-showversion", "-javaagent:neighbour.jar", "Neighbour"]).finish().success();
        assert!(run.stderr.contains(", sharing)"), "{}", run.stderr);
        assert_eq!(messages(&scene.records())[earlier * 3..], ["round 0", "round 1", "round 2"]);
    }
}

#[test]
fn a_storm_outside_within_takes_no_room_from_what_is_inside() {
    let (scene, _) = run(&Jdk::get(17), "class = 'Thrower$Marked'\nwithin = '*.checkout'", "storm");
    let expected = json!({"on": "exception", "live": true, "matched": 20, "written": 20, "skipped": 0, "dropped": 0});
    assert_eq!(scene.status()["policies"]["test"], expected);
    let (scene, _) = run(
        &Jdk::get(17),
        "class = 'Thrower$Marked'\nwithin = '!*.checkout'\nrate = '1/h'",
        "storm",
    );
    let counts = &scene.status()["policies"]["test"];
    assert_eq!([&counts["matched"], &counts["dropped"]], [200_000, 0]);
    let records = assorted("class = 'java.io.IOException'\nwithin = '!*.checkout'");
    assert_eq!(messages(&records), ["plain", "wrapped", "on a worker", "on an idler"]);
}

#[test]
fn a_jvm_that_is_asked_for_an_archive_still_starts_and_captures() {
    let scene = Scene::with_policy(&capture_policy("class = '*.UncheckedIOException'"));
    let flags = [
        "-XX:ArchiveClassesAtExit=a.jsa",
        "-XX:+AutoCreateSharedArchive -XX:SharedArchiveFile=a.jsa",
    ];
    for (earlier, (version, flags)) in [17, 25].into_iter().zip(flags).enumerate() {
        let (java, classes) = (Jdk::get(version).java(), program("Thrower"));
        let real = format!(
            "#!/bin/sh\nexec '{}' {flags} -cp '{classes}' Thrower assorted\n",
            java.display()
        );
        scene.write("launcher.sh", real);
        let launcher = scene.write("launcher", "#!/bin/sh\n. \"$(dirname \"$0\")/launcher\".s?\n");
        let script = scene.write("script", format!("#!/usr/bin/env {}\n", launcher.display()));
        scene.plain("chmod").arg("+x").args([&launcher, &script]).finish().success();
        scene.run(&script).finish().success();
        assert_eq!(scene.records().len(), earlier + 1);
    }
}

#[test]
fn a_jvm_that_records_an_aot_cache_is_left_alone() {
    let scene = Scene::with_policy(&capture_policy(""));
    let mut jar = scene.plain(Jdk::get(17).tool("jar"));
    jar.args(["cf", "app.jar", "-C", &program("Thrower"), "."]).finish().success();
    let mut java = scene.java_with_agent(&Jdk::get(25), &[]);
    java.args([
        "-XX:AOTMode=record",
        "-XX:AOTConfiguration=app.conf",
        "-cp",
        "app.jar",
        "Thrower",
        "assorted",
    ]);
    java.finish().success().one_notice("recording a class data archive or an AOT cache");
}

#[test]
fn vm_exceptions_captures_once_what_the_jvm_makes_with_no_constructor() {
    let keys = "class = ['*.StackOverflowError', '*.OutOfMemoryError', '*.NullPointerException']\ndepth = 1";
    for jdk in Jdk::all() {
        let run = |options: &[&str]| {
            let scene = Scene::with_policy(&capture_policy(keys));
            let mut java = scene.java_with_agent(&jdk, options);
            java.args([
                "-Xcheck:jni",
                "-Xmx64m",
                "-Xbatch",
                "-cp",
                &program("Thrower"),
                "Thrower",
                "bare",
            ]);
            let run = java.finish().success();
            assert_eq!(run.stdout, "overflowed\nout of memory\n");
            let top = |record: &Value| record["frames"][0]["function"].as_str().unwrap().to_owned();
            (scene.records().iter().map(top).collect::<Vec<_>>(), run.notices())
        };
        let (tops, notices) = run(&["vm_exceptions=true"]);
        assert_eq!(
            (&tops[..2], tops.len()),
            (&["Thrower.overflow", "Thrower.bare"].map(String::from)[..], 20_002),
            "{jdk}"
        );
        assert!(tops[2..].iter().all(|top| top == "Thrower.length") && notices.is_empty(), "{jdk}");

        let (tops, notices) = run(&[]);
        assert!(tops.len() < 20_000, "no null pointer became hot");
        assert_eq!(
            notices.iter().filter(|notice| notice.contains("vm_exceptions=true")).count(),
            3
        );
    }
}
