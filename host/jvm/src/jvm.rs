//! The JVM that has loaded the agent.

use crate::class_file::ClassFiles;
use crate::class_index::ClassIndex;
use crate::classes::Classes;
use crate::hook::Hooks;
use crate::jni::{Env, FieldId, Global, JavaVm, Object, get_or_make};
use crate::jvmti::Jvmti;
use crate::kept::SoftReferences;
use crate::lines::Lines;
use crate::memory::SafeFetch;
use crate::peek::Peek;
use crate::threads::{AGENT_THREAD, JavaThread, ThreadFields};
use crate::traces::Traces;
use crate::triggers::Watching;
use crate::vm_structs::VMStructs;
use crate::{Listener, Walker, events, transitions};
use jvmti_bindings::sys::jni::{JNI_EDETACHED, JNI_VERSION_1_8};
use jvmti_bindings::sys::jvmti::JVMTI_VERSION_1_2;
use stackglot_unwind::release::Release;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

/// Something that the JVM would not do.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A JVMTI function, and the error code that it returned.
    #[error("JVMTI {0} failed with error {1}")]
    Jvmti(&'static str, i32),
    /// What JNI was asked to do.
    #[error("the JVM could not {0}")]
    Jni(&'static str),
    /// A class, and why the agent cannot add its hook.
    #[error("cannot add a hook to {0}: {1}")]
    Rewrite(String, String),
    /// Such a JVM can crash if one of its own classes is changed.
    #[error("this JVM is recording a class data archive or an AOT cache")]
    Archiving,
    /// A capability that only one agent can have.
    #[error("another agent in this JVM already {0}")]
    Taken(&'static str),
    /// What the operating system was asked to do, and its answer.
    #[error("cannot {0}: {1}")]
    System(&'static str, String),
    /// The library was named twice on the command line.
    #[error("the agent is already loaded in this JVM")]
    AlreadyLoaded,
    /// A JVM takes requests to attach some time before it offers JVMTI.
    #[error("the JVM has not finished starting; try again")]
    Starting,
    /// Switching a JVMTI event just now could stop every virtual thread for good.
    #[error("a virtual thread is stuck in mounting or unmounting; try again")]
    StuckTransition,
}

/// The process's one JVM.
pub struct Jvm {
    vm: JavaVm,
    keeps_source_maps: bool,
    /// Its tool interface.
    pub jvmti: Jvmti,
    /// Who receives its events.
    pub listener: &'static dyn Listener,
    pub(crate) hooks: Hooks,
    pub(crate) classes: Classes,
    pub(crate) class_files: ClassFiles,
    pub(crate) class_index: ClassIndex,
    pub(crate) lines: Lines,
    pub(crate) watching: Watching,
    structs: OnceLock<Option<VMStructs>>,
    memory: OnceLock<Option<SafeFetch>>,
    peek: OnceLock<Option<Peek>>,
    pub(crate) jdk: OnceLock<Result<Jdk, Error>>,
    walker: OnceLock<Walker>,
    has_virtual_threads: AtomicBool,
    /// Rises before any class is redefined.
    redefinitions: AtomicU32,
}

/// The classes and fields of the JDK that the agent reads.
pub(crate) struct Jdk {
    pub(crate) message: FieldId,
    pub(crate) cause: FieldId,
    pub(crate) suppressed: FieldId,
    pub(crate) threads: ThreadFields,
    thread_group: Option<Global>,
    pub(crate) soft_references: SoftReferences,
    pub(crate) traces: Traces,
}

static JVM: OnceLock<Jvm> = OnceLock::new();

impl Jvm {
    /// Connects to the JVM, and sends its events to `listener`.
    ///
    /// # Safety
    /// `vm` is the `JavaVM` that was passed to `Agent_OnLoad` or `Agent_OnAttach`, which is still running.
    pub unsafe fn load(
        vm: *mut c_void,
        listener: &'static dyn Listener,
    ) -> Result<&'static Self, Error> {
        if JVM.get().is_some() {
            return Err(Error::AlreadyLoaded);
        }
        // SAFETY: by the contract. It starts with the address of its table of functions.
        let (vm, address_in_jvm) = unsafe { (JavaVm::from_raw(vm), *vm.cast::<usize>()) };
        if vm.get_env(JNI_VERSION_1_8).is_ok() {
            transitions::note_possible();
        }
        // Making a JVMTI environment in a running JVM waits for every transition.
        if !transitions::await_prompt(address_in_jvm, transitions::SWITCH_TIMEOUT) {
            return Err(Error::StuckTransition);
        }
        let jvmti = match vm.get_env(JVMTI_VERSION_1_2) {
            // SAFETY: that version is JVMTI's.
            Ok(raw) => unsafe { Jvmti::from_raw(raw.cast()) },
            Err(JNI_EDETACHED) => return Err(Error::Starting),
            Err(_) => return Err(Error::Jni("offer JVMTI")),
        };
        // Without this the JVM discards source maps as it loads classes. It can be had only at start-up.
        let keeps_source_maps =
            jvmti.hold(|wanted, on| wanted.set_can_get_source_debug_extension(on), true).is_ok();
        // These cost the application nothing.
        jvmti.hold(
            |wanted, on| {
                wanted.set_can_retransform_classes(on);
                wanted.set_can_get_source_file_name(on);
                wanted.set_can_get_line_numbers(on);
                wanted.set_can_get_bytecodes(on);
                wanted.set_can_get_thread_cpu_time(on);
            },
            true,
        )?;
        let jvm = JVM.get_or_init(|| Self {
            vm,
            keeps_source_maps,
            jvmti,
            listener,
            hooks: Hooks::default(),
            classes: Classes::default(),
            class_files: ClassFiles::default(),
            class_index: ClassIndex::default(),
            lines: Lines::default(),
            watching: Watching::default(),
            structs: OnceLock::new(),
            memory: OnceLock::new(),
            peek: OnceLock::new(),
            jdk: OnceLock::new(),
            walker: OnceLock::new(),
            has_virtual_threads: AtomicBool::new(false),
            redefinitions: AtomicU32::new(0),
        });
        events::subscribe(jvmti)?;
        Ok(jvm)
    }

    /// The feature release, such as 21.
    pub fn release(&self) -> Option<u32> {
        self.jvmti.release().ok()
    }

    /// See [`Release::runs_code_in_transitions`].
    pub fn runs_code_in_transitions(&self) -> bool {
        self.release().is_some_and(|release| Release(release).runs_code_in_transitions())
    }

    /// Not so if the agent has come late.
    pub fn keeps_source_maps(&self) -> bool {
        self.keeps_source_maps
    }

    /// Makes the JIT keep dead variables, at a cost to the whole JVM. It works only while the agent is
    /// being loaded.
    pub fn keep_dead_locals(&self) -> Result<(), Error> {
        self.jvmti.hold(|wanted, on| wanted.set_can_access_local_variables(on), true)
    }

    /// Makes the hooks also report what the JVM throws with no constructor, at a cost to every throw
    /// from now on. It works only while the agent is being loaded.
    pub fn report_bare_throwables(&self) -> Result<(), Error> {
        self.jvmti.hold(
            |wanted, on| {
                wanted.set_can_generate_exception_events(on);
            },
            true,
        )?;
        self.hooks.reports_bare.store(true, Ordering::Relaxed);
        Ok(())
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

    pub(crate) fn peek(&self, env: Env<'_>) -> Option<&Peek> {
        get_or_make(&self.peek, || Peek::find(env, self.structs()?)).as_ref()
    }

    #[inline]
    pub(crate) fn jdk(&self) -> Option<&Jdk> {
        self.jdk.get()?.as_ref().ok()
    }

    /// `None` until it is loaded. A signal handler may call this.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        JVM.get()
    }

    /// Looks up what captures need. It runs once, before any hook is placed.
    pub(crate) fn prepare(&'static self, env: Env<'_>) -> Result<&'static Jdk, Error> {
        let jdk = self.jdk.get_or_init(|| Jdk::find(env, self.jvmti));
        let jdk = jdk.as_ref().map_err(Clone::clone)?;
        self.class_files.prepare(self, env);
        if self.runs_code_in_transitions() {
            transitions::watch_classes(env);
        }
        self.walker.get_or_init(|| Walker::new(self, env, jdk));
        Ok(jdk)
    }

    /// The stack walker, once [`Jvm::watch_classes`] has succeeded.
    #[inline]
    pub fn walker(&self) -> Option<&Walker> {
        self.walker.get()
    }

    /// Runs `work` on the current thread, attached to the JVM for just that long, so that the
    /// application does not see a thread of ours. Exceptions made meanwhile are not reported.
    pub fn attached<T>(&self, work: impl FnOnce(Env<'_>) -> T) -> Result<T, Error> {
        let _quiet = events::Quiet::enter();
        let group = self.jdk().and_then(|jdk| jdk.thread_group.as_ref());
        self.vm.attached(AGENT_THREAD, group.map(Global::get), work)
    }

    /// `None` if the object is no `Thread`.
    #[inline]
    pub fn thread<'a>(&'static self, env: Env<'a>, object: Object<'a>) -> Option<JavaThread<'a>> {
        self.jdk()?.threads.checked(env, object)
    }

    /// Whether the application has begun to use them, as far as classes have been watched.
    pub fn has_virtual_threads(&self) -> bool {
        self.has_virtual_threads.load(Ordering::Acquire)
    }

    /// A class of this name is being loaded, or has been.
    pub(crate) fn note_class(&self, name: &str) {
        if name.starts_with("java.lang.VirtualThread$")
            && !self.has_virtual_threads.swap(true, Ordering::AcqRel)
        {
            transitions::note_possible();
            self.listener.virtual_threads_starting(self);
        }
        // It prints from inside a transition.
        if name == "java.lang.PinnedThreadPrinter" {
            transitions::note_deadlock_risk();
        }
        self.listener.class_loading(name);
    }

    /// The names of a class and of its superclasses, nearest first.
    pub(crate) fn lineage(&self, env: Env<'_>, class: Object<'_>) -> Result<Vec<Arc<str>>, Error> {
        let mut names = Vec::new();
        self.for_lineage(env, class, |_, name| {
            names.push(name.into());
            Ok(())
        })?;
        Ok(names)
    }

    pub(crate) fn for_lineage(
        &self,
        env: Env<'_>,
        class: Object<'_>,
        mut visit: impl FnMut(Object<'_>, String) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut current = env.local(class);
        while let Some(class) = current {
            visit(class.get(), self.jvmti.class_name(class.get())?)?;
            // SAFETY: JVMTI has just accepted it as a class.
            current = unsafe { env.superclass(class.get()) };
        }
        Ok(())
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

impl Jdk {
    fn find(env: Env<'_>, jvmti: Jvmti) -> Result<Self, Error> {
        let throwable = env.boot_class(c"java/lang/Throwable")?;
        Ok(Self {
            message: env.field_id(throwable.get(), c"detailMessage", c"Ljava/lang/String;")?,
            cause: env.field_id(throwable.get(), c"cause", c"Ljava/lang/Throwable;")?,
            suppressed: env.field_id(
                throwable.get(),
                c"suppressedExceptions",
                c"Ljava/util/List;",
            )?,
            threads: ThreadFields::find(env, jvmti.release()?)?,
            thread_group: crate::security::agent_thread_group(env),
            soft_references: SoftReferences::find(env)?,
            traces: Traces::find(env, throwable)?,
        })
    }
}
