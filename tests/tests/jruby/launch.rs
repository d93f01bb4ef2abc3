//! Starts JRuby, in a chosen version and mode, on the programs in the plugin's folder.

use stackglot_tests::{Finished, Jdk, Launch, Scene, Value, repository, runtime};
use std::path::PathBuf;

/// A runtime's name, and the JDK to run it on.
pub type Version = (&'static str, u32);

pub const V9_3: Version = ("jruby-9.3", 17);
pub const V9_4: Version = ("jruby-9.4", 21);
pub const V10_0: Version = ("jruby-10.0", 21);
pub const V10_1: Version = ("jruby-10.1", 25);

/// How JRuby runs Ruby code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Interpreted,
    Compiled,
    /// Interpreted, and compiled once it is hot.
    Mixed,
    /// The same, and compiled calls go through `invokedynamic`.
    Dynamic,
}

impl Mode {
    fn properties(self) -> Vec<String> {
        let (mode, dynamic) = match self {
            Self::Interpreted => ("OFF", false),
            Self::Compiled => ("FORCE", false),
            Self::Mixed => ("JIT", false),
            Self::Dynamic => ("JIT", true),
        };
        vec![
            format!("-Djruby.compile.mode={mode}"),
            format!("-Djruby.compile.invokedynamic={dynamic}"),
            "-Djruby.jit.threshold=8".to_owned(),
            "-Djruby.jit.background=false".to_owned(),
        ]
    }
}

pub fn programs() -> PathBuf {
    repository().join("plugins/jruby/tests/programs")
}

/// Runs JRuby with these arguments, which find programs by name. The agent must have no problem to report.
pub fn ruby(scene: &Scene, version: Version, mode: Mode, arguments: &[&str]) -> Finished {
    ruby_with(scene, version, mode, "", arguments)
}

/// Like [`ruby`], with more on the class path.
pub fn ruby_with(
    scene: &Scene,
    (name, jdk): Version,
    mode: Mode,
    class_path: &str,
    arguments: &[&str],
) -> Finished {
    for entry in programs().read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), scene.path(entry.file_name())).unwrap();
    }
    let main = if name.starts_with("jruby-9") { "org.jruby.Main" } else { "org.jruby.main.Main" };
    let mut command = scene.run(Jdk::get(jdk).java());
    command.env("LC_ALL", "C.UTF-8").arg("-XX:TieredStopAtLevel=1").args(mode.properties());
    command.args([
        "-cp",
        &format!("{}:{class_path}", runtime(name)),
        main,
        "--disable-gems",
        "-I.",
    ]);
    let finished = command.args(arguments).finish().success();
    let problems = finished.notices().into_iter().filter(|it| !it.contains("stackglot.rb"));
    assert_eq!(Vec::from_iter(problems), [""; 0]);
    finished
}

/// A record's frames, each as `FUNCTION (FILE:LINE)`, with a star before a built-in method. Folders
/// are left out, as are the JDK's own lines, which differ between its releases.
pub fn stack(record: &Value) -> Vec<String> {
    record["frames"].as_array().unwrap().iter().map(describe).collect()
}

/// The Ruby frames of [`stack`].
pub fn ruby_stack(record: &Value) -> Vec<String> {
    let frames = record["frames"].as_array().unwrap().iter();
    frames.filter(|frame| frame["lang"] == "ruby").map(describe).collect()
}

fn describe(frame: &Value) -> String {
    assert!(frame.get("unresolved").is_none(), "{frame}");
    let function = frame["function"].as_str().unwrap();
    if function.starts_with("java.") {
        return function.to_owned();
    }
    let star = if frame["builtin"] == true { "*" } else { "" };
    let file = base_name(frame["file"].as_str().unwrap_or_default());
    format!("{star}{function} ({file}:{})", frame["line"])
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}
