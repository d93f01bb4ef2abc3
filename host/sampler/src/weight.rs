//! How many intervals of CPU time a signal stands for. It runs inside the signal handler.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::slot::ThreadSlot;
use crate::timers::KERNEL_STRIDE;
use stackglot_jvm::Jvm;
use stackglot_model::clock::own_cpu_time;
use stackglot_threads::os::{self, TimerId};
use stackglot_threads::signal::{Interrupted, Purpose, Source};
use std::sync::atomic::{AtomicU64, Ordering};

/// Of `cpu`, in nanoseconds.
pub(crate) static INTERVAL: AtomicU64 = AtomicU64::new(0);

pub(crate) fn intervals(source: Source, interrupted: &Interrupted, state: &ThreadSlot) -> u64 {
    let Source::Timer(purpose, ticks, timer) = source else { return 1 };
    let Interrupted { thread, registers } = interrupted;
    let memory = || Some(Jvm::get()?.walker()?.vm_thread(*thread)?.memory);
    match purpose {
        Purpose::Cpu(_) if !state.has_perf_event.load(Ordering::Acquire) => {
            if ticks == 1 && state.has_only_a_timer.load(Ordering::Acquire) {
                jitter(timer, state);
            }
            ticks
        }
        // A perf event is silent in the kernel, so the timer stands for that time alone.
        Purpose::Cpu(_) if memory().is_some_and(|it| registers.was_in_kernel(&it)) => {
            ticks * KERNEL_STRIDE
        }
        // An instruction can be resumed for other reasons, so the clock must show that time is missing.
        Purpose::Cpu(_) if memory().is_some_and(|it| registers.may_have_faulted(&it)) => {
            missing(state).min(2 * ticks * KERNEL_STRIDE)
        }
        _ => 0,
    }
}

/// The intervals that the thread has used, and no sample stands for. One may be the perf event's next.
fn missing(state: &ThreadSlot) -> u64 {
    let counted =
        state.first_seen.load(Ordering::Relaxed) + state.sampled_cpu.load(Ordering::Relaxed);
    let missing = (own_cpu_time().as_nanos() as u64).saturating_sub(counted);
    let intervals = missing.checked_div(INTERVAL.load(Ordering::Relaxed)).unwrap_or(0);
    intervals.saturating_sub(1 + state.pending_intervals.load(Ordering::Relaxed))
}

/// Has the next sample fall anywhere in its interval. A fixed period falls into step with a periodic program.
fn jitter(timer: TimerId, state: &ThreadSlot) {
    let (interval, random) =
        (INTERVAL.load(Ordering::Relaxed), os::now().wrapping_mul(0x9e37_79b9_7f4a_7c15));
    // The ticks blur a short one as much.
    if interval > os::tick() {
        let wanted = ((u128::from(random) * u128::from(interval)) >> 64) as i64
            - (interval / 2).cast_signed();
        let moved = timer.shift(wanted - state.jitter.load(Ordering::Relaxed));
        state.jitter.fetch_add(moved, Ordering::Relaxed);
    }
}
