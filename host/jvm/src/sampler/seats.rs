//! The threads that are being sampled.

use super::clocks::{Clocks, Shares, Unsampled};
use super::polling;
use super::system::{Counter, Futex};
use crate::events::on_thread;
use crate::jni::{Env, Global, jni};
use crate::threads::JavaThread;
use crate::walker::outside::AsyncWalker;
use crate::{Error, Jvm};
use foldhash::HashMap;
use jvmti_bindings::sys::jni::{JNIEnv, jobject};
use jvmti_bindings::sys::jvmti::{JVMTI_EVENT_THREAD_END, JVMTI_EVENT_THREAD_START, jvmtiEnv};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Instant;

const MAX_SEATS: usize = 1 << 15;

/// What the signal handler knows of a seat.
pub(super) struct Post {
    /// The `JavaThread`, or 0.
    pub(super) address: AtomicUsize,
    /// Nanoseconds of `wall` time that its next sample stands for.
    pub(super) owed: AtomicU64,
    /// Intervals of CPU time that it stands for, beside its own.
    pub(super) carried: AtomicU64,
    /// Nanoseconds of CPU time that its samples so far stand for.
    pub(super) charged: AtomicU64,
    /// When the next may be taken, in nanoseconds of the monotonic clock.
    pub(super) rests_until: AtomicU64,
    /// Changes when the thread begins to wait for the sampler, and again when that is over.
    pub(super) gate: Futex,
    pub(super) is_carrier: AtomicBool,
    pub(super) wants_counter: AtomicBool,
    pub(super) has_counter: AtomicBool,
}

pub(super) static POSTS: [Post; MAX_SEATS] = [const {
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

pub(super) struct Seat {
    pub(super) number: usize,
    pub(super) id: i64,
    pub(super) since: Instant,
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
    pub(super) fn thread<'a>(&'a self, jvm: &'static Jvm, env: Env<'a>) -> Option<JavaThread<'a>> {
        // SAFETY: it is a thread.
        Some(unsafe { jvm.jdk()?.threads.of(env, self.thread.get()) })
    }
}

fn with_roster<T>(visit: impl FnOnce(&mut Roster) -> Option<T>) -> Option<T> {
    visit(ROSTER.lock().as_mut()?)
}

/// Seats every thread, now and as it starts.
pub(super) fn open(
    jvm: &'static Jvm,
    env: Env<'_>,
    sight: &AsyncWalker,
    clocks: Clocks,
) -> Result<(), Error> {
    let (seats, by_id, free, left, is_full) = Default::default();
    *ROSTER.lock() = Some(Roster { clocks, seats, by_id, free, left, is_full });
    jvm.jvmti.set_event(JVMTI_EVENT_THREAD_END, true)?;
    jvm.jvmti.set_event(JVMTI_EVENT_THREAD_START, true)?;
    let jdk = jvm.prepare(env)?;
    for thread in jvm.jvmti.all_threads(env)? {
        // SAFETY: it is a thread.
        let thread = unsafe { jdk.threads.of(env, thread.get()) };
        let kernel_id = thread.address().and_then(|address| sight.thread(address).kernel_id());
        if let Some(kernel_id) = kernel_id.filter(|_| !thread.is_the_agents()) {
            take(jvm, env, thread, kernel_id);
        }
    }
    Ok(())
}

/// Stops every timer. The seats stay until they are [cleared](clear).
pub(super) fn close(jvm: &Jvm) {
    jvm.jvmti.set_event(JVMTI_EVENT_THREAD_START, false).ok();
    jvm.jvmti.set_event(JVMTI_EVENT_THREAD_END, false).ok();
    if let Some(roster) = &mut *ROSTER.lock() {
        (0..roster.seats.len()).for_each(|number| roster.silence(number));
    }
}

pub(super) fn clear() {
    *ROSTER.lock() = None;
}

fn take(jvm: &Jvm, env: Env<'_>, thread: JavaThread<'_>, kernel_id: i32) -> Option<()> {
    let (id, address, global) = (thread.id(), thread.address()?, Global::new(env, thread.object)?);
    let is_carrier = jvm.jdk()?.threads.has_virtual()
        && jvm
            .jvmti
            .class_name(env.class_of(thread.object)?.get())
            .is_ok_and(|name| name == "jdk.internal.misc.CarrierThread");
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
        jvm.listener.warn(format!("some threads are not sampled: there are more than {MAX_SEATS}"))
    })
}

impl Roster {
    fn silence(&mut self, number: usize) {
        POSTS[number].address.store(0, Ordering::Release);
        self.clocks.remove(number);
    }
}

pub(super) fn leave(id: i64) {
    with_roster(|roster| {
        let number = roster.by_id.remove(&id)?;
        roster.left.push(number);
        POSTS[number].address.store(0, Ordering::Release);
        roster.clocks.settle(number);
        roster.silence(number);
        Some(())
    });
}

pub(super) fn get(number: usize) -> Option<Arc<Seat>> {
    with_roster(|roster| roster.seats.get(number)?.clone())
}

/// Every seat has a lower number.
pub(super) fn count() -> usize {
    with_roster(|roster| Some(roster.seats.len())).unwrap_or(0)
}

/// The seats that can be [freed](free) once the samples so far have been read.
pub(super) fn take_left() -> Vec<usize> {
    with_roster(|roster| Some(std::mem::take(&mut roster.left))).unwrap_or_default()
}

pub(super) fn free(numbers: &[usize]) {
    if let Some(roster) = &mut *ROSTER.lock() {
        numbers.iter().for_each(|number| roster.seats[*number] = None);
        roster.free.extend(numbers);
    }
}

/// Has a thread that is running take a sample soon, which stands for so much `wall` time.
pub(super) fn nudge(seat: &Seat, nanoseconds: u64) {
    POSTS[seat.number].owed.fetch_add(nanoseconds, Ordering::AcqRel);
    with_roster(|roster| roster.clocks.nudge(seat.number));
}

pub(super) fn give_counter(seat: &Seat) -> Option<()> {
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
pub(super) fn review_limits() -> Option<()> {
    let shares = Shares::read(with_roster(|roster| Some(roster.clocks.usage()))?);
    ROSTER.lock().as_mut().map(|roster| roster.clocks.keep_within(shares))
}

/// Hands timers to the threads that need one, and gives the CPU time that has gone unsampled.
pub(super) fn rebalance() -> Vec<(Arc<Seat>, Unsampled)> {
    let with_seats = |Roster { clocks, seats, .. }: &mut Roster| {
        let seat = |time: Unsampled| Some((seats.get(time.seat)?.clone()?, time));
        Some(clocks.rebalance().into_iter().filter_map(seat).collect())
    };
    with_roster(with_seats).unwrap_or_default()
}

pub(crate) unsafe extern "system" fn thread_start(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jobject,
) {
    // SAFETY: the JVM passes this thread's environment and its `Thread`, and `gettid` cannot fail.
    unsafe {
        on_thread(env, thread, |here| {
            take(here.jvm, here.env, here.java_thread(), libc::syscall(libc::SYS_gettid) as i32);
        });
    }
}

pub(crate) unsafe extern "system" fn thread_end(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jobject,
) {
    // SAFETY: the JVM passes this thread's environment, and its `Thread`.
    unsafe {
        // Native code may detach without having asked, and `-Xcheck:jni` would blame our next call.
        jni!(Env::from_raw(env), ExceptionCheck);
        on_thread(env, thread, |here| {
            leave(here.java_thread().id());
            polling::note_end(here.java_thread());
        });
    }
}
