//! Match, rate, decide and transform. The JVM and the plugins appear as traits.
#![forbid(unsafe_code)]

pub mod manifest;
pub mod plugin;
