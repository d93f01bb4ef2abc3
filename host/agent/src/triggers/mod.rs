//! Joins the JVM's events to the pipeline, one module for each kind.

pub(crate) mod backtraces;
pub(crate) mod errors;
pub(crate) mod exceptions;
pub(crate) mod marks;
pub(crate) mod objects;
pub(crate) mod occurrences;
pub(crate) mod recent;
pub(crate) mod samples;
pub(crate) mod thread;
mod unlinked;

use stackglot_jvm::{ObjectMap, Switches};
use stackglot_model::{Cache, Trigger};
use stackglot_pipeline::ClassMatch;
use stackglot_policy::{Policy, Trace};
use std::sync::Arc;

/// What is remembered about classes and tags while one rule set is in force.
#[derive(Default)]
pub(crate) struct Memory {
    exceptions: ObjectMap<exceptions::KnownClass>,
    /// The classes of occurrences, by trigger.
    objects: [ObjectMap<Arc<ClassMatch>>; Trigger::Dump as usize],
    guest_objects: objects::GuestObjects,
    /// Whether each receiver of a plugin's `own_trace` discards frames.
    own_traces: ObjectMap<bool>,
    tags: Cache<Box<str>, Arc<ClassMatch>, 1024>,
}

/// Which hooks the policies need.
pub(crate) fn switches(policies: &[Policy]) -> Switches {
    let any = |is_so: fn(&Policy) -> bool| policies.iter().any(is_so);
    Switches {
        constructors: any(|policy| {
            (policy.on.is_of_exceptions() && !policy.to.is_empty())
                || matches!(policy.trace, Some(Trace::Guest(_)))
        }),
        fill_in_stack_trace: any(|policy| policy.trace.is_some_and(|trace| trace != Trace::Keep)),
        backtraces: any(|policy| matches!(policy.trace, Some(Trace::None | Trace::Top(_)))),
        own_traces: any(|policy| policy.trace == Some(Trace::Fast)),
        reports: any(|policy| policy.on == Trigger::Error),
        parks: any(|policy| policy.on == Trigger::Lock),
        locals: any(|policy| policy.locals || policy.on == Trigger::JniError),
    }
}
