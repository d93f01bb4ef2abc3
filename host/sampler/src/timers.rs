//! The threads' timers and perf events, within the agent's share of queued signals and descriptors.
//!
//! A thread starts with a [`CpuTimer`], which is cheap to make. On a busy machine the kernel's ticks can
//! miss a thread that works in short bursts, so one that uses CPU time gets a [`PerfEvent`] too, where the
//! system allows that. Its timer then counts only the time in system calls.
//!
//! With too few timers for all, they go to the threads that are using CPU time. What the others use
//! meanwhile is read from their CPU clocks, and has no stack.

use crate::balance::CpuBalance;
use crate::perf_event::{PerfEvent, Registered};
use crate::session::Schedule;
use crate::slot::SLOTS;
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use stackglot_threads::os::{self, CpuTimer, Limits, cpu_time};
use stackglot_threads::signal::{Purpose, Signal};
use std::ffi::c_int;
use std::hash::BuildHasher;
use std::sync::atomic::Ordering;

/// How many intervals apart the signals of a timer are, beside a perf event.
pub(crate) const KERNEL_STRIDE: u64 = 4;

#[derive(Default)]
pub(crate) struct Timers {
    /// Of `cpu`, in nanoseconds.
    interval: Option<u64>,
    has_wall: bool,
    allows_perf_events: bool,
    signal: c_int,
    random: RandomState,
    /// All by slot.
    threads: HashMap<usize, ThreadClock>,
    cpu_timers: HashMap<usize, CpuTimer>,
    /// For `wall`, and for a new thread's first tick.
    one_shot_timers: HashMap<usize, CpuTimer>,
    perf_events: HashMap<usize, Registered>,
    budget: Budget,
    unsampled: Vec<Unsampled>,
    balance: CpuBalance,
    /// The CPU time of the threads that have ended.
    used_by_ended: u64,
}

/// CPU time that has no stack.
pub(crate) struct Unsampled {
    pub(crate) slot: usize,
    pub(crate) nanoseconds: u64,
    /// Otherwise the thread ended before its timer could fire.
    pub(crate) lacked_timer: bool,
}

struct ThreadClock {
    kernel_id: i32,
    /// Its CPU time when sampling began.
    first_seen: Option<u64>,
    /// Its CPU time at the last check, while timers are short.
    last_seen: u64,
    /// While it has no timer, the CPU time at which one would have fired next.
    due: Option<u64>,
}

impl ThreadClock {
    fn used(&self) -> Option<u64> {
        cpu_time(self.kernel_id)?.checked_sub(self.first_seen?)
    }
}

impl Timers {
    pub(crate) fn new(schedule: Schedule, signal: Signal) -> Self {
        let mut timers = Self {
            interval: schedule.cpu,
            has_wall: schedule.wall.is_some(),
            allows_perf_events: schedule.allows_perf_events && schedule.cpu.is_some(),
            signal: signal.0,
            ..Self::default()
        };
        crate::weight::INTERVAL.store(schedule.cpu.unwrap_or(0), Ordering::Relaxed);
        timers.keep_within(Budget::read(timers.usage()));
        timers
    }

    /// A random start gives a thread that is shorter than the interval its fair chance.
    fn random_start(&self, slot: usize, period: u64) -> u64 {
        self.random.hash_one((slot, os::now())) % period
    }

    pub(crate) fn add(&mut self, slot: usize, kernel_id: i32) {
        SLOTS[slot].wants_perf_event.store(self.allows_perf_events, Ordering::Relaxed);
        SLOTS[slot].has_perf_event.store(false, Ordering::Relaxed);
        let first_seen = self.interval.and_then(|_| cpu_time(kernel_id));
        SLOTS[slot].has_only_a_timer.store(!self.allows_perf_events, Ordering::Release);
        SLOTS[slot].first_seen.store(first_seen.unwrap_or(0), Ordering::Relaxed);
        SLOTS[slot].jitter.store(0, Ordering::Relaxed);
        self.threads.insert(slot, ThreadClock { kernel_id, first_seen, last_seen: 0, due: None });
        match self.start_timer(slot) {
            Some(first) if kernel_id == rustix::thread::gettid().as_raw_pid() => {
                self.start_early(slot, first)
            }
            Some(_) => None,
            None => self.stop_timer(slot),
        };
    }

