//! The programs in `tests/programs`, compiled once.

use crate::toolchain::isolated;
use crate::{Jdk, Launch, repository, runtime, target};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The folder `tests/programs`.
pub fn programs() -> PathBuf {
    repository().join("tests/programs")
}

/// Compiles `tests/programs/NAME.java`, or every Java file below `tests/programs/NAME`, with JDK 17,
/// and returns the class path.
pub fn program(name: &str) -> String {
    program_with(name, &Jdk::get(17), &[])
}

/// The same for a program that also runs on JDK 11.
pub fn portable_program(name: &str) -> String {
    program_with(name, &Jdk::get(17), &["--release=11"])
}

/// Like [`program`], with another JDK's `javac` or more of its flags, such as `-cp`. An absolute
/// `name` can be anywhere.
pub fn program_with(name: impl AsRef<Path>, jdk: &Jdk, flags: &[&str]) -> String {
    let path = programs().join(name);
    let sources = if path.is_dir() { java_files(&path) } else { vec![path.with_extension("java")] };
    let mut hasher = DefaultHasher::new();
    (jdk.version, flags).hash(&mut hasher);
    for source in &sources {
        let text = fs::read(source).unwrap_or_else(|e| panic!("{}: {e}", source.display()));
        (source, text).hash(&mut hasher);
    }

    let cache = target().join("tmp/programs");
    let classes = cache.join(format!("{:016x}", hasher.finish()));
    fs::create_dir_all(&cache).unwrap();
    let lock = File::create(classes.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !classes.exists() {
        let scratch = tempfile::tempdir_in(&cache).unwrap();
        let mut javac = isolated(Command::new(jdk.tool("javac")));
        javac.args(["-g", "-encoding", "UTF-8", "-Xlint:all", "-Werror", "-d"]).arg(scratch.path());
        javac.args(flags).args(&sources).finish().success();
        fs::rename(scratch.keep(), &classes).unwrap();
    }
    classes.display().to_string()
}

/// The class path of `tests/programs/engines`, whose programs run a script. It lacks the engines themselves.
pub fn engines() -> String {
    let all = ["luaj", "beanshell", "freemarker"].map(runtime).join(":");
    program_with("engines", &Jdk::get(17), &["-Xlint:-path", "-cp", &all])
}

fn java_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(java_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "java") {
            files.push(path);
        }
    }
    files.sort();
    files
}
