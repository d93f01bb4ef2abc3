//! The plugins that are bundled, and those in a policy file's folders.

use super::{open, print};
use crate::bundled::BUNDLED;
use anyhow::{Result, anyhow};
use stackglot_model::{Escaped, notice};
use stackglot_policy::{Options, PolicyFile, Rules};
use stackglot_resolve::Manifest;
use std::path::Path;

/// Lists what it can, and fails if a folder or a file could not be read.
pub(crate) fn list(policy: Option<&Path>) -> Result<i32> {
    let read = |path| PolicyFile::read(path, &Options::default()).map_err(|why| anyhow!("{why}"));
    let rules = policy.map(read).transpose()?.map(|file| file.rules).unwrap_or_default();

    let mut rows = vec![["NAME", "DOES", "FROM", "DESCRIPTION"].map(str::to_owned)];
    for bytes in BUNDLED {
        let inspection = stackglot_sandbox::inspect(bytes).map_err(anyhow::Error::msg)?;
        rows.push(row(&inspection.manifest, "bundled", &rules));
    }
    let mut problems = Vec::new();
    for folder in &rules.plugin_dirs {
        let files = stackglot_policy::plugin_files(folder).unwrap_or_else(|error| {
            problems.push(format!("cannot read the plugin folder {}: {error}", folder.display()));
            Vec::new()
        });
        for file in files {
            match open(&file) {
                Ok(found) => rows.push(row(&found.manifest, &file.to_string_lossy(), &rules)),
                Err(error) => problems.push(error.to_string()),
            }
        }
    }

    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let [a, b, c] = [0, 1, 2].map(|column| width(column).unwrap_or(0));
    for [name, does, from, description] in &rows {
        print(&format!("{name:a$}  {does:b$}  {from:c$}  {description}\n"))?;
    }
    problems.iter().for_each(notice);
    Ok(i32::from(!problems.is_empty()))
}

fn row(manifest: &Manifest, from: &str, rules: &Rules) -> [String; 4] {
    let disabled = rules.plugins.get(&manifest.name).is_some_and(|table| !table.enabled);
    let does = [
        manifest.language.as_ref().map(|language| format!("{language} frames")),
        (!manifest.labels.is_empty()).then(|| "labels".to_owned()),
        manifest.decider.map(|_| "decides".to_owned()),
        disabled.then(|| "disabled".to_owned()),
    ];
    let does = does.into_iter().flatten().collect::<Vec<_>>().join(", ");
    [&manifest.name, &does, from, &manifest.description].map(|text| Escaped(text).to_string())
}
