//! The jobs behind `stackglot plugin`.

mod captures;
mod inspect;
mod list;
mod replay;

use anyhow::{Context, Result, anyhow, bail};
use stackglot_model::Escaped;
use stackglot_resolve::Manifest;
use stackglot_sandbox::Inspection;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

/// Runs the job that the first argument names, and returns its exit code.
pub(super) fn run(arguments: &[OsString]) -> Result<i32> {
    let (job, rest) = arguments.split_first().context("no job was named")?;
    let paths: Vec<&Path> = rest.iter().map(Path::new).collect();
    match (job.to_str().unwrap_or_default(), &paths[..]) {
        ("built", [wasm]) => open(wasm).and_then(|_| print(&format!("{}\n", wasm.display())))?,
        ("inspect", [wasm]) => print(&inspect::text(&open(wasm)?))?,
        ("inspect-json", [wasm]) => print(&inspect::json(&open(wasm)?))?,
        ("list", [] | [_]) => return list::list(paths.first().copied()),
        ("write-policy", [wasm, file, ..]) => replay::write_policy(wasm, file, &rest[2..])?,
        ("keep", [wasm, project, recordings]) => return captures::keep(wasm, project, recordings),
        ("test", [wasm, project]) => return captures::test(wasm, project, false),
        ("accept", [wasm, project]) => return captures::test(wasm, project, true),
        _ => bail!("the agent library has no job {arguments:?}"),
    }
    Ok(0)
}

fn open(wasm: &Path) -> Result<Inspection> {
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

fn print(text: &str) -> Result<()> {
    Ok(io::stdout().write_all(text.as_bytes())?)
}
