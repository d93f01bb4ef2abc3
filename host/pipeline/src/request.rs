//! What to read of stacks that are captured on their threads' behalf: for samples, dumps and `Stacks.of`.

use crate::contexts;
use crate::finish::new_record;
use crate::rule_set::RuleSet;
use crate::weight::Weight;
use stackglot_model::{Capture, ClassFileHold, HostFrame, Methods, Purpose, Record, Trigger, View};
use stackglot_plan::{Attachments, GuestPlan, Plans};
use stackglot_resolve::{Resolved, RoleTable, hold_class_files};
use std::sync::Arc;

/// What one rule set wants of captures whose methods are in one table.
pub struct StackRequest {
    pub(crate) rules: Arc<RuleSet>,
    roles: Arc<RoleTable>,
    plans: Vec<GuestPlan>,
    /// In shown frames.
    depth: u32,
    pub(crate) had_contexts: bool,
    /// Whether plugins will be asked about the frames.
    has_guests: bool,
}

impl StackRequest {
    /// For stacks that someone has asked for, in the mixed view.
    pub fn new(rules: &Arc<RuleSet>, methods: &dyn Methods, depth: u32, with_locals: bool) -> Self {
        let purposes: &[_] =
            if with_locals { &[Purpose::Frames, Purpose::Variables] } else { &[Purpose::Frames] };
        Self::with_purposes(rules, methods, depth, purposes)
    }

    /// The same for records, which have labels too.
    pub fn with_labels(mut self) -> Self {
        self.plans.extend_from_slice(self.rules.resolver.label_plans());
        self
    }

    pub(crate) fn with_purposes(
        rules: &Arc<RuleSet>,
        methods: &dyn Methods,
        depth: u32,
        purposes: &[Purpose],
    ) -> Self {
        let is_readable =
            |plan: &&GuestPlan| plan.reads.values().any(|read| read.exception.is_none());
        Self {
            rules: rules.clone(),
            roles: rules.resolver.roles(methods),
            plans: rules
                .resolver
                .plans(|it| purposes.contains(&it))
                .filter(is_readable)
                .cloned()
                .collect(),
            depth,
            had_contexts: rules.contexts.are_used(),
            has_guests: purposes.contains(&Purpose::Frames),
        }
    }

    /// Whether every frame means itself, so that no capture need be resolved.
    pub fn is_plain(&self) -> bool {
        self.rules.resolver.guests.is_empty() && !self.had_contexts
    }

    /// Resolves a capture on the current thread, which can call the plugins.
    pub fn resolve(&self, capture: &mut Capture) -> Resolved {
        let _class_files = self.complete(capture);
        self.rules.resolve_with_locals(capture, View::Mixed, self.depth)
    }

    /// The same, as a dump's record.
    pub fn record(&self, mut capture: Capture, cpu_time: u64) -> Record {
        let (resolved, weight) =
            (self.resolve(&mut capture), Weight { events: 1, value: cpu_time });
        new_record(
            &self.rules,
            Trigger::Dump.name().into(),
            Trigger::Dump,
            weight,
            &capture,
            resolved,
        )
    }

    /// Adds what the capture's own thread would have, and holds the class files that it will need.
    pub(crate) fn complete(&self, capture: &mut Capture) -> Option<ClassFileHold> {
        for state in &mut capture.states {
            // The thread was stopped at any instruction, so its state may be anything.
            state.error = None;
            if state.purpose == Purpose::Frames {
                state.snapshot.mark_as_sample();
            }
        }
        capture.slots.take_if(|slots| slots.is_empty());
        if capture.states.iter().any(|state| state.purpose == Purpose::Variables) {
            capture.slots.get_or_insert_default();
        }
        if capture.is_whole {
            let open = self.rules.contexts.at(capture.thread.id, capture.moment);
            capture.contexts = contexts::place(open, capture.methods.serial(), &capture.frames);
        }
        hold_class_files(&self.rules.resolver, self.has_guests.then_some(&self.roles), capture)
    }
}

impl Plans for StackRequest {
    fn all(&self) -> &[GuestPlan] {
        &self.plans
    }

    fn is_needed(&self, plan: usize, frames: &[HostFrame]) -> bool {
        self.plans.get(plan).is_some_and(|plan| self.roles.needs(frames).include(plan))
    }

    fn has_variables(&self, frame: HostFrame) -> bool {
        self.roles.hidden_by(frame.method()).is_none()
    }

    fn attachments(&self) -> Option<&Attachments> {
        self.roles
            .attachments
            .as_ref()
            .filter(|_| self.plans.iter().any(|plan| plan.reads.has_frames()))
    }

    fn attach(&self, methods: &dyn Methods, frames: &[HostFrame]) {
        self.attachments().and_then(|_| self.rules.resolver.attach(&self.roles, methods, frames));
    }

    fn depth(&self) -> usize {
        // Hidden frames do not count, and a plugin or a context may need the whole stack.
        if self.is_plain() { self.depth as usize * 4 + 32 } else { usize::MAX }
    }
}
