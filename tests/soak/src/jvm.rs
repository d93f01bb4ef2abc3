//! The JVM's command line, and the files that it needs.

use crate::{Soak, limits, name, policy};
use clap::ValueEnum;
use stackglot_tests::{
    Jdk, Launch, NATIVE_ACCESS, Scene, program_with, repository, runtime, stackglot,
};
use std::process::Command;
use std::sync::LazyLock;

/// A collector, a mode of the JVM, or another agent in it.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[expect(missing_docs, reason = "`flags` says what each is")]
pub enum Setting {
    G1,
    Parallel,
    Serial,
    Zgc,
    Shenandoah,
    CompactHeaders,
    Xint,
    C1,
    CheckJni,
    AsyncProfiler,
    Opentelemetry,
}

/// A program in `tests/programs/soak`.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[expect(missing_docs, reason = "Soak.java says what each is")]
pub enum Workload {
    Javac,
    H2,
    Tomcat,
    Java,
    Ruby,
    Python,
    Javascript,
    Loaders,
    Threads,
    Unloading,
    Peers,
    Limits,
    Resident,
    Rewriter,
}

pub(crate) const NEIGHBOURS_PROFILE: &str = "async-profiler.jfr";

impl Setting {
    /// Whether this JDK has it.
    pub fn exists_in(self, jdk: u32) -> bool {
        self != Self::CompactHeaders || jdk >= 25
    }

    fn flags(self, jdk: &Jdk, scene: &Scene) -> Vec<String> {
        let flag = match self {
            Self::G1 => "-XX:+UseG1GC",
            Self::Parallel => "-XX:+UseParallelGC",
            Self::Serial => "-XX:+UseSerialGC",
            Self::Zgc => "-XX:+UseZGC",
            Self::Shenandoah => "-XX:+UseShenandoahGC",
            Self::CompactHeaders => "-XX:+UseCompactObjectHeaders",
            Self::Xint => "-Xint",
            Self::C1 => "-XX:TieredStopAtLevel=1",
            Self::CheckJni => "-Xcheck:jni",
            Self::AsyncProfiler => return vec![async_profiler(jdk, scene)],
            Self::Opentelemetry => return open_telemetry(),
        };
        vec![flag.to_owned()]
    }
}

fn async_profiler(jdk: &Jdk, scene: &Scene) -> String {
    let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let library = &format!("linux-{processor}/libasyncProfiler.so");
    let mut unpack = scene.plain(jdk.tool("jar"));
    unpack.args(["xf", &runtime("async-profiler"), library]).finish().success();
    let options = format!("start,event=cpu,interval=2ms,wall=20ms,file={NEIGHBOURS_PROFILE}");
    format!("-agentpath:{}={options}", scene.path(library).display())
}

/// It instruments classes, and sends and looks up nothing.
fn open_telemetry() -> Vec<String> {
    let exporters = ["traces", "metrics", "logs"].map(|it| format!("-Dotel.{it}.exporter=none"));
    let clouds =
        ["aws", "azure", "gcp"].map(|it| format!("-Dotel.resource.providers.{it}.enabled=false"));
    [&[format!("-javaagent:{}", runtime("opentelemetry"))][..], &exporters, &clouds].concat()
}

/// `Rewriter` is on the class path, so its jar needs only a manifest.
fn rewriter(jdk: &Jdk, scene: &Scene) -> String {
    scene.write("rewriter.mf", "Premain-Class: Rewriter\nCan-Retransform-Classes: true\n");
    scene.plain(jdk.tool("jar")).args(["cfm", "rewriter.jar", "rewriter.mf"]).finish().success();
    "-javaagent:rewriter.jar".to_owned()
}

fn class_path() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let api = stackglot().args(["path", "jar"]).finish().success().stdout;
        let jars = [api.trim_end(), &runtime("h2"), &runtime("tomcat-11"), &runtime("rhino-1.7")];
        let jars = format!("{}:{}", jars.join(":"), runtime("asm"));
        format!(
            "{}:{jars}",
            program_with("soak", &Jdk::get(17), &["--release=11", "-cp", &jars, "-proc:none"])
        )
    });
    &PATH
}

/// Gives `java` the workloads' class path and properties.
pub fn with_workloads(java: &mut Command) -> &mut Command {
    java.arg(format!("-Dsoak.root={}", repository().display()));
    java.arg(format!("-Dsoak.jruby={}", runtime("jruby-9.4")));
    java.arg(format!("-Dsoak.python={}", runtime("jython-2.7.4")));
    java.args(["-Djruby.native.enabled=false", "-Dpython.import.site=false"]);
    java.args(NATIVE_ACCESS).args(["-cp", class_path()])
}

impl Soak {
    /// A folder with the first policy and plugin, and the native library of the workloads.
    pub fn scene(&self) -> Scene {
        let scene = Scene::with_policy(&policy::text(&self.triggers, 0));
        policy::plugin(0).install(&scene);
        scene.compile_library("soak", "natives");
        scene
    }

    /// `java` with the agent, the settings and the class path, and no main class yet.
    pub fn java(&self, scene: &Scene, options: &[&str]) -> Command {
        let mut java = scene.java_with_agent(&self.jdk, &[&["strict=true"], options].concat());
        java.args(self.settings.iter().flat_map(|setting| setting.flags(&self.jdk, scene)));
        java.args(["-Xmx1g", "-XX:NativeMemoryTracking=summary", "-XX:-CreateCoredumpOnCrash"]);
        with_workloads(&mut java);
        java
    }

    /// The command that runs the workloads.
    pub fn command(&self, scene: &Scene) -> Command {
        let mut java = self.java(scene, &[]);
        let has = |workload| self.workloads.contains(&workload);
        java.args(has(Workload::Rewriter).then(|| rewriter(&self.jdk, scene)));
        java.args(has(Workload::Resident).then(|| limits::metaspace(self)).flatten());
        if has(Workload::Limits) {
            java = limits::with_few_descriptors_and_signals(&java, scene);
        }
        java.arg("Soak").args(self.workloads.iter().map(name));
        java
    }
}
