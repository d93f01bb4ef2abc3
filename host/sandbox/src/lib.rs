//! Loads, limits and calls WebAssembly plugins.
//!
//! [`Catalog`] chooses the plugins that a set of rules asks for, and hands them out as the
//! resolver's `Plugin` trait. Nothing is compiled, and no thread starts, until one is needed.
//! `docs/sandbox.md` says what a plugin can and cannot do.
//!
//! `unsafe` is confined to loading machine code, the compiler's process, and `side_stack`.

mod abi;
mod address_space;
mod background;
mod cache;
mod catalog;
mod code;
mod compiler;
mod core_module;
mod counters;
mod deadline;
mod decider;
mod engine;
mod fault;
mod imports;
mod inspect;
mod instance;
mod linked;
mod memory;
mod plugin;
mod registration;
mod side_stack;
mod symbols;
mod validate;

pub use address_space::free as free_address_space;
pub use background::settle;
pub use catalog::{Catalog, Loaded};
pub use compiler::run_compiler;
pub use inspect::read_file;
pub use inspect::{INTERFACE, Inspection, MAX_FILE_SIZE, Version, inspect};
pub use registration::{WHOLE_LOG, needed_grants};
