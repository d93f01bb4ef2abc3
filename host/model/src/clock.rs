//! CPU time.

use rustix::time::{ClockId, clock_gettime};
use std::time::Duration;

/// Of the current thread.
pub fn own_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
