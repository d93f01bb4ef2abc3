//! The threads that are being sampled, and their timers.
//!
//! A thread starts with a [`Timer`], which is cheap to make. On a busy machine the kernel's ticks can
//! miss a thread that works in short bursts, so one that uses CPU time gets a [`Counter`] too, where the
//! system allows that. Its timer then counts only the time in system calls.

use super::Schedule;
use super::counters::{Listed, Vacancy};
use super::system::{Counter, Futex, Timer};
use crate::events::on_thread;
use crate::jni::{Env, Global, jni};
use crate::threads::JavaThread;
use crate::walker::outside::Sight;
use crate::{Error, Jvm};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use jvmti_bindings::sys::jni::{JNIEnv, jobject};
use jvmti_bindings::sys::jvmti::{JVMTI_EVENT_THREAD_END, JVMTI_EVENT_THREAD_START, jvmtiEnv};
use parking_lot::Mutex;
use std::ffi::c_int;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Instant;

const MAX_SEATS: usize = 1 << 15;
/// How many intervals apart the signals of a timer are, beside a counter.
pub(super) const KERNEL_STRIDE: u64 = 4;
/// Added to a seat's number in the signal that asks for a `wall` sample.
pub(super) const NUDGE: usize = MAX_SEATS;

/// What the signal handler knows of a seat.
pub(super) struct Post {
    /// The `JavaThread`, or 0.
    pub(super) address: AtomicUsize,
    /// Nanoseconds of `wall` time that its next sample stands for.
    pub(super) owed: AtomicU64,
    /// Intervals of CPU time that it stands for, beside its own.
    pub(super) carried: AtomicU64,
    /// When it may be taken, in nanoseconds of the monotonic clock.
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
    kernel_id: i32,
}

#[derive(Default)]
struct Clocks {
    timer: Option<Timer>,
    nudge: Option<Timer>,
    counter: Option<Listed>,
}

