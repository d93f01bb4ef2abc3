//! The classes of methods, objects and locks.

use crate::*;
use stackglot_tests::CAPTURES;

fn policy(on: &str, keys: &str) -> String {
    format!("[[policy]]\nname = '{on}'\non = '{on}'\nto = 'out'\n{keys}\n")
}

/// The oracle is `Method#owner`.
#[test]
fn a_method_has_its_class_whether_it_is_interpreted_or_compiled() {
    let (main, loaded) = (&["owners.rb"][..], &["-e", "load 'owners.rb'"][..]);
    for (version, mode, arguments) in
        [(V9_3, Mode::Mixed, loaded), (V9_4, Mode::Compiled, main), (V10_1, Mode::Dynamic, loaded)]
    {
        let scene = Scene::with_policy(&capture_policy(
            "class = 'ArgumentError'\nframes = 'guest'\nwithin = 'tell'",
        ));
        ruby(&scene, version, mode, arguments);
        let records = scene.records();
        assert_eq!(records.len(), 420);
        for record in records {
            let mut frames =
                record["frames"].as_array().unwrap().iter().filter(|it| it["builtin"].is_null());
            let (frame, owner) =
                (frames.nth(1).unwrap(), record["exception"]["message"].as_str().unwrap());
            let function = frame["function"].as_str().unwrap();
            let (lead, name) = function.split_at(function.rfind(' ').map_or(0, |space| space + 1));
            let expected = (owner != "Point#")
                .then(|| (format!("{lead}{owner}{name}"), &owner[..owner.len() - 1]));
            let found = frame["qualified"].as_str().map(str::to_owned).zip(frame["owner"].as_str());
            assert_eq!(found, expected, "{version:?}");
        }
    }
}

#[test]
fn a_leak_of_one_class_is_told_from_the_garbage_of_its_sibling() {
    const OBJECTS: f64 = 20e6;
    let keys = "interval = '4KiB'\nclass = 'Shop::Entry'\ndepth = 4";
    let policies = policy("live", keys) + &policy("alloc", &keys.replace("4KiB", "512KiB"));
    let scene = Scene::with_policy(&format!("sink.out.path = '{CAPTURES}'\n{policies}"));
    let run = ruby(&scene, V9_4, Mode::Mixed, &["leak.rb", &OBJECTS.to_string()]);
    let kept: f64 = run.stdout.trim().strip_prefix("kept ").unwrap().parse().unwrap();
    let records = scene.records();
    let objects = |trigger: &str, class: &str| -> f64 {
        let own = records.iter().filter(|it| it["trigger"] == trigger && it["class"] == class);
        own.map(|it| it["weight"].as_f64().unwrap()).sum()
    };
    for (trigger, class, truth) in [
        ("live", "Shop::Audit", kept),
        ("alloc", "Shop::Audit", OBJECTS / 2.0),
        ("alloc", "Shop::Receipt", OBJECTS / 2.0),
    ] {
        let found = objects(trigger, class);
        assert!((found / truth - 1.0).abs() < 0.2, "{trigger} {class}: {found} of {truth}");
    }
    assert!(objects("live", "Shop::Receipt") < kept / 20.0);
    assert!(records[0]["host_class"].as_str().unwrap().starts_with("org.jruby."));
}

#[test]
fn a_lock_has_its_ruby_class() {
    let scene = Scene::with_policy(&format!(
        "sink.out.path = '{CAPTURES}'\n{}",
        policy("lock", "class = ['Mutex', 'Monitor']\ndepth = 1")
    ));
    let program = "require 'monitor'
        [Mutex.new, Monitor.new].each { |lock| 2.times.map { Thread.new { lock.synchronize { sleep 0.5 } } }.each(&:join) }";
    ruby(&scene, V10_0, Mode::Mixed, &["-e", program]);
    let mut classes: Vec<_> = scene.records().iter().map(|it| it["class"].clone()).collect();
    classes.dedup();
    assert_eq!(classes, ["Thread::Mutex", "Monitor"]);
}
