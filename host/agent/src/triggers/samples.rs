//! The triggers `cpu` and `wall`, whose stacks an agent thread hands over.

use crate::agent::Agent;
use stackglot_jvm::Audience;
use stackglot_model::{Capture, Trigger};
use stackglot_pipeline::Sampling;
use stackglot_plan::Plans;

pub(crate) fn audience(agent: &'static Agent, sampling: Sampling) -> Box<dyn Audience> {
    Box::new(Policies(agent, sampling))
}

struct Policies(&'static Agent, Sampling);

impl Audience for Policies {
    fn plans(&self) -> &dyn Plans {
        &self.1
    }

    fn is_current(&self) -> bool {
        self.0.pipeline.current().as_ref().is_some_and(|rules| self.1.is_of(&rules.live))
    }

    fn hear(&self, trigger: Trigger, nanoseconds: u64, sample: Capture) {
        self.1.offer(trigger, nanoseconds, sample);
    }
}
