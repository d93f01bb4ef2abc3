//! Carries out read plans by address, which takes no JNI call, and otherwise through JNI.
//!
//! The reading thread is in native code, so a collection may move objects meanwhile. Every load survives a bad
//! address, and the copy counts only if no collection has begun. Otherwise JNI reads it again. So it does at a
//! reference that ZGC has yet to bring up to date, which JNI's load barrier then does.
//!
//! JNI has no way to a frame's objects, so a plan that starts there is tried by address until it works.

use super::frame_roots::Handles;
use super::inline_cache::Now;
use super::{
    Address, HeapContext, HeapObject, JniHeap, Miss, RawClasses, RawHeap, agrees_with_jni,
};
use crate::jni::{Env, Object, get_or_make};
use crate::locals::LiveVariables;
use crate::memory::SafeFetch;
use crate::vm::has_room_for_java;
use crate::{CurrentThread, JavaThread, Jvm, SyncWalk};
use arc_swap::ArcSwap;
use stackglot_model::{GuestState, Labels};
use stackglot_plan::{AttachedFrames, GuestPlan, Heap, StackSlots};
use stackglot_unwind::chunks::Chunks;
use stackglot_unwind::release::{Encoding, Layout};
use stackglot_unwind::{Memory, Registers, StackVariables, Start, Unwinder};
use std::cell::Cell;
use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Each try may add one class.
const MAX_TRIES: usize = 512;
/// How many of them a collection may spoil.
const MAX_SPOILT: usize = 8;

thread_local! {
    /// The `JavaThread` whose frames this thread has last had brought up to date, and in which epoch.
    static PROCESSED: Cell<(usize, Option<u64>)> = const { Cell::new((0, None)) };
}

pub(crate) struct DirectReads {
    layout: &'static Layout,
    memory: SafeFetch,
    encoding: Encoding,
    classes: ArcSwap<RawClasses>,
    /// Its offset in a `JavaThread`. It can be found only while the JVM wants nothing of the thread.
    poll_word: OnceLock<usize>,
}

/// A stack whose variables can be read.
#[derive(Clone, Copy)]
pub struct StillStack<'s> {
    /// For the table of its frames.
    pub unwinder: Unwinder<'s, SafeFetch>,
    /// With the `JavaThread`, unless all its frames are on the heap.
    pub start: Option<(Start, usize)>,
    /// Those of a thread that waits in a signal handler.
    pub registers: Option<&'s Registers>,
    /// Whether its thread has not gone on. It does not call the JVM.
    pub is_still: &'s dyn Fn() -> bool,
    /// Tries [`process_frames`](Jvm::process_frames).
    pub process: &'s dyn Fn() -> bool,
}

/// What to read of one thread.
#[derive(Clone, Copy)]
pub struct Reading<'r> {
    /// Each gives one state.
    pub plans: &'r [&'r GuestPlan],
    /// With this, paired lists have no more.
    pub rows: Option<u32>,
    /// If any plan may have reads that are attached to them.
    pub frames: Option<AttachedFrames<'r>>,
}

/// One reading by address, in any number of tries.
struct Direct<'d> {
    reads: &'d DirectReads,
    jvm: &'static Jvm,
    env: Env<'d>,
    classes: &'d RawClasses,
    reading: Reading<'d>,
    stack: Option<&'d StillStack<'d>>,
    /// The thread, and where reads with no root start. Both are local references.
    roots: [Object<'d>; 2],
}

impl Reading<'_> {
    fn has_frames(&self) -> bool {
        self.frames.is_some() && self.plans.iter().any(|plan| plan.reads.has_frames())
    }

    #[inline]
    fn by<H: Heap>(
        &self,
        heap: &H,
        start: Option<&H::Object>,
        slots: Option<&dyn StackSlots<H::Object>>,
    ) -> Vec<GuestState> {
        let stack = self.frames.map(|frames| (frames, slots));
        self.plans.iter().map(|plan| plan.read(heap, start, stack, self.rows)).collect()
    }

    #[inline]
    fn with_stack<H: Chunks>(
        &self,
        heap: &H,
        start: Option<&H::Object>,
        stack: Option<&StillStack<'_>>,
        roots: &dyn stackglot_unwind::Roots<H::Object>,
    ) -> Vec<GuestState> {
        let variables = stack.zip(self.frames).map(|(stack, AttachedFrames { frames, .. })| {
            let (start, StillStack { unwinder, registers, .. }) =
                (stack.start.as_ref().map(|it| &it.0), *stack);
            StackVariables { unwinder, start, registers, frames, heap, roots }
        });
        self.by(heap, start, variables.as_ref().map(|it| it as _))
    }
}

