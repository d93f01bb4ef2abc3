//! Turns a raw capture into records, on the worker.

use crate::capture::{Capture, Ticket};
use crate::classes::NameMatch;
use crate::gate::{Facts, Gate, Stage};
use crate::guests::Meanings;
use crate::scan::Scan;
use crate::view::{self, Shown, Source, Transforms};
use crate::weight::Weight;
use crate::within;
use stackglot_model::{Exception, Frame, Lock, Record, Snapshot, Thread, Trigger, View};
use stackglot_policy::Policy;
use stackglot_resolve::{GuestException, Question};
use std::sync::{Arc, LazyLock};

static PID: LazyLock<u32> = LazyLock::new(std::process::id);

/// A capture that is being finished. Plugins are called only when something needs their answer.
pub(crate) struct Finishing<'a> {
    pub(crate) capture: &'a Capture,
    name: &'a NameMatch,
    exception: Exception,
    /// The guest that was asked to name the exception, and what it was given.
    pub(crate) naming: Option<(usize, Snapshot)>,
    is_named: bool,
    meanings: Arc<Meanings>,
    transforms: Option<Transforms>,
    views: Vec<(View, Shown)>,
}

impl<'a> Finishing<'a> {
    pub(crate) fn new(capture: &'a Capture) -> Self {
        let (live, class) = (&capture.live, &capture.class);
        let (message, cause) = (capture.message(), capture.cause.clone());
        let mut exception =
            Exception { class: class.host.name.clone(), host_class: None, message, cause };
        let (mut name, mut naming, mut is_named) = (&class.host, None, false);

        if let (Some(family), Some(parts)) = (&class.family, &capture.guest) {
            let guest = &live.guests.all[family.guest];
            let later = parts
                .kept
                .as_ref()
                .and_then(|kept| kept.copy(&family.description(live).read_later));
            let (later, surprise) = later.unzip();
            guest.report(parts.surprise.or(surprise.flatten()));
            let state = Snapshot::merge(
                [&parts.state].into_iter().chain(parts.kind.read_once.get()).chain(&later),
            );
            let named = guest.plugin.name_exception(&state);
            // One failure says nothing about the next exception of this kind.
            if named.is_ok() || guest.plugin.is_set_aside() {
                let named = named.as_ref().ok().and_then(Option::as_ref);
                name = parts.kind.matched.get_or_init(|| class.match_guest(live, named));
            }
            if let Ok(Some(named)) = named {
                (exception, is_named) = (guest_exception(named, exception), true);
            }
            naming = Some((family.guest, state));
        }
        for state in &capture.states {
            live.guests.all[state.guest].report(state.surprise);
        }
        let meanings = live.guests.meanings(&*capture.methods);
        Self {
            capture,
            name,
            exception,
            naming,
            is_named,
            meanings,
            transforms: None,
            views: Vec::new(),
        }
    }

    /// Takes the remaining steps for one policy, and gives its record unless the event is skipped.
    pub(crate) fn record(&mut self, ticket: Ticket) -> Option<Record> {
        let capture = self.capture;
        let gate = &capture.live.gates[ticket.policy];
        let stage = match ticket.stage {
            Stage::Unmatched
                if self.name.policies.contains(ticket.policy) && self.is_within(gate) =>
            {
                gate.enter(ticket.own, self)?
            }
            Stage::Unmatched => return None,
            stage => gate.advance(stage, ticket.own, self)?,
        };
        let Stage::Admitted { depth, weight } = stage else {
            gate.drop_event(stage);
            return None;
        };
        let Policy { name, frames: view, locals, message, .. } = &gate.policy;
        let mut record = self.build(name.clone(), (*view, depth), *locals, weight);
        if !message {
            record.message = None;
            record.exception.iter_mut().for_each(forget_messages);
        }
        Some(record)
    }

    pub(crate) fn build(
        &mut self,
        policy: Arc<str>,
        (view, depth): (View, u32),
        with_locals: bool,
        weight: Weight,
    ) -> Record {
        let capture = self.capture;
        let named_by = self.naming.as_ref().filter(|_| self.is_named);
        let named_by = named_by.map(|(guest, _)| *guest);
        let shown = self.take_view(view);
        let locals = capture.locals.as_ref().filter(|_| with_locals).map(|copied| {
            let state_of = |guest| capture.state_of(guest).map(|state| &state.snapshot);
            copied.name(
                (&capture.live, &self.meanings),
                (&capture.methods, &capture.frames),
                state_of,
                (&shown, depth),
            )
        });
        let locks = place_locks(&capture.locks, &shown, depth);
        let Shown { mut frames, guests, .. } = shown;
        let truncated = frames.len() > depth as usize || !capture.is_whole;
        frames.truncate(depth as usize);
        let plugins = capture.live.guests.all.iter().enumerate();
        let plugins =
            plugins.filter(|(index, _)| guests.contains(index) || named_by == Some(*index));
        let (trigger, exception) = (capture.class.trigger, &self.exception);
        Record {
            time: capture.time,
            pid: *PID,
            policy,
            trigger,
            weight: weight.events,
            value: trigger.unit().map(|_| weight.value),
            thread: Thread {
                name: capture.thread_name.as_str().to_owned(),
                ..capture.thread.clone()
            },
            labels: capture.live.rules.labels.clone(),
            plugins: plugins.map(|(_, guest)| guest.name.clone()).collect(),
            exception: (trigger == Trigger::Exception).then(|| exception.clone()),
            tag: (trigger == Trigger::Mark).then(|| exception.class.clone()),
            class: matches!(trigger, Trigger::Alloc | Trigger::Lock)
                .then(|| exception.class.clone()),
            message: exception.message.as_ref().filter(|_| trigger == Trigger::JniError).cloned(),
            truncated,
            frames,
            locals: locals.unwrap_or_default(),
            locks,
        }
    }

