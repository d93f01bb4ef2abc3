//! Jobs that the `stackglot` command runs inside this library, with no JVM, so that the sandbox is
//! compiled and shipped once.

mod check;
mod compiler;
mod plugin;

use anyhow::{Result, bail};
pub(crate) use plugin::load_plugin;
use plugin::{built, captures, inspect, list, open, print, replay};
use stackglot_model::notice;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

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

/// For a plugin's author, who needs every line.
pub(crate) fn show_whole_logs() {
    stackglot_sandbox::WHOLE_LOG.get_or_init(|| {
        |line| _ = io::stderr().write_all(format!("stackglot: {line}\n").as_bytes())
    });
}

fn dispatch(args: &[OsString]) -> Result<i32> {
    let Some((job, rest)) = args.split_first() else { bail!("no job was named") };
    let paths: Vec<&Path> = rest.iter().map(Path::new).collect();
    match (job.to_str().unwrap_or_default(), &paths[..]) {
        ("check", [_]) => return check::everything(&rest[0]),
        ("check-before-run", [_]) => return check::before_run(&rest[0]),
        ("built", [wasm]) => built(wasm)?,
        ("inspect", [wasm]) => print(&inspect::text(&open(wasm)?))?,
        ("inspect-json", [wasm]) => print(&inspect::json(&open(wasm)?))?,
        ("list", [] | [_]) => return list::list(paths.first().copied()),
        ("write-policy", [wasm, file, _, ..]) => {
            replay::write_policy(wasm, file, &rest[2], &rest[3..])?
        }
        ("keep", [wasm, project, recordings]) => return captures::keep(wasm, project, recordings),
        ("test", [wasm, project]) => return captures::test(wasm, project, false),
        ("accept", [wasm, project]) => return captures::test(wasm, project, true),
        ("show", [project, _]) => captures::show(project, &rest[1].to_string_lossy())?,
        _ => bail!("the agent library has no job {args:?}"),
    }
    Ok(0)
}
