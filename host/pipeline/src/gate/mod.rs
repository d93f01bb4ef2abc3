//! One policy at work: whether an event that it matches is captured, and how deep.

mod decide;
mod rate;
mod sites;

pub(crate) use decide::{Decisions, MAX_PEEK};
pub(crate) use rate::Limiter;

use crate::counts::Counts;
use crate::weight::Weight;
use rustix::time::{ClockId, clock_gettime};
use stackglot_model::{Frame, Trigger, View};
use stackglot_policy::Policy;
use stackglot_resolve::Question;
use std::sync::Arc;

/// How far an event has come with one policy. An application thread leaves it at the first step
/// for which it would have to wait or run a language plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Its guest class or `within` has yet to be checked.
    Unmatched,
    Undecided,
    /// The decider wants to see this many frames.
    Peeking(u32),
    Unrated {
        depth: u32,
        weight: Weight,
    },
    Admitted {
        depth: u32,
        weight: Weight,
    },
}

/// What can be learnt of an event. `None` means not on this thread.
pub(crate) trait Facts {
    /// A hash of the event's class and top frame.
    fn site(&mut self, view: View) -> Option<u64>;
    fn peek(&mut self, view: View, depth: u32) -> Option<Vec<Frame>>;
    /// The parts of a question that describe the event. An empty class is none.
    fn question(&mut self, with_message: bool) -> Option<Question<'_>>;
    /// When it happened, by [`coarse_now`].
    fn time(&self) -> u64;
    /// Whether this is an agent thread.
    fn can_wait(&self) -> bool;
}

pub(crate) struct Gate {
    pub(crate) policy: Policy,
    /// The least spacing among the policies of its trigger.
    pub(crate) finest: u64,
    pub(crate) counts: Arc<Counts>,
    pub(crate) decisions: Option<Arc<Decisions>>,
    pub(crate) limiter: Option<Arc<Limiter>>,
}

impl Gate {
    /// A policy with no sink only sets a trace.
    pub(crate) fn captures_exceptions(&self) -> bool {
        self.policy.on == Trigger::Exception && !self.policy.to.is_empty()
    }

    pub(crate) fn needs_site(&self) -> bool {
        self.limiter.is_some() || self.decisions.as_ref().is_some_and(|d| d.needs_site())
    }

    /// Counts an event that the policy matches, and takes it as far as this thread can.
    #[inline]
    pub(crate) fn enter(&self, own: Weight, facts: &mut impl Facts) -> Option<Stage> {
        let stage =
            self.decide(Stage::Undecided, own, facts).and_then(|stage| self.limit(stage, facts));
        if stage.is_some() {
            self.counts.matched.add(1)
        } else {
            self.counts.turned_away.add(1)
        }
        stage
    }

    /// `None` means that the event is skipped, and has been counted.
    #[inline]
    pub(crate) fn advance(
        &self,
        stage: Stage,
        own: Weight,
        facts: &mut impl Facts,
    ) -> Option<Stage> {
        let stage = self.decide(stage, own, facts).and_then(|stage| self.limit(stage, facts));
        if stage.is_none() {
            self.counts.skipped.add(1);
        }
        stage
    }

    #[inline]
    fn decide(&self, stage: Stage, own: Weight, facts: &mut impl Facts) -> Option<Stage> {
        match (stage, &self.decisions) {
            (Stage::Undecided | Stage::Peeking(_), Some(decisions)) => {
                decisions.advance(&self.policy, stage, own, facts)
            }
            (Stage::Undecided, None) => {
                Some(Stage::Unrated { depth: self.policy.depth, weight: own })
            }
            _ => Some(stage),
        }
    }

    #[inline]
    fn limit(&self, stage: Stage, facts: &mut impl Facts) -> Option<Stage> {
        let Stage::Unrated { depth, mut weight } = stage else { return Some(stage) };
        if let Some(limiter) = &self.limiter {
            let Some(site) = facts.site(self.policy.frames) else { return Some(stage) };
            weight = limiter.admit(site, facts.time(), weight)?;
        }
        Some(Stage::Admitted { depth, weight })
    }

    /// Counts an event that will go no further.
    pub(crate) fn drop_event(&self, stage: Stage) {
        if stage == Stage::Unmatched {
            self.counts.matched.add(1);
        }
        self.counts.dropped.add(1);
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
