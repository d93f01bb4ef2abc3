//! Joins the JVM's events to the pipeline, one module for each kind.

pub(crate) mod exceptions;
pub(crate) mod marks;
pub(crate) mod occurrences;
pub(crate) mod samples;
pub(crate) mod thread;

use crate::agent::Agent;
use stackglot_jvm::{Env, Jvm, ObjectMap, Switches, Triggers};
use stackglot_model::{Cache, Trigger};
use stackglot_pipeline::ClassMatch;
use stackglot_policy::{Options, Policy, Rules, Trace};
use stackglot_sampler::Schedule;
use std::sync::Arc;

/// What is remembered about classes and tags while one rule set is in force.
#[derive(Default)]
pub(crate) struct Memory {
    exceptions: ObjectMap<exceptions::KnownClass>,
    allocated: ObjectMap<Arc<ClassMatch>>,
    locked: ObjectMap<Arc<ClassMatch>>,
    tags: Cache<Box<str>, Arc<ClassMatch>, 1024>,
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

/// The triggers that need no hook.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Wanted {
    events: Triggers,
    samples: Option<Schedule>,
}

impl Wanted {
    pub(crate) fn by(rules: &Rules, options: &Options) -> Self {
        let (cpu, wall) = (rules.finest(Trigger::Cpu), rules.finest(Trigger::Wall));
        let (allows_perf_events, must_poll) = (!options.forbids_perf_events, options.must_poll);
        let events = Triggers {
            alloc: rules.finest(Trigger::Alloc),
            lock: rules.finest(Trigger::Lock),
            jni_errors: rules.finest(Trigger::JniError).is_some(),
        };
        Self {
            events,
            samples: cpu.or(wall).map(|_| Schedule { cpu, wall, allows_perf_events, must_poll }),
        }
    }

    /// Switches these on, and all others off.
    pub(crate) fn switch(self, jvm: &'static Jvm, env: Env<'_>) {
        let Some(agent) = Agent::get() else { return };
        stackglot_sampler::report_aborts(
            jvm,
            env,
            agent,
            stackglot_jvm::events::switch_triggers(jvm, self.events).jni_errors,
        );
        samples::set(agent, jvm, env, self.samples);
    }
}
