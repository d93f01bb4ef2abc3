//! Asks a policy's decider, unless a verdict that it has leased still holds.

use super::sites::{SiteState, Sites};
use super::{Facts, Stage, coarse_now, now};
use crate::weight::{Carried, Weight};
use stackglot_policy::{Decide, Policy};
use stackglot_resolve::{Action, Decider, DeciderNeeds, NoVerdict, Plugin, Question, Verdict};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

/// The most frames that a decider can peek at.
pub(crate) const MAX_PEEK: u32 = 64;
/// A lease word holds how many events are left, above the depth plus one, or 0 for a skip.
const DEPTH_BITS: u32 = 16;
const UNBOUNDED: i64 = 1 << 46;

pub(crate) struct Decisions {
    pub(crate) settings: Decide,
    pub(crate) plugin: Arc<dyn Plugin>,
    decider: Arc<dyn Decider>,
    needs: DeciderNeeds,
    whole_policy: Scope,
    sites: Option<Sites<Scope>>,
}

/// What is remembered for a policy, or for one of its sites.
#[derive(Default)]
struct Scope {
    lease: AtomicI64,
    /// When the lease ends; 0 if it has no such bound.
    until: AtomicU64,
    /// How many events leases have granted since the last question; less what is left of them,
    /// that is how many they answered.
    granted: AtomicI64,
    skipped: Carried,
}

impl SiteState for Scope {
    fn reset(&self) {
        self.end_lease();
        self.skipped.take();
    }
}

impl Scope {
    #[inline]
    fn leased_action(&self) -> Option<Action> {
        let until = self.until.load(Ordering::Relaxed);
        let is_spent = |word: i64| word >> DEPTH_BITS <= 0;
        if is_spent(self.lease.load(Ordering::Relaxed)) || (until != 0 && coarse_now() >= until) {
            return None;
        }
        let word = self.lease.fetch_sub(1 << DEPTH_BITS, Ordering::Relaxed);
        let depth = u32::from(word as u16).checked_sub(1);
        (!is_spent(word)).then_some(depth.map_or(Action::Skip, Action::Capture))
    }

    /// Gives how many events leases have answered.
    fn end_lease(&self) -> u64 {
        if self.granted.load(Ordering::Relaxed) == 0 {
            return 0;
        }
        let left = (self.lease.swap(0, Ordering::Relaxed) >> DEPTH_BITS).max(0);
        let answered = self.granted.swap(0, Ordering::Relaxed) - left;
        // It is negative only if another thread is between the two steps of `start_lease`.
        self.granted.fetch_add(answered.min(0), Ordering::Relaxed);
        answered.max(0).cast_unsigned()
    }

    fn start_lease(&self, verdict: Verdict, time: u64, action: u16) {
        let (events, until) = match (verdict.lease_events, verdict.lease_nanos) {
            (0, 0) => return,
            (events, 0) => (events.into(), 0),
            (0, nanos) => (UNBOUNDED, time.saturating_add(nanos)),
            (events, nanos) => (events.into(), time.saturating_add(nanos)),
        };
        self.until.store(until, Ordering::Relaxed);
        let replaced = self.lease.swap(events << DEPTH_BITS | i64::from(action), Ordering::Relaxed);
        self.granted.fetch_add(events - (replaced >> DEPTH_BITS).max(0), Ordering::Relaxed);
    }
}

impl Decisions {
    /// The error says why the policy cannot use this decider.
    pub(crate) fn new(settings: &Decide, plugins: &[Arc<dyn Plugin>]) -> Result<Self, String> {
        let name = &settings.plugin;
        let deciders = || plugins.iter().filter(|plugin| plugin.manifest().decider.is_some());
        let Some(plugin) = deciders().find(|plugin| plugin.manifest().name == *name) else {
            let known: Vec<&str> = deciders().map(|plugin| &*plugin.manifest().name).collect();
            return Err(format!(
                "no decider named `{name}` is loaded; there are: {}",
                known.join(", ")
            ));
        };
        let decider = plugin.decider(&settings.config);
        let decider =
            decider.map_err(|why| format!("the plugin `{name}` rejects its config: {why}"))?;
        let mut needs = plugin.manifest().decider.unwrap_or_default();
        needs.messages &= plugin.grants().messages;
        Ok(Self {
            settings: settings.clone(),
            plugin: plugin.clone(),
            decider,
            needs,
            whole_policy: Scope::default(),
            sites: needs.per_site.then(Sites::new),
        })
    }

