//! The threads' timers and perf events, within the agent's share of queued signals and descriptors.
//!
//! A thread starts with a [`Timer`], which is cheap to make. On a busy machine the kernel's ticks can
//! miss a thread that works in short bursts, so one that uses CPU time gets a [`Counter`] too, where the
//! system allows that. Its timer then counts only the time in system calls.
//!
//! With too few timers for all, they go to the threads that are using CPU time. What the others use
//! meanwhile is read from their clocks, and has no stack.

use crate::Schedule;
use crate::counters::{Counter, Listed, Vacancy};
use crate::seats::POSTS;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use stackglot_threads::Limits;
use stackglot_threads::signal::{Purpose, Signal};
use stackglot_threads::system::{self, Timer, cpu_time};
use std::hash::BuildHasher;
use std::sync::atomic::Ordering;

/// How many intervals apart the signals of a timer are, beside a counter.
pub(crate) const KERNEL_STRIDE: u64 = 4;

pub(crate) struct Clocks {
    /// Of `cpu`, in nanoseconds.
    interval: Option<u64>,
    has_wall: bool,
    allows_counters: bool,
    signal: Signal,
    random: RandomState,
    /// All by seat.
    threads: HashMap<usize, ThreadClock>,
    timers: HashMap<usize, Timer>,
    nudges: HashMap<usize, Timer>,
    counters: HashMap<usize, Listed>,
    max_timers: usize,
    max_counters: usize,
    unsampled: Vec<Unsampled>,
    /// The CPU time of the threads that have ended, less what they were charged.
    balance: i64,
}

/// CPU time that has no stack.
pub(crate) struct Unsampled {
    pub(crate) seat: usize,
    pub(crate) nanoseconds: u64,
    /// Otherwise the thread ended before its timer could fire.
    pub(crate) lacked_timer: bool,
}

struct ThreadClock {
    kernel_id: i32,
    /// Its CPU time when sampling began.
    first_seen: Option<u64>,
    /// Its CPU time at the last look, while timers are short.
    last_seen: u64,
    /// While it has no timer, the CPU time at which one would have fired next.
    due: Option<u64>,
}

impl Clocks {
    pub(crate) fn new(schedule: Schedule, signal: Signal) -> Self {
        let (random, threads, timers, nudges, counters, unsampled) = Default::default();
        let mut clocks = Self {
            interval: schedule.cpu,
            has_wall: schedule.wall.is_some(),
            allows_counters: schedule.has_counters && schedule.cpu.is_some(),
            signal,
            random,
            threads,
            timers,
            nudges,
            counters,
            max_timers: 0,
            max_counters: 0,
            unsampled,
            balance: 0,
        };
        clocks.keep_within(Shares::read(clocks.usage()));
        clocks
    }

    /// A random start gives a thread that is shorter than the interval its fair chance.
    fn random_start(&self, seat: usize, period: u64) -> u64 {
        self.random.hash_one((seat, system::now())) % period
    }

    pub(crate) fn add(&mut self, seat: usize, kernel_id: i32) {
        POSTS[seat].wants_counter.store(self.allows_counters, Ordering::Relaxed);
        POSTS[seat].has_counter.store(false, Ordering::Relaxed);
        let first_seen = self.interval.and_then(|_| cpu_time(kernel_id));
        self.threads.insert(seat, ThreadClock { kernel_id, first_seen, last_seen: 0, due: None });
        if self.start_timer(seat).is_none() {
            self.stop_timer(seat);
        }
    }

    /// For a thread that is ending. The kernel looks at timers only at its ticks, so a short thread is often
    /// gone before its sample. Chance also gives some more than they used, which is set against that.
    pub(crate) fn settle(&mut self, seat: usize) -> Option<()> {
        self.count_unsampled(seat);
        let (thread, interval) = (self.threads.get_mut(&seat)?, self.interval?);
        thread.due = None;
        let used = cpu_time(thread.kernel_id)?.checked_sub(thread.first_seen?)?;
        let owed = used.cast_signed() - POSTS[seat].charged.load(Ordering::Relaxed).cast_signed();
        self.balance += owed;
        let [owed, balance] = [owed, self.balance].map(|time| time.max(0).cast_unsigned());
        let nanoseconds = owed.div_ceil(interval).min(balance / interval) * interval;
        self.balance -= nanoseconds.cast_signed();
        (nanoseconds > 0)
            .then(|| self.unsampled.push(Unsampled { seat, nanoseconds, lacked_timer: false }))
    }

    pub(crate) fn remove(&mut self, seat: usize) {
        self.count_unsampled(seat);
        self.threads.remove(&seat);
        self.timers.remove(&seat);
        self.nudges.remove(&seat);
        self.counters.remove(&seat);
    }

    /// A quarter is left for `wall`.
    fn max_cpu_timers(&self) -> usize {
        self.max_timers - if self.has_wall { self.max_timers.div_ceil(4) } else { 0 }
    }

    fn start_timer(&mut self, seat: usize) -> Option<()> {
        let interval = self.interval.filter(|_| self.timers.len() < self.max_cpu_timers())?;
        let random = self.random_start(seat, interval);
        let thread = self.threads.get_mut(&seat)?;
        let timer = Timer::new(thread.kernel_id, self.signal.0, Purpose::Cpu(seat).token())?;
        let due = thread.due.take();
        // It has just been charged up to `due`, so a new start would come early on average.
        let left = |due: u64| Some(due.saturating_sub(cpu_time(thread.kernel_id)?));
        timer.set(due.and_then(left).unwrap_or(random), interval);
        self.timers.insert(seat, timer);
        Some(())
    }

