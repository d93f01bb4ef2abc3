//! Turns raw frames into the frames that a view shows.

use crate::contexts::Context;
use crate::guests::{Gist, Guests, Meaning, Meanings};
use crate::scan::forwards;
use stackglot_model::{Frame, Function, HostFrame, Method, Methods, Snapshot, View};
use stackglot_resolve::{Edit, Location, Role, Show};
use std::sync::Arc;

/// A stack as one view shows it.
#[derive(Clone, Default)]
pub(crate) struct Shown {
    pub(crate) frames: Vec<Frame>,
    /// The guests that had a hand in it, by index, in order.
    pub(crate) guests: Vec<usize>,
    /// For each frame, if they were asked for: the place of the host frame that it stands for.
    pub(crate) origins: Vec<Option<usize>>,
    /// Some plugin call failed.
    pub(crate) failed: bool,
}

/// Raw frames, with all that is needed to show them.
pub(crate) struct Source<'a> {
    pub(crate) guests: &'a Guests,
    pub(crate) meanings: &'a Meanings,
    pub(crate) methods: &'a dyn Methods,
    pub(crate) frames: &'a [HostFrame],
    pub(crate) contexts: &'a [(usize, Arc<Context>)],
}

/// What `transform` has said, by guest. `Err` is a call that failed.
pub(crate) type Transforms = Vec<Result<Vec<Edit>, stackglot_resolve::Failed>>;

/// Makes every plugin call that showing `frames` needs.
pub(crate) fn consult<'a>(
    guests: &Guests,
    meanings: &Meanings,
    methods: &Arc<dyn Methods>,
    frames: &[HostFrame],
    state_of: impl Fn(usize) -> Option<&'a Snapshot>,
) -> Transforms {
    let mut needed = vec![false; guests.all.len()];
    for frame in frames {
        guests.learn(meanings, methods, frame.method());
        if meanings.gist(frame.method()) == Gist::NeedsMore
            && let Some(Meaning { guest: Some(guest), .. }) = meanings.get(frame.method())
        {
            needed[*guest] = true;
        }
    }
    let transform = |(index, needed): (usize, bool)| {
        let plugin = &guests.all[index].plugin;
        match state_of(index) {
            Some(state) if needed => plugin.transform(methods, frames, state),
            // A sample has no state for reads that start at a frame's variables.
            None if needed && plugin.manifest().read.values().all(|read| read.frame.is_some()) => {
                plugin.transform(methods, frames, &Snapshot::merge([]))
            }
            // Without the state that it asks for, a plugin could only guess.
            _ => Ok(Vec::new()),
        }
    };
    needed.into_iter().enumerate().map(transform).collect()
}

impl Source<'_> {
    /// With no transforms, this makes no plugin call and suits any thread.
    pub(crate) fn show(&self, view: View, transforms: &Transforms) -> Shown {
        self.build::<false>(view, transforms)
    }

    pub(crate) fn show_with_origins(&self, view: View, transforms: &Transforms) -> Shown {
        self.build::<true>(view, transforms)
    }

    fn build<const ORIGINS: bool>(&self, view: View, transforms: &Transforms) -> Shown {
        let mut builder = Builder::new(self, view, transforms);
        let note_origin = |shown: &mut Shown, origin| {
            if ORIGINS {
                shown.origins.resize(shown.frames.len(), origin);
            }
        };
        // From the bottom up, since a frame's fate and location can depend on its callers.
        for (index, frame) in self.frames.iter().enumerate().rev() {
            builder.add_contexts(self.frames.len() - 1 - index);
            note_origin(&mut builder.shown, None);
            if builder.passes_over(index, *frame) {
                continue;
            }
            let (meaning, method) =
                (self.meanings.get(frame.method()), self.methods.get(frame.method()));
            if let Some(method) = method {
                builder.add(index, *frame, method, meaning);
                note_origin(&mut builder.shown, Some(index));
            }
        }
        builder.add_contexts(self.frames.len());
        note_origin(&mut builder.shown, None);
        builder.finish()
    }
}

struct Builder<'a> {
    source: &'a Source<'a>,
    view: View,
    /// For each guest.
    states: Vec<GuestState<'a>>,
    /// Whether the nearest caller, reflection aside, is a plugin's frame.
    called_by_guest: bool,
    shown: Shown,
    /// Those not yet reached.
    contexts: &'a [(usize, Arc<Context>)],
}

struct GuestState<'a> {
    /// The edits of frames not yet reached.
    edits: &'a [Edit],
    /// It failed, so all of its frames show as the host's.
    is_out: bool,
    had_a_hand: bool,
    /// Its nearest frame so far, while no unresolved one lies between.
    caller: Option<usize>,
}

