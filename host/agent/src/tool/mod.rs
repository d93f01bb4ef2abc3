//! Jobs that the `stackglot` command runs inside this library, with no JVM, so that the sandbox is
//! compiled and shipped once.

mod check;
mod compiler;
mod plugin;

use anyhow::{Result, bail};
use stackglot_model::notice;
use std::ffi::OsString;
use std::io::{self, Write};

/// Runs the job that the first argument names, and returns the exit code.
pub(crate) fn run(args: Vec<OsString>) -> i32 {
    match dispatch(&args).and_then(|code| Ok(io::stdout().flush().map(|()| code)?)) {
        Ok(code) => code,
        Err(error) => {
            if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
                notice(format_args!("{error:#}"));
            }
            1
        }
    }
}

fn dispatch(args: &[OsString]) -> Result<i32> {
    let Some((job, rest)) = args.split_first() else { bail!("no job was named") };
    match job.to_str() {
        Some("check") => check::everything(rest),
        Some("check-before-run") => check::before_run(rest),
        Some("plugin") => plugin::run(rest),
        _ => bail!("the agent library has no job `{}`", job.display()),
    }
}
