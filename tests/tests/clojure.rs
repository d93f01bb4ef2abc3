//! The `clojure` plugin, on real runtimes.

use stackglot_tests::{
    Finished, Jdk, Launch, Scene, Value, capture_policy, frames, messages, repository, runtime,
};

const STATE: &str = "class = ['java.lang.IllegalStateException']";

/// Runs `clojure.main` with these arguments, which find programs by name.
fn clojure(scene: &Scene, (name, jdk): (&str, u32), arguments: &[&str]) -> Finished {
    let programs = repository().join("plugins/clojure/tests/programs");
    let class_path = format!("{}:{}:.", runtime(name), programs.display());
    let mut command = scene.run(Jdk::get(jdk).java());
    command.env("LC_ALL", "C.UTF-8").args(["-XX:TieredStopAtLevel=1", "-cp", &class_path]);
    let finished = command.arg("clojure.main").args(arguments).finish().success();
    assert_eq!(finished.notices(), [""; 0]);
    finished
}

/// Drops the digits after each `marker`, which becomes `replacement` where there were any.
fn without_numbers(name: &str, marker: &str, replacement: &str) -> String {
    let mut parts = name.split(marker);
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |name, part| {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
        name + if rest.len() < part.len() { replacement } else { marker } + rest
    })
}

/// The frames that Clojure's own `stack-element-str` gives, one for each call, with the JDK's.
fn expected_frames(fields: &[&str]) -> Vec<String> {
    let mut expected = Vec::new();
    let mut callee = ("", "");
    for field in fields {
        let (method, text) = field.split_once(' ').unwrap();
        let (name, place) = text.trim_end_matches(')').split_once(" (").unwrap();
        let has_no_line = place.ends_with(":-1");
        let passes_on = callee.1 == name
            && method != "invokeStatic"
            && (callee.0 == "invokeStatic" || has_no_line);
        callee = (method, name);
        if name.starts_with("java.") {
            expected.push(format!("java {name} {place}"));
        } else if place.contains(".clj:") && !passes_on {
            let mut name = without_numbers(&without_numbers(name, "--", ""), "/eval", "/eval");
            if !name.contains('/') || name.ends_with("/reify") {
                name = format!("{name}/{}", method.replace("_BANG_", "!").replace('_', "-"));
            }
            expected.push(format!("clojure {name} {place}"));
        }
    }
    expected
}

fn stacks_are_those_that_clojure_reports(version: (&str, u32)) {
    let scene = Scene::with_policy(&capture_policy(STATE));
    let run = clojure(&scene, version, &["@constructs.clj"]);
    let records = scene.records();
    let reports = run.stdout.lines().filter_map(|line| line.strip_prefix("CLOJURE\t"));
    assert_eq!((records.len(), reports.clone().count()), (33, 33));
    for report in reports {
        let fields: Vec<&str> = report.split('\t').collect();
        let record = records.iter().find(|record| record["exception"]["message"] == fields[0]);
        let mut ours = frames(record.unwrap());
        if fields[0] == "load-string" {
            // Clojure does not name functions that have no source file.
            let unnamed: Vec<String> = ours.drain(1..3).collect();
            let names = ["typed-in", "eval"].map(|f| format!("clojure my-shop.constructs/{f}:1"));
            assert_eq!(unnamed, names);
        }
        assert_eq!(ours, expected_frames(&fields[1..]), "{}", fields[0]);
    }
}

#[test]
fn on_1_11() {
    stacks_are_those_that_clojure_reports(("clojure-1.11", 17));
}

#[test]
fn on_1_12() {
    stacks_are_those_that_clojure_reports(("clojure-1.12", 25));
}

fn functions(record: &Value) -> Vec<&str> {
    let frames = record["frames"].as_array().unwrap();
    frames.iter().map(|frame| frame["function"].as_str().unwrap()).collect()
}

#[test]
fn java_frames_stay_in_order_among_clojure_frames() {
    let keys = "class = ['java.lang.NumberFormatException']\nwithin = ['shop.cart/*']";
    let scene = Scene::with_policy(&capture_policy(keys));
    clojure(&scene, ("clojure-1.12", 21), &["@sandwich.clj"]);
    let [record] = &scene.records()[..] else { panic!("{:?}", scene.records()) };
    let expected = [
        "java.lang.NumberFormatException.forInputString",
        "java.lang.Integer.parseInt",
        "java.lang.Integer.parseInt",
        "shop.cart/price",
        "shop.cart.Item/compareTo",
        "java.util.Collections.min",
        "shop.cart/cheapest?",
        "shop.cart/eval",
        "clojure.main/load-script",
        "clojure.main/script-opt",
        "clojure.main/main",
    ];
    assert_eq!(functions(record), expected);
}

#[test]
fn a_namespace_that_was_compiled_ahead_of_time_has_the_same_names() {
    let scene = Scene::with_policy(&capture_policy(&format!("{STATE}\ndepth = 2")));
    let source = "(ns my-shop) (defn open! [] (IllegalStateException.)) (open!)";
    scene.write("my_shop.clj", source);
    let program = r#"(binding [*compile-path* "."] (compile 'my-shop))"#;
    clojure(&scene, ("clojure-1.12", 17), &["-e", program]);
    std::fs::remove_file(scene.path("my_shop.clj")).unwrap();
    clojure(&scene, ("clojure-1.12", 17), &["-e", "(require 'my-shop)"]);
    let records = scene.records();
    assert_eq!(functions(records.last().unwrap()), ["my-shop/open!", "my-shop/eval"]);
}

#[test]
fn stacks_run_no_wasm_once_their_methods_are_known() {
    let calls = [10, 500].map(|count| {
        let scene = Scene::with_policy(&capture_policy(STATE));
        let program = format!("(dotimes [_ {count}] (IllegalStateException.))");
        clojure(&scene, ("clojure-1.11", 21), &["-e", &program]);
        let records = scene.records();
        assert_eq!((records.len(), functions(&records[0])[0]), (count, "user/eval"));
        scene.status()["plugins"]["clojure"]["calls"].as_u64().unwrap()
    });
    assert_eq!(calls[0], calls[1]);
}

#[test]
fn starting_and_running_a_transaction_add_no_records() {
    let keys =
        "class = ['!java.lang.ReflectiveOperationException', '!java.lang.NoSuchMethodError']";
    let scene = Scene::with_policy(&capture_policy(keys));
    clojure(&scene, ("clojure-1.12", 21), &["-e", r#"(dosync (ex-info "only" {}) nil)"#]);
    assert_eq!(messages(&scene.records()), ["only"]);
}
