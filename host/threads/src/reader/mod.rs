//! Reads one thread's stack, without stopping the thread.

mod delegate;
mod fingerprint;
mod jvmti;
mod last_seen;
mod state;

pub use fingerprint::{Clock, Fingerprint};

use crate::hold::Holds;
use crate::shortfalls::Shortfalls;
use foldhash::fast::FixedState;
use stackglot_jvm::events;
use stackglot_jvm::{
    AsyncWalker, Env, HeapObject, JavaThread, JniHeap, Jvm, MethodCache, NativeSlots,
};
use stackglot_model::locals::places_with_slots;
use stackglot_model::{Capture, HostFrame, Methods, Thread, WalkEnd};
use stackglot_plan::{Heap, Plans};
use stackglot_unwind::{FrameBuffer, StackTop, chunks};
use state::Stop;
use std::cell::{LazyCell, RefCell};
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

/// How long the first readers wait for the native walker.
const SELF_CHECK_TIMEOUT: Duration = Duration::from_secs(3);

/// What to read of each thread.
#[derive(Clone, Copy)]
pub struct ReadOptions<'r> {
    /// For interpreters' state.
    pub plans: &'r dyn Plans,
    /// With locals: whether a field's name marks it as secret.
    pub is_secret: Option<&'r dyn Fn(&str) -> bool>,
}

impl<'r> ReadOptions<'r> {
    /// Frames and guest state.
    pub fn without_locals(plans: &'r dyn Plans) -> Self {
        Self { plans, is_secret: None }
    }
}

/// The result of one attempt to read a thread.
pub enum Attempt {
    /// It is not alive.
    Ended,
    /// It could not be read, since it is running.
    Running,
    /// The capture is right if the fingerprint is unchanged afterwards, or if there is none.
    Read(Box<Capture>, Option<Fingerprint>),
}

/// Reads other threads, for the current one.
pub struct StackReader<'a> {
    pub(crate) jvm: &'static Jvm,
    pub(crate) env: Env<'a>,
    /// Without it, all frames come from JVMTI.
    pub(crate) walker: Option<AsyncWalker>,
    /// The table that its captures use.
    pub methods: Arc<MethodCache>,
    locals: Option<NativeSlots<'a>>,
    /// The current thread's id, where it may be among those that are read.
    pub(crate) own_id: Option<i64>,
    /// Whether the current thread is halfway through mounting or unmounting a virtual thread.
    pub(crate) is_in_transition: bool,
    pub(crate) holds: RefCell<Holds>,
    pub(crate) shortfalls: Shortfalls,
}

/// A stack to walk.
struct Target<'t> {
    /// `None` for a virtual thread that has all its frames on the heap.
    top: Option<StackTop>,
    fingerprint: Option<Fingerprint>,
    is_unchanged: &'t dyn Fn() -> bool,
    /// The most frames.
    limit: usize,
}

impl<'a> StackReader<'a> {
    /// It needs [`install_hooks`](stackglot_jvm::events::install_hooks) first, and waits for the native walker's self-check.
    pub fn new(jvm: &'static Jvm, env: Env<'a>) -> Option<Self> {
        jvm.walker()
            .filter(|_| events::has_seen_all_classes())?
            .await_self_check(SELF_CHECK_TIMEOUT);
        Self::with(
            jvm,
            env,
            jvm.walker()?.async_walker(env).inspect(|_| jvm.class_index.follow(env)),
        )
    }

    /// One that uses this walker, or else JVMTI alone.
    pub fn with(jvm: &'static Jvm, env: Env<'a>, walker: Option<AsyncWalker>) -> Option<Self> {
        let methods = match &walker {
            Some(walker) => walker.methods.clone(),
            None => jvm.walker()?.methods().clone(),
        };
        let locals = walker.clone().map(|walker| NativeSlots::new(env, walker));
        let (own_id, is_in_transition, holds, shortfalls) = Default::default();
        Some(Self {
            jvm,
            env,
            walker,
            methods,
            locals,
            own_id,
            is_in_transition,
            holds,
            shortfalls,
        })
    }

