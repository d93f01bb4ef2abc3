//! The kernel's clocks, timers, signals and limits.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

mod clock;
mod futex;
mod limits;
mod signals;

pub(crate) use clock::has_harmless_timers;
pub use clock::{CpuTimer, TimerId, cpu_time, now, process_cpu_time, tick};
pub use futex::Futex;
pub use limits::Limits;
pub(crate) use signals::{Handler, blocked_signals, has_signal};
pub use signals::{handler_of, install_handler};
