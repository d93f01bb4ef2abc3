//! The `mark` trigger. A tag goes through the pipeline as an exception's class does.

use crate::classes::ClassMatch;
use crate::event::Event;
use crate::live::Live;
use foldhash::HashMap;
use parking_lot::RwLock;
use stackglot_model::Trigger;
use std::sync::Arc;

/// The most tags that are remembered. Past that, all are forgotten.
const MAX_TAGS: usize = 1024;

/// What one rule set makes of each tag.
#[derive(Default)]
pub(crate) struct Tags(RwLock<HashMap<Box<str>, Arc<ClassMatch>>>);

impl Live {
    /// Offers a mark to the policies.
    pub fn mark(self: &Arc<Self>, tag: &str, event: &impl Event) {
        if self.marking.is_empty() {
            return;
        }
        let known = self.tags.0.read().get(tag).cloned();
        let matched = known.unwrap_or_else(|| {
            let is_wanted =
                self.select(|gate| gate.policy.tag.as_ref().is_none_or(|tags| tags.accepts([tag])));
            let matched =
                Arc::new(ClassMatch::named(Trigger::Mark, tag.into(), self.marking.and(is_wanted)));
            let mut tags = self.tags.0.write();
            if tags.len() == MAX_TAGS {
                tags.clear();
            }
            tags.insert(tag.into(), matched.clone());
            matched
        });
        self.offer(&matched, event);
    }
}