impl<'a> Builder<'a> {
    fn new(source: &'a Source<'a>, view: View, transforms: &'a Transforms) -> Self {
        let state = |(index, guest): (usize, &crate::guests::Guest)| {
            let transform = transforms.get(index);
            GuestState {
                edits: transform.and_then(|edits| edits.as_deref().ok()).unwrap_or_default(),
                is_out: transform.is_some_and(Result::is_err) || guest.plugin.is_set_aside(),
                had_a_hand: false,
                caller: None,
            }
        };
        let states = source.guests.all.iter().enumerate().map(state).collect();
        let shown = Shown { frames: Vec::with_capacity(source.frames.len()), ..Shown::default() };
        let contexts = if view == View::Host { &[] } else { source.contexts };
        Self { source, view, states, called_by_guest: false, shown, contexts }
    }

    /// Adds those that have no more than so many host frames below them.
    #[inline]
    fn add_contexts(&mut self, below: usize) {
        while let [(place, context), later @ ..] = self.contexts
            && *place <= below
        {
            let is_shown =
                |frame: &&Frame| self.view == View::Mixed || &*frame.function.lang != "java";
            self.shown.frames.extend(context.frames.iter().rev().filter(is_shown).cloned());
            self.contexts = later;
        }
    }

    /// Deals with plumbing that no transform has touched, which most frames are.
    #[inline]
    fn passes_over(&mut self, index: usize, frame: HostFrame) -> bool {
        let Gist::Hidden(guest) = self.source.meanings.gist(frame.method()) else { return false };
        let state = &mut self.states[guest];
        if self.view == View::Host
            || state.is_out
            || state.edits.last().is_some_and(|edit| edit.index >= index)
        {
            return false;
        }
        (state.had_a_hand, self.called_by_guest) = (true, true);
        true
    }

    fn add(&mut self, index: usize, frame: HostFrame, method: &Method, meaning: Option<&Meaning>) {
        let host = |unresolved| Frame {
            function: meaning.map_or_else(|| method.function(), |m| m.host.clone()),
            line: method.line_at(frame.bci()),
            unresolved,
        };
        let Some(meaning) = meaning.filter(|_| self.view != View::Host) else {
            if !method.hidden && self.view != View::Guest {
                self.shown.frames.push(host(false));
            }
            return;
        };

        let (guest, edits) = take_edits(&mut self.states, index, meaning.guest);
        let is_out = guest.map_or(meaning.failed, |guest| self.states[guest].is_out);
        let Some(guest) = guest.filter(|_| !is_out) else {
            self.shown.failed |= is_out;
            let is_passed_over = method.hidden
                || (meaning.is_proxy && self.calls_plumbing(index))
                || (meaning.is_reflection && self.called_by_guest);
            if !is_passed_over {
                self.called_by_guest = false;
                if is_out || self.view == View::Mixed {
                    self.shown.frames.push(host(is_out));
                }
            }
            return;
        };

        self.called_by_guest = true;
        let (state, frames) = (&mut self.states[guest], &mut self.shown.frames);
        state.had_a_hand = true;
        let mut apply = |show: &Show| match show {
            Show::Nothing => {}
            Show::Host if self.view == View::Guest => {}
            Show::Host => frames.push(host(false)),
            Show::Unresolved => {
                state.caller = None;
                frames.push(host(true));
            }
            Show::Guest(frame) => {
                state.caller = Some(frames.len());
                frames.push(frame.clone());
            }
        };
        match &meaning.role {
            _ if !edits.is_empty() => edits.iter().rev().for_each(|edit| apply(&edit.show)),
            Role::Keep | Role::Hide => {}
            Role::NeedsMore => apply(&Show::Unresolved),
            Role::Rename(renamed) => {
                let callee = index.checked_sub(1).map(|callee| self.source.frames[callee].method());
                if forwards(renamed, callee.and_then(|callee| self.source.meanings.get(callee))) {
                    return;
                }
                let (mut function, mut line) = (renamed.function.clone(), None);
                match (renamed.location, state.caller.map(|caller| &frames[caller])) {
                    (Location::Host, _) => line = method.line_at(frame.bci()),
                    (Location::Caller, Some(caller)) => {
                        let file = caller.function.file.clone();
                        (function, line) =
                            (Arc::new(Function { file, ..(*function).clone() }), caller.line);
                    }
                    _ => {}
                }
                if renamed.location != Location::Caller {
                    state.caller = Some(frames.len());
                }
                frames.push(Frame { function, line, unresolved: false });
            }
        }
    }

    fn calls_plumbing(&self, index: usize) -> bool {
        let callee = index.checked_sub(1).map(|callee| self.source.frames[callee].method());
        callee.and_then(|callee| self.source.meanings.get(callee)).is_some_and(|callee| {
            callee.role == Role::Hide
                && callee.guest.is_some_and(|guest| !self.states[guest].is_out)
        })
    }

    fn finish(mut self) -> Shown {
        self.shown.frames.reverse();
        self.shown.origins.reverse();
        self.shown.guests =
            (0..self.states.len()).filter(|guest| self.states[*guest].had_a_hand).collect();
        self.shown
    }
}

/// The guest that speaks for a frame, and its edits. That is the one which took the method or, if
/// none did, the first that edits the frame.
fn take_edits<'a>(
    states: &mut [GuestState<'a>],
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