impl DirectReads {
    /// `None` if reads by address differ from JNI's.
    fn find(jvm: &'static Jvm, env: Env<'_>) -> Option<Self> {
        let (layout, memory, structs) = (jvm.walker()?.layout()?, jvm.memory()?, jvm.structs()?);
        let encoding = Encoding::find(&|name| structs.get(name), &memory, |it| structs.flag(it))?;
        agrees_with_jni(jvm.heap, env, encoding).then_some(())?;
        let classes = ArcSwap::from_pointee(new_classes(jvm.heap, env, encoding, memory));
        Some(Self { layout, memory, encoding, classes, poll_word: OnceLock::new() })
    }

    #[inline]
    fn get(
        jvm: &'static Jvm,
        env: Env<'_>,
        may_find: impl FnOnce() -> bool,
    ) -> Option<&'static Self> {
        let cell = &jvm.heap.direct;
        cell.get()
            .or_else(|| may_find().then(|| get_or_make(cell, || Self::find(jvm, env))))?
            .as_ref()
    }

    fn renew(&self, context: &'static HeapContext, env: Env<'_>) {
        if self.classes.load().is_full() {
            self.classes.store(Arc::new(new_classes(context, env, self.encoding, self.memory)));
        }
    }
}

impl Direct<'_> {
    /// That of a thread, if the collector is a concurrent one.
    #[inline]
    fn poll_word(&self, thread: usize) -> Option<usize> {
        let DirectReads { layout, memory, poll_word, .. } = self.reads;
        let find =
            || layout.thread.find_poll_word(memory, self.jvm.walker()?.own_thread(self.env)?);
        self.reads.encoding.is_concurrent().then_some(())?;
        let offset =
            poll_word.get().copied().or_else(|| find().inspect(|it| _ = poll_word.set(*it)))?;
        layout.thread.read_poll_word(memory, thread, offset)
    }

    /// Whether no safepoint or handshake has begun since this thread last called the JVM. Only the thread itself
    /// disarms its poll word, and a concurrent collector changes its phase by no other way.
    #[inline]
    fn is_in_phase(&self) -> bool {
        let own = || self.poll_word(self.jvm.walker()?.own_thread(self.env)?);
        !self.reads.encoding.is_concurrent() || own().is_some_and(|word| word & 1 == 0)
    }

    #[inline]
    fn collections(&self) -> Option<u32> {
        self.reads.layout.collections(&self.reads.memory)
    }

    /// Whether no object has moved since there had been so many collections.
    #[inline]
    fn is_unmoved(&self, before: u32) -> bool {
        fence(Ordering::Acquire);
        self.is_in_phase() && self.collections() == Some(before)
    }

    #[inline]
    fn heap(&self, collections: Option<u32>) -> RawHeap<'_> {
        let (mut heap, thread) =
            (RawHeap::new(self.classes), self.stack.and_then(|it| Some(it.start?.1)));
        heap.expect_frames(collections, thread.and_then(|thread| self.poll_word(thread)));
        if heap.references.is_generational()
            && thread.is_some_and(|it| PROCESSED.get() == (it, heap.epoch))
        {
            heap.watermark = usize::MAX;
        }
        heap
    }

    /// The error is `None` if objects may have moved.
    #[inline]
    fn attempt(&self, may_scan_lines: bool) -> Result<Vec<GuestState>, Option<Miss>> {
        let (before, address) = (self.collections().ok_or(None)?, |local: Object<'_>| {
            address(self.reads.memory, local)
        });
        let (mut heap, [thread, start]) = (self.heap(Some(before)), self.roots.map(address));
        (heap.thread, heap.lines) =
            (Some(thread.ok_or(None)?), may_scan_lines.then(Default::default));
        let states = self.reading.with_stack(&heap, start.as_ref(), self.stack, &heap);
        match heap.missed.get() {
            _ if !self.is_unmoved(before) => Err(None),
            None => Ok(states),
            miss => Err(miss),
        }
    }

    /// `jni` has the same thread, and `start`.
    fn persist<'a>(&self, jni: &JniHeap<'a>, start: &HeapObject<'a>) -> Option<Vec<GuestState>> {
        let Self { jvm, env, classes, .. } = *self;
        let (stack, mut spoilt) = (self.stack?, 0);
        for _ in 0..MAX_TRIES {
            let outcome = self.attempt(true);
            (stack.is_still)().then_some(())?;
            match outcome {
                Ok(states) => return Some(states),
                Err(Some(miss @ (Miss::Class(_) | Miss::ClassId(_)))) => {
                    jvm.class_index.follow(env);
                    classes.learn(env, miss)?;
                    continue;
                }
                Err(Some(Miss::Statics)) => {
                    let reads = self.reading.plans.iter().flat_map(|plan| plan.reads.values());
                    reads.flat_map(|it| &it.static_field).for_each(|it| drop(jni.statics(it)));
                    classes.add_read_by(env, jni);
                }
                Err(Some(Miss::Frame)) => self.process(stack)?,
                Err(Some(Miss::Other)) => match self.by_handles(stack, jni, start) {
                    Err(Some(Miss::Frame)) => self.process(stack)?,
                    Err(None) => {}
                    outcome => return outcome.ok(),
                },
                // A call of the JVM waits for the collection, and disarms the poll word.
                Err(None) => _ = env.local(self.roots[0]),
            }
            spoilt += 1;
            (spoilt < MAX_SPOILT).then_some(())?;
            if spoilt > MAX_SPOILT / 2 {
                std::thread::sleep(Duration::from_micros(100));
            }
        }
        None
    }

    fn process(&self, stack: &StillStack<'_>) -> Option<()> {
        let epoch = self.heap(self.collections()).epoch;
        (stack.process)().then_some(())?;
        PROCESSED.set((stack.start?.1, epoch.or(Some(0))));
        Some(())
    }

    fn by_handles<'a>(
        &self,
        stack: &StillStack<'_>,
        jni: &JniHeap<'a>,
        start: &HeapObject<'a>,
    ) -> Result<Vec<GuestState>, Option<Miss>> {
        let before = self.collections().ok_or(None)?;
        let (raw, is_unchanged) =
            (self.heap(Some(before)), || self.collections() == Some(before) && (stack.is_still)());
        // Nothing shows at once that an unmounted thread has run, and a handle must hold no guess.
        let is_possible = raw.references.phase() != 0 && stack.start.is_some();
        let handles = is_possible
            .then(|| Handles::new(&raw, jni, &is_unchanged))
            .flatten()
            .ok_or(Miss::Other)?;
        self.jvm.heap.jni_reads.fetch_add(1, Ordering::Relaxed);
        let states = self.reading.with_stack(jni, Some(start), Some(stack), &handles);
        self.classes.add_read_by(self.env, jni);
        match raw.missed.get() {
            None => Ok(states),
            Some(_)
                if RawHeap::new(self.classes).references.phase() != raw.references.phase()
                    || !is_unchanged() =>
            {
                Err(None)
            }
            miss => Err(miss),
        }
    }
}

