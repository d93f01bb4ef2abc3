//! `none` and `top` for a guest's exceptions, where its runtime makes their backtraces from a Java trace.
//!
//! The class is known at the start of the plugin's `takes_backtrace`. The Java trace that follows is cut.

use super::probe::Probe;
use super::walk::Walk;
use crate::classes::ClassMatch;
use crate::event::{Event, EventThread, NewTrace};
use crate::objects::GuestClass;
use crate::rule_set::{PolicySet, RuleSet};
use stackglot_model::{Patterns, Stack};
use stackglot_policy::Trace;

/// How far below `Thread.getStackTrace` the plugin's method may be.
const REACH: usize = 6;

/// The policies that name the class of a guest exception which is getting its backtrace.
#[derive(Clone, Copy)]
pub struct GuestTrace {
    guest: usize,
    policies: PolicySet,
}

impl GuestTrace {
    /// `None` if there are none, or if this thread cannot ask the plugin for the class's names.
    #[inline]
    pub fn of(
        rules: &RuleSet,
        guest: usize,
        class: &GuestClass,
        stack_room: usize,
    ) -> Option<Self> {
        if class.tracing.get().is_none() {
            rules.can_call_plugins(stack_room).then_some(())?;
            let names = class.names(&rules.resolver.guests[guest])?.iter().map(String::as_str);
            // A `*Exception` that is meant for Java's would match every Ruby exception.
            let names_it = |patterns: &Patterns| {
                patterns.accepts(names.clone()) && names.clone().any(|it| patterns.spells_out(it))
            };
            class.tracing.get_or_init(|| {
                rules.select(|it| {
                    it.policy.trace.is_some() && it.policy.class.as_ref().is_some_and(names_it)
                })
            });
        }
        let policies = *class.tracing.get().filter(|policies| !policies.is_empty())?;
        Some(Self { guest, policies })
    }

    /// Sets the trace of the throwable that `Thread.getStackTrace` is making. `None` if it stays whole.
    pub fn cut<T: EventThread>(
        self,
        rules: &RuleSet,
        class: &ClassMatch,
        event: &Event<'_, T>,
    ) -> Option<()> {
        let (mut probe, throwable) = (Probe::new(rules, class, event), event.throwable?);
        self.is_for_it(rules, probe.walk()?).then_some(())?;
        for index in probe.of_its_thread(self.policies).iter() {
            let policy = &rules.gates[index].policy;
            if !probe.is_within_at_once(index)? {
                continue;
            }
            let is_set = match policy.trace? {
                Trace::None => throwable.set_trace(NewTrace::Empty),
                Trace::Top(depth) => {
                    let walk = probe.walk()?;
                    let count = self.prefix(rules, walk, depth, event.thread.stack_room())?;
                    throwable.set_trace(NewTrace::Host(&walk.stack, &walk.scan().frames[..count]))
                }
                Trace::Keep | Trace::Fast | Trace::Guest(_) => false,
            };
            return is_set.then_some(());
        }
        None
    }

    /// The plugin's method may have been left by an exception, and this trace be wanted for something else.
    fn is_for_it(self, rules: &RuleSet, walk: &mut Walk<impl Stack>) -> bool {
        walk.reach(REACH);
        let scan = walk.scan();
        let methods = scan.frames.iter().take(REACH).map_while(|it| scan.methods.get(it.method()));
        let mut names = methods.map(|method| (&*method.class, &*method.name));
        let point = rules.resolver.guests[self.guest].manifest().backtrace_point();
        names.next() == Some(("java.lang.Thread", "getStackTrace"))
            && names.any(|name| Some(name) == point)
    }

    fn prefix(
        self,
        rules: &RuleSet,
        walk: &mut Walk<impl Stack>,
        depth: u32,
        stack_room: usize,
    ) -> Option<usize> {
        let resolver = &rules.resolver;
        loop {
            let known = walk.scan().frames.len();
            let found = walk.scan().guest_prefix(self.guest, depth).or_else(|| {
                rules.can_call_plugins(stack_room).then_some(())?;
                resolver.classify(&walk.roles(resolver), &walk.copy(None));
                walk.scan().guest_prefix(self.guest, depth)
            })?;
            if found.is_some() {
                return found;
            }
            walk.reach(known * 2);
            if walk.scan().frames.len() == known {
                return Some(known);
            }
        }
    }
}