    /// Calls `visit` with the virtual thread that a platform thread is running, or else with that itself.
    pub fn with_mounted<T>(
        &self,
        platform: JavaThread<'_>,
        visit: impl FnOnce(JavaThread<'_>) -> T,
    ) -> T {
        let mounted = self.mounted_on(platform);
        let mounted = mounted.as_ref().and_then(|thread| self.jvm.thread(self.env, thread.get()));
        visit(mounted.unwrap_or(platform))
    }

    fn mounted_on(&self, carrier: JavaThread<'_>) -> Option<HeapObject<'a>> {
        let heap = carrier.is_carrying().then(|| JniHeap::new(self.jvm.heap, self.env))?;
        chunks::mounted_on(&heap, &heap.object(carrier.object)?)
    }

    /// One attempt.
    pub fn read(&self, thread: JavaThread<'_>, options: &ReadOptions<'_>) -> Attempt {
        // A carrier's own frames lie below a continuation, and stay put while it is there.
        if !thread.is_carrying() {
            let (is_own, fingerprint) =
                (self.own_id == Some(thread.id()), self.fingerprint(thread));
            let Some(mut capture) = self.empty_capture(thread) else { return Attempt::Ended };
            if fingerprint.and_then(|it| self.fill(&mut capture, thread, it, options)).is_some() {
                return Attempt::Read(Box::new(capture), fingerprint.filter(|_| !is_own));
            } else if !is_own {
                return Attempt::Running;
            }
        }
        let capture = self.read_with_jvmti(thread, options);
        capture.map_or(Attempt::Ended, |capture| Attempt::Read(Box::new(capture), None))
    }

    /// One attempt at a virtual thread, which counts only if that is not mounted from start to end.
    pub fn read_unmounted(
        &self,
        thread: JavaThread<'_>,
        options: &ReadOptions<'_>,
    ) -> Option<Capture> {
        (thread.is_virtual() && thread.on_carrier(|_| ()).is_none()).then_some(())?;
        match self.read(thread, options) {
            Attempt::Read(capture, Some(it @ Fingerprint::Chunks(_)))
                if self.is_unchanged(thread, it) =>
            {
                Some(*capture)
            }
            _ => None,
        }
    }

    /// `None` if the thread has run.
    fn fill(
        &self,
        capture: &mut Capture,
        thread: JavaThread<'_>,
        fingerprint: Fingerprint,
        &ReadOptions { plans, is_secret }: &ReadOptions<'_>,
    ) -> Option<()> {
        let (walker, limit) = (self.walker.as_ref()?, plans.depth());
        let (is_own, is_virtual) =
            (self.own_id == Some(capture.thread.id), capture.thread.is_virtual);
        let heap = LazyCell::new(|| JniHeap::of(self.jvm.heap, self.env, thread.object));
        let cacheable = match fingerprint {
            Fingerprint::Clock(clock) if !(is_own || is_virtual || is_secret.is_some()) => {
                Some(clock)
            }
            _ => None,
        };
        let is_cached = cacheable.is_some_and(|clock| last_seen::restore(capture, clock, limit));
        let top = match fingerprint {
            Fingerprint::Clock(clock) if !is_cached => {
                let top = walker.unwinder().stack_top(clock.address);
                if matches!(top, Err(WalkEnd::Bottom)) && !is_virtual {
                    capture.is_whole = true;
                    return Some(());
                }
                Some(top.ok()?)
            }
            Fingerprint::Held(place) => Some(self.holds.borrow().stack_top(place)?),
            _ => None,
        };
        let is_unchanged = &|| is_own || self.is_unchanged(thread, fingerprint);
        let target = Target { top, fingerprint: Some(fingerprint), is_unchanged, limit };
        let failure =
            if is_cached { None } else { self.walk(walker, capture, &heap, target).err() };
        (failure.is_none() || is_unchanged()).then_some(())?;
        self.jvm.walker()?.count(self.env, failure);
        if failure.is_some() {
            let stack = self.ask_jvmti(&[thread], limit)?.pop()??;
            (capture.frames, capture.is_whole) = (stack.frames, stack.end == WalkEnd::Bottom);
        } else if let Some(clock) = cacheable.filter(|_| !is_cached) {
            last_seen::save(capture, clock);
        }
        let stop = failure.is_none().then_some(Stop {
            thread,
            fingerprint: Some(fingerprint),
            is_unchanged,
        });
        capture.states = self.read_state(capture, &heap, plans, stop);
        let skipped = self.skip_api_frames(capture);
        if let (None, Some(is_secret)) = (failure, is_secret) {
            let places = places_with_slots(
                &capture.frames,
                &*self.methods,
                |it| plans.has_variables(it),
                |_| false,
            );
            let in_stack: Vec<_> = places.iter().map(|place| place + skipped).collect();
            let slots = self.locals.as_ref()?.slots(top.as_ref(), &heap, &in_stack, is_secret)?;
            capture.slots = Some(places.into_iter().zip(slots).collect());
        }
        Some(())
    }

    fn walk<'h>(
        &self,
        walker: &AsyncWalker,
        capture: &mut Capture,
        heap: &impl Deref<Target = JniHeap<'h>>,
        Target { top, fingerprint, is_unchanged, limit }: Target<'_>,
    ) -> Result<(), WalkEnd> {
        let (mut frames, mut unresolved) = (Vec::with_capacity(64), Vec::new());
        let buffer =
            &mut FrameBuffer::new(&mut frames, &mut unresolved, limit).while_still(is_unchanged);
        let mut end =
            top.map_or(WalkEnd::ReturnBarrier, |top| walker.unwinder().walk_async(&top, buffer));
        // Its carrier is about to thaw its frames, or has just frozen them.
        if end == WalkEnd::Continuation && buffer.frames().is_empty() {
            return Err(end);
        }
        let is_virtual = capture.thread.is_virtual;
        if end == WalkEnd::ReturnBarrier && is_virtual {
            let (thread, mut hasher) =
                (heap.thread().ok_or(end)?, FixedState::default().build_hasher());
            end = walker
                .unwinder()
                .walk_chunks(&**heap, &thread, buffer, |words| words.hash(&mut hasher));
            // It may run and park again, leaving the same words, between the fingerprint and its check.
            if top.is_none() && fingerprint != Some(Fingerprint::Chunks(hasher.finish())) {
                return Err(WalkEnd::Running);
            }
        }
        let is_whole = end == if is_virtual { WalkEnd::Continuation } else { WalkEnd::Bottom };
        if !is_whole && (!end.is_cut() || buffer.has_room()) {
            return Err(end);
        }
        // Resolving a method is slow, and what was read of a thread that has run can be anything.
        if !unresolved.is_empty() && !is_unchanged() {
            return Err(WalkEnd::Running);
        }
        if walker.resolve(self.env, &mut frames, &unresolved, None) < frames.len() {
            return Err(WalkEnd::NoMethodId);
        }
        (capture.frames, capture.is_whole) = (frames, is_whole);
        Ok(())
    }

    /// Reads the thread with this `JavaThread`, which waits inside the JVM for the process to abort.
    pub fn read_aborting(&self, address: usize, plans: &dyn Plans) -> Option<Capture> {
        let (walker, all) = (self.walker.as_ref()?, self.jvm.jvmti.all_threads(self.env).ok()?);
        let mut all = all.iter().filter_map(|thread| self.jvm.thread(self.env, thread.get()));
        self.with_mounted(all.find(|thread| thread.address() == Some(address))?, |thread| {
            let heap = &JniHeap::of(self.jvm.heap, self.env, thread.object);
            let identity = Thread { name: thread.name(), ..thread.identity() };
            let mut capture = Capture::new(identity, self.methods.clone());
            if let top @ Some(_) = walker.unwinder().stack_top(address).ok() {
                let (is_unchanged, limit) = (&|| true, plans.depth());
                let target = Target { top, fingerprint: None, is_unchanged, limit };
                self.walk(walker, &mut capture, &heap, target).ok();
                capture.states = self.read_state(
                    &capture,
                    &heap,
                    plans,
                    Some(Stop { thread, fingerprint: None, is_unchanged }),
                );
            }
            Some(capture)
        })
    }

    /// `None` if the thread is not alive.
    fn empty_capture(&self, thread: JavaThread<'_>) -> Option<Capture> {
        let mut identity = thread.identity();
        // The API shows no name or state, and JVMTI visits every thread to give one.
        if !(self.own_id.is_some() && thread.address().is_some() || self.may_deadlock(&[thread])) {
            identity.state = Some(self.jvm.jvmti.thread_state(thread.object)?.get());
            identity.name = thread.name();
        }
        Some(Capture::new(identity, self.methods.clone()))
    }

    /// Takes the Java API's frames off the current thread's own stack, and says how many those were.
    fn skip_api_frames(&self, capture: &mut Capture) -> usize {
        let count = self.api_frames(capture);
        capture.frames.drain(..count).count()
    }

    fn api_frames(&self, capture: &Capture) -> usize {
        let is_api = |frame: &&HostFrame| {
            self.own_id == Some(capture.thread.id)
                && self
                    .methods
                    .get(frame.method())
                    .is_some_and(|it| it.class.starts_with("stackglot."))
        };
        capture.frames.iter().take_while(is_api).count()
    }
}
