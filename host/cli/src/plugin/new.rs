//! Writes a new plugin project, with its own copy of the SDK.

use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;
use toml::{Table, Value};

/// The longest name that a manifest can have.
const MAX_NAME: usize = 64;

/// `@NAME@` stands for the plugin's name.
const PROJECT: &[(&str, &str)] = &[
    (".gitignore", "/target\n"),
    ("Cargo.toml", include_str!("template/Cargo.toml.in")),
    ("plugin.toml", include_str!("template/plugin.toml.in")),
    ("src/lib.rs", include_str!("template/lib.rs.in")),
];

/// The SDK's files, with those of the crates that it needs in folders of their own.
const SDK: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

const WORKSPACE: &str = include_str!("../../../../Cargo.toml");
const SDK_NOTE: &str = "# A copy of the Stackglot SDK. To upgrade it, take this folder from a newer `stackglot plugin new`.";

pub(super) fn create(dir: &Path) -> Result<()> {
    let name = name_from(dir)?;
    let mut files: Vec<_> = PROJECT
        .iter()
        .map(|(path, text)| (dir.join(path), text.replace("@NAME@", &name)))
        .collect();
    for &(path, text) in SDK {
        let text = if path.ends_with("Cargo.toml") { detached(path, text)? } else { text.into() };
        files.push((dir.join("stackglot-sdk").join(path), text));
    }
    for (path, _) in &files {
        let free = path.symlink_metadata().is_err();
        ensure!(free, "{} already exists; choose another folder", path.display());
    }
    for (path, text) in files {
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

/// One of the SDK's manifests, as it must be outside this workspace.
fn detached(path: &str, manifest: &str) -> Result<String> {
    let (mut manifest, workspace) = (manifest.parse::<Table>()?, WORKSPACE.parse::<Table>()?);
    manifest.retain(|key, _| !matches!(key, "dev-dependencies" | "lints"));
    let up = if path.contains('/') { "../" } else { "" };
    manifest.iter_mut().for_each(|(name, table)| detach(name, table, &workspace["workspace"], up));
    Ok(format!("{SDK_NOTE}\n\n{manifest}"))
}

/// Fills in what a table inherits, and points its paths at the copies.
fn detach(name: &str, table: &mut Value, workspace: &Value, up: &str) {
    for (key, value) in table.as_table_mut().into_iter().flatten() {
        let Value::Table(own) = value else { continue };
        let inherited = own.remove("workspace").map(|_| workspace[name][key].clone());
        match (key.strip_prefix("stackglot-"), inherited) {
            (Some(folder), _) => own.extend([("path".into(), format!("{up}{folder}").into())]),
            (_, None) => detach(key, value, workspace, up),
            (_, Some(Value::Table(inherited))) => own.extend(inherited),
            (_, Some(inherited)) if own.is_empty() => *value = inherited,
            (_, Some(version)) => own.extend([("version".into(), version)]),
        }
    }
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
    fn a_folder_gives_a_name_that_a_manifest_accepts() {
        assert_eq!(name_from(Path::new("/none/My Lang.v2/")).unwrap(), "my-lang-v2");
        assert!(name_from(Path::new("/none/\u{8a00}\u{8a9e}")).is_err());
    }
}
