//! Turns a plugin file into machine code.
//!
//! Cranelift cannot be interrupted, and a small file can make it use any amount of time and memory.
//! So only the bundled plugins are compiled in the JVM. Any other is compiled by a process of its
//! own, which the kernel ends at its limits. That process runs this same library.
//!
//! The request, on its standard input, is a length and then the file. The reply is the code or a
//! reason, and then its length, since the dynamic loader may have written warnings before it.

mod child;
mod componentize;
mod library;
mod process;

use crate::address_space::Claim;
use crate::fault::{detail, excerpt};
use crate::{cache, core_module};
use componentize::componentize;
use process::ExitKind;
use stackglot_resolve::Manifest;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;
use wasmtime::Engine;

pub use child::run as run_compiler;
pub(crate) use library::keep_open as prepare;

/// What the compiler may map, beyond the library itself.
const MAX_MEMORY: usize = 256 << 20;
/// Its CPU time: this many seconds, and one more for each `BYTES_PER_SECOND` of the file.
const MIN_SECONDS: u64 = 3;
const MAX_SECONDS: u64 = 40;
const BYTES_PER_SECOND: u64 = 50 << 10;
/// On a busy machine, it may take this many times as long as its CPU time.
const MAX_SLOWDOWN: u64 = 15;
/// More than any bundled plugin takes to compile.
const BUNDLED_MEMORY: usize = 32 << 20;
/// The exit code that makes the reply a reason.
const REFUSED: i32 = 3;

/// Why there is no code. Each holds a clause about the plugin.
pub(crate) enum Failure {
    /// These bytes will never compile.
    Refused(String),
    /// The process lacks something, which it may have later.
    Unavailable(String),
}

impl From<crate::address_space::NoRoom> for Failure {
    fn from(error: crate::address_space::NoRoom) -> Self {
        Self::Unavailable(error.into())
    }
}

/// Compiles on this thread, with no bound.
pub(crate) fn compile_bundled(
    engine: &Engine,
    file: &[u8],
    manifest: &Manifest,
) -> Result<Vec<u8>, Failure> {
    let _claim = Claim::new(BUNDLED_MEMORY)?;
    compile_here(engine, file, manifest).map_err(Failure::Refused)
}

fn compile_here(engine: &Engine, file: &[u8], manifest: &Manifest) -> Result<Vec<u8>, String> {
    let compile = || {
        if manifest.owns.is_empty() && core_module::suits(file) {
            engine.precompile_module(file)
        } else {
            engine.precompile_component(&componentize(file).map_err(wasmtime::Error::from_boxed)?)
        }
    };
    catch_unwind(AssertUnwindSafe(compile))
        .map_err(|_| "the compiler failed on it".to_owned())?
        .map_err(|error| format!("it does not compile: {}", detail(&error)))
}

/// Compiles in another process, and waits for it.
pub(crate) fn compile_bounded(file: &[u8]) -> Result<Vec<u8>, Failure> {
    let seconds = cpu_seconds(file.len());
    let timeout = Duration::from_secs(seconds * MAX_SLOWDOWN);
    let request = [&file.len().to_ne_bytes(), file];
    let finished = library::command()
        .and_then(|command| process::run(command, request, cache::MAX_BYTES, timeout))
        .map_err(|error| unavailable(&error.to_string()))?;
    let output = finished.output.ok_or_else(|| too_costly("too much machine code"))?;
    let said = |output: &[u8]| excerpt(&String::from_utf8_lossy(&output[..output.len().min(4096)]));
    match finished.ending {
        ExitKind::Exited(0) => reply(output),
        ExitKind::Exited(REFUSED) => Err(Failure::Refused(said(&reply(output)?))),
        ExitKind::Exited(code) => Err(unavailable(&format!("exit code {code}: {}", said(&output)))),
        ExitKind::TimedOut => Err(Failure::Unavailable(format!(
            "its compilation was stopped after {timeout:?} on a busy machine"
        ))),
        ExitKind::Signalled(libc::SIGXCPU) => {
            Err(too_costly(&format!("more than {seconds}s of CPU time")))
        }
        // How Rust ends a process whose allocation has failed.
        ExitKind::Signalled(libc::SIGABRT) if said(&output).contains("memory allocation") => {
            Err(too_costly(&format!("more than {}MiB of memory", MAX_MEMORY >> 20)))
        }
        ExitKind::Signalled(libc::SIGSYS) => Err(unavailable("a seccomp filter killed it")),
        ExitKind::Signalled(libc::SIGKILL) => Err(unavailable("it was killed")),
        ExitKind::Signalled(signal) => {
            Err(Failure::Refused(format!("the compiler crashed on it, with signal {signal}")))
        }
    }
}

fn cpu_seconds(file_size: usize) -> u64 {
    (MIN_SECONDS + file_size as u64 / BYTES_PER_SECOND).min(MAX_SECONDS)
}

fn reply(mut output: Vec<u8>) -> Result<Vec<u8>, Failure> {
    let range = output.split_last_chunk().and_then(|(rest, len)| {
        Some(rest.len().checked_sub(usize::from_ne_bytes(*len))?..rest.len())
    });
    let range = range.ok_or_else(|| unavailable("its reply is cut short"))?;
    output.truncate(range.end);
    output.drain(..range.start);
    Ok(output)
}

fn too_costly(what: &str) -> Failure {
    Failure::Refused(format!(
        "compiling it takes {what}; build it in release mode, or make its functions smaller"
    ))
}

fn unavailable(why: &str) -> Failure {
    Failure::Unavailable(format!(
        "the process that compiles it cannot run ({why}); to compile it beforehand, run \
         `stackglot check` as the JVM's user"
    ))
}
