//! The native stack walker, with JVMTI behind it for any stack that it cannot finish.

pub(crate) mod cache;
pub(crate) mod code;
mod collector;
mod fallback;
mod frames;
mod layout;
mod names;
pub mod outside;
mod self_check;

use crate::chunks;
use crate::jni::{Env, Local};
use crate::jvm::Jdk;
use crate::jvmti::LiveMethod;
use crate::memory::{Memory, Resident, SafeFetch};
use crate::methods::Version;
use crate::traces::HostTraces;
use crate::{JniHeap, Jvm, thread_stack};
use arc_swap::{ArcSwap, Guard};
use code::Origin;
use collector::Collector;
pub use fallback::JvmtiStack;
use frames::Position;
use layout::Layout;
use names::Lookup;
pub use names::MethodCache;
use outside::Outside;
use self_check::SelfCheck;
use stackglot_model::{HostFrame, Method, MethodId, Methods, Stack, WalkEnd, WalkEndCounts};
use stackglot_plan::Heap;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

/// Walks the current thread's stack. Any number of threads may use it at once.
pub struct Walker {
    jvm: &'static Jvm,
    native: Option<Native>,
    self_check: SelfCheck,
    /// From a `JavaThread` to its `JNIEnv`, also where the rest of the layout is unknown.
    thread_env: Option<usize>,
    outside: OnceLock<Option<Outside>>,
    names: ArcSwap<MethodCache>,
    counts: [CountShard; COUNT_SHARDS],
    fallbacks: WalkEndCounts,
}

/// What the native walker needs of this JVM.
struct Native {
    layout: Layout,
    memory: SafeFetch,
}

const CONTINUATION: &str = "jdk.internal.vm.Continuation";
const COUNT_SHARDS: usize = 16;

/// Threads count in different cache lines, so that they do not slow each other.
#[derive(Default)]
#[repr(align(128))]
struct CountShard {
    started: AtomicU64,
}

/// How many walks took each path.
#[derive(Clone, Debug, Default)]
pub struct WalkCounts {
    /// Walks that the native walker did alone.
    pub native: u64,
    /// Walks that JVMTI did, by cause.
    pub fallbacks: BTreeMap<&'static str, u64>,
}

/// What the native walker has met, so that a test can show what it covered.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameKinds {
    /// Frames of the interpreter.
    pub interpreted: u64,
    /// Frames that C1 compiled.
    pub c1: u64,
    /// Frames that C2 compiled.
    pub c2: u64,
    /// Methods inlined into those.
    pub inlined: u64,
    /// Compiled wrappers of native methods.
    pub native: u64,
    /// Compiled frames that await deoptimisation.
    pub deoptimised: u64,
    /// Stubs of the JVM's runtime.
    pub stubs: u64,
    /// Cached return addresses whose code had been replaced.
    pub stale_entries: u64,
}

impl FrameKinds {
    fn count(&mut self, origin: Origin, methods: usize) {
        self.inlined += methods.saturating_sub(1) as u64;
        *match origin {
            Origin::Stub => &mut self.stubs,
            Origin::NativeWrapper => &mut self.native,
            Origin::Compiled { deoptimised: true, .. } => &mut self.deoptimised,
            Origin::Compiled { level: 4, .. } => &mut self.c2,
            Origin::Compiled { .. } => &mut self.c1,
        } += 1;
    }
}

fn is_continuation_entry(method: &Method) -> bool {
    &*method.name == "enterSpecial" && &*method.class == CONTINUATION
}

impl Walker {
    /// The current thread must be a platform thread.
    pub(crate) fn new(jvm: &'static Jvm, env: Env<'_>, jdk: &'static Jdk) -> Self {
        let thread_env = || {
            let thread = jvm.jvmti.current_thread(env)?;
            let address = jdk.threads.checked(env, thread.get())?.address()?;
            Some((env.raw() as usize).wrapping_sub(address))
        };
        let (thread_env, memory) = (thread_env(), jvm.memory());
        let find = || {
            let thread_env = thread_env.ok_or("this JVM is not HotSpot")?;
            let release = jvm.jvmti.release().map_err(|error| error.to_string())?;
            Layout::find(jvm.structs(), memory.as_ref(), release, thread_env)
        };
        let layout = (!jvm.listener.forbids_native_walker())
            .then(|| find().inspect_err(|reason| warn_of_fallback(jvm, reason)).ok());
        Self {
            jvm,
            native: layout.flatten().zip(memory).map(|(layout, memory)| Native { layout, memory }),
            self_check: SelfCheck::default(),
            thread_env,
            outside: OnceLock::new(),
            names: ArcSwap::from_pointee(MethodCache::new(jvm)),
            counts: Default::default(),
            fallbacks: WalkEndCounts::new(),
        }
    }