fn new_classes(
    context: &'static HeapContext,
    env: Env<'_>,
    encoding: Encoding,
    memory: SafeFetch,
) -> RawClasses {
    let classes = RawClasses::new(context, encoding, memory);
    classes.add_strings(env);
    classes
}

/// A local reference is the address of a word that the collector keeps up to date.
#[inline]
fn address(memory: SafeFetch, local: Object<'_>) -> Option<Address> {
    memory.read(local.raw() as usize).ok().filter(|object| *object != 0).map(Address)
}

impl Jvm {
    /// Has generational ZGC bring a thread's frames up to date. Those of a mounted one are on its carrier.
    pub fn process_frames(&self, thread: JavaThread<'_>) -> bool {
        let process = |platform: JavaThread<'_>| self.jvmti.process_frames(platform.object);
        thread.on_carrier(process).unwrap_or_else(|| process(thread))
    }

    /// Carries out plans for the thread of `heap`, which is not running. Signal handlers read by `classes`.
    pub fn read_state(
        &'static self,
        heap: &JniHeap<'_>,
        reading: Reading<'_>,
        stack: Option<&StillStack<'_>>,
        classes: Option<&RawClasses>,
    ) -> Vec<GuestState> {
        let (env, thread) = (heap.env, heap.thread());
        let direct = || {
            let (reads, thread) = (DirectReads::get(self, env, || true)?, thread.as_ref()?);
            reads.renew(self.heap, env);
            let (shared, roots) = (reads.classes.load(), [thread.get(); 2]);
            let classes = classes.unwrap_or(&shared);
            Direct { reads, jvm: self, env, classes, reading, stack, roots }.persist(heap, thread)
        };
        reading
            .has_frames()
            .then(direct)
            .flatten()
            .unwrap_or_else(|| reading.by(heap, thread.as_ref(), None))
    }
}

