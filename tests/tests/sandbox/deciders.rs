//! Deciders run on the application's own threads, so they get tests of their own.

use crate::toy::{HOG, In, LOOP, PANIC, RECURSE, Toy};
use crate::{alphabet, functions, policy};
use stackglot_tests::{Scene, Signal, Value, eventually};
use std::time::Duration;

/// One more policy, named after the plugin that decides for it.
fn decided_by(plugin: &str) -> String {
    format!(
        "[[policy]]\nname = '{plugin}'\non = 'exception'\nclass = 'Alphabet$Failure'\n\
         depth = 4\ndecide = '{plugin}'\nto = ['out']\n"
    )
}

fn scene_of(deciders: &[Toy], tables: &str) -> Scene {
    let policies: String = deciders.iter().map(|toy| decided_by(&toy.name)).collect();
    let scene = Scene::with_policy(&policy(&format!("depth = 4\n{policies}{tables}")));
    deciders.iter().for_each(|toy| toy.install(&scene));
    scene
}

fn records_of(scene: &Scene, policy: &str) -> Vec<Value> {
    scene.records().into_iter().filter(|record| record["policy"] == policy).collect()
}

/// A decider that also owns frames runs as a component, and a mere decider as a core module.
fn both_ways(toy: impl Fn(&str) -> Toy, name: &str) -> [Toy; 2] {
    let owner = toy(&format!("{name}-2")).declares("language = 'toy'\nowns.methods = ['none']");
    [toy(&format!("{name}-1")), owner]
}

const FAULTS: &[(&str, In, &str, &str)] = &[
    ("loops", In::Decide, LOOP, "failed in `decide`: it ran past its time limit of 50ms"),
    ("loops-in-configure", In::Configure, LOOP, "in its start-up, it ran past its time limit"),
    (
        "loops-over-counters",
        In::Decide,
        "(loop (drop (call $add (local.tee $site (i64.add (local.get $site) (i64.const 1))) (i64.const 1))) (br 0))",
        "time limit",
    ),
    ("recurses", In::Decide, RECURSE, "it overflowed its stack"),
    ("hogs-memory", In::Decide, HOG, "memory limit of 16MiB"),
    ("panics", In::Decide, PANIC, "it panicked: the moon is full"),
    (
        "bad-verdict",
        In::Decide,
        "(i32.store (i32.const 0) (i32.const 9))",
        "it broke the plugin interface",
    ),
    ("wild-verdict", In::Decide, "(return (i32.const -8))", "out of bounds"),
    ("wild-string", In::Decide, "(call $class (i32.const -8))", "out of bounds"),
    (
        "peeks-for-ever",
        In::Decide,
        "(i32.store (i32.const 0) (i32.const 2)) (i32.store (i32.const 4) (i32.const 1))",
        "it peeked twice",
    ),
    ("uses-symbols", In::Decide, "(drop (call $text))", "`symbols`, which a decider cannot"),
];

