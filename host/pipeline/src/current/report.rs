//! Makes the job for an error, with one for each of its causes.

use super::errors::{Origin, stack_of};
use super::offer::{candidates, describe};
use super::probe::Probe;
use crate::classes::ClassMatch;
use crate::event::{Event, EventThread};
use crate::gate::Claim;
use crate::job::{Claims, Job};
use crate::queue::Queue;
use crate::rule_set::RuleSet;
use crate::weight::Weight;
use stackglot_model::Fate;
use stackglot_resolve::hash;
use std::sync::Arc;
use std::time::SystemTime;

/// An error on its way to the queue.
pub struct Report(Job);

impl Report {
    /// `None` if no policy may want it. The worker takes every step.
    pub fn new<T: EventThread>(
        rules: &Arc<RuleSet>,
        class: &Arc<ClassMatch>,
        event: &Event<'_, T>,
        fate: Fate,
        origin: Option<Origin>,
    ) -> Option<Self> {
        let (mut probe, throwable) = (Probe::new(rules, class, event), event.throwable?);
        let claim = |policy| Claim::new(policy, Weight { events: 1, value: 0 });
        let claims: Claims = candidates(&mut probe).iter().map(claim).collect();
        (!claims.is_empty()).then_some(())?;
        let mut job = job_of(rules, class, &mut probe, origin, claims, fate)?;
        // A thread that ends by an error has left its span, so the labels of the throw stand in for those it lacks.
        job.capture.labels = probe.heap.labels(&rules.resolver).then(&job.capture.labels);
        // The JVM throws one object again and again, and its reports can be told apart only roughly.
        let may_be_omitted = |stack| match throwable.backtrace(&stack, 1).0.first() {
            Some(top) => throwable.may_be_omitted(&stack, *top),
            None => !throwable.has_backtrace(),
        };
        job.at_least = class.is_fast_throw && event.thread.stack().is_some_and(may_be_omitted);
        Some(Self(job))
    }

    /// Adds the stack of its next cause, which is the event's throwable.
    pub fn add_cause<T: EventThread>(
        &mut self,
        class: &Arc<ClassMatch>,
        event: &Event<'_, T>,
        origin: Option<Origin>,
    ) {
        let Job { rules, claims, causes, .. } = &mut self.0;
        let mut probe = Probe::new(rules, class, event);
        // This finds its guest class.
        probe.name();
        causes.extend(job_of(rules, class, &mut probe, origin, claims.clone(), Fate::Reported));
    }

    pub(crate) fn push_to(self, queue: &Queue) {
        if queue.has_room(|| hash(&self.0.capture.frames)) {
            queue.push(self.0);
        } else {
            queue.note_overflow();
            self.0.drop_claims();
        }
    }
}

fn job_of<T: EventThread>(
    rules: &Arc<RuleSet>,
    class: &Arc<ClassMatch>,
    probe: &mut Probe<'_, T>,
    origin: Option<Origin>,
    claims: Claims,
    fate: Fate,
) -> Option<Job> {
    let (mut capture, class_files) = stack_of(rules, class, probe.event, origin)?;
    capture.time = SystemTime::now();
    let mut job = Job::new(rules, class, capture, claims);
    (job._class_files, job.fate) = (class_files, Some(fate));
    describe(probe, &mut job);
    Some(job)
}
