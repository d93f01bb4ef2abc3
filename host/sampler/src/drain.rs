//! Turns what the signal handlers have noted into samples, on the sampler's thread.

use crate::batch::{Batch, LANES, Note, Setup};
use crate::clocks::Unsampled;
use crate::handler::may_be_mounted;
use crate::seats::{self, POSTS, Seat};
use crate::{Schedule, SinkSource, count};
use stackglot_jvm::{Env, JniHeap, Jvm, leave_out_hook_frames};
use stackglot_model::{
    Capture, GuestState, HostFrame, Snapshot, Thread, ThreadState, Trigger, WalkEnd,
};
use stackglot_plan::Heap;
use stackglot_unwind::{FrameBuffer, UnresolvedMethod, chunks};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Once};
use std::time::Duration;

const FEW_TIMERS: &str = "too few queued signals are free for every thread to have a CPU timer, so \
    some time is [unknown]; raise `ulimit -i`";

pub(crate) struct Drain<'a> {
    jvm: &'static Jvm,
    env: Env<'a>,
    pub(crate) setup: Arc<Setup>,
    spare: Option<Box<Batch>>,
}

/// A note with what it refers to.
#[derive(Clone)]
struct Parts {
    frames: Vec<HostFrame>,
    strangers: Vec<UnresolvedMethod>,
    ending: WalkEnd,
    states: Vec<GuestState>,
    /// The id and the name of a virtual thread.
    mounted: Option<(i64, String)>,
}

impl Setup {
    /// `None` if nobody wants samples just now.
    pub(crate) fn new(
        jvm: &'static Jvm,
        env: Env<'_>,
        sinks: &dyn SinkSource,
        schedule: Schedule,
        earlier: Option<&Self>,
    ) -> Option<Self> {
        let sight = jvm.walker()?.async_walker(env)?;
        let audience = sinks.audience(&[Trigger::Cpu, Trigger::Wall], &*sight.methods)?;
        let fresh = || {
            let classes = sight.raw_classes()?;
            classes.add_strings(env)?;
            Some(Arc::new(classes))
        };
        let kept =
            earlier.and_then(|setup| setup.classes.clone()).filter(|classes| !classes.is_full());
        let classes = kept.or_else(fresh);
        Some(Self { sight, classes, audience, interval: schedule.cpu.unwrap_or(0) })
    }

    pub(crate) fn is_current(&self) -> bool {
        self.audience.is_current()
            && self.sight.is_current()
            && !self.classes.as_ref().is_some_and(|classes| classes.is_full())
    }
}

impl<'a> Drain<'a> {
    /// Opens the lanes.
    pub(crate) fn new(jvm: &'static Jvm, env: Env<'a>, setup: Setup) -> Self {
        let setup = Arc::new(setup);
        LANES.iter().for_each(|lane| lane.put(Batch::new(setup.clone())));
        Self { jvm, env, setup, spare: None }
    }

    /// Reads the lanes, and says whether no handler was in one.
    pub(crate) fn run(&mut self) -> bool {
        let mut has_all = true;
        for lane in &LANES {
            let Some(mut batch) = lane.take() else {
                has_all = false;
                continue;
            };
            if batch.notes.is_empty() {
                batch.setup = self.setup.clone();
                lane.put(batch);
                continue;
            }
            let mut spare = self.spare.take().unwrap_or_else(|| Batch::new(self.setup.clone()));
            spare.setup = self.setup.clone();
            lane.put(spare);
            self.read(&batch);
            batch.clear();
            self.spare = Some(batch);
        }
        has_all
    }

    /// Counts the CPU time that no timer has stood for, as samples with no stack.
    pub(crate) fn add_unsampled(&self) {
        static TOLD: Once = Once::new();
        for (seat, Unsampled { nanoseconds, lacked_timer, .. }) in seats::rebalance() {
            if lacked_timer {
                TOLD.call_once(|| stackglot_model::notice(FEW_TIMERS.to_owned()));
            }
            let name = seat.thread(self.jvm, self.env).map(|thread| thread.name());
            let thread =
                Thread { id: seat.id, name: name.unwrap_or_default(), ..Thread::default() };
            count(Some(WalkEnd::NotSampled));
            let sample = Capture::new(thread, self.setup.sight.methods.clone());
            self.setup.audience.hear(Trigger::Cpu, nanoseconds, sample);
        }
    }

    fn read(&self, batch: &Batch) {
        let (mut held, mut last): (Vec<_>, Option<(Arc<Seat>, String)>) = Default::default();
        for note in batch.notes.iter().filter(|note| note.ticket.is_some()) {
            held.push(self.read_for_held(batch, note));
        }
        let mut held = held.into_iter();
        for note in &batch.notes {
            let parts =
                note.ticket.and_then(|_| held.next()?).unwrap_or_else(|| Parts::of(batch, note));
            if last.as_ref().is_none_or(|(seat, _)| seat.number != note.seat) {
                last = seats::get(note.seat)
                    .and_then(|seat| Some((seat.clone(), seat.thread(self.jvm, self.env)?.name())));
            }
            if let Some((seat, name)) = &last {
                self.deliver(&batch.setup, note, parts, (seat, name));
            }
        }
    }