struct Roster {
    schedule: Schedule,
    signal: c_int,
    random: RandomState,
    seats: Vec<Option<(Arc<Seat>, Clocks)>>,
    by_id: HashMap<i64, usize>,
    free: Vec<usize>,
    /// Their threads have ended, and their last samples may not have been read.
    left: Vec<usize>,
    has_failed: bool,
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
    sight: &Sight,
    (schedule, signal): (Schedule, c_int),
) -> Result<(), Error> {
    let (random, seats, by_id, free, left, has_failed) = Default::default();
    *ROSTER.lock() =
        Some(Roster { schedule, signal, random, seats, by_id, free, left, has_failed });
    jvm.jvmti.set_event(JVMTI_EVENT_THREAD_END, true)?;
    jvm.jvmti.set_event(JVMTI_EVENT_THREAD_START, true)?;
    let jdk = jvm.prepare(env)?;
    for thread in jvm.jvmti.all_threads(env)? {
        // SAFETY: it is a thread.
        let thread = unsafe { jdk.threads.of(env, thread.get()) };
        let kernel_id = thread.address().and_then(|address| sight.kernel_id(address));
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
    let failure = with_roster(|roster| {
        let seat = |number| Seat { number, id, since: Instant::now(), thread: global, kernel_id };
        let failure = roster.add(id, seat, (address, is_carrier)).err()?;
        (!std::mem::replace(&mut roster.has_failed, true)).then_some(failure)
    });
    failure.map(|failure| jvm.listener.warn(format!("some threads are not sampled: {failure}")))
}

impl Roster {
    fn add(
        &mut self,
        id: i64,
        seat: impl FnOnce(usize) -> Seat,
        (address, is_carrier): (usize, bool),
    ) -> Result<(), String> {
        if self.by_id.contains_key(&id) {
            return Ok(());
        }
        let number = self.free.pop().unwrap_or(self.seats.len());
        let post = POSTS.get(number).ok_or_else(|| format!("there are more than {MAX_SEATS}"))?;
        post.owed.store(0, Ordering::Relaxed);
        post.carried.store(0, Ordering::Relaxed);
        post.is_carrier.store(is_carrier, Ordering::Relaxed);
        post.wants_counter.store(self.schedule.has_counters, Ordering::Relaxed);
        post.has_counter.store(false, Ordering::Relaxed);
        post.address.store(address, Ordering::Release);

        let (seat, mut clocks, mut outcome) = (seat(number), Clocks::default(), Ok(()));
        if let Some(interval) = self.schedule.cpu {
            clocks.timer = Timer::new(seat.kernel_id, self.signal, number);
            match (&clocks.timer, std::io::Error::last_os_error()) {
                // A random start gives a thread that is shorter than the interval its fair chance.
                (Some(timer), _) => timer.set(self.random.hash_one(id) % interval, interval),
                // The thread has just ended.
                (None, error) if error.raw_os_error() == Some(libc::EINVAL) => {}
                (None, error) => {
                    outcome = Err(format!("cannot make a timer: {error}; raise `ulimit -i`"))
                }
            }
        }
        self.seats.resize_with(self.seats.len().max(number + 1), || None);
        self.seats[number] = Some((Arc::new(seat), clocks));
        self.by_id.insert(id, number);
        outcome
    }

    fn silence(&mut self, number: usize) {
        POSTS[number].address.store(0, Ordering::Release);
        self.seats[number].iter_mut().for_each(|(_, clocks)| *clocks = Clocks::default());
    }

    /// The clocks of a seat whose thread has not ended.
    fn clocks(&mut self, seat: &Seat) -> Option<&mut Clocks> {
        self.by_id
            .contains_key(&seat.id)
            .then(|| self.seats[seat.number].as_mut().map(|(_, clocks)| clocks))?
    }
}

pub(super) fn leave(id: i64) {
    with_roster(|roster| {
        let number = roster.by_id.remove(&id)?;
        roster.left.push(number);
        roster.silence(number);
        Some(())
    });
}

pub(super) fn get(number: usize) -> Option<Arc<Seat>> {
    with_roster(|roster| Some(roster.seats.get(number)?.as_ref()?.0.clone()))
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
    with_roster(|roster| {
        let signal = roster.signal;
        let nudge = &mut roster.clocks(seat)?.nudge;
        POSTS[seat.number].owed.fetch_add(nanoseconds, Ordering::AcqRel);
        if nudge.is_none() {
            *nudge = Timer::new(seat.kernel_id, signal, seat.number + NUDGE);
        }
        // One that has expired already would be sent at once, perhaps into a system call.
        nudge.as_ref().map(|timer| timer.set(100_000, 0))
    });
}

pub(super) fn give_counter(seat: &Seat) -> Option<()> {
    let (interval, signal) = with_roster(|roster| {
        Some((roster.schedule.cpu.filter(|_| roster.schedule.has_counters)?, roster.signal))
    })?;
    let vacancy = Vacancy::find()?;
    // The first one can take the kernel some milliseconds, for which new threads should not wait.
    let counter = Counter::new(seat.kernel_id, interval);
    with_roster(|roster| {
        let Ok(counter) = counter.inspect_err(|error| {
            roster.schedule.has_counters = error.raw_os_error() == Some(libc::ESRCH)
        }) else {
            return None;
        };
        let stride = interval * KERNEL_STRIDE;
        let first = roster.random.hash_one(seat.kernel_id) % stride;
        let clocks = roster.clocks(seat)?;
        counter.aim(seat.kernel_id, signal).then_some(())?;
        clocks.counter = Some(vacancy.fill(counter, seat.number, interval));
        POSTS[seat.number].has_counter.store(true, Ordering::Release);
        clocks.timer.as_ref().map(|timer| timer.set(first, stride))
    })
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
        on_thread(env, thread, |here| leave(here.java_thread().id()));
    }
}
