//! The signal handler. It neither allocates nor locks.

use super::batch::{Batch, LANES, MAX_STATE_BYTES, MAX_STATES, Note};
use super::seats::{KERNEL_STRIDE, NUDGE, POSTS, Post};
use super::system::{self, ThreadKey};
use super::{LOST, counters, rouse};
use crate::chunks;
use crate::raw_heap::RawHeap;
use crate::walker::memory::Direct;
use crate::walker::outside::{Ending, OwnThread, Registers, Trail};
use crate::{Error, Jvm};
use stackglot_stack::Moment;
use stackglot_stack::heap::{self, Heap, Surprise};
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};

/// The first that nobody else handles is used. Other profilers prefer the last two.
const SIGNALS: [c_int; 4] = [libc::SIGSTKFLT, libc::SIGPWR, libc::SIGVTALRM, libc::SIGPROF];
/// How long a thread waits for the sampler, and how often it looks whether the JVM is waiting for it.
const MAX_HOLD: Duration = Duration::from_millis(10);
const GLANCE: Duration = Duration::from_micros(250);
/// The most threads that wait at once.
const MAX_HELD: usize = 16;
/// After a sample, a thread is left alone for this many times as long as that took.
const REST: u64 = 2;
/// More stack than a sample takes.
const STACK_NEEDED: usize = 20 << 10;
const MAX_NAME: u32 = 256;
const POLL_IN: c_int = 1;

static KEY: OnceLock<ThreadKey> = OnceLock::new();
static HELD: AtomicUsize = AtomicUsize::new(0);

/// The parts of a `siginfo_t` that a timer or a descriptor fills.
#[repr(C)]
struct Info {
    _signal_and_errno: [c_int; 2],
    code: c_int,
    _timer: [c_int; 2],
    overruns: c_int,
    token_or_descriptor: c_int,
}

/// Gives the signal to use.
pub(super) fn install(key: ThreadKey) -> Result<c_int, Error> {
    KEY.get_or_init(|| key);
    let claimed = SIGNALS.into_iter().find(|signal| system::claim_signal(*signal, handle));
    claimed.ok_or_else(|| {
        Error::System(
            "find a free signal",
            "SIGSTKFLT, SIGPWR, SIGVTALRM and SIGPROF all have handlers".to_owned(),
        )
    })
}

pub(super) fn is_installed(signal: c_int) -> bool {
    system::handler_of(signal) == handle as system::Handler as usize
}

extern "C" fn handle(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both structs, and `errno` is this thread's.
    unsafe {
        let (errno, context) = (*libc::__errno_location(), &*context.cast::<libc::ucontext_t>());
        let room = (&raw const errno as usize).wrapping_sub(context.uc_stack.ss_sp as usize);
        if room < STACK_NEEDED.min(context.uc_stack.ss_size) {
            LOST.fetch_add(1, Ordering::Relaxed);
        } else {
            catch_unwind(AssertUnwindSafe(|| {
                sample(&*info.cast::<Info>(), &context.uc_mcontext.gregs)
            }))
            .ok();
        }
        *libc::__errno_location() = errno;
    }
}

fn sample(info: &Info, registers: &[libc::greg_t]) -> Option<()> {
    let register = |index: c_int| registers[index as usize] as usize;
    let token = match info.code {
        libc::SI_TIMER => info.token_or_descriptor as usize,
        POLL_IN => counters::on_signal(info.token_or_descriptor)?,
        _ => return None,
    };
    let (seat, address) = (token % NUDGE, KEY.get()?.current()?);
    let post = Some(&POSTS[seat]).filter(|post| post.address.load(Ordering::Acquire) == address)?;
    let ticks = 1 + info.overruns.max(0) as u64;
    let intervals = match info.code {
        POLL_IN => 1,
        _ if token >= NUDGE => 0,
        _ if !post.has_counter.load(Ordering::Acquire) => ticks,
        // `syscall` leaves its return address there. A call that will be restarted is two bytes back.
        _ if matches!(register(libc::REG_RCX).wrapping_sub(register(libc::REG_RIP)), 0 | 2) => {
            ticks * KERNEL_STRIDE
        }
        _ => 0,
    };
    if intervals == 0 && post.owed.load(Ordering::Acquire) == 0 {
        return None;
    }
    // A sample of a very deep stack can take longer than the interval, and must not starve its thread.
    let start = system::now();
    if start < post.rests_until.load(Ordering::Relaxed) {
        post.carried.fetch_add(intervals, Ordering::Relaxed);
        return None;
    }
    let intervals = intervals + post.carried.swap(0, Ordering::Relaxed);
    let Some(mut batch) =
        LANES.iter().find_map(|lane| lane.borrow().filter(|batch| batch.has_room()))
    else {
        LOST.fetch_add(1, Ordering::Relaxed);
        return None;
    };
    let [pc, sp, fp, rax, rbx, r13] =
        [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP, libc::REG_RAX, libc::REG_RBX, libc::REG_R13]
            .map(register);
    // SAFETY: HotSpot says that it is the current thread's, and it is a seat's, and so a `JavaThread`.
    let thread = unsafe { batch.setup.sight.own_thread(address) };
    let mut note = walk(&mut batch, seat, thread, Registers { pc, sp, fp, rax, rbx, r13 })?;
    (note.cpu, note.wall) = (intervals * batch.setup.interval, post.owed.swap(0, Ordering::AcqRel));

    let needs_help =
        needs_heap(&batch, &note) && read_heap(&mut batch, &mut note, thread).is_none();
    let end = system::now();
    post.rests_until.store(end + REST * (end - start), Ordering::Relaxed);
    let may_hold = |held| (held < MAX_HELD).then_some(held + 1);
    let is_held = needs_help
        && !thread.is_awaited()
        && HELD.fetch_update(Ordering::AcqRel, Ordering::Acquire, may_hold).is_ok();
    let ticket = is_held.then(|| post.gate.raise());
    batch.notes.push(Note { ticket, ..note });
    let is_urgent = is_held
        || batch.is_filling()
        || (intervals > 0 && post.wants_counter.load(Ordering::Relaxed));
    drop(batch);
    if is_urgent {
        rouse();
    }
    ticket.map(|ticket| hold(post, thread, ticket))
}

