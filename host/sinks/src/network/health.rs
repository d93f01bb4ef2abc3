//! Tells the user once of each time that a sink cannot send.

use crate::destination::RECOVERY_INTERVAL;
use parking_lot::Mutex;
use stackglot_model::{notice, routine};
use stackglot_policy::{Endpoint, Host, Signal};
use std::time::Instant;

/// Why a request has not been taken.
pub(super) struct Failure {
    /// With what becomes of the records. It has no secret in it.
    pub(super) text: String,
    /// Only another setting can end it.
    pub(super) is_lasting: bool,
}

/// What the signals of one sink share.
pub(super) struct Health {
    name: String,
    /// For each signal that is failing: whether that lasts, and when it last has.
    failing: Mutex<Vec<(Signal, bool, Instant)>>,
}

impl Health {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.into(), failing: Mutex::default() }
    }

    /// A receiver that is down fails every signal, and that is one problem.
    pub(super) fn failed(&self, endpoint: &Endpoint, Failure { text, is_lasting }: &Failure) {
        let mut failing = self.failing.lock();
        if let Some((.., last)) = failing.iter_mut().find(|it| it.0 == endpoint.signal) {
            *last = Instant::now();
            return;
        }
        let is_known = failing.iter().any(|it| it.1 == *is_lasting);
        failing.push((endpoint.signal, *is_lasting, Instant::now()));
        drop(failing);
        if let Some(host) = Host::of(&endpoint.url).filter(|_| !is_known) {
            notice(format_args!("the sink `{}` cannot send to {host}: {text}", self.name));
        }
    }

    pub(super) fn succeeded(&self, signal: Signal) {
        let mut failing = self.failing.lock();
        let is_over =
            |it: &mut (_, _, Instant)| it.0 == signal && it.2.elapsed() > RECOVERY_INTERVAL;
        if failing.extract_if(.., is_over).count() > 0 && failing.is_empty() {
            drop(failing);
            routine(format_args!("the sink `{}` is sending again", self.name));
        }
    }
}
