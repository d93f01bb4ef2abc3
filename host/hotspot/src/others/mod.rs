//! Reads other threads' stacks.
//!
//! A thread that is not running is read as it lies, and its CPU clock shows afterwards that it has not
//! moved. Only threads that have moved are suspended, and read again.

mod dump;
mod last_seen;
mod locals;
mod locks;
mod look;
mod suspension;

pub(crate) use last_seen::LastSeen;
pub(crate) use look::{Look, Stamp, read_plans};

use crate::jni::{Env, Global, Local, Object};
use crate::jvm::Jdk;
use crate::threads::JavaThread;
use crate::walker::Names;
use crate::walker::outside::Sight;
use crate::{Here, Jvm};
use stackglot_stack::{HostFrame, MethodId, Methods, Plans, Sample};
use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;
use std::time::Duration;
use suspension::Suspension;

/// In the first, nobody is suspended; in the last, everybody.
const ROUNDS: usize = 4;
/// How often, and how long apart, a suspended thread is given a chance to come to rest.
const SETTLINGS: usize = 10;
const SETTLING: Duration = Duration::from_micros(200);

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
    jdk: &'static Jdk,
    env: Env<'a>,
    sight: Option<Sight>,
    names: Arc<Names>,
    /// The current thread's id, where it may be among those that are read.
    own: Option<i64>,
    classes: OnceCell<Option<crate::raw_heap::RawClasses>>,
    /// By id, the threads of a dump that wait for another.
    waiters: RefCell<foldhash::HashMap<i64, Global>>,
    /// Whether each method can hold a monitor.
    locking: RefCell<foldhash::HashMap<MethodId, bool>>,
    /// Stacks that were found to hold no monitor.
    unlocked: RefCell<foldhash::HashSet<Vec<HostFrame>>>,
    /// Why running threads are not stopped.
    unstoppable: Cell<Option<&'static str>>,
    /// Why locks are missing.
    lockless: Cell<Option<&'static str>>,
}

/// Some `Thread` objects.
pub struct Threads<'a>(pub(crate) Vec<Local<'a>>);

impl<'a> Here<'a> {
    /// A reader of other threads.
    pub fn others(&self) -> Option<Others<'a>> {
        Some(Others { own: Some(self.java_thread().id()), ..Others::new(self.jvm, self.env)? })
    }
}

impl<'a> Others<'a> {
    /// It needs [`Jvm::hook`] first.
    pub fn new(jvm: &'static Jvm, env: Env<'a>) -> Option<Self> {
        let walker = jvm.walker()?;
        match walker.sight(env).filter(|_| jvm.class_index.follow(jvm, env).is_ok()) {
            Some(sight) => Self::with(jvm, env, sight),
            None => Self::of_table(jvm, env, walker.names().clone()),
        }
    }

    pub(crate) fn with(jvm: &'static Jvm, env: Env<'a>, sight: Sight) -> Option<Self> {
        let names = sight.names.clone();
        Some(Self { sight: Some(sight), ..Self::of_table(jvm, env, names)? })
    }

    fn of_table(jvm: &'static Jvm, env: Env<'a>, names: Arc<Names>) -> Option<Self> {
        let (sight, own, classes, waiters, locking, unlocked, unstoppable, lockless) =
            Default::default();
        Some(Self {
            jvm,
            jdk: jvm.jdk()?,
            env,
            sight,
            names,
            own,
            classes,
            waiters,
            locking,
            unlocked,
            unstoppable,
            lockless,
        })
    }

    /// The table that its samples use.
    pub fn methods(&self) -> &dyn Methods {
        &*self.names
    }

    /// What its samples so far have lacked, and why.
    pub fn shortfalls(&self) -> impl Iterator<Item = String> + use<> {
        let running = |why| {
            format!("{why}, so running threads have no interpreted frames, variables or locks")
        };
        self.unstoppable
            .get()
            .map(running)
            .into_iter()
            .chain(self.lockless.get().map(str::to_owned))
    }

