//! The one Wasmtime engine of the process, made on first use.

use crate::deadline::Ticker;
use crate::imports::{self, State};
use std::sync::OnceLock;
use wasmtime::component::Linker;
use wasmtime::{Config, Engine};

/// How much native stack Wasm may use. Its callers must have this, and room for host calls.
pub(crate) const WASM_STACK: usize = 256 << 10;
/// The address space set aside for a memory. One that grows past it is moved.
const RESERVATION: u64 = 16 << 20;

pub(crate) struct Runtime {
    pub engine: Engine,
    pub linker: Linker<State>,
    pub ticker: Ticker,
}

pub(crate) fn runtime() -> Result<&'static Runtime, String> {
    static RUNTIME: OnceLock<Result<Runtime, String>> = OnceLock::new();
    let explain = |error| format!("the WebAssembly engine cannot start: {error:#}");
    RUNTIME.get_or_init(|| start().map_err(explain)).as_ref().map_err(String::clone)
}

fn start() -> wasmtime::Result<Runtime> {
    let mut config = Config::new();
    config
        // The JVM owns the signal handlers, so every check is in the code.
        .signals_based_traps(false)
        .memory_guard_size(0)
        .memory_reservation(RESERVATION)
        .memory_reservation_for_growth(RESERVATION)
        // Copy-on-write would keep a file descriptor open for each plugin.
        .memory_init_cow(false)
        .epoch_interruption(true)
        .max_wasm_stack(WASM_STACK)
        .wasm_memory64(false)
        // Registering unwind tables slows every C++ exception in the process.
        .native_unwind_info(false)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false);
    let engine = Engine::new(&config)?;
    Ok(Runtime {
        linker: imports::linker(&engine)?,
        ticker: Ticker::start(engine.clone())?,
        engine,
    })
}
