//! Carries out the current thread's read plans by address, which takes no JNI call.
//!
//! The thread is in native code, so a collection may move objects meanwhile. Every load survives a bad
//! address, and the copy counts only if no collection has begun. Otherwise JNI reads it again. So it does at a
//! reference that ZGC or Shenandoah has yet to bring up to date, which JNI's load barrier then does.

use super::{Address, HeapContext, HeapObject, JniHeap, RawClasses, RawHeap, agrees_with_jni};
use crate::CurrentThread;
use crate::jni::{Env, Object, get_or_make};
use crate::memory::SafeFetch;
use crate::vm::has_room_for_java;
use arc_swap::ArcSwap;
use stackglot_model::GuestState;
use stackglot_plan::GuestPlan;
use stackglot_unwind::Memory;
use stackglot_unwind::release::{Encoding, Layout};
use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, OnceLock};

pub(crate) struct OwnReads {
    layout: &'static Layout,
    memory: SafeFetch,
    encoding: Encoding,
    classes: ArcSwap<RawClasses>,
    /// Its offset in a `JavaThread`. It can be found only while the JVM wants nothing of the thread.
    poll_word: OnceLock<usize>,
}

impl OwnReads {
    /// `None` if reads by address differ from JNI's.
    fn find(current: &CurrentThread<'_>) -> Option<Self> {
        let CurrentThread { jvm, env, .. } = *current;
        let (layout, memory, structs) = (jvm.walker()?.layout()?, jvm.memory()?, jvm.structs()?);
        let encoding = Encoding::find(&|name| structs.get(name), &memory, |it| structs.flag(it))?;
        agrees_with_jni(jvm.heap, env, encoding).then_some(())?;
        let classes = ArcSwap::from_pointee(new_classes(jvm.heap, env, encoding, memory));
        Some(Self { layout, memory, encoding, classes, poll_word: OnceLock::new() })
    }

    /// Whether no safepoint or handshake has begun since the thread last called the JVM. Only the thread itself
    /// disarms its poll word, and a concurrent collector changes its phase by no other way.
    fn is_in_phase(&self, current: &CurrentThread<'_>) -> Option<bool> {
        let thread = current.jvm.walker()?.own_thread(current.env)?;
        let find = || self.layout.thread.find_poll_word(&self.memory, thread);
        let offset = self
            .poll_word
            .get()
            .copied()
            .or_else(|| find().inspect(|it| _ = self.poll_word.set(*it)))?;
        Some(self.memory.field::<usize>(thread, offset).ok()? & 1 == 0)
    }

    /// The error says whether it has met a class that it does not know.
    #[inline]
    fn read(
        &self,
        current: &CurrentThread<'_>,
        start: Object<'_>,
        plans: &[&GuestPlan],
        rows: Option<u32>,
    ) -> Result<Vec<GuestState>, bool> {
        let (before, classes) = (self.layout.collections(&self.memory), self.classes.load());
        let mut heap = RawHeap::new(&classes);
        heap.thread =
            Some(before.and_then(|_| address(self.memory, current.thread.object)).ok_or(false)?);
        let start = address(self.memory, start).ok_or(false)?;
        let states = plans.iter().map(|plan| plan.read(&heap, Some(&start), rows)).collect();
        fence(Ordering::Acquire);
        match heap.missed.get() {
            _ if self.encoding.is_concurrent() && self.is_in_phase(current) != Some(true) => {
                Err(false)
            }
            _ if self.layout.collections(&self.memory) != before => Err(false),
            Some(klass) => Err(klass != 0),
            None => Ok(states),
        }
    }

    fn learn(&self, context: &'static HeapContext, env: Env<'_>, heap: &JniHeap<'_>) {
        if self.classes.load().is_full() {
            self.classes.store(Arc::new(new_classes(context, env, self.encoding, self.memory)));
        }
        self.classes.load().add_read_by(env, heap);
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

impl<'a> CurrentThread<'a> {
    /// Carries out plans, as [`GuestPlan::read`] would from `start`. `by_jni` gives this thread's heap with that
    /// object, if it is needed.
    pub fn read_state<'h>(
        &self,
        start: Object<'_>,
        by_jni: impl FnOnce() -> Option<&'h (JniHeap<'a>, HeapObject<'a>)>,
        plans: &[&GuestPlan],
        rows: Option<u32>,
    ) -> Vec<GuestState>
    where
        'a: 'h,
    {
        let context = self.jvm.heap;
        let may_learn = || self.may_run_java && has_room_for_java();
        let reads = context.own_reads.get().or_else(|| {
            may_learn().then(|| get_or_make(&context.own_reads, || OwnReads::find(self)))
        });
        let reads_frames = |plan: &&GuestPlan| plan.reads.values().any(|it| it.frame.is_some());
        let reads = reads.and_then(Option::as_ref).filter(|_| !plans.iter().any(reads_frames));
        let direct = reads.map(|reads| reads.read(self, start, plans, rows));
        direct.unwrap_or(Err(false)).unwrap_or_else(|lacks_class| {
            let Some((heap, start)) = by_jni() else { return Vec::new() };
            context.jni_reads.fetch_add(1, Ordering::Relaxed);
            let states = plans.iter().map(|plan| plan.read(heap, Some(start), rows)).collect();
            if let Some(reads) = reads.filter(|_| lacks_class && may_learn()) {
                reads.learn(context, self.env, heap);
            }
            states
        })
    }
}
