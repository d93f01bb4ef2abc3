//! The jobs behind `stackglot plugin`.

pub(super) mod captures;
pub(super) mod inspect;
pub(super) mod list;
mod reads;
pub(super) mod replay;
mod show;

use anyhow::{Context, Result, anyhow, bail, ensure};
use stackglot_model::Escaped;
use stackglot_policy::{Options, PolicyFile};
use stackglot_resolve::{Manifest, Plugin};
use stackglot_sandbox::{Catalog, Inspection};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

pub(super) fn open(wasm: &Path) -> Result<Inspection> {
    open_as(wasm, &wasm.display().to_string())
}

fn open_as(wasm: &Path, name: &str) -> Result<Inspection> {
    let inspection =
        stackglot_sandbox::read_file(wasm).and_then(|bytes| stackglot_sandbox::inspect(&bytes));
    inspection.map_err(|why| anyhow!("{}", Escaped(&format!("{name} cannot be used: {why}"))))
}

/// Starts one plugin, with all that it declares granted. Messages call its file by `name`.
pub(crate) fn load_plugin(wasm: &Path, name: &str) -> Result<Arc<dyn Plugin>> {
    let policy = granting_table(&open_as(wasm, name)?.manifest);
    let policy = PolicyFile::parse(Path::new("replay.toml"), &policy, &Options::default());
    let rules = policy.map_err(|why| anyhow!("{why}"))?.rules;
    let mut catalog = Catalog::new(&[], vec![wasm.to_owned()]);
    if let Some((_, problem)) = catalog.check(&rules).first() {
        bail!("{}", Escaped(problem));
    }
    catalog.load(&rules).plugins.pop().context("the plugin did not load")
}

/// Prints the path of a plugin that has just been built, unless some part of it can never work.
pub(super) fn built(wasm: &Path) -> Result<()> {
    let mistakes = open_as(wasm, "the plugin, with its plugin.toml,")?.manifest.mistakes();
    let lines: String = mistakes.iter().map(|it| format!("\n  {}", Escaped(it))).collect();
    ensure!(mistakes.is_empty(), "part of plugin.toml can never work:{lines}");
    print(&format!("{}\n", wasm.display()))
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