fn walk(batch: &mut Batch, seat: usize, thread: OwnThread, at: Registers) -> Option<Note> {
    let Batch { setup, frames, strangers, states, .. } = batch;
    let (time, moment, epoch) = (SystemTime::now(), Moment::next(), Jvm::get()?.epoch());
    let starts = (frames.len(), strangers.len());
    let ending = setup.sight.walk_interrupted(
        thread,
        at,
        &mut Trail::new(frames, strangers, setup.audience.plans().depth()),
    );
    let (frames, strangers, states) =
        (starts.0..frames.len(), starts.1..strangers.len(), states.len()..states.len());
    Some(Note {
        seat,
        time,
        moment,
        epoch,
        cpu: 0,
        wall: 0,
        ending,
        frames,
        strangers,
        states,
        mounted: None,
        ticket: None,
        missed: None,
    })
}

pub(super) fn may_be_mounted(note: &Note) -> bool {
    matches!(note.ending, Ending::Continuation | Ending::Barrier)
        || (note.ending == Ending::Cut && POSTS[note.seat].is_carrier.load(Ordering::Relaxed))
}

fn needs_heap(batch: &Batch, note: &Note) -> bool {
    let (plans, frames) = (batch.setup.audience.plans(), &batch.frames[note.frames.clone()]);
    may_be_mounted(note) || (0..plans.all().len()).any(|plan| plans.is_needed(plan, frames))
}

/// Adds to the note only if it could read everything.
fn read_heap(batch: &mut Batch, note: &mut Note, thread: OwnThread) -> Option<()> {
    let Batch { setup, frames, strangers, states, bytes, .. } = batch;
    let (plans, mut subject) = (setup.audience.plans(), thread.still_object()?);
    // SAFETY: no collection can begin before this thread goes on.
    let mut heap = RawHeap::new(setup.classes.as_ref()?, unsafe { Direct::new() }, None);
    let (first_byte, mut ending, mut mounted) = (bytes.0.len(), note.ending, None);
    let mut trail =
        Trail::resume(frames, strangers, (note.frames.start, note.strangers.start), plans.depth());

    if let Some(found) = may_be_mounted(note).then(|| chunks::mounted_on(&heap, &subject)).flatten()
    {
        subject = found;
        heap.reference(&subject, "name")
            .map(|name| heap.append_text(&name, MAX_NAME, &mut bytes.0));
        mounted = heap.integer(&subject, "tid").map(|id| (id, first_byte..bytes.0.len()));
        if ending == Ending::Barrier {
            ending = setup.sight.walk_chunks(&heap, &subject, &mut trail, |_| ());
        }
    }
    heap.thread = Some(subject);
    let (mut is_complete, limit) = (plans.all().len() <= MAX_STATES, first_byte + MAX_STATE_BYTES);
    for (index, (plan, extent)) in plans.all().iter().enumerate() {
        if is_complete && plans.is_needed(index, trail.frames()) {
            let start = bytes.0.len();
            let surprise = heap::append(&heap, (plan, *extent), Some(&subject), bytes, limit);
            is_complete = surprise != Some(Surprise::TooMuch) && bytes.0.len() < limit;
            states.push((index, start..bytes.0.len()));
        }
    }
    note.missed = heap.missed.get();
    if note.missed.is_some() || !is_complete || ending == Ending::Lost {
        trail.truncate(note.frames.len());
        states.truncate(note.states.start);
        bytes.0.truncate(first_byte);
        return None;
    }
    (note.frames.end, note.strangers.end, note.states.end) =
        (frames.len(), strangers.len(), states.len());
    (note.ending, note.mounted) = (ending, mounted);
    Some(())
}

/// Stands still while the sampler reads the heap. What it reads after the thread has gone on would name
/// the wrong function.
fn hold(post: &Post, thread: OwnThread, ticket: u32) {
    let start = Instant::now();
    while post.gate.get() == ticket && !thread.is_awaited() && start.elapsed() < MAX_HOLD {
        post.gate.wait(ticket, GLANCE);
    }
    post.gate.change(ticket, ticket.wrapping_add(1));
    HELD.fetch_sub(1, Ordering::AcqRel);
}
