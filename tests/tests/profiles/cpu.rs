use crate::{functions, java, policy, total};
use stackglot_tests::split::{Language, fully_loaded};
use stackglot_tests::{Jdk, Launch, Scene, program};

const G1: &str = "-XX:+UseG1GC";
const ZGC: &str = "-XX:+UseZGC";

/// The benchmark `accuracy` runs every combination.
fn finds_the_split(language: Language, jdk: u32, flags: &[&str]) {
    let profile = |phase| language.profile(&Jdk::get(jdk), &[], &[flags, &[phase]].concat());
    let mut split = profile("-Dphase=1500");
    // In so short a run, the JIT's warm-up can shift the true split.
    if split.impossible.is_empty() && (split.error() > 3.0 || split.unknown >= 2.0) {
        split = profile("-Dphase=10000");
    }
    assert!(
        split.error() <= 3.0 && split.unknown < 2.0 && split.impossible.is_empty(),
        "{split:.1?}"
    );
}

#[test]
fn in_inlined_java_with_no_safepoint_poll() {
    finds_the_split(Language::Java, 17, &["-XX:+UseParallelGC", "-XX:-UseCountedLoopSafepoints"]);
}

#[test]
fn in_java_on_a_fully_loaded_machine() {
    fully_loaded(|| finds_the_split(Language::Java, 25, &[ZGC]));
}

#[test]
fn on_a_virtual_thread() {
    finds_the_split(Language::JavaOnVirtualThread, 21, &[G1]);
}

#[test]
fn in_clojure() {
    finds_the_split(Language::Clojure, 21, &[G1]);
}

#[test]
fn in_python() {
    finds_the_split(Language::Python, 17, &[G1]);
}

#[test]
fn in_interpreted_ruby() {
    finds_the_split(Language::InterpretedRuby, 25, &[G1, "-XX:+UseCompactObjectHeaders"]);
}

#[test]
fn in_compiled_ruby() {
    finds_the_split(Language::CompiledRuby, 17, &[G1]);
}

#[test]
fn in_interpreted_javascript() {
    finds_the_split(Language::InterpretedJavaScript, 21, &[ZGC]);
}

#[test]
fn in_compiled_javascript() {
    finds_the_split(Language::CompiledJavaScript, 25, &[G1]);
}

#[test]
fn in_interpreted_lua() {
    finds_the_split(Language::InterpretedLua, 17, &[G1]);
    finds_the_split(Language::InterpretedLua, 25, &[ZGC]);
}

#[test]
fn in_compiled_lua() {
    finds_the_split(Language::CompiledLua, 21, &[G1]);
    finds_the_split(Language::CompiledLua, 25, &[ZGC]);
}

#[test]
fn in_beanshell() {
    finds_the_split(Language::BeanShell, 25, &[G1]);
    finds_the_split(Language::BeanShell, 17, &[ZGC]);
}

#[test]
fn in_freemarker() {
    finds_the_split(Language::FreeMarker, 21, &[G1]);
    finds_the_split(Language::FreeMarker, 17, &[ZGC]);
}

#[test]
fn a_program_that_keeps_time_with_the_interval_is_sampled_evenly() {
    is_sampled_evenly(1, &[]);
    is_sampled_evenly(20, &["perf_events=false"]);
}

fn is_sampled_evenly(period: usize, options: &[&str]) {
    let scene = Scene::with_policy(&policy(&format!(
        "on = 'cpu'\ninterval = '{period}ms'\nthread = 'main'"
    )));
    let mut java = scene.java_with_agent(&Jdk::get(25), options);
    java.args([
        &format!("-Dperiod={period}"),
        "-cp",
        &stackglot_tests::program("profile"),
        "Rhythm",
    ])
    .finish()
    .success();
    let records = scene.records();
    let half = |record| functions(record).into_iter().find(|name| name.ends_with("Half"));
    let halves: Vec<_> = records.iter().filter_map(half).collect();
    let time = total(records.iter().filter(|record| half(record).is_some()), "value");
    assert!((time / 1.5e9 - 1.0).abs() < 0.1, "{time} ns");
    // In step with the program, sample after sample lands in the same half.
    let changes = halves.windows(2).filter(|pair| pair[0] != pair[1]).count();
    assert!(
        halves.len() * period > 300 && changes * 6 > halves.len(),
        "{changes} in {}",
        halves.len()
    );
}