    /// Reads the heap through JNI while the thread waits, and teaches the handlers what it has met.
    fn read_for_held(&self, batch: &Batch, note: &Note) -> Option<Parts> {
        let (jvm, env, setup) = (self.jvm, self.env, &batch.setup);
        let (gate, ticket, seat) = (&POSTS[note.seat].gate, note.ticket?, seats::get(note.seat)?);
        let (mut parts, carrier) = (Parts::of(batch, note), seat.thread(jvm, env)?);
        let outer = JniHeap::of(jvm.heap, env, carrier.object);
        let mounted =
            may_be_mounted(note).then(|| chunks::mounted_on(&outer, &outer.thread()?)).flatten();
        let heap = JniHeap::of(
            jvm.heap,
            env,
            mounted.as_ref().map_or(carrier.object, |thread| thread.get()),
        );
        if let Some(thread) = &mounted {
            parts.mounted = heap.integer(thread, "tid").zip(heap.text(thread, "name"));
            if parts.ending == WalkEnd::ReturnBarrier {
                let is_still = || gate.get() == ticket;
                let mut trail = FrameBuffer::new(
                    &mut parts.frames,
                    &mut parts.strangers,
                    setup.audience.plans().depth(),
                )
                .started_at(0, 0)
                .while_still(&is_still);
                parts.ending =
                    setup.sight.unwinder().walk_chunks(&heap, &heap.thread()?, &mut trail, |_| ());
            }
        }
        parts.states = setup.audience.plans().read(&heap, &parts.frames);
        let is_in_time = gate.change(ticket, ticket.wrapping_add(1));

        if let Some((classes, missed)) = setup.classes.as_ref().zip(note.missed) {
            classes.add_read_by(env, &outer);
            classes.add_read_by(env, &heap);
            if missed != 0 {
                classes.add_at(env, missed);
            }
        }
        (is_in_time && !parts.ending.is_failure()).then_some(parts)
    }

    fn deliver(&self, setup: &Setup, note: &Note, parts: Parts, (seat, name): (&Seat, &str)) {
        let Parts { mut frames, strangers, ending, states, mounted } = parts;
        let is_carrier = POSTS[note.seat].is_carrier.load(Ordering::Relaxed);
        // The frames of some virtual thread, which was not identified in time.
        let is_unowned = is_carrier
            && mounted.is_none()
            && matches!(ending, WalkEnd::Continuation | WalkEnd::ReturnBarrier);
        let named = match strangers.first() {
            _ if is_unowned => 0,
            // A redefinition may have given its number to another method.
            Some(first) if note.epoch != self.jvm.epoch() => first.frame as usize,
            _ => setup.sight.resolve(self.env, &mut frames, &strangers, Some(note.moment)),
        };
        let is_whole = named == frames.len()
            && ending == if mounted.is_some() { WalkEnd::Continuation } else { WalkEnd::Bottom };
        let cause = if named < frames.len() && !is_unowned { WalkEnd::NoMethodId } else { ending };
        frames.truncate(named);
        leave_out_hook_frames(&mut frames, &*setup.sight.methods);
        count((!is_whole && frames.is_empty()).then_some(cause));

        let thread = match mounted {
            Some((id, own)) => Thread {
                id,
                name: own,
                is_virtual: true,
                carrier: Some(name.into()),
                ..Thread::default()
            },
            None => Thread { id: seat.id, name: name.to_owned(), ..Thread::default() },
        };
        let (time, moment, methods) = (note.time, note.moment, setup.sight.methods.clone());
        let sample = Capture {
            time,
            moment,
            thread,
            states,
            ..Capture::of_frames(methods, frames, is_whole)
        };
        if note.wall > 0 {
            let mut sample = sample.clone();
            sample.thread.state = Some(ThreadState::Runnable);
            setup.audience.hear(Trigger::Wall, note.wall, sample);
        }
        if note.cpu > 0 {
            setup.audience.hear(Trigger::Cpu, note.cpu, sample);
            if POSTS[note.seat].wants_counter.swap(false, Ordering::Relaxed) {
                seats::give_counter(seat);
            }
        }
    }
}

/// Closes the lanes, after reading them.
impl Drop for Drain<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.add_unsampled();
        }
        for lane in &LANES {
            let batch = loop {
                match lane.take() {
                    Some(batch) => break batch,
                    None => std::thread::sleep(Duration::from_micros(100)),
                }
            };
            if !std::thread::panicking() {
                self.read(&batch);
            }
        }
    }
}

impl Parts {
    fn of(batch: &Batch, note: &Note) -> Self {
        let bytes = |range: &std::ops::Range<usize>| &batch.bytes.0[range.clone()];
        let state = |(plan, range): &(usize, _)| {
            batch.setup.audience.plans().all()[*plan].state(Snapshot(bytes(range).to_vec()))
        };
        Self {
            frames: batch.frames[note.frames.clone()].to_vec(),
            strangers: batch.strangers[note.strangers.clone()].to_vec(),
            ending: note.ending,
            states: batch.states[note.states.clone()].iter().map(state).collect(),
            mounted: note
                .mounted
                .as_ref()
                .map(|(id, name)| (*id, String::from_utf8_lossy(bytes(name)).into_owned())),
        }
    }
}
