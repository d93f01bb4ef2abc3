//! One try at reading one thread, which may be moving.

use crate::locks::Subject;
use crate::system::cpu_time;
use crate::{Others, Reading, delegate, last_seen};
use foldhash::fast::FixedState;
use stackglot_jvm::{
    AsyncWalker, Env, Global, JavaThread, JniHeap, JvmtiStack, MethodCache, Object,
};
use stackglot_model::{Capture, HostFrame, Methods, Thread, WalkEnd};
use stackglot_plan::Heap;
use stackglot_unwind::{FrameBuffer, MAX_FRAMES, StackTop, chunks};
use std::cell::LazyCell;
use std::hash::{BuildHasher, Hash, Hasher};

/// What one try has found.
pub enum Look {
    /// It is not alive.
    Ended,
    /// It could not be read, since it is running.
    Moving,
    /// It is right if the stamp still holds, or if there is none.
    Seen(Box<Capture>, Option<Stamp>),
}

/// Changes if the thread runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stamp {
    /// Of the platform thread that it is, or is mounted on. The CPU clock alone can miss a short run, which
    /// a virtual machine's kernel books as steal time, so the top of the stack is compared too.
    #[allow(missing_docs, reason = "for now")]
    Clock { address: usize, kernel_id: i32, time: u64, top_hash: u64 },
    /// A hash of the frames that it has left on the heap. It comes back if the thread parks there again.
    Chunks(u64),
    /// The place of its hold, or its carrier's, among the reader's.
    Held(usize),
}

/// A stack to walk.
struct Target<'t> {
    /// `None` for a virtual thread that has all its frames on the heap.
    stopped: Option<&'t StackTop>,
    stamp: Option<Stamp>,
    is_still: &'t dyn Fn() -> bool,
    /// The most frames.
    limit: usize,
}

impl Look {
    pub(crate) fn is_moving(&self) -> bool {
        matches!(self, Self::Moving)
    }

    pub(crate) fn is_unmounted(&self) -> bool {
        matches!(self, Self::Seen(_, Some(Stamp::Chunks(_))))
    }

    pub(crate) fn subject<'s, 't>(&'s mut self, thread: JavaThread<'t>) -> Option<Subject<'s, 't>> {
        let Self::Seen(sample, stamp) = self else { return None };
        Some(Subject { thread, sample, stamp: *stamp })
    }
}

impl Stamp {
    /// Only a clock can tell.
    pub fn has_not_run(&self, sight: &AsyncWalker) -> bool {
        let Self::Clock { address, kernel_id, time, top_hash } = *self else { return false };
        cpu_time(kernel_id) == Some(time) && sight.unwinder().top_hash(address) == Some(top_hash)
    }
}

