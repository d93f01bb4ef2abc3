//! Keeps the agent off where `ulimit -v` leaves too little for it and the JVM both.

use rustix::process::{Resource, getrlimit};
use stackglot_jvm::VMStructs;
use stackglot_sandbox::free_address_space;
use std::{env, fs, io};

mod allocator;

const MIB: usize = 1 << 20;
/// The agent takes one part in this many of what the JVM leaves free. Plugins have their own share.
const PARTS: usize = 4;
/// Its threads' stacks, its tables and the allocator's reserve.
const AGENT_MEMORY: usize = 48 * MIB;
const AGENT_THREADS: usize = 7;
/// What glibc reserves for each thread that allocates, up to a number of them.
const ARENA: usize = 64 * MIB;
/// The threads of a JVM that has only just started.
const JVM_THREADS: usize = 16;
/// Their stacks, Metaspace, the class data archive and the compilers' memory.
const JVM_MEMORY: usize = 256 * MIB;

/// For a JVM that has its heap.
pub(crate) fn require_room() -> io::Result<()> {
    if let Some(free) = free_address_space() {
        require_share_of(free)?;
        allocator::reserve();
    }
    Ok(())
}

/// For `Agent_OnLoad`, which comes before the JVM reserves nearly all that it will.
pub(crate) fn require_room_for_jvm() -> io::Result<()> {
    let Some(free) = free_address_space() else { return Ok(()) };
    require_share_of(free.saturating_sub(jvm_reservations()))
}

fn require_share_of(free: usize) -> io::Result<()> {
    let arenas = max_arenas().saturating_sub(JVM_THREADS).min(AGENT_THREADS);
    let needed = (AGENT_MEMORY + arenas * ARENA) * PARTS;
    if free >= needed {
        return Ok(());
    }
    let fix = if max_arenas() > 2 { ", or set MALLOC_ARENA_MAX=2" } else { "" };
    Err(io::Error::other(format!(
        "`ulimit -v` leaves this JVM about {} MiB of address space to spare, and the agent stays \
         off below {} MiB (raise the limit{fix})",
        free / MIB,
        needed / MIB
    )))
}

/// Where a flag cannot be read, its largest default stands in.
fn jvm_reservations() -> usize {
    let half = getrlimit(Resource::As).current.map_or(0, |limit| limit as usize / 2);
    let flags = VMStructs::of_this_process();
    let size = |name| flags.as_ref()?.size_flag(name);
    let heap = size("MaxHeapSize").unwrap_or(half);
    // ZGC reserves many times its heap, up to half of the limit.
    let reserved_heap =
        if flags.as_ref().is_some_and(|it| it.flag("UseZGC")) { heap.max(half) } else { heap };
    let collector_tables = heap / 16;
    let classes = size("CompressedClassSpaceSize").unwrap_or(1024 * MIB);
    let code = size("ReservedCodeCacheSize").unwrap_or(240 * MIB);
    // The first arena reserves nothing, and the second is there already.
    let arenas = max_arenas().min(JVM_THREADS).saturating_sub(2) * ARENA;
    let parts = [reserved_heap, collector_tables, classes, code, arenas, JVM_MEMORY];
    parts.into_iter().fold(0, usize::saturating_add)
}

fn max_arenas() -> usize {
    let tunable = env::var("GLIBC_TUNABLES").ok().and_then(|all| {
        all.split(':').find_map(|each| each.strip_prefix("glibc.malloc.arena_max=")?.parse().ok())
    });
    let chosen = tunable.or_else(|| env::var("MALLOC_ARENA_MAX").ok()?.parse().ok());
    chosen.filter(|count| *count > 0).unwrap_or_else(|| 8 * processors())
}

/// As glibc counts them: a container's CPU quota does not matter.
fn processors() -> usize {
    let is_processor = |line: &&str| line.starts_with("processor");
    fs::read_to_string("/proc/cpuinfo").map_or(64, |text| text.lines().filter(is_processor).count())
}
