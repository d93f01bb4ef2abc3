//! Gives the tests the other crates' source files, with loom's atomics and threads in place of the real ones.

use std::path::Path;

const SOURCES: [&str; 9] = [
    "jvm/src/stack_traces/places.rs",
    "model/src/address_cache.rs",
    "pipeline/src/counts.rs",
    "pipeline/src/gate/ledger.rs",
    "pipeline/src/queue.rs",
    "pipeline/src/weight.rs",
    "sandbox/src/deadline.rs",
    "threads/src/hold/slot.rs",
    "threads/src/os/futex.rs",
];

/// Loom's atomics are made at run time, and never from zeroes.
const SWAPS: [(&str, &str); 7] = [
    ("std::sync::atomic", "loom::sync::atomic"),
    ("use std::thread", "use crate::fakes::thread"),
    ("derive(bytemuck::Zeroable)", "derive(Default)"),
    ("bytemuck::zeroed", "crate::fakes::zeroed"),
    ("const fn new", "fn new"),
    ("static DRAWS: AtomicU64 =", "let draws ="),
    ("DRAWS.", "draws."),
];

fn main() -> std::io::Result<()> {
    let out = std::env::var_os("OUT_DIR").expect("Cargo sets it");
    for source in SOURCES.map(|source| Path::new("..").join(source)) {
        println!("cargo::rerun-if-changed={}", source.display());
        let text = std::fs::read_to_string(&source)?;
        // `include!` takes no inner attributes, and a file's own tests need real atomics.
        let code = text.split_inclusive('\n').take_while(|line| !line.starts_with("#[cfg(test)]"));
        let is_inner = |line: &str| line.starts_with("//!") || line.starts_with("#![");
        let code: String = code.map(|line| if is_inner(line) { "\n" } else { line }).collect();
        let code = SWAPS.iter().fold(code, |code, (from, to)| code.replace(from, to));
        std::fs::write(Path::new(&out).join(source.file_name().unwrap_or_default()), code)?;
    }
    Ok(())
}
