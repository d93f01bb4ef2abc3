//! Where triggers hand in their events.

use crate::classes::ClassMatch;
use crate::current::{self, Report};
use crate::event::{Event, EventThread};
use crate::queue::Queue;
use crate::rule_set::RuleSet;
use std::sync::Arc;

/// The rule set in force, and a place for triggers to remember things for just as long.
pub struct Published<M> {
    /// The rule set.
    pub rules: Arc<RuleSet>,
    /// The triggers' own.
    pub memory: M,
    pub(crate) queue: Arc<Queue>,
}

impl<M> Published<M> {
    /// Offers an event of the current thread to the policies. `class` is a match against these rules.
    /// Gives its site in the mixed view, if a policy has needed that.
    #[inline]
    pub fn offer<T: EventThread>(
        &self,
        class: &Arc<ClassMatch>,
        event: &Event<'_, T>,
    ) -> Option<u64> {
        current::offer(&self.rules, &self.queue, class, event)
    }

    /// Offers the event's throwable as an error, with the stack that was kept when it was made.
    pub fn report(&self, report: Report) {
        report.push_to(&self.queue);
    }
}
