//! The compiler's process, from the inside.
#![allow(unsafe_code, reason = "closes inherited descriptors and resets a signal")]

use super::{MAX_MEMORY, REFUSED, compile_here, cpu_seconds};
use crate::linked::Linked;
use crate::{address_space, engine, imports, inspect};
use rustix::process::{self, DumpableBehavior, Resource, Rlimit};
use std::io::{self, Read, Write};
use std::{fs, mem, ptr};

const STACK: u64 = 8 << 20;

/// Compiles the plugin on standard input, and exits.
///
/// # Safety
/// This is all that the process does: it has no other thread, and owns no descriptor.
pub unsafe fn run() -> ! {
    // SAFETY: by the contract.
    let served = unsafe { close_inherited() }.and_then(|()| serve());
    std::process::exit(served.unwrap_or_else(|error| {
        eprintln!("{error}");
        1
    }))
}

/// A socket that the application closes would otherwise stay open here.
///
/// # Safety
/// Nothing owns a descriptor.
unsafe fn close_inherited() -> io::Result<()> {
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    let open: Vec<i32> = fs::read_dir("/proc/self/fd")?.flatten().filter_map(number).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: by the contract. The listing's own is closed already, which is only an error.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

fn serve() -> io::Result<i32> {
    let (mut input, mut len) = (io::stdin().lock(), [0; size_of::<usize>()]);
    input.read_exact(&mut len)?;
    let len = usize::from_ne_bytes(len);
    limit(cpu_seconds(len))?;
    let mut file = vec![0; len];
    input.read_exact(&mut file)?;

    let (code, reply) = match compile(&file) {
        Ok(machine_code) => (0, machine_code),
        Err(why) => (REFUSED, why.into_bytes()),
    };
    let mut output = io::stdout().lock();
    output.write_all(&reply)?;
    output.write_all(&reply.len().to_ne_bytes())?;
    output.flush()?;
    Ok(code)
}

fn compile(file: &[u8]) -> Result<Vec<u8>, String> {
    let (_, manifest) = inspect::declarations(file)?;
    let engine = engine::new().map_err(engine::cannot_start)?;
    let code = compile_here(&engine, file, &manifest)?;
    // The JVM will load and link it, so that must fit the limits too.
    let linker = imports::linker(&engine).map_err(engine::cannot_start)?;
    // SAFETY: this engine has just made the code.
    unsafe { Linked::load(&linker, &code) }?;
    Ok(code)
}

fn limit(seconds: u64) -> io::Result<()> {
    // If the container runs out of memory, this process is the one to lose.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    // No core dump.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let used = address_space::used().ok_or_else(|| io::Error::other("/proc cannot be read"))?;
    set_limit(Resource::As, (used + MAX_MEMORY) as u64)?;
    set_limit(Resource::Stack, STACK)?;
    set_limit(Resource::Cpu, seconds)?;
    // Other signals stay blocked: those from a terminal are meant for the JVM.
    // SAFETY: the set is valid, and no handler is involved.
    unsafe {
        let mut signals = mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, libc::SIGXCPU);
        libc::signal(libc::SIGXCPU, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, ptr::null_mut());
    }
    Ok(())
}

fn set_limit(resource: Resource, wanted: u64) -> io::Result<()> {
    let maximum = process::getrlimit(resource).maximum;
    let current = Some(maximum.map_or(wanted, |maximum| maximum.min(wanted)));
    Ok(process::setrlimit(resource, Rlimit { current, maximum })?)
}
