//! What `trace` makes of an exception's own Java trace. It all happens on the thread that is making
//! the exception, and whatever cannot be done for certain leaves the JVM's trace in place.

use super::Event;
use super::probe::Probe;
use crate::classes::ClassMatch;
use crate::live::Live;
use smallvec::SmallVec;
use stackglot_policy::Trace;

impl Live {
    /// Gives the exception the trace that a policy asks for, just before the JVM would walk. Says
    /// whether that walk can be left out.
    #[inline]
    pub fn fill_trace(&self, class: &ClassMatch, throwable: &impl Event) -> bool {
        // Its helpful message needs the JVM's walk.
        !class.is_null_pointer && self.set_trace(class, throwable, |_| true)
    }

    /// Does what [`fill_trace`](Self::fill_trace) could not, once the JVM has walked.
    #[inline]
    pub fn replace_trace(&self, class: &ClassMatch, throwable: &impl Event) {
        if class.is_null_pointer && !class.tracing.is_empty() {
            self.set_trace(class, throwable, |trace| matches!(trace, Trace::Guest(_)));
        }
    }

    fn set_trace(
        &self,
        class: &ClassMatch,
        throwable: &impl Event,
        is_allowed: impl Fn(Trace) -> bool,
    ) -> bool {
        let mut probe = Probe::new(self, class, throwable);
        for index in probe.of_its_thread(class.tracing).iter() {
            let policy = &self.gates[index].policy;
            match probe.is_within(index).or_else(|| probe.shows_within(policy)) {
                Some(false) => continue,
                None => return false,
                Some(true) => {}
            }
            return match policy.trace.filter(|trace| is_allowed(*trace)) {
                None | Some(Trace::Keep) => false,
                Some(_) if class.is_plain && probe.is_no_event() => false,
                // It may have had a trace before.
                Some(Trace::None) => throwable.clear_trace(),
                Some(Trace::Top(depth)) => probe.set_top(depth).is_some(),
                Some(Trace::Guest(depth)) => probe
                    .show(policy.frames, depth)
                    .is_some_and(|frames| throwable.set_trace(&frames)),
            };
        }
        false
    }
}

impl<T: Event> Probe<'_, T> {
    fn set_top(&mut self, depth: u32) -> Option<()> {
        let throwable = self.throwable;
        let walk = self.walk()?;
        let mut shown = SmallVec::<[_; 16]>::new();
        walk.each_unhidden(depth as usize, |frame| shown.push(frame));
        throwable.set_host_trace(walk.stack(), &shown).then_some(())
    }
}