    /// `within` sees the mixed view too, so that it can name a guest or a Java function whichever
    /// frames are shown.
    fn is_within(&mut self, gate: &Gate) -> bool {
        let Some(patterns) = &gate.policy.within else { return true };
        let views =
            [View::Mixed, if gate.policy.frames == View::Host { View::Host } else { View::Mixed }];
        let indices = views.map(|view| self.view_index(view));
        let distinct = &indices[..if views[0] == views[1] { 1 } else { 2 }];
        within::accepts(patterns, distinct.iter().flat_map(|index| &self.views[*index].1.frames))
    }

    fn view_index(&mut self, view: View) -> usize {
        self.views.iter().position(|(known, _)| *known == view).unwrap_or_else(|| {
            let shown = self.show(view);
            self.views.push((view, shown));
            self.views.len() - 1
        })
    }

    fn take_view(&mut self, view: View) -> Shown {
        let index = self.view_index(view);
        self.views.swap_remove(index).1
    }

    fn show(&mut self, view: View) -> Shown {
        let Capture { live, methods, frames, contexts, .. } = self.capture;
        let (guests, meanings) = (&*live.guests, &*self.meanings);
        let source = Source { guests, meanings, methods: &**methods, frames, contexts };
        let needs_origins = self.capture.locals.is_some() || !self.capture.locks.is_empty();
        let show = if needs_origins { Source::show_with_origins } else { Source::show };
        if view == View::Host && !guests.all.is_empty() {
            return show(&source, view, &Vec::new());
        }
        let state_of = |guest| self.capture.state_of(guest).map(|state| &state.snapshot);
        let consult = || view::consult(guests, meanings, methods, frames, state_of);
        show(&source, view, self.transforms.get_or_insert_with(consult))
    }
}

impl Facts for Finishing<'_> {
    fn site(&mut self, view: View) -> Option<u64> {
        let Capture { live, methods, frames, .. } = self.capture;
        if view != View::Host {
            frames
                .iter()
                .for_each(|frame| live.guests.learn(&self.meanings, methods, frame.method()));
        }
        let meanings = (!live.guests.all.is_empty()).then_some(&*self.meanings);
        let top = Scan { frames, methods: &**methods, meanings }.top(view);
        top.site(self.name.hash, |guest| self.capture.state_of(guest).map(|state| state.top))
    }

    fn peek(&mut self, view: View, depth: u32) -> Option<Vec<Frame>> {
        let index = self.view_index(view);
        Some(self.views[index].1.frames.iter().take(depth as usize).cloned().collect())
    }

    fn question(&mut self, with_message: bool) -> Option<Question<'_>> {
        let message = self.exception.message.as_deref().filter(|_| with_message);
        Some(Question::about(
            (self.capture.class.trigger, self.capture.size),
            &self.exception.class,
            message,
            self.capture.thread_name.as_str(),
        ))
    }

    fn time(&self) -> u64 {
        self.capture.tick
    }

    fn can_wait(&self) -> bool {
        true
    }
}

/// A lock of a frame that is not shown goes to the nearest caller that is.
fn place_locks(locks: &[(usize, Lock)], shown: &Shown, depth: u32) -> Vec<(usize, Lock)> {
    let place = |(host, lock): &(usize, Lock)| {
        let at = shown.origins.iter().position(|origin| *origin >= Some(*host));
        Some((
            at.or(shown.frames.len().checked_sub(1)).filter(|at| *at < depth as usize)?,
            lock.clone(),
        ))
    };
    locks.iter().filter_map(place).collect()
}

/// An exception under the name that its plugin gives it.
pub(crate) fn guest_exception(named: GuestException, host: Exception) -> Exception {
    let link = |cause, (class, message): (String, _)| {
        Some(Box::new(Exception { class: class.into(), host_class: None, message, cause }))
    };
    Exception {
        host_class: Some(host.class).filter(|host| **host != named.class),
        class: named.class.into(),
        message: named.message,
        cause: named.causes.into_iter().rev().fold(None, link).or(host.cause),
    }
}

fn forget_messages(exception: &mut Exception) {
    exception.message = None;
    if let Some(cause) = &mut exception.cause {
        forget_messages(cause);
    }
}
