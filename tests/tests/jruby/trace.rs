//! `trace` in a JVM that runs Ruby.

use crate::java_program;
use crate::launch::{Mode, V9_3, V9_4, V10_0, V10_1, ruby, ruby_with};
use stackglot_tests::Scene;

fn scene(class: &str, trace: &str) -> Scene {
    Scene::with_policy(&format!(
        "[[policy]]\nname = 'test'\non = 'exception'\nclass = '{class}'\ntrace = '{trace}'"
    ))
}

#[test]
fn rubys_own_stacks_are_unchanged_by_a_trace_on_every_throwable() {
    for (version, mode) in [(V9_3, Mode::Compiled), (V10_1, Mode::Interpreted)] {
        let printed = |trace| {
            ruby(&scene("java.lang.Throwable", trace), version, mode, &["own_stacks.rb"]).stdout
        };
        let unchanged = printed("keep");
        assert_eq!(unchanged.matches("inner").count(), 5, "{unchanged}");
        for trace in ["none", "top", "guest", "fast"] {
            assert_eq!(printed(trace), unchanged, "{version:?}, {trace}");
        }
    }
}

#[test]
fn guest_puts_ruby_frames_into_a_java_exception() {
    for mode in [Mode::Compiled, Mode::Interpreted] {
        let scene = scene("java.lang.NumberFormatException", "guest");
        let printed =
            ruby_with(&scene, V9_4, mode, &java_program("Parser"), &["java_trace.rb"]).stdout;
        let expected = [
            "Parser.parse(Parser.java:6)",
            "<ruby>.price(java_trace.rb:5)",
            "<ruby>.block in <main>(java_trace.rb:9)",
            "<ruby>.each(java_trace.rb:8)",
            "<ruby>.<main>(java_trace.rb:8)",
        ];
        assert_eq!(printed.lines().collect::<Vec<_>>(), expected, "{mode:?}");
    }
}

#[test]
fn backtraces_are_unchanged_under_fast_which_tells_of_the_wrapper() {
    for (version, mode) in [(V9_4, Mode::Mixed), (V10_1, Mode::Dynamic)] {
        let [unchanged, fast] =
            ["keep", "fast"].map(|it| ruby(&scene("*", it), version, mode, &["cut_backtraces.rb"]));
        assert_eq!(fast.stdout, unchanged.stdout);
        fast.one_notice("stackglot.rb");
    }
}

#[test]
fn none_and_top_cut_the_backtraces_of_the_classes_that_they_name() {
    let policies = "policy = [
        { name = 'kept', on = 'exception', class = 'Kept', trace = 'keep' },
        { name = 'java', on = 'exception', class = ['*Error', '*', 'java.lang.Throwable'], trace = 'none' },
        { name = 'top', on = 'exception', class = 'Errno::*', trace = 'top', trace_depth = 4 },
        { name = 'none', on = 'exception', class = 'Retry', trace = 'none' },
    ]";
    for (version, mode) in [
        (V9_3, Mode::Compiled),
        (V9_4, Mode::Interpreted),
        (V10_0, Mode::Mixed),
        (V10_1, Mode::Dynamic),
    ] {
        let printed = |scene| ruby(&scene, version, mode, &["cut_backtraces.rb"]).stdout;
        let (whole, cut) = (printed(scene("*", "keep")), printed(Scene::with_policy(policies)));
        let expected = whole.lines().map(|line| match line.split_once('|').unwrap().0 {
            name @ ("Retry" | "Later") => format!("{name}|"),
            "Errno::EAGAIN" => Vec::from_iter(line.split('|').take(1 + 4)).join("|"),
            _ => line.to_owned(),
        });
        assert!(whole.lines().take(5).all(|line| line.split('|').count() > 9), "{whole}");
        assert_eq!(Vec::from_iter(cut.lines()), Vec::from_iter(expected), "{version:?}, {mode:?}");
    }
}

#[test]
fn styles_of_backtrace_that_show_java_frames_keep_them_under_fast() {
    for (version, style) in [(V9_3, "raw"), (V10_0, "full")] {
        let run = |trace| {
            let scene = scene("*", trace);
            scene.write(".jrubyrc", format!("backtrace.style={style}\n"));
            ruby(&scene, version, Mode::Mixed, &["cut_backtraces.rb"]).stdout
        };
        let [unchanged, fast] = ["keep", "fast"].map(run);
        assert!(unchanged.contains("CachingCallSite.java"), "{unchanged}");
        assert_eq!(fast, unchanged);
    }
}
