//! The Java API, with the agent and without it.

mod examples;
mod java;
mod ruby;

use stackglot_tests::{Jdk, Launch, program_with, stackglot};
use std::path::Path;
use std::sync::LazyLock;

/// A policy file that captures nothing.
const IDLE: &str = "# No policy.";

fn jar() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        stackglot().args(["path", "jar"]).finish().success().stdout.trim_end().to_owned()
    });
    &PATH
}

/// Compiles a folder against the API, and returns the class path of both.
fn class_path(folder: impl AsRef<Path>) -> String {
    format!("{}:{}", program_with(folder, &Jdk::get(17), &["-cp", jar()]), jar())
}