    /// A timer fires at the tick after it has expired, which a short thread does not live to see. So a new
    /// thread's first tick takes the samples that would have expired since the tick before it began.
    fn start_early(&mut self, slot: usize, first: u64) -> Option<()> {
        // The threads' own timers come first.
        (self.usage().timers < self.budget.timers / 2).then_some(())?;
        let (thread, before) = (self.threads.get(&slot)?, self.interval? - first);
        let until = thread.first_seen? + os::tick().checked_sub(before)?;
        self.one_shot_timer(slot)?.set(1000, 0);
        SLOTS[slot].due_until.store(until, Ordering::Release);
        Some(())
    }

    /// The CPU time of all sampled threads, since sampling began.
    pub(crate) fn used(&self) -> u64 {
        self.used_by_ended + self.threads.values().filter_map(ThreadClock::used).sum::<u64>()
    }

    pub(crate) fn kernel_ids(&self) -> HashSet<i32> {
        self.threads.values().map(|thread| thread.kernel_id).collect()
    }

    /// For a thread that is ending. The kernel checks timers only at its ticks, and can miss all of a short one.
    pub(crate) fn charge_ending(&mut self, slot: usize) -> Option<()> {
        self.count_unsampled(slot);
        let (thread, interval) = (self.threads.get_mut(&slot)?, self.interval?);
        thread.due = None;
        let used = thread.used()?;
        let nanoseconds =
            self.balance.add(used, SLOTS[slot].sampled_cpu.load(Ordering::Relaxed), interval);
        (nanoseconds > 0)
            .then(|| self.unsampled.push(Unsampled { slot, nanoseconds, lacked_timer: false }))
    }

    pub(crate) fn remove(&mut self, slot: usize) {
        self.count_unsampled(slot);
        self.used_by_ended += self.threads.remove(&slot).and_then(|it| it.used()).unwrap_or(0);
        self.cpu_timers.remove(&slot);
        self.one_shot_timers.remove(&slot);
        self.perf_events.remove(&slot);
    }

    /// A quarter is left for `wall`.
    fn max_cpu_timers(&self) -> usize {
        self.budget.timers - if self.has_wall { self.budget.timers.div_ceil(4) } else { 0 }
    }

    /// Gives the CPU time after which it first expires.
    fn start_timer(&mut self, slot: usize) -> Option<u64> {
        let interval = self.interval.filter(|_| self.cpu_timers.len() < self.max_cpu_timers())?;
        let random = self.random_start(slot, interval);
        let thread = self.threads.get_mut(&slot)?;
        let timer = CpuTimer::new(thread.kernel_id, self.signal, Purpose::Cpu(slot).token())?;
        let due = thread.due.take();
        // It has just been charged up to `due`, so a new start would come early on average.
        let left = |due: u64| Some(due.saturating_sub(cpu_time(thread.kernel_id)?));
        let first = due.and_then(left).unwrap_or(random);
        timer.set(first, interval);
        self.cpu_timers.insert(slot, timer);
        Some(first)
    }

    fn stop_timer(&mut self, slot: usize) -> Option<()> {
        self.stop_perf_event(slot);
        self.cpu_timers.remove(&slot);
        let first = self.random_start(slot, self.interval?);
        let thread = self.threads.get_mut(&slot)?;
        thread.last_seen = cpu_time(thread.kernel_id)?;
        thread.due = Some(thread.last_seen + first);
        Some(())
    }

