//! Writes the weight that sites are owed, when no later event of theirs has taken it along.
//!
//! The worker keeps each site's last record, and writes it again with that weight.

use crate::finish::forget_messages;
use crate::gate::{Gate, OTHER, Site, coarse_now};
use crate::outputs::Outputs;
use crate::process;
use crate::rule_set::RuleSet;
use crate::weight::Weight;
use foldhash::HashMap;
use stackglot_model::{Exception, Frame, Record, Trigger};
use stackglot_policy::Rules;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

/// How often the sites are looked at, while any is owed a record.
const INTERVAL: Duration = Duration::from_millis(500);
/// How long weight waits for a file of records: at first, and at most, as that doubles with each repeat.
const FIRST_WAIT: Duration = Duration::from_secs(10);
const MAX_WAIT: Duration = Duration::from_secs(60);
/// A site with no event for this many nanoseconds makes room for new ones.
const IDLE_NANOS: u64 = 5_000_000_000;
/// Once one policy's records take this many bytes, further ones are kept in short.
const MAX_BYTES: usize = 8 << 20;
const SHORT_DEPTH: usize = 64;

/// One for each ledger that is still in use.
#[derive(Default)]
pub(crate) struct Accounts {
    open: Vec<Account>,
    last_look: Option<Instant>,
}

struct Account {
    config: Arc<Rules>,
    gate: Gate,
    /// Its policy is no longer in force.
    is_retired: bool,
    /// By site.
    kept: HashMap<u64, Kept>,
    bytes: usize,
}

struct Kept {
    record: Record,
    is_written: bool,
    bytes: usize,
    /// When its site was first seen to be owed something.
    since: Option<Instant>,
    repeats: u32,
}

impl Accounts {
    fn account(&mut self, config: &Arc<Rules>, gate: &Gate) -> &mut Account {
        let found = self.open.iter().position(|it| Arc::ptr_eq(&it.gate.ledger, &gate.ledger));
        let place = found.unwrap_or_else(|| {
            let (config, gate, kept) = (config.clone(), gate.clone(), HashMap::default());
            self.open.push(Account { config, gate, is_retired: false, kept, bytes: 0 });
            self.open.len() - 1
        });
        &mut self.open[place]
    }

    /// Has each of these policies settled with, even if none of its captures reaches the worker.
    pub(crate) fn open(&mut self, config: &Arc<Rules>, gates: &[Gate]) {
        gates.iter().for_each(|gate| _ = self.account(config, gate));
    }

    /// Takes a site's latest record, which the sinks have had or are to have later.
    pub(crate) fn keep(
        &mut self,
        rules: &RuleSet,
        gate: &Gate,
        site: &Site,
        record: Record,
        is_written: bool,
    ) {
        if !site.is_other {
            self.account(&rules.config, gate).keep(site.key, record, is_written);
        }
    }

    /// Settles with the policies that have changed or gone, while their sinks are still open.
    pub(crate) fn follow(&mut self, current: Option<&RuleSet>, outputs: &mut Outputs) {
        self.open.iter_mut().for_each(|account| account.is_retired = true);
        for (rules, gate) in
            current.iter().flat_map(|it| it.gates.iter().map(move |gate| (it, gate)))
        {
            let account = self.account(&rules.config, gate);
            account.is_retired = false;
            if !Arc::ptr_eq(&account.config, &rules.config) {
                account.settle(true, outputs);
                (account.config, account.gate) = (rules.config.clone(), gate.clone());
            }
        }
        self.open.retain_mut(|account| {
            let is_in_use = Arc::strong_count(&account.gate.ledger) > 1;
            if account.is_retired {
                account.settle(true, outputs);
            }
            is_in_use
        });
    }

    /// When [`settle`](Self::settle) next has work.
    pub(crate) fn due(&self) -> Option<Instant> {
        let is_owing = self.open.iter().any(|account| account.gate.ledger.is_owing());
        is_owing.then(|| self.last_look.map_or_else(Instant::now, |last| last + INTERVAL))
    }

    /// Writes what has waited long enough, or else everything.
    pub(crate) fn settle(&mut self, is_all: bool, outputs: &mut Outputs) {
        if is_all || self.due().is_some_and(|due| due <= Instant::now()) {
            self.open.iter_mut().for_each(|account| account.settle(is_all, outputs));
            self.last_look = Some(Instant::now());
        }
    }
}

impl Account {
    fn keep(&mut self, key: u64, mut record: Record, is_written: bool) {
        let mut is_written = is_written;
        if let Some(earlier) = self.kept.remove(&key) {
            self.bytes -= earlier.bytes;
            let is_shallower =
                record.truncated && record.frames.len() < earlier.record.frames.len();
            is_written |= earlier.is_written;
            if is_shallower && record.frames.first() == earlier.record.frames.first() {
                (record.frames, record.truncated) =
                    (earlier.record.frames, earlier.record.truncated);
            }
        }
        let is_full = self.bytes > MAX_BYTES;
        if is_written || is_full {
            // They are of one event alone.
            (record.locals, record.locks) = Default::default();
            record.exception.iter_mut().for_each(|it| it.for_each(|it| it.data.clear()));
        }
        if is_full {
            let depth = record.frames.iter().position(Frame::is_app).unwrap_or(0) + SHORT_DEPTH;
            record.truncated |= record.frames.len() > depth;
            record.frames.truncate(depth);
            // A copy of its own, with no room to spare.
            record.frames = record.frames.to_vec().into();
            record.cause_frames = Vec::new();
            forget_messages(&mut record);
        }
        let bytes = record.bytes();
        self.bytes += bytes;
        self.kept.insert(key, Kept { record, is_written, bytes, since: None, repeats: 0 });
    }

