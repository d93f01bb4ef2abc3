//! Stacks that were read on behalf of other threads: what to read for them, and what becomes of them.

use crate::capture::{Capture, State, Text, Ticket, Tickets};
use crate::classes::ClassMatch;
use crate::contexts::{self, Placed};
use crate::event::have_room_and_woken;
use crate::finish::Finishing;
use crate::frames::Frames;
use crate::gate::{Gate, Stage, coarse_now};
use crate::guests::{Gist, Meanings};
use crate::live::Live;
use crate::locals::{self, Copied};
use crate::scan::{Scan, hash};
use crate::weight::{Amount, Weight};
use stackglot_model::{
    Capture as Sample, GuestState, HostFrame, Methods, Purpose, Record, Trigger, View,
};
use stackglot_plan::{GuestPlan, Plans};
use stackglot_policy::MAX_DEPTH;
use std::sync::Arc;

/// What one rule set wants of samples whose methods are in one table.
pub struct Sampling {
    live: Arc<Live>,
    meanings: Arc<Meanings>,
    plans: Vec<GuestPlan>,
    depth: usize,
    had_contexts: bool,
    /// Whether plugins will be asked about the frames.
    has_guests: bool,
    /// One for each trigger that it serves.
    classes: Vec<Arc<ClassMatch>>,
}

impl Live {
    /// For the policies on these triggers.
    pub fn sampling(self: &Arc<Self>, triggers: &[Trigger], methods: &dyn Methods) -> Sampling {
        let gates = || self.gates.iter().filter(|gate| triggers.contains(&gate.policy.on));
        let is_narrowed = gates().any(|gate| gate.policy.within.is_some());
        let has_guests = is_narrowed || gates().any(|gate| gate.policy.frames != View::Host);
        let purposes = [
            has_guests.then_some(Purpose::Frames),
            (has_guests && gates().any(Gate::needs_site)).then_some(Purpose::Site),
        ];
        let depth = gates().map(|gate| gate.policy.depth).max().filter(|_| !is_narrowed);
        Sampling::new(self, (triggers, methods), purposes, depth.unwrap_or(MAX_DEPTH))
    }

    /// For stacks that someone has asked for, in the mixed view.
    pub fn reading(
        self: &Arc<Self>,
        methods: &dyn Methods,
        depth: u32,
        with_locals: bool,
    ) -> Sampling {
        Sampling::new(
            self,
            (&[Trigger::Dump], methods),
            [Some(Purpose::Frames), with_locals.then_some(Purpose::Variables)],
            depth,
        )
    }

    /// Whether the current thread, with so much of its stack unused, can call the plugins.
    pub fn can_call_plugins(&self, stack_room: usize) -> bool {
        have_room_and_woken(|| stack_room, &self.guests)
    }

    /// Readies the plugins for an agent thread that is about to call them. That may compile them.
    pub fn wake_plugins(&self) {
        self.guests.all.iter().for_each(|guest| guest.plugin.wake());
    }

    /// Whether the value of a variable or field of this name is hidden.
    pub fn is_secret(&self, name: &str) -> bool {
        locals::is_secret(&self.rules, name)
    }
}

impl Sampling {
    fn new(
        live: &Arc<Live>,
        (triggers, methods): (&[Trigger], &dyn Methods),
        wanted: [Option<Purpose>; 2],
        depth: u32,
    ) -> Self {
        let mut plans = Vec::new();
        for (index, guest) in live.guests.all.iter().enumerate() {
            for purpose in wanted.into_iter().flatten() {
                let plan = if purpose == Purpose::Variables {
                    guest.variables_plan()
                } else {
                    guest.plan()
                };
                // Only a thread itself can read the variables of its frames.
                if let Some(plan) =
                    plan.filter(|plan| plan.values().any(|read| read.frame.is_none()))
                {
                    plans.push(GuestPlan { guest: index, purpose, reads: plan.clone() });
                }
            }
        }
        let had_contexts = live.contexts.are_used();
        // Hidden frames do not count, and a plugin or a context may need the whole stack.
        let is_plain = live.guests.all.is_empty() && !had_contexts;
        Self {
            live: live.clone(),
            meanings: live.guests.meanings(methods),
            plans,
            depth: if is_plain { depth as usize * 4 + 32 } else { usize::MAX },
            has_guests: wanted.contains(&Some(Purpose::Frames)),
            had_contexts,
            classes: triggers
                .iter()
                .map(|trigger| Arc::new(live.match_object(*trigger, &[])))
                .collect(),
        }
    }