impl Others<'_> {
    /// Reads a thread without stopping it.
    pub fn look(&self, thread: JavaThread<'_>, reading: &Reading<'_>) -> Look {
        let traced = || {
            self.trace(thread, reading)
                .map_or(Look::Ended, |sample| Look::Seen(Box::new(sample), None))
        };
        // A carrier's own frames lie below a continuation, and stay put while it is there.
        if thread.is_carrying() {
            return traced();
        }
        let is_own = self.own == Some(thread.id());
        let stamp = self.sight.as_ref().and_then(|sight| self.stamp(sight, thread));
        let Some(mut sample) = self.empty_sample(thread) else { return Look::Ended };
        let seen = stamp.and_then(|stamp| self.fill(&mut sample, thread, (stamp, is_own), reading));
        match seen {
            Some(()) => Look::Seen(Box::new(sample), stamp.filter(|_| !is_own)),
            None if is_own => traced(),
            None => Look::Moving,
        }
    }

    fn fill(
        &self,
        sample: &mut Capture,
        thread: JavaThread<'_>,
        (stamp, is_own): (Stamp, bool),
        reading: &Reading<'_>,
    ) -> Option<()> {
        let sight = self.sight.as_ref()?;
        let limit = reading.plans.depth();
        let heap = LazyCell::new(|| JniHeap::of(self.jvm.heap, self.env, thread.object));
        let can_recall = matches!(stamp, Stamp::Clock { .. })
            && !is_own
            && !sample.thread.is_virtual
            && reading.is_secret.is_none();
        let is_recalled = can_recall && last_seen::recall(sample, stamp, limit).is_some();
        let stopped = match stamp {
            Stamp::Clock { address, .. } if !is_recalled => {
                match sight.unwinder().stack_top(address) {
                    Ok(stopped) => Some(stopped),
                    Err(WalkEnd::Bottom) if !sample.thread.is_virtual => {
                        sample.is_whole = true;
                        return Some(());
                    }
                    _ => return None,
                }
            }
            Stamp::Held(place) => Some(self.held_at(place)?),
            _ => None,
        };
        let is_still = &|| is_own || self.holds(thread, &stamp);
        let target = Target { stopped: stopped.as_ref(), stamp: Some(stamp), is_still, limit };
        let fallback =
            if is_recalled { None } else { self.walk(sight, sample, &heap, target).err() };
        let is_native = fallback.is_none();
        (is_native || is_still()).then_some(())?;
        self.jvm.walker()?.count(self.env, fallback);
        if !is_native {
            let stack = self.ask_jvmti(&[thread], limit)?.pop()??;
            (sample.frames, sample.is_whole) = (stack.frames, stack.end == WalkEnd::Bottom);
        } else if can_recall && !is_recalled {
            last_seen::note(sample, stamp);
        }
        let skipped = if is_own { self.skip_api(sample) } else { 0 };
        if (0..reading.plans.all().len()).any(|plan| reading.plans.is_needed(plan, &sample.frames))
        {
            sample.states = reading.plans.read(&*heap, &sample.frames);
        }
        if is_native && let Some(is_secret) = reading.is_secret {
            sample.slots = Some(
                self.locals
                    .as_ref()?
                    .slots(
                        (stopped.as_ref(), &heap),
                        (&sample.frames, skipped),
                        reading.plans,
                        is_secret,
                    )?
                    .into(),
            );
        }
        Some(())
    }

    fn walk<'h>(
        &self,
        sight: &AsyncWalker,
        sample: &mut Capture,
        heap: &impl std::ops::Deref<Target = JniHeap<'h>>,
        Target { stopped, stamp, is_still, limit }: Target<'_>,
    ) -> Result<(), WalkEnd> {
        let (mut frames, mut strangers) = (Vec::with_capacity(64), Vec::new());
        let trail = &mut FrameBuffer::new(&mut frames, &mut strangers, limit).while_still(is_still);
        let mut ending = stopped
            .map_or(WalkEnd::ReturnBarrier, |stopped| sight.unwinder().walk_async(stopped, trail));
        // Its carrier is about to thaw its frames, or has just frozen them.
        (ending != WalkEnd::Continuation || !trail.frames().is_empty())
            .then_some(())
            .ok_or(ending)?;
        if ending == WalkEnd::ReturnBarrier && sample.thread.is_virtual {
            let mut hasher = FixedState::default().build_hasher();
            ending = sight.unwinder().walk_chunks(
                &**heap,
                &heap.thread().ok_or(ending)?,
                trail,
                |words| words.hash(&mut hasher),
            );
            // It may run and park again, leaving the same words, between the stamp and its check.
            (stopped.is_some() || stamp == Some(Stamp::Chunks(hasher.finish())))
                .then_some(())
                .ok_or(WalkEnd::Running)?;
        }
        sample.is_whole = ending
            == if sample.thread.is_virtual { WalkEnd::Continuation } else { WalkEnd::Bottom };
        (sample.is_whole || (ending.is_cut() && !trail.has_room())).then_some(()).ok_or(ending)?;
        // Naming a method is slow, and what was read of a thread that has moved can be anything.
        (strangers.is_empty() || is_still()).then_some(()).ok_or(WalkEnd::Running)?;
        let named = sight.resolve(self.env, &mut frames, &strangers, None);
        (named == frames.len()).then(|| sample.frames = frames).ok_or(WalkEnd::NoMethodId)
    }

    /// Its frames alone, as the JVM gives them at some instant; `None` if it is not alive.
    pub fn trace(&self, thread: JavaThread<'_>, reading: &Reading<'_>) -> Option<Capture> {
        match self.ask_jvmti(&[thread], reading.plans.depth()) {
            Some(mut stacks) => self.sample_of(thread, stacks.pop()??),
            None => {
                self.has_gaps.set(true);
                self.empty_sample(thread)
            }
        }
    }

    pub(crate) fn sample_of(&self, thread: JavaThread<'_>, stack: JvmtiStack) -> Option<Capture> {
        let mut sample = self.empty_sample(thread)?;
        let walker = self.jvm.walker()?;
        let cause = match self.sight {
            None => walker.why_not_native(),
            Some(_) if thread.is_carrying() => WalkEnd::Continuation,
            Some(_) => WalkEnd::Running,
        };
        walker.count(self.env, Some(cause));
        (sample.frames, sample.is_whole) = (stack.frames, stack.end == WalkEnd::Bottom);
        if self.own == Some(sample.thread.id) {
            self.skip_api(&mut sample);
        }
        Some(sample)
    }

    /// Whether JVMTI, if asked about these, could wait for a transition that needs the current thread.
    fn may_deadlock(&self, threads: &[JavaThread<'_>]) -> bool {
        let waits = || match threads {
            [only] => only.is_virtual() && (self.own != Some(only.id()) || self.is_in_transition),
            _ => true,
        };
        self.own.is_some()
            && self.jvm.runs_code_in_transitions()
            && self.jvm.has_virtual_threads()
            && waits()
    }

    /// Their stacks at one instant, with `None` for one that is not alive.
    pub(crate) fn ask_jvmti(
        &self,
        threads: &[JavaThread<'_>],
        limit: usize,
    ) -> Option<Vec<Option<JvmtiStack>>> {
        let (walker, limit) = (self.jvm.walker()?, limit.min(MAX_FRAMES));
        let ask = move |env: Env<'_>, names: &MethodCache, threads: &[Object<'_>]| {
            walker.ask_jvmti(env, names, threads, limit)
        };
        let objects = threads.iter().map(|thread| thread.object);
        if !self.may_deadlock(threads) {
            return ask(self.env, &self.names, &objects.collect::<Vec<_>>());
        }
        (!self.is_in_transition).then_some(())?;
        let globals: Vec<_> =
            objects.map(|object| Global::new(self.env, object)).collect::<Option<_>>()?;
        let names = self.names.clone();
        delegate::call(self.jvm, move |env| {
            ask(env, &names, &globals.iter().map(Global::get).collect::<Vec<_>>())
        })?
    }

    /// The frames of a thread that waits inside the JVM, for the process to abort.
    pub fn read_aborting(&self, address: usize, reading: &Reading<'_>) -> Option<Capture> {
        let (sight, all) = (self.sight.as_ref()?, self.jvm.jvmti.all_threads(self.env).ok()?);
        let thread = all
            .iter()
            .filter_map(|thread| self.thread(thread.get()))
            .find(|thread| thread.address() == Some(address))?;
        let mounted = self.mounted_on(thread);
        let thread =
            mounted.as_ref().and_then(|mounted| self.thread(mounted.get())).unwrap_or(thread);
        let heap = &JniHeap::of(self.jvm.heap, self.env, thread.object);
        let mut sample =
            Capture::new(Thread { name: thread.name(), ..thread.identity() }, self.names.clone());
        if let Ok(stopped) = sight.unwinder().stack_top(address) {
            let (stopped, limit) = (Some(&stopped), reading.plans.depth());
            let target = Target { stopped, stamp: None, is_still: &|| true, limit };
            let is_walked = self.walk(sight, &mut sample, &heap, target).is_ok();
            sample.is_whole &= is_walked;
            sample.states = reading.plans.read(heap, &sample.frames);
        }
        Some(sample)
    }

    fn empty_sample(&self, thread: JavaThread<'_>) -> Option<Capture> {
        let state = match self.may_deadlock(&[thread]) {
            // The API shows none.
            true => None,
            false => Some(self.jvm.jvmti.thread_state(thread.object)?.get()),
        };
        Some(Capture::new(
            Thread { name: thread.name(), state, ..thread.identity() },
            self.names.clone(),
        ))
    }

    /// Takes out the Java API's own frames, and says how many those were.
    fn skip_api(&self, sample: &mut Capture) -> usize {
        let is_api = |frame: &&HostFrame| {
            self.names
                .get(frame.method())
                .is_some_and(|method| method.class.starts_with("stackglot."))
        };
        let count = sample.frames.iter().take_while(is_api).count();
        sample.frames.drain(..count).count()
    }

    pub(crate) fn holds(&self, thread: JavaThread<'_>, stamp: &Stamp) -> bool {
        match stamp {
            Stamp::Clock { .. } => self.sight.as_ref().is_some_and(|it| stamp.has_not_run(it)),
            Stamp::Held(place) => self.held_at(*place).is_some(),
            Stamp::Chunks(_) => self.stamp_of_chunks(thread) == Some(*stamp),
        }
    }

    fn stamp(&self, sight: &AsyncWalker, thread: JavaThread<'_>) -> Option<Stamp> {
        let of_platform = |thread: JavaThread<'_>| {
            self.stamp_of_hold(thread.address()?).or_else(|| stamp_of_clock(sight, thread))
        };
        if !thread.is_virtual() {
            return of_platform(thread);
        }
        let of_carrier = thread.on_carrier(|carrier| {
            let stamp = of_platform(carrier)?;
            self.env.same(self.mounted_on(carrier)?.get(), thread.object).then_some(stamp)
        });
        of_carrier.unwrap_or_else(|| self.stamp_of_chunks(thread))
    }

    fn stamp_of_chunks(&self, thread: JavaThread<'_>) -> Option<Stamp> {
        let (heap, mut hasher) = (
            JniHeap::of(self.jvm.heap, self.env, thread.object),
            FixedState::default().build_hasher(),
        );
        let thread = heap.thread()?;
        let continuation = heap.reference(&thread, "cont")?;
        let is_unmounted = || (heap.integer(&continuation, "mounted") == Some(0)).then_some(());
        is_unmounted()?;
        chunks::each(&heap, &thread, |words| {
            words.copy.hash(&mut hasher);
            Ok(())
        })
        .ok()?;
        is_unmounted().map(|()| Stamp::Chunks(hasher.finish()))
    }
}

fn stamp_of_clock(sight: &AsyncWalker, thread: JavaThread<'_>) -> Option<Stamp> {
    let address = thread.address()?;
    let kernel_id = sight.thread(address).kernel_id().filter(|id| *id > 0)?;
    let (time, top_hash) = (cpu_time(kernel_id)?, sight.unwinder().top_hash(address)?);
    // Once the thread has ended, its memory may be another's.
    (thread.address() == Some(address)).then_some(Stamp::Clock {
        address,
        kernel_id,
        time,
        top_hash,
    })
}
