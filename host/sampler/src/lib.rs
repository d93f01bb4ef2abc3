//! The triggers `cpu` and `wall`. A signal handler walks its own thread, and one agent thread names what
//! the handlers have found.
#![allow(unsafe_code, reason = "perf events, and buffers that signal handlers share")]

mod aborts;
mod batch;
mod clocks;
mod counters;
mod drain;
mod handler;
mod polling;
mod seats;
mod wall;

pub use aborts::report_aborts;

use batch::Setup;
use clocks::{Clocks, Shares};
use drain::Drain;
use parking_lot::Mutex;
use stackglot_jvm::{Env, Error, Here, Jvm};
use stackglot_model::{Capture, Methods, Trigger, WalkEnd, WalkEndCounts};
use stackglot_plan::Plans;
use stackglot_threads::signal::{ON_SAMPLE, REFUSED, Signal};
use stackglot_threads::system::Futex;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};
use wall::Wall;

/// How long samples wait to be read. Waking costs as much as several samples do.
const NAP: Duration = Duration::from_millis(250);
/// How often it looks for what no event announces.
const CHECK_EVERY: Duration = Duration::from_secs(5);
/// How often it looks whether the application needs descriptors or queued signals back.
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
/// How long the first samples wait for the walker's self-check. JVMTI serves from then until it has passed.
const SELF_CHECK_TIMEOUT: Duration = Duration::from_secs(1);
/// With fewer, JVMTI gives the better profile.
const MIN_TIMERS: usize = 2;
/// A debugger can suspend the sampler like any other thread.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

static BELL: Futex = Futex::new(0);
/// Held by the one thread that uses the seats and the lanes.
static RUNNING: Mutex<()> = Mutex::new(());
static WALKED: AtomicU64 = AtomicU64::new(0);
static UNKNOWN: WalkEndCounts = WalkEndCounts::new();
static LOST: AtomicU64 = AtomicU64::new(0);

/// Who wants samples, and what to read for them.
pub trait Audience: Send + Sync {
    /// What to read. A signal handler calls this.
    fn plans(&self) -> &dyn Plans;
    /// Whether the listener would still give this one.
    fn is_current(&self) -> bool;
    /// Takes a sample that stands for so many nanoseconds, on an agent thread.
    fn hear(&self, trigger: Trigger, nanoseconds: u64, sample: Capture);
}

/// Where audiences come from.
pub trait SinkSource: Sync {
    /// Who wants these triggers' samples, if their methods are in this table.
    fn audience(&self, triggers: &[Trigger], methods: &dyn Methods) -> Option<Box<dyn Audience>>;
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
    let [walked, lost] = [&WALKED, &LOST].map(|count| count.load(Ordering::Relaxed));
    SampleCounts {
        walked,
        unknown: UNKNOWN.by_cause(),
        lost: lost + REFUSED.load(Ordering::Relaxed),
    }
}

/// Counts a sample. `unknown` says why it has no stack.
fn count(unknown: Option<WalkEnd>) {
    match unknown {
        Some(cause) => UNKNOWN.add(cause),
        None => _ = WALKED.fetch_add(1, Ordering::Relaxed),
    }
}

/// Wakes the sampler. A signal handler may call this.
pub fn rouse() {
    BELL.raise();
    BELL.wake();
}

/// The current thread has just started.
pub fn thread_started(here: &Here<'_>) {
    // SAFETY: the call takes nothing, and cannot fail.
    let kernel_id = unsafe { libc::syscall(libc::SYS_gettid) } as i32;
    seats::take(here.jvm, here.env, here.java_thread(), kernel_id);
}

/// The current thread is about to end.
pub fn thread_ending(here: &Here<'_>) {
    seats::leave(here.java_thread().id());
    polling::note_end(here.java_thread());
}

/// How to sample.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Schedule {
    /// Nanoseconds of a thread's CPU time between its samples.
    pub cpu: Option<u64>,
    /// Nanoseconds between `wall` samples.
    pub wall: Option<u64>,
    /// Whether `cpu` may use `perf_event_open`.
    pub has_counters: bool,
    /// Whether both must do without signals.
    pub must_poll: bool,
}

/// It samples until it is dropped.
pub struct Sampler {
    is_stopped: Arc<AtomicBool>,
    ended: Receiver<()>,
}

impl Sampler {
    /// It needs [`install_hooks`](stackglot_jvm::events::install_hooks) first.
    pub fn start(
        jvm: &'static Jvm,
        sinks: &'static dyn SinkSource,
        schedule: Schedule,
    ) -> Result<Self, Error> {
        jvm.describe_every_instruction();
        let (is_stopped, (ending, ended)) = (Arc::<AtomicBool>::default(), channel());
        let sampler = Self { is_stopped: is_stopped.clone(), ended };
        let work = move || {
            let (_ending, _running) = (ending, RUNNING.lock());
            if let Err(error) =
                jvm.attached(|env| run(jvm, env, sinks, schedule, &is_stopped)).flatten()
            {
                stackglot_model::notice(format!("`cpu` and `wall` capture nothing: {error}"));
            }
        };
        let spawned = std::thread::Builder::new().name("stackglot-sample".into()).spawn(work);
        spawned.map(|_| sampler).map_err(|error| Error::System("start a thread", error.to_string()))
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Release);
        rouse();
        self.ended.recv_timeout(STOP_PATIENCE).ok();
    }
}

