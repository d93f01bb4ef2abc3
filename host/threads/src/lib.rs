//! Reads other threads' stacks.
//!
//! A thread that is not running is read as it lies, and its CPU clock shows afterwards that it has not
//! moved. Only threads that have moved are suspended, or else held by a signal, and read again.
#![allow(unsafe_code, reason = "signals and timers are system calls")]

mod delegate;
mod dump;
pub mod hold;
mod last_seen;
mod limits;
mod locks;
mod look;
mod rounds;
pub mod signal;
mod suspension;
pub mod system;
mod unsuspended;

pub use limits::Limits;
pub use look::{Look, Stamp};
pub use suspension::await_suspension;

use stackglot_jvm::{
    AsyncWalker, Env, Global, HeapObject, Here, JavaThread, JniHeap, Jvm, MethodCache, Object,
    RawLocals, Threads,
};
use stackglot_model::{Capture, HostFrame, MethodId, Methods};
use stackglot_plan::Plans;
use stackglot_unwind::chunks;
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

/// How long the first readers wait for the native walker.
const SELF_CHECK_TIMEOUT: Duration = Duration::from_secs(3);

const SPREAD: &str = "a set of stacks may not be from one instant, since this JVM could not safely read \
    them together";

/// What to read of each thread.
#[derive(Clone, Copy)]
pub struct Reading<'r> {
    /// For interpreters' state.
    pub plans: &'r dyn Plans,
    /// With locals: whether a field's name marks it as secret.
    pub is_secret: Option<&'r dyn Fn(&str) -> bool>,
    /// Whether frames have their locks.
    pub locks: bool,
}

impl<'r> Reading<'r> {
    /// Frames alone.
    pub fn frames(plans: &'r dyn Plans) -> Self {
        Self { plans, is_secret: None, locks: false }
    }
}

/// A reader of threads, for the current one.
pub struct Others<'a> {
    jvm: &'static Jvm,
    env: Env<'a>,
    sight: Option<AsyncWalker>,
    names: Arc<MethodCache>,
    /// The current thread's id, where it may be among those that are read.
    own: Option<i64>,
    locals: Option<RawLocals<'a>>,
    /// By id, the threads of a dump that wait for another.
    waiters: RefCell<foldhash::HashMap<i64, Global>>,
    /// Whether each method can hold a monitor.
    locking: RefCell<foldhash::HashMap<MethodId, bool>>,
    /// Stacks that were found to hold no monitor.
    unlocked: RefCell<foldhash::HashSet<Vec<HostFrame>>>,
    /// Whether the current thread is halfway through mounting or unmounting a virtual thread.
    is_in_transition: bool,
    holds: RefCell<Vec<Option<unsuspended::Held>>>,
    /// Why running threads are not suspended.
    unstoppable: Cell<Option<&'static str>>,
    /// Whether a sample lacks something for that reason.
    has_gaps: Cell<bool>,
    /// Whether a set may not be from one instant.
    is_spread: Cell<bool>,
    /// Why locks are missing.
    lockless: Cell<Option<&'static str>>,
}

impl<'a> Others<'a> {
    /// For an application's thread, which may be among those that it reads.
    pub fn on_application_thread(here: &Here<'a>) -> Option<Self> {
        Some(Self {
            own: Some(here.java_thread().id()),
            is_in_transition: here.jvm.walker()?.is_in_transition(here.env),
            ..Self::new(here.jvm, here.env)?
        })
    }

    /// It needs [`install_hooks`](stackglot_jvm::events::install_hooks) first.
    pub fn new(jvm: &'static Jvm, env: Env<'a>) -> Option<Self> {
        let walker = jvm.walker()?;
        walker.await_self_check(SELF_CHECK_TIMEOUT);
        let Some(sight) = walker.async_walker(env) else { return Self::through_jvmti(jvm, env) };
        jvm.class_index.follow(env);
        Self::with(jvm, env, sight)
    }

    /// One that does without the native walker.
    pub fn through_jvmti(jvm: &'static Jvm, env: Env<'a>) -> Option<Self> {
        Self::of_table(jvm, env, jvm.walker()?.methods().clone())
    }

    /// One that uses this walker.
    pub fn with(jvm: &'static Jvm, env: Env<'a>, sight: AsyncWalker) -> Option<Self> {
        let names = sight.methods.clone();
        let locals = Some(RawLocals::new(env, sight.clone()));
        Some(Self { sight: Some(sight), locals, ..Self::of_table(jvm, env, names)? })
    }

    fn of_table(jvm: &'static Jvm, env: Env<'a>, names: Arc<MethodCache>) -> Option<Self> {
        Some(Self {
            jvm,
            env,
            sight: None,
            names,
            own: None,
            locals: None,
            waiters: RefCell::default(),
            locking: RefCell::default(),
            unlocked: RefCell::default(),
            is_in_transition: false,
            holds: RefCell::default(),
            unstoppable: Cell::default(),
            has_gaps: Cell::default(),
            is_spread: Cell::default(),
            lockless: Cell::default(),
        })
    }

    /// The table that its samples use.
    pub fn methods(&self) -> &dyn Methods {
        &*self.names
    }

    /// What its samples so far have lacked, and why.
    pub fn shortfalls(&self) -> impl Iterator<Item = String> + use<> {
        let running = |why| {
            format!(
                "{why}, so running threads have no locks, and some may have only their Java frames"
            )
        };
        self.unstoppable
            .get()
            .filter(|_| self.has_gaps.get())
            .map(running)
            .into_iter()
            .chain(self.lockless.get().map(str::to_owned))
            .chain(self.is_spread.get().then(|| SPREAD.to_owned()))
    }

    /// `None` if the object is no `Thread`.
    pub fn thread<'t>(&self, object: Object<'t>) -> Option<JavaThread<'t>>
    where
        'a: 't,
    {
        self.jvm.thread(self.env, object)
    }

    /// The virtual thread that a platform thread is running.
    pub fn mounted_on(&self, carrier: JavaThread<'_>) -> Option<HeapObject<'a>> {
        let heap = carrier.is_carrying().then(|| JniHeap::new(self.jvm.heap, self.env))?;
        chunks::mounted_on(&heap, &heap.object(carrier.object)?)
    }

    /// One snapshot of them all; `None` for a thread that is not alive.
    pub fn read(
        &self,
        threads: &Threads<'_>,
        reading: &Reading<'_>,
    ) -> Option<Vec<Option<Capture>>> {
        let threads: Option<Vec<_>> =
            threads.0.iter().map(|thread| self.thread(thread.get())).collect();
        Some(self.read_all(&threads?, reading, true))
    }
}
