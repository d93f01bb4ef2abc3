//! Waiting with a limit, in a way that lets Ctrl-C clean up.

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

/// The longest that anything blocks before it looks for an interrupt.
pub(super) const GLANCE: Duration = Duration::from_millis(50);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on a signal only ends the next wait, so that nothing is left in the JVM's /tmp. A second
/// one, before that, ends the process.
pub(super) fn catch_interrupts() -> Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_conditional_default(signal, Arc::clone(&INTERRUPTED))?;
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    Ok(())
}

/// There is nothing left to clean up, so the next signal ends the process.
pub(super) fn release_interrupts() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

/// Says so once for each interrupt.
pub(super) fn take_interrupt() -> bool {
    INTERRUPTED.swap(false, Ordering::Relaxed)
}

/// Asks until `probe` has an answer, or gives `None` after `limit`.
pub(super) fn until<T>(
    limit: Duration,
    mut probe: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let start = Instant::now();
    loop {
        let asked = Instant::now();
        let answer = probe()?;
        if answer.is_some() || start.elapsed() >= limit {
            return Ok(answer);
        }
        ensure!(!take_interrupt(), "interrupted");
        let pause = (start.elapsed() / 8).clamp(Duration::from_micros(200), GLANCE);
        std::thread::sleep(pause.saturating_sub(asked.elapsed()));
    }
}
