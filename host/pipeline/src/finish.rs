//! Turns a job into records, on the worker.

use crate::classes::NameMatch;
use crate::event::Late;
use crate::gate::{Claim, Facts, Stage, coarse_now};
use crate::job::Job;
use crate::rule_set::RuleSet;
use crate::weight::Weight;
use crate::{causes, labels, objects, process, within};
use stackglot_model::{
    Capture, Exception, Frame, Frames, MessageState, PlanError, Purpose, Record, Snapshot, Trigger,
    View, notice,
};
use stackglot_policy::Policy;
use stackglot_resolve::{Question, Resolution, Resolved, RoleTable, Site, hash};
use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How long a throwable gets to be finished: always, and if it looks as if it is not.
const SETTLE_NANOS: u64 = 20_000_000;
const SLOW_SETTLE_NANOS: u64 = 120_000_000;

/// Adds to a guest exception's state what is read once for its kind, and what is read later. Tells the
/// user where a plan has met something that it does not expect.
pub(crate) fn complete_state(job: &mut Job) {
    job.causes.iter_mut().for_each(complete_state);
    if job.throwable.is_some() {
        await_age(job, SETTLE_NANOS);
    }
    let Job { capture, rules, class, kind, throwable, .. } = job;
    for state in &mut capture.states {
        if let (Purpose::Exception, Some(family), Some(kind)) =
            (state.purpose, &class.family, &kind)
        {
            let later = Some(&family.description(rules).read_later).filter(|plan| !plan.is_empty());
            let later = throwable.as_ref().zip(later).and_then(|(kept, plan)| kept.read(plan));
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
        if matches!(state.purpose, Purpose::Frames | Purpose::Exception)
            && let guest = &rules.resolver.guests[state.guest]
            && guest.is_first_plan_error()
        {
            notice(format_args!("plugin `{}`: its read plan {what}", guest.name));
        }
    }
}

/// Sleeps until a throwable or an object that has just been made is so old. Says whether it had to.
fn await_age(job: &Job, nanos: u64) -> bool {
    let is_young = job.fate.is_none() && coarse_now() < job.tick + nanos;
    // A whole period, so that the captures which follow have settled too.
    is_young.then(|| std::thread::sleep(Duration::from_nanos(nanos))).is_some()
}

/// The event's class or tag, with its message and causes as the JVM has them. A guest exception that has been
/// named needs no more than its Java causes.
fn describe(job: &Job, is_named: bool) -> Exception {
    let Job { capture, rules, class, claims, throwable, .. } = job;
    let mut gates = claims.iter().map(|claim| &rules.gates[claim.policy]);
    let with_messages = gates.any(|gate| gate.policy.message || gate.judges_messages());
    let read = || throwable.as_ref()?.describe(class.is_computed && !is_named, with_messages);
    let late = match read() {
        Some(Late { may_be_early: true, .. }) if await_age(job, SLOW_SETTLE_NANOS) => read(),
        late => late,
    };
    let exception = late.map(|late| late.exception).unwrap_or_else(|| Exception {
        message: capture.message.clone().filter(|_| !class.is_computed || class.is_null_pointer),
        message_state: (class.is_computed && !(class.is_null_pointer && capture.message.is_some()))
            .then_some(MessageState::Unavailable),
        cause: job.cause.clone(),
        ..Exception::default()
    });
    Exception { class: class.host.name.clone(), fate: job.fate, ..exception }
}

/// The values that a guest keeps with an exception.
fn read_data(Job { rules, class, throwable, .. }: &Job) -> Option<Vec<(String, String)>> {
    let guests =
        rules.resolver.guests.iter().filter(|it| it.may_read_heap() && it.plugin.grants().locals);
    let mut paths = guests.flat_map(|guest| &guest.manifest().exception_data);
    let (_, path) = paths.find(|(name, _)| class.lineage.iter().any(|own| **own == ***name))?;
    throwable.as_ref()?.data(path, &|name| rules.is_secret(name))
}

/// A job that is being finished.
pub(crate) struct Finishing<'a> {
    job: &'a Job,
    resolution: Resolution<'a>,
    name: Cow<'a, NameMatch>,
    /// The event's class or tag and its message, whatever the trigger.
    exception: Exception,
    /// The guest that has named it.
    named_by: Option<usize>,
    /// In the view that was last asked for.
    cause_frames: Option<(View, Vec<Frames>)>,
}

