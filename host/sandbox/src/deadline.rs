//! Time limits that cost a short call nothing.
//!
//! A ticker advances the engine's epoch while Wasm is in use. Only a call that is still running at
//! a tick reads its thread's CPU clock, and from then on it is charged for CPU time alone. Waiting
//! for a core, a collector or `SIGCONT` is free.

use crate::fault::Fault;
use stackglot_model::clock::own_cpu_time;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicUsize, fence};
use std::thread::{self, Thread};
use std::time::Duration;
use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(2);
/// How many ticks follow the last call. Each is a context switch, and calls mostly come one by one.
const TRAILING_TICKS: u32 = 1;

pub(crate) struct Ticker {
    demand: Arc<Demand>,
    thread: Thread,
}

#[derive(Default)]
struct Demand {
    /// The ticker sleeps at 0.
    ticks_left: AtomicU32,
    /// Calls that have met a tick and not yet ended.
    watched: AtomicUsize,
}

impl Ticker {
    pub(crate) fn start(engine: Engine) -> std::io::Result<Self> {
        let demand = Arc::new(Demand::default());
        let builder = thread::Builder::new().name("stackglot-tick".to_owned());
        let shared = Arc::clone(&demand);
        let handle = builder.stack_size(256 << 10).spawn(move || tick(&engine, &shared))?;
        Ok(Self { demand, thread: handle.thread().clone() })
    }

    /// Promises a tick to a caller that has already set its epoch deadline.
    #[inline]
    pub(crate) fn request(&self) {
        // Pairs with the fence in `tick`: whoever saw the last epoch also sees 0 here.
        fence(Acquire);
        let left = &self.demand.ticks_left;
        if left.load(Relaxed) != TRAILING_TICKS && left.swap(TRAILING_TICKS, SeqCst) == 0 {
            self.thread.unpark();
        }
    }
}

fn tick(engine: &Engine, demand: &Demand) {
    loop {
        while demand.ticks_left.load(SeqCst) == 0 && demand.watched.load(SeqCst) == 0 {
            thread::park();
        }
        thread::sleep(TICK);
        let _ = demand.ticks_left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1));
        fence(SeqCst);
        engine.increment_epoch();
    }
}

/// The CPU time of one call, from the first tick that it met. It keeps the ticker awake.
pub(crate) struct Stopwatch {
    ticker: &'static Ticker,
    start: Duration,
    overdue: bool,
}

impl Stopwatch {
    pub(crate) fn start(ticker: &'static Ticker) -> Self {
        ticker.demand.watched.fetch_add(1, SeqCst);
        ticker.thread.unpark();
        Self { ticker, start: own_cpu_time(), overdue: false }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        own_cpu_time().saturating_sub(self.start)
    }

    /// Called at each later tick. It takes two in a row to fail, because a pause of a whole virtual
    /// machine can show up as one jump of the CPU clock.
    pub(crate) fn check(&mut self, limit: Duration) -> Result<(), Fault> {
        if self.overdue {
            return Err(Fault(format!("it ran past its time limit of {limit:?} (`limits.time`)")));
        }
        self.overdue = self.elapsed() > limit;
        Ok(())
    }

    /// Does host work that is not charged to the plugin.
    pub(crate) fn excluding<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let before = own_cpu_time();
        let result = work();
        self.start += own_cpu_time().saturating_sub(before);
        result
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        self.ticker.demand.watched.fetch_sub(1, SeqCst);
    }
}
