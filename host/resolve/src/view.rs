//! Builds the frames of one view, from roles and from what transforms have said. It calls no plugin.

use crate::guest::Guest;
use crate::plugin::{Edit, Failed, Show};
use crate::resolver::Resolver;
use crate::role::{Location, RoleTable};
use crate::scan::{Effect, Scan};
use smallvec::SmallVec;
use stackglot_model::locals::{Locals, NoLocals};
use stackglot_model::{Capture, Context, Frame, Frames, HostFrame, Lock, Method, View};
use std::sync::Arc;

/// Most of a deeper stack is often hidden.
const USUAL_FRAMES: usize = 40;

/// A capture, as one view shows it.
#[derive(Default)]
pub struct Resolved {
    /// Innermost first.
    pub frames: Frames,
    /// Whether the stack goes on.
    pub truncated: bool,
    /// For each frame, once they have been [added](crate::Resolution::add_locals).
    pub locals: Vec<Result<Locals, NoLocals>>,
    /// Each with the place of its frame.
    pub locks: Vec<(usize, Lock)>,
    /// The guests that shaped the frames, in order.
    pub guests: SmallVec<[usize; 4]>,
    /// Whether some plugin call failed.
    pub failed: bool,
    /// If the capture has slots or locks: the host frame that each frame stands for, whatever the depth.
    pub(crate) origins: Vec<Option<usize>>,
}

/// A guest, and what its `transform` said.
pub(crate) type Transform = (usize, Result<Vec<Edit>, Failed>);

pub(crate) struct Builder<'a> {
    scan: Scan<'a>,
    roles: &'a RoleTable,
    resolver: &'a Resolver,
    view: View,
    guests: SmallVec<[GuestProgress<'a>; 4]>,
    /// Whether the nearest caller, reflection aside, is a plugin's frame.
    called_by_guest: bool,
    /// Outermost first. `shown` has all else.
    frames: Vec<Frame>,
    shown: Resolved,
    /// Those not yet reached.
    contexts: &'a [(usize, Arc<Context>)],
}

#[derive(Default)]
struct GuestProgress<'a> {
    /// The edits of frames not yet reached.
    edits: &'a [Edit],
    /// If so, all of its frames show as the host's.
    has_failed: bool,
    is_used: bool,
    /// Its nearest frame so far, while no unresolved one lies between.
    caller: Option<usize>,
}

impl<'a> Builder<'a> {
    pub(crate) fn show(
        capture: &'a Capture,
        view: View,
        roles: &'a RoleTable,
        resolver: &'a Resolver,
        transforms: &'a [Transform],
        keeps_top_frame: bool,
    ) -> Resolved {
        let start = |guest: &Guest| GuestProgress {
            has_failed: guest.plugin.is_set_aside(),
            ..Default::default()
        };
        let mut builder = Self {
            scan: Scan { frames: &capture.frames, methods: &*capture.methods, roles: Some(roles) },
            roles,
            view,
            resolver,
            guests: resolver.guests.iter().map(start).collect(),
            called_by_guest: false,
            frames: Vec::with_capacity(capture.frames.len().min(USUAL_FRAMES)),
            shown: Resolved::default(),
            contexts: if view == View::Host { &[] } else { &capture.contexts },
        };
        for (guest, edits) in transforms {
            match edits {
                Ok(edits) => builder.guests[*guest].edits = edits,
                Err(Failed) => builder.guests[*guest].has_failed = true,
            }
        }
        match capture.slots.is_some() || !capture.locks.is_empty() {
            true => builder.add_all::<true>(),
            false => builder.add_all::<false>(),
        }
        if keeps_top_frame && view == View::Mixed {
            builder.add_top_frame();
        }
        let Self { mut frames, mut shown, guests, .. } = builder;
        frames.extend(capture.jvm_work.map(|work| Frame::of_the_jvm(work.into())));
        frames.reverse();
        shown.frames = frames.into();
        shown.origins.reverse();
        shown.guests.extend((0..guests.len()).filter(|guest| guests[*guest].is_used));
        shown
    }

    /// From the bottom up, since a frame's effect and location can depend on its callers.
    fn add_all<const ORIGINS: bool>(&mut self) {
        let Scan { frames, methods, .. } = self.scan;
        let note_origin = |this: &mut Self, origin| {
            if ORIGINS {
                this.shown.origins.resize(this.frames.len(), origin);
            }
        };
        let is_plain = self.contexts.is_empty() && self.guests.iter().all(|it| it.edits.is_empty());
        for (index, frame) in frames.iter().enumerate().rev() {
            // Most of a stack of `invokedynamic` calls.
            if is_plain && self.roles.is_omitted(frame.method()) {
                continue;
            }
            self.add_contexts(frames.len() - 1 - index);
            note_origin(self, None);
            if !self.skip_hidden(index, *frame)
                && let Some(method) = methods.get(frame.method())
            {
                self.add(index, *frame, method);
                note_origin(self, Some(index));
            }
        }
        self.add_contexts(frames.len());
        note_origin(self, None);
    }

