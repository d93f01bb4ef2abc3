//! The triggers `cpu` and `wall`, whose stacks an agent thread hands over.

use crate::agent::Agent;
use parking_lot::Mutex;
use stackglot_jvm::{Env, Jvm};
use stackglot_model::{Capture, Methods, Trigger};
use stackglot_pipeline::Sampling;
use stackglot_plan::Plans;
use stackglot_sampler::{SampleSink, Sampler, Schedule, SinkSource};
use std::time::Duration;

/// Held while it changes, and so never by an application's thread.
static SAMPLER: Mutex<Option<Sampler>> = Mutex::new(None);

/// Samples by this schedule from now on, or not at all.
pub(crate) fn set(
    agent: &'static Agent,
    jvm: &'static Jvm,
    env: Env<'_>,
    schedule: Option<Schedule>,
) {
    let sampler = &mut *SAMPLER.lock();
    *sampler = None;
    let Some(schedule) = schedule else { return jvm.class_index.forget(env) };
    let trigger = if schedule.cpu.is_some() { Trigger::Cpu } else { Trigger::Wall };
    match Sampler::start(jvm, agent, schedule, agent.jvm.get().is_none()) {
        Ok(started) => *sampler = Some(started),
        Err(error) => {
            stackglot_model::notice(format!("`{}` captures nothing: {error}", trigger.name()))
        }
    }
}

/// Hands over the last samples, and takes no more until the next [`set`].
pub(crate) fn stop() {
    Jvm::get().inspect(|jvm| jvm.note_pin_tracing());
    // A reload may be inside the JVM, which is ending.
    if let Some(mut sampler) = SAMPLER.try_lock_for(Duration::from_secs(2)) {
        *sampler = None;
    }
}

impl SinkSource for Agent {
    fn sink(&self, triggers: &[Trigger], methods: &dyn Methods) -> Option<Box<dyn SampleSink>> {
        let sampling = Sampling::new(self.pipeline.current().as_ref()?, triggers, methods);
        Some(Box::new(Policies(Agent::get()?, sampling)))
    }
}

struct Policies(&'static Agent, Sampling);

impl SampleSink for Policies {
    fn plans(&self) -> &dyn Plans {
        &self.1.request
    }

    fn is_current(&self) -> bool {
        self.0.pipeline.current().as_ref().is_some_and(|published| self.1.is_of(&published.rules))
    }

    fn accept(&self, trigger: Trigger, nanoseconds: u64, sample: Capture) {
        self.1.offer(trigger, nanoseconds, sample);
    }
}
