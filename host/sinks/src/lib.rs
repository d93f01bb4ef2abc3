//! Sinks: where a live JVM's records go, and what happens when they cannot.
#![forbid(unsafe_code)]

mod claim;
mod destination;
mod file;
mod file_id;
mod folder;
mod live;
mod names;
mod network;
mod once;
mod owners;
mod retention;
mod snapshot;
mod writer;

pub use live::{LiveSet, LiveSite};
pub use network::{Exporter, Receipt};
pub use once::write_keeping_earlier;
pub use stackglot_formats::{PrintedForms, is_streamed};
pub use writer::Writer;