    fn settle(&mut self, is_all: bool, outputs: &mut Outputs) {
        let ledger = self.gate.ledger.clone();
        if !is_all && !ledger.is_owing() {
            return;
        }
        ledger.set_owing(false);
        let mut sites = ledger.sites();
        // A site that has had no record comes first for the rate. One whose capture was lost ends up as `[other]`.
        sites.retain(|site| !site.owed.is_empty());
        sites.sort_by_key(|site| {
            (self.kept.get(&site.key).is_none_or(|it| it.is_written), site.last_event.load(Relaxed))
        });
        for site in sites {
            if self.settle_site(&site, is_all, outputs).is_none() {
                ledger.set_owing(true);
            }
        }
        let Self { gate, kept, bytes, .. } = self;
        ledger.make_room(coarse_now().saturating_sub(IDLE_NANOS), |site| {
            let may_go = match kept.contains_key(&site.key) {
                true => site.owed.is_empty() && (site.is_other || gate.shows_every_site()),
                false => site.owed.is_empty() || !(site.is_other || gate.shows_every_site()),
            };
            *bytes -= may_go.then(|| kept.remove(&site.key)).flatten().map_or(0, |it| it.bytes);
            may_go
        });
    }

    /// `None` if it has to wait.
    fn settle_site(&mut self, site: &Site, is_all: bool, outputs: &mut Outputs) -> Option<()> {
        let Self { config, gate, .. } = self;
        if !self.kept.contains_key(&site.key) && !site.is_other {
            if site.has_stack.load(Relaxed) {
                // Its capture is on its way.
                return None;
            } else if !gate.shows_every_site() {
                return Some(());
            }
            let other = gate.ledger.other(&site.class, site.counted_by);
            other.owed.add(site.owed.take());
            other.last_event.fetch_max(site.last_event.load(Relaxed), Relaxed);
            return self.settle_site(&other, is_all, outputs);
        }
        let kept = self.kept.entry(site.key).or_insert_with(|| Kept {
            record: other_record(gate, site),
            is_written: false,
            bytes: 0,
            since: None,
            repeats: 0,
        });
        let sinks = || gate.policy.to.iter().filter_map(|name| config.sinks.get(name));
        if !is_all && sinks().any(|sink| !sink.format.aggregates()) {
            let flush =
                sinks().filter(|sink| sink.format.aggregates()).map(|sink| sink.flush / 2).min();
            let wait = (FIRST_WAIT * (1 << kept.repeats.min(3))).min(flush.unwrap_or(MAX_WAIT));
            let is_first = !kept.is_written && !site.is_other;
            let waits_for_rate = is_first && gate.limiter.is_some();
            (waits_for_rate || kept.since.get_or_insert_with(Instant::now).elapsed() >= wait)
                .then_some(())?;
            gate.limiter
                .as_ref()
                .is_none_or(|it| it.admit(&site.share, coarse_now(), is_first))
                .then_some(())?;
        }

        let (Weight { events, value }, record) = (site.owed.take(), &mut kept.record);
        if events == 0 {
            // The rest of an event that is being added just now, or a record has taken it along.
            site.owed.add(Weight { events, value });
            return Some(());
        }
        (record.weight, record.value) = (events, record.value.map(|_| value));
        record.at_least = site.at_least.load(Relaxed);
        record.is_repeat = kept.is_written && !site.is_other;
        if kept.is_written || site.is_other {
            // The events since may be of any request.
            (record.labels, record.trace_id, record.span_id) = (config.labels.clone(), None, None);
            let last = Some(site.last_event.load(Relaxed)).filter(|last| *last > 0);
            let age = last.map_or(0, |last| coarse_now().saturating_sub(last));
            record.time = SystemTime::now() - Duration::from_nanos(age);
        }
        // The policy may have changed since.
        if !gate.policy.message {
            forget_messages(record);
        }
        gate.counts.reopen();
        outputs.push(config, gate, record);
        (kept.since, kept.repeats) = (None, kept.repeats + u32::from(kept.is_written));
        if !std::mem::replace(&mut kept.is_written, true) {
            let record = kept.record.clone();
            self.keep(site.key, record, true);
        }
        Some(())
    }
}

/// For the events of a class that have no site of their own.
fn other_record(gate: &Gate, Site { class, counted_by, .. }: &Site) -> Record {
    let (trigger, class) = (gate.policy.on, Some(class.clone()).filter(|class| !class.is_empty()));
    let named = |is_so: bool| class.clone().filter(|_| is_so);
    Record {
        exception: named(trigger.is_of_exceptions()).map(Exception::of),
        tag: named(trigger == Trigger::Mark),
        class: named(trigger.is_of_objects()),
        value: trigger.unit().map(|_| 0),
        frames: vec![Frame::of_the_jvm(OTHER)].into(),
        counted_by: gate.overlaps.names(*counted_by),
        ..process::record(gate.policy.name.clone(), trigger)
    }
}
