//! Builds every plugin in `plugins/`, and lists the results for `src/bundled.rs`.

use stackglot_build::{self as nested, Build};
use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    // Lets the library run as a program: see `src/tool/compiler.rs`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--entry=stackglot_compiler");
    nested::exit_code(bundle())
}

fn bundle() -> Result<(), String> {
    // Nothing that is linted is ever run.
    if cfg!(clippy) {
        nested::rerun_if_changed(Path::new("build.rs"));
        return nested::write_output("bundled.rs", "&[]");
    }
    // The folder is not watched, since it holds tests too. A new plugin changes `Cargo.lock`, which is.
    let folder = nested::workspace().join("plugins");
    let packages =
        packages(&folder).map_err(|e| format!("cannot read {}: {e}", folder.display()))?;

    let mut build = Build::new("plugin", Some("wasm32-unknown-unknown"));
    build.command.args(packages.iter().map(|name| format!("--package={name}")));
    build.run("the bundled plugins")?;

    let mut list = String::new();
    for name in packages {
        let file = build.products.join(format!("{}.wasm", name.replace('-', "_")));
        nested::rerun_if_sources_change(&file)?;
        // A copy, since the next build of a plugin replaces its file while this crate may compile.
        let copy = Path::new(&nested::variable("OUT_DIR")).join(format!("{name}.wasm"));
        std::fs::copy(&file, &copy).map_err(|e| format!("cannot copy {}: {e}", file.display()))?;
        list += &format!(r#"include_bytes!(concat!(env!("OUT_DIR"), "/{name}.wasm")),"#);
    }
    nested::write_output("bundled.rs", &format!("&[{list}]"))
}

/// The folder `plugins/NAME` holds the package `stackglot-plugin-NAME`.
fn packages(folder: &Path) -> std::io::Result<Vec<String>> {
    let mut packages = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.path().join("Cargo.toml").is_file() {
            packages.push(format!("stackglot-plugin-{}", entry.file_name().display()));
        }
    }
    packages.sort();
    Ok(packages)
}