    pub(crate) fn thread<'t>(&self, object: Object<'t>) -> Option<JavaThread<'t>>
    where
        'a: 't,
    {
        self.jdk.threads.checked(self.env, object)
    }

    /// One snapshot of them all; `None` for a thread that is not alive.
    pub fn read(
        &self,
        threads: &Threads<'_>,
        reading: &Reading<'_>,
    ) -> Option<Vec<Option<Sample>>> {
        let threads: Option<Vec<_>> =
            threads.0.iter().map(|thread| self.thread(thread.get())).collect();
        Some(self.read_all(&threads?, reading, true))
    }

    fn read_all(
        &self,
        threads: &[JavaThread<'_>],
        reading: &Reading<'_>,
        is_one_instant: bool,
    ) -> Vec<Option<Sample>> {
        let mut looks: Vec<_> = threads.iter().map(|_| Look::Moving).collect();
        let (mut suspension, mut is_held) = (None::<Suspension>, vec![false; threads.len()]);
        for round in 0..ROUNDS {
            let is_last = round == ROUNDS - 1 && is_one_instant;
            let is_due = |index: &usize| {
                matches!(looks[*index], Look::Moving) || (is_last && !is_held[*index])
            };
            if !looks.iter().any(|look| matches!(look, Look::Moving)) {
                break;
            }
            let due: Vec<_> = (0..threads.len()).filter(is_due).collect();
            if round > 0 && suspension.is_none() && self.unstoppable.get().is_none() {
                suspension = Suspension::begin(self.jvm)
                    .inspect_err(|why| self.unstoppable.set(Some(why)))
                    .ok();
            }
            if let Some(suspension) = &mut suspension {
                let is_spared = |thread: JavaThread<'_>| {
                    self.own == Some(thread.id()) || thread.is_carrying() || thread.is_the_agents()
                };
                due.iter().for_each(|&index| {
                    is_held[index] =
                        !is_spared(threads[index]) && suspension.add(self.env, threads[index])
                });
            }
            for &index in &due {
                looks[index] = if is_held[index] {
                    self.look_at_held(threads[index], reading)
                } else {
                    self.look(threads[index], reading)
                };
            }
            if reading.locks {
                let is_due = |(index, _): &(usize, _)| due.binary_search(index).is_ok();
                let seen = looks.iter_mut().enumerate().filter(is_due);
                self.add_locks(
                    seen.filter_map(|(index, look)| look.subject(threads[index])).collect(),
                );
            }
            let is_void = suspension.as_ref().is_some_and(Suspension::has_lapsed);
            for (index, look) in looks.iter_mut().enumerate() {
                let has_moved = match look {
                    _ if is_held[index] => is_void,
                    Look::Seen(_, Some(stamp))
                        if is_one_instant || due.binary_search(&index).is_ok() =>
                    {
                        !self.holds(threads[index], stamp)
                    }
                    _ => false,
                };
                if has_moved {
                    *look = Look::Moving;
                }
            }
            if is_void {
                self.unstoppable.set(Some(suspension::TOO_SLOW));
                break;
            }
        }
        drop(suspension);
        let finish = |(look, thread): (Look, &JavaThread<'_>)| match look {
            Look::Seen(sample, _) => Some(*sample),
            Look::Moving => self.trace(*thread, reading),
            Look::Ended => None,
        };
        looks.into_iter().zip(threads).map(finish).collect()
    }

    /// A suspended thread takes a moment to stop, and goes on in native code. Its Java frames stay.
    fn look_at_held(&self, thread: JavaThread<'_>, reading: &Reading<'_>) -> Look {
        // Only variables need more than JVMTI can give.
        for _ in 0..if reading.is_secret.is_some() { SETTLINGS } else { 0 } {
            match self.look(thread, reading) {
                Look::Seen(_, Some(stamp)) if !self.holds(thread, &stamp) => {}
                Look::Moving => {}
                look => return look,
            }
            std::thread::sleep(SETTLING);
        }
        let Some(mut sample) = self.trace(thread, reading) else { return Look::Ended };
        sample.states = read_plans(
            &crate::JniHeap::of(self.jvm, self.env, thread.object),
            reading.plans,
            &sample.frames,
        );
        Look::Seen(Box::new(sample), None)
    }
}
