//! An event, on the thread where it happens.

mod now;
mod probe;
mod screen;
mod trace;
mod walk;

pub use now::Taken;
pub(crate) use now::have_room_and_woken;

use crate::capture::{Capture, GuestParts, State, Text, Ticket, Tickets};
use crate::classes::{ClassMatch, Kind};
use crate::gate::{Gate, MAX_PEEK, Stage, coarse_now};

use crate::live::Live;
use crate::locals::{Copied, KeptCapture};
use crate::scan::Scan;
use crate::scan::hash;
use crate::weight::{Amount, Weight};
use probe::Probe;
use stackglot_model::locals::Slots;
use stackglot_model::{Exception, Frame, HostFrame, Lock, Snapshot, Stack, Surprise, Thread, View};
use stackglot_plan::{Extent, Heap, Plan};
use std::sync::Arc;
use std::time::SystemTime;

/// Something that has just happened on the current thread, as the JVM offers it. Each call costs
/// something, so the pipeline asks only for what it needs. The methods that have defaults are for
/// exceptions.
pub trait Event {
    /// A walk of the current thread.
    type Stack: Stack;
    /// A reader of the heap.
    type Heap: Heap;

    /// How many frames at the top of the stack are the agent's.
    fn hook_frames(&self) -> usize;

    /// The current thread's name.
    fn thread_name(&self) -> String;
    /// The current thread, but for its name.
    fn thread(&self) -> Thread;
    /// Starts a walk.
    fn stack(&self) -> Option<Self::Stack>;
    /// How many bytes of the thread's stack are unused.
    fn stack_room(&self) -> usize;
    /// A reader, and as one of its objects the throwable, or else the thread.
    fn heap(&self) -> Option<(Self::Heap, <Self::Heap as Heap>::Object)>;

    /// The slots of the frames at `places` of a whole walk, for as many as can be read.
    fn slots(&self, places: &[usize], is_secret: &dyn Fn(&str) -> bool) -> Vec<Slots>;

    /// What the trigger has measured.
    fn amount(&self) -> Amount {
        Amount::default()
    }
    /// The locks that the frames of a whole walk hold, each with its frame's place.
    fn locks(&self) -> Vec<(usize, Lock)> {
        Vec::new()
    }

    /// The message that the JVM has for it.
    fn message(&self) -> Option<String> {
        None
    }
    /// Its causes.
    fn cause(&self, _with_messages: bool) -> Option<Box<Exception>> {
        None
    }
    /// The same value each time for one object and JVM class, while the rule set stays.
    fn kind(&self, _: &Self::Heap, _: &<Self::Heap as Heap>::Object) -> Option<Arc<Kind>> {
        None
    }
    /// Notes that it carries an object, and says whether no earlier throwable has.
    fn is_first_to_carry(&self, _: &Self::Heap, _: &<Self::Heap as Heap>::Object) -> bool {
        true
    }
    /// Makes these frames of the walk its own Java trace, and says whether that worked.
    fn set_host_trace(&self, _: &Self::Stack, _: &[HostFrame]) -> bool {
        false
    }
    /// The same for no frames.
    fn clear_trace(&self) -> bool {
        false
    }
    /// The same for frames of any language.
    fn set_trace(&self, _: &[Frame]) -> bool {
        false
    }
    /// Keeps a capture, for when the application asks for the locals of this throwable.
    fn keep_locals(&self, _: KeptCapture) {}
    /// A reference for the worker.
    fn keep(&self) -> Option<Box<dyn KeptThrowable>> {
        None
    }
}

/// A throwable that the worker can read.
pub trait KeptThrowable: Send {
    /// Carries out a plan, unless the throwable has been collected.
    fn copy(&self, plan: &Plan) -> Option<(Snapshot, Option<Surprise>)>;
}

impl Live {
    /// Offers an event to the policies. `class` comes from this rule set's `match_class`.
    #[inline]
    pub fn offer(self: &Arc<Self>, class: &Arc<ClassMatch>, throwable: &impl Event) {
        let mut probe = Probe::new(self, class, throwable);

        let named = probe.name().map(|name| name.policies);
        let policies = named.unwrap_or_else(|| self.select(Gate::captures_exceptions));
        let policies = probe.of_its_thread(policies);

        if policies.is_empty() || probe.is_no_event() {
            return;
        }

        let mut tickets = Tickets::new();
        for policy in policies.iter() {
            let gate = &self.gates[policy];
            let Some(own) = Weight::of(throwable.amount(), &gate.policy, gate.finest) else {
                continue;
            };
            let stage = match probe.is_within_before_locals(policy) {
                Some(false) => None,
                Some(true) if named.is_some() => gate.enter(own, &mut probe),
                _ => Some(Stage::Unmatched),
            };
            tickets.extend(stage.map(|stage| Ticket { policy, stage, own }));
        }
        if tickets.is_empty() {
            return;
        }
        let view = self.gates[tickets[0].policy].policy.frames;
        if self.queue.has_room(|| probe.rough_site(view)) && probe.walk().is_some() {
            self.capture(class, probe, tickets);
        } else {
            self.queue.note_overflow();
            self.drop_tickets(&tickets);
        }
    }

