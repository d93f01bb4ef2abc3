//! Whether the sinks' files can be read, however the JVM ended.

use stackglot_tests::{Jdk, Launch, Scene};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// Reads every file in `out`, and returns the extensions that it met.
pub fn check(scene: &Scene) -> BTreeSet<String> {
    let files =
        scene.path("out").read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    // A hidden file is a rewrite that was under way.
    let files = files.filter(|path| !path.file_name().unwrap().to_string_lossy().starts_with('.'));
    files.map(|path| read(scene, &path)).collect()
}

fn read(scene: &Scene, path: &Path) -> String {
    let name = path.file_name().unwrap().to_string_lossy();
    let extensions = ["jsonl", "txt", "folded", "html", "gz", "jfr"];
    let extension = name.split('.').find(|part| extensions.contains(part)).unwrap_or(&name);
    let text = || String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let is_sound = match extension {
        "jsonl" => scene.records_in(path).iter().all(|record| record["frames"].is_array()),
        "txt" => text().chars().next().is_none_or(|first| first == '['),
        "folded" => {
            text().lines().all(|line| line.rsplit(' ').next().unwrap().parse::<u64>().is_ok())
        }
        "html" => text().trim_end().ends_with("</html>"),
        "gz" => scene.plain("gzip").arg("--test").arg(path).finish().status.success(),
        "jfr" => jfr_summary(scene, path).contains("Chunks"),
        _ => false,
    };
    assert!(is_sound, "{} cannot be read", path.display());
    extension.to_owned()
}

pub(crate) fn jfr_summary(scene: &Scene, path: &Path) -> String {
    let mut jfr = scene.plain(Jdk::get(17).tool("jfr"));
    jfr.args(["-J-XX:TieredStopAtLevel=1", "summary"]).arg(path).finish().success().stdout
}
