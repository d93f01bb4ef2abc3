//! What `trace` makes of an exception's own Java trace. It all happens on the thread that is making
//! the exception, and whatever cannot be done for certain leaves the JVM's trace in place.

use super::now::Wanted;
use super::probe::Probe;
use super::screen;
use super::walk::Walk;
use crate::classes::ClassMatch;
use crate::event::{Event, EventThread, NewTrace};
use crate::rule_set::RuleSet;
use smallvec::SmallVec;
use stackglot_model::Stack;
use stackglot_policy::Trace;

/// Few stacks are deeper.
const USUAL_DEPTH: usize = 1024;

/// Gives the exception the trace that a policy asks for, just before the JVM would walk. Says whether
/// that walk can be left out. `own` is a guest whose `own_trace` may be asking for it.
#[inline]
pub fn fill_trace<T: EventThread>(
    rules: &RuleSet,
    class: &ClassMatch,
    event: &Event<'_, T>,
    own: Option<usize>,
) -> bool {
    // Its helpful message needs the JVM's walk.
    if class.is_null_pointer {
        return false;
    }
    let is_filled = match class.is_always_fast {
        true => set_whole_trace(rules, class, event, own),
        false => set_trace(rules, class, event, own, |_| true),
    };
    is_filled == Some(true)
}

/// Does what [`fill_trace`] could not, once the JVM has walked.
#[inline]
pub fn replace_trace<T: EventThread>(rules: &RuleSet, class: &ClassMatch, event: &Event<'_, T>) {
    if class.is_null_pointer && class.may_lose_frames {
        set_trace(rules, class, event, None, |trace| matches!(trace, Trace::Guest(_)));
    }
}

#[inline]
fn set_whole_trace<T: EventThread>(
    rules: &RuleSet,
    class: &ClassMatch,
    event: &Event<'_, T>,
    own: Option<usize>,
) -> Option<bool> {
    let throwable = event.throwable?;
    let depth = throwable.exact_depth()?;
    let mut walk = Walk::start(event, &rules.resolver, &class.lineage)?;
    walk.reach(depth.min(USUAL_DEPTH) + 1);
    if !walk.is_whole() || walk.scan().frames.len() > depth {
        walk.keep_unhidden(depth)?;
    }
    if let Some(guest) = own {
        discard(rules, guest, &mut walk);
    }
    Some(throwable.set_trace(NewTrace::Whole(&walk.stack, walk.scan().frames)))
}

/// Leaves out what the guest's runtime would discard, if its `own_trace` has asked for this trace.
fn discard(rules: &RuleSet, guest: usize, walk: &mut Walk<impl Stack>) -> Option<()> {
    let (manifest, scan) = (rules.resolver.guests[guest].manifest(), walk.scan());
    let (trace, name) = (manifest.own_trace.as_ref()?, |index: usize| {
        scan.methods.get(scan.frames.get(index)?.method()).map(|it| (&*it.class, &*it.name))
    });
    ([name(0)?, name(1)?] == [("java.lang.Thread", "getStackTrace"), trace.point()])
        .then_some(())?;
    let roles = walk.roles(&rules.resolver).into_owned();
    walk.retain(|methods, frames| {
        let is_discarded = roles.discarding(guest, |method| {
            methods.get(method).is_some_and(|it| {
                manifest.owns.method(it)
                    && trace.discards.matches(&format!("{}.{}", it.class, it.name))
            })
        });
        // With no branch on the answer, which cannot be predicted.
        let mut kept = 0;
        for index in 0..frames.len() {
            frames[kept] = frames[index];
            kept += usize::from(!is_discarded(frames[index].method()));
        }
        frames.truncate(kept);
    });
    Some(())
}

/// `None` if no trace was offered to the throwable.
fn set_trace<T: EventThread>(
    rules: &RuleSet,
    class: &ClassMatch,
    event: &Event<'_, T>,
    own: Option<usize>,
    is_allowed: impl Fn(Trace) -> bool,
) -> Option<bool> {
    let (mut probe, throwable) = (Probe::new(rules, class, event), event.throwable?);
    for index in probe.of_its_thread(class.tracing).iter() {
        let policy = &rules.gates[index].policy;
        if !probe.is_within_at_once(index)? {
            continue;
        }
        return Some(match policy.trace.filter(|trace| is_allowed(*trace))? {
            Trace::Keep => return None,
            Trace::Fast => set_whole_trace(rules, class, event, own)?,
            _ if class.is_plain && screen::is_no_event(&mut probe) => continue,
            // It may have had a trace before.
            Trace::None => throwable.set_trace(NewTrace::Empty),
            Trace::Top(depth) => {
                let (walk, mut shown) = (probe.walk()?, SmallVec::<[_; 16]>::new());
                walk.each_unhidden(depth as usize, |frame| shown.push(frame));
                throwable.set_trace(NewTrace::Host(&walk.stack, &shown))
            }
            Trace::Guest(depth) => {
                let wanted = Wanted { view: policy.frames, depth, with_contexts: true };
                let resolved = wanted.resolve(rules, event, probe.walk()?)?;
                throwable.set_trace(NewTrace::Shown(&resolved.frames))
            }
        });
    }
    None
}
