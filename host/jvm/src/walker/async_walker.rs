//! Sets up walks in a signal handler or of another thread, and resolves their methods afterwards.

use super::method_cache::MethodCache;
use super::{Native, Walker, warn_of_fallback};
use crate::heap::{self, HeapContext, RawClasses};
use crate::jni::{Env, Object};
use crate::jvmti::LiveMethod;
use crate::memory::SafeFetch;
use stackglot_model::clock::own_cpu_time;
use stackglot_model::{HostFrame, MethodId, Moment};
use stackglot_unwind::release::{Encoding, Layout};
use stackglot_unwind::{UnresolvedMethod, Unwinder};
use std::sync::Arc;
use std::time::Duration;

const POLL_WORD_TRIES: u32 = 64;

/// A `JavaThread` of the running JVM.
pub type VmThread = stackglot_unwind::VmThread<'static, SafeFetch>;

/// Gives the [`Unwinder`] for asynchronous walks, all with one cache of methods.
#[derive(Clone)]
pub struct AsyncWalker {
    walker: &'static Walker,
    setup: &'static AsyncSetup,
    /// What its frames' ids refer to.
    pub methods: Arc<MethodCache>,
}

pub(super) struct AsyncSetup {
    layout: Layout,
    memory: SafeFetch,
    encoding: Option<Encoding>,
}

impl AsyncSetup {
    /// The error says what is missing.
    fn find(context: &'static HeapContext, env: Env<'_>, native: &Native) -> Result<Self, String> {
        let vm = context.vm;
        let structs = vm.structs().ok_or("this JVM is not HotSpot")?;
        if !has_exact_cpu_clocks() {
            return Err("this JVM has no usable CPU clock for each thread".to_owned());
        }
        let memory = native.memory;
        let entry =
            continuation_entry(context, env).ok_or("this JVM has no Continuation.enterSpecial")?;
        let mut layout =
            native.layout.for_async_walks(&|name| structs.get(name), &memory, entry)?;
        layout.thread.poll_word = (0..POLL_WORD_TRIES).find_map(|tries| {
            // A call into the JVM disarms it, unless a safepoint is coming.
            std::thread::sleep(Duration::from_micros(100) * tries);
            drop(vm.jvmti.current_thread(env));
            layout.thread.find_poll_word(&memory, env.raw() as usize - native.thread_env)
        });
        let encoding =
            Encoding::find(&|name| structs.get(name), &memory, |flag| structs.flag(flag))
                .filter(|it| heap::agrees_with_jni(context, env, *it));
        Ok(Self { layout, memory, encoding })
    }
}

impl Walker {
    /// `None` if only JVMTI can walk this JVM's threads, as before the self-check has passed.
    pub fn async_walker(&'static self, env: Env<'_>) -> Option<AsyncWalker> {
        let native = self.checked().filter(|_| self.self_check.covers_compiled_code())?;
        if self.async_setup.get().is_none() {
            // Not under the cell's lock, since it calls the JVM.
            let found = AsyncSetup::find(self.heap, env, native);
            let reason = found.as_ref().err().cloned();
            if let (Ok(()), Some(reason)) = (self.async_setup.set(found.ok()), reason) {
                warn_of_fallback(&reason);
            }
        }
        let setup = self.async_setup.get()?.as_ref()?;
        Some(AsyncWalker { walker: self, setup, methods: self.methods().clone() })
    }

    /// The same as [`AsyncWalker::thread`], once there has been one. A signal handler may call this.
    pub fn vm_thread(&'static self, address: usize) -> Option<VmThread> {
        let AsyncSetup { layout, memory, .. } = self.async_setup.get()?.as_ref()?;
        Some(VmThread::new(*memory, &layout.thread, address))
    }
}

impl AsyncWalker {
    /// For one walk. A signal handler may call this.
    #[inline]
    pub fn unwinder(&self) -> Unwinder<'_, SafeFetch> {
        let AsyncSetup { ref layout, memory, .. } = *self.setup;
        Unwinder { memory, layout, cache: &self.methods.frames, epoch: self.walker.vm.epoch() }
    }

    /// The `JavaThread` at this address.
    #[inline]
    pub fn thread(&self, address: usize) -> VmThread {
        VmThread::new(self.setup.memory, &self.setup.layout.thread, address)
    }

    /// Whether the native walker has since been found to disagree with JVMTI.
    pub fn has_failed_self_check(&self) -> bool {
        self.walker.self_check.has_failed()
    }

    /// Whether new walks still use its cache.
    pub fn is_current(&self) -> bool {
        Arc::ptr_eq(&self.methods, &self.walker.methods())
    }

    /// How references are encoded, if the heap can be read by address.
    pub(crate) fn encoding(&self) -> Option<Encoding> {
        self.setup.encoding
    }

    /// An empty table of classes for reading it so.
    pub fn raw_classes(&self) -> Option<RawClasses> {
        Some(RawClasses::new(self.walker.heap, self.encoding()?, self.setup.memory))
    }

    /// Gives ids to the unresolved methods of `frames`, and says how many frames from the top have one.
    /// With no `moment`, the frames are still on their stack.
    pub fn resolve(
        &self,
        env: Env<'_>,
        frames: &mut [HostFrame],
        unresolved: &[UnresolvedMethod],
        moment: Option<Moment>,
    ) -> usize {
        for method in unresolved {
            let class = self.walker.heap.class_index.find(env, method.klass, moment);
            let place = method.frame as usize;
            let id = class.and_then(|class| self.resolve_in(env, class.get(), method));
            let Some((id, frame)) = id.zip(frames.get_mut(place)) else { return place };
            *frame = HostFrame::new(id, frame.bci());
        }
        frames.len()
    }

    /// For a method of this class, which has been alive since the walk.
    fn resolve_in(
        &self,
        env: Env<'_>,
        class: Object<'_>,
        method: &UnresolvedMethod,
    ) -> Option<MethodId> {
        let (jvmti, memory, layout) =
            (self.walker.vm.jvmti, &self.setup.memory, &self.setup.layout.method);
        // If the thread has moved on, an array's class can have taken the address.
        jvmti.has_class_file(class).then_some(())?;
        let find = || {
            layout
                .id_in(memory, method.klass, method.idnum)
                .ok()
                .filter(|id| layout.is_id(memory, *id))
        };
        let id = find().or_else(|| {
            jvmti.make_method_ids(class);
            find()
        })?;
        // SAFETY: it is the id of a method of `class`, to which the caller has a reference.
        let live = unsafe { LiveMethod::new(id) };
        self.walker.method_id(env, &self.methods, live, Some(method.address))
    }
}

/// The `Method` at which a virtual thread's stack ends, or 0 in a JDK that has none.
pub fn continuation_entry(context: &HeapContext, env: Env<'_>) -> Option<usize> {
    match context.vm.release().has_continuations() {
        true => {
            context.class_files.method_named(env, c"jdk/internal/vm/Continuation", "enterSpecial")
        }
        false => Some(0),
    }
}

/// Not so in gVisor, whose threads' clocks move only at its ticks.
fn has_exact_cpu_clocks() -> bool {
    (0..4).all(|_| own_cpu_time() != own_cpu_time())
}
