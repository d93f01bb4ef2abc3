//! Compiles the Kotlin programs, once for each version.

use crate::random;
use stackglot_tests::{Finished, Jdk, Launch, Scene, repository, runtime, target};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::Duration;

pub const VERSIONS: [&str; 2] = ["2.0", "2.4"];

pub fn programs() -> PathBuf {
    repository().join("plugins/kotlin/tests/programs")
}

/// The name and text of every source file, written or generated.
pub fn sources() -> Vec<(String, String)> {
    let names = programs().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let names = names.map(|name| name.into_string().unwrap()).filter(|name| name.ends_with(".kt"));
    let read = |name| (fs::read_to_string(programs().join(&name)).unwrap(), name);
    let mut sources: Vec<_> = names.map(read).map(|(text, name)| (name, text)).collect();
    sources.extend(random::sources());
    sources.sort();
    sources
}

/// The folder of the classes that this version compiles.
pub fn classes(version: &str) -> PathBuf {
    compile(version, &sources(), &runtime(&format!("kotlin-{version}")))
}

/// The same for any sources.
pub fn compile(version: &str, sources: &[(String, String)], libraries: &str) -> PathBuf {
    let compiler = format!("{}:{libraries}", runtime(&format!("kotlinc-{version}")));
    let mut hasher = DefaultHasher::new();
    (sources, &compiler).hash(&mut hasher);
    let cache = target().join("tmp/kotlin");
    let classes = cache.join(format!("{:016x}", hasher.finish()));
    fs::create_dir_all(&cache).unwrap();
    let lock = File::create(classes.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !classes.exists() {
        let (scene, scratch) = (Scene::new(), tempfile::tempdir_in(&cache).unwrap());
        let mut kotlinc = scene.plain(Jdk::get(17).java());
        kotlinc.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms512m", "-Xmx2g"]);
        kotlinc.args(["-cp", &compiler, "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler"]);
        kotlinc
            .args(["-no-stdlib", "-no-reflect", "-nowarn", "-cp", libraries, "-d"])
            .arg(scratch.path());
        kotlinc.args(sources.iter().map(|(name, text)| scene.write(name, text)));
        kotlinc.start().finish_within(Duration::from_secs(600)).success();
        fs::rename(scratch.keep(), &classes).unwrap();
    }
    classes
}

pub fn class_path(version: &str) -> String {
    format!("{}:{}", classes(version).display(), runtime(&format!("kotlin-{version}")))
}

/// Runs `java` with the agent.
pub fn java(scene: &Scene, jdk: u32, arguments: &[&str]) -> Finished {
    scene.run(Jdk::get(jdk).java()).arg("-XX:+UseSerialGC").args(arguments).finish().success()
}
