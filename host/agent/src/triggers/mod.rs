//! Joins the JVM's events to the pipeline, one module for each kind.

pub(crate) mod exceptions;
pub(crate) mod occurrences;
pub(crate) mod samples;

use stackglot_jvm::{ObjectMap, Switches, Triggers};
use stackglot_model::Trigger;
use stackglot_pipeline::ClassMatch;
use stackglot_policy::{Options, Policy, Rules, Trace};
use std::sync::Arc;

/// What is remembered about classes while one rule set is in force.
#[derive(Default)]
pub(crate) struct Memory {
    exceptions: ObjectMap<exceptions::KnownClass>,
    allocated: ObjectMap<Arc<ClassMatch>>,
    locked: ObjectMap<Arc<ClassMatch>>,
}

/// Which hooks the policies need.
pub(crate) fn switches(policies: &[Policy]) -> Switches {
    let any = |is_so: fn(&Policy) -> bool| policies.iter().any(is_so);
    Switches {
        made: any(|policy| {
            (policy.on == Trigger::Exception && !policy.to.is_empty())
                || matches!(policy.trace, Some(Trace::Guest(_)))
        }),
        filling: any(|policy| policy.trace.is_some_and(|trace| trace != Trace::Keep)),
        parks: any(|policy| policy.on == Trigger::Lock),
        locals: any(|policy| policy.locals || policy.on == Trigger::JniError),
    }
}

/// Which of the JVM's own events they need.
pub(crate) fn wanted(rules: &Rules, options: &Options) -> Triggers {
    let (cpu, wall) = (rules.finest(Trigger::Cpu), rules.finest(Trigger::Wall));
    Triggers {
        cpu,
        wall,
        alloc: rules.finest(Trigger::Alloc),
        lock: rules.finest(Trigger::Lock),
        jni_errors: rules.finest(Trigger::JniError).is_some(),
        forbids_perf_events: cpu.is_some() && options.forbids_perf_events,
        must_poll: cpu.or(wall).is_some() && options.must_poll,
    }
}
