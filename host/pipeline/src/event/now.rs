//! Does on the application's thread, here and now, what the worker does for a capture.

use super::Event;
use super::walk::Walk;
use crate::contexts::{self, Context, Placed};
use crate::guests::{Guest, Guests};
use crate::live::Live;
use crate::view::{self, Source};
use stackglot_formats::notice;
use stackglot_policy::View;
use stackglot_stack::heap::{self, Extent};
use stackglot_stack::{Frame, HostFrame};
use std::sync::Once;
use std::time::{Duration, Instant};

/// The stack that a plugin call may take: Wasm's own share, the host's, and the JVM's guard pages.
const PLUGIN_STACK: usize = 512 << 10;
/// How long a thread waits for a plugin that has just woken to be compiled.
const COMPILE_PATIENCE: Duration = Duration::from_secs(5);

/// The top of the current thread's stack.
pub enum Taken<'a, S> {
    /// Each frame means itself. There may be more than were asked for, and hidden ones among them.
    Raw(&'a S, &'a [HostFrame]),
    /// As a view shows them.
    Shown(Vec<Frame>),
}

/// What is wanted of the current thread's stack.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// Which frames.
    pub view: View,
    /// How many.
    pub depth: u32,
    /// Whether those that the application has pushed count.
    pub with_contexts: bool,
}

impl Live {
    /// Calls `visit` with the top `depth` frames, and whether the stack goes on. `None` if the stack
    /// is too full for a plugin call.
    #[inline]
    pub fn take_stack<E: Event, R>(
        &self,
        event: &E,
        wanted: Wanted,
        visit: impl FnOnce(Taken<'_, E::Stack>, bool) -> R,
    ) -> Option<R> {
        let mut walk = Walk::start(event.stack()?, &self.guests, event.hook_frames(), &[]);
        let Wanted { view, depth, with_contexts } = wanted;
        if self.guests.all.is_empty() && !(with_contexts && self.has_contexts(event)) {
            if view == View::Guest {
                return Some(visit(Taken::Shown(Vec::new()), false));
            }
            walk.cover(view, depth);
            return Some(visit(Taken::Raw(walk.stack(), walk.scan().frames), !walk.is_whole()));
        }
        let mut frames = self.show(event, &mut walk, wanted)?;
        let is_cut = frames.len() > depth as usize || !walk.is_whole();
        frames.truncate(depth as usize);
        Some(visit(Taken::Shown(frames), is_cut))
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
        !self.contexts.is_empty() && !self.contexts.of(event.thread().id).is_empty()
    }

    /// Walks as far as it takes to place this thread's contexts.
    #[inline]
    pub(super) fn place_contexts<E: Event>(&self, event: &E, walk: &mut Walk<E::Stack>) -> Placed {
        let contexts =
            if self.contexts.is_empty() { Vec::new() } else { self.contexts.of(event.thread().id) };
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
            if !have_room_and_woken(event, guests) {
                return None;
            }
            // Most stacks need no state, once their methods are known.
            scan.frames.iter().for_each(|frame| guests.learn(meanings, &methods, frame.method()));
            let copy = |(index, guest): (usize, &Guest)| {
                let plan = guest.plan().filter(|_| scan.may_need(Some(index)))?;
                let (heap, object) = event.heap()?;
                Some(heap::copy(&heap, plan, Some(&object), Extent::Whole).0)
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

/// Whether this thread can call the plugins. Only the worker compiles them; once one thread has waited
/// for that in vain, none waits again.
pub(crate) fn have_room_and_woken(event: &impl Event, guests: &Guests) -> bool {
    if !guests.all.is_empty() && event.stack_room() < PLUGIN_STACK {
        static TOLD: Once = Once::new();
        TOLD.call_once(|| notice("a thread with less than 512 KiB of stack free gets Java frames from the Java API and from `trace`; raise -Xss if that is not a stack overflow"));
        return false;
    }
    let start = Instant::now();
    while !guests.all.iter().all(|guest| guest.plugin.has_woken()) {
        if start.elapsed() > COMPILE_PATIENCE || guests.is_late() {
            guests.note_late();
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}
