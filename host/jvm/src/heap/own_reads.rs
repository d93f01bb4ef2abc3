//! Carries out the current thread's read plans by address, which takes no JNI call.
//!
//! The thread is in native code, so a collection may move objects meanwhile. Every load survives a bad
//! address, and the copy counts only if no collection has begun. Otherwise JNI reads it again.

use super::{Address, HeapContext, HeapObject, JniHeap, RawClasses, RawHeap, agrees_with_jni};
use crate::CurrentThread;
use crate::jni::{Env, Object, Weak, get_or_make};
use crate::memory::SafeFetch;
use crate::vm::has_room_for_java;
use arc_swap::ArcSwap;
use stackglot_model::GuestState;
use stackglot_plan::GuestPlan;
use stackglot_unwind::Memory;
use stackglot_unwind::release::{Encoding, Layout};
use std::sync::Arc;

pub(crate) struct OwnReads {
    layout: &'static Layout,
    memory: SafeFetch,
    encoding: Encoding,
    classes: ArcSwap<RawClasses>,
}

impl OwnReads {
    /// `None` if the collector moves objects while the application runs.
    fn find(current: &CurrentThread<'_>) -> Option<Self> {
        let CurrentThread { jvm, env, thread, .. } = *current;
        let (layout, memory, structs) = (jvm.walker()?.layout()?, jvm.memory()?, jvm.structs()?);
        let encoding = Encoding::find(&|name| structs.get(name), &memory, |it| structs.flag(it))?;
        let weak = Weak::new(env, thread.object)?;
        let handles_agree = |_| {
            let local = address(memory, thread.object);
            local.is_some() && local == memory.read(weak.slot()).ok().map(Address)
        };
        ((0..8).any(handles_agree) && agrees_with_jni(jvm.heap, env, encoding)).then_some(())?;
        let classes = ArcSwap::from_pointee(new_classes(jvm.heap, env, encoding, memory));
        Some(Self { layout, memory, encoding, classes })
    }

    /// The error says whether it has met a class that it does not know.
    #[inline]
    fn read(
        &self,
        [thread, start]: [Object<'_>; 2],
        plans: &[&GuestPlan],
        rows: Option<u32>,
    ) -> Result<Vec<GuestState>, bool> {
        let (before, classes) = (self.layout.collections(&self.memory), self.classes.load());
        let mut heap = RawHeap::new(&classes);
        heap.thread = Some(before.and_then(|_| address(self.memory, thread)).ok_or(false)?);
        let start = address(self.memory, start).ok_or(false)?;
        let states = plans.iter().map(|plan| plan.read(&heap, Some(&start), rows)).collect();
        match heap.missed.get() {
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
    /// Carries out plans, as [`GuestPlan::read`] would on this thread's `heap`.
    pub fn read_state(
        &self,
        heap: &JniHeap<'a>,
        start: &HeapObject<'a>,
        plans: &[&GuestPlan],
        rows: Option<u32>,
    ) -> Vec<GuestState> {
        let context = self.jvm.heap;
        let may_learn = || self.may_run_java && has_room_for_java();
        let reads = context.own_reads.get().or_else(|| {
            may_learn().then(|| get_or_make(&context.own_reads, || OwnReads::find(self)))
        });
        let reads_frames = |plan: &&GuestPlan| plan.reads.values().any(|it| it.frame.is_some());
        let reads = reads.and_then(Option::as_ref).filter(|_| !plans.iter().any(reads_frames));
        let direct = reads.map(|reads| reads.read([self.thread.object, start.get()], plans, rows));
        direct.unwrap_or(Err(false)).unwrap_or_else(|lacks_class| {
            let states = plans.iter().map(|plan| plan.read(heap, Some(start), rows)).collect();
            if let Some(reads) = reads.filter(|_| lacks_class && may_learn()) {
                reads.learn(context, self.env, heap);
            }
            states
        })
    }
}
