//! All that depends on the processor. Each has a folder, which gives the names that `x86_64` does, and
//! adds `Unwinder::search`, the walk of an interrupted thread.

#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;
