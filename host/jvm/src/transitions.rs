//! The mounting and unmounting of virtual threads, which HotSpot calls VTMS transitions.
//!
//! Some JVMTI calls wait for every transition, and let none begin meanwhile. Before JDK 24, one can be waiting
//! for a lock whose owner is about to begin another. Then no virtual thread ever runs again.

use crate::jni::{BootClass, Env, Object};
use crate::memory::SafeFetch;
use crate::vm_structs::VMStructs;
use stackglot_plan::Value;
use stackglot_unwind::Memory;
use stackglot_unwind::release::Release;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::time::{Duration, Instant};

/// A transition that takes longer may be waiting for a lock.
const PROMPT: Duration = Duration::from_micros(200);
/// How long attaching, or switching an event, waits for a transition that lingers.
pub(crate) const SWITCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_THREADS: usize = 1 << 20;

static ARE_POSSIBLE: AtomicBool = AtomicBool::new(false);
static CAN_DEADLOCK: AtomicBool = AtomicBool::new(false);
static INTERRUPTIBLES: OnceLock<[BootClass; 2]> = OnceLock::new();

/// Where HotSpot lists its threads, and marks those that are in a transition. Reading it calls nothing.
pub(crate) struct Transitions {
    memory: SafeFetch,
    /// The address of the pointer to the current `ThreadsList`.
    list: usize,
    list_length: usize,
    list_threads: usize,
    thread_flag: usize,
}

/// The application has begun to use virtual threads, or may have while classes were not watched.
pub(crate) fn note_possible() {
    ARE_POSSIBLE.store(true, Ordering::Release);
}

/// Whether code is in use that can wait for a virtual thread with a lock that a transition needs.
pub(crate) fn can_deadlock() -> bool {
    CAN_DEADLOCK.load(Ordering::Acquire) && ARE_POSSIBLE.load(Ordering::Acquire)
}

/// Makes [`note_class`] look for such code.
pub(crate) fn watch_classes(env: Env<'_>) {
    if INTERRUPTIBLES.get().is_none()
        && let Ok(channel) = env.boot_class(c"java/nio/channels/spi/AbstractInterruptibleChannel")
        && let Ok(selector) = env.boot_class(c"java/nio/channels/spi/AbstractSelector")
    {
        INTERRUPTIBLES.set([channel, selector]).ok();
    }
}

/// An interrupt closes a channel, or wakes a selector, under such a lock. The JDK's own for files, sockets and
/// pipes wait for no virtual thread there.
pub(crate) fn note_class(env: Env<'_>, class: Object<'_>, name: impl FnOnce() -> Option<String>) {
    let Some(bases) = INTERRUPTIBLES.get() else { return };
    // SAFETY: each is a class.
    let superclass = |class: Object<'_>| unsafe { env.superclass(class) };
    let is_interruptible = std::iter::successors(superclass(class), |it| superclass(it.get()))
        .any(|it| bases.iter().any(|base| env.same(it.get(), base.get())));
    let is_harmless = |name: String| {
        name.starts_with("sun.nio.ch.")
            || (name.starts_with("java.nio.channels.") && !name.contains('$'))
    };
    if is_interruptible && !name().is_some_and(is_harmless) {
        CAN_DEADLOCK.store(true, Ordering::Release);
    }
}

/// `jdk.tracePinnedThreads` prints from inside a transition. Virtual threads must be in use, as this would
/// initialise their class.
pub(crate) fn note_tracing(env: Env<'_>) {
    let class = env.find_class(c"java/lang/VirtualThread");
    let mode = class.map(|it| env.static_field(it.get(), c"TRACE_PINNING_MODE", c"I"));
    if matches!(mode, Some(Ok(Value::Int(1..)))) {
        CAN_DEADLOCK.store(true, Ordering::Release);
    }
}

/// For just before a call that waits for every transition. Says whether all those under way have been seen to end.
pub(crate) fn await_prompt(address_in_jvm: usize, timeout: Duration) -> bool {
    let transitions = ARE_POSSIBLE.load(Ordering::Acquire).then(|| Transitions::of(address_in_jvm));
    let Some(transitions) = transitions.flatten() else { return true };
    let start = Instant::now();
    while !transitions.end_promptly() {
        if start.elapsed() > timeout {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}

impl Transitions {
    /// `None` in releases whose transitions cannot wait for the application.
    pub(crate) fn of(address_in_jvm: usize) -> Option<&'static Self> {
        static FOUND: OnceLock<Option<Transitions>> = OnceLock::new();
        FOUND.get_or_init(|| Self::find(&VMStructs::load(address_in_jvm)?)).as_ref()
    }

    fn find(vm: &VMStructs) -> Option<Self> {
        // SAFETY: it is an `int`.
        let release = unsafe { vm.value("Abstract_VM_Version::_vm_major_version") }.ok()?;
        let memory = Release(release).runs_code_in_transitions().then(|| SafeFetch::find(vm))??;
        Some(Self {
            memory,
            list: vm.get("ThreadsSMRSupport::_java_thread_list").ok()?,
            list_length: vm.get("ThreadsList::_length").ok()?,
            list_threads: vm.get("ThreadsList::_threads").ok()?,
            thread_flag: vm.jvmci_offset(memory, c"JavaThread", c"_is_in_VTMS_transition")?,
        })
    }

    /// Whether the thread with this `JavaThread` is in one.
    pub(crate) fn include(&self, thread: usize) -> Option<bool> {
        Some(self.memory.field::<u8>(thread, self.thread_flag).ok()? != 0)
    }

    fn end_promptly(&self) -> bool {
        let Some(mut busy) = self.threads() else { return false };
        let start = Instant::now();
        loop {
            busy.retain(|thread| self.include(*thread) == Some(true));
            if busy.is_empty() || start.elapsed() > PROMPT {
                return busy.is_empty();
            }
        }
    }

    /// `None` if the list was replaced meanwhile.
    fn threads(&self) -> Option<Vec<usize>> {
        let memory = self.memory;
        let list: usize = memory.read(self.list).ok()?;
        let length = memory.field::<u32>(list, self.list_length).ok()? as usize;
        let first: usize = memory.field(list, self.list_threads).ok()?;
        let threads = (0..length.min(MAX_THREADS)).map(|at| memory.field(first, at * 8).ok());
        let threads = threads.collect::<Option<_>>()?;
        // The list is freed once it has been replaced, so the check must follow the loads from it.
        fence(Ordering::Acquire);
        (memory.read(self.list) == Ok(list)).then_some(threads)
    }
}
