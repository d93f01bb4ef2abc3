//! Output formats and the sinks that write them.
