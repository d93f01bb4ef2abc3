//! Samples through JVMTI, where signals or the native walker cannot be used. Such samples land only on
//! safepoints, and have no interpreter's state.

use crate::{BELL, Schedule, SinkSource, count};
use foldhash::HashMap;
use parking_lot::Mutex;
use stackglot_jvm::{Env, JavaThread, Jvm, leave_out_hook_frames};
use stackglot_model::{Capture, Thread, ThreadState, Trigger, WalkEnd};
use stackglot_threads::system::own_cpu_time;
use stackglot_threads::{Others, Reading};
use std::time::{Duration, Instant};

/// It sleeps at least this many times as long as the CPU time that a round has taken.
const IDLE_SHARE: u32 = 20;

/// The most threads whose end is noted between two rounds.
const MAX_ENDED: usize = 1 << 16;

/// `None` while CPU time is not being polled.
static ENDED: Mutex<Option<Vec<Ended>>> = Mutex::new(None);

/// A thread can start and end between two rounds.
struct Ended {
    id: i64,
    name: String,
    used: u64,
}

/// What is known of a thread's CPU time.
struct Account {
    /// How much of it samples stand for.
    charged: u64,
    /// The rest, as of the last round, and the thread's name.
    owed: Option<(u64, String)>,
}

struct Poller<'a> {
    jvm: &'static Jvm,
    env: Env<'a>,
    sinks: &'static dyn SinkSource,
    interval: Option<u64>,
    /// By thread id.
    accounts: HashMap<i64, Account>,
    last_round: Option<Instant>,
    /// What ended threads have used, and is too little for a sample.
    balance: u64,
}

/// For the current thread, which is ending.
pub(crate) fn note_end(thread: JavaThread<'_>) -> Option<()> {
    ENDED.lock().as_ref().filter(|ended| ended.len() < MAX_ENDED)?;
    let used = own_cpu_time().as_nanos() as u64;
    let ended = Ended { id: thread.id(), name: thread.name(), used };
    (!thread.is_the_agents()).then_some(())?;
    ENDED.lock().as_mut().map(|all| all.push(ended))
}

pub(crate) fn run(
    jvm: &'static Jvm,
    env: Env<'_>,
    sinks: &'static dyn SinkSource,
    schedule: Schedule,
    is_over: &dyn Fn() -> bool,
) {
    if is_over() {
        return;
    }
    *ENDED.lock() = schedule.cpu.map(|_| Vec::new());
    jvm.jvmti.report_thread_ends(schedule.cpu.is_some()).ok();
    let interval = Duration::from_nanos(
        schedule.cpu.into_iter().chain(schedule.wall).min().unwrap_or_default(),
    );
    let accounts = HashMap::default();
    let mut poller =
        Poller { jvm, env, sinks, interval: schedule.cpu, accounts, last_round: None, balance: 0 };
    let mut last_wall = Instant::now();
    loop {
        let (start, used, rung) = (Instant::now(), own_cpu_time(), BELL.get());
        if is_over() {
            jvm.jvmti.report_thread_ends(false).ok();
            let ended = ENDED.lock().take();
            poller.close(ended, &mut HashMap::default());
            let accounts = std::mem::take(&mut poller.accounts);
            poller.settle(accounts);
            return;
        }
        let wall = schedule.wall.and_then(|wall| {
            Some(last_wall.elapsed().as_nanos() as u64).filter(|elapsed| *elapsed >= wall)
        });
        last_wall = if wall.is_some() { start } else { last_wall };
        let mut before = std::mem::take(&mut poller.accounts);
        let polled = poller.poll(wall, &mut before);
        let ended = ENDED.lock().as_mut().map(std::mem::take);
        poller.close(ended, &mut before);
        poller.last_round = polled.map(|()| start);
        poller.settle(before);
        BELL.wait(rung, interval.max(own_cpu_time().saturating_sub(used) * IDLE_SHARE));
    }
}