impl<'a> Finishing<'a> {
    pub(crate) fn new(job: &'a Job, roles: &'a RoleTable) -> Self {
        let Job { capture, rules, class, .. } = job;
        let (mut guest, mut name, mut is_carrier) = (None, &class.host, false);
        if let (Some(family), Some(kind)) = (&class.family, &job.kind) {
            let named = rules.resolver.name_exception(capture);
            // One failure says nothing about the next exception of this kind.
            if named.is_ok() || rules.resolver.guests[family.guest].plugin.is_set_aside() {
                let named = named.as_ref().ok().and_then(Option::as_ref);
                name = kind.matched.get_or_init(|| class.match_guest(rules, named));
            }
            // Names such as `<rethrown>` only mark what is no event of its own.
            let named = named.ok().flatten();
            is_carrier =
                job.fate.is_some() && named.as_ref().is_some_and(|it| it.class.starts_with('<'));
            guest = named.filter(|_| !is_carrier).zip(Some(family));
        }
        let (mut exception, named_by) =
            (describe(job, guest.is_some()), guest.as_ref().map(|(_, it)| it.guest));
        if let Some((named, family)) = guest {
            exception = named.in_place_of(exception, family.description(rules).always_has_message);
        } else if let Some(cause) = exception.cause.take_if(|_| is_carrier) {
            exception = Exception { fate: exception.fate, ..*cause };
        }
        let mut name = Cow::Borrowed(name);
        if class.is_named_later {
            let names = objects::guest_names(job, || await_age(job, SETTLE_NANOS));
            name = Cow::Owned(class.match_object(rules, &names));
            exception.class = name.name.clone();
        }
        Self {
            job,
            resolution: job.resolution(roles),
            name,
            exception,
            named_by,
            cause_frames: None,
        }
    }

    /// Its exception, and all its frames.
    pub(crate) fn into_stack(mut self, view: View) -> (Exception, Vec<Frame>) {
        (self.exception, self.resolution.frames(view).to_vec())
    }

    fn cause_frames(&mut self, view: View) -> &[Frames] {
        if self.job.causes.is_empty() {
            return &[];
        }
        let Self { job, exception, resolution, cause_frames, .. } = self;
        cause_frames.take_if(|(own, _)| *own != view);
        let resolve = || (view, causes::frames(job, exception, resolution.frames(view), view));
        &cause_frames.get_or_insert_with(resolve).1
    }

    /// Takes the remaining steps for one policy, and gives its record unless the event is skipped.
    pub(crate) fn record(&mut self, claim: &mut Claim) -> Option<Record> {
        let gate = &self.job.rules.gates[claim.policy];
        let (policy, message) =
            (&gate.policy, self.exception.message.as_deref().unwrap_or_default());
        let is_matched = claim.stage != Stage::Unmatched
            || self.name.policies.contains(claim.policy)
                && policy.message_matches.as_ref().is_none_or(|it| it.accepts([message]))
                && within::accepts(policy, &mut self.resolution);
        (is_matched && gate.advance(claim, self)).then_some(())?;
        let (mut depth, weight) = match claim.stage {
            Stage::Admitted { depth, weight } => (depth, weight),
            Stage::Held { depth } => (depth, claim.own),
            _ => {
                gate.drop_event(claim, Some(&self.name.name));
                return None;
            }
        };
        // However shallow, it has to show which site it is of.
        if depth < policy.depth && gate.shows_every_site() {
            let app = self.resolution.frames(policy.frames).iter().position(Frame::is_app);
            depth = app.map_or(depth, |app| depth.max(app as u32 + 1).min(policy.depth));
        }
        let at_least =
            self.job.at_least || claim.site.as_ref().is_some_and(|it| it.at_least.load(Relaxed));
        let counted_by = gate.overlaps.names(claim.counted_by);
        Some(Record { at_least, counted_by, ..self.build(policy, depth, weight) })
    }

