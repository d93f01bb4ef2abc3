//! Starts Jython on the programs in the plugin's folder, and reads what `oracle.py` prints.

use stackglot_tests::{Finished, Jdk, Launch, Scene, Value, repository, runtime};
use std::path::PathBuf;
use std::process::Command;

/// A runtime's name, and the JDK to run it on.
pub type Version = (&'static str, u32);

pub const V2_7_3: Version = ("jython-2.7.3", 17);
pub const V2_7_4: Version = ("jython-2.7.4", 21);
pub const V2_7_5: Version = ("jython-2.7.5", 25);

pub fn programs() -> PathBuf {
    repository().join("plugins/jython/tests/programs")
}

/// A JVM under the agent, in a scene that has the programs.
pub fn java(scene: &Scene, jdk: u32) -> Command {
    for entry in programs().read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), scene.path(entry.file_name())).unwrap();
    }
    let mut command = scene.run(Jdk::get(jdk).java());
    command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xss4m"]);
    command.args(["-Dpython.cachedir.skip=true", "-Dpython.import.site=false"]);
    command.env("LC_ALL", "C.UTF-8");
    command
}

/// Runs Jython with more on the class path. The agent must have nothing to say.
pub fn python(scene: &Scene, version: Version, class_path: &str, arguments: &[&str]) -> Finished {
    let mut command = java(scene, version.1);
    command.args([
        "-cp",
        &format!("{}:{class_path}", runtime(version.0)),
        "org.python.util.jython",
    ]);
    let finished = command.args(arguments).finish().success();
    assert_eq!(finished.notices(), [""; 0]);
    finished
}

/// A further exception policy, whose records go to `NAME.jsonl`.
pub fn policy(name: &str, keys: &str) -> String {
    format!(
        "\n[[policy]]\nname = '{name}'\non = 'exception'\n{keys}\nto = ['{name}']\n\
         [sink.{name}]\nformat = 'jsonl'\npath = '{name}.jsonl'\n"
    )
}

/// What Python says of one exception.
pub struct Report {
    pub label: String,
    pub class: String,
    pub message: String,
    /// In the form that [`python_stack`] gives.
    pub stack: Vec<String>,
}

pub fn reports(run: &Finished) -> Vec<Report> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let report = |line| {
        let fields: Value = serde_json::from_str(line).unwrap();
        Report {
            label: text(&fields["label"]),
            class: text(&fields["class"]),
            message: text(&fields["message"]),
            stack: fields["stack"].as_array().unwrap().iter().map(text).collect(),
        }
    };
    run.stdout.lines().filter_map(|line| line.strip_prefix("PYTHON ")).map(report).collect()
}

/// A record's Python frames, each as `FUNCTION FILE:LINE`. None may be unresolved.
pub fn python_stack(record: &Value) -> Vec<String> {
    let frames = record["frames"].as_array().unwrap();
    assert_eq!(frames.iter().find(|frame| frame.get("unresolved").is_some()), None);
    let described = stackglot_tests::frames(record);
    described.iter().filter_map(|frame| frame.strip_prefix("python ")).map(str::to_owned).collect()
}