    /// A walk of the current thread, from its innermost Java frame.
    #[inline]
    pub fn cursor<'a>(&'a self, env: Env<'a>) -> SyncWalk<'a> {
        self.shard(env).started.fetch_add(1, Ordering::Relaxed);
        SyncWalk { walker: self, env, names: self.names(), state: State::Fresh }
    }

    /// The table that new walks use.
    #[inline]
    pub fn names(&self) -> Guard<Arc<MethodCache>> {
        let names = self.names.load();
        if !names.is_spent() {
            return names;
        }
        self.names.compare_and_swap(&names, Arc::new(MethodCache::new(self.jvm)));
        self.names.load()
    }

    /// The address of the current thread's `JavaThread`, or of its carrier's.
    pub fn own_thread(&self, env: Env<'_>) -> Option<usize> {
        Some((env.raw() as usize).wrapping_sub(self.thread_env?))
    }

    /// Counts a walk of another thread. `fallback` says why JVMTI did it.
    pub fn count(&self, env: Env<'_>, fallback: Option<WalkEnd>) {
        self.shard(env).started.fetch_add(1, Ordering::Relaxed);
        fallback.inspect(|cause| self.fallbacks.add(*cause));
    }

    /// Why there is no native walk at all.
    pub fn why_not_native(&self) -> WalkEnd {
        if self.is_unchecked() { WalkEnd::Unchecked } else { WalkEnd::Disabled }
    }

    /// The id of a method that JVMTI has reported, unless its class has been unloaded since.
    pub(crate) fn name(
        &self,
        env: Env<'_>,
        names: &MethodCache,
        live: LiveMethod,
    ) -> Option<MethodId> {
        if let Some(Native { layout, memory }) = self.proven() {
            let lookup =
                Lookup { jvm: self.jvm, env, layout, memory, names, epoch: self.jvm.epoch() };
            let method = || memory.read::<usize>(live.address()).ok().filter(|method| *method != 0);
            if let Some((id, _)) = names.known_method(method()?, lookup.epoch) {
                return Some(id);
            }
            // Its thread may have moved on, so the class is kept from being unloaded.
            let _class = self.jvm.jvmti.method_class(env, live).ok()?;
            if let Ok((id, _)) = lookup.method(method()?) {
                return Some(id);
            }
        }
        let is_hidden = || {
            let Native { layout, memory } = self.native.as_ref()?;
            layout.method.is_hidden(memory, memory.read(live.address()).ok()?).ok()
        };
        let version = Version { epoch: self.jvm.epoch(), address: 0 };
        names.table.intern(env, live, version, || is_hidden() == Some(true))
    }

    /// How many walks have taken each path.
    pub fn counts(&self) -> WalkCounts {
        let fallbacks = self.fallbacks.by_cause();
        let all: u64 = self.counts.iter().map(|shard| shard.started.load(Ordering::Relaxed)).sum();
        WalkCounts { native: all.saturating_sub(fallbacks.values().sum()), fallbacks }
    }

    #[inline]
    fn shard(&self, env: Env<'_>) -> &CountShard {
        &self.counts
            [((env.raw() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % COUNT_SHARDS]
    }

    #[inline]
    fn proven(&self) -> Option<&Native> {
        self.native.as_ref().filter(|_| self.self_check.covers_stacks())
    }
}

fn warn_of_fallback(jvm: &Jvm, reason: &str) {
    jvm.listener
        .warn(format!("capturing through JVMTI, which is slower than the native walker: {reason}"));
}

/// A walk that can stop and go on.
pub struct SyncWalk<'a> {
    walker: &'a Walker,
    env: Env<'a>,
    names: Guard<Arc<MethodCache>>,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    Fresh,
    Native(Position),
    Fallback,
}

impl Stack for SyncWalk<'_> {
    #[inline]
    fn methods(&self) -> &dyn Methods {
        &**self.names
    }

    fn share_methods(&self) -> Arc<dyn Methods> {
        Arc::<MethodCache>::clone(&self.names)
    }

    #[inline]
    fn fill(&mut self, frames: &mut Vec<HostFrame>, wanted: usize) -> WalkEnd {
        self.fill_counting::<false>(frames, wanted, &mut FrameKinds::default())
    }
}