    fn build(&mut self, policy: &Policy, depth: u32, weight: Weight) -> Record {
        let Job { capture, rules, .. } = self.job;
        let mut cause_frames = self.cause_frames(policy.frames).to_vec();
        cause_frames.iter_mut().for_each(|frames| frames.truncate(depth as usize));
        let mut resolved = self.resolution.resolve(policy.frames, depth);
        if policy.locals {
            rules.add_locals(&self.resolution, &mut resolved);
        }
        if let Some(guest) = self.named_by
            && let Err(place) = resolved.guests.binary_search(&guest)
        {
            resolved.guests.insert(place, guest);
        }
        let mut record =
            new_record(rules, policy.name.clone(), policy.on, weight, capture, resolved);
        record.cause_frames = cause_frames;
        let exception = &self.exception;
        match policy.on {
            Trigger::Exception | Trigger::Error => {
                let data = policy.locals.then(|| read_data(self.job)).flatten().unwrap_or_default();
                record.exception =
                    Some(Exception { data: data.into_iter().collect(), ..exception.clone() });
            }
            Trigger::Mark => record.tag = Some(exception.class.clone()),
            Trigger::Alloc | Trigger::Live | Trigger::Lock => {
                record.class = Some(exception.class.clone());
                record.host_class =
                    Some(self.job.class.host.name.clone()).filter(|it| *it != exception.class);
            }
            Trigger::JniError => record.message = exception.message.clone(),
            Trigger::Cpu | Trigger::Wall | Trigger::Dump => {}
        }
        if !policy.message {
            forget_messages(&mut record);
        }
        let redact = |text| rules.redact(text);
        record.message.iter_mut().for_each(redact);
        record.exception.iter_mut().for_each(|exception| {
            exception.for_each(|it| {
                it.message.iter_mut().chain(it.data.values_mut()).for_each(|it| rules.redact(it))
            });
        });
        record
    }
}

impl Facts for Finishing<'_> {
    fn site(&mut self, view: View) -> Option<(u64, &Arc<str>)> {
        let Job { capture, rules, fate, .. } = self.job;
        // What has ended a thread is counted apart, and so is each cause that one place wraps.
        let made_at = self.cause_frames(view).last().map(|frames| Site::of_frames(frames).0);
        let cause = self.exception.root_cause().map(|it| (&it.class, made_at));
        let class = fate.map_or(self.name.hash, |fate| hash((self.name.hash, fate, cause)));
        let class = capture.jvm_work.map_or(class, |work| hash((class, work)));
        let site = match self.resolution.site(view) {
            Site::Known(site) | Site::SoFar(site) => hash((class, site)),
            in_state => {
                let (site, is_at_top) = Site::of_frames(self.resolution.frames(view));
                let site = hash((class, site));
                if let Site::InState(start, guest) = in_state
                    && let Some(top) = capture.state(guest, Purpose::Site).filter(|_| is_at_top)
                {
                    rules.sites_by_state.insert(hash((class, start, hash(top))), site);
                }
                site
            }
        };
        Some((site, &self.name.name))
    }

    fn is_at_least(&mut self) -> bool {
        self.job.at_least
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
    let mut record = Record {
        time: capture.time,
        weight: weight.events,
        value: trigger.unit().map(|_| weight.value),
        thread: capture.thread.clone(),
        labels: rules.config.labels.clone(),
        plugins: plugins.collect(),
        truncated: resolved.truncated,
        frames: resolved.frames,
        locals: resolved.locals,
        locks: resolved.locks,
        ..process::record(policy, trigger)
    };
    labels::add(rules, capture, &mut record);
    record
}

pub(crate) fn forget_messages(record: &mut Record) {
    record.message = None;
    record
        .exception
        .iter_mut()
        .for_each(|it| it.for_each(|it| (it.message, it.message_state) = (None, None)));
}
