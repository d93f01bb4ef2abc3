//! Turns the signal handlers' raw samples into captures, on the sampler's thread.

use crate::buffer::{BUFFERS, Context, RawSample, SampleBuffer};
use crate::jvm_time::JvmTime;
use crate::registry;
use crate::session::{Session, Weight, deliver};
use crate::slot::SLOTS;
use crate::timers::Unsampled;
use atomic_refcell::AtomicRefCell;
use stackglot_jvm::{JniHeap, Miss, Reading, StillStack};
use stackglot_model::{
    Capture, GuestState, HostFrame, Purpose, Snapshot, Thread, ThreadState, WalkEnd, notice,
};
use stackglot_plan::{AttachedFrames, Heap};
use stackglot_unwind::{FrameBuffer, UnresolvedMethod, chunks};
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Once};
use std::time::Duration;

const FEW_TIMERS: &str = "too few queued signals are free for every thread to have a CPU timer, so \
    some time is [unknown]; raise `ulimit -i`";

/// Handlers have buffers for as long as it lasts.
pub(crate) struct Collector<'a> {
    session: Session<'a>,
    pub(crate) context: Arc<Context>,
    spare: Option<SampleBuffer>,
}

/// What a raw sample refers to, copied out of its buffer.
struct Stack {
    frames: Vec<HostFrame>,
    unresolved: Vec<UnresolvedMethod>,
    end: WalkEnd,
    /// It has been cut at a frame whose method is not known.
    lacks_methods: bool,
    states: Vec<GuestState>,
    /// How many of the frames those were read for.
    attached: usize,
    /// The id and the name of a virtual thread.
    mounted: Option<(i64, String)>,
    /// That of the platform thread.
    name: Option<String>,
}

impl<'a> Collector<'a> {
    pub(crate) fn new(session: Session<'a>, context: Context) -> Self {
        let context = Arc::new(context);
        for shared in &BUFFERS {
            exchange(shared, Some(SampleBuffer::new(context.clone())));
        }
        Self { session, context, spare: None }
    }

    /// Reads the buffers, and says whether no handler was in one.
    pub(crate) fn drain(&mut self) -> bool {
        let mut has_all = true;
        for shared in &BUFFERS {
            let mut spare =
                self.spare.take().unwrap_or_else(|| SampleBuffer::new(self.context.clone()));
            spare.context = self.context.clone();
            match shared.try_borrow_mut().as_deref_mut() {
                Ok(Some(buffer)) if buffer.samples.is_empty() => {
                    buffer.context = self.context.clone()
                }
                Ok(Some(buffer)) => std::mem::swap(buffer, &mut spare),
                _ => has_all = false,
            }
            self.read(&spare);
            self.spare.insert(spare).clear();
        }
        has_all
    }

    /// Hands timers to the threads that need one, and reports the CPU time that no sample has stood for.
    pub(crate) fn add_unsampled(&self) {
        static TOLD: Once = Once::new();
        let unsampled = registry::with(|registry| registry.timers.rebalance());
        for Unsampled { slot, nanoseconds, lacked_timer } in unsampled.unwrap_or_default() {
            if lacked_timer {
                TOLD.call_once(|| notice(FEW_TIMERS));
            }
            let thread = self.identify(slot).unwrap_or_default();
            let capture = Capture::new(thread, self.context.walker.methods.clone());
            deliver(
                &*self.context.sink,
                capture,
                Weight { cpu: nanoseconds, wall: 0 },
                WalkEnd::NotSampled,
            );
        }
    }

    /// Reports the CPU time of the JVM's own threads.
    pub(crate) fn add_jvm_time(&self, time: &mut JvmTime) -> Option<()> {
        let sampled = || registry::with(|it| (it.timers.used(), it.timers.kernel_ids()));
        time.report(
            self.session.schedule.cpu?,
            sampled,
            &*self.context.sink,
            self.context.walker.methods.clone(),
        )
    }

    /// Lets handlers read the name of this thread, and of those of its class.
    pub(crate) fn learn_class(&self, slot: usize) -> Option<()> {
        let (Session { jvm, env, .. }, classes) = (self.session, self.context.classes.as_ref()?);
        let thread = registry::get(slot)?;
        let heap = JniHeap::of(jvm.heap, env, thread.java_thread(self.session)?.object);
        heap.reference(&heap.thread()?, "name");
        classes.add_read_by(env, &heap);
        Some(())
    }

    /// Once a thread has been renamed, it waits for its name to be read where its handler cannot do that.
    fn note_name(&self, slot: usize, name: &str) -> Option<()> {
        let earlier = registry::get(slot)?.name.lock().replace(name.to_owned());
        match earlier {
            None => self.learn_class(slot),
            Some(earlier) => {
                (earlier != name).then(|| SLOTS[slot].is_renamed.store(true, Ordering::Relaxed))
            }
        }
    }

