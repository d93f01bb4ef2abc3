//! Samples through JVMTI, where signals or the native walker cannot be used. Such samples land only on
//! safepoints, and have no interpreter's state.

use crate::balance::CpuBalance;
use crate::jvm_time::JvmTime;
use crate::session::{Session, WAKEUP, Weight, deliver};
use foldhash::HashMap;
use parking_lot::Mutex;
use stackglot_jvm::JavaThread;
use stackglot_model::clock::own_cpu_time;
use stackglot_model::{Capture, Thread, ThreadState, WalkEnd};
use stackglot_threads::{ReadOptions, StackReader};
use std::time::{Duration, Instant};

/// It sleeps at least this many times as long as the CPU time that a round has taken.
const THROTTLE_FACTOR: u32 = 20;
/// How often the JVM's own time is reported.
const JVM_TIME_INTERVAL: Duration = Duration::from_secs(1);
/// The most threads whose end is noted between two rounds.
const MAX_ENDED: usize = 1 << 16;

/// With the CPU time of each, since a thread can start and end between two rounds. `None` while CPU time is
/// not being polled.
static ENDED: Mutex<Option<Vec<(Thread, u64)>>> = Mutex::new(None);

/// By thread id.
type Accounts = HashMap<i64, Account>;

/// What is known of a thread's CPU time.
struct Account {
    /// How much of it samples stand for.
    sampled: u64,
    /// The thread and the rest of its time, as of the last round, if that is an interval or more.
    unsampled: Option<(Thread, u64)>,
}

struct Poller<'a> {
    session: Session<'a>,
    accounts: Accounts,
    last_round: Option<Instant>,
    balance: CpuBalance,
    /// The CPU time that has been reported for the application's threads.
    reported: u64,
}

/// For the current thread, which is ending.
pub(crate) fn note_end(thread: JavaThread<'_>) {
    if ENDED.lock().as_ref().is_some_and(|all| all.len() < MAX_ENDED) && !thread.is_the_agents() {
        let ended = (identify(thread), own_cpu_time().as_nanos() as u64);
        if let Some(all) = &mut *ENDED.lock() {
            all.push(ended);
        }
    }
}

fn identify(thread: JavaThread<'_>) -> Thread {
    Thread { id: thread.id(), name: thread.name(), ..Thread::default() }
}

/// `jvm_time` is asked once polling begins.
pub(crate) fn run(
    session: Session<'_>,
    is_over: &dyn Fn() -> bool,
    jvm_time: impl FnOnce() -> Option<JvmTime>,
) {
    if is_over() {
        return;
    }
    let (mut jvm_time, mut last_jvm_time) = (jvm_time(), Instant::now());
    let Session { jvm, schedule, .. } = session;
    *ENDED.lock() = schedule.cpu.map(|_| Vec::new());
    jvm.jvmti.report_thread_ends(schedule.cpu.is_some()).ok();
    let interval = schedule.cpu.into_iter().chain(schedule.wall).min().unwrap_or_default();
    let (accounts, last_round, balance, reported) = Default::default();
    let (mut poller, mut last_wall) =
        (Poller { session, accounts, last_round, balance, reported }, Instant::now());
    loop {
        let (start, used, wakeups) = (Instant::now(), own_cpu_time(), WAKEUP.get());
        let mut before = std::mem::take(&mut poller.accounts);
        if is_over() {
            jvm.note_pin_tracing();
            jvm.jvmti.report_thread_ends(false).ok();
            let ended = ENDED.lock().take();
            poller.close(ended, before);
            jvm_time.as_mut().map(|time| poller.report_jvm_time(time));
            return;
        }
        let elapsed = last_wall.elapsed().as_nanos() as u64;
        let wall = schedule.wall.filter(|wall| elapsed >= *wall).map_or(0, |_| elapsed);
        last_wall = if wall > 0 { start } else { last_wall };
        let polled = poller.poll(wall, &mut before);
        let ended = ENDED.lock().as_mut().map(std::mem::take);
        poller.close(ended, before);
        poller.last_round = polled.map(|()| start);
        if last_jvm_time.elapsed() >= JVM_TIME_INTERVAL {
            jvm_time.as_mut().map(|time| poller.report_jvm_time(time));
            last_jvm_time = Instant::now();
        }
        let throttle = own_cpu_time().saturating_sub(used) * THROTTLE_FACTOR;
        WAKEUP.wait(wakeups, throttle.max(Duration::from_nanos(interval)));
    }
}

