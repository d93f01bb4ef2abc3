//! Stacks, against Ruby's own backtraces, in every version and mode.

use crate::launch::{Mode, V9_3, V9_4, V10_0, V10_1, Version, ruby, ruby_stack, stack};
use crate::oracle::{reports, without_known_flaws};
use stackglot_tests::{Scene, Value, capture_policy, frames};
use std::collections::BTreeMap;

const POLICIES: &str = "class = ['Oracle::Probe', 'JSON::*']
[[policy]]
name = 'raw'
on = 'exception'
class = ['Oracle::Probe']
frames = 'host'
depth = 64
to = ['raw']
[sink.raw]
format = 'jsonl'
path = 'raw.jsonl'";

const PROGRAM: &str = "%w[constructs libraries random_graph].each { |name| load name + '.rb' }";
const SEED: &str = "20";
const PROBES: usize = 207;

/// JRuby's backtrace loses the `initialize` of a compiled subclass of a Java class.
const LOST_BY_JRUBY: &str = "constructor of a Java subclass";
/// JRuby turns such a block into a method, except when it only interprets.
const RENAMED_BY_JRUBY: &str = "define_method";

type Stacks = BTreeMap<String, Vec<String>>;

/// Runs the programs, compares each stack with Ruby's, and returns the whole stacks by message.
fn compare(version: Version, mode: Mode) -> Stacks {
    let scene = Scene::with_policy(&capture_policy(POLICIES));
    let run = ruby(&scene, version, mode, &["-e", PROGRAM, SEED]);
    let (records, reports) = (scene.records(), reports(&run.stdout));
    assert_eq!((records.len(), reports.len()), (PROBES, PROBES), "{mode:?}");
    assert_ran_in(mode, &scene.records_in("raw.jsonl"));

    let mut stacks = Stacks::new();
    for report in reports {
        let record = records.iter().find(|record| record["exception"]["message"] == report.message);
        let record = record.unwrap_or_else(|| panic!("no record of {:?}", report.message));
        assert_eq!(record["exception"]["class"], report.class);
        assert_eq!(record["truncated"], false);
        if report.label != LOST_BY_JRUBY || mode == Mode::Interpreted {
            let [ours, theirs] =
                [ruby_stack(record), report.stack].map(|s| without_known_flaws(&s));
            assert_eq!(ours, theirs, "{mode:?}: {}", report.label);
        }
        let stack = stack(record);
        let is_jdk_or_ruby =
            |frame: &&String| frame.starts_with("java.") || !frame.contains(".java:");
        assert_eq!(stack.iter().find(|frame| !is_jdk_or_ruby(frame)), None, "{}", report.label);
        stacks.insert(report.label.to_owned(), stack);
    }
    stacks
}

/// Checks in the JVM's own frames that the random graph really ran in this mode.
fn assert_ran_in(mode: Mode, raw: &[Value]) {
    let paths =
        raw.iter().filter(|r| r["exception"]["message"].as_str().unwrap().starts_with("path"));
    let frames: Vec<String> = paths.flat_map(frames).collect();
    let seen = ["INTERPRET_METHOD", "graph.rb", "invokeOther"]
        .map(|text| frames.iter().any(|frame| frame.contains(text)));
    let expected = match mode {
        Mode::Interpreted => [true, false, false],
        Mode::Compiled => [false, true, true],
        Mode::Mixed => [true, true, true],
        Mode::Dynamic => [true, true, false],
    };
    assert_eq!(seen, expected, "{mode:?}: markers, compiled methods and plain call sites");
}

fn every_mode_gives_the_stacks_that_ruby_does(version: Version) {
    let interpreted = compare(version, Mode::Interpreted);
    assert_eq!(
        interpreted["block in singleton class body"][1..6],
        [
            "block in singleton class (constructs.rb:19)",
            "*each (constructs.rb:19)",
            "singleton class (constructs.rb:19)",
            "<class:Cart> (constructs.rb:17)",
            "<module:Shop> (constructs.rb:13)",
        ]
    );
    for mode in [Mode::Compiled, Mode::Mixed, Mode::Dynamic] {
        for (label, stack) in compare(version, mode) {
            if label != RENAMED_BY_JRUBY {
                assert_eq!(stack, interpreted[&label], "{mode:?} against interpreted: {label}");
            }
        }
    }
}

#[test]
fn on_9_3() {
    every_mode_gives_the_stacks_that_ruby_does(V9_3);
}

#[test]
fn on_9_4() {
    every_mode_gives_the_stacks_that_ruby_does(V9_4);
}

#[test]
fn on_10_0() {
    every_mode_gives_the_stacks_that_ruby_does(V10_0);
}

#[test]
fn on_10_1() {
    every_mode_gives_the_stacks_that_ruby_does(V10_1);
}

#[test]
fn the_list_of_inherited_builtins_covers_every_version() {
    let listed = include_str!("../../../plugins/jruby/src/inherited.txt");
    for version in [V9_3, V9_4, V10_0, V10_1] {
        let scene = Scene::with_policy(&capture_policy("enabled = false"));
        let printed = ruby(&scene, version, Mode::Interpreted, &["inherited.rb"]).stdout;
        assert!(printed.contains("RubyInteger times times\n"));
        let unlisted = printed.lines().find(|line| !listed.lines().any(|known| known == *line));
        assert_eq!(unlisted, None, "{version:?}");
    }
}
