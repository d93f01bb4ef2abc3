//! The jobs behind `stackglot plugin`.

pub(super) mod captures;
pub(super) mod inspect;
pub(super) mod list;
pub(super) mod replay;

use anyhow::{Result, anyhow};
use stackglot_model::Escaped;
use stackglot_resolve::Manifest;
use stackglot_sandbox::Inspection;
use std::io::{self, Write};
use std::path::Path;

pub(super) fn open(wasm: &Path) -> Result<Inspection> {
    let inspection =
        stackglot_sandbox::read_file(wasm).and_then(|bytes| stackglot_sandbox::inspect(&bytes));
    inspection
        .map_err(|why| anyhow!("{}", Escaped(&format!("{} cannot be used: {why}", wasm.display()))))
}

/// The head of the policy file's table that grants what it needs.
fn granting_table(manifest: &Manifest) -> String {
    format!(
        "[plugin.{}]\nallow = {:?}\n",
        manifest.name,
        stackglot_sandbox::needed_grants(manifest).names()
    )
}

pub(super) fn print(text: &str) -> Result<()> {
    Ok(io::stdout().write_all(text.as_bytes())?)
}
