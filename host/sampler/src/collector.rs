//! Turns the signal handlers' raw samples into captures, on the sampler's thread.

use crate::buffer::{BUFFERS, Context, RawSample, SampleBuffer};
use crate::jvm_time::JvmTime;
use crate::registry;
use crate::session::{Session, Weight, deliver};
use crate::slot::SLOTS;
use crate::timers::Unsampled;
use atomic_refcell::AtomicRefCell;
use stackglot_jvm::JniHeap;
use stackglot_model::{
    Capture, GuestState, HostFrame, Snapshot, Thread, ThreadState, WalkEnd, notice,
};
use stackglot_plan::Heap;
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
    states: Vec<GuestState>,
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
        let waiting =
            buffer.samples.iter().filter_map(|it| Some(self.read_heap(buffer, it, it.wait?)));
        let (mut completed, mut last) = (waiting.collect::<Vec<_>>().into_iter(), None);
        if buffer.samples.iter().any(|sample| sample.has_stale_root) {
            // Listing the threads puts those references through the collector's load barrier.
            drop(self.session.jvm.jvmti.all_threads(self.session.env));
        }
        for sample in &buffer.samples {
            let stack = sample.wait.and_then(|_| completed.next()?);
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
    fn read_heap(&self, buffer: &SampleBuffer, sample: &RawSample, wait: u32) -> Option<Stack> {
        let (Session { jvm, env, .. }, context) = (self.session, &buffer.context);
        let (state, thread) = (&SLOTS[sample.slot], registry::get(sample.slot)?);
        let (mut stack, platform) =
            (Stack::of(buffer, sample), thread.java_thread(self.session)?.object);
        let (outer, plans) = (JniHeap::of(jvm.heap, env, platform), context.sink.plans());
        let mounted =
            sample.may_be_virtual().then(|| chunks::mounted_on(&outer, &outer.thread()?)).flatten();
        let heap =
            JniHeap::of(jvm.heap, env, mounted.as_ref().map_or(platform, |thread| thread.get()));
        if let Some(thread) = &mounted {
            stack.mounted = heap.integer(thread, "tid").zip(heap.text(thread, "name"));
            if stack.end == WalkEnd::ReturnBarrier {
                let is_waiting = || state.wait_sequence.get() == wait;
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
        stack.states = plans.read(&heap, &stack.frames);
        let is_in_time = state.end_wait(wait);
        jvm.heap.jni_reads.fetch_add((!stack.states.is_empty()).into(), Ordering::Relaxed);

        if let Some((classes, klass)) = context.classes.as_ref().zip(sample.unknown_class) {
            classes.add_read_by(env, &outer);
            classes.add_read_by(env, &heap);
            if klass != 0 {
                classes.add_at(env, klass);
            }
        }
        (is_in_time && !stack.end.is_failure()).then_some(stack)
    }

    fn report(&self, context: &Context, sample: &RawSample, stack: Stack, platform: Thread) {
        let Stack { mut frames, unresolved, end, states, mounted, .. } = stack;
        let RawSample { slot, time, moment, weight, .. } = *sample;
        // The frames of some virtual thread, which was not identified in time.
        let is_unowned = SLOTS[slot].is_carrier.load(Ordering::Relaxed)
            && mounted.is_none()
            && matches!(end, WalkEnd::Continuation | WalkEnd::ReturnBarrier);
        let resolved = match unresolved.first() {
            _ if is_unowned => 0,
            // A redefinition may have given its number to another method.
            Some(first) if sample.epoch != self.session.jvm.epoch() => first.frame as usize,
            _ => context.walker.resolve(self.session.env, &mut frames, &unresolved, Some(moment)),
        };
        let is_whole = resolved == frames.len()
            && end == if mounted.is_some() { WalkEnd::Continuation } else { WalkEnd::Bottom };
        let cause = if resolved < frames.len() && !is_unowned { WalkEnd::NoMethodId } else { end };
        frames.truncate(resolved);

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
            states: buffer.states[sample.states.clone()].iter().map(state).collect(),
            mounted: sample.mounted.as_ref().map(|(id, name)| (*id, text(name))),
            name: sample.name.as_ref().map(text),
        }
    }
}