    /// Says whether the thread would have been sampled since the last time.
    fn count_unsampled(&mut self, slot: usize) -> Option<()> {
        let (thread, interval) = (self.threads.get_mut(&slot)?, self.interval?);
        let due = thread.due.as_mut()?;
        let missed = (cpu_time(thread.kernel_id)?.checked_sub(*due)? / interval + 1) * interval;
        *due += missed;
        SLOTS[slot].sampled_cpu.fetch_add(missed, Ordering::Relaxed);
        self.unsampled.push(Unsampled { slot, nanoseconds: missed, lacked_timer: true });
        Some(())
    }

    /// Moves timers from threads that have not run since the last call to those that lack one, and
    /// gives the CPU time that has gone unsampled.
    pub(crate) fn rebalance(&mut self) -> Vec<Unsampled> {
        if !self.has_wall {
            self.one_shot_timers
                .retain(|slot, _| SLOTS[*slot].due_until.load(Ordering::Acquire) > 0);
        }
        if self.interval.is_some() && self.cpu_timers.len() < self.threads.len() {
            let mut if_idle = |slot: &usize| {
                let thread = self.threads.get_mut(slot)?;
                let now = cpu_time(thread.kernel_id)?;
                (std::mem::replace(&mut thread.last_seen, now) == now).then_some(*slot)
            };
            let mut idle: Vec<_> = self.cpu_timers.keys().filter_map(&mut if_idle).collect();
            for slot in self.threads.keys().copied().collect::<Vec<_>>() {
                if self.count_unsampled(slot).is_some() && self.start_timer(slot).is_none() {
                    idle.pop().map(|idle| self.stop_timer(idle));
                    self.start_timer(slot);
                }
            }
        }
        std::mem::take(&mut self.unsampled)
    }

    /// Has a thread that is running take a sample soon, which stands for so much `wall` time.
    pub(crate) fn request_wall_sample(&mut self, slot: usize, nanoseconds: u64) -> Option<()> {
        SLOTS[slot].pending_wall.fetch_add(nanoseconds, Ordering::AcqRel);
        self.one_shot_timer(slot).map(CpuTimer::fire_soon)
    }

    fn one_shot_timer(&mut self, slot: usize) -> Option<&CpuTimer> {
        if !self.one_shot_timers.contains_key(&slot) {
            let is_full = |own: &Self| own.usage().timers >= own.budget.timers;
            if is_full(self) {
                self.one_shot_timers
                    .retain(|slot, _| SLOTS[*slot].pending_wall.load(Ordering::Acquire) > 0);
            }
            let kernel_id = self.threads.get(&slot).filter(|_| !is_full(self))?.kernel_id;
            self.one_shot_timers
                .insert(slot, CpuTimer::new(kernel_id, self.signal, Purpose::Wall(slot).token())?);
        }
        self.one_shot_timers.get(&slot)
    }

    /// The thread's id and the interval, if it can have a perf event.
    pub(crate) fn room_for_perf_event(&self, slot: usize) -> Option<(i32, u64)> {
        (self.perf_events.len() < self.budget.perf_events && self.cpu_timers.contains_key(&slot))
            .then_some(())?;
        Some((self.threads.get(&slot)?.kernel_id, self.interval?))
    }