    fn identify(&self, slot: usize) -> Option<Thread> {
        let thread = registry::get(slot)?;
        Some(Thread {
            id: thread.id,
            name: thread.java_thread(self.session)?.name(),
            ..Thread::default()
        })
    }

    fn read(&self, buffer: &SampleBuffer) {
        // The threads that are waiting come first.
        let waiting = buffer.samples.iter().enumerate();
        let waiting =
            waiting.filter_map(|(place, it)| Some(self.read_heap(buffer, place, it.wait?)));
        let (mut completed, mut last) = (waiting.collect::<Vec<_>>().into_iter(), None);
        if buffer.samples.iter().any(|sample| sample.has_stale_root) {
            // Listing the threads puts those references through the collector's load barrier.
            drop(self.session.jvm.jvmti.all_threads(self.session.env));
        }
        for sample in &buffer.samples {
            let stack = sample.wait.and_then(|_| completed.next()?);
            if sample.missed == Some(Miss::Frame) {
                let thread = registry::get(sample.slot);
                let thread = thread.as_ref().and_then(|it| it.java_thread(self.session));
                thread.map(|it| self.session.jvm.jvmti.process_frames(it.object));
                if (sample.weight.cpu, sample.weight.wall) == (0, 0) {
                    continue;
                }
            }
            if last.as_ref().is_none_or(|(slot, _)| *slot != sample.slot) {
                last = self.identify(sample.slot).map(|thread| (sample.slot, thread));
                last.as_ref().and_then(|(slot, thread)| self.note_name(*slot, &thread.name));
            }
            if let Some((_, thread)) = &last {
                let mut stack = stack.unwrap_or_else(|| Stack::of(buffer, sample));
                let name = stack.name.take().unwrap_or_else(|| thread.name.clone());
                if name != thread.name {
                    SLOTS[sample.slot].is_renamed.store(true, Ordering::Relaxed);
                }
                let thread = Thread { name, ..thread.clone() };
                self.report(&buffer.context, sample, stack, thread);
            }
        }
    }

    /// Reads the heap through JNI while the thread waits, and gives the handlers the classes that it has met.
    fn read_heap(&self, buffer: &SampleBuffer, place: usize, wait: u32) -> Option<Stack> {
        let sample = &buffer.samples[place];
        let (Session { jvm, env, .. }, context) = (self.session, &buffer.context);
        let (state, thread) = (&SLOTS[sample.slot], registry::get(sample.slot)?);
        let (mut stack, platform) =
            (Stack::of(buffer, sample), thread.java_thread(self.session)?.object);
        let (outer, plans) = (JniHeap::of(jvm.heap, env, platform), context.sink.plans());
        let mounted =
            sample.may_be_virtual().then(|| chunks::mounted_on(&outer, &outer.thread()?)).flatten();
        let heap =
            JniHeap::of(jvm.heap, env, mounted.as_ref().map_or(platform, |thread| thread.get()));
        let is_waiting = || state.wait_sequence.is_still(wait);
        if let Some(thread) = &mounted {
            stack.mounted = heap.integer(thread, "tid").zip(heap.text(thread, "name"));
            if stack.end == WalkEnd::ReturnBarrier {
                let Stack { frames, unresolved, end, .. } = &mut stack;
                let mut walk = FrameBuffer::new(frames, unresolved, plans.depth())
                    .started_at(0, 0)
                    .while_still(&is_waiting);
                *end = context.walker.unwinder().walk_chunks(
                    &heap,
                    &heap.thread()?,
                    &mut walk,
                    |_| (),
                );
            }
        }
        stack.name = stack.name.or_else(|| outer.text(&outer.thread()?, "name"));
        if plans.attachments().is_some() {
            self.resolve(context, sample, &mut stack);
        }
        let top =
            buffer.tops.iter().find(|(own, ..)| *own == place).map(|(_, start, registers)| {
                StillStack {
                    unwinder: context.walker.unwinder(),
                    start: Some((*start, state.address.load(Ordering::Acquire))),
                    registers: Some(registers),
                    is_still: &is_waiting,
                    process: &|| false,
                }
            });
        let frames = plans.attachments().map(|attachments| AttachedFrames {
            frames: &stack.frames,
            skipped: 0,
            attachments,
        });
        let reading = Reading { plans: &plans.needed(&stack.frames), rows: None, frames };
        stack.states = jvm.read_state(&heap, reading, top.as_ref(), context.classes.as_deref());
        stack.attached = frames.map_or(0, |it| it.attachments.count(it.frames));
        let is_in_time = state.end_wait(wait);
        jvm.heap.jni_reads.fetch_add((!stack.states.is_empty()).into(), Ordering::Relaxed);

        if let Some((classes, miss)) = context.classes.as_ref().zip(sample.missed) {
            classes.add_read_by(env, &outer);
            classes.add_read_by(env, &heap);
            classes.learn(env, miss);
        }
        (is_in_time && !sample.has_failed_since(stack.end)).then_some(stack)
    }