    pub(super) fn needs_site(&self) -> bool {
        self.needs.per_site
    }

    /// Takes an event from `Undecided` or `Peeking` as far as this thread can. `None` is a skip.
    #[inline]
    pub(super) fn advance(
        &self,
        policy: &Policy,
        stage: Stage,
        own: Weight,
        facts: &mut impl Facts,
    ) -> Option<Stage> {
        let (site, scope) = match &self.sites {
            None => (0, &self.whole_policy),
            Some(sites) => match facts.site(policy.frames) {
                Some(site) => (site, sites.get(site)),
                None => return Some(stage),
            },
        };
        let leased = if stage == Stage::Undecided { scope.leased_action() } else { None };
        let action = match leased.map_or_else(|| self.ask(policy, stage, facts, site, scope), Ok) {
            Ok(action) => action,
            Err(stage) => return Some(stage),
        };
        let Action::Capture(depth) = action else {
            scope.skipped.add(own);
            return None;
        };
        let depth = if depth == 0 { policy.depth } else { depth.min(policy.depth) };
        Some(Stage::Unrated { depth, weight: own + scope.skipped.take() })
    }

    /// The error is the stage at which the worker must take over.
    #[inline(never)]
    fn ask(
        &self,
        policy: &Policy,
        mut stage: Stage,
        facts: &mut impl Facts,
        site: u64,
        scope: &Scope,
    ) -> Result<Action, Stage> {
        loop {
            let frames = match stage {
                Stage::Peeking(depth) => Some(facts.peek(policy.frames, depth).ok_or(stage)?),
                _ => None,
            };
            let can_wait = facts.can_wait();
            let basics = facts.question(self.needs.messages).ok_or(stage)?;
            let (time, leased) = (now(), scope.end_lease());
            let class = basics.class.filter(|class| !class.is_empty());
            let question =
                Question { site, time, leased, class, frames: frames.as_deref(), ..basics };
            let verdict = match self.call(&question, can_wait) {
                Ok(verdict) => verdict,
                Err(NoVerdict::Busy) if !can_wait => {
                    scope.granted.fetch_add(leased.cast_signed(), Ordering::Relaxed);
                    return Err(stage);
                }
                // A broken decider must not hide what the policy matches.
                Err(_) => return Ok(Action::Capture(0)),
            };
            match verdict.action {
                Action::Peek(depth) if frames.is_none() => {
                    stage = Stage::Peeking(depth.clamp(1, MAX_PEEK))
                }
                Action::Peek(_) => return Ok(Action::Capture(0)),
                Action::Skip => scope.start_lease(verdict, time, 0),
                Action::Capture(depth) => {
                    scope.start_lease(
                        verdict,
                        time,
                        depth.min(stackglot_policy::MAX_DEPTH) as u16 + 1,
                    );
                }
            }
            if !matches!(verdict.action, Action::Peek(_)) {
                return Ok(verdict.action);
            }
        }
    }

    fn call(&self, question: &Question<'_>, can_wait: bool) -> Result<Verdict, NoVerdict> {
        const BUSY_TIMEOUT: u64 = 2_000_000_000;
        loop {
            match self.decider.decide(question) {
                Err(NoVerdict::Busy) if can_wait && now() - question.time < BUSY_TIMEOUT => {
                    std::thread::sleep(std::time::Duration::from_micros(200));
                }
                answer => return answer,
            }
        }
    }
}
