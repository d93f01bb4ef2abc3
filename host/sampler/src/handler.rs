//! Takes a sample inside the signal handler. It neither allocates nor locks.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::buffer::{
    BUFFERS, MAX_NAME, MAX_STATE_BYTES, MAX_STATES, RawSample, SampleBuffer, TOPS,
};
use crate::perf_event;
use crate::session::{LOST, Weight, wake};
use crate::slot::SLOTS;
use crate::weight;
use stackglot_jvm::{Jvm, Miss, RawHeap, VmThread};
use stackglot_model::clock::own_cpu_time;
use stackglot_model::{Moment, PlanError, WalkEnd};
use stackglot_plan::{AttachedFrames, Heap, is_explaining};
use stackglot_threads::signal::{Interrupted, Purpose, Source};
use stackglot_threads::{os, wait_in_handler};
use stackglot_unwind::{FrameBuffer, Registers, StackTop, StackVariables, Start, chunks};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

/// How long a thread waits for the sampler.
const WAIT_TIMEOUT: Duration = Duration::from_millis(10);
/// The most threads that wait at once.
const MAX_WAITING: usize = 16;
/// After a sample, a thread is left alone for this many times as long as that took.
const THROTTLE_FACTOR: u64 = 2;

static WAITING: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn sample(source: Source, interrupted: &Interrupted) -> Option<()> {
    let Interrupted { thread: address, registers } = *interrupted;
    let slot = match source {
        Source::Timer(Purpose::Cpu(slot) | Purpose::Wall(slot), ..) => slot,
        Source::Timer(Purpose::Hold(_), ..) => return None,
        Source::PerfEvent(descriptor) => perf_event::on_signal(descriptor)?,
    };
    let state = SLOTS.get(slot).filter(|state| state.address.load(Ordering::Acquire) == address)?;
    let intervals = weight::intervals(source, interrupted, state);
    let early = state.due_until.swap(0, Ordering::AcqRel);
    let early = (early > 0).then(|| early.checked_sub(own_cpu_time().as_nanos() as u64)).flatten();
    if intervals == 0 && early.is_none() && state.pending_wall.load(Ordering::Acquire) == 0 {
        return None;
    }
    // A sample of a very deep stack can take longer than the interval, and must not starve its thread.
    let start = os::now();
    if start < state.throttled_until.load(Ordering::Relaxed) {
        state.pending_intervals.fetch_add(intervals, Ordering::Relaxed);
        return None;
    }
    let intervals = intervals + state.pending_intervals.swap(0, Ordering::Relaxed);
    let mut buffers = BUFFERS.iter().filter_map(|shared| shared.try_borrow_mut().ok());
    let Some(mut borrowed) = buffers.find(|it| it.as_ref().is_some_and(SampleBuffer::has_room))
    else {
        LOST.fetch_add(1, Ordering::Relaxed);
        return None;
    };
    let buffer = borrowed.as_mut()?;
    let early = early.and_then(|left| left.checked_div(buffer.context.interval));
    let intervals = intervals + early.map_or(0, |whole| whole + 1);
    let (thread, cpu) =
        (buffer.context.walker.thread(address), intervals * buffer.context.interval);
    let (mut sample, top) = walk(buffer, slot, StackTop::Interrupted(address, registers))?;
    sample.weight = Weight { cpu, wall: state.pending_wall.swap(0, Ordering::AcqRel) };

    sample.name = read_name(buffer, thread, &mut sample.has_stale_root);
    let lacks_name = sample.name.is_none() && state.is_renamed.load(Ordering::Relaxed);
    let top = top.filter(|_| buffer.context.sink.plans().attachments().is_some());
    let top = top.map(|start| (start, registers));
    let needs_jni = needs_heap(buffer, &sample)
        && read_heap(buffer, &mut sample, thread, top.as_ref()).is_none()
        || lacks_name;
    // Only a handshake does that, which would end the wait. So the next sample stands for this one too.
    let is_put_off =
        sample.missed == Some(Miss::Frame) && !state.is_put_off.load(Ordering::Relaxed);
    state.is_put_off.store(is_put_off, Ordering::Relaxed);
    if is_put_off {
        state.pending_intervals.fetch_add(intervals, Ordering::Relaxed);
        state.pending_wall.fetch_add(sample.weight.wall, Ordering::AcqRel);
        buffer.samples.push(RawSample { weight: Weight { cpu: 0, wall: 0 }, ..sample });
        drop(borrowed);
        wake();
        return None;
    }
    state.sampled_cpu.fetch_add(sample.weight.cpu, Ordering::Relaxed);
    let now = os::now();
    state.throttled_until.store(now + THROTTLE_FACTOR * (now - start), Ordering::Relaxed);
    let may_wait = |waiting| (waiting < MAX_WAITING).then_some(waiting + 1);
    let must_wait = needs_jni
        && !thread.is_awaited()
        && WAITING.fetch_update(Ordering::AcqRel, Ordering::Acquire, may_wait).is_ok();
    let wait = must_wait.then(|| state.wait_sequence.increment());
    if let Some((start, registers)) = top.filter(|_| must_wait && buffer.tops.len() < TOPS) {
        buffer.tops.push((buffer.samples.len(), start, registers));
    }
    buffer.samples.push(RawSample { wait, ..sample });
    let is_urgent = must_wait
        || buffer.is_filling()
        || (intervals > 0 && state.wants_perf_event.load(Ordering::Relaxed));
    drop(borrowed);
    if is_urgent {
        wake();
    }
    // What the sampler reads of the heap after the thread has gone on would name the wrong function.
    let wait = wait?;
    wait_in_handler(thread, &state.wait_sequence, wait, WAIT_TIMEOUT);
    state.end_wait(wait);
    WAITING.fetch_sub(1, Ordering::AcqRel);
    Some(())
}

