//! The `jruby` plugin, on real runtimes.

mod backtraces;
mod classes;
mod exceptions;
mod launch;
mod oracle;
mod trace;
mod variables;

use launch::{Mode, V9_3, V9_4, V10_0, V10_1, programs, ruby, ruby_stack, ruby_with, stack};
use stackglot_tests::{Jdk, Launch, Scene, capture_policy, messages, program_with, runtime};

const STATE: &str = "class = ['java.lang.IllegalStateException']";

fn java_program(name: &str) -> String {
    program_with(programs().join(name), &Jdk::get(17), &[])
}

#[test]
fn java_frames_stay_in_order_among_ruby_frames_and_depth_counts_what_is_shown() {
    let checkout = [
        "Till.price (Till.java:10)",
        "price (sandwich.rb:5)",
        "block in checkout (sandwich.rb:10)",
        "Till.ring (Till.java:6)",
        "block in checkout (sandwich.rb:10)",
        "*each (sandwich.rb:9)",
        "checkout (sandwich.rb:9)",
        "<main> (sandwich.rb:18)",
    ];
    let sort = [
        "Till.price (Till.java:10)",
        "price (sandwich.rb:5)",
        "block in by_price (sandwich.rb:15)",
        "java.util.TimSort.countRunAndMakeAscending",
        "java.util.TimSort.sort",
        "java.util.Arrays.sort",
        "java.util.ArrayList.sort",
        "java.util.Collections.sort",
        "by_price (sandwich.rb:15)",
        "<main> (sandwich.rb:19)",
    ];
    let limits = ["depth = 6", "depth = 8", "frames = 'guest'\ndepth = 3", "within = ['by_*']"];
    let mut policies = format!("{STATE}\n");
    for (n, keys) in limits.iter().enumerate() {
        policies += &format!(
            "[[policy]]\nname = 'p{n}'\non = 'exception'\n{STATE}\n{keys}\nto = ['s{n}']\n\
             [sink.s{n}]\nformat = 'jsonl'\npath = '{n}.jsonl'\n"
        );
    }
    for (version, mode) in [(V9_3, Mode::Interpreted), (V10_0, Mode::Compiled)] {
        let scene = Scene::with_policy(&capture_policy(&policies));
        ruby_with(&scene, version, mode, &java_program("Till"), &["sandwich.rb"]);
        let expect = |file: &str, expected: &[(&[&str], bool)]| {
            let records = scene.records_in(file);
            assert_eq!(records.len(), expected.len(), "{mode:?}: {file}");
            for (record, (frames, truncated)) in records.iter().zip(expected) {
                assert_eq!(stack(record), *frames, "{mode:?}: {file}");
                assert_eq!(record["truncated"], *truncated, "{mode:?}: {file}");
            }
        };
        expect("captures.jsonl", &[(&checkout, false), (&sort, false)]);
        expect("0.jsonl", &[(&checkout[..6], true), (&sort[..6], true)]);
        expect("1.jsonl", &[(&checkout, false), (&sort[..8], true)]);
        let guests = [[1, 2, 4].map(|n| checkout[n]), [1, 2, 8].map(|n| sort[n])];
        expect("2.jsonl", &[(&guests[0], true), (&guests[1], true)]);
        expect("3.jsonl", &[(&sort, false)]);
    }
}

#[test]
fn one_interpreted_line_does_not_use_up_the_rate_of_the_next() {
    let scene = Scene::with_policy(&capture_policy(&format!("{STATE}\nrate = '10/s'")));
    ruby(&scene, V9_4, Mode::Interpreted, &["repeat.rb", "20000"]);
    let records = scene.records();
    assert_eq!(messages(&records).iter().filter(|message| **message == "once").count(), 1);
    assert!(scene.status()["policies"]["test"]["skipped"].as_u64().unwrap() > 10_000);
}

#[test]
fn compiled_stacks_run_no_wasm_once_their_methods_are_known() {
    let calls = [100, 600].map(|count| {
        let scene = Scene::with_policy(&capture_policy(STATE));
        ruby(&scene, V9_4, Mode::Compiled, &["repeat.rb", &count.to_string()]);
        let records = scene.records();
        assert_eq!(records.len(), count + 1);
        assert!(stack(&records[count - 1]).contains(&"block in fail_often (repeat.rb:5)".into()));
        scene.status()["plugins"]["jruby"]["calls"].as_u64().unwrap()
    });
    assert_eq!(calls[0], calls[1]);
}

#[test]
fn ruby_and_clojure_share_a_stack() {
    let scene = Scene::with_policy(&capture_policy("class = ['ArgumentError']"));
    ruby_with(&scene, V10_1, Mode::Interpreted, &runtime("clojure-1.12"), &["polyglot.rb"]);
    let [record] = &scene.records()[..] else { panic!("{:?}", scene.records()) };
    let expected = [
        "fail_in_ruby (polyglot.rb:5)",
        "block in <main> (polyglot.rb:11)",
        "clojure.core/relay (:1)",
        "<main> (polyglot.rb:11)",
    ];
    assert_eq!(stack(record), expected);
}

#[test]
fn two_versions_in_separate_class_loaders_share_a_thread() {
    let scene = Scene::with_policy(&capture_policy("class = ['IOError']"));
    let mut command = scene.run(Jdk::get(21).java());
    command.args(["-XX:TieredStopAtLevel=1", "-cp", &java_program("Embedder"), "Embedder"]);
    let run = command.args([V9_4, V10_0].map(|(name, _)| runtime(name))).finish().success();
    assert_eq!(run.notices(), [""; 0]);
    let expected = [0, 1].map(|n| {
        [
            &format!("block in pay{n} (<script>:2)"),
            "*each (<script>:2)",
            &format!("pay{n} (<script>:2)"),
            "<main> (<script>:1)",
        ]
        .map(str::to_owned)
    });
    assert_eq!(scene.records().iter().map(ruby_stack).collect::<Vec<_>>(), expected);
}
