//! Does on the application's thread, here and now, what the worker does for a capture.

use super::Event;
use super::walk::Walk;
use crate::contexts::{self, Context, Placed};
use crate::guests::{Guest, Guests};
use crate::live::Live;
use crate::view::{self, Source};
use stackglot_model::{Frame, HostFrame, Stack, View, notice};
use stackglot_plan::Extent;
use stackglot_resolve::{Location, Role};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

/// About as many frames as a runtime puts between its guest and a Java method.
const GUEST_BATCH: usize = 8;
/// The stack that a plugin call may take: Wasm's own share, the host's, and the JVM's guard pages.
const PLUGIN_STACK: usize = 512 << 10;
/// More than this module's own calls take, on their way to a plugin.
const HOST_STACK: usize = 32 << 10;
/// How long a thread waits for a plugin that has just woken to be compiled.
const COMPILE_PATIENCE: Duration = Duration::from_secs(5);

/// The top of the current thread's stack.
pub enum Taken<'a, S> {
    /// Each frame means itself. There may be more than were asked for, and hidden ones among them.
    Raw(&'a S, &'a [HostFrame]),
    /// As a view shows them.
    Shown(&'a [Frame]),
}

/// What is wanted of the current thread's stack.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    /// Which frames.
    pub(super) view: View,
    /// How many.
    pub(super) depth: u32,
    /// Whether those that the application has pushed count.
    pub(super) with_contexts: bool,
}

