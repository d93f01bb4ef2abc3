//! The `kotlin` plugin, on real compilers and runtimes.

mod ktor;
mod launch;
mod random;
mod stated;

use launch::{VERSIONS, class_path, classes, java};
use stackglot_tests::{Finished, Jdk, Scene, Value, capture_policy, frames, json, program_with};
use std::fs;

const STATE: &str = "class = ['java.lang.IllegalStateException']";
const NUMBER: &str = "class = ['java.lang.NumberFormatException']";
const SANDWICH: &str = "shop.cart.SandwichKt";

fn stacks_are_as_stated(version: &str, jdk: u32, flags: &[&str]) {
    // Cancellations are of this class too, so they would be counted if they were not internal.
    let scene = Scene::with_policy(&capture_policy(STATE));
    let run = java(&scene, jdk, &[flags, &["-cp", &class_path(version), "shop.ProbeKt"]].concat());
    assert_eq!(run.notices(), [""; 0]);
    // Two calls cannot be told from the default arguments of what they call, and so have no line.
    stated::compare(&run.stdout, &scene.records(), 2);
}

#[test]
fn on_2_0() {
    stacks_are_as_stated("2.0", 17, &[]);
}

#[test]
fn on_2_4() {
    // With assertions on, coroutines copy exceptions; a copy must not be recorded.
    stacks_are_as_stated("2.4", 25, &["-ea"]);
}

#[test]
fn suspended_callers_are_found_in_compiled_frames() {
    let only = "-XX:CompileCommand=compileonly,kotlin.coroutines.jvm.internal.*::*";
    stacks_are_as_stated("2.4", 21, &["-Xcomp", "-XX:CompileCommand=quiet", only]);
}

/// A record's frames, with `~` before a suspended one, and without the JDK's own lines.
fn outline(record: &Value) -> Vec<String> {
    let outline = |(text, frame): (String, &Value)| match text.strip_prefix("java java.") {
        Some(_) => format!("java {}", frame["function"].as_str().unwrap()),
        None if frame["async"] == true => format!("~{text}"),
        None => text,
    };
    let mut all: Vec<String> =
        frames(record).into_iter().zip(record["frames"].as_array().unwrap()).map(outline).collect();
    all.dedup();
    all
}

const SANDWICH_STACK: [&str; 9] = [
    "java java.lang.NumberFormatException.forInputString",
    "java java.lang.Integer.parseInt",
    "kotlin shop.cart.Item.compareTo.<lambda> Sandwich.kt:13",
    "kotlin shop.cart.logged Sandwich.kt:8",
    "kotlin shop.cart.Item.compareTo Sandwich.kt:12",
    "java java.util.Collections.min",
    "kotlin shop.cart.cheapest Sandwich.kt:21",
    "~kotlin shop.cart.checkout Sandwich.kt:25",
    "kotlin shop.cart.main Sandwich.kt:30",
];

#[test]
fn classes_that_are_unloaded_at_once_keep_their_inlined_and_suspended_frames() {
    let scene = Scene::with_policy(&capture_policy(NUMBER));
    let unloader = program_with(launch::programs().join("Unloader"), &Jdk::get(17), &[]);
    java(&scene, 21, &["-cp", &unloader, "Unloader", SANDWICH, &class_path("2.4")]);
    let records = scene.records();
    assert_eq!(records.len(), 5);
    for record in &records {
        assert_eq!(outline(record)[..SANDWICH_STACK.len()], SANDWICH_STACK);
    }
}

#[test]
fn two_versions_in_one_jvm_keep_java_frames_in_order() {
    let scene = Scene::with_policy(&capture_policy(NUMBER));
    let loaders = program_with(launch::programs().join("Loaders"), &Jdk::get(17), &[]);
    let [old, new] = VERSIONS.map(class_path);
    java(&scene, 21, &["-cp", &loaders, "Loaders", SANDWICH, &old, &new]);
    let records = scene.records();
    assert_eq!(records.len(), 2);
    for record in &records {
        let stack = outline(record);
        assert_eq!(stack[..SANDWICH_STACK.len()], SANDWICH_STACK);
        assert_eq!(stack.last().unwrap(), "java Loaders.main Loaders.java:17");
        assert_eq!(record["plugins"], json!(["kotlin"]));
    }
}

/// Runs the sandwich with some bytes of one of its classes replaced.
fn run_altered(scene: &Scene, class: &str, from: &[u8], to: &[u8]) -> Finished {
    let mut bytes = fs::read(classes("2.4").join(class)).unwrap();
    let places: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(from)).collect();
    assert!(!places.is_empty());
    places.iter().for_each(|&at| bytes[at..at + to.len()].copy_from_slice(to));
    scene.write(class, bytes);
    java(scene, 17, &["-cp", &format!(".:{}", class_path("2.4")), SANDWICH])
}

#[test]
fn a_class_from_an_unknown_version_stays_java() {
    let scene = Scene::with_policy(&capture_policy(NUMBER));
    // The integer constant that starts the version in `@Metadata`.
    let run = run_altered(&scene, "shop/cart/Item.class", &[3, 0, 0, 0, 2], &[3, 0, 0, 0, 9]);
    run.one_notice("does not know Kotlin 9");
    let stack = outline(&scene.records()[0]);
    assert_eq!(stack[2], "java shop.cart.Item.compareTo Sandwich.kt:13");
    assert_eq!(stack[4..], SANDWICH_STACK[5..]);
}

#[test]
fn a_damaged_source_map_leaves_its_frames_unresolved() {
    let scene = Scene::with_policy(&capture_policy(NUMBER));
    run_altered(&scene, "shop/cart/Item.class", b"*L\n1#1", b"*L\n?#1");
    let record = &scene.records()[0];
    let mut frames = record["frames"].as_array().unwrap().iter();
    let frame = frames.find(|frame| frame["function"] == "shop.cart.Item.compareTo").unwrap();
    assert_eq!((&frame["lang"], &frame["unresolved"]), (&"java".into(), &true.into()));
}

#[test]
fn the_source_map_is_found_in_its_annotation_if_the_attribute_is_gone() {
    let scene = Scene::with_policy(&capture_policy(NUMBER));
    run_altered(&scene, "shop/cart/Item.class", b"\x14SourceDebugExtension", b"\x14X");
    assert_eq!(outline(&scene.records()[0]), SANDWICH_STACK);
}

#[test]
fn depth_counts_inlined_and_suspended_frames() {
    let scene = Scene::with_policy(&capture_policy(&format!("{NUMBER}\ndepth = 8")));
    java(&scene, 25, &["-cp", &class_path("2.0"), SANDWICH]);
    let record = &scene.records()[0];
    let stack = outline(record);
    assert_eq!((frames(record).len(), &record["truncated"]), (8, &true.into()));
    assert_eq!(stack, SANDWICH_STACK[..stack.len()]);
}

#[test]
fn stacks_with_nothing_inlined_run_no_wasm_once_their_methods_are_known() {
    let class_path = class_path("2.4");
    let calls = [10, 500].map(|count| {
        let scene = Scene::with_policy(&capture_policy(STATE));
        java(&scene, 21, &["-cp", &class_path, "shop.repeat.RepeatKt", &count.to_string()]);
        let records = scene.records();
        assert_eq!(records.len(), count);
        assert_eq!(frames(&records[0])[0], "kotlin shop.repeat.fail Repeat.kt:4");
        scene.status()["plugins"]["kotlin"]["calls"].as_u64().unwrap()
    });
    assert_eq!(calls[0], calls[1]);
}
