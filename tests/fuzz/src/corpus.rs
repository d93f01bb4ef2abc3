//! Real input, to be damaged.

use stackglot_tests::{Jdk, Launch, runtime};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Larger classes make a case slow, and reach no other code.
const MAX_CLASS: usize = 24 << 10;

/// Every file below `folder` whose name ends in `end`, in order.
pub fn files(folder: &Path, end: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path, end));
        } else if path.to_string_lossy().ends_with(end) {
            found.push(path);
        }
    }
    found.sort();
    found
}

/// The text of those files.
pub fn texts(folder: &Path, end: &str) -> Vec<String> {
    files(folder, end).iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

/// The class files below `package`, written with `/`, in a runtime of `tests/runtimes.txt`.
pub fn class_files(runtime_name: &str, package: &str) -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    for jar in runtime(runtime_name).split(':') {
        let mut unpack = Command::new(Jdk::get(17).tool("jar"));
        unpack.current_dir(&folder).args(["-J-XX:TieredStopAtLevel=1", "xf", jar, package]);
        unpack.finish().success();
    }
    let classes = files(folder.path(), ".class").into_iter().map(|path| fs::read(path).unwrap());
    let classes: Vec<_> = classes.filter(|class| class.len() <= MAX_CLASS).collect();
    assert!(!classes.is_empty(), "{runtime_name} has no class below {package}");
    classes
}
