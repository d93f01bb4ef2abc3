//! Tells the user's classes from their dependencies', by where they were loaded from.
//!
//! A class in a folder is the user's. One in a jar is if its package is like that of the program's own jar,
//! or else of its main class.

use foldhash::HashSet;
use rawzip::{RECOMMENDED_BUFFER_SIZE, ZipArchive};
use stackglot_model::{Code, Method};
use stackglot_resolve::{Sources, hash, package_root};
use std::path::Path;
use std::sync::OnceLock;

const ARCHIVES: [&str; 3] = [".jar", ".war", ".zip"];
/// How many names of a package tell whose it is: in the program's own jar, and in any other.
const OWN_JAR_NAMES: usize = 2;
const OTHER_JAR_NAMES: usize = 3;
const MAX_LAUNCHER_BYTES: u64 = 1 << 20;
/// Of all the jars together.
const MAX_RESOURCES: usize = 1 << 18;

/// How the JVM was started.
#[derive(Clone, Default)]
pub struct Launch {
    /// `java.class.path`.
    pub class_path: String,
    /// `sun.java.command`: the main class or jar, and the arguments.
    pub command: String,
}

pub(crate) struct ClassPath {
    launch: fn() -> Option<Launch>,
    own: OnceLock<Own>,
    /// Hashes of the paths in its jars that are not classes.
    resources: OnceLock<HashSet<u64>>,
}

#[derive(Debug, Default, PartialEq)]
struct Own {
    /// One of the program's packages, unless all of its classes are in folders.
    package: Option<String>,
    /// The name of its jar, if that is known.
    jar: Option<String>,
}

impl ClassPath {
    pub(crate) fn new(launch: fn() -> Option<Launch>) -> Self {
        Self { launch, own: OnceLock::new(), resources: OnceLock::new() }
    }

    /// Reads what most classes need, so that no application thread is without it for long.
    pub(crate) fn prepare(&self) {
        self.own(true);
    }

    fn own(&self, can_wait: bool) -> Option<&Own> {
        match self.own.get() {
            None if can_wait => (self.launch)().map(|launch| {
                crate::process::note_launch(&launch);
                self.own.get_or_init(|| Own::find(&launch))
            }),
            known => known,
        }
    }

    /// Whether a jar has the source that a runtime has compiled this method from.
    fn has_source(&self, package: &str, file: &str, can_wait: bool) -> Option<bool> {
        let list = || {
            let mut all = HashSet::default();
            for jar in (self.launch)().unwrap_or_default().class_path.split(':') {
                for_each_entry(jar, |name, _| {
                    if !name.ends_with(".class") && all.len() < MAX_RESOURCES {
                        all.insert(hash(name));
                    }
                });
            }
            all
        };
        let all = if can_wait { self.resources.get_or_init(list) } else { self.resources.get()? };
        let folder = package.replace('.', "/");
        let folders = [Some(&*folder), folder.rsplit_once('/').map(|(parent, _)| parent)];
        Some(folders.into_iter().flatten().any(|it| all.contains(&hash(&*format!("{it}/{file}")))))
    }
}

impl Sources for ClassPath {
    fn code(&self, method: &Method, can_wait: bool) -> Option<Code> {
        let location = method.location.as_deref();
        if location.is_some_and(|it| {
            it == "jrt:" || ["jrt:/java.", "jrt:/jdk."].iter().any(|jdk| it.starts_with(jdk))
        }) {
            return Some(Code::Platform);
        }
        let Some((package, _)) = method.class.rsplit_once('.') else { return Some(Code::App) };
        let is_like_own = |jar: &str| {
            let own = self.own(can_wait)?;
            let names =
                if own.jar.as_deref() == Some(jar) { OWN_JAR_NAMES } else { OTHER_JAR_NAMES };
            Some(
                own.package
                    .as_ref()
                    .is_some_and(|own| package_root(own, names) == package_root(package, names)),
            )
        };
        let is_own = match (location, method.file.as_deref()) {
            (Some(location), _) => jar_name(location).map_or(Some(true), is_like_own)?,
            (None, Some(file)) if !file.ends_with(".java") => {
                let own_jar = self.own(can_wait)?.jar.as_deref().unwrap_or_default();
                is_like_own(own_jar)? || !self.has_source(package, file, can_wait)?
            }
            // A proxy has neither, and is in the package of what it stands for.
            (None, None) => !method.class.contains(".$Proxy"),
            (None, _) => true,
        };
        Some(if is_own { Code::App } else { Code::Dependency })
    }
}

