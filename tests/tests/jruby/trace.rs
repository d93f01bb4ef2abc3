//! `trace` in a JVM that runs Ruby.

use crate::java_program;
use crate::launch::{Mode, V9_3, V9_4, V10_1, ruby, ruby_with};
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
        for trace in ["none", "top", "guest"] {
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
