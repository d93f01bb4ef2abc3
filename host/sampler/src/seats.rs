//! The threads that are being sampled.

use crate::clocks::{Clocks, Shares, Unsampled};
use crate::counters::Counter;
use foldhash::HashMap;
use parking_lot::Mutex;
use stackglot_jvm::{AsyncWalker, Env, Error, Global, JavaThread, Jvm};
use stackglot_threads::system::Futex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Instant;

const MAX_SEATS: usize = 1 << 15;

/// What the signal handler knows of a seat.
pub(crate) struct Post {
    /// The `JavaThread`, or 0.
    pub(crate) address: AtomicUsize,
    /// Nanoseconds of `wall` time that its next sample stands for.
    pub(crate) owed: AtomicU64,
    /// Intervals of CPU time that it stands for, beside its own.
    pub(crate) carried: AtomicU64,
    /// Nanoseconds of CPU time that its samples so far stand for.
    pub(crate) charged: AtomicU64,
    /// When the next may be taken, in nanoseconds of the monotonic clock.
    pub(crate) rests_until: AtomicU64,
    /// Changes when the thread begins to wait for the sampler, and again when that is over.
    pub(crate) gate: Futex,
    pub(crate) is_carrier: AtomicBool,
    pub(crate) wants_counter: AtomicBool,
    pub(crate) has_counter: AtomicBool,
}

pub(crate) static POSTS: [Post; MAX_SEATS] = [const {
    Post {
        address: AtomicUsize::new(0),
        owed: AtomicU64::new(0),
        carried: AtomicU64::new(0),
        charged: AtomicU64::new(0),
        rests_until: AtomicU64::new(0),
        gate: Futex::new(0),
        is_carrier: AtomicBool::new(false),
        wants_counter: AtomicBool::new(false),
        has_counter: AtomicBool::new(false),
    }
}; MAX_SEATS];
static ROSTER: Mutex<Option<Roster>> = Mutex::new(None);

pub(crate) struct Seat {
    pub(crate) number: usize,
    pub(crate) id: i64,
    pub(crate) since: Instant,
    thread: Global,
}

struct Roster {
    clocks: Clocks,
    seats: Vec<Option<Arc<Seat>>>,
    by_id: HashMap<i64, usize>,
    free: Vec<usize>,
    /// Their threads have ended, and their last samples may not have been read.
    left: Vec<usize>,
    is_full: bool,
}

impl Seat {
    pub(crate) fn thread<'a>(&'a self, jvm: &'static Jvm, env: Env<'a>) -> Option<JavaThread<'a>> {
        jvm.thread(env, self.thread.get())
    }
}

fn with_roster<T>(visit: impl FnOnce(&mut Roster) -> Option<T>) -> Option<T> {
    visit(ROSTER.lock().as_mut()?)
}

/// Seats every thread, now and as it starts.
pub(crate) fn open(
    jvm: &'static Jvm,
    env: Env<'_>,
    sight: &AsyncWalker,
    clocks: Clocks,
) -> Result<(), Error> {
    let (seats, by_id, free, left, is_full) = Default::default();
    *ROSTER.lock() = Some(Roster { clocks, seats, by_id, free, left, is_full });
    jvm.jvmti.report_thread_ends(true)?;
    jvm.jvmti.report_thread_starts(true)?;
    for thread in jvm.jvmti.all_threads(env)? {
        let Some(thread) = jvm.thread(env, thread.get()) else { continue };
        let kernel_id = thread.address().and_then(|address| sight.thread(address).kernel_id());
        if let Some(kernel_id) = kernel_id.filter(|_| !thread.is_the_agents()) {
            take(jvm, env, thread, kernel_id);
        }
    }
    Ok(())
}

/// Stops every timer. The seats stay until they are [cleared](clear).
pub(crate) fn close(jvm: &Jvm) {
    jvm.jvmti.report_thread_starts(false).ok();
    jvm.jvmti.report_thread_ends(false).ok();
    if let Some(roster) = &mut *ROSTER.lock() {
        (0..roster.seats.len()).for_each(|number| roster.silence(number));
    }
}

pub(crate) fn clear() {
    *ROSTER.lock() = None;
}

