//! Hands captures that were taken on their threads' behalf to the worker, which takes every step.

use crate::classes::ClassMatch;
use crate::gate::{Claim, Gate};
use crate::job::{Claims, Job, drop_claims};
use crate::published::Published;
use crate::queue::Queue;
use crate::request::StackRequest;
use crate::rule_set::RuleSet;
use crate::weight::{Amount, Weight};
use stackglot_model::{Capture, Methods, Purpose, Trigger, View};
use stackglot_policy::MAX_DEPTH;
use stackglot_resolve::hash;
use std::sync::Arc;

/// Takes samples for one rule set, whose methods are in one table.
pub struct Sampling {
    /// What to read for each.
    pub request: StackRequest,
    queue: Arc<Queue>,
    /// One for each trigger that it serves.
    classes: Vec<Arc<ClassMatch>>,
}

impl Sampling {
    /// For the policies on these triggers.
    pub fn new<M>(published: &Published<M>, triggers: &[Trigger], methods: &dyn Methods) -> Self {
        let rules = &published.rules;
        let gates = || rules.gates.iter().filter(|gate| triggers.contains(&gate.policy.on));
        let is_narrowed = gates().any(|gate| gate.policy.within.is_some());
        let has_guests = is_narrowed || gates().any(|gate| gate.policy.frames != View::Host);
        let purposes: &[_] = match (has_guests, gates().any(Gate::needs_site)) {
            (false, _) => &[],
            (true, false) => &[Purpose::Frames, Purpose::Owners],
            (true, true) => &[Purpose::Frames, Purpose::Owners, Purpose::Site],
        };
        let depth = gates().map(|gate| gate.policy.depth).max().filter(|_| !is_narrowed);
        let class = |trigger: &Trigger| Arc::new(ClassMatch::of_object(rules, *trigger, &[]));
        Self {
            request: StackRequest::with_purposes(
                rules,
                methods,
                depth.unwrap_or(MAX_DEPTH),
                purposes,
            )
            .with_labels(),
            queue: published.queue.clone(),
            classes: triggers.iter().map(class).collect(),
        }
    }

    /// Whether it is still what this rule set wants.
    pub fn is_of(&self, rules: &Arc<RuleSet>) -> bool {
        Arc::ptr_eq(&self.request.rules, rules)
            && self.request.had_contexts == rules.contexts.are_used()
    }

    /// Offers a sample that stands for so many nanoseconds.
    pub fn offer(&self, trigger: Trigger, nanoseconds: u64, mut capture: Capture) {
        let Some(class) = self.classes.iter().find(|class| class.trigger == trigger) else {
            return;
        };
        let (rules, amount) =
            (&self.request.rules, Amount { size: nanoseconds, value: nanoseconds });
        let mut draw = None;
        let claim = |policy: usize| {
            let gate = &rules.gates[policy];
            let has_state = |all: &Vec<_>| capture.thread.state.is_some_and(|it| all.contains(&it));
            gate.policy.state.as_ref().is_none_or(has_state).then_some(())?;
            let own = Weight::of(amount, &gate.policy, gate.finest, &mut draw)?;
            Some(Claim::new(policy, own))
        };
        let policies = rules.of_thread(class.host.policies, || &capture.thread.name);
        let claims: Claims = policies.iter().filter_map(claim).collect();
        if claims.is_empty() {
            return;
        }
        if !self.queue.has_room(|| hash(capture.frames.first())) {
            self.queue.note_overflow();
            return drop_claims(&rules.gates, &claims, Some(&class.host));
        }
        let class_files = self.request.complete(&mut capture);
        let mut job = Job::new(rules, class, capture, claims);
        (job._class_files, job.size) = (class_files, nanoseconds);
        self.queue.push(job);
    }
}
