//! One policy at work: whether an event that it matches is captured, and how deep.

mod decide;
mod ledger;
mod rate;

pub(crate) use decide::{Decisions, MAX_PEEK};
pub(crate) use ledger::{Ledger, OTHER, Site};
pub(crate) use rate::Limiter;

use crate::counts::Counts;
use crate::rule_set::PolicySet;
use crate::weight::Weight;
use decide::Lease;
use rustix::time::{ClockId, clock_gettime};
use stackglot_model::{Frame, Trigger, View};
use stackglot_policy::Policy;
use stackglot_resolve::{Action, Question};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// One policy's claim on an event.
#[derive(Clone)]
pub(crate) struct Claim {
    pub(crate) policy: usize,
    pub(crate) stage: Stage,
    /// Of this event alone.
    pub(crate) own: Weight,
    /// The earlier policies that count it in one of this one's sinks.
    pub(crate) counted_by: PolicySet,
    /// Once that is known, under a decider or a rate.
    pub(crate) site: Option<Arc<Site>>,
}

/// How far an event has come with one policy. An application thread leaves it at the first step
/// for which it would have to wait or run a language plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Its guest class, its message or `within` has yet to be checked.
    Unmatched,
    Undecided,
    /// The decider wants to see this many frames.
    Peeking(u32),
    /// Its site has yet to be found.
    Decided(Action),
    Admitted {
        depth: u32,
        weight: Weight,
    },
    /// It was turned down, but is the first of its site. Its record is kept for later.
    Held {
        depth: u32,
    },
}

/// What can be learnt of an event. `None` means not on this thread.
pub(crate) trait Facts {
    /// A hash of the event's site, and its class or tag.
    fn site(&mut self, view: View) -> Option<(u64, &Arc<str>)>;
    /// Whether the JVM may throw more at that site with no constructor.
    fn is_at_least(&mut self) -> bool;
    fn peek(&mut self, view: View, depth: u32) -> Option<Vec<Frame>>;
    /// The parts of a question that describe the event. An empty class is none.
    fn question(&mut self, with_message: bool) -> Option<Question<'_>>;
    /// When it happened, by [`coarse_now`].
    fn time(&self) -> u64;
    /// Whether this is an agent thread.
    fn can_wait(&self) -> bool;
}

#[derive(Clone)]
pub(crate) struct Gate {
    pub(crate) policy: Policy,
    /// The least spacing among the policies of its trigger.
    pub(crate) finest: u64,
    /// Whether a sink may show an exception's message or causes.
    pub(crate) shows_causes: bool,
    pub(crate) overlaps: Overlaps,
    pub(crate) counts: Arc<Counts>,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) decisions: Option<Arc<Decisions>>,
    pub(crate) limiter: Option<Arc<Limiter>>,
}

/// The earlier policies that have a gate's trigger and one of its sinks. An event that two of them match is the
/// first one's to count.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Overlaps {
    pub(crate) policies: PolicySet,
    /// In the same order.
    names: Vec<Arc<str>>,
}

impl Overlaps {
    pub(crate) fn of(policy: &Policy, earlier: &[&Policy]) -> Self {
        let mut overlaps = Self::default();
        for (index, other) in earlier.iter().enumerate() {
            if other.on == policy.on && other.to.iter().any(|sink| policy.to.contains(sink)) {
                overlaps.policies.add(index);
                overlaps.names.push(other.name.clone());
            }
        }
        overlaps
    }

    pub(crate) fn names(&self, chosen: PolicySet) -> Vec<Arc<str>> {
        let all = self.policies.iter().zip(&self.names);
        all.filter(|(index, _)| chosen.contains(*index)).map(|(_, name)| name.clone()).collect()
    }
}

impl Claim {
    #[inline]
    pub(crate) fn new(policy: usize, own: Weight) -> Self {
        Self { policy, stage: Stage::Unmatched, own, counted_by: PolicySet::default(), site: None }
    }
}

impl Gate {
    /// A policy with no sink only sets a trace.
    pub(crate) fn captures(&self, trigger: Trigger) -> bool {
        self.policy.on == trigger && !self.policy.to.is_empty()
    }

    #[inline]
    pub(crate) fn needs_site(&self) -> bool {
        self.limiter.is_some() || self.decisions.is_some()
    }

    /// Whether a site gets a record even if the decider has skipped all of its events.
    pub(crate) fn shows_every_site(&self) -> bool {
        self.decisions.as_ref().is_none_or(|decisions| decisions.needs.every_site)
    }

    /// Whether a decider is to see messages, or the policy to match them.
    pub(crate) fn judges_messages(&self) -> bool {
        self.policy.message_matches.is_some()
            || self.decisions.as_ref().is_some_and(|it| it.needs.messages)
    }

    /// Notes which of the policies that count an event come before this one, unless that is settled.
    #[inline]
    pub(crate) fn yield_to(&self, counted: PolicySet, claim: &mut Claim) {
        if claim.stage == Stage::Unmatched {
            claim.counted_by = claim.counted_by.or(counted.and(self.overlaps.policies));
        }
    }

    /// Whether it is sure by now that some record of the policy's has, or will have, the event's weight.
    #[inline]
    pub(crate) fn counts(&self, claim: &Claim) -> bool {
        match (claim.stage, &claim.site) {
            (Stage::Admitted { .. }, _) => true,
            (Stage::Held { .. }, Some(site)) => {
                self.shows_every_site() || site.has_stack.load(Relaxed)
            }
            _ => false,
        }
    }

