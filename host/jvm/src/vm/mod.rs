//! The JVM's own interfaces: JNI, JVMTI, VMStructs and `SafeFetch`. Everything else is built on these.

mod java_thread;
mod reentrancy;
pub(crate) mod security;
mod unsafe_access;

pub use java_thread::JavaThread;
pub(crate) use java_thread::ThreadFields;
pub(crate) use reentrancy::{ReentrancyGuard, catch_panic};
pub(crate) use unsafe_access::instance_size;

use crate::jni::{Env, Global, JavaVm, Object, get_or_make};
use crate::jvmti::{Capabilities, Jvmti};
use crate::memory::SafeFetch;
use crate::vm_structs::VMStructs;
use crate::{Error, transitions};
use java_thread::AGENT_THREAD;
use jvmti_bindings::sys::jni::{JNI_EDETACHED, JNI_VERSION_1_8};
use jvmti_bindings::sys::jvmti::JVMTI_VERSION_1_2;
use stackglot_unwind::release::Release;
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use unsafe_access::UnsafeAccess;

/// The connection to the process's one JVM.
pub struct Vm {
    java_vm: JavaVm,
    /// Its tool interface.
    pub jvmti: Jvmti,
    /// `java.class.path`.
    pub class_path: String,
    /// The main class or jar, and its arguments.
    pub command: String,
    release: Release,
    keeps_source_maps: bool,
    structs: OnceLock<Option<VMStructs>>,
    memory: OnceLock<Option<SafeFetch>>,
    unsafe_access: OnceLock<Option<UnsafeAccess>>,
    threads: OnceLock<Result<ThreadFields, Error>>,
    thread_group: OnceLock<Option<Global>>,
    max_trace_depth: OnceLock<Option<usize>>,
    has_virtual_threads: AtomicBool,
    /// Rises before any class is redefined.
    redefinitions: AtomicU32,
}

impl Vm {
    /// # Safety
    /// `raw` is the process's `JavaVM`.
    pub(crate) unsafe fn connect(raw: *mut c_void) -> Result<Self, Error> {
        // SAFETY: by the contract. It starts with the address of its table of functions.
        let (java_vm, address_in_jvm) = unsafe { (JavaVm::from_raw(raw), *raw.cast::<usize>()) };
        if java_vm.get_env(JNI_VERSION_1_8).is_ok() {
            transitions::note_possible();
        }
        // Making a JVMTI environment in a running JVM waits for every transition.
        if !transitions::await_prompt(address_in_jvm, transitions::SWITCH_TIMEOUT) {
            return Err(Error::StuckTransition);
        }
        let jvmti = match java_vm.get_env(JVMTI_VERSION_1_2) {
            // SAFETY: that version is JVMTI's.
            Ok(raw) => unsafe { Jvmti::from_raw(raw.cast()) },
            Err(JNI_EDETACHED) => return Err(Error::Starting),
            Err(_) => return Err(Error::Jni("offer JVMTI")),
        };
        // Without this the JVM discards source maps as it loads classes. It can be had only at start-up.
        let keeps_source_maps =
            jvmti.set_capability(Capabilities::set_can_get_source_debug_extension, true).is_ok();
        // These cost the application nothing.
        for capability in [
            Capabilities::set_can_retransform_classes,
            Capabilities::set_can_get_source_file_name,
            Capabilities::set_can_get_line_numbers,
            Capabilities::set_can_get_bytecodes,
            Capabilities::set_can_get_thread_cpu_time,
        ] {
            jvmti.set_capability(capability, true)?;
        }
        Ok(Self {
            java_vm,
            jvmti,
            class_path: jvmti.property(c"java.class.path").unwrap_or_default(),
            command: jvmti.property(c"sun.java.command").unwrap_or_default(),
            release: Release(jvmti.release()?),
            keeps_source_maps,
            structs: OnceLock::new(),
            memory: OnceLock::new(),
            unsafe_access: OnceLock::new(),
            threads: OnceLock::new(),
            thread_group: OnceLock::new(),
            max_trace_depth: OnceLock::new(),
            has_virtual_threads: AtomicBool::new(false),
            redefinitions: AtomicU32::new(0),
        })
    }

    /// Looks up what it needs of the JDK's classes, once the JVM has started.
    pub(crate) fn prepare(&self, env: Env<'_>) -> Result<(), Error> {
        let threads = self.threads.get_or_init(|| ThreadFields::find(env, self.release));
        threads.as_ref().map_err(Clone::clone)?;
        self.thread_group.get_or_init(|| security::agent_thread_group(env));
        if self.release.runs_code_in_transitions() {
            transitions::watch_classes(env);
        }
        Ok(())
    }