fn run(
    jvm: &'static Jvm,
    env: Env<'_>,
    sinks: &'static dyn SinkSource,
    schedule: Schedule,
    is_stopped: &AtomicBool,
) -> Result<(), Error> {
    let Some(walker) = jvm.walker() else { return Ok(()) };
    let is_stopped = &|| is_stopped.load(Ordering::Acquire);
    if !schedule.must_poll {
        walker.await_self_check(SELF_CHECK_TIMEOUT);
        polling::run(jvm, env, sinks, schedule, &|| is_stopped() || !walker.is_unchecked());
    }
    // A walker that cannot be used has said so itself.
    while !schedule.must_poll && !is_stopped() && walker.async_walker(env).is_some() {
        let has_timers = Shares::read(Shares::default()).timers >= MIN_TIMERS;
        let claimed = Signal::claim(jvm, env).and_then(|signal| {
            has_timers.then_some(signal).ok_or("hardly any queued signals are free (`ulimit -i`)")
        });
        let Ok(signal) = claimed.inspect_err(|why| {
            stackglot_model::notice(format!(
                "sampling through JVMTI, which sees only safepoints: {why}"
            ))
        }) else {
            break;
        };
        run_with_signals(jvm, env, sinks, (schedule, signal), is_stopped)?;
        if signal.is_ours() {
            break;
        }
        let number = signal.0;
        stackglot_model::notice(format!(
            "something else has taken signal {number}, so the sampler leaves it"
        ));
    }
    polling::run(jvm, env, sinks, schedule, is_stopped);
    Ok(())
}

/// It ends early if the walker can no longer be trusted, or the signal has another handler.
fn run_with_signals(
    jvm: &'static Jvm,
    env: Env<'_>,
    sinks: &'static dyn SinkSource,
    (schedule, signal): (Schedule, Signal),
    is_stopped: &dyn Fn() -> bool,
) -> Result<(), Error> {
    /// Runs when dropped, so that not even a panic leaves a timer behind.
    struct Finally<F: FnMut()>(F);
    impl<F: FnMut()> Drop for Finally<F> {
        fn drop(&mut self) {
            self.0();
        }
    }

    ON_SAMPLE.get_or_init(|| handler::sample);
    jvm.class_index.follow(env);
    let Some(setup) = Setup::new(jvm, env, sinks, schedule, None) else { return Ok(()) };
    let _clear = Finally(|| {
        seats::clear();
        env.release_dropped();
    });
    let (mut drain, mut wall) = (Drain::new(jvm, env, setup), Wall::default());
    let _close = Finally(|| seats::close(jvm));
    seats::open(jvm, env, &drain.setup.sight, Clocks::new(schedule, signal))?;

    let tick = schedule.wall.map(Duration::from_nanos);
    let mut next_tick = tick.map(|tick| Instant::now() + tick);
    let [mut check, mut review, mut rebalance] = [CHECK_EVERY, REVIEW_INTERVAL, NAP].map(every);
    let mut left = Vec::new();
    loop {
        let rung = BELL.get();
        if is_stopped() || drain.setup.sight.has_failed_self_check() || !signal.is_ours() {
            wall.settle(&drain.setup);
            return Ok(());
        }
        if !drain.setup.is_current()
            && let Some(setup) = Setup::new(jvm, env, sinks, schedule, Some(&drain.setup))
        {
            wall.settle(&drain.setup);
            drain.setup = Arc::new(setup);
        }
        left.extend(seats::take_left());
        if rebalance() || !left.is_empty() {
            drain.add_unsampled();
        }
        if drain.run() && !left.is_empty() {
            wall.forget(&drain.setup, &left);
            seats::free(&std::mem::take(&mut left));
            env.release_dropped();
        }
        let now = Instant::now();
        if let Some((due, tick)) = next_tick.zip(tick).filter(|(due, _)| *due <= now) {
            wall.tick(jvm, env, &drain.setup);
            next_tick = Some((due + tick).max(now));
        }
        if review() {
            seats::review_limits();
        }
        if check() {
            free_ended_threads(jvm, env);
        }
        BELL.wait(
            rung,
            next_tick.map_or(NAP, |due| due.saturating_duration_since(Instant::now()).min(NAP)),
        );
    }
}

/// Says yes once in each period.
fn every(period: Duration) -> impl FnMut() -> bool {
    let mut last = Instant::now();
    move || (last.elapsed() >= period).then(|| last = Instant::now()).is_some()
}

/// A thread that was ending while the first ones were seated has had its event too early.
fn free_ended_threads(jvm: &'static Jvm, env: Env<'_>) {
    for seat in (0..seats::count()).filter_map(seats::get) {
        if seat.thread(jvm, env).is_none_or(|thread| thread.address().is_none()) {
            seats::leave(seat.id);
        }
    }
}
