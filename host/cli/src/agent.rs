//! The agent library: where it is, and running its jobs in this process.

use crate::cache::Embedded;
use anyhow::{Context, Result};
use std::ffi::{CString, OsStr, c_char, c_int};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

pub(crate) static LIBRARY: Embedded = include!(concat!(env!("OUT_DIR"), "/agent.rs"));

type Tool = unsafe extern "C" fn(argc: c_int, argv: *const *const c_char) -> c_int;

/// Unpacks the library if need be.
pub(crate) fn path() -> Result<PathBuf> {
    LIBRARY.unpack()
}

/// Runs the job that the first argument names. The job prints for itself.
#[expect(unsafe_code, reason = "loads and calls the agent library")]
pub(crate) fn job(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<ExitCode> {
    let args = args.into_iter().map(|arg| CString::new(arg.as_ref().as_bytes()));
    let args = args.collect::<Result<Vec<_>, _>>()?;
    let argv: Vec<_> = args.iter().map(|arg| arg.as_ptr()).collect();
    let argc = c_int::try_from(argv.len())?;

    let path = path()?;
    // SAFETY: this is the library that was built with this command, and loading it runs no code of
    // its own. It is never unloaded, since its threads can outlive a job.
    let library = unsafe { libloading::Library::new(&path) }
        .map(ManuallyDrop::new)
        .with_context(|| format!("cannot load {}; delete it and try again", path.display()))?;
    // SAFETY: `Tool` is the signature that the library exports, and `argv` holds `argc` strings that
    // outlive the call.
    let code = unsafe { library.get::<Tool>(b"stackglot_tool")?(argc, argv.as_ptr()) };
    Ok(u8::try_from(code).map_or(ExitCode::FAILURE, ExitCode::from))
}