    /// Takes an event that the policy matches as far as this thread can, and counts it. Says whether it is
    /// still to be captured.
    #[inline]
    pub(crate) fn advance(&self, claim: &mut Claim, facts: &mut impl Facts) -> bool {
        let is_new = claim.stage == Stage::Unmatched;
        if is_new {
            claim.stage = Stage::Undecided;
        }
        let goes_on = self.step(claim, facts).unwrap_or(true);
        match (is_new, goes_on) {
            (true, true) => self.counts.matched.add(1),
            (true, false) => self.counts.turned_away.add(1),
            (false, false) => self.counts.skipped.add(1),
            (false, true) => {}
        }
        goes_on
    }

    /// `None` if the worker must take over.
    #[inline]
    fn step(&self, claim: &mut Claim, facts: &mut impl Facts) -> Option<bool> {
        let Self { policy, ledger, .. } = self;
        let action = match (claim.stage, &self.decisions) {
            (Stage::Admitted { .. } | Stage::Held { .. }, _) => return Some(true),
            (Stage::Decided(action), _) => action,
            (_, None) if self.limiter.is_none() => {
                claim.stage = Stage::Admitted { depth: policy.depth, weight: claim.own };
                return Some(true);
            }
            (_, None) => Action::Capture(0),
            (stage, Some(decisions)) => {
                let verdict = if decisions.needs.per_site {
                    let (key, site) = self.find_site(&mut claim.site, claim.counted_by, facts)?;
                    // What is leased for one site must not answer for another.
                    let unshared = Lease::default();
                    let lease = if site.is_other { &unshared } else { &site.lease };
                    decisions.verdict(policy, stage, facts, Some((key, lease)))
                } else {
                    decisions.verdict(policy, stage, facts, None)
                };
                verdict.map_err(|stage| claim.stage = stage).ok()?
            }
        };
        if action == Action::Ignore {
            return Some(false);
        }
        claim.stage = Stage::Decided(action);
        let ((_, site), time) =
            (self.find_site(&mut claim.site, claim.counted_by, facts)?, facts.time());
        if site.last_event.load(Relaxed) < time {
            site.last_event.store(time, Relaxed);
        }
        if !site.at_least.load(Relaxed) && facts.is_at_least() {
            site.at_least.store(true, Relaxed);
        }

        let (depth, is_wanted) = match action {
            Action::Capture(depth @ 1..) => (depth.min(policy.depth), true),
            action => (policy.depth, action != Action::Skip),
        };
        let is_new = !site.is_other && !site.has_stack.load(Relaxed);
        if is_wanted && self.limiter.as_ref().is_none_or(|it| it.admit(&site.share, time, is_new)) {
            site.has_stack.store(!site.is_other, Relaxed);
            let weight = if site.is_other { claim.own } else { claim.own + site.owed.take() };
            claim.stage = Stage::Admitted { depth, weight };
            return Some(true);
        }
        // First, or the worker could take the weight for that of a site whose capture was lost.
        let is_held =
            is_new && (is_wanted || self.shows_every_site()) && !site.has_stack.swap(true, Relaxed);
        ledger.owe(site, claim.own);
        claim.stage = Stage::Held { depth };
        Some(is_held)
    }

    #[inline]
    fn find_site<'s>(
        &self,
        known: &'s mut Option<Arc<Site>>,
        counted_by: PolicySet,
        facts: &mut impl Facts,
    ) -> Option<(u64, &'s Site)> {
        let (key, class) = facts.site(self.policy.frames)?;
        Some((key, known.get_or_insert_with(|| self.ledger.site(key, class, counted_by))))
    }

    /// Counts an event of this class that will go no further. Its weight is kept, if it is sure to be the policy's, and
    /// the result says so.
    pub(crate) fn drop_event(&self, claim: &Claim, class: Option<&Arc<str>>) -> bool {
        if claim.stage == Stage::Unmatched {
            self.counts.matched.add(1);
        }
        self.counts.dropped.add(1);
        let is_narrowed = self.policy.within.is_some() || self.policy.message_matches.is_some();
        let weight = match claim.stage {
            Stage::Unmatched if is_narrowed => return false,
            // It is not known to last.
            _ if self.policy.on == Trigger::Live => return false,
            Stage::Admitted { weight, .. } => weight,
            Stage::Held { .. } => Weight { events: 0, value: 0 },
            _ => claim.own,
        };
        let takes_any = self.policy.on == Trigger::Alloc && self.policy.class.is_none();
        let class = class.cloned().or_else(|| takes_any.then(|| OTHER.into()));
        let site =
            claim.site.clone().or_else(|| Some(self.ledger.other(&class?, claim.counted_by)));
        site.is_some_and(|site| {
            // This may have been the capture that was to give the site its stack.
            site.has_stack.store(false, Relaxed);
            self.ledger.owe(&site, weight);
            true
        })
    }
}

/// Nanoseconds on the monotonic clock.
#[inline]
pub(crate) fn now() -> u64 {
    nanoseconds(ClockId::Monotonic)
}

/// The same, up to a few milliseconds behind, and several times cheaper.
#[inline]
pub(crate) fn coarse_now() -> u64 {
    nanoseconds(ClockId::MonotonicCoarse)
}

#[inline]
fn nanoseconds(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
