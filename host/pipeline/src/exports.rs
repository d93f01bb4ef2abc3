//! The open sinks that send, and the counting of what they lose.

use crate::counts::Counts;
use crate::outputs::GRACE;
use stackglot_model::Record;
use stackglot_policy::{Rules, Sink};
use stackglot_resolve::Resolver;
use stackglot_sinks::{Exporter, PrintedForms, Receipt};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

/// How long receivers get to take what is waiting: at exit, and after a reload has removed their sink.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

const COUNTED: u8 = 1;
const LOST: u8 = 2;

/// One record that is sent. It counts as written, until the first of its sinks loses it.
pub(crate) struct Delivery {
    counts: Arc<Counts>,
    state: AtomicU8,
}

impl Delivery {
    pub(crate) fn new(counts: &Arc<Counts>) -> Arc<Self> {
        Arc::new(Self { counts: counts.clone(), state: AtomicU8::new(0) })
    }

    /// It has reached its files.
    pub(crate) fn count(&self) {
        self.counts.written.add(1);
        self.reach(COUNTED);
    }

    fn reach(&self, state: u8) {
        if self.state.fetch_or(state, Ordering::AcqRel) == (COUNTED | LOST) ^ state {
            self.counts.take_back(1);
        }
    }
}

impl Receipt for Delivery {
    fn lose(&self) {
        self.reach(LOST);
    }
}

#[derive(Default)]
pub(crate) struct Exports {
    /// Each with the time at which it is closed, once the rules no longer have it.
    open: Vec<(Exporter, Option<Instant>)>,
    forms: Arc<PrintedForms>,
}

impl Exports {
    /// Of two plugins with one language, that of the higher priority counts.
    pub(crate) fn set_languages(&mut self, resolver: &Resolver) {
        let manifests = resolver.guests.iter().rev().map(|guest| guest.manifest());
        self.forms = Arc::new(PrintedForms(manifests.flat_map(|it| it.printed.clone()).collect()));
    }

    fn place(&mut self, name: &str, sink: &Sink) -> usize {
        let place =
            self.open.iter().position(|(it, _)| it.is_for(name, sink)).unwrap_or_else(|| {
                self.open.push((Exporter::new(name, sink), None));
                self.open.len() - 1
            });
        // A record of new rules can come before the worker has looked at those.
        self.open[place].0.follow(sink);
        place
    }

    pub(crate) fn open(&mut self, name: &str, sink: &Sink) -> &mut Exporter {
        let place = self.place(name, sink);
        &mut self.open[place].0
    }

    pub(crate) fn push(&mut self, name: &str, sink: &Sink, record: &Record, of: &Arc<Delivery>) {
        let place = self.place(name, sink);
        self.open[place].0.push(record, &self.forms, &(of.clone() as _));
    }

    pub(crate) fn due(&self) -> Option<Instant> {
        self.open.iter().flat_map(|(it, close_at)| [it.due(), *close_at]).flatten().min()
    }

    pub(crate) fn tick(&mut self, now: Instant) {
        self.open.retain(|(_, close_at)| close_at.is_none_or(|at| at > now));
        self.open.iter_mut().for_each(|(it, _)| it.tick(now));
    }

    /// A sink that `rules` no longer has goes on for a moment, with what it has and with captures that are under way.
    pub(crate) fn keep_only(&mut self, rules: Option<&Rules>) {
        for (exporter, close_at) in &mut self.open {
            let mut sinks = rules.into_iter().flat_map(|rules| &rules.sinks);
            if let Some((_, sink)) = sinks.find(|(name, sink)| exporter.is_for(name, sink)) {
                exporter.adjust(sink);
                *close_at = None;
            } else {
                let at = *close_at.get_or_insert_with(|| Instant::now() + GRACE + DRAIN_TIMEOUT);
                exporter.hurry(at);
            }
        }
    }

    /// Moves the sinks out. Each is closed when the result is dropped.
    pub(crate) fn take_all(&mut self) -> Self {
        Self { open: std::mem::take(&mut self.open), forms: Arc::default() }
    }

    /// Sends all that has been gathered while `meanwhile` runs, and then waits for the rest.
    pub(crate) fn send_all(&mut self, meanwhile: impl FnOnce()) {
        let deadline = Instant::now() + DRAIN_TIMEOUT;
        self.open.iter_mut().for_each(|(it, _)| it.hurry(deadline));
        meanwhile();
        self.open.iter().for_each(|(it, _)| it.wait(deadline));
    }
}
