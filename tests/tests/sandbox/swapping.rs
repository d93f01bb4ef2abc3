//! Plugin files that come, change and go while the JVM runs.

use crate::toy::{In, LOOP, PICKY, Toy};
use crate::{alphabet, await_top, functions, policy, top};
use stackglot_tests::{CAPTURES, Jdk, Launch, POLICY, Scene, Value, eventually, program};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};

/// Renames `a` and `c` in `classify`, whose answers the host remembers, and `b` and `d` in `transform`.
fn version(text: &str) -> Toy {
    let odd_letters = "(call $describe (local.get $method) (i32.const 64))
        (if (i32.and (i32.load8_u (i32.load (i32.const 84))) (i32.const 1))
          (then (call $rename (call $text))))";
    Toy::language("toy", "abcd").text(text).with(In::Classify, odd_letters)
}

#[test]
fn a_plugin_can_be_added_replaced_and_removed() {
    let scene = Scene::with_policy(&policy(""));
    let mut jvm = alphabet(&scene, 17, &[]);
    jvm.wait_for_stderr("cannot read the plugin folder");
    assert_eq!(top(&scene, &mut jvm)[0], "Alphabet.a");
    version("one").install(&scene);
    await_top(&scene, &mut jvm, &["one"; 4]);
    fs::write(scene.path("plugins/toy.wasm"), version("two").bytes()).unwrap();
    await_top(&scene, &mut jvm, &["two"; 4]);
    fs::remove_file(scene.path("plugins/toy.wasm")).unwrap();
    await_top(&scene, &mut jvm, &["Alphabet.a", "Alphabet.b"]);
    jvm.finish().success();
}

#[test]
fn a_broken_replacement_leaves_the_old_one_running() {
    let scene = Scene::with_policy(&policy("[plugin.toy]\nconfig.key = 1"));
    version("old").install(&scene);
    let mut jvm = alphabet(&scene, 25, &[]);
    await_top(&scene, &mut jvm, &["old"; 4]);
    let whole = version("new").bytes();
    let broken = [
        (whole[..whole.len() - 9].to_vec(), "truncated"),
        (Vec::new(), "it is empty"),
        (version("new").interface("2.0").bytes(), "interface 2.0"),
        (version("new").with(In::Items, "(func (result i32))").bytes(), "it does not compile"),
        (version("new").with(In::Configure, LOOP).bytes(), "in its start-up"),
        (version("no keys").with(In::Configure, PICKY).bytes(), "rejects its `config`: no keys"),
    ];
    for (round, (bytes, message)) in broken.iter().enumerate() {
        scene.write("plugins/toy.wasm", bytes);
        let notice = jvm.wait_for_stderr(message);
        assert!(notice.ends_with("the version that was loaded before stays in use"), "{notice}");
        // It outlives a reload too, with no second message.
        let depth = 10 + round;
        scene.write(POLICY, policy(&format!("depth = {depth}\n[plugin.toy]\nconfig.key = 1")));
        let stack =
            eventually("the reload", || Some(top(&scene, &mut jvm)).filter(|s| s.len() == depth));
        assert_eq!(stack[..4], ["old"; 4]);
    }
    version("mended").install(&scene);
    await_top(&scene, &mut jvm, &["mended"; 4]);
    let finished = jvm.finish().success();
    broken.iter().for_each(|(_, message)| _ = finished.one_notice(message));
}

#[test]
fn a_plugin_that_was_set_aside_returns_when_its_settings_change() {
    let scene = Scene::with_policy(&policy("[plugin.toy]\nlimits.memory = '1MiB'"));
    version("roomy").install(&scene);
    let mut jvm = alphabet(&scene, 17, &[]);
    assert_eq!(top(&scene, &mut jvm)[0], "Alphabet.a");
    jvm.wait_for_stderr("memory limit of 1MiB");
    scene.write(POLICY, policy("[plugin.toy]\nlimits.memory = '4MiB'"));
    await_top(&scene, &mut jvm, &["roomy"; 4]);
    jvm.finish().success();
}

/// Anonymous resident KiB, mappings and open files.
fn footprint(pid: u32) -> [usize; 3] {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    [
        resident.trim_end_matches("kB").trim().parse().unwrap(),
        fs::read_to_string(format!("/proc/{pid}/maps")).unwrap().lines().count(),
        fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(),
    ]
}

#[test]
fn five_hundred_swaps_under_load_mix_no_stack_and_leak_nothing() {
    // Each instance dirties 1 MiB, so that a leak of one would be plain.
    let ballast = "(memory.fill (i32.const 0x100000) (i32.const 1) (i32.const 0x100000))";
    let swap_in = |scene: &Scene, number: u32| {
        let toy = version(&format!("v{number}")).declares("decider.per_site = false");
        toy.with(In::Configure, ballast).install(scene);
    };
    let scene = Scene::with_policy(&policy("depth = 5\ndecide = 'toy'"));
    swap_in(&scene, 0);
    let mut java = scene.java_with_agent(&Jdk::get(25), &[]);
    java.args(["-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch", "-XX:TieredStopAtLevel=1"]);
    java.env("XDG_CACHE_HOME", scene.path("cache"));
    let mut jvm = java.args(["-cp", &program("Alphabet"), "Alphabet"]).start();
    jvm.ask("load 4 4");

    let mut captures =
        BufReader::new(eventually("records", || File::open(scene.path(CAPTURES)).ok()));
    let mut line = String::new();
    let mut await_version = |number: u32| {
        eventually(&format!("version {number}"), || {
            while captures.read_line(&mut line).unwrap() > 0 && line.ends_with('\n') {
                let record: Value = serde_json::from_str(&std::mem::take(&mut line)).unwrap();
                let stack = functions(&record);
                assert!(stack[0].starts_with('v'), "{stack:?}");
                assert_eq!(stack, [stack[0], stack[0], stack[0], stack[0], "Alphabet.e"]);
                if stack[0] == format!("v{number}") {
                    return Some(());
                }
            }
            None
        });
    };
    let mut early = [0; 3];
    for number in 1..=500 {
        swap_in(&scene, number);
        await_version(number);
        if number == 100 {
            early = footprint(jvm.pid());
        }
    }
    let late = footprint(jvm.pid());
    println!("KiB, mappings and files after 100 swaps: {early:?}; after 500: {late:?}");
    for ((early, late), slack) in early.iter().zip(late).zip([24 << 10, 150, 8]) {
        assert!(late < early + slack, "grew from {early} to {late}");
    }
    let finished = jvm.finish().success();
    assert!(finished.notices().iter().all(|n| n.contains("reloaded")), "{}", finished.stderr);
    assert_eq!(fs::read_dir(scene.path("cache/stackglot/code")).unwrap().count(), 128);
}
