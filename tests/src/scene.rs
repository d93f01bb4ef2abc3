//! A fresh folder with a policy in it, the commands that run there, and what they leave behind.

use crate::toolchain::isolated;
use crate::{Jdk, Launch, emulator, eventually, programs, stackglot};
use serde_json::Value;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// The name of a scene's policy file.
pub const POLICY: &str = "policy.toml";
/// The name of the file that [`capture_policy`] writes to.
pub const CAPTURES: &str = "captures.jsonl";
const STATUS: &str = "status.json";

/// A policy file with the sink `out`, and one exception policy, `test`, that writes to it. `keys` go
/// at the end of that policy's table, and can go on to other tables.
pub fn capture_policy(keys: &str) -> String {
    format!(
        "[sink.out]\nformat = 'jsonl'\npath = '{CAPTURES}'\n\n\
         [[policy]]\nname = 'test'\non = 'exception'\nto = ['out']\n{keys}\n"
    )
}

/// A folder that is deleted when the test ends, unless it failed.
pub struct Scene(TempDir);

impl Default for Scene {
    fn default() -> Self {
        Self::new()
    }
}

impl Scene {
    /// Copies the plugin of interface 1.0 here, with the changelog's upgrade step made in its manifest alone.
    pub fn released_plugin(&self) -> PathBuf {
        let (old, new) =
            (br#"internal_throwables = ["Tale$Exit"]"#, br#"ignore = [{class = ["Tale$Exit"]}] "#);
        let file = crate::repository().join("tests/fixtures/interface-1.0/plugin.wasm");
        let mut bytes = std::fs::read(file).unwrap();
        let at = bytes.windows(old.len()).position(|it| it == old).unwrap();
        bytes[at..at + new.len()].copy_from_slice(new);
        self.write("tale.wasm", bytes)
    }

    /// An empty scene.
    pub fn new() -> Self {
        Self(TempDir::with_prefix("stackglot-test-").unwrap())
    }

    /// A scene whose policy file holds `text`.
    pub fn with_policy(text: &str) -> Self {
        let scene = Self::new();
        scene.write(POLICY, text);
        scene
    }

    /// The folder itself.
    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// The absolute path of a file in the scene.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root().join(name)
    }

    /// Creates or replaces a file in one step, with its folders, and returns its path.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let (path, scratch) = (self.path(name), self.path(".scratch"));
        fs::create_dir_all(path.parent().expect("it is in the scene")).unwrap();
        fs::write(&scratch, content).unwrap();
        fs::rename(scratch, &path).unwrap();
        path
    }

    /// Compiles `tests/programs/FOLDER/NAME.c` into the scene's `libNAME.so`.
    pub fn compile_library(&self, folder: &str, name: &str) {
        self.compile_library_for(&Jdk::get(17), folder, name);
    }

    /// The same for this JDK's processor.
    pub fn compile_library_for(&self, jdk: &Jdk, folder: &str, name: &str) {
        let compiler = jdk.emulator.map_or_else(|| "cc".into(), |_| emulator::compiler());
        let (include, mut cc) = (Jdk::get(17).home.join("include"), self.plain(compiler));
        cc.args(["-shared", "-fPIC", "-o", &format!("lib{name}.so")]);
        cc.arg(programs().join(folder).join(name).with_extension("c"));
        cc.arg("-I").arg(&include).arg("-I").arg(include.join("linux")).finish().success();
    }

    /// `stackglot`, in the scene's folder, with no arguments yet.
    pub fn stackglot(&self) -> Command {
        let mut command = stackglot();
        command.current_dir(self.root());
        command
    }

    /// `stackglot run` with the scene's policy and status file. Add the program's own arguments.
    pub fn run(&self, program: impl AsRef<OsStr>) -> Command {
        self.run_with(&[], program)
    }

    /// Like [`run`](Self::run), with more flags, such as `--plugin FILE`.
    pub fn run_with(&self, flags: &[&str], program: impl AsRef<OsStr>) -> Command {
        let mut command = self.stackglot();
        command.args(["run", "--policy", POLICY, "--option", &format!("status_file={STATUS}")]);
        command.args(flags).arg("--").arg(program);
        command
    }

    /// `java` with a bare `-agentpath`, the scene's policy and status file, and more `options`.
    pub fn java_with_agent(&self, jdk: &Jdk, options: &[&str]) -> Command {
        self.java_with_library(&jdk.agent(), jdk, options)
    }

    /// The same with another build of the agent.
    pub fn java_with_library(&self, library: &Path, jdk: &Jdk, options: &[&str]) -> Command {
        let (policy, status) = (format!("policy={POLICY}"), format!("status_file={STATUS}"));
        let options = [&[policy.as_str(), &status], options].concat().join(",");
        let mut command = self.plain(jdk.java());
        command.arg(format!("-agentpath:{}={options}", library.display()));
        command
    }

    /// A program with no agent, in the scene's folder.
    pub fn plain(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = isolated(Command::new(program));
        command.current_dir(self.root());
        command
    }

    /// The records in [`CAPTURES`].
    #[track_caller]
    pub fn records(&self) -> Vec<Value> {
        self.records_in(CAPTURES)
    }

    /// The records in a file; none if it is absent. A last line that is not whole yet is left out.
    #[track_caller]
    pub fn records_in(&self, name: impl AsRef<Path>) -> Vec<Value> {
        let bytes = fs::read(self.path(name)).unwrap_or_default();
        let lines =
            bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let parse = |line| {
            serde_json::from_slice(line)
                .unwrap_or_else(|e| panic!("{e} in {}", String::from_utf8_lossy(line)))
        };
        lines.map(parse).collect()
    }

    /// Waits for a record in [`CAPTURES`] that is `wanted`, and returns the first.
    #[track_caller]
    pub fn wait_for_record(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually("a record", || self.records().into_iter().find(&wanted))
    }

    /// The status file, which the agent writes at exit.
    #[track_caller]
    pub fn status(&self) -> Value {
        let text = fs::read(self.path(STATUS)).expect("the agent wrote its status file");
        serde_json::from_slice(&text).expect("the status file is JSON")
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.disable_cleanup(true);
            eprintln!("the test's files are kept in {}", self.root().display());
        }
    }
}

/// A record's frames, each as `LANG FUNCTION FILE:LINE`, less what is absent.
pub fn frames(record: &Value) -> Vec<String> {
    let describe = |frame: &Value| {
        let words = ["lang", "function", "file"].into_iter().filter_map(|key| frame[key].as_str());
        let line = frame.get("line").map(|line| format!(":{line}")).unwrap_or_default();
        words.collect::<Vec<_>>().join(" ") + &line
    };
    record["frames"].as_array().expect("a record has frames").iter().map(describe).collect()
}

/// The exception message of each record; empty where there is none.
pub fn messages(records: &[Value]) -> Vec<&str> {
    records
        .iter()
        .map(|record| record["exception"]["message"].as_str().unwrap_or_default())
        .collect()
}