    pub(crate) fn start_perf_event(
        &mut self,
        slot: usize,
        opened: std::io::Result<PerfEvent>,
    ) -> Option<()> {
        let event = opened.inspect_err(|error| {
            // The thread has ended, or the application has just taken the last descriptor.
            self.allows_perf_events =
                matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EMFILE));
            self.budget.perf_events *= usize::from(self.allows_perf_events);
        });
        let (event, (kernel_id, interval)) = (event.ok()?, self.room_for_perf_event(slot)?);
        self.perf_events.insert(slot, event.register(slot, kernel_id, self.signal)?);
        let stride = interval * KERNEL_STRIDE;
        SLOTS[slot].has_perf_event.store(true, Ordering::Release);
        self.cpu_timers.get(&slot).map(|timer| timer.set(self.random_start(slot, stride), stride))
    }

    fn stop_perf_event(&mut self, slot: usize) -> Option<()> {
        self.perf_events.remove(&slot)?;
        let interval = self.interval?;
        self.cpu_timers.get(&slot)?.set(self.random_start(slot, interval), interval);
        SLOTS[slot].has_perf_event.store(false, Ordering::Release);
        SLOTS[slot].wants_perf_event.store(true, Ordering::Relaxed);
        Some(())
    }

    pub(crate) fn usage(&self) -> Budget {
        Budget {
            timers: self.cpu_timers.len() + self.one_shot_timers.len(),
            perf_events: self.perf_events.len(),
        }
    }

    /// Gives back what is past this budget.
    pub(crate) fn keep_within(&mut self, budget: Budget) {
        self.budget = budget;
        self.budget.perf_events *= usize::from(self.allows_perf_events);
        for slot in
            self.perf_events.keys().skip(self.budget.perf_events).copied().collect::<Vec<_>>()
        {
            self.stop_perf_event(slot);
        }
        for slot in self.cpu_timers.keys().skip(self.max_cpu_timers()).copied().collect::<Vec<_>>()
        {
            self.stop_timer(slot);
        }
        if self.usage().timers > self.budget.timers {
            self.one_shot_timers.clear();
        }
    }
}

/// Numbers of timers and of perf events.
#[derive(Clone, Copy, Default)]
pub(crate) struct Budget {
    pub(crate) timers: usize,
    perf_events: usize,
}

impl Budget {
    /// What the agent may have now, if it has `own`.
    pub(crate) fn read(own: Self) -> Self {
        let limits = Limits::read();
        let perf_events =
            if limits.is_filtered() { 0 } else { limits.descriptors(own.perf_events) };
        Self { timers: limits.timers(own.timers), perf_events }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: u64 = 100_000;

    /// Their signal is ignored by default.
    fn timers(wall: Option<u64>, budget: usize) -> Timers {
        let schedule =
            Schedule { cpu: Some(INTERVAL), wall, allows_perf_events: false, must_poll: false };
        let mut timers = Timers::new(schedule, Signal(libc::SIGURG));
        timers.keep_within(Budget { timers: budget, perf_events: 0 });
        timers
    }

    fn own_id() -> i32 {
        rustix::thread::gettid().as_raw_pid()
    }

    fn own_time() -> u64 {
        stackglot_model::clock::own_cpu_time().as_nanos() as u64
    }

    #[test]
    fn timers_stay_within_a_budget_that_shrinks_and_wall_keeps_its_part() {
        let (mut timers, id) = (timers(Some(INTERVAL), 8), own_id());
        std::thread::scope(|scope| {
            _ = scope.spawn(|| (10..20).for_each(|slot| timers.add(slot, id)))
        });
        let requested = (10..20).filter_map(|slot| timers.request_wall_sample(slot, 1)).count();
        assert_eq!((timers.cpu_timers.len(), requested, timers.usage().timers), (6, 2, 8));
        timers.keep_within(Budget { timers: 4, perf_events: 0 });
        assert_eq!(timers.usage().timers, 3);
    }

    #[test]
    fn a_thread_with_no_timer_is_charged_what_its_clock_shows_and_only_once() {
        let (mut timers, earliest) = (timers(None, 0), own_time());
        timers.add(0, own_id());
        let (start, mut unsampled) = (own_time(), Vec::new());
        while own_time() < start + 50 * INTERVAL {
            unsampled.extend(timers.rebalance());
        }
        timers.charge_ending(0);
        timers.remove(0);
        unsampled.extend(timers.rebalance());
        let (charged, most) =
            (unsampled.iter().map(|it| it.nanoseconds).sum(), own_time() - earliest);
        assert!((49 * INTERVAL..=most + INTERVAL).contains(&charged), "{charged} of {most}");
    }
}
