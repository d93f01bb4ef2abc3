//! Names a missing prerequisite.
//!
//! Cargo starts first with whatever has the most steps waiting for it. Here, below the command's own
//! build script, this check runs before the large dependencies are compiled; there it would run last.

#[path = "src/jdk.rs"]
mod jdk;

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

const WASM: &str = "wasm32-unknown-unknown";

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=build.rs");
    let message = if !cfg!(target_os = "linux") {
        "Stackglot runs only on Linux.".to_owned()
    } else if !has_c_compiler() {
        "Stackglot needs a C compiler and linker, and `cc` is not on PATH. Run one of:\n\n    \
         sudo apt-get install build-essential\n    sudo dnf install gcc"
            .to_owned()
    } else if !has_wasm_target() {
        format!(
            "Stackglot's plugins need Rust's {WASM} target, which is not installed. Run:\n\n    \
             rustup target add {WASM}\n\n\
             Without rustup, install your Rust's package for it (on conda-forge, rust-std-{WASM})."
        )
    } else if !has_jdk() {
        "Stackglot's Java API needs a JDK of 17 or later, in JAVA_HOME or on PATH. Run one of:\n\n    \
         sudo apt-get install default-jdk-headless\n    sudo dnf install java-devel".to_owned()
    } else {
        return ExitCode::SUCCESS;
    };
    eprintln!("\n{message}\n");
    ExitCode::FAILURE
}

fn has_c_compiler() -> bool {
    env::var_os("CC").is_some() || Command::new("cc").arg("--version").output().is_ok()
}

fn has_jdk() -> bool {
    let output = jdk::jdk_tool("javac").args(["--release", "17", "--version"]).output();
    output.is_ok_and(|output| output.status.success())
}

fn has_wasm_target() -> bool {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    let output = rustc.args(["--print", "target-libdir", "--target", WASM]).output();
    output.is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir())
}
