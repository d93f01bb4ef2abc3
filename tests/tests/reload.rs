//! Editing the policy while the JVM runs.

use stackglot_tests::*;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;

const CLASSES: [&str; 2] = ["java.io.IOException", "java.lang.IllegalStateException"];

fn capturing(class: &str) -> String {
    capture_policy(&format!("class = '{class}'"))
}

/// A JVM that has reached `main`.
fn start(scene: &Scene) -> Live {
    let mut jvm =
        scene.run(Jdk::get(17).java()).args(["-cp", &program("Console"), "Console"]).start();
    jvm.ask("repeat 0 1");
    jvm
}

/// Saves policies that capture each class in turn, and throws both classes under each.
fn follows(scene: &Scene, save: impl Fn(&str)) {
    let (mut jvm, mut expected) = (start(scene), Vec::new());
    for round in 1..=6 {
        save(&capturing(CLASSES[round % 2]));
        jvm.wait_for_stderr("reloaded");
        for class in CLASSES {
            jvm.ask(&format!("throw {class} {round} {class}"));
        }
        expected.push(format!("{round} {}", CLASSES[round % 2]));
    }
    assert_eq!(jvm.finish().success().notices().len(), 6, "a normal save causes no complaint");
    assert_eq!(messages(&scene.records()), expected);
    assert_eq!(scene.status()["reloads"], 6);
}

#[test]
fn follows_a_save_in_place() {
    let scene = Scene::with_policy(&capturing(CLASSES[0]));
    follows(&scene, |text| fs::write(scene.path(POLICY), text).unwrap());
}

#[test]
fn follows_a_rename_over_the_file() {
    let scene = Scene::with_policy(&capturing(CLASSES[0]));
    follows(&scene, |text| drop(scene.write(POLICY, text)));
}

#[test]
fn follows_delete_then_create() {
    let scene = Scene::with_policy(&capturing(CLASSES[0]));
    follows(&scene, |text| {
        fs::remove_file(scene.path(POLICY)).unwrap();
        fs::write(scene.path(POLICY), text).unwrap();
    });
}

#[test]
fn follows_a_config_map_swap() {
    let scene = Scene::new();
    let publish = |text: &str| {
        let old = fs::read_link(scene.path("..data"));
        let new = tempfile::tempdir_in(scene.root()).unwrap().keep();
        fs::write(new.join(POLICY), text).unwrap();
        symlink(new, scene.path("..data_tmp")).unwrap();
        fs::rename(scene.path("..data_tmp"), scene.path("..data")).unwrap();
        old.iter().for_each(|old| fs::remove_dir_all(old).unwrap());
    };
    publish(&capturing(CLASSES[0]));
    symlink(format!("..data/{POLICY}"), scene.path(POLICY)).unwrap();
    follows(&scene, publish);
}

#[test]
fn an_absent_empty_or_invalid_file_leaves_the_last_good_rules_with_one_message() {
    let scene = Scene::with_policy(&capturing(CLASSES[0]));
    let mut jvm = start(&scene);
    let cases = [
        (None, "cannot read the policy"),
        (Some(String::new()), "is empty"),
        (Some(capture_policy("class = ['java.io.IO")), "policy.toml:9:"),
        (Some(capture_policy("\ndecide = 'nobody'")), "policy.toml:10:10: "),
    ];
    for (content, complaint) in &cases {
        match content {
            Some(text) => fs::write(scene.path(POLICY), text).unwrap(),
            None => fs::remove_file(scene.path(POLICY)).unwrap(),
        }
        jvm.wait_for_stderr(complaint);
        jvm.ask(&format!("throw {} {complaint}", CLASSES[0]));
    }
    assert_eq!(jvm.finish().success().notices().len(), cases.len());
    assert_eq!(messages(&scene.records()), cases.map(|(_, complaint)| complaint));
    assert!(scene.status()["last_error"].as_str().unwrap().contains("nobody"));
}

#[test]
fn half_a_file_is_not_applied_even_when_it_is_valid() {
    let scene = Scene::with_policy(&capturing(CLASSES[0]));
    let mut jvm = start(&scene);
    scene.write(POLICY, capturing(CLASSES[0]) + "depth = 1");
    jvm.wait_for_stderr("reloaded");

    // Without its last line, this policy would capture every class.
    let mut file = File::create(scene.path(POLICY)).unwrap();
    file.write_all(capture_policy("").as_bytes()).unwrap();
    // Time in which the agent must do nothing.
    std::thread::sleep(std::time::Duration::from_millis(1500));
    jvm.ask(&format!("throw {} while half written", CLASSES[1]));
    writeln!(file, "class = '{}'", CLASSES[1]).unwrap();
    drop(file);
    jvm.wait_for_stderr("reloaded");
    jvm.ask(&format!("throw {} when whole", CLASSES[1]));
    jvm.finish().success();
    assert_eq!(messages(&scene.records()), ["when whole"]);
}