impl Live {
    /// Calls `visit` with the top `depth` frames of the mixed view, and whether the stack goes on. `None` if the stack
    /// is too full for a plugin call.
    #[inline]
    pub fn take_stack<E: Event, R>(
        &self,
        event: &E,
        depth: u32,
        visit: impl FnOnce(Taken<'_, E::Stack>, bool) -> R,
    ) -> Option<R> {
        let mut walk = Walk::start(event.stack()?, &self.guests, event.hook_frames(), &[]);
        let wanted = Wanted { view: View::Mixed, depth, with_contexts: true };
        if self.guests.all.is_empty() && !self.has_contexts(event) {
            walk.cover(View::Mixed, depth);
            return Some(visit(Taken::Raw(walk.stack(), walk.scan().frames), !walk.is_whole()));
        }
        let mut frames = self.show(event, &mut walk, wanted)?;
        let is_cut = frames.len() > depth as usize || !walk.is_whole();
        frames.truncate(depth as usize);
        Some(visit(Taken::Shown(&frames), is_cut))
    }

    /// Calls `visit` with one frame of a view, counted from 0, or with none. Contexts do not count.
    #[inline]
    pub fn take_frame<E: Event, R>(
        &self,
        event: &E,
        (view, place): (View, u32),
        visit: impl FnOnce(Taken<'_, E::Stack>) -> R,
    ) -> Option<R> {
        let mut walk = Walk::start(event.stack()?, &self.guests, event.hook_frames(), &[]);
        if self.guests.all.is_empty() && view != View::Guest {
            let (mut met, mut last) = (0, None);
            walk.each_unhidden(place as usize + 1, |frame| (met, last) = (met + 1, Some(frame)));
            let found = last.filter(|_| met > place);
            (found.is_some() || walk.is_whole()).then_some(())?;
            return Some(visit(Taken::Raw(walk.stack(), found.as_slice())));
        }
        if (view, place) == (View::Guest, 0)
            && let Some(known) = self.known_guest(&mut walk)
        {
            return Some(visit(Taken::Shown(known.as_slice())));
        }
        let frames =
            self.show(event, &mut walk, Wanted { view, depth: place + 1, with_contexts: false })?;
        Some(visit(Taken::Shown(frames.get(place as usize..=place as usize).unwrap_or_default())))
    }

    /// The first guest frame, or that there is none, if memory alone can tell.
    fn known_guest<S: Stack>(&self, walk: &mut Walk<S>) -> Option<Option<Frame>> {
        let Some(meanings) = walk.meanings.clone() else { return Some(None) };
        for index in 0.. {
            if index == walk.scan().frames.len() {
                walk.reach(index + GUEST_BATCH);
            }
            let scan = walk.scan();
            let Some(frame) = scan.frames.get(index) else { break };
            let meaning = meanings.get(frame.method()).filter(|meaning| !meaning.failed)?;
            if meaning.guest.is_some_and(|guest| {
                meaning.role != Role::Hide && self.guests.all[guest].plugin.is_set_aside()
            }) {
                return None;
            }
            match &meaning.role {
                Role::Keep | Role::Hide => {}
                Role::Rename(renamed)
                    if renamed.location == Location::Host && renamed.forwards_to.is_empty() =>
                {
                    let line = scan.methods.get(frame.method())?.line_at(frame.bci());
                    return Some(Some(Frame {
                        function: renamed.function.clone(),
                        line,
                        unresolved: false,
                    }));
                }
                _ => return None,
            }
        }
        walk.is_whole().then_some(None)
    }

    /// Opens a scope on the current thread, and gives its token.
    pub fn push_context<E: Event>(
        &self,
        event: &E,
        frames: Vec<Frame>,
        is_adopted: bool,
    ) -> Option<u64> {
        let anchor = || {
            let mut walk = Walk::start(event.stack()?, &self.guests, event.hook_frames(), &[]);
            walk.reach_bottom();
            Some((walk.scan().methods.serial(), walk.scan().frames.into()))
        };
        let anchor = if is_adopted { None } else { Some(anchor()?) };
        self.contexts.push(event.thread().id, Context { frames, anchor })
    }

    #[inline]
    pub(super) fn has_contexts(&self, event: &impl Event) -> bool {
        !self.contexts.is_empty() && self.contexts.has(event.thread().id)
    }

    /// This thread's contexts, oldest first.
    #[inline]
    pub(super) fn contexts_of(&self, event: &impl Event) -> Vec<Arc<Context>> {
        if self.contexts.is_empty() { Vec::new() } else { self.contexts.of(event.thread().id) }
    }

    /// Walks as far as it takes to place this thread's contexts.
    #[inline]
    pub(super) fn place_contexts<E: Event>(&self, event: &E, walk: &mut Walk<E::Stack>) -> Placed {
        let contexts = self.contexts_of(event);
        if contexts.is_empty() {
            return Placed::new();
        }
        if contexts.iter().any(|context| context.anchor.is_some()) {
            walk.reach_bottom();
        }
        let scan = walk.scan();
        if walk.is_whole() {
            contexts::place(contexts, scan.methods.serial(), scan.frames)
        } else {
            Placed::new()
        }
    }

    /// At least `depth` frames, if there are so many.
    pub(super) fn show<E: Event>(
        &self,
        event: &E,
        walk: &mut Walk<E::Stack>,
        Wanted { view, depth, with_contexts }: Wanted,
    ) -> Option<Vec<Frame>> {
        let guests = &*self.guests;
        walk.cover(view, depth);
        let contexts =
            &if with_contexts { self.place_contexts(event, walk) } else { Placed::new() };
        walk.deepen_for(guests);

        let (scan, methods) = (walk.scan(), walk.share_methods());
        let meanings = &*walk.meanings.clone().unwrap_or_else(|| guests.meanings(scan.methods));
        let mut transforms = Vec::new();
        if view != View::Host && (guests.all.is_empty() || scan.may_need(None)) {
            if !have_room_and_woken(|| event.stack_room(), guests) {
                return None;
            }
            // Most stacks need no state, once their methods are known.
            scan.frames.iter().for_each(|frame| guests.learn(meanings, &methods, frame.method()));
            let copy = |(index, guest): (usize, &Guest)| {
                let plan = guest.plan().filter(|_| scan.may_need(Some(index)))?;
                let (heap, object) = event.heap()?;
                Some(stackglot_plan::copy(&heap, plan, Some(&object), Extent::Whole).0)
            };
            let states: Vec<_> = guests.all.iter().enumerate().map(copy).collect();
            transforms = view::consult(guests, meanings, &methods, scan.frames, |guest| {
                states[guest].as_ref()
            });
        }
        let source =
            Source { guests, meanings, methods: scan.methods, frames: scan.frames, contexts };
        Some(source.show(view, &transforms).frames)
    }
}

/// Whether this thread can call the plugins with no wait.
pub(super) fn can_call_at_once(event: &impl Event, guests: &Guests) -> bool {
    guests.all.is_empty()
        || (event.stack_room() >= PLUGIN_STACK + HOST_STACK
            && guests.all.iter().all(|guest| guest.plugin.has_woken()))
}

/// Whether this thread can call the plugins. Only the worker compiles them; once one thread has waited
/// for that in vain, none waits again.
pub(crate) fn have_room_and_woken(stack_room: impl FnOnce() -> usize, guests: &Guests) -> bool {
    if !guests.all.is_empty() && stack_room() < PLUGIN_STACK {
        static TOLD: Once = Once::new();
        TOLD.call_once(|| notice("a thread with less than 512 KiB of stack free gets Java frames from the Java API and from `trace`; raise -Xss if that is not a stack overflow"));
        return false;
    }
    let mut start = None;
    while !guests.all.iter().all(|guest| guest.plugin.has_woken()) {
        if start.get_or_insert_with(Instant::now).elapsed() > COMPILE_PATIENCE || guests.is_late() {
            guests.note_late();
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}