impl Poller<'_> {
    /// Moves the accounts of the threads that are alive out of `before`.
    fn poll(&mut self, wall: Option<u64>, before: &mut HashMap<i64, Account>) -> Option<()> {
        let Self { jvm, env, sinks, interval, .. } = *self;
        let others = Others::through_jvmti(jvm, env)?;
        let audience = sinks.audience(&[Trigger::Cpu, Trigger::Wall], others.methods())?;
        for thread in jvm.jvmti.all_threads(env).ok()? {
            let thread = others.thread(thread.get())?;
            let Some(now) = jvm.jvmti.cpu_time(thread.object) else { continue };
            let account = before.remove(&thread.id());
            let last =
                account.map_or_else(|| self.opening(now), |account| account.charged.min(now));
            let cpu =
                interval.and_then(|interval| Some(now - last).filter(|used| *used >= interval));
            let mounted = cpu.or(wall).and_then(|_| others.mounted_on(thread));
            let shown = mounted.as_ref().and_then(|mounted| others.thread(mounted.get()));
            let sample = (cpu.or(wall).filter(|_| !thread.is_the_agents())).and_then(|_| {
                others.trace(shown.unwrap_or(thread), &Reading::frames(audience.plans()))
            });
            let sample = sample.filter(|sample| !sample.frames.is_empty());
            // The time of a thread that is waiting by now is kept for when it is next seen to run.
            let is_running = |sample: &Capture| {
                let is_in_native = sample.frames.first().is_some_and(|top| top.bci() < 0);
                sample.thread.state == Some(ThreadState::Runnable)
                    && (!is_in_native || jvm.jvmti.cpu_time(thread.object) != Some(now))
            };
            let cpu = cpu.filter(|_| sample.as_ref().is_some_and(is_running));
            let charged = if cpu.is_some() { now } else { last };
            let is_owed = interval.is_some() && charged < now && !thread.is_the_agents();
            let owed = is_owed.then(|| (now - charged, thread.name()));
            self.accounts.insert(thread.id(), Account { charged, owed });
            if let Some(mut sample) = sample.filter(|_| cpu.or(wall).is_some()) {
                count(None);
                leave_out_hook_frames(&mut sample.frames, &*sample.methods);
                wall.inspect(|wall| audience.hear(Trigger::Wall, *wall, sample.clone()));
                let sample = Capture { thread: Thread { state: None, ..sample.thread }, ..sample };
                cpu.into_iter()
                    .zip([sample])
                    .for_each(|(cpu, sample)| audience.hear(Trigger::Cpu, cpu, sample));
            }
        }
        Some(())
    }

    /// What a thread that is met for the first time had used before sampling began, or before it attached.
    fn opening(&self, used: u64) -> u64 {
        let is_new = self.last_round.is_some_and(|last| last.elapsed().as_nanos() >= used.into());
        if is_new { 0 } else { used }
    }

    /// Charges the rest of their time. Each keeps an account for a round, in which it may still be listed.
    fn close(&mut self, ended: Option<Vec<Ended>>, before: &mut HashMap<i64, Account>) {
        for Ended { id, name, used } in ended.unwrap_or_default() {
            let account = self.accounts.insert(id, Account { charged: used, owed: None });
            let account = account.or_else(|| before.remove(&id));
            let charged = account.map_or_else(|| self.opening(used), |account| account.charged);
            self.balance += used.saturating_sub(charged);
            if Some(self.balance) >= self.interval {
                let owed = std::mem::take(&mut self.balance);
                self.add_unknown(id, name, owed);
            }
        }
    }

    /// Charges what these threads had used without being seen to run.
    fn settle(&self, accounts: HashMap<i64, Account>) {
        for (id, account) in accounts {
            if let Some((owed, name)) =
                account.owed.filter(|(owed, _)| Some(*owed) >= self.interval)
            {
                self.add_unknown(id, name, owed);
            }
        }
    }

    fn add_unknown(&self, id: i64, name: String, nanoseconds: u64) -> Option<()> {
        let names = self.jvm.walker()?.methods().clone();
        let audience = self.sinks.audience(&[Trigger::Cpu, Trigger::Wall], &*names)?;
        count(Some(WalkEnd::NotSampled));
        let thread = Thread { id, name, ..Thread::default() };
        audience.hear(Trigger::Cpu, nanoseconds, Capture::new(thread, names));
        Some(())
    }
}
