//! The native walker against JVMTI's `GetStackTrace`, frame for frame.

use crate::{Jdk, NATIVE_ACCESS, Scene, Value, portable_program};

/// The usual collector, with room for all code.
const G1: [&str; 2] = ["-XX:+UseG1GC", "-XX:ReservedCodeCacheSize=64m"];
/// With so little room, code is soon thrown out and its addresses are used again.
const SMALL_CACHE: &str = "-XX:ReservedCodeCacheSize=6m";
/// Code is compiled early, and at once.
const EAGER: [&str; 5] = [
    "-Xmx256m",
    "-Xbatch",
    "-XX:CompileThresholdScaling=0.1",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=exclude,Maze::neverCompiled",
];

/// Gives the counts after warm-up, and those of the whole run.
fn walk(jdk: &Jdk, flags: &[&str], threads: &str, captures: u32) -> (Value, Value) {
    let (scene, classes) = (Scene::new(), ["walker/first", "walker/second"].map(portable_program));
    let mut java = scene.plain(jdk.java());
    java.arg(format!("-agentpath:{}", jdk.probe().display())).args(flags).args(EAGER);
    java.args(NATIVE_ACCESS).args(["-Xlog:disable", "-cp", &classes[0]]);
    java.args(["Walk", threads, &captures.to_string()]).args(&classes);
    let run = jdk.finish(&scene, &mut java).success();
    assert_eq!(run.notices(), [""; 0]);

    let lines = run.stdout.lines().filter(|line| line.starts_with('{'));
    let lines: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let [warm_up, counts, whole] = lines.try_into().unwrap();
    println!("{jdk} {flags:?} {threads}: {counts} {whole}");
    assert_eq!([&warm_up["mismatches"], &counts["mismatches"]], [0, 0], "{}", run.stderr);
    assert!(count(&counts, "captures") >= captures.into());
    (counts, whole)
}

fn count(counts: &Value, name: &str) -> u64 {
    counts[name].as_u64().unwrap_or_else(|| panic!("no {name} in {counts}"))
}

/// Over more than so many captures on platform threads, under G1 and ZGC. `more` are flags of the JVM.
pub fn agree(jdk: &Jdk, captures: u32, more: &[&str]) {
    let (mut stale_entries, mut c2) = (0, 0);
    // ZGC unloads no class on 11.
    let other = if jdk.version == 11 { "-XX:+UseParallelGC" } else { "-XX:+UseZGC" };
    for flags in [G1, [other, SMALL_CACHE]] {
        let (counts, whole) = walk(jdk, &[&flags, more].concat(), "platform", captures / 25 * 13);
        assert!(count(&counts, "stacks") > u64::from(captures) / 20);
        assert!(count(&counts, "fallbacks") * 100 < count(&counts, "captures"));
        for kind in ["interpreted", "c1", "inlined", "native", "deoptimised", "stubs"] {
            assert!(count(&counts, kind) > 0, "no {kind} frame was met");
        }
        assert!(
            count(&whole, "unloaded") > 10
                && count(&whole, "redefinitions") > u64::from(captures) / 100_000
        );
        c2 += count(&counts, "c2");
        stale_entries += count(&counts, "stale_entries");
    }
    assert!(c2 > u64::from(captures) / 10);
    assert!(stale_entries > 0, "no code was replaced at a remembered address");
}

/// On virtual threads, before and after they yield.
pub fn agree_on_virtual_threads(jdk: &Jdk, more: &[&str]) {
    let (counts, _) = walk(jdk, &[&G1, more].concat(), "virtual", 60_000);
    let (fallbacks, captures) = (count(&counts, "fallbacks"), count(&counts, "captures"));
    assert!(fallbacks * 100 < captures, "frames on the heap are walked natively");
}