fn hostile_deciders(jdk: u32, command: &str, answer: &str) {
    let mut toys = vec![Toy::decider("good")];
    let mut expected = Vec::new();
    for &(name, place, code, message) in FAULTS {
        let toy = |name: &str| Toy::decider(name).text("panic: the moon is full").with(place, code);
        toys.extend(both_ways(toy, name));
        expected.extend([message; 2]);
    }
    // Asking for a string makes the host call the allocator, which asks for a string.
    let reenters = Toy::decider("reenters")
        .with(In::Realloc, "(if (global.get $count) (then (call $class (i32.const 64))))")
        .with(In::Decide, "(global.set $count (i32.const 1)) (call $class (i32.const 64))");
    toys.push(reenters);
    expected.push("it overflowed its stack");

    let scene = scene_of(&toys, "");
    let mut jvm = alphabet(&scene, jdk, &["-Xss256k", "-Xcheck:jni"]);
    assert_eq!(jvm.ask(command), answer);
    assert_eq!(jvm.ask("throw 10 after"), "caught 10");
    let after = |record: &&Value| record["exception"]["message"] == "after";
    eventually("the records", || {
        (records_of(&scene, "good").iter().filter(after).count() == 10).then_some(())
    });
    let finished = jvm.finish().success();
    let plugins = &scene.status()["plugins"];
    for (toy, message) in toys[1..].iter().zip(&expected) {
        let notice = finished.one_notice(&format!("`{}`", toy.name));
        assert!(notice.contains(message), "{notice}");
        assert_eq!(plugins[&toy.name]["set_aside"], true, "{}", toy.name);
    }
    assert_eq!(finished.stderr.lines().count(), expected.len(), "{}", finished.stderr);
    assert_eq!(finished.stdout, format!("{answer}\ncaught 10\n"));
    // In the last few frames of a full stack, there is no room to call the agent at all.
    let [decided, all] = ["good", "test"].map(|policy| records_of(&scene, policy).len());
    assert!(decided == all && all >= 20, "{decided} of {all}");
}

#[test]
fn hostile_deciders_on_a_small_stack() {
    hostile_deciders(17, "throw 10 shallow", "caught 10");
    hostile_deciders(25, "throw 10 shallow", "caught 10");
}

#[test]
fn hostile_deciders_at_the_bottom_of_a_full_stack() {
    hostile_deciders(17, "bottom 40", "made 40");
    hostile_deciders(25, "bottom 40", "made 40");
}

#[test]
fn a_decider_sees_the_event_and_the_message_only_with_its_grant() {
    // Peeks at two frames, then logs the class, the thread, the second function and the message.
    let report = "(if (i32.eqz (local.get $peeked)) (then
          (i32.store (i32.const 0) (i32.const 2)) (i32.store (i32.const 4) (i32.const 2))
          (return (i32.const 0))))
        (call $class (i32.const 64)) (call $say_string_at (i32.const 68))
        (call $thread_name (i32.const 64)) (call $say_string_at (i32.const 64))
        (call $frames (i32.const 64))
        (call $say_string_at (i32.add (i32.load (i32.const 64)) (i32.const 44)))
        (call $say_string_at (i32.add (i32.load (i32.const 64)) (i32.const 56)))
        (call $message (i32.const 64))
        (if (i32.load8_u (i32.const 64)) (then (call $say_string_at (i32.const 68))))";
    let toy = |name: &str| {
        Toy::decider(name).declares("decider.messages = true").with(In::Decide, report)
    };
    let toys = [both_ways(toy, "granted"), both_ways(toy, "denied")].concat();
    let tables =
        "[plugin.granted-1]\nallow = ['messages']\n[plugin.granted-2]\nallow = ['messages']";
    let scene = scene_of(&toys, tables);
    let mut jvm = alphabet(&scene, 25, &[]);
    jvm.ask("throw 1 private");
    let finished = jvm.finish().success();
    for Toy { name, .. } in &toys {
        let prefix = format!("stackglot: plugin `{name}` says: ");
        let said: Vec<_> =
            finished.stderr.lines().filter_map(|line| line.strip_prefix(&prefix)).collect();
        let mut expected = vec!["Alphabet$Failure", "main", "Alphabet.b", "Alphabet.java"];
        if name.starts_with("granted") {
            expected.push("private");
        } else {
            let notice = finished.one_notice(&format!("[plugin.{name}]"));
            assert!(notice.ends_with("allow = [\"messages\"]"), "{notice}");
        }
        assert_eq!(said, expected, "{}", finished.stderr);
    }
}

#[test]
fn a_component_loads_as_it_is() {
    let scene = Scene::with_policy(&policy("decide = 'component'"));
    scene.write("plugins/component.wasm", wat::parse_str(include_str!("component.wat")).unwrap());
    let mut jvm = alphabet(&scene, 17, &[]);
    jvm.ask("throw 1 once");
    assert_eq!(jvm.finish().success().stderr, "");
    assert_eq!(functions(&scene.records()[0]), ["Alphabet.a", "Alphabet.b"]);
}

