//! Turns a job into records, on the worker.

use crate::classes::NameMatch;
use crate::gate::{Facts, Stage};
use crate::job::{Claim, Job};
use crate::rule_set::RuleSet;
use crate::weight::Weight;
use crate::within;
use stackglot_model::{
    Capture, Exception, Frame, PlanError, Purpose, Record, Snapshot, Trigger, View, notice,
};
use stackglot_policy::Policy;
use stackglot_resolve::{Question, Resolution, Resolved, RoleTable, hash};
use std::sync::{Arc, LazyLock};

static PID: LazyLock<u32> = LazyLock::new(std::process::id);

/// Adds to a guest exception's state what is read once for its kind, and what is read later. Tells the
/// user where a plan has met something that it does not expect.
pub(crate) fn complete_state(job: &mut Job) {
    let Job { capture, rules, class, kind, throwable, .. } = job;
    for state in &mut capture.states {
        if let (Purpose::Exception, Some(family), Some(kind)) =
            (state.purpose, &class.family, &kind)
        {
            let later =
                throwable.as_ref().and_then(|kept| kept(&family.description(rules).read_later));
            let (later, error) = later.unzip();
            state.error = state.error.or(error.flatten());
            state.snapshot = Snapshot::merge(
                [&state.snapshot].into_iter().chain(kind.read_once.get()).chain(&later),
            );
        }
        let what = match state.error {
            Some(PlanError::Cycle) => "met a cycle, and was cut there",
            Some(PlanError::WrongType) => "met a field of another type than it expects",
            Some(PlanError::TooMuch) => "asks for more than one capture may copy, and was cut",
            None => continue,
        };
        let guest = &rules.resolver.guests[state.guest];
        if matches!(state.purpose, Purpose::Frames | Purpose::Exception)
            && guest.is_first_plan_error()
        {
            notice(format_args!("plugin `{}`: its read plan {what}", guest.name));
        }
    }
}

/// A job that is being finished.
pub(crate) struct Finishing<'a> {
    job: &'a Job,
    resolution: Resolution<'a>,
    name: &'a NameMatch,
    /// The event's class or tag and its message, whatever the trigger.
    exception: Exception,
    /// The guest that has named it.
    named_by: Option<usize>,
}

impl<'a> Finishing<'a> {
    pub(crate) fn new(job: &'a Job, roles: &'a RoleTable) -> Self {
        let Job { capture, rules, class, .. } = job;
        let (message, cause) = (capture.message.clone(), job.cause.clone());
        let mut exception =
            Exception { class: class.host.name.clone(), host_class: None, message, cause };
        let (mut name, mut named_by) = (&class.host, None);
        if let (Some(family), Some(kind)) = (&class.family, &job.kind) {
            let named = rules.resolver.name_exception(capture);
            // One failure says nothing about the next exception of this kind.
            if named.is_ok() || rules.resolver.guests[family.guest].plugin.is_set_aside() {
                let named = named.as_ref().ok().and_then(Option::as_ref);
                name = kind.matched.get_or_init(|| class.match_guest(rules, named));
            }
            if let Ok(Some(named)) = named {
                (exception, named_by) = (named.in_place_of(exception), Some(family.guest));
            }
        }
        let resolution = Resolution::new(&rules.resolver, roles, capture);
        Self { job, resolution, name, exception, named_by }
    }

    /// Takes the remaining steps for one policy, and gives its record unless the event is skipped.
    pub(crate) fn record(&mut self, claim: Claim) -> Option<Record> {
        let gate = &self.job.rules.gates[claim.policy];
        let stage = match claim.stage {
            Stage::Unmatched
                if self.name.policies.contains(claim.policy)
                    && within::accepts(&gate.policy, &mut self.resolution) =>
            {
                gate.enter(claim.own, self)?
            }
            Stage::Unmatched => return None,
            stage => gate.advance(stage, claim.own, self)?,
        };
        let Stage::Admitted { depth, weight } = stage else {
            gate.drop_event(stage);
            return None;
        };
        Some(self.build(&gate.policy, depth, weight))
    }

    fn build(&mut self, policy: &Policy, depth: u32, weight: Weight) -> Record {
        let Job { capture, rules, .. } = self.job;
        let mut resolved = self.resolution.resolve(policy.frames, depth);
        if policy.locals {
            self.resolution.add_locals(&mut resolved, &|name| rules.is_secret(name));
        }
        if let Some(guest) = self.named_by
            && let Err(place) = resolved.guests.binary_search(&guest)
        {
            resolved.guests.insert(place, guest);
        }
        let mut record =
            new_record(rules, policy.name.clone(), policy.on, weight, capture, resolved);
        let exception = &self.exception;
        match policy.on {
            Trigger::Exception => record.exception = Some(exception.clone()),
            Trigger::Mark => record.tag = Some(exception.class.clone()),
            Trigger::Alloc | Trigger::Lock => record.class = Some(exception.class.clone()),
            Trigger::JniError => record.message = exception.message.clone(),
            Trigger::Cpu | Trigger::Wall | Trigger::Dump => {}
        }
        if !policy.message {
            record.message = None;
            record.exception.iter_mut().for_each(forget_messages);
        }
        record
    }
}

impl Facts for Finishing<'_> {
    fn site(&mut self, view: View) -> Option<u64> {
        let state_top = |guest| self.job.capture.state(guest, Purpose::Site).map(hash);
        self.resolution.top(view).site(self.name.hash, state_top)
    }

    fn peek(&mut self, view: View, depth: u32) -> Option<Vec<Frame>> {
        Some(self.resolution.frames(view).iter().take(depth as usize).cloned().collect())
    }

    fn question(&mut self, with_message: bool) -> Option<Question<'_>> {
        Some(Question {
            size: self.job.size,
            class: Some(&self.exception.class),
            message: self.exception.message.as_deref().filter(|_| with_message),
            thread: &self.job.capture.thread.name,
            ..Question::about(self.job.class.trigger)
        })
    }

    fn time(&self) -> u64 {
        self.job.tick
    }

    fn can_wait(&self) -> bool {
        true
    }
}

/// A record with nothing that only some triggers have.
pub(crate) fn new_record(
    rules: &RuleSet,
    policy: Arc<str>,
    trigger: Trigger,
    weight: Weight,
    capture: &Capture,
    resolved: Resolved,
) -> Record {
    let plugins = resolved.guests.iter().map(|guest| rules.resolver.guests[*guest].name.clone());
    Record {
        time: capture.time,
        pid: *PID,
        policy,
        trigger,
        weight: weight.events,
        value: trigger.unit().map(|_| weight.value),
        thread: capture.thread.clone(),
        labels: rules.config.labels.clone(),
        plugins: plugins.collect(),
        exception: None,
        tag: None,
        class: None,
        message: None,
        truncated: resolved.truncated,
        frames: resolved.frames,
        locals: resolved.locals,
        locks: resolved.locks,
    }
}

fn forget_messages(exception: &mut Exception) {
    exception.message = None;
    if let Some(cause) = &mut exception.cause {
        forget_messages(cause);
    }
}