    /// The JDK's feature release.
    pub fn release(&self) -> Release {
        self.release
    }

    /// Not so if the agent has come late.
    pub fn keeps_source_maps(&self) -> bool {
        self.keeps_source_maps
    }

    /// Makes the JIT keep dead variables, at a cost to the whole JVM. It works only while the agent is
    /// being loaded.
    pub fn keep_dead_locals(&self) -> Result<(), Error> {
        self.jvmti.set_capability(Capabilities::set_can_access_local_variables, true)
    }

    /// Has the JIT say from now on which method each instruction belongs to, so that samples land on the
    /// right one among those that it has inlined.
    pub fn describe_every_instruction(&self) {
        self.structs().inspect(|structs| structs.describe_every_instruction());
    }

    pub(crate) fn structs(&self) -> Option<&VMStructs> {
        self.structs.get_or_init(|| VMStructs::load(self.jvmti.address_in_jvm())).as_ref()
    }

    /// It cannot be asked for before the JVM has started.
    pub(crate) fn memory(&self) -> Option<SafeFetch> {
        *self.memory.get_or_init(|| SafeFetch::find(self.structs()?))
    }

    pub(crate) fn unsafe_access(&self, env: Env<'_>) -> Option<&UnsafeAccess> {
        get_or_make(&self.unsafe_access, || UnsafeAccess::find(env, self.structs()?)).as_ref()
    }

    /// The most frames of a throwable's trace, unless flags make that anything but the frames that are not hidden.
    #[inline]
    pub(crate) fn max_trace_depth(&self) -> Option<usize> {
        *self.max_trace_depth.get_or_init(|| {
            let structs = self.structs().filter(|it| it.flag("StackTraceInThrowable"))?;
            let shows_more = ["ShowHiddenFrames", "ShowCarrierFrames"].map(|it| structs.flag(it));
            // It is an `int` in later releases.
            let depth = structs.size_flag("MaxJavaStackTraceDepth")? as u32 as usize;
            (shows_more == [false; 2]).then_some(if depth == 0 { i32::MAX as usize } else { depth })
        })
    }

    /// Whether the JVM runs with `-Xcheck:jni`.
    pub fn checks_jni(&self) -> bool {
        self.structs().is_some_and(|structs| structs.flag("CheckJNICalls"))
    }

    /// Runs `work` on the current thread, attached to the JVM for just that long, so that the
    /// application does not see a thread of ours. Exceptions made meanwhile are not reported.
    pub fn attached<T>(&self, work: impl FnOnce(Env<'_>) -> T) -> Result<T, Error> {
        let _guard = ReentrancyGuard::enter();
        let group = self.thread_group.get().and_then(Option::as_ref);
        self.java_vm.attached(AGENT_THREAD, group.map(Global::get), work)
    }

    #[inline]
    pub(crate) fn threads(&self) -> Option<&ThreadFields> {
        self.threads.get()?.as_ref().ok()
    }

    /// `None` if the object is no `Thread`.
    #[inline]
    pub fn thread<'a>(&'static self, env: Env<'a>, object: Object<'a>) -> Option<JavaThread<'a>> {
        self.threads()?.checked(env, object)
    }

    /// Whether the application has begun to use them, as far as classes have been watched.
    pub fn has_virtual_threads(&self) -> bool {
        self.has_virtual_threads.load(Ordering::Acquire)
    }

    /// Comes before anything that may switch an event off, or ask for several stacks.
    pub fn note_pin_tracing(&self) {
        static IS_READ: AtomicBool = AtomicBool::new(false);
        if self.release.runs_code_in_transitions()
            && self.has_virtual_threads()
            && !IS_READ.load(Ordering::Acquire)
        {
            IS_READ.store(self.attached(transitions::note_tracing).is_ok(), Ordering::Release);
        }
    }

    /// Says whether that is news.
    pub(crate) fn set_has_virtual_threads(&self) -> bool {
        !self.has_virtual_threads.swap(true, Ordering::AcqRel)
    }

    /// What is remembered of a method holds only while this number stays the same.
    #[inline]
    pub fn epoch(&self) -> u32 {
        self.redefinitions.load(Ordering::Acquire)
    }

    pub(crate) fn next_epoch(&self) {
        self.redefinitions.fetch_add(1, Ordering::AcqRel);
    }
}

/// Whether the JDK's code can be called. A class whose initialiser overflows the stack is lost to the
/// application too.
pub(crate) fn has_room_for_java() -> bool {
    stacker::remaining_stack() >= Some(160 << 10)
}
