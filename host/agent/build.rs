//! Builds every plugin in `plugins/`, and lists the results for `src/bundled.rs`.

use anyhow::Result;
use stackglot_build::{self as nested, Build};
use std::path::Path;

fn main() -> Result<()> {
    // Lets the library run as a program: see `src/tool/compiler.rs`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--entry=stackglot_compiler");
    // A function that an old glibc lacks must fail the link, and not the JVM's start.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,defs");
    // Nothing that is linted is ever run.
    if cfg!(clippy) {
        nested::rerun_if_changed(Path::new("build.rs"));
        return nested::write_output("bundled.rs", "&[]");
    }
    // The folder is not watched, since it holds tests too. A new plugin changes `Cargo.lock`, which is.
    let packages = packages(&nested::workspace().join("plugins"))?;

    let mut build = Build::new("plugin", Some("wasm32-unknown-unknown"));
    build.command.args(packages.iter().map(|name| format!("--package={name}")));
    build.run("the bundled plugins")?;

    let mut list = String::new();
    for name in packages {
        let file = build.products.join(format!("{}.wasm", name.replace('-', "_")));
        nested::rerun_if_sources_change(&file)?;
        // A copy, since the next build of a plugin replaces its file while this crate may compile.
        nested::write_output(&format!("{name}.wasm"), fs_err::read(&file)?)?;
        list += &format!(r#"include_bytes!(concat!(env!("OUT_DIR"), "/{name}.wasm")),"#);
    }
    nested::write_output("bundled.rs", format!("&[{list}]"))
}

/// The folder `plugins/NAME` holds the package `stackglot-plugin-NAME`.
fn packages(folder: &Path) -> std::io::Result<Vec<String>> {
    let mut packages = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        if entry.path().join("Cargo.toml").is_file() {
            packages.push(format!("stackglot-plugin-{}", entry.file_name().display()));
        }
    }
    packages.sort();
    Ok(packages)
}