impl SyncWalk<'_> {
    /// Like `fill`, and adds what the native walker meets to `kinds`.
    pub fn fill_and_count(
        &mut self,
        frames: &mut Vec<HostFrame>,
        wanted: usize,
        kinds: &mut FrameKinds,
    ) -> WalkEnd {
        self.fill_counting::<true>(frames, wanted, kinds)
    }

    #[inline]
    pub(crate) fn traces(&self) -> &HostTraces {
        &self.names.traces
    }

    /// Whether JVMTI has taken over this walk.
    pub fn has_fallen_back(&self) -> bool {
        matches!(self.state, State::Fallback)
    }

    fn fill_counting<const COUNT: bool>(
        &mut self,
        frames: &mut Vec<HostFrame>,
        wanted: usize,
        kinds: &mut FrameKinds,
    ) -> WalkEnd {
        match self.walk_natively::<COUNT>(frames, wanted, kinds) {
            Ok(position) => {
                self.state = State::Native(position);
                if position.is_end() { WalkEnd::Bottom } else { WalkEnd::Limit }
            }
            Err(stuck) => self.fall_back(frames, wanted, stuck),
        }
    }

    #[inline(always)]
    fn walk_natively<const COUNT: bool>(
        &self,
        frames: &mut Vec<HostFrame>,
        wanted: usize,
        kinds: &mut FrameKinds,
    ) -> Result<Position, WalkEnd> {
        if self.has_fallen_back() {
            return Err(WalkEnd::UnknownFrame);
        }
        let Native { layout, memory } =
            self.walker.proven().ok_or_else(|| self.walker.why_not_native())?;
        let position = match self.state {
            State::Native(position) => position,
            _ => {
                let thread = self.env.raw() as usize - layout.thread_env;
                // SAFETY: it is the current thread's `JavaThread`.
                let fields = unsafe { Resident::new(thread..thread + layout.thread_size, *memory) };
                Position::top(&fields, layout, thread)?
            }
        };
        // SAFETY: they are the frames of this thread's callers.
        let stack = unsafe { Resident::new(position.sp..position.stack_base, *memory) };
        let lookup = self.lookup(layout, memory);
        let compiled_is_proven = self.walker.self_check.covers_compiled_code();
        let mut collector =
            Collector::<COUNT> { lookup, frames, wanted, compiled_is_proven, kinds };
        match position.advance(&stack, layout, &mut collector) {
            Err(WalkEnd::ReturnBarrier) => {
                self.walk_the_heap(&mut collector).map(|()| Position { sp: 0, ..position })
            }
            outcome => outcome,
        }
    }

    /// Adds all the frames that this virtual thread has not needed since it last parked.
    #[cold]
    #[inline(never)]
    fn walk_the_heap<const COUNT: bool>(
        &self,
        collector: &mut Collector<'_, COUNT>,
    ) -> Result<(), WalkEnd> {
        let (jvm, Lookup { memory, layout, .. }) = (self.walker.jvm, collector.lookup);
        let thread =
            jvm.jvmti.current_thread(self.env).filter(|_| thread_stack::has_room_for_java());
        let thread = thread.ok_or(WalkEnd::ReturnBarrier)?;
        let heap = JniHeap::of(jvm, self.env, thread.get());
        collector.wanted = usize::MAX;
        chunks::each(&heap, &heap.thread().ok_or(WalkEnd::ReturnBarrier)?, |words| {
            let memory = &Resident::of_words(words.copy, *memory);
            frames::visit_chunk(memory, layout, words.frames, collector)
        })?;
        collector.end_of_continuation().map(drop)
    }

    #[inline(always)]
    fn lookup<'a>(&'a self, layout: &'a Layout, memory: &'a SafeFetch) -> Lookup<'a> {
        let jvm = self.walker.jvm;
        Lookup { jvm, env: self.env, layout, memory, names: &self.names, epoch: jvm.epoch() }
    }

    #[cold]
    #[inline(never)]
    fn fall_back(&mut self, frames: &mut Vec<HostFrame>, wanted: usize, stuck: WalkEnd) -> WalkEnd {
        let jvm = self.walker.jvm;
        if !self.has_fallen_back() {
            self.state = State::Fallback;
            self.walker.fallbacks.add(stuck);
        }
        let wanted = wanted.max(frames.len());
        if stuck == WalkEnd::Unchecked {
            self.walker.compare_with_jvmti(self.env);
        }
        let ask =
            |thread: Local<'_>| self.walker.ask_jvmti(self.env, &self.names, thread.get(), wanted);
        // The frames so far are right, and stay if JVMTI has no answer.
        let Some(stack) = self.walker.own_subject(self.env).and_then(ask) else {
            return stuck;
        };
        frames.clear();
        frames.extend(&stack.frames);
        // JVMTI ends a virtual thread just above the continuation's entry, and so never gives it an id.
        if matches!(stuck, WalkEnd::NoMethodId | WalkEnd::ReturnBarrier)
            && let Some((bottom, frame)) = stack.bottom.zip(frames.last())
            && self.names.get(frame.method()).is_some_and(|method| &*method.class == CONTINUATION)
            && let Ok(class) = jvm.jvmti.method_class(self.env, bottom)
        {
            jvm.jvmti.make_method_ids(class.get());
        }
        stack.progress
    }
}