impl<'a> CurrentThread<'a> {
    /// What these plans for labels give. `None` if that takes [`read_state`](Self::read_state).
    #[inline]
    pub fn read_labels(&self, plans: &[GuestPlan]) -> Option<Labels> {
        let Self { jvm, env, thread, .. } = *self;
        let reads = DirectReads::get(jvm, env, || false)?;
        let (table, roots) = (reads.classes.load(), [thread.object; 2]);
        let classes = &**table;
        let reading = Reading { plans: &[], rows: None, frames: None };
        let direct = Direct { reads, jvm, env, classes, reading, stack: None, roots };
        let (before, references) =
            (direct.collections()?, reads.encoding.references(&reads.memory));
        let (epoch, thread) = (references.epoch(before), address(reads.memory, thread.object)?);
        let now = Now { classes, references, epoch, thread };
        classes.inline_caches.read(env.raw() as usize, plans, now, || direct.is_unmoved(before))
    }

    /// Carries out plans, as [`GuestPlan::read`] would from `start`. `by_jni` gives this thread's heap with that
    /// object, if it is needed. `walk` has given the frames.
    pub fn read_state<'h>(
        &self,
        start: Object<'_>,
        by_jni: impl FnOnce() -> Option<&'h (JniHeap<'a>, HeapObject<'a>)>,
        reading: Reading<'_>,
        walk: Option<&SyncWalk<'_>>,
    ) -> Vec<GuestState>
    where
        'a: 'h,
    {
        let (Self { jvm, env, thread, .. }, has_frames) = (*self, reading.has_frames());
        let may_learn = || (self.may_run_java || has_frames) && has_room_for_java();
        let process = || jvm.process_frames(thread);
        let stack = walk.filter(|_| has_frames).and_then(|walk| {
            let ((unwinder, start), own) = (walk.start()?, jvm.walker()?.own_thread(env)?);
            Some(StillStack {
                unwinder,
                start: Some((start, own)),
                registers: None,
                is_still: &|| true,
                process: &process,
            })
        });
        let reads =
            DirectReads::get(jvm, env, may_learn).filter(|_| stack.is_some() || !has_frames);
        let (classes, stack, roots) =
            (reads.map(|it| it.classes.load()), stack.as_ref(), [thread.object, start]);
        let direct = reads.zip(classes.as_ref()).map(|(reads, classes)| Direct {
            reads,
            jvm,
            env,
            classes,
            reading,
            stack,
            roots,
        });
        direct.as_ref().ok_or(None).and_then(|it| it.attempt(false)).unwrap_or_else(|miss| {
            let Some((heap, start)) = by_jni() else { return Vec::new() };
            let direct =
                direct.as_ref().filter(|_| may_learn()).inspect(|it| it.reads.renew(jvm.heap, env));
            direct.and_then(|it| it.persist(heap, start)).unwrap_or_else(|| {
                jvm.heap.jni_reads.fetch_add(1, Ordering::Relaxed);
                let frames = reading.frames.map(|it| it.frames).unwrap_or_default();
                let live = LiveVariables { current: self, heap, frames, slots: Default::default() };
                let states = reading.by(heap, Some(start), Some(&live));
                if let (Some(direct), Some(Miss::Class(_) | Miss::Statics)) = (direct, miss) {
                    direct.classes.add_read_by(env, heap);
                }
                states
            })
        })
    }
}
