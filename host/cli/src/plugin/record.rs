//! Runs a command with the plugin loaded, and keeps what was captured.

use super::{Project, job};
use crate::run::with_agent;
use anyhow::{Context, Result, ensure};
use signal_hook::consts::SIGINT;
use stackglot_model::notice;
use stackglot_policy::Options;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::absolute;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(super) fn record(
    project: &Project,
    trigger: &OsStr,
    classes: &[OsString],
    command: &[OsString],
) -> Result<ExitCode> {
    let wasm = project.wasm()?;
    ensure!(project.dir.is_dir(), "{} is not a folder", project.dir.display());
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let policy = scratch.path().join("policy.toml");

    let mut arguments: Vec<&OsStr> = vec![wasm.as_ref(), policy.as_ref(), trigger];
    arguments.extend(classes.iter().map(OsString::as_os_str));
    let outcome = job("write-policy", &arguments)?;
    if outcome != ExitCode::SUCCESS {
        return Ok(outcome);
    }

    let options = Options {
        policy: Some(absolute(policy)?),
        plugins: vec![absolute(&wasm)?],
        record: Some(absolute(scratch.path())?),
        status_file: Some(absolute(scratch.path().join("status-{pid}.json"))?),
        ..Options::default()
    };
    let status = run_past_interrupt(with_agent(&options, command)?)
        .with_context(|| format!("cannot run `{}`", command[0].display()))?;
    // A program that ends in an uncaught exception is a fine thing to record.
    if !status.success() {
        notice(format_args!("the command ended with {status}"));
    }
    job("keep", &[wasm.as_ref(), project.dir.as_ref(), scratch.path().as_ref()])
}

/// Ctrl-C reaches the command too, and is how the recording of a server ends.
fn run_past_interrupt(mut command: Command) -> io::Result<ExitStatus> {
    let finished = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, Arc::clone(&finished))?;
    let status = command.status();
    finished.store(true, Ordering::Relaxed);
    status
}
