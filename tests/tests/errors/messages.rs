//! Class, message and causes equal what each runtime itself gives.

use crate::*;

/// As the programs print one.
fn chain(record: &Value) -> String {
    let links = std::iter::successors(record.get("exception"), |exception| exception.get("cause"));
    let link = |it: &Value| {
        let message = it["message"].as_str().or(it["message_state"].as_str()).unwrap_or("-");
        format!("{}\x1f{message}\x1f", it["class"].as_str().unwrap())
    };
    // A script cannot see this cause.
    links
        .take_while(|it| it["class"] != "org.openjdk.nashorn.internal.runtime.ParserException")
        .map(link)
        .collect()
}

#[track_caller]
fn agrees(jdk: u32, class_path: &str, arguments: &[&str]) {
    let scene = Scene::with_policy(&capture_policy("class = '*'\ndepth = 1"));
    let run = java(&scene, jdk, class_path, arguments).success();
    let (chains, printed): (Vec<_>, Vec<_>) = (
        scene.records().iter().map(chain).collect(),
        run.stdout.split_terminator('\x1e').collect(),
    );
    assert!(
        printed.len() >= 30 && !run.stdout.starts_with("java.lang.AssertionError"),
        "{}",
        run.stdout
    );
    let missing = printed.iter().filter(|it| !chains.iter().any(|chain| chain == *it)).map(|it| {
        let class = it.split_inclusive('\x1f').next().unwrap();
        format!(
            "{it:?} is not among {:?}\n",
            Vec::from_iter(chains.iter().filter(|chain| chain.starts_with(class)).rev().take(4))
        )
    });
    let missing: String = missing.collect();
    assert!(missing.is_empty(), "{missing}");
}

#[test]
fn in_the_jdk_and_in_overrides() {
    for jdk in [17, 21, 25] {
        agrees(jdk, &program("errors"), &["-Xcheck:jni", "Ways"]);
    }
}

#[test]
fn an_override_that_could_have_an_effect_is_not_run() {
    let scene = Scene::with_policy(&capture_policy("class = 'Ways$*'"));
    assert_eq!(java(&scene, 21, &program("errors"), &["Ways", "effects"]).success().stdout, "0");
    let expected =
        ["Counting", "Printing", "Endless"].map(|name| format!("Ways${name}\x1funavailable\x1f"));
    assert_eq!(Vec::from_iter(scene.records().iter().map(chain)), expected);
}

#[test]
fn a_policy_matches_a_stored_or_computed_message_without_recording_it() {
    let scene = Scene::with_policy(&capture_policy(
        "message_matches = ['*no-such.csv*', 'card *']\nmessage = false",
    ));
    java(&scene, 21, &program("errors"), &["Ways"]).success();
    let classes = [
        "java.nio.file.NoSuchFileException",
        "java.io.FileNotFoundException",
        "java.lang.IllegalStateException",
        "java.lang.IllegalStateException",
    ];
    assert_eq!(
        Vec::from_iter(scene.records().iter().map(chain)),
        classes.map(|class| format!("{class}\x1f-\x1f"))
    );
}

#[test]
fn in_ruby() {
    for (version, main) in [("jruby-9.4", "org.jruby.Main"), ("jruby-10.1", "org.jruby.main.Main")]
    {
        agrees(
            21,
            &runtime(version),
            &[main, "--disable-gems", &file("ways/ways.rb"), &file("ways/ruby.txt")],
        );
    }
}

#[test]
fn in_python() {
    agrees(
        21,
        &runtime("jython-2.7.4"),
        &["org.python.util.jython", &file("ways/ways.py"), &file("ways/python.txt")],
    );
}

#[test]
fn in_clojure() {
    agrees(
        21,
        &runtime("clojure-1.12"),
        &["clojure.main", &file("ways/ways.clj"), &file("ways/clojure.txt")],
    );
}

#[test]
fn in_groovy() {
    agrees(
        21,
        &runtime("groovy-4"),
        &["groovy.ui.GroovyMain", &file("ways/ways.groovy"), &file("ways/groovy.txt")],
    );
}

#[test]
fn in_javascript() {
    let (scene, driver) = (Scene::new(), std::fs::read_to_string(file("ways/ways.js")).unwrap());
    let lines = std::fs::read_to_string(file("ways/javascript.txt")).unwrap();
    let script = format!("var ways = {};\n{driver}", json!(Vec::from_iter(lines.lines())));
    let script = scene.write("ways.js", script).display().to_string();
    agrees(21, &runtime("rhino-1.7"), &["org.mozilla.javascript.tools.shell.Main", &script]);
    agrees(21, &runtime("nashorn-15"), &["org.openjdk.nashorn.tools.Shell", &script]);
}

#[test]
fn in_kotlin() {
    let scene = Scene::new();
    agrees(21, &compile_kotlin(&scene, "ways/Ways.kt"), &["WaysKt"]);
}

#[test]
fn in_scala() {
    let (scene, scala) = (Scene::new(), runtime("scala-2.13"));
    let class_path = compile(
        &scene,
        &scala,
        &["scala.tools.nsc.Main", "-usejavacp", &file("ways/Ways.scala")],
        &scala,
    );
    agrees(21, &class_path, &["Ways"]);
}