impl Poller<'_> {
    /// Moves the accounts of the threads that are alive out of `before`.
    fn poll(&mut self, wall: u64, before: &mut Accounts) -> Option<()> {
        let Session { jvm, env, schedule, .. } = self.session;
        let reader = StackReader::with(jvm, env, None)?;
        let sink = self.session.sink(&*reader.methods)?;
        let options = ReadOptions::without_locals(sink.plans());
        for thread in jvm.jvmti.all_threads(env).ok()? {
            let thread = jvm.thread(env, thread.get())?;
            let Some(now) = jvm.jvmti.cpu_time(thread.object) else { continue };
            let account = before.remove(&thread.id());
            let last = account.map_or_else(|| self.used_before(now), |it| it.sampled.min(now));
            let is_due = schedule.cpu.is_some_and(|interval| now - last >= interval);
            let is_read = (is_due || wall > 0) && !thread.is_the_agents();
            let read = || reader.with_mounted(thread, |it| reader.read_with_jvmti(it, &options));
            let capture = is_read.then(read).flatten().filter(|capture| !capture.frames.is_empty());
            // The time of a thread that is waiting by now is kept for when it is next seen to run.
            let is_running = |capture: &Capture| {
                let is_in_native = capture.frames.first().is_some_and(|top| top.bci() < 0);
                capture.thread.state == Some(ThreadState::Runnable)
                    && (!is_in_native || jvm.jvmti.cpu_time(thread.object) != Some(now))
            };
            let cpu =
                if is_due && capture.as_ref().is_some_and(is_running) { now - last } else { 0 };
            let unsampled = (is_read && is_due && cpu == 0).then(|| (identify(thread), now - last));
            self.accounts.insert(thread.id(), Account { sampled: last + cpu, unsampled });
            if let Some(capture) = capture.filter(|_| cpu + wall > 0) {
                self.reported += cpu;
                deliver(&*sink, capture, Weight { cpu, wall }, WalkEnd::Bottom);
            }
        }
        Some(())
    }

    /// What a thread that is met for the first time had used before sampling began, or before it attached.
    fn used_before(&self, used: u64) -> u64 {
        let is_new = self.last_round.is_some_and(|last| last.elapsed().as_nanos() >= used.into());
        if is_new { 0 } else { used }
    }

    /// Reports the unsampled time of the threads that have ended, and of those that are no longer listed.
    fn close(&mut self, ended: Option<Vec<(Thread, u64)>>, mut unlisted: Accounts) {
        for (thread, used) in ended.unwrap_or_default() {
            // It keeps an account for a round, in which it may still be listed.
            let account =
                self.accounts.insert(thread.id, Account { sampled: used, unsampled: None });
            let account = account.or_else(|| unlisted.remove(&thread.id));
            let sampled = account.map_or_else(|| self.used_before(used), |it| it.sampled);
            self.report_unsampled(thread, used.saturating_sub(sampled));
        }
        for (thread, time) in unlisted.into_values().filter_map(|account| account.unsampled) {
            self.report_unsampled(thread, time);
        }
    }

    fn report_unsampled(&mut self, thread: Thread, time: u64) -> Option<()> {
        let cpu @ 1.. = self.balance.add(time, 0, self.session.schedule.cpu?) else { return None };
        let methods = self.session.jvm.walker()?.methods().clone();
        let (sink, weight) = (self.session.sink(&*methods)?, Weight { cpu, wall: 0 });
        self.reported += cpu;
        deliver(&*sink, Capture::new(thread, methods), weight, WalkEnd::NotSampled);
        Some(())
    }

    fn report_jvm_time(&self, time: &mut JvmTime) -> Option<()> {
        let methods = self.session.jvm.walker()?.methods().clone();
        let waiting =
            self.accounts.values().filter_map(|account| Some(account.unsampled.as_ref()?.1));
        let sampled = || Some((self.reported + waiting.sum::<u64>(), Default::default()));
        time.report(self.session.schedule.cpu?, sampled, &*self.session.sink(&*methods)?, methods)
    }
}
