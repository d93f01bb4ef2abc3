//! The site of a thread's last event that was only counted. A loop that keeps failing finds it with one comparison.

use super::probe::Probe;
use super::walk::Walk;
use crate::event::EventThread;
use crate::gate::{Claim, Site};
use crate::rule_set::RuleSet;
use stackglot_model::{HostFrame, Stack};
use std::cell::Cell;
use std::sync::{Arc, Weak};

/// A site that takes more frames to find is not remembered.
const MAX_FRAMES: usize = 64;

thread_local! {
    static LAST: Cell<Option<Box<LastSite>>> = const { Cell::new(None) };
}

#[derive(Default)]
pub(super) struct LastSite {
    rules: Weak<RuleSet>,
    /// The hash of its class, and the method table of its frames.
    class: u64,
    table: u64,
    /// All that were walked, and how many of those made the exception.
    frames: Vec<HostFrame>,
    skipped: usize,
    policy: usize,
    site: Option<Arc<Site>>,
}

impl LastSite {
    /// If the event is of the same site, the claim gets that, and the probe its walk.
    #[inline]
    pub(super) fn take<T: EventThread>(
        rules: &Arc<RuleSet>,
        probe: &mut Probe<'_, T>,
        claim: &mut Claim,
    ) -> Box<Self> {
        let mut last = LAST.try_with(Cell::take).ok().flatten().unwrap_or_default();
        if last.site.is_some()
            && probe.walk.is_none()
            && (last.rules.as_ptr(), last.class, last.policy)
                == (Arc::as_ptr(rules), probe.class.host.hash, claim.policy)
            && let Some(walk) = Walk::start(probe.event, &rules.resolver, &[])
        {
            let walk = probe.walk.insert(walk);
            if walk.stack.methods().serial() == last.table && walk.starts_with(&last.frames) {
                walk.skipped = last.skipped;
                claim.site = last.site.take();
                probe.site = claim
                    .site
                    .as_ref()
                    .map(|it| (rules.gates[claim.policy].policy.frames, Some(it.key)));
                probe.has_plain_site = true;
                return last;
            }
            walk.skip_constructors(&probe.class.lineage);
        }
        last.site = None;
        last.frames.clear();
        last
    }

    /// Takes the claim's site, if the event's frames alone have given that.
    #[inline]
    pub(super) fn keep<T: EventThread>(
        mut self: Box<Self>,
        rules: &Arc<RuleSet>,
        probe: &Probe<'_, T>,
        claim: &mut Claim,
    ) {
        let walk = probe
            .walk
            .as_ref()
            .filter(|it| probe.has_plain_site && it.all_frames().len() <= MAX_FRAMES);
        if let Some((walk, site)) = walk.zip(claim.site.take_if(|site| !site.is_other)) {
            if self.frames.is_empty() {
                if self.rules.as_ptr() != Arc::as_ptr(rules) {
                    self.rules = Arc::downgrade(rules);
                }
                (self.class, self.table) = (probe.class.host.hash, walk.stack.methods().serial());
                (self.skipped, self.policy) = (walk.skipped, claim.policy);
                self.frames.extend_from_slice(walk.all_frames());
            }
            self.site = Some(site);
        }
        LAST.try_with(|last| last.set(Some(self))).ok();
    }
}
