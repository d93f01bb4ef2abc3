//! The Java API's questions about the current thread. Each gives `None` if the stack cannot be walked, or
//! is too full for a plugin call.

use super::now::{Wanted, has_contexts};
use super::walk::Walk;
use crate::event::{Event, EventThread};
use crate::rule_set::RuleSet;
use stackglot_model::{Context, Frame, HostFrame, Stack, View};

/// About as many frames as a runtime puts between its guest and a Java method.
const GUEST_BATCH: usize = 8;

/// The top of the current thread's stack.
pub enum TopFrames<'a, S> {
    /// Each frame means itself. There may be more than were asked for, and hidden ones among them.
    Raw(&'a S, &'a [HostFrame]),
    /// As a view shows them.
    Shown(&'a [Frame]),
}

/// Calls `visit` with the top `depth` frames of the mixed view, and whether the stack goes on.
#[inline]
pub fn take_stack<T: EventThread, R>(
    rules: &RuleSet,
    event: &Event<'_, T>,
    depth: u32,
    visit: impl FnOnce(TopFrames<'_, T::Stack>, bool) -> R,
) -> Option<R> {
    let mut walk = Walk::start(event, &rules.resolver, &[])?;
    if rules.resolver.guests.is_empty() && !has_contexts(rules, &event.thread) {
        walk.cover(View::Mixed, depth);
        return Some(visit(TopFrames::Raw(&walk.stack, walk.scan().frames), !walk.is_whole()));
    }
    let wanted = Wanted { view: View::Mixed, depth, with_contexts: true };
    let resolved = wanted.resolve(rules, event, &mut walk)?;
    Some(visit(TopFrames::Shown(&resolved.frames), resolved.truncated))
}

/// Calls `visit` with one frame of a view, counted from 0, or with none. Contexts do not count.
#[inline]
pub fn take_frame<T: EventThread, R>(
    rules: &RuleSet,
    event: &Event<'_, T>,
    view: View,
    place: u32,
    visit: impl FnOnce(TopFrames<'_, T::Stack>) -> R,
) -> Option<R> {
    let mut walk = Walk::start(event, &rules.resolver, &[])?;
    if rules.resolver.guests.is_empty() && view != View::Guest {
        let (mut met, mut last) = (0, None);
        walk.each_unhidden(place as usize + 1, |frame| (met, last) = (met + 1, Some(frame)));
        let found = last.filter(|_| met > place);
        (found.is_some() || walk.is_whole()).then_some(())?;
        return Some(visit(TopFrames::Raw(&walk.stack, found.as_slice())));
    }
    if (view, place) == (View::Guest, 0)
        && let Some(known) = first_guest(rules, &mut walk)
    {
        return Some(visit(TopFrames::Shown(known.as_slice())));
    }
    let wanted = Wanted { view, depth: place + 1, with_contexts: false };
    let frames = wanted.resolve(rules, event, &mut walk)?.frames;
    Some(visit(TopFrames::Shown(frames.get(place as usize..).unwrap_or_default())))
}

/// The first guest frame, or that there is none, if the remembered roles can tell.
fn first_guest<S: Stack>(rules: &RuleSet, walk: &mut Walk<S>) -> Option<Option<Frame>> {
    let (guests, mut seen) = (&rules.resolver.guests, 0);
    while !guests.is_empty() {
        walk.reach(seen + GUEST_BATCH);
        let scan = walk.scan();
        if scan.frames.len() == seen {
            return walk.is_whole().then_some(None);
        }
        if let Some(frame) = scan.first_guest(seen, guests)? {
            return Some(Some(frame));
        }
        seen = scan.frames.len();
    }
    Some(None)
}

/// Opens a scope on the current thread, and gives its token.
pub fn push_context<T: EventThread>(
    rules: &RuleSet,
    event: &Event<'_, T>,
    frames: Vec<Frame>,
    is_adopted: bool,
) -> Option<u64> {
    let anchor = || {
        let mut walk = Walk::start(event, &rules.resolver, &[])?;
        walk.reach_bottom();
        Some((walk.scan().methods.serial(), walk.scan().frames.into()))
    };
    let anchor = if is_adopted { None } else { Some(anchor()?) };
    rules.contexts.push(event.thread.identity().id, Context { frames, anchor })
}
