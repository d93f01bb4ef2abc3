//! The native walker against JVMTI's `GetStackTrace`, frame for frame.

use stackglot_tests::*;

const G1: [&str; 2] = ["-XX:+UseG1GC", "-XX:ReservedCodeCacheSize=64m"];
/// With so little room, code is soon thrown out and its addresses are used again.
const ZGC_AND_SMALL_CACHE: [&str; 2] = ["-XX:+UseZGC", "-XX:ReservedCodeCacheSize=6m"];
/// Code is compiled early, and at once.
const EAGER: [&str; 5] = [
    "-Xmx256m",
    "-Xbatch",
    "-XX:CompileThresholdScaling=0.1",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=exclude,Maze::neverCompiled",
];

/// Gives the counts after warm-up, and those of the whole run.
fn walk(version: u32, flags: [&str; 2], threads: &str, captures: u32) -> (Value, Value) {
    let (scene, classes) = (Scene::new(), ["walker/first", "walker/second"].map(program));
    let mut java = scene.plain(Jdk::get(version).java());
    java.arg(format!("-agentpath:{}", probe().display())).args(flags).args(EAGER);
    java.args(["--enable-native-access=ALL-UNNAMED", "-Xlog:disable", "-cp", &classes[0]]);
    let run = java.args(["Walk", threads, &captures.to_string()]).args(&classes).finish().success();
    assert_eq!(run.notices(), [""; 0]);

    let lines = run.stdout.lines().filter(|line| line.starts_with('{'));
    let lines: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let [warm_up, counts, whole] = lines.try_into().unwrap();
    println!("JDK {version} {flags:?} {threads}: {counts} {whole}");
    assert_eq!([&warm_up["mismatches"], &counts["mismatches"]], [0, 0], "{}", run.stderr);
    assert!(count(&counts, "captures") >= captures.into());
    (counts, whole)
}

fn count(counts: &Value, name: &str) -> u64 {
    counts[name].as_u64().unwrap_or_else(|| panic!("no {name} in {counts}"))
}

fn agrees_over_a_million_captures(version: u32) {
    let (mut stale_entries, mut c2) = (0, 0);
    for flags in [G1, ZGC_AND_SMALL_CACHE] {
        let (counts, whole) = walk(version, flags, "platform", 520_000);
        assert!(count(&counts, "stacks") > 50_000);
        assert!(count(&counts, "fallbacks") * 100 < count(&counts, "captures"));
        for kind in ["interpreted", "c1", "inlined", "native", "deoptimised", "stubs"] {
            assert!(count(&counts, kind) > 0, "no {kind} frame was met");
        }
        assert!(count(&whole, "unloaded") > 10 && count(&whole, "redefinitions") > 10);
        c2 += count(&counts, "c2");
        stale_entries += count(&counts, "stale_entries");
    }
    assert!(c2 > 100_000);
    assert!(stale_entries > 0, "no code was replaced at a remembered address");
}

#[test]
fn on_jdk_17() {
    agrees_over_a_million_captures(17);
}

#[test]
fn on_jdk_21() {
    agrees_over_a_million_captures(21);
}

#[test]
fn on_jdk_25() {
    agrees_over_a_million_captures(25);
}

#[test]
fn virtual_threads_agree_before_and_after_they_yield() {
    for version in [21, 25] {
        let (counts, _) = walk(version, G1, "virtual", 60_000);
        let (fallbacks, captures) = (count(&counts, "fallbacks"), count(&counts, "captures"));
        assert!(fallbacks * 100 < captures, "frames on the heap are walked natively");
    }
}
