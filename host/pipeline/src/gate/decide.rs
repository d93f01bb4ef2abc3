//! Asks a policy's decider, unless a verdict that it has leased still holds.

use super::{Facts, Stage, coarse_now, now};
use stackglot_policy::{Decide, Policy};
use stackglot_resolve::{Action, Decider, DeciderNeeds, NoVerdict, Plugin, Question, Verdict};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

/// The most frames that a decider can peek at.
pub(crate) const MAX_PEEK: u32 = 64;
/// A lease word holds how many events are left, above the depth plus one, 0 for a skip, or `IGNORE`.
const DEPTH_BITS: u32 = 16;
const IGNORE: u16 = u16::MAX;
const UNBOUNDED: i64 = 1 << 46;

pub(crate) struct Decisions {
    pub(crate) settings: Decide,
    pub(crate) plugin: Arc<dyn Plugin>,
    decider: Arc<dyn Decider>,
    pub(super) needs: DeciderNeeds,
    whole_policy: Lease,
}

/// The verdict that holds for a policy, or for one of its sites.
#[derive(Default)]
pub(super) struct Lease {
    word: AtomicI64,
    /// When the lease ends; 0 if it has no such bound.
    until: AtomicU64,
    /// How many events leases have granted since the last question; less what is left of them,
    /// that is how many they answered.
    granted: AtomicI64,
}

impl Lease {
    #[inline]
    fn leased_action(&self) -> Option<Action> {
        let until = self.until.load(Ordering::Relaxed);
        let is_spent = |word: i64| word >> DEPTH_BITS <= 0;
        if is_spent(self.word.load(Ordering::Relaxed)) || (until != 0 && coarse_now() >= until) {
            return None;
        }
        let word = self.word.fetch_sub(1 << DEPTH_BITS, Ordering::Relaxed);
        (!is_spent(word)).then_some(match word as u16 {
            0 => Action::Skip,
            IGNORE => Action::Ignore,
            depth => Action::Capture(u32::from(depth) - 1),
        })
    }

    /// Gives how many events leases have answered.
    fn end_lease(&self) -> u64 {
        if self.granted.load(Ordering::Relaxed) == 0 {
            return 0;
        }
        let left = (self.word.swap(0, Ordering::Relaxed) >> DEPTH_BITS).max(0);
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
        let replaced = self.word.swap(events << DEPTH_BITS | i64::from(action), Ordering::Relaxed);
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
            whole_policy: Lease::default(),
        })
    }

    /// The verdict on an event that is `Undecided` or `Peeking`, with its site and that site's lease if the
    /// decider works per site. The error is the stage at which the worker must take over.
    #[inline]
    pub(super) fn verdict(
        &self,
        policy: &Policy,
        stage: Stage,
        facts: &mut impl Facts,
        site: Option<(u64, &Lease)>,
    ) -> Result<Action, Stage> {
        let (site, lease) = site.unwrap_or((0, &self.whole_policy));
        let leased = if stage == Stage::Undecided { lease.leased_action() } else { None };
        leased.map_or_else(|| self.ask(policy, stage, facts, site, lease), Ok)
    }

    #[inline(never)]
    fn ask(
        &self,
        policy: &Policy,
        mut stage: Stage,
        facts: &mut impl Facts,
        site: u64,
        lease: &Lease,
    ) -> Result<Action, Stage> {
        loop {
            let frames = match stage {
                Stage::Peeking(depth) => Some(facts.peek(policy.frames, depth).ok_or(stage)?),
                _ => None,
            };
            let can_wait = facts.can_wait();
            let basics = facts.question(self.needs.messages).ok_or(stage)?;
            let (time, leased) = (now(), lease.end_lease());
            let class = basics.class.filter(|class| !class.is_empty());
            let question =
                Question { site, time, leased, class, frames: frames.as_deref(), ..basics };
            let verdict = match self.call(&question, can_wait) {
                Ok(verdict) => verdict,
                Err(NoVerdict::Busy) if !can_wait => {
                    lease.granted.fetch_add(leased.cast_signed(), Ordering::Relaxed);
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
                Action::Skip => lease.start_lease(verdict, time, 0),
                Action::Ignore => lease.start_lease(verdict, time, IGNORE),
                Action::Capture(depth) => {
                    lease.start_lease(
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