fn walk(
    buffer: &mut SampleBuffer,
    slot: usize,
    top: StackTop,
) -> Option<(RawSample, Option<Start>)> {
    let SampleBuffer { context, frames, unresolved, states, .. } = buffer;
    let (time, moment, epoch) = (SystemTime::now(), Moment::next(), Jvm::get()?.epoch());
    let starts = (frames.len(), unresolved.len());
    let (end, start) = context
        .walker
        .unwinder()
        .walk_from(&top, &mut FrameBuffer::new(frames, unresolved, context.sink.plans().depth()));
    let (frames, unresolved, states) =
        (starts.0..frames.len(), starts.1..unresolved.len(), states.len()..states.len());
    let sample = RawSample {
        slot,
        time,
        moment,
        epoch,
        weight: Weight { cpu: 0, wall: 0 },
        end,
        frames,
        unresolved,
        states,
        name: None,
        mounted: None,
        wait: None,
        missed: None,
        attached: 0,
        has_stale_root: false,
    };
    Some((sample, start))
}

/// A pool may rename its thread for each task.
fn read_name(
    buffer: &mut SampleBuffer,
    thread: VmThread,
    is_stale: &mut bool,
) -> Option<Range<usize>> {
    let SampleBuffer { context, bytes, .. } = buffer;
    let handle = thread.handle().filter(|_| thread.is_still())?;
    let (heap, start) = (RawHeap::in_handler(context.classes.as_ref()?), bytes.0.len());
    let object = heap.root(handle);
    *is_stale = object.is_none();
    let name = heap.reference(&object?, "name")?;
    let is_cut = heap.append_text(&name, MAX_NAME, &mut bytes.0);
    (!is_cut && heap.missed.get().is_none()).then_some(start..bytes.0.len())
}

fn needs_heap(buffer: &SampleBuffer, sample: &RawSample) -> bool {
    let plans = buffer.context.sink.plans();
    let frames = buffer.frames.get(sample.frames.clone()).unwrap_or_default();
    sample.may_be_virtual() || (0..plans.all().len()).any(|plan| plans.is_needed(plan, frames))
}

/// Adds to the sample only if it could read everything.
fn read_heap(
    buffer: &mut SampleBuffer,
    sample: &mut RawSample,
    thread: VmThread,
    top: Option<&(Start, Registers)>,
) -> Option<()> {
    let SampleBuffer { context, frames, unresolved, states, bytes, .. } = buffer;
    let (plans, unwinder) = (context.sink.plans(), context.walker.unwinder());
    let (classes, attached) =
        (context.classes.as_ref().filter(|_| !is_explaining())?, plans.attachments());
    // Outside Java code a collection may begin. If it has to stop the world for that, its count tells.
    let (is_still, collections) = (thread.is_still(), unwinder.collections());
    let can_tell = collections.is_some() && !classes.may_move_concurrently() && attached.is_none();
    let mut heap = RawHeap::in_handler(classes);
    let mut object = heap.root(thread.handle().filter(|_| is_still || can_tell)?)?;
    let (first_byte, mut end, mut mounted) = (bytes.0.len(), sample.end, None);
    let mut walk = FrameBuffer::new(frames, unresolved, plans.depth())
        .started_at(sample.frames.start, sample.unresolved.start);

    if let Some(found) =
        sample.may_be_virtual().then(|| chunks::mounted_on(&heap, &object)).flatten()
    {
        object = found;
        heap.reference(&object, "name").map(|name| heap.append_text(&name, MAX_NAME, &mut bytes.0));
        mounted = heap.integer(&object, "tid").map(|id| (id, first_byte..bytes.0.len()));
        if end == WalkEnd::ReturnBarrier {
            end = unwinder.walk_chunks(&heap, &object, &mut walk, |_| ());
        }
    }
    heap.thread = Some(object);
    let (mut is_complete, limit) = (plans.all().len() <= MAX_STATES, first_byte + MAX_STATE_BYTES);
    heap.expect_frames(collections, thread.poll_word());
    if let Some(attachments) = attached {
        is_complete &= !attachments.is_worth_a_wait(walk.frames());
        sample.attached = attachments.count(walk.frames());
    }
    let variables = top.map(|(start, registers)| {
        let (start, registers, frames, heap) = (Some(start), Some(registers), walk.frames(), &heap);
        StackVariables { unwinder, start, registers, frames, heap, roots: heap }
    });
    let stack = attached.map(|attachments| {
        (
            AttachedFrames { frames: walk.frames(), skipped: 0, attachments },
            variables.as_ref().map(|it| it as _),
        )
    });
    for (index, plan) in plans.all().iter().enumerate() {
        if is_complete && plans.is_needed(index, walk.frames()) {
            let start = bytes.0.len();
            let error = plan.append(&heap, stack, bytes, limit);
            is_complete = error != Some(PlanError::TooMuch) && bytes.0.len() < limit;
            states.push((index, start..bytes.0.len()));
        }
    }
    is_complete &= is_still || unwinder.collections() == collections;
    sample.missed = heap.missed.get();
    // Another thread may have added a method meanwhile.
    is_complete &= attached.is_none_or(|it| it.count(walk.frames()) == sample.attached);
    if sample.missed.is_some() || !is_complete || sample.has_failed_since(end) {
        walk.truncate(sample.frames.len());
        states.truncate(sample.states.start);
        bytes.0.truncate(first_byte);
        return None;
    }
    (sample.frames.end, sample.unresolved.end, sample.states.end) =
        (frames.len(), unresolved.len(), states.len());
    (sample.end, sample.mounted) = (end, mounted);
    Some(())
}
