//! The one Wasmtime engine of the process, made on first use.

use crate::address_space::Claim;
use crate::deadline::Ticker;
use crate::imports::{self, State};
use crate::memory::RESERVATION;
use parking_lot::Mutex;
use std::sync::OnceLock;
use wasmtime::component::Linker;
use wasmtime::{Config, Engine};

/// How much native stack Wasm may use. Its callers must have this, and room for host calls.
pub(crate) const WASM_STACK: usize = 256 << 10;

pub(crate) struct Runtime {
    pub engine: Engine,
    pub linker: Linker<State>,
    pub ticker: Ticker,
}

pub(crate) fn runtime() -> Result<&'static Runtime, String> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    static STARTING: Mutex<()> = Mutex::new(());
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let _starting = STARTING.lock();
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    // No engine is worth starting, with its thread, if there is no room for one instance.
    Claim::new(RESERVATION)?;
    let runtime = start().map_err(cannot_start)?;
    Ok(RUNTIME.get_or_init(|| runtime))
}

pub(crate) fn cannot_start(error: wasmtime::Error) -> String {
    format!("the WebAssembly engine cannot start: {error:#}")
}

fn start() -> wasmtime::Result<Runtime> {
    let engine = new()?;
    Ok(Runtime {
        linker: imports::linker(&engine)?,
        ticker: Ticker::start(engine.clone())?,
        engine,
    })
}

pub(crate) fn new() -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    config
        // The JVM owns the signal handlers, so every check is in the code.
        .signals_based_traps(false)
        .memory_guard_size(0)
        .memory_reservation(RESERVATION as u64)
        .memory_reservation_for_growth(RESERVATION as u64)
        // Copy-on-write would keep a file descriptor open for each plugin.
        .memory_init_cow(false)
        .epoch_interruption(true)
        .max_wasm_stack(WASM_STACK)
        .wasm_memory64(false)
        // Registering unwind tables slows every C++ exception in the process.
        .native_unwind_info(false)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false);
    Engine::new(&config)
}