pub(crate) fn take(jvm: &Jvm, env: Env<'_>, thread: JavaThread<'_>, kernel_id: i32) -> Option<()> {
    let (id, address, global) = (thread.id(), thread.address()?, Global::new(env, thread.object)?);
    let is_carrier = thread.is_carrier(jvm.jvmti);
    let is_newly_full = with_roster(|roster| {
        (!roster.by_id.contains_key(&id)).then_some(())?;
        let number = roster.free.pop().unwrap_or(roster.seats.len());
        let Some(post) = POSTS.get(number) else {
            return Some(!std::mem::replace(&mut roster.is_full, true));
        };
        post.owed.store(0, Ordering::Relaxed);
        post.carried.store(0, Ordering::Relaxed);
        post.charged.store(0, Ordering::Relaxed);
        post.is_carrier.store(is_carrier, Ordering::Relaxed);
        post.address.store(address, Ordering::Release);
        roster.clocks.add(number, kernel_id);
        roster.seats.resize_with(roster.seats.len().max(number + 1), || None);
        roster.seats[number] =
            Some(Arc::new(Seat { number, id, since: Instant::now(), thread: global }));
        roster.by_id.insert(id, number);
        None
    });
    is_newly_full?.then(|| {
        stackglot_model::notice(format!(
            "some threads are not sampled: there are more than {MAX_SEATS}"
        ))
    })
}

impl Roster {
    fn silence(&mut self, number: usize) {
        POSTS[number].address.store(0, Ordering::Release);
        self.clocks.remove(number);
    }
}

pub(crate) fn leave(id: i64) {
    with_roster(|roster| {
        let number = roster.by_id.remove(&id)?;
        roster.left.push(number);
        POSTS[number].address.store(0, Ordering::Release);
        roster.clocks.settle(number);
        roster.silence(number);
        Some(())
    });
}

pub(crate) fn get(number: usize) -> Option<Arc<Seat>> {
    with_roster(|roster| roster.seats.get(number)?.clone())
}

/// Every seat has a lower number.
pub(crate) fn count() -> usize {
    with_roster(|roster| Some(roster.seats.len())).unwrap_or(0)
}

/// The seats that can be [freed](free) once the samples so far have been read.
pub(crate) fn take_left() -> Vec<usize> {
    with_roster(|roster| Some(std::mem::take(&mut roster.left))).unwrap_or_default()
}

pub(crate) fn free(numbers: &[usize]) {
    if let Some(roster) = &mut *ROSTER.lock() {
        numbers.iter().for_each(|number| roster.seats[*number] = None);
        roster.free.extend(numbers);
    }
}

/// Has a thread that is running take a sample soon, which stands for so much `wall` time.
pub(crate) fn nudge(seat: &Seat, nanoseconds: u64) {
    POSTS[seat.number].owed.fetch_add(nanoseconds, Ordering::AcqRel);
    with_roster(|roster| roster.clocks.nudge(seat.number));
}

pub(crate) fn give_counter(seat: &Seat) -> Option<()> {
    let room = || with_roster(|roster| roster.clocks.counter_for(seat.number));
    room()?;
    // A seccomp filter may have come since the last look.
    review_limits();
    let (kernel_id, interval) = room()?;
    // The first one can take the kernel some milliseconds, for which new threads should not wait.
    let opened = Counter::new(kernel_id, interval);
    with_roster(|roster| roster.clocks.start_counter(seat.number, opened))
}

/// Gives back the timers and descriptors that are no longer a small share of what is free.
pub(crate) fn review_limits() -> Option<()> {
    let shares = Shares::read(with_roster(|roster| Some(roster.clocks.usage()))?);
    ROSTER.lock().as_mut().map(|roster| roster.clocks.keep_within(shares))
}

/// Hands timers to the threads that need one, and gives the CPU time that has gone unsampled.
pub(crate) fn rebalance() -> Vec<(Arc<Seat>, Unsampled)> {
    let with_seats = |Roster { clocks, seats, .. }: &mut Roster| {
        let seat = |time: Unsampled| Some((seats.get(time.seat)?.clone()?, time));
        Some(clocks.rebalance().into_iter().filter_map(seat).collect())
    };
    with_roster(with_seats).unwrap_or_default()
}
