//! Builds the agent library, which the command carries inside itself.

use stackglot_build::{self as nested, Build, variable};
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::process::ExitCode;

const LIBRARY: &str = "libstackglot_agent.so";

fn main() -> ExitCode {
    nested::exit_code(embed())
}

fn embed() -> Result<(), String> {
    // Nothing that is linted is ever run.
    let library = if cfg!(clippy) { Vec::new() } else { build()? };
    nested::rerun_if_changed(Path::new("build.rs"));
    let copy = Path::new(&variable("OUT_DIR")).join(LIBRARY);
    std::fs::write(&copy, &library).map_err(|e| format!("cannot write {}: {e}", copy.display()))?;

    // Hashed here, so that no run has to.
    let mut hasher = DefaultHasher::new();
    hasher.write(&library);
    let digest = hasher.finish();
    let bytes = format!(r#"include_bytes!(concat!(env!("OUT_DIR"), "/{LIBRARY}"))"#);
    let fields = format!("name: {LIBRARY:?}, digest: {digest}, bytes: {bytes}");
    nested::write_output("agent.rs", &format!("Embedded {{ {fields} }}"))
}

fn build() -> Result<Vec<u8>, String> {
    let target = variable("TARGET");
    let mut build = Build::new("agent", (target != variable("HOST")).then_some(&target));
    build.command.arg("--package=stackglot-agent");
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    if !flags.is_empty() {
        build.command.env("CARGO_ENCODED_RUSTFLAGS", flags);
    }
    build.run("the agent library")?;

    let library = build.products.join(LIBRARY);
    nested::rerun_if_sources_change(&library)?;
    std::fs::read(&library).map_err(|error| format!("cannot read {}: {error}", library.display()))
}