#[test]
fn without_perf_events() {
    let split = Language::Java.profile(&Jdk::get(17), &["perf_events=false"], &["-Dphase=3000"]);
    assert!((split.shares[0][0] - 60.0).abs() <= 6.0 && split.unknown < 2.0, "{split:.1?}");
}

#[test]
fn stubs_intrinsics_and_native_code_lead_back_to_main() {
    let parts = ["calls", "dispatch", "handles", "intrinsics", "natives", "barriers", "exceptions"]
        .map(|part| format!("Corners.{part}"));
    for (jdk, flag) in [(17, G1), (21, "-Xint"), (25, ZGC), (25, "-XX:TieredStopAtLevel=1")] {
        let scene = Scene::with_policy(&policy("on = 'cpu'\ninterval = '200us'\nthread = 'main'"));
        java(&scene, &Jdk::get(jdk), &[flag, "Corners", "250"]).finish().success();
        let records = scene.records();
        let in_part = |record: &&_| {
            functions(record)
                .into_iter()
                .find(|name| parts.iter().any(|part| part == name))
                .is_some()
        };
        for record in records.iter().filter(in_part).filter(|record| record["truncated"] == false) {
            let mut below = functions(record)
                .into_iter()
                .skip_while(|name| !parts.iter().any(|part| part == name));
            assert_eq!(
                (below.nth(1), below.next()),
                (Some("Corners.main"), None),
                "{flag}: {record}"
            );
        }
        assert!(
            parts
                .iter()
                .all(|part| records.iter().any(|record| functions(record).contains(&&**part)))
        );
        // By number, since the thread's last record stands for all the time that had no sample.
        let unknown = records.iter().filter(|record| record["truncated"] == true).count() as f64
            / records.len() as f64;
        assert!(unknown < 0.02, "{unknown} unknown with {flag}");
    }
}

#[test]
fn an_intrinsic_that_the_interpreter_calls_goes_to_its_caller() {
    for jdk in [17, 21, 25] {
        let scene = Scene::with_policy(&policy("on = 'cpu'\ninterval = '1ms'\nthread = 'main'"));
        java(&scene, &Jdk::get(jdk), &["-Xint", "Checksums"]).finish().success();
        let records = scene.records();
        let summing = records.iter().filter(|record| {
            functions(record).ends_with(&["java.util.zip.CRC32.update", "Checksums.main"])
        });
        let share = total(summing, "value") / total(&records, "value");
        assert!(share > 0.8, "{share} of the time on JDK {jdk}");
    }
}

#[test]
fn a_stack_that_takes_longer_to_walk_than_the_interval_is_whole() {
    let keys = "on = 'cpu'\ninterval = '100us'\ndepth = 16384\nrate = '1/m'\nwithin = '*.work'";
    let scene = Scene::with_policy(&policy(keys));
    java(&scene, &Jdk::get(17), &["-Xint", "-Xss16m", "Deep"]).finish().success();
    let record = &scene.records()[0];
    assert_eq!((functions(record).len(), &record["truncated"]), (16_002, &false.into()));
}

#[test]
fn a_jvm_that_cannot_be_hooked_is_still_sampled() {
    let scene = Scene::with_policy(&policy(
        "on = 'cpu'\n[[policy]]\nname = 'errors'\non = 'exception'\nto = ['out']",
    ));
    let mut java = scene.java_with_agent(&Jdk::get(25), &[]);
    scene
        .plain(Jdk::get(25).tool("jar"))
        .args(["cf", "app.jar", "-C", &program("profile"), "."])
        .finish()
        .success();
    let run = java
        .args([
            "-XX:AOTMode=record",
            "-XX:AOTConfiguration=app.conf",
            "-cp",
            "app.jar",
            "Corners",
            "100",
        ])
        .finish()
        .success();
    run.one_notice("cannot hook exceptions");
    assert!(scene.records().iter().any(|record| functions(record).contains(&"Corners.main")));
}