    #[inline(never)]
    fn capture<T: Event>(
        self: &Arc<Self>,
        class: &Arc<ClassMatch>,
        mut probe: Probe<'_, T>,
        tickets: Tickets,
    ) {
        let (time, tick) = (SystemTime::now(), coarse_now());
        let Some(mut walk) = probe.take_walk() else { return self.drop_tickets(&tickets) };
        let (mut needs_state, mut needs_site, mut needs_messages) =
            (self.is_recording, false, false);
        for Ticket { policy, stage, .. } in &tickets {
            let gate = &self.gates[*policy];
            let (policy, is_admitted) = (&gate.policy, matches!(stage, Stage::Admitted { .. }));
            match stage {
                _ if policy.within.is_some() || self.is_recording => walk.reach_bottom(),
                Stage::Admitted { depth, .. } | Stage::Unrated { depth, .. } => {
                    walk.cover(policy.frames, *depth)
                }
                _ if gate.decisions.is_some() => {
                    walk.cover(policy.frames, policy.depth.max(MAX_PEEK))
                }
                _ => walk.cover(policy.frames, policy.depth),
            }
            needs_state |= policy.frames != View::Host || policy.within.is_some();
            needs_site |= !is_admitted && gate.needs_site();
            needs_messages |= policy.message || !is_admitted;
        }

        let contexts =
            if needs_state { self.place_contexts(probe.throwable, &mut walk) } else { Vec::new() };
        if needs_state {
            walk.deepen_for(&self.guests);
        }

        let mut states = Vec::new();
        for (guest, plan) in self.guests.all.iter().map(|guest| guest.plan()).enumerate() {
            if let Some(plan) = plan.filter(|_| needs_state && walk.scan().may_need(Some(guest)))
                && let Some((heap, throwable)) = probe.heap()
            {
                let (snapshot, surprise) =
                    stackglot_plan::copy(heap, plan, Some(throwable), Extent::Whole);
                let top = if needs_site { top_of_state(heap, throwable, plan) } else { 0 };
                states.push(State { guest, snapshot, surprise, top });
            }
        }

        let throwable = probe.throwable;
        let wants_locals = tickets
            .iter()
            .map(|ticket| &self.gates[ticket.policy].policy)
            .find(|policy| policy.locals);
        let locals = wants_locals.map(|policy| {
            let copied =
                Arc::new(Copied::take(self, throwable, walk.scan(), walk.skipped(), class));
            throwable.keep_locals(KeptCapture {
                live: self.clone(),
                methods: walk.share_methods(),
                frames: walk.scan().frames.into(),
                is_whole: walk.is_whole(),
                states: states.iter().map(|state| (state.guest, state.snapshot.clone())).collect(),
                contexts: contexts.clone(),
                copied: copied.clone(),
                view: policy.frames,
                depth: policy.depth,
            });
            copied
        });
        let above = walk.skipped();
        let locks =
            throwable.locks().into_iter().map(|(at, lock)| (at.saturating_sub(above), lock));
        let scan = Scan { meanings: walk.scan().meanings.filter(|_| needs_state), ..walk.scan() };
        self.queue.push(Capture {
            _class_files: crate::class_files::hold(self, scan, locals.as_deref()),
            locks: locks.collect(),
            size: throwable.amount().size,
            locals,
            live: self.clone(),
            tickets,
            time,
            tick,
            guest: self.guest_parts(class, &mut probe),
            thread: throwable.thread(),
            thread_name: Text::new(probe.into_thread_name()),
            class: class.clone(),
            message: needs_messages.then(|| throwable.message()).flatten().map(Text::new),
            cause: throwable.cause(needs_messages),
            methods: walk.share_methods(),
            frames: walk.take_frames(),
            is_whole: walk.is_whole(),
            states,
            contexts,
        });
    }

    fn guest_parts<T: Event>(
        &self,
        class: &ClassMatch,
        probe: &mut Probe<'_, T>,
    ) -> Option<Box<GuestParts>> {
        let family = class.family.as_ref()?.description(self);
        let (kind, throwable) = (probe.kind.clone()?, probe.throwable);
        let (heap, object) = probe.heap()?;
        let copy = |plan| stackglot_plan::copy(heap, plan, Some(object), Extent::Whole);
        let (state, mut surprise) = copy(&family.read);
        if kind.read_once.get().is_none() {
            let (once, its_surprise) = copy(&family.read_once);
            kind.read_once.set(once).ok();
            surprise = surprise.or(its_surprise);
        }
        let kept = (!family.read_later.is_empty()).then(|| throwable.keep()).flatten();
        Some(Box::new(GuestParts { kind, state, surprise, kept }))
    }
}

/// Tells apart the places at which an interpreter can be.
fn top_of_state<H: Heap>(heap: &H, throwable: &H::Object, plan: &Plan) -> u64 {
    hash(stackglot_plan::copy(heap, plan, Some(throwable), Extent::Top).0)
}
