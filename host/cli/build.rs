//! Builds the agent library and the Java API, and gathers the SDK, which the command carries inside itself.

use anyhow::{Result, ensure};
use stackglot_build::{self as nested, Build, variable};
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};

const JAR: &str = "stackglot.jar";
const LIBRARY: &str = "libstackglot_agent.so";

fn main() -> Result<()> {
    nested::rerun_if_changed(Path::new("build.rs"));
    // Nothing that is linted is ever run.
    let (jar, library) = if cfg!(clippy) { Default::default() } else { (jar()?, build()?) };
    embed_sdk()?;
    embed(JAR, &jar, "jar.rs")?;
    embed(LIBRARY, &library, "agent.rs")
}

fn embed(name: &str, content: &[u8], source: &str) -> Result<()> {
    nested::write_output(name, content)?;
    // Hashed here, so that no run has to.
    let mut hasher = DefaultHasher::new();
    hasher.write(content);
    let digest = hasher.finish();
    let bytes = format!(r#"include_bytes!(concat!(env!("OUT_DIR"), "/{name}"))"#);
    nested::write_output(
        source,
        format!("Embedded {{ name: {name:?}, digest: {digest}, bytes: {bytes} }}"),
    )
}

/// Lists the files of the SDK and of the crates that it needs, each with its path in a copy.
fn embed_sdk() -> Result<()> {
    let (root, mut list) = (nested::workspace(), String::new());
    let mut pending = vec![(root.join("plugin-sdk/wit"), PathBuf::from("wit"))];
    for name in ["", "classfile", "model", "plan", "resolve"] {
        let from =
            if name.is_empty() { root.join("plugin-sdk") } else { root.join("host").join(name) };
        pending.extend(
            ["Cargo.toml", "src"].map(|part| (from.join(part), Path::new(name).join(part))),
        );
    }
    while let Some((from, to)) = pending.pop() {
        nested::rerun_if_changed(&from);
        match from.read_dir() {
            Ok(entries) => {
                pending.extend(entries.flatten().map(|it| (it.path(), to.join(it.file_name()))))
            }
            Err(_)
                if from.extension().is_none_or(|it| it != "rs" && it != "toml" && it != "wit") => {}
            Err(_) => list += &format!("({to:?}, include_str!({from:?})),"),
        }
    }
    nested::write_output("sdk.rs", format!("&[{list}]"))
}

fn jar() -> Result<Vec<u8>> {
    let (sources, out) =
        (nested::workspace().join("host/java/src/main/java"), PathBuf::from(variable("OUT_DIR")));
    nested::rerun_if_changed(&sources);
    let (classes, jar) = (out.join("classes"), out.join(JAR));
    let _ = std::fs::remove_dir_all(&classes);
    let files = fs_err::read_dir(sources.join("stackglot"))?;

    let mut javac = nested::jdk_tool("javac");
    javac
        .args(["--release", "11", "-encoding", "UTF-8", "-d"])
        .arg(&classes)
        .arg(sources.join("module-info.java"));
    javac.args(files.flatten().map(|file| file.path()));
    let mut pack = nested::jdk_tool("jar");
    pack.args(["--create", "--file"]).arg(&jar).arg("-C").arg(&classes).arg(".");
    for mut tool in [javac, pack] {
        ensure!(tool.status()?.success(), "Building the Java API failed; the reason is above.");
    }
    Ok(fs_err::read(jar)?)
}

fn build() -> Result<Vec<u8>> {
    let target = variable("TARGET");
    let profile = if nested::profile_folder().ends_with("demo") { "demo" } else { "agent" };
    let mut build = Build::new(profile, (target != variable("HOST")).then_some(&target));
    build.command.arg("--package=stackglot-agent");
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    if !flags.is_empty() {
        build.command.env("CARGO_ENCODED_RUSTFLAGS", flags);
    }
    // CI lowers these, and a benchmark that follows it must not measure that build.
    for setting in ["OPT_LEVEL", "LTO"] {
        println!("cargo::rerun-if-env-changed=CARGO_PROFILE_AGENT_{setting}");
    }
    build.run("the agent library")?;

    let library = build.products.join(LIBRARY);
    nested::rerun_if_sources_change(&library)?;
    Ok(fs_err::read(library)?)
}