    /// Whether it is still what this rule set wants.
    pub fn is_of(&self, live: &Arc<Live>) -> bool {
        Arc::ptr_eq(&self.live, live) && self.had_contexts == live.contexts.are_used()
    }

    /// Offers a sample that stands for so many nanoseconds. The worker takes every step.
    pub fn offer(&self, trigger: Trigger, nanoseconds: u64, sample: Sample) {
        let (live, Some(class)) =
            (&self.live, self.classes.iter().find(|class| class.trigger == trigger))
        else {
            return;
        };
        let policies = live.of_thread(class.host.policies, || &sample.thread.name);
        let amount = Amount { size: nanoseconds, value: nanoseconds };
        let ticket = |policy: usize| {
            let gate = &live.gates[policy];
            Some(Ticket {
                policy,
                stage: Stage::Unmatched,
                own: Weight::of(amount, &gate.policy, gate.finest)?,
            })
        };
        let tickets: Tickets = policies.iter().filter_map(ticket).collect();
        if tickets.is_empty() {
            return;
        }
        if live.queue.has_room(|| hash(sample.frames.first())) {
            live.queue.push(Capture {
                tickets,
                size: nanoseconds,
                ..self.capture(class.clone(), sample)
            });
        } else {
            live.queue.note_overflow();
            live.drop_tickets(&tickets);
        }
    }

    /// Whether every frame means itself, so that no record need be built to show them.
    pub fn is_plain(&self) -> bool {
        self.depth != usize::MAX
    }

    /// Finishes a sample on the current thread, which can call the plugins.
    pub fn record(&self, sample: Sample, depth: u32, cpu_time: u64) -> Record {
        let class = self.classes[0].clone();
        let weight = Weight { events: 1, value: cpu_time };
        let policy = Trigger::Dump.name().into();
        Finishing::new(&self.capture(class, sample)).build(
            policy,
            (View::Mixed, depth),
            true,
            weight,
        )
    }

    fn capture(&self, class: Arc<ClassMatch>, sample: Sample) -> Capture {
        let Sample {
            time,
            moment,
            mut thread,
            methods,
            frames,
            is_whole,
            message,
            slots,
            locks,
            ..
        } = sample;
        let (mut states, mut variables) = (Vec::<State>::new(), Vec::new());
        for GuestState { guest, purpose, mut snapshot, .. } in sample.states {
            match (guest, purpose) {
                (guest, Purpose::Frames) => {
                    snapshot.mark_as_sample();
                    states.push(State { guest, snapshot, surprise: None, top: 0 });
                }
                (guest, Purpose::Variables) => variables.push((guest, snapshot)),
                _ => states.last_mut().into_iter().for_each(|state| state.top = hash(&snapshot)),
            }
        }
        let contexts = if is_whole {
            contexts::place(self.live.contexts.at(thread.id, moment), methods.serial(), &frames)
        } else {
            Placed::new()
        };
        let slots = slots.as_deref().unwrap_or_default().to_vec();
        let has_locals = !slots.is_empty() || !variables.is_empty();
        let locals = has_locals.then(|| Arc::new(Copied { jvm: slots, guests: variables }));
        let meanings = self.has_guests.then_some(&*self.meanings);
        let scan = Scan { frames: &frames, methods: &*methods, meanings };
        Capture {
            _class_files: crate::class_files::hold(&self.live, scan, locals.as_deref()),
            live: self.live.clone(),
            tickets: Tickets::new(),
            time,
            tick: coarse_now(),
            thread_name: Text::new(std::mem::take(&mut thread.name)),
            thread,
            class,
            message: message.map(Text::new),
            cause: None,
            guest: None,
            methods,
            frames: Frames::new(frames, 0),
            is_whole,
            states,
            contexts,
            locals,
            locks,
            size: 0,
        }
    }
}

impl Plans for Sampling {
    fn all(&self) -> &[GuestPlan] {
        &self.plans
    }

    fn is_needed(&self, plan: usize, frames: &[HostFrame]) -> bool {
        match self.plans.get(plan).map(|plan| (&plan.guest, plan.purpose)) {
            Some((guest, Purpose::Variables)) => self.meanings.may_have(frames, *guest),
            Some((guest, _)) => self.meanings.may_need(frames, Some(*guest)),
            None => false,
        }
    }

    fn has_variables(&self, frame: HostFrame) -> bool {
        !matches!(self.meanings.gist(frame.method()), Gist::Hidden(_))
    }

    fn depth(&self) -> usize {
        self.depth
    }
}
