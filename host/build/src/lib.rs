//! Running cargo from a build script, as the agent's script and the command's script do.
#![forbid(unsafe_code)]

mod jdk;

pub use jdk::jdk_tool;

use anyhow::{Result, ensure};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What cargo tells a build script about its own package. A nested cargo that saw these would take
/// them for settings, and rebuild what a direct call has already built.
const PACKAGE_VARIABLES: [&str; 12] = [
    "CARGO_CFG_",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_FEATURE_",
    "CARGO_MANIFEST_",
    "CARGO_PKG_",
    "DEBUG",
    "HOST",
    "NUM_JOBS",
    "OPT_LEVEL",
    "OUT_DIR",
    "PROFILE",
    "TARGET",
];

/// One of the environment variables that cargo sets.
pub fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name} for a build script"))
}

/// The root of the checkout.
pub fn workspace() -> PathBuf {
    let package = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    package.ancestors().nth(2).expect("the package is in host/").to_owned()
}

/// The folder of the running build's profile. `OUT_DIR` is `TARGET_DIR/[TRIPLE/]PROFILE/build/PACKAGE/out`.
pub fn profile_folder() -> PathBuf {
    let out = PathBuf::from(variable("OUT_DIR"));
    out.ancestors().nth(3).expect("OUT_DIR is below a profile's folder").to_owned()
}

/// Has this script run again when `path` changes.
pub fn rerun_if_changed(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

/// Writes a file in `OUT_DIR`.
pub fn write_output(name: &str, content: impl AsRef<[u8]>) -> Result<()> {
    Ok(fs_err::write(Path::new(&variable("OUT_DIR")).join(name), content)?)
}

/// One `cargo build`, in the target folder of the build that is running.
pub struct Build {
    /// For adding packages.
    pub command: Command,
    /// Where its products will be.
    pub products: PathBuf,
}

impl Build {
    /// Without a `target`, it builds for this machine.
    pub fn new(profile: &str, target: Option<&str>) -> Self {
        let outer = profile_folder();
        let mut folder = outer.with_file_name("");
        if folder.ends_with(variable("TARGET")) {
            folder.pop();
        }
        if outer.ends_with(profile) {
            // The outer cargo holds the lock on that profile's folder.
            folder.push("nested");
        }

        // Cargo takes the files of its own checkouts for unchanging, so in a target folder that is used
        // again, one commit's products would pass for the next one's.
        if workspace().join(".cargo-ok").exists() {
            folder.push(workspace().file_name().unwrap_or_default());
        }

        let mut command = Command::new(variable("CARGO"));
        command.current_dir(workspace()).args(["build", "--profile", profile]);
        command.arg("--target-dir").arg(&folder);
        if let Some(target) = target {
            command.args(["--target", target]);
            folder.push(target);
        }
        for (name, _) in env::vars_os() {
            if PACKAGE_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.env_remove("CARGO_BUILD_TARGET");
        Self { command, products: folder.join(profile) }
    }

    /// Runs it. `what` names its products, for messages.
    pub fn run(&mut self, what: &str) -> Result<()> {
        rerun_if_changed(&workspace().join("Cargo.toml"));
        rerun_if_changed(&workspace().join("Cargo.lock"));
        ensure!(self.command.status()?.success(), "Building {what} failed; the reason is above.");
        Ok(())
    }
}

/// Has this script run again when a source of `product` changes. Cargo lists them beside it.
pub fn rerun_if_sources_change(product: &Path) -> Result<()> {
    let rule = fs_err::read_to_string(product.with_extension("d"))?;
    // The first word is the product. A space within a path is written `\ `.
    for source in rule.replace("\\ ", "\0").split_whitespace().skip(1) {
        let source = workspace().join(source.replace('\0', " "));
        // What the nested build generated is newer than this script's start, and would run it again.
        if product.parent().is_some_and(|products| source.starts_with(products)) {
            continue;
        }
        rerun_if_changed(&source);
        if source.ends_with("src/lib.rs") {
            rerun_if_changed(&source.with_file_name("../Cargo.toml"));
        }
    }
    Ok(())
}