/// `None` for a folder, also one of classes inside an archive, and for a source file.
fn jar_name(location: &str) -> Option<&str> {
    let name = location.trim_end_matches(['/', '!']).rsplit(['/', '!']).next()?;
    let is_archive = ARCHIVES.iter().any(|end| name.to_ascii_lowercase().ends_with(end));
    (is_archive || location.starts_with("jrt:")).then_some(name)
}

impl Own {
    fn find(Launch { class_path, command }: &Launch) -> Self {
        let entries = || class_path.split(':').filter(|entry| !entry.is_empty());
        if entries().any(has_classes) {
            return Self::default();
        }
        let first = entries().find_map(|path| Some((path, jar_name(path)?)));
        let main = command.split(' ').next().and_then(|main| main.rsplit('/').next());
        let package = main.and_then(|main| Some(main.rsplit_once('.')?.0));
        if entries().count() == 1 && package.is_some_and(|package| is_launcher(class_path, package))
        {
            return Self::default();
        }
        if let Some((path, name)) =
            first.filter(|(path, name)| command.starts_with(path) || !is_released(name))
        {
            return Self { package: own_package(path), jar: Some(name.to_owned()) };
        }
        Self { package: package.map(str::to_owned), jar: None }
    }
}

/// A tool is often started by a small jar that only loads the rest.
fn is_launcher(jar: &str, main_package: &str) -> bool {
    matches!(main_package.rsplit('.').next(), Some("launch" | "launcher"))
        && Path::new(jar).metadata().is_ok_and(|it| it.len() <= MAX_LAUNCHER_BYTES)
}

fn has_classes(folder: &str) -> bool {
    let mut entries = Path::new(folder).read_dir().into_iter().flatten().flatten().take(1000);
    entries.any(|it| it.path().is_dir() || it.path().extension().is_some_and(|end| end == "class"))
}

/// Whether a jar is named as published ones are, with a version that a new project does not start at.
fn is_released(name: &str) -> bool {
    let mut versions =
        name.split('-').skip(1).filter(|part| part.starts_with(|c: char| c.is_ascii_digit()));
    versions.next().is_some_and(|version| !version.starts_with("0.0."))
        && !name.contains("SNAPSHOT")
}

/// A jar may hold its dependencies too. Its own classes are in a folder `classes`, or were compiled last, or come first.
fn own_package(jar: &str) -> Option<String> {
    let mut best = None;
    for_each_entry(jar, |name, time| {
        let nested = name.split_once("-INF/classes/").map(|(_, name)| name);
        if let Some(class) = nested.unwrap_or(name).strip_suffix(".class")
            && !class.starts_with("META-INF/")
            && !class.ends_with("module-info")
            && best.as_ref().is_none_or(|(rank, _)| *rank < (nested.is_some(), time))
        {
            let package = class.rsplit_once('/').map(|(package, _)| package.replace('/', "."));
            best = Some(((nested.is_some(), time), package));
        }
    });
    best?.1
}

/// Gives each entry's name, and a number that rises with its time. What cannot be read has none.
fn for_each_entry(jar: &str, mut visit: impl FnMut(&str, u32)) -> Option<()> {
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let file = Path::new(jar).is_file().then(|| std::fs::File::open(jar).ok())??;
    let archive = ZipArchive::from_file(file, &mut buffer).ok()?;
    let mut entries = archive.entries(&mut buffer);
    while let Some(entry) = entries.next_entry().ok()? {
        let time = entry.last_modified_dos();
        let time = u32::from(time.packed_date()) << 16 | u32::from(time.packed_time());
        visit(&String::from_utf8_lossy(entry.file_path().as_ref()), time);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launcher_alone_on_the_class_path_is_not_the_program() {
        let folder = tempfile::tempdir().unwrap();
        let jar = folder.path().join("tool-2.1.jar").display().to_string();
        std::fs::write(&jar, "").unwrap();
        let package = |class_path: &str, main: &str| {
            Own::find(&Launch { class_path: class_path.into(), command: format!("{main} go") })
                .package
        };
        assert_eq!(package(&jar, "org.tool.launcher.Launcher"), None);
        assert_eq!(package(&jar, "com.acme.Launcher").unwrap(), "com.acme");
        let two = format!("{jar}:{jar}");
        assert_eq!(package(&two, "com.acme.launcher.Main").unwrap(), "com.acme.launcher");
    }
}
