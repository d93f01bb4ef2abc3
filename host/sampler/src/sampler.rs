//! The sampler's thread. It samples with signals where it can, and polls where it cannot.

use crate::buffer::Context;
use crate::collector::Collector;
use crate::jvm_time::JvmTime;
use crate::session::{Schedule, Session, SinkSource, WAKEUP, wake};
use crate::timers::Budget;
use crate::wall::WallSampler;
use crate::{handler, polling, registry};
use parking_lot::Mutex;
use stackglot_jvm::{CurrentThread, Error, Jvm};
use stackglot_model::notice;
use stackglot_threads::signal::{ON_SAMPLE, Signal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

/// How long samples wait to be read. Waking costs as much as several samples do.
const DRAIN_INTERVAL: Duration = Duration::from_millis(250);
/// How often it looks for threads whose end no event has announced.
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);
/// How often it checks whether the application needs descriptors or queued signals back.
const LIMITS_INTERVAL: Duration = Duration::from_secs(1);
/// How long the first samples wait for the walker's self-check. JVMTI serves from then until it has passed.
const SELF_CHECK_TIMEOUT: Duration = Duration::from_secs(1);
/// A debugger can suspend the sampler like any other thread.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
/// With fewer, JVMTI gives the better profile.
const MIN_TIMERS: usize = 2;

/// Held by the one thread that uses the registry and the buffers.
static RUNNING: Mutex<()> = Mutex::new(());

/// Whether the next run accounts for the JVM's start too.
static IS_STARTING: AtomicBool = AtomicBool::new(false);

/// It samples until it is dropped.
pub struct Sampler {
    is_stopped: Arc<AtomicBool>,
    ended: Receiver<()>,
}

impl Sampler {
    /// It needs [`install_hooks`](stackglot_jvm::events::install_hooks) first. `is_starting` says that of the JVM.
    pub fn start(
        jvm: &'static Jvm,
        sinks: &'static dyn SinkSource,
        schedule: Schedule,
        is_starting: bool,
    ) -> Result<Self, Error> {
        IS_STARTING.store(is_starting, Ordering::Release);
        jvm.describe_every_instruction();
        let (is_stopped, (ending, ended)) = (Arc::<AtomicBool>::default(), channel());
        let sampler = Self { is_stopped: is_stopped.clone(), ended };
        let work = move || {
            let (_ending, _running) = (ending, RUNNING.lock());
            let is_stopped = &|| is_stopped.load(Ordering::Acquire);
            let outcome =
                jvm.attached(|env| run(Session { jvm, env, sinks, schedule }, is_stopped));
            if let Err(error) = outcome.flatten() {
                notice(format_args!("`cpu` and `wall` capture nothing: {error}"));
            }
        };
        let spawned = std::thread::Builder::new().name("stackglot-sample".into()).spawn(work);
        spawned.map(|_| sampler).map_err(|error| Error::System("start a thread", error.to_string()))
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Release);
        wake();
        self.ended.recv_timeout(STOP_TIMEOUT).ok();
    }
}

/// The current thread has just started.
pub fn thread_started(current: &CurrentThread<'_>) {
    let kernel_id = rustix::thread::gettid().as_raw_pid();
    registry::add(current.jvm, current.env, current.thread, kernel_id);
}

/// The current thread is about to end.
pub fn thread_ending(current: &CurrentThread<'_>) {
    let thread = current.thread;
    registry::end(thread.id());
    polling::note_end(thread);
}