    /// Gives its frames their methods. It is cut at the first that has none.
    fn resolve(&self, context: &Context, sample: &RawSample, stack: &mut Stack) {
        let (unresolved, frames) = (std::mem::take(&mut stack.unresolved), &mut stack.frames);
        let resolved = match unresolved.first() {
            // A redefinition may have given its number to another method.
            Some(first) if sample.epoch != self.session.jvm.epoch() => first.frame as usize,
            _ => context.walker.resolve(self.session.env, frames, &unresolved, Some(sample.moment)),
        };
        let plans = context.sink.plans();
        stack.lacks_methods |= resolved < frames.len();
        let known = plans.attachments().map_or(0, |it| it.count(&frames[resolved..]));
        frames.truncate(resolved);
        plans.attach(&*context.walker.methods, frames);
        // Otherwise its lists are out of step with its frames.
        if plans.attachments().is_some_and(|it| it.count(frames) + known != stack.attached) {
            let has_frames = |state: &GuestState| {
                state.purpose != Purpose::Labels
                    && plans.all().iter().any(|it| it.guest == state.guest && it.reads.has_frames())
            };
            stack.states.retain(|state| !has_frames(state));
        }
    }

    fn report(&self, context: &Context, sample: &RawSample, mut stack: Stack, platform: Thread) {
        self.resolve(context, sample, &mut stack);
        let Stack { mut frames, end, states, mounted, lacks_methods, .. } = stack;
        let RawSample { slot, time, moment, weight, .. } = *sample;
        // The frames of some virtual thread, which was not identified in time.
        let is_unowned = SLOTS[slot].is_carrier.load(Ordering::Relaxed)
            && mounted.is_none()
            && matches!(end, WalkEnd::Continuation | WalkEnd::ReturnBarrier);
        let is_whole = !(lacks_methods || is_unowned)
            && end == if mounted.is_some() { WalkEnd::Continuation } else { WalkEnd::Bottom };
        let cause = if lacks_methods && !is_unowned { WalkEnd::NoMethodId } else { end };
        if is_unowned {
            frames.clear();
        }

        let mut thread = Thread { state: Some(ThreadState::Runnable), ..platform };
        if let Some((id, name)) = mounted {
            thread =
                Thread { id, name, is_virtual: true, carrier: Some(thread.name.into()), ..thread };
        }
        let frames = Capture::of_frames(context.walker.methods.clone(), frames, is_whole);
        deliver(&*context.sink, Capture { time, moment, thread, states, ..frames }, weight, cause);
        if weight.cpu > 0 && SLOTS[slot].wants_perf_event.swap(false, Ordering::Relaxed) {
            let has_none = registry::open_perf_event(slot).is_none();
            SLOTS[slot].has_only_a_timer.store(has_none, Ordering::Release);
        }
    }
}

/// Takes the buffers from the handlers, and reads them.
impl Drop for Collector<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.add_unsampled();
        }
        for shared in &BUFFERS {
            if let Some(buffer) = exchange(shared, None).filter(|_| !std::thread::panicking()) {
                self.read(&buffer);
            }
        }
    }
}

/// Waits until no handler has the buffer.
fn exchange(
    shared: &AtomicRefCell<Option<SampleBuffer>>,
    new: Option<SampleBuffer>,
) -> Option<SampleBuffer> {
    loop {
        match shared.try_borrow_mut() {
            Ok(mut buffer) => return std::mem::replace(&mut buffer, new),
            Err(_) => std::thread::sleep(Duration::from_micros(100)),
        }
    }
}

impl Stack {
    fn of(buffer: &SampleBuffer, sample: &RawSample) -> Self {
        let bytes = |range: &Range<usize>| &buffer.bytes.0[range.clone()];
        let plans = buffer.context.sink.plans().all();
        let state =
            |(plan, range): &(usize, _)| plans[*plan].state(Snapshot(bytes(range).to_vec()));
        let text = |range: &Range<usize>| String::from_utf8_lossy(bytes(range)).into_owned();
        Self {
            frames: buffer.frames[sample.frames.clone()].to_vec(),
            unresolved: buffer.unresolved[sample.unresolved.clone()].to_vec(),
            end: sample.end,
            lacks_methods: false,
            attached: sample.attached,
            states: buffer.states[sample.states.clone()].iter().map(state).collect(),
            mounted: sample.mounted.as_ref().map(|(id, name)| (*id, text(name))),
            name: sample.name.as_ref().map(text),
        }
    }
}
