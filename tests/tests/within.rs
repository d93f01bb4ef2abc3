//! An event that `within` turns away does not pay for locals.

use stackglot_tests::*;

/// `Meter`'s counts of copies, and the number of records with locals.
fn metered(more_classes: &str, arguments: &[&str]) -> (String, usize) {
    let keys = "class = '*.IllegalStateException'\nwithin = ['*.wanted', 'wanted', '!unwanted']\nlocals = true";
    let scene = Scene::with_policy(&capture_policy(keys));
    let jar = stackglot().args(["path", "jar"]).finish().success().stdout;
    let jar = jar.trim_end();
    let classes = program_with("within", &Jdk::get(17), &["-cp", jar]);
    let mut java = scene.run(Jdk::get(21).java());
    java.args(["-XX:TieredStopAtLevel=1", "-cp", &format!("{classes}:{jar}:{more_classes}")]);
    let run = java.args(arguments).finish().success();
    let has_locals = |record: &&Value| record["frames"][0]["locals"]["before"]["value"].is_string();
    (run.stdout, scene.records().iter().filter(has_locals).count())
}

#[test]
fn below_contexts() {
    let counts = "neither 0\nother 0\ncontext 50\nmethod 50\nexcluded 0\n";
    assert_eq!(metered("", &["Meter"]), (counts.to_owned(), 2 * 51));
}

#[test]
fn below_interpreted_guest_frames() {
    let script = programs().join("within/meter.rb").display().to_string();
    let arguments = ["-Djruby.compile.mode=OFF", "org.jruby.Main", "--disable-gems", &script];
    let counts = "other 0\nboth 0\nmethod 50\n";
    assert_eq!(metered(&runtime("jruby-9.4"), &arguments), (counts.to_owned(), 51));
}
