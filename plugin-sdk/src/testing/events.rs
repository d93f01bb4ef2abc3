//! Made-up events, with the host's part in deciding: counters, peeks, leases and weights.

use super::{Harness, host};
use crate::{Action, Event, PeekedFrame, Plugin, Trigger, Verdict};
use std::collections::HashMap;
use std::mem::take;
use std::time::Duration;

/// The most frames that the host shows to a decider.
const MAX_PEEK: u32 = 64;

/// An event to decide on. The default is an exception at site 0 and time 0.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TestEvent {
    trigger: Trigger,
    site: u64,
    nanos: u64,
    size: u64,
    pub(super) class: Option<String>,
    pub(super) message: Option<String>,
    pub(super) thread: String,
    pub(super) frames: Vec<PeekedFrame>,
}

impl TestEvent {
    /// An exception at this time.
    pub fn at(time: Duration) -> Self {
        Self { nanos: time.as_nanos() as u64, ..Self::default() }
    }

    /// Sets the kind of event.
    pub fn trigger(self, trigger: Trigger) -> Self {
        Self { trigger, ..self }
    }

    /// Sets the site. Leave it alone for a plugin that is not `per_site`.
    pub fn site(self, site: u64) -> Self {
        Self { site, ..self }
    }

    /// Sets its bytes or nanoseconds.
    pub fn size(self, size: u64) -> Self {
        Self { size, ..self }
    }

    /// Sets the class.
    pub fn class(self, class: &str) -> Self {
        Self { class: Some(class.to_owned()), ..self }
    }

    /// Sets the message.
    pub fn message(self, message: &str) -> Self {
        Self { message: Some(message.to_owned()), ..self }
    }

    /// Sets the thread's name.
    pub fn thread(self, name: &str) -> Self {
        Self { thread: name.to_owned(), ..self }
    }

    /// Adds a frame, below those added before.
    pub fn frame(mut self, lang: &str, function: &str, file: &str, line: u32) -> Self {
        self.frames.push(PeekedFrame {
            lang: lang.to_owned(),
            function: function.to_owned(),
            file: Some(file.to_owned()),
            line: Some(line),
        });
        self
    }
}

/// The record that an event would give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Captured {
    /// How many frames; 0 is the policy's depth.
    pub depth: u32,
    /// How many events it stands for.
    pub weight: u64,
}

#[derive(Default)]
pub(super) struct Policy {
    counters: HashMap<u64, i64>,
    sites: HashMap<u64, Site>,
    verdicts: u64,
}

#[derive(Default)]
struct Site {
    /// With the time at which it was given.
    last: Option<(Verdict, u64)>,
    leased: u64,
    skipped: u64,
}

impl Site {
    fn leased_action(&mut self, now: u64) -> Option<Action> {
        let (Verdict { action, lease_events, lease_nanos }, given) = self.last?;
        let holds = (lease_events > 0 || lease_nanos > 0)
            && (lease_events == 0 || self.leased < lease_events.into())
            && (lease_nanos == 0 || now.saturating_sub(given) < lease_nanos);
        self.leased += u64::from(holds);
        holds.then_some(action)
    }
}

impl<P: Plugin> Harness<P> {
    /// Asks the plugin, whatever lease it holds, and asks again if it answers with a peek.
    pub fn decide(&mut self, event: &TestEvent) -> Verdict {
        let leased = take(&mut self.policy.sites.entry(event.site).or_default().leased);
        let mut verdict = self.ask(event.clone(), leased, false);
        if let Action::Peek(depth) = verdict.action {
            let mut event = event.clone();
            event.frames.truncate(depth.clamp(1, MAX_PEEK) as usize);
            verdict = self.ask(event, 0, true);
        }
        self.policy.sites.entry(event.site).or_default().last = Some((verdict, event.nanos));
        self.policy.verdicts += 1;
        verdict
    }

    /// Treats an event as the host would: a lease answers if it can, and the plugin otherwise.
    pub fn offer(&mut self, event: &TestEvent) -> Option<Captured> {
        let leased = self.policy.sites.entry(event.site).or_default().leased_action(event.nanos);
        let action = leased.unwrap_or_else(|| match self.decide(event).action {
            // A second peek is a fault, and a broken decider hides nothing.
            Action::Peek(_) => Action::Capture(0),
            action => action,
        });
        let skipped = &mut self.policy.sites.entry(event.site).or_default().skipped;
        if let Action::Capture(depth) = action {
            return Some(Captured { depth, weight: take(skipped) + 1 });
        }
        *skipped += u64::from(action == Action::Skip);
        None
    }

    /// How many events the plugin itself has answered.
    pub fn verdicts(&self) -> u64 {
        self.policy.verdicts
    }

    fn ask(&mut self, event: TestEvent, leased: u64, peeked: bool) -> Verdict {
        let TestEvent { trigger, site, nanos, size, .. } = event;
        host::with(|host| (host.event, host.counters) = (event, take(&mut self.policy.counters)));
        let event = Event { trigger, site, nanos, size, leased, peeked };
        let verdict = self.plugin().decide(&event);
        self.policy.counters = host::with(|host| take(&mut host.counters));
        verdict
    }
}
