//! Puts `stackglot_unwind` to work on the running JVM: it finds the layout, checks it, names methods,
//! and asks JVMTI for any stack that the native walker cannot finish.

mod async_walker;
mod fallback;
mod hotness;
mod method_cache;
mod resolver;
mod self_check;
mod sync_walk;

pub use async_walker::{AsyncWalker, VmThread, continuation_entry};
pub use fallback::JvmtiStack;
pub use method_cache::MethodCache;
pub use sync_walk::SyncWalk;

use crate::Vm;
use crate::heap::HeapContext;
use crate::jni::Env;
use crate::memory::SafeFetch;
use arc_swap::{ArcSwap, Guard};
use async_walker::AsyncSetup;
use hotness::Hotness;
use self_check::SelfCheck;
use stackglot_model::{WalkEnd, WalkEndCounts};
use stackglot_unwind::release::{Layout, check_unmet};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

const COUNT_SHARDS: usize = 16;

/// What all walks share. Any number of threads may use it at once.
pub struct Walker {
    vm: &'static Vm,
    heap: &'static HeapContext,
    native: Option<Native>,
    hotness: Option<Hotness>,
    self_check: SelfCheck,
    /// From a `JavaThread` to its `JNIEnv`, also where the rest of the layout is unknown.
    thread_env: Option<usize>,
    async_setup: OnceLock<Option<AsyncSetup>>,
    methods: ArcSwap<MethodCache>,
    walks: [CountShard; COUNT_SHARDS],
    fallbacks: WalkEndCounts,
}

/// What the native walker needs of this JVM.
struct Native {
    layout: Layout,
    memory: SafeFetch,
    thread_env: usize,
}

/// Threads count in different cache lines, so that they do not slow each other.
#[derive(Default)]
#[repr(align(128))]
struct CountShard(AtomicU64);

/// How many walks took each path.
#[derive(Clone, Debug, Default)]
pub struct WalkCounts {
    /// Walks that the native walker did alone.
    pub native: u64,
    /// Walks that JVMTI did, by cause.
    pub fallbacks: BTreeMap<&'static str, u64>,
}

impl Native {
    /// The error says why the native walker cannot be used.
    fn find(vm: &Vm, memory: Option<SafeFetch>, thread_env: Option<usize>) -> Result<Self, String> {
        let (thread_env, structs) =
            thread_env.zip(vm.structs()).ok_or("this JVM is not HotSpot")?;
        let memory = memory.ok_or("this JVM has no usable SafeFetch")?;
        let layout = Layout::find(&|name| structs.get(name), &memory, vm.release())?;
        if !vm.release().is_known() {
            check_unmet(&|name| structs.get(name), |field| structs.width(field))?;
            // Value classes, for one, change frames and objects in ways that no table shows.
            if structs.has_previews() {
                return Err(format!("it does not know the previews of JDK {}", vm.release().0));
            }
        }
        if thread_env >= layout.thread.size {
            return Err("this JVM has no usable JavaThread::_jni_environment".to_owned());
        }
        Ok(Self { layout, memory, thread_env })
    }
}

impl Walker {
    /// The current thread must be a platform thread.
    pub(crate) fn new(heap: &'static HeapContext, env: Env<'_>, is_forbidden: bool) -> Self {
        let vm = heap.vm;
        let thread = vm.jvmti.current_thread(env);
        let address = thread.and_then(|thread| vm.thread(env, thread.get())?.address());
        let thread_env = address.map(|address| (env.raw() as usize).wrapping_sub(address));
        let memory = vm.memory();
        let find = || Native::find(vm, memory, thread_env).inspect_err(|why| warn_of_fallback(why));
        Self {
            vm,
            heap,
            native: if is_forbidden { None } else { find().ok() },
            hotness: Hotness::find(vm),
            self_check: SelfCheck::default(),
            thread_env,
            async_setup: OnceLock::new(),
            methods: ArcSwap::from_pointee(MethodCache::new(heap.class_files)),
            walks: Default::default(),
            fallbacks: WalkEndCounts::new(),
        }
    }

    /// The cache that new walks use.
    #[inline]
    pub fn methods(&self) -> Guard<Arc<MethodCache>> {
        let methods = self.methods.load();
        if !methods.needs_replacing() {
            return methods;
        }
        self.methods.compare_and_swap(&methods, Arc::new(MethodCache::new(self.heap.class_files)));
        self.methods.load()
    }

    /// The address of the current thread's `JavaThread`, or of its carrier's.
    pub fn own_thread(&self, env: Env<'_>) -> Option<usize> {
        Some((env.raw() as usize).wrapping_sub(self.thread_env?))
    }

    /// Counts a walk. `fallback` says why JVMTI did it.
    #[inline]
    pub fn count(&self, env: Env<'_>, fallback: Option<WalkEnd>) {
        let shard = ((env.raw() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        self.walks[shard % COUNT_SHARDS].0.fetch_add(1, Ordering::Relaxed);
        fallback.inspect(|cause| self.fallbacks.add(*cause));
    }

    /// How many walks have taken each path.
    pub fn counts(&self) -> WalkCounts {
        let fallbacks = self.fallbacks.by_cause();
        let all: u64 = self.walks.iter().map(|shard| shard.0.load(Ordering::Relaxed)).sum();
        WalkCounts { native: all.saturating_sub(fallbacks.values().sum()), fallbacks }
    }

    /// Why there is no native walk at all.
    pub fn why_not_native(&self) -> WalkEnd {
        if self.is_unchecked() { WalkEnd::Unchecked } else { WalkEnd::Disabled }
    }

    pub(crate) fn layout(&self) -> Option<&Layout> {
        self.native.as_ref().map(|native| &native.layout)
    }

    /// Whether walks start natively.
    #[inline]
    pub(crate) fn is_native(&self) -> bool {
        self.checked().is_some() && self.self_check.covers_compiled_code()
    }

    #[inline]
    fn checked(&self) -> Option<&Native> {
        self.native.as_ref().filter(|_| self.self_check.covers_stacks())
    }
}

fn warn_of_fallback(reason: &str) {
    stackglot_model::notice(format!(
        "capturing through JVMTI, which is slower than the native walker: {reason}"
    ));
}