    /// An exception that a runtime makes for a Java caller was not made at that caller's line.
    fn add_top_frame(&mut self) -> Option<()> {
        let (method, frames, origins) =
            (self.scan.frames.first()?.method(), &mut self.frames, &mut self.shown.origins);
        let guest = self.roles.hidden_by(method).filter(|guest| !self.guests[*guest].has_failed)?;
        let is_jvms =
            |it: &Frame| &*it.function.lang == "java" && !it.unresolved && !it.function.is_context;
        (!self.resolver.guests[guest].manifest().jvm_classes && frames.iter().all(is_jvms))
            .then_some(())?;
        frames.push(Frame {
            function: self.roles.get(method)?.stable.clone(),
            line: self.scan.line(0),
            unresolved: false,
        });
        origins.extend((!origins.is_empty()).then_some(Some(0)));
        Some(())
    }

    /// Adds those that have no more than so many host frames below them.
    #[inline]
    fn add_contexts(&mut self, below: usize) {
        while let [(place, context), later @ ..] = self.contexts
            && *place <= below
        {
            let is_shown =
                |frame: &&Frame| self.view == View::Mixed || &*frame.function.lang != "java";
            self.frames.extend(context.frames.iter().rev().filter(is_shown).cloned());
            self.contexts = later;
        }
    }

    /// Deals with a runtime's frame that no transform has touched, which most frames are.
    #[inline]
    fn skip_hidden(&mut self, index: usize, frame: HostFrame) -> bool {
        let Some(guest) = self.roles.hidden_by(frame.method()) else { return false };
        let guest = &mut self.guests[guest];
        if self.view == View::Host
            || guest.has_failed
            || guest.edits.last().is_some_and(|edit| edit.index >= index)
        {
            return false;
        }
        (guest.is_used, self.called_by_guest) = (true, true);
        true
    }

    fn add(&mut self, index: usize, frame: HostFrame, method: &Method) {
        let (entry, line) = (self.roles.get(frame.method()), || method.line_at(frame.bci()));
        let (resolver, view) = (self.resolver, self.view);
        let host = |unresolved| Frame {
            function: match entry {
                None => resolver.unowned(method).host,
                Some(entry) if view == View::Host => entry.host.clone(),
                Some(entry) => entry.stable.clone(),
            },
            line: line(),
            unresolved,
        };
        let Some(entry) = entry.filter(|_| self.view != View::Host) else {
            if !method.hidden && self.view != View::Guest {
                self.frames.push(host(false));
            }
            return;
        };

        let (guest, edits) = take_edits(&mut self.guests, index, entry.guest);
        let has_failed = guest.map_or(entry.failed, |guest| self.guests[guest].has_failed);
        let Some(guest) = guest.filter(|_| !has_failed) else {
            self.shown.failed |= has_failed;
            match self.scan.host_effect(index, entry) {
                Effect::Omitted => {}
                Effect::Proxy(guest) if !self.guests[guest].has_failed => {}
                Effect::Reflection if self.called_by_guest => {}
                _ => {
                    self.called_by_guest = false;
                    if has_failed || self.view == View::Mixed {
                        self.frames.push(host(has_failed));
                    }
                }
            }
            return;
        };

        let (guest, frames) = (&mut self.guests[guest], &mut self.frames);
        (guest.is_used, self.called_by_guest) = (true, true);
        let mut apply = |show: &Show| match show {
            Show::Nothing => {}
            Show::Host if self.view == View::Guest => {}
            Show::Host => frames.push(host(false)),
            Show::Unresolved => {
                guest.caller = None;
                frames.push(host(true));
            }
            Show::Guest(frame) => {
                guest.caller = Some(frames.len());
                frames.push(frame.clone());
            }
        };
        if !edits.is_empty() {
            return edits.iter().rev().for_each(|edit| apply(&edit.show));
        }
        match self.scan.effect(index, self.view) {
            Effect::NeedsMore(_) => apply(&Show::Unresolved),
            Effect::Renamed(_, renamed) => {
                let frame = renamed.frame(line, guest.caller.map(|caller| &frames[caller]));
                if renamed.location != Location::Caller {
                    guest.caller = Some(frames.len());
                }
                frames.push(frame);
            }
            _ => {}
        }
    }
}

/// The guest that speaks for a frame, and its edits. That is the one which took the method or, if
/// none did, the first that edits the frame.
fn take_edits<'a>(
    states: &mut [GuestProgress<'a>],
    index: usize,
    taker: Option<usize>,
) -> (Option<usize>, &'a [Edit]) {
    let mut found = (taker, &[][..]);
    for (guest, state) in states.iter_mut().enumerate() {
        // Its edits of a frame that another guest took may be left over.
        let count = state.edits.iter().rev().take_while(|edit| edit.index >= index).count();
        let (earlier, rest) = state.edits.split_at(state.edits.len() - count);
        let here = &rest[..rest.partition_point(|edit| edit.index == index)];
        state.edits = earlier;
        if !here.is_empty() && found.0.is_none_or(|taker| taker == guest) {
            found = (Some(guest), here);
        }
    }
    found
}