/// Each generation moves the policy `test` within the file, beside another that comes and goes.
fn generation(number: u64, keys: &str) -> String {
    let passing = format!(
        "[[policy]]\nname = 'passing-{number}'\non = 'exception'\nclass = 'None'\nto = 'out'\n"
    );
    let staying = capture_policy(&format!("class = 'Console$Load'\ndepth = 1\n{keys}"));
    let [first, second] =
        if number.is_multiple_of(2) { [passing, staying] } else { [staying, passing] };
    format!("{first}{second}[labels]\ngeneration = '{number}'\n")
}

/// Reads the captures as they grow. There are too many to parse in full.
struct Tail {
    file: BufReader<File>,
    line: String,
    generation: u64,
    /// For each thread, the numbers of its exceptions.
    numbers: BTreeMap<u64, Vec<u64>>,
    /// The records that only carry a count.
    counting: u64,
    weight: u64,
}

impl Tail {
    fn new(scene: &Scene) -> Self {
        let file =
            BufReader::new(eventually("the captures", || File::open(scene.path(CAPTURES)).ok()));
        Self {
            file,
            line: String::new(),
            generation: 0,
            numbers: BTreeMap::new(),
            counting: 0,
            weight: 0,
        }
    }

    fn catch_up(&mut self) -> &Self {
        while self.file.read_line(&mut self.line).unwrap() > 0 && self.line.ends_with('\n') {
            let mut rest = self.line.split_once("\"weight\":").unwrap().1;
            self.weight += rest.split(',').next().unwrap().parse::<u64>().unwrap();
            if rest.contains("\"repeat\":true") || rest.contains("[other]") {
                self.counting += 1;
                self.line.clear();
                continue;
            }
            let [thread, generation, number] = ["\"worker-", "\"generation\":\"", "\"message\":\""]
                .map(|key| {
                    let (value, after) = rest.split_once(key).unwrap().1.split_once('"').unwrap();
                    rest = after;
                    value.parse().unwrap()
                });
            self.generation = self.generation.max(generation);
            self.numbers.entry(thread).or_default().push(number);
            self.line.clear();
        }
        self
    }

    fn wait_for_generation(&mut self, number: u64) {
        eventually("the next generation", || (self.catch_up().generation == number).then_some(()));
    }
}

fn thrown(jvm: &mut Live) -> Vec<u64> {
    jvm.ask("stop").split(' ').map(|count| count.parse().unwrap()).collect()
}

fn counts(scene: &Scene) -> [u64; 4] {
    let counts = &scene.status()["policies"]["test"];
    ["matched", "written", "skipped", "dropped"].map(|key| counts[key].as_u64().unwrap())
}

#[test]
fn a_thousand_reloads_under_load_lose_and_duplicate_nothing() {
    let scene = Scene::with_policy(&generation(0, ""));
    let (began, mut jvm) = (std::time::Instant::now(), start(&scene));
    jvm.ask("load 8 1250 5");
    let mut tail = Tail::new(&scene);
    for number in 1..=1000 {
        let (path, text) = (scene.path(POLICY), generation(number, ""));
        match number % 3 {
            0 => drop(scene.write(POLICY, text)),
            1 => fs::write(path, text).unwrap(),
            _ => fs::remove_file(&path).and_then(|()| fs::write(path, text)).unwrap(),
        }
        tail.wait_for_generation(number);
    }
    let thrown = thrown(&mut jvm);
    scene.write(POLICY, "[[polcy]]");
    jvm.wait_for_stderr("did you mean `policy`?");
    // A slow disk draws the run out, and each second allows one more message.
    let most = 50 + began.elapsed().as_secs() as usize;
    assert!(jvm.finish().success().notices().len() < most, "reloads must not flood");

    let total = thrown.iter().sum();
    assert_eq!(counts(&scene), [total, total, 0, 0]);
    assert_eq!(scene.status()["reloads"], 1000);
    assert_eq!(tail.catch_up().numbers.len(), 8);
    for (mut numbers, count) in tail.numbers.into_values().zip(thrown) {
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(0..count), "each exception is written exactly once");
    }
}

#[test]
fn under_overload_every_match_is_written_skipped_or_dropped() {
    let scene = Scene::with_policy(&generation(0, ""));
    let mut jvm = start(&scene);
    jvm.ask("load 8 0 1");
    let mut tail = Tail::new(&scene);
    for (number, keys) in (1..).zip(["rate = '100/s'", "decide = 'budget'", "", "rate = '10/s'"]) {
        scene.write(POLICY, generation(number, keys));
        jvm.wait_for_stderr("reloaded");
    }
    tail.wait_for_generation(4);
    let total: u64 = thrown(&mut jvm).iter().sum();
    jvm.finish().success();

    let [matched, written, skipped, dropped] = counts(&scene);
    assert_eq!((matched, written + skipped + dropped), (total, total));
    assert!(skipped > 0);
    assert_eq!(tail.catch_up().weight, total);
    let mut lines = tail.counting;
    for mut numbers in tail.numbers.into_values() {
        numbers.sort_unstable();
        assert!(numbers.is_sorted_by(|a, b| a < b), "no exception is written twice");
        lines += numbers.len() as u64;
    }
    assert_eq!(lines, written);
}
