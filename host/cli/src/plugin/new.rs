//! Writes a new plugin project, with its own copy of the SDK.

use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;

/// The longest name that a manifest can have.
const MAX_NAME: usize = 64;

/// `@NAME@` stands for the plugin's name.
const PROJECT: &[(&str, &str)] = &[
    (".gitignore", "/target\n"),
    ("Cargo.toml", include_str!("template/Cargo.toml.in")),
    ("plugin.toml", include_str!("template/plugin.toml.in")),
    ("src/lib.rs", include_str!("template/lib.rs.in")),
    ("stackglot-sdk/Cargo.toml", include_str!("template/sdk.toml.in")),
    ("stackglot-sdk/classfile/Cargo.toml", include_str!("template/classfile.toml.in")),
];

macro_rules! copied {
    ($from:literal => $to:literal: $($path:literal,)*) => {
        &[$((concat!($to, $path), include_str!(concat!("../../../../", $from, $path)))),*]
    };
}

const CLASSFILE: &[(&str, &str)] = copied!["host/classfile/" => "stackglot-sdk/classfile/":
    "src/edit.rs",
    "src/instruction.rs",
    "src/lib.rs",
    "src/opcode.rs",
    "src/read/annotation.rs",
    "src/read/mod.rs",
    "src/read/pool.rs",
    "src/read/reader.rs",
    "src/variables/flow.rs",
    "src/variables/mod.rs",
    "src/write/attribute.rs",
    "src/write/encoder.rs",
    "src/write/mod.rs",
    "src/write/pool.rs",
];

const SDK: &[(&str, &str)] = copied!["plugin-sdk/" => "stackglot-sdk/":
    "src/bytes.rs",
    "src/cache.rs",
    "src/config.rs",
    "src/event.rs",
    "src/exception.rs",
    "src/function.rs",
    "src/instance.rs",
    "src/lib.rs",
    "src/method.rs",
    "src/role.rs",
    "src/source_map.rs",
    "src/stack.rs",
    "src/testing/events.rs",
    "src/testing/frames.rs",
    "src/testing/host.rs",
    "src/testing/mod.rs",
    "src/testing/state.rs",
    "src/value.rs",
    "src/verdict.rs",
    "src/wasm.rs",
    "wit/v1/plugin.wit",
];

pub(super) fn create(dir: &Path) -> Result<()> {
    let name = name_from(dir)?;
    let files =
        || PROJECT.iter().chain(SDK).chain(CLASSFILE).map(|(path, text)| (dir.join(path), text));
    for (path, _) in files() {
        let free = path.symlink_metadata().is_err();
        ensure!(free, "{} already exists; choose another folder", path.display());
    }
    for (path, text) in files() {
        let text = text.replace("@NAME@", &name).replace("@VERSION@", env!("CARGO_PKG_VERSION"));
        fs::create_dir_all(path.parent().unwrap_or(dir))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let dir = dir.display();
    eprintln!(
        "Made the plugin `{name}` in {dir}. Edit plugin.toml and src/lib.rs, and try it with:"
    );
    eprintln!("  stackglot plugin record {dir} -- java ...");
    Ok(())
}

fn name_from(dir: &Path) -> Result<String> {
    let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let folder = dir.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let words = folder.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    ensure!(
        (1..=MAX_NAME).contains(&name.len()),
        "the folder names the plugin, so call it by 1 to {MAX_NAME} of `a-z`, `0-9`, `-` and `_`"
    );
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copied_sdk_asks_for_the_versions_that_the_workspace_tests() {
        let workspace = include_str!("../../../../Cargo.toml");
        let copy = include_str!("template/sdk.toml.in");
        let inherited = include_str!("../../../../plugin-sdk/Cargo.toml").lines();
        let keys = inherited.filter_map(|line| line.strip_suffix(".workspace = true"));
        for key in keys.filter(|key| *key != "version" && !key.starts_with("stackglot-")) {
            let line = workspace.lines().find(|line| line.starts_with(&format!("{key} = ")));
            assert!(copy.contains(line.unwrap()), "{key} differs");
        }
    }

    #[test]
    fn a_folder_gives_a_name_that_a_manifest_accepts() {
        assert_eq!(name_from(Path::new("/none/My Lang.v2/")).unwrap(), "my-lang-v2");
        assert!(name_from(Path::new("/none/\u{8a00}\u{8a9e}")).is_err());
    }
}
