//! What every way of sampling shares: its schedule, where samples go, and their counts.

use stackglot_jvm::{Env, Jvm, leave_out_hook_frames};
use stackglot_model::{Capture, Methods, Trigger, WalkEnd, WalkEndCounts};
use stackglot_plan::Plans;
use stackglot_threads::os::Futex;
use stackglot_threads::signal::REFUSED;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

/// The sampler's thread sleeps on this.
pub(crate) static WAKEUP: Futex = Futex::new(0);
pub(crate) static LOST: AtomicU64 = AtomicU64::new(0);
static WALKED: AtomicU64 = AtomicU64::new(0);
static UNKNOWN: WalkEndCounts = WalkEndCounts::new();

/// How to sample.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Schedule {
    /// Nanoseconds of a thread's CPU time between its samples.
    pub cpu: Option<u64>,
    /// Nanoseconds between `wall` samples.
    pub wall: Option<u64>,
    /// Whether `cpu` may use `perf_event_open`.
    pub allows_perf_events: bool,
    /// Whether both must do without signals.
    pub must_poll: bool,
}

/// Takes samples, and says what to read for them.
pub trait SampleSink: Send + Sync {
    /// What to read. A signal handler calls this.
    fn plans(&self) -> &dyn Plans;
    /// Whether its source would still give this one.
    fn is_current(&self) -> bool;
    /// Takes a sample that stands for so many nanoseconds, on an agent thread.
    fn accept(&self, trigger: Trigger, nanoseconds: u64, capture: Capture);
}

/// Gives sinks. After a change to what it gives, call [`wake`].
pub trait SinkSource: Sync {
    /// The sink for these triggers' samples, whose methods are in this table.
    fn sink(&self, triggers: &[Trigger], methods: &dyn Methods) -> Option<Box<dyn SampleSink>>;
}

/// One run of the sampler, on its thread.
#[derive(Clone, Copy)]
pub(crate) struct Session<'a> {
    pub(crate) jvm: &'static Jvm,
    pub(crate) env: Env<'a>,
    pub(crate) sinks: &'static dyn SinkSource,
    pub(crate) schedule: Schedule,
}

impl Session<'_> {
    pub(crate) fn sink(self, methods: &dyn Methods) -> Option<Box<dyn SampleSink>> {
        self.sinks.sink(&[Trigger::Cpu, Trigger::Wall], methods)
    }
}

/// The nanoseconds that a sample stands for.
#[derive(Clone, Copy)]
pub(crate) struct Weight {
    pub(crate) cpu: u64,
    pub(crate) wall: u64,
}

/// Counts a sample and hands it over. `end` is the cause if it has no stack.
pub(crate) fn deliver(sink: &dyn SampleSink, mut capture: Capture, weight: Weight, end: WalkEnd) {
    leave_out_hook_frames(&mut capture.frames, &*capture.methods);
    if capture.frames.is_empty() && !capture.is_whole {
        UNKNOWN.add(end);
    } else {
        WALKED.fetch_add(1, Ordering::Relaxed);
    }
    if weight.cpu > 0 {
        if weight.wall > 0 {
            sink.accept(Trigger::Wall, weight.wall, capture.clone());
        }
        capture.thread.state = None;
        sink.accept(Trigger::Cpu, weight.cpu, capture);
    } else if weight.wall > 0 {
        sink.accept(Trigger::Wall, weight.wall, capture);
    }
}

/// Wakes the sampler's thread. A signal handler may call this.
pub fn wake() {
    WAKEUP.increment();
    WAKEUP.wake();
}

/// What has become of the samples so far.
#[derive(Clone, Debug)]
pub struct SampleCounts {
    /// Those that have a stack.
    pub walked: u64,
    /// Those whose stack could not be read, by cause.
    pub unknown: BTreeMap<&'static str, u64>,
    /// Those for which there was no room.
    pub lost: u64,
}

/// What has become of the samples so far.
pub fn sample_counts() -> SampleCounts {
    let [walked, lost, refused] = [&WALKED, &LOST, &REFUSED].map(|it| it.load(Ordering::Relaxed));
    SampleCounts { walked, unknown: UNKNOWN.by_cause(), lost: lost + refused }
}