    fn stop_timer(&mut self, seat: usize) -> Option<()> {
        self.stop_counter(seat);
        self.timers.remove(&seat);
        let first = self.random_start(seat, self.interval?);
        let thread = self.threads.get_mut(&seat)?;
        thread.last_seen = cpu_time(thread.kernel_id)?;
        thread.due = Some(thread.last_seen + first);
        Some(())
    }

    /// Says whether the thread would have been sampled since the last time.
    fn count_unsampled(&mut self, seat: usize) -> Option<()> {
        let (thread, interval) = (self.threads.get_mut(&seat)?, self.interval?);
        let due = thread.due.as_mut()?;
        let missed = (cpu_time(thread.kernel_id)?.checked_sub(*due)? / interval + 1) * interval;
        *due += missed;
        POSTS[seat].charged.fetch_add(missed, Ordering::Relaxed);
        self.unsampled.push(Unsampled { seat, nanoseconds: missed, lacked_timer: true });
        Some(())
    }

    /// Moves timers from threads that have stood still since the last call to those that lack one, and
    /// gives the CPU time that has gone unsampled.
    pub(crate) fn rebalance(&mut self) -> Vec<Unsampled> {
        if self.interval.is_some() && self.timers.len() < self.threads.len() {
            let mut has_stood_still = |seat: &usize| {
                let thread = self.threads.get_mut(seat)?;
                let now = cpu_time(thread.kernel_id)?;
                (std::mem::replace(&mut thread.last_seen, now) == now).then_some(*seat)
            };
            let mut idle: Vec<_> = self.timers.keys().filter_map(&mut has_stood_still).collect();
            for seat in self.threads.keys().copied().collect::<Vec<_>>() {
                if self.count_unsampled(seat).is_some() && self.start_timer(seat).is_none() {
                    idle.pop().map(|idle| self.stop_timer(idle));
                    self.start_timer(seat);
                }
            }
        }
        std::mem::take(&mut self.unsampled)
    }

    /// Has a thread that is running take a sample soon.
    pub(crate) fn nudge(&mut self, seat: usize) -> Option<()> {
        if !self.nudges.contains_key(&seat) {
            let is_full = |own: &Self| own.usage().timers >= own.max_timers;
            if is_full(self) {
                self.nudges.retain(|seat, _| POSTS[*seat].owed.load(Ordering::Acquire) > 0);
            }
            let kernel_id = self.threads.get(&seat).filter(|_| !is_full(self))?.kernel_id;
            self.nudges
                .insert(seat, Timer::new(kernel_id, self.signal.0, Purpose::Wall(seat).token())?);
        }
        self.nudges.get(&seat).map(Timer::fire_soon)
    }

    /// The thread's id and the interval, if it can have a counter.
    pub(crate) fn counter_for(&self, seat: usize) -> Option<(i32, u64)> {
        (self.counters.len() < self.max_counters && self.timers.contains_key(&seat))
            .then_some(())?;
        Some((self.threads.get(&seat)?.kernel_id, self.interval?))
    }

    pub(crate) fn start_counter(
        &mut self,
        seat: usize,
        opened: std::io::Result<Counter>,
    ) -> Option<()> {
        let counter = opened.inspect_err(|error| {
            // The thread has ended, or the application has just taken the last descriptor.
            self.allows_counters = matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EMFILE));
            self.max_counters *= usize::from(self.allows_counters);
        });
        let (counter, (kernel_id, interval)) = (counter.ok()?, self.counter_for(seat)?);
        let (vacancy, stride) = (Vacancy::find()?, interval * KERNEL_STRIDE);
        counter.aim(kernel_id, self.signal.0).then_some(())?;
        self.counters.insert(seat, vacancy.fill(counter, seat, interval));
        POSTS[seat].has_counter.store(true, Ordering::Release);
        self.timers.get(&seat).map(|timer| timer.set(self.random_start(seat, stride), stride))
    }

    fn stop_counter(&mut self, seat: usize) -> Option<()> {
        self.counters.remove(&seat)?;
        let interval = self.interval?;
        self.timers.get(&seat)?.set(self.random_start(seat, interval), interval);
        POSTS[seat].has_counter.store(false, Ordering::Release);
        POSTS[seat].wants_counter.store(true, Ordering::Relaxed);
        Some(())
    }

    pub(crate) fn usage(&self) -> Shares {
        Shares { timers: self.timers.len() + self.nudges.len(), counters: self.counters.len() }
    }

    /// Gives back what is past these shares.
    pub(crate) fn keep_within(&mut self, shares: Shares) {
        self.max_timers = shares.timers;
        self.max_counters = if self.allows_counters { shares.counters } else { 0 };
        for seat in self.counters.keys().skip(self.max_counters).copied().collect::<Vec<_>>() {
            self.stop_counter(seat);
        }
        for seat in self.timers.keys().skip(self.max_cpu_timers()).copied().collect::<Vec<_>>() {
            self.stop_timer(seat);
        }
        if self.usage().timers > self.max_timers {
            self.nudges.clear();
        }
    }
}

/// Numbers of timers and of counters.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shares {
    pub(crate) timers: usize,
    counters: usize,
}

impl Shares {
    /// What the agent may have now, if it has `own`.
    pub(crate) fn read(own: Self) -> Self {
        let limits = Limits::read();
        let counters = if limits.is_filtered() { 0 } else { limits.descriptors(own.counters) };
        Self { timers: limits.timers(own.timers), counters }
    }
}
