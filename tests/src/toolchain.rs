//! Where things are: the product, the JDKs and the guest runtimes.

use crate::{Emulator, Finished, Launch, Scene, emulator};
use std::env;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Lets a program load native code with no warning, and JDK 11 start.
pub const NATIVE_ACCESS: [&str; 2] =
    ["-XX:+IgnoreUnrecognizedVMOptions", "--enable-native-access=ALL-UNNAMED"];

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("tests/ has a parent")
}

/// Cargo's target folder.
pub fn target() -> PathBuf {
    let test = env::current_exe().expect("the test has a path");
    let mut folders = test.ancestors().skip(1).filter(|folder| !folder.ends_with("deps"));
    folders.nth(1).expect("it is in TARGET/PROFILE, or in deps below that").to_owned()
}

/// The built command, with a cache of the tests' own and none of the user's JVM options.
/// `STACKGLOT_BINARY` names another by its absolute path, such as an earlier release's.
pub fn stackglot() -> Command {
    let named = env::var_os("STACKGLOT_BINARY").filter(|path| !path.is_empty());
    let binary = named.map_or_else(|| target().join("debug/stackglot"), PathBuf::from);
    assert!(binary.is_file(), "{} is missing; run `cargo build`", binary.display());
    isolated(Command::new(binary))
}

pub(crate) fn isolated(mut command: Command) -> Command {
    command.env("XDG_CACHE_HOME", target().join("tmp/cache"));
    for name in ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "RUST_BACKTRACE"] {
        command.env_remove(name);
    }
    // A test sends only to what it has started.
    for (name, _) in env::vars_os() {
        if ["OTEL_", "SENTRY_"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env_remove(name);
        }
    }
    command
}

/// The agent library that the built command carries.
pub fn agent() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        stackglot().args(["path", "agent"]).finish().success().stdout.trim_end().into()
    });
    &PATH
}

/// The agent that sets the bare walker beside JVMTI. It is built when first needed.
pub fn probe() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        // With the agent named too, dependencies get the features that they were built with.
        cargo.current_dir(repository()).args(["build", "--quiet", "--locked", "--profile=agent"]);
        cargo.args(["-p", "stackglot-agent", "-p", "stackglot-jvm", "--example", "probe"]);
        assert!(cargo.status().is_ok_and(|status| status.success()), "cannot build the probe");
        target().join("agent/examples/libprobe.so")
    });
    &PATH
}

/// Where `scripts/setup` puts things.
pub fn installed() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    cache
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .expect("HOME is set")
        .join("stackglot-dev")
}

/// An installed JDK.
#[derive(Clone, Debug)]
pub struct Jdk {
    /// The feature release, such as 17.
    pub version: u32,
    /// Its `JAVA_HOME`.
    pub home: PathBuf,
    /// Present if it is one for aarch64, which this machine emulates.
    pub emulator: Option<Emulator>,
}

impl Jdk {
    /// The JDKs that every test can count on, oldest first.
    pub fn all() -> [Self; 3] {
        [17, 21, 25].map(Self::get)
    }

    /// The JDK that `JAVA17_HOME` (and so on) names, or else the one that `scripts/setup` found.
    pub fn get(version: u32) -> Self {
        let named = env::var_os(format!("JAVA{version}_HOME")).filter(|home| !home.is_empty());
        let home = named.map_or_else(|| installed().join(format!("jdks/{version}")), PathBuf::from);
        assert!(home.join("bin/javac").is_file(), "JDK {version} is missing; run scripts/setup");
        Self { version, home, emulator: None }
    }

    /// One for aarch64. Its commands run through [`finish`](Self::finish).
    pub fn emulated(version: u32, emulator: Emulator) -> Self {
        let home = installed().join(format!("aarch64/{version}/jdk"));
        assert!(home.is_dir(), "JDK {version} for aarch64 is missing; run scripts/setup emulator");
        Self { version, home, emulator: Some(emulator) }
    }

    /// The agent library for its processor.
    pub fn agent(&self) -> PathBuf {
        self.emulator
            .map_or_else(|| agent().into(), |_| emulator::built("agent/libstackglot_agent.so"))
    }

    /// The same for the [`probe`].
    pub fn probe(&self) -> PathBuf {
        self.emulator
            .map_or_else(|| probe().into(), |_| emulator::built("agent/examples/libprobe.so"))
    }

    /// Runs a command for its processor in the scene, to its end.
    pub fn finish(&self, scene: &Scene, command: &mut Command) -> Finished {
        match self.emulator {
            Some(emulator) => {
                emulator.finish(self.home.parent().expect("it is in its root"), scene, command)
            }
            None => command.finish(),
        }
    }

    /// The path of `java`.
    pub fn java(&self) -> PathBuf {
        self.tool("java")
    }

    /// The path of another tool, such as `jcmd`.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.home.join("bin").join(name)
    }
}

impl fmt::Display for Jdk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JDK {}", self.version)
    }
}

/// The class path of the guest runtime with this name in `runtimes.txt`.
pub fn runtime(name: &str) -> String {
    let mut lines = include_str!("../runtimes.txt").lines().map(str::split_whitespace);
    let coordinates = lines.find_map(|mut words| (words.next() == Some(name)).then_some(words));
    let coordinates = coordinates.unwrap_or_else(|| panic!("runtimes.txt has no `{name}`"));
    let jars = coordinates.map(|coordinate| {
        let (_group, artifact) = coordinate.split_once(':').expect("GROUP:ARTIFACT:VERSION");
        let jar = installed().join(format!("jars/{}.jar", artifact.replace(':', "-")));
        assert!(jar.is_file(), "{} is missing; run scripts/setup", jar.display());
        jar.display().to_string()
    });
    jars.collect::<Vec<_>>().join(":")
}
