//! Compiles a plugin project with cargo.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const TARGET: &str = "wasm32-unknown-unknown";

/// Returns the path of the `.wasm` file. Cargo's own messages go to standard error.
pub(super) fn build(dir: &Path) -> Result<PathBuf> {
    let shown = dir.display();
    for file in ["Cargo.toml", "plugin.toml"] {
        ensure!(
            dir.join(file).is_file(),
            "{shown} is not a plugin project in Rust, as it has no {file}; \
             start one with `stackglot plugin new DIR`"
        );
    }
    require_target(dir)?;
    let cargo = Command::new("cargo")
        .args(["build", "--release", "--lib", "--target", TARGET])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(dir)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo; install Rust, and put cargo on PATH")?;
    ensure!(cargo.status.success(), "the plugin in {shown} does not compile");
    last_wasm(&cargo.stdout).with_context(|| {
        format!("cargo made no .wasm file; {shown}/Cargo.toml needs `crate-type = [\"cdylib\"]`")
    })
}

/// Cargo would find out only after a while, and say so among many other errors.
fn require_target(dir: &Path) -> Result<()> {
    let rustc = Command::new(std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()))
        .args(["--print", "target-libdir", "--target", TARGET])
        .current_dir(dir)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run rustc; install Rust, and put rustc on PATH")?;
    ensure!(rustc.status.success(), "rustc does not work in {}", dir.display());
    ensure!(
        Path::new(String::from_utf8_lossy(&rustc.stdout).trim_end()).is_dir(),
        "Rust's {TARGET} target is not installed; run `rustup target add {TARGET}`"
    );
    Ok(())
}

/// The project itself is built after all that it depends on.
fn last_wasm(messages: &[u8]) -> Option<PathBuf> {
    let messages = serde_json::Deserializer::from_slice(messages).into_iter::<Value>();
    let wasm = |message: Value| {
        let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
        files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
    };
    messages.map_while(Result::ok).filter_map(wasm).last()
}
