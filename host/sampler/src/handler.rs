//! Takes a sample inside the signal handler. It neither allocates nor locks.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::batch::{Batch, LANES, MAX_STATE_BYTES, MAX_STATES, Note};
use crate::clocks::KERNEL_STRIDE;
use crate::seats::POSTS;
use crate::{LOST, counters, rouse};
use stackglot_jvm::{Address, Jvm, RawHeap, VmThread};
use stackglot_model::{Moment, PlanError, WalkEnd};
use stackglot_plan::Heap;
use stackglot_threads::signal::{Interrupted, Purpose, Source};
use stackglot_threads::{hold, system};
use stackglot_unwind::{FrameBuffer, Registers, StackTop, chunks};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

/// How long a thread waits for the sampler.
const MAX_HOLD: Duration = Duration::from_millis(10);
/// The most threads that wait at once.
const MAX_HELD: usize = 16;
/// After a sample, a thread is left alone for this many times as long as that took.
const REST: u64 = 2;
const MAX_NAME: u32 = 256;

static HELD: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn sample(source: Source, interrupted: Interrupted) -> Option<()> {
    let Interrupted { thread: address, registers } = interrupted;
    let seat = match source {
        Source::Timer(Purpose::Cpu(seat) | Purpose::Wall(seat), _) => seat,
        Source::Timer(Purpose::Hold(_), _) => return None,
        Source::Counter(descriptor) => counters::on_signal(descriptor)?,
    };
    let post = POSTS.get(seat).filter(|post| post.address.load(Ordering::Acquire) == address)?;
    let intervals = match source {
        Source::Counter(_) => 1,
        Source::Timer(Purpose::Cpu(_), ticks) if !post.has_counter.load(Ordering::Acquire) => ticks,
        Source::Timer(Purpose::Cpu(_), ticks) if registers.was_in_kernel() => ticks * KERNEL_STRIDE,
        Source::Timer(..) => 0,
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
    let thread = batch.setup.sight.thread(address);
    let mut note = walk(&mut batch, seat, thread, registers)?;
    (note.cpu, note.wall) = (intervals * batch.setup.interval, post.owed.swap(0, Ordering::AcqRel));
    post.charged.fetch_add(note.cpu, Ordering::Relaxed);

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
    // What the sampler reads of the heap after the thread has gone on would name the wrong function.
    let ticket = ticket?;
    hold::stand_still(thread, &post.gate, ticket, MAX_HOLD);
    post.gate.change(ticket, ticket.wrapping_add(1));
    HELD.fetch_sub(1, Ordering::AcqRel);
    Some(())
}

fn walk(batch: &mut Batch, seat: usize, thread: VmThread, at: Registers) -> Option<Note> {
    let Batch { setup, frames, strangers, states, .. } = batch;
    let (time, moment, epoch) = (SystemTime::now(), Moment::next(), Jvm::get()?.epoch());
    let starts = (frames.len(), strangers.len());
    let ending = setup.sight.unwinder().walk_async(
        &StackTop::Interrupted(thread.address, at),
        &mut FrameBuffer::new(frames, strangers, setup.audience.plans().depth()),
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

pub(crate) fn may_be_mounted(note: &Note) -> bool {
    matches!(note.ending, WalkEnd::Continuation | WalkEnd::ReturnBarrier)
        || (note.ending.is_cut()
            && POSTS.get(note.seat).is_some_and(|post| post.is_carrier.load(Ordering::Relaxed)))
}

fn needs_heap(batch: &Batch, note: &Note) -> bool {
    let plans = batch.setup.audience.plans();
    let frames = batch.frames.get(note.frames.clone()).unwrap_or_default();
    may_be_mounted(note) || (0..plans.all().len()).any(|plan| plans.is_needed(plan, frames))
}

/// Adds to the note only if it could read everything.
fn read_heap(batch: &mut Batch, note: &mut Note, thread: VmThread) -> Option<()> {
    let Batch { setup, frames, strangers, states, bytes, .. } = batch;
    let (plans, mut subject) = (setup.audience.plans(), Address(thread.still_object()?));
    let mut heap = RawHeap::in_handler(setup.classes.as_ref()?);
    let (first_byte, mut ending, mut mounted) = (bytes.0.len(), note.ending, None);
    let mut trail = FrameBuffer::new(frames, strangers, plans.depth())
        .started_at(note.frames.start, note.strangers.start);

    if let Some(found) = may_be_mounted(note).then(|| chunks::mounted_on(&heap, &subject)).flatten()
    {
        subject = found;
        heap.reference(&subject, "name")
            .map(|name| heap.append_text(&name, MAX_NAME, &mut bytes.0));
        mounted = heap.integer(&subject, "tid").map(|id| (id, first_byte..bytes.0.len()));
        if ending == WalkEnd::ReturnBarrier {
            ending = setup.sight.unwinder().walk_chunks(&heap, &subject, &mut trail, |_| ());
        }
    }
    heap.thread = Some(subject);
    let (mut is_complete, limit) = (plans.all().len() <= MAX_STATES, first_byte + MAX_STATE_BYTES);
    for (index, plan) in plans.all().iter().enumerate() {
        if is_complete && plans.is_needed(index, trail.frames()) {
            let start = bytes.0.len();
            let error = stackglot_plan::append(
                &heap,
                (&plan.reads, plan.extent()),
                Some(&subject),
                bytes,
                limit,
            );
            is_complete = error != Some(PlanError::TooMuch) && bytes.0.len() < limit;
            states.push((index, start..bytes.0.len()));
        }
    }
    note.missed = heap.missed.get();
    if note.missed.is_some() || !is_complete || ending.is_failure() {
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
