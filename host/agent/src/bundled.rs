//! The plugins that ship inside the library.

/// One WebAssembly file for each folder in `plugins/`.
pub(crate) static BUNDLED: &[&[u8]] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));
