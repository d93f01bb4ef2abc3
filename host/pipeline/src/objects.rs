//! The objects of allocations and locks, and their guest classes.
//!
//! A new object does not have its guest class until its constructor has run, so the worker names it.

use crate::job::Job;
use crate::rule_set::PolicySet;
use stackglot_model::{Snapshot, Trigger};
use stackglot_resolve::Guest;
use std::sync::{Arc, OnceLock};

/// How far below the top of a stack a guest's method that waits for a lock is looked for.
pub(crate) const LOCK_DEPTH: usize = 24;

/// The object of an event on the current thread.
pub trait EventObject {
    /// Keeps it until its guest class has been read, by this plugin's table of `objects`.
    fn keep(&self, guest: usize, table: usize) -> Option<Arc<dyn KeptObject>>;
    /// A reference that does not keep it.
    fn weak(&self) -> Option<Arc<dyn WeakObject>>;
}

/// An object whose guest class is to be read.
pub trait KeptObject: Send + Sync {
    /// `None` while it has none. Once it has been read, the object is let go.
    fn guest_class(&self) -> Option<Arc<GuestClass>>;
}

/// An object that is not kept alive.
pub trait WeakObject: Send + Sync {
    /// Whether the collector has taken it.
    fn is_collected(&self) -> bool;
}

/// What is remembered of one guest class.
pub struct GuestClass {
    state: Snapshot,
    names: OnceLock<Vec<String>>,
    /// The policies that set the traces of its exceptions.
    pub(crate) tracing: OnceLock<PolicySet>,
}

impl GuestClass {
    /// From what its plugin's plan has copied.
    pub fn new(state: Snapshot) -> Self {
        Self { state, names: OnceLock::new(), tracing: OnceLock::new() }
    }

    /// Its name and then its other names. The first time, this calls the plugin.
    pub(crate) fn names(&self, guest: &Guest) -> Option<&Vec<String>> {
        if self.names.get().is_none() {
            self.names.set(guest.plugin.name_class(&self.state).ok()?).ok();
        }
        self.names.get()
    }
}

/// The name of a job's guest class and then its other names, or none.
pub(crate) fn guest_names(job: &Job, await_constructor: impl FnOnce() -> bool) -> Vec<String> {
    let of_object = || {
        let (object, (guest, _)) = (job.object.as_ref()?, job.class.guest_objects?);
        let class = object
            .guest_class()
            .or_else(|| await_constructor().then(|| object.guest_class())?)?;
        class.names(&job.rules.resolver.guests[guest]).cloned()
    };
    of_object().or_else(|| of_lock(job)).unwrap_or_default()
}

/// One guest lock may be made of another, so the outermost counts.
fn of_lock(Job { capture, rules, class, .. }: &Job) -> Option<Vec<String>> {
    (class.trigger == Trigger::Lock && class.guest_objects.is_none()).then_some(())?;
    let guests = || rules.resolver.guests.iter().filter(|guest| guest.may_read_heap());
    capture.frames.iter().take(LOCK_DEPTH).rev().find_map(|frame| {
        let method = capture.methods.get(frame.method())?;
        let name = format!("{}.{}", method.class, method.name);
        guests().find_map(|guest| guest.manifest().locks.get(&name)).cloned()
    })
}