#[test]
fn all_threads_share_the_counters() {
    let first_hundred = "(i32.store (i32.const 0) (i64.le_s (call $add (i64.const 7) (i64.const 1)) (i64.const 100)))";
    let toys = both_ways(|name| Toy::decider(name).with(In::Decide, first_hundred), "counts");
    let scene = scene_of(&toys, "");
    let mut jvm = alphabet(&scene, 25, &[]);
    jvm.ask("load 16 1");
    eventually("many events", || (records_of(&scene, "test").len() > 2000).then_some(()));
    assert_eq!(jvm.finish().success().stderr, "");
    let captures =
        |toy: Toy| records_of(&scene, &toy.name).iter().filter(|it| it["repeat"] != true).count();
    assert_eq!(toys.map(captures), [100, 100]);
}

#[test]
fn deciding_leaves_no_mapping_behind_for_each_thread() {
    let scene = scene_of(&[Toy::decider("good")], "");
    let mut jvm = alphabet(&scene, 17, &["-Xss512k"]);
    jvm.ask("load 100 100000");
    eventually("each thread", || (records_of(&scene, "good").len() >= 100).then_some(()));
    // Wasmtime's signal stack is 256 KiB above a guard page.
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", jvm.pid())).unwrap();
    let size = |line: &str| {
        let mut ends = line.split([' ', '-']).map(|end| u64::from_str_radix(end, 16).unwrap());
        ends.next().unwrap().abs_diff(ends.next().unwrap())
    };
    let signal_stacks = maps.lines().filter(|line| size(line) == 256 << 10).count();
    assert!(signal_stacks < 30, "{signal_stacks} in:\n{maps}");
    jvm.finish().success();
}

#[test]
fn a_decider_that_is_always_slow_is_set_aside() {
    // A few milliseconds: well inside its limit, and far too long for every exception.
    let slow = Toy::decider("slow").with(In::Decide, "(call $spin (i32.const 5000000))");
    let scene = scene_of(&[slow], "");
    let mut jvm = alphabet(&scene, 17, &[]);
    jvm.ask("load 4 0");
    jvm.wait_for_stderr("its slow verdicts held application threads");
    jvm.finish().success();
    assert_eq!(scene.status()["plugins"]["slow"]["set_aside"], true);
}

#[test]
fn a_good_plugin_is_not_blamed_for_stops_collections_or_a_busy_machine() {
    // Each call takes a millisecond or so, so that the pauses land inside calls.
    let work = "(call $spin (i32.const 1000000))";
    let decider = Toy::decider("steady").with(In::Decide, work);
    let limits = "[plugin.steady]\nlimits.time = '20ms'\n[plugin.good]\nlimits.time = '20ms'";
    let scene = scene_of(&[decider], limits);
    let language = Toy::language("good", "a");
    language.with(In::Transform, &format!("{work} {}", crate::toy::REPLACE)).install(&scene);

    let mut jvm = alphabet(&scene, 25, &[]);
    jvm.ask("collect 20");
    jvm.ask("load 4 10");
    for _ in 0..20 {
        let so_far = scene.records().len();
        eventually("progress", || (scene.records().len() > so_far).then_some(()));
        jvm.signal(Signal::STOP);
        // The length of the stop is the test's input: five time limits.
        std::thread::sleep(Duration::from_millis(100));
        jvm.signal(Signal::CONT);
    }
    assert_eq!(jvm.finish().success().stderr, "");
    assert!(scene.records().iter().all(|record| functions(record)[0] == "good"));
    let plugins = &scene.status()["plugins"];
    assert_eq!([&plugins["good"]["set_aside"], &plugins["steady"]["set_aside"]], [false, false]);
}