fn run(session: Session<'_>, is_stopped: &dyn Fn() -> bool) -> Result<(), Error> {
    let Session { jvm, env, schedule, .. } = session;
    let Some(walker) = jvm.walker() else { return Ok(()) };
    if !schedule.must_poll {
        walker.await_self_check(SELF_CHECK_TIMEOUT);
        polling::run(session, &|| is_stopped() || !walker.is_unchecked(), || None);
    }
    // A walker that cannot be used has said so itself.
    while !schedule.must_poll && !is_stopped() && walker.async_walker(env).is_some() {
        let has_timers = Budget::read(Budget::default()).timers >= MIN_TIMERS;
        let claimed = Signal::claim(jvm, env).and_then(|signal| {
            has_timers.then_some(signal).ok_or("hardly any queued signals are free (`ulimit -i`)")
        });
        let Ok(signal @ Signal(number)) = claimed.inspect_err(|why| {
            notice(format_args!("sampling through JVMTI, which sees only safepoints: {why}"))
        }) else {
            break;
        };
        run_with_signals(session, signal, is_stopped)?;
        if signal.is_ours() {
            break;
        }
        notice(format_args!("something else has taken signal {number}, so the sampler leaves it"));
    }
    polling::run(session, is_stopped, || jvm_time(schedule));
    Ok(())
}

/// It ends early if the walker can no longer be trusted, or the signal has another handler.
fn run_with_signals(
    session: Session<'_>,
    signal: Signal,
    is_stopped: &dyn Fn() -> bool,
) -> Result<(), Error> {
    /// Runs when dropped, so that not even a panic leaves a timer behind.
    struct Finally<F: FnMut()>(F);
    impl<F: FnMut()> Drop for Finally<F> {
        fn drop(&mut self) {
            self.0();
        }
    }

    let Session { jvm, env, schedule, .. } = session;
    ON_SAMPLE.get_or_init(|| handler::sample);
    jvm.class_index.follow(env);
    let Some(context) = Context::new(session, None) else { return Ok(()) };
    let _clear = Finally(|| registry::clear(env));
    let (mut collector, mut wall) = (Collector::new(session, context), WallSampler::default());
    let _close = Finally(|| registry::close(jvm));
    registry::open(session, &collector.context.walker, signal)?;
    collector.learn_class(0);
    let mut jvm_time = jvm_time(schedule);

    let tick = schedule.wall.map(Duration::from_nanos);
    let mut next_tick = tick.map(|tick| Instant::now() + tick);
    let [mut sweep, mut limits, mut rebalance] =
        [SWEEP_INTERVAL, LIMITS_INTERVAL, DRAIN_INTERVAL].map(every);
    let mut ended = Vec::new();
    loop {
        let wakeups = WAKEUP.get();
        if is_stopped() || collector.context.walker.has_failed_self_check() || !signal.is_ours() {
            wall.flush(&collector.context);
            jvm_time.as_mut().map(|time| collector.add_jvm_time(time));
            return Ok(());
        }
        if !collector.context.is_current()
            && let Some(context) = Context::new(session, Some(&collector.context))
        {
            wall.flush(&collector.context);
            collector.context = Arc::new(context);
        }
        registry::with(|registry| ended.append(&mut registry.ended));
        if rebalance() || !ended.is_empty() {
            collector.add_unsampled();
        }
        if collector.drain() && !ended.is_empty() {
            wall.forget(&collector.context, &ended);
            registry::with(|registry| registry.free(std::mem::take(&mut ended)));
            env.release_dropped();
        }
        let now = Instant::now();
        if let Some((due, tick)) = next_tick.zip(tick).filter(|(due, _)| *due <= now) {
            wall.tick(session, &collector.context);
            next_tick = Some((due + tick).max(now));
        }
        if limits() {
            registry::review_limits();
            jvm_time.as_mut().map(|time| collector.add_jvm_time(time));
        }
        if sweep() {
            registry::sweep(session);
        }
        let until_tick = next_tick.map(|due| due.saturating_duration_since(Instant::now()));
        WAKEUP.wait(wakeups, until_tick.map_or(DRAIN_INTERVAL, |it| it.min(DRAIN_INTERVAL)));
    }
}

fn jvm_time(schedule: Schedule) -> Option<JvmTime> {
    schedule.cpu.map(|_| JvmTime::new(IS_STARTING.swap(false, Ordering::AcqRel)))
}

/// Says yes once in each period.
fn every(period: Duration) -> impl FnMut() -> bool {
    let mut last = Instant::now();
    move || (last.elapsed() >= period).then(|| last = Instant::now()).is_some()
}
