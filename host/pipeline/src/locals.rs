//! A capture with locals, kept until the application asks for it.

use crate::rule_set::RuleSet;
use stackglot_model::locals::Locals;
use stackglot_model::{Capture, View};
use stackglot_resolve::{Resolution, Resolved};
use std::sync::Arc;

/// What `Stacks.localsOf` needs of an exception.
pub struct PendingLocals {
    pub(crate) rules: Arc<RuleSet>,
    pub(crate) capture: Capture,
    pub(crate) view: View,
    pub(crate) depth: u32,
}

impl PendingLocals {
    /// Its frames and their variables. `None` if the current thread, with so much of its stack unused,
    /// cannot call the plugins.
    pub fn resolve(&self, stack_room: usize) -> Option<(Resolved, Vec<Option<Locals>>)> {
        let Self { rules, capture, view, depth } = self;
        rules.can_call_plugins(stack_room).then_some(())?;
        let roles = rules.resolver.roles(&*capture.methods);
        let mut resolution = Resolution::new(&rules.resolver, &roles, capture);
        let resolved = resolution.resolve(*view, *depth);
        let locals = resolution.locals(&resolved, &|name| rules.is_secret(name));
        Some((resolved, locals))
    }
}
