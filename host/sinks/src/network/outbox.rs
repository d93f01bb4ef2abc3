//! The requests that wait for one endpoint, and the thread that encodes and sends them in order.

use super::Receipts;
use super::body::{Body, Contents};
use super::client::Client;
use super::health::{Failure, Health};
use super::protocol::{Fate, Verdict};
use parking_lot::{Condvar, Mutex, MutexGuard};
use stackglot_policy::{Endpoint, Signal};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// While so many bytes wait, new records are dropped.
const MAX_BYTES: usize = 16 << 20;
/// About what a receipt takes, and a request beside its body.
const RECEIPT_BYTES: usize = 64;
const REQUEST_BYTES: usize = 128;
const MAX_AGE: Duration = Duration::from_secs(300);
/// The wait between tries doubles from the first to the last, less up to a half so that JVMs fall out of step.
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

/// Dropping it loses what is waiting, and ends its thread.
pub(super) struct Outbox(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    health: Arc<Health>,
}

struct State {
    endpoint: Arc<Endpoint>,
    /// The first may be under way.
    waiting: VecDeque<Request>,
    /// How many of them, from the first on, have been encoded.
    encoded: usize,
    bytes: usize,
    /// The receiver wants nothing before this.
    asked_until: Option<Instant>,
    backoff_until: Option<Instant>,
    /// A request that cannot be sent by this time is given up.
    deadline: Option<Instant>,
    has_thread: bool,
    is_closed: bool,
}

struct Request {
    body: Body,
    receipts: Receipts,
    made: Instant,
    /// What it counts as.
    bytes: usize,
}

impl Request {
    fn size(&self) -> usize {
        REQUEST_BYTES + self.body.bytes() + self.receipts.len() * RECEIPT_BYTES
    }
}

impl State {
    /// Is done with the first request, of whose records at most so many are lost.
    fn finish_first(&mut self, lost: usize) {
        if let Some(request) = self.waiting.pop_front() {
            self.bytes -= request.bytes;
            self.encoded = self.encoded.saturating_sub(1);
            request.receipts.iter().take(lost).for_each(|receipt| receipt.lose());
        }
    }

    fn lose_while(&mut self, is_lost: impl Fn(&Request) -> bool) -> bool {
        let before = self.waiting.len();
        while self.waiting.front().is_some_and(&is_lost) {
            self.finish_first(usize::MAX);
        }
        self.waiting.len() < before
    }

    /// Sentry wants the events of that time dropped, and OTLP wants its requests later.
    fn is_limited(&self) -> bool {
        self.endpoint.signal == Signal::Events && self.asked_until > Some(Instant::now())
    }
}

impl Outbox {
    pub(super) fn new(endpoint: &Endpoint, health: Arc<Health>) -> Self {
        let (waiting, encoded, bytes, asked_until, backoff_until, deadline, has_thread, is_closed) =
            Default::default();
        let endpoint = Arc::new(endpoint.clone());
        #[rustfmt::skip]
        let state = State { endpoint, waiting, encoded, bytes, asked_until, backoff_until, deadline, has_thread, is_closed };
        Self(Arc::new(Shared { state: Mutex::new(state), changed: Condvar::new(), health }))
    }

    pub(super) fn adjust(&self, endpoint: &Endpoint) {
        let mut state = self.0.state.lock();
        state.deadline = None;
        if *state.endpoint != *endpoint {
            (state.endpoint, state.backoff_until) = (Arc::new(endpoint.clone()), None);
            self.0.changed.notify_all();
        }
    }

    /// Whether it takes more. If not, the user is told.
    pub(super) fn admits(&self) -> bool {
        let state = self.0.state.lock();
        let why = match state.bytes {
            _ if state.is_limited() => "it limits the rate of events",
            MAX_BYTES.. => "records come faster than it takes them",
            _ => return true,
        };
        self.0.report(state, &format!("{why}; some are dropped"));
        false
    }

    pub(super) fn push(&self, contents: Contents, receipts: Receipts) {
        if !self.admits() {
            return receipts.iter().for_each(|receipt| receipt.lose());
        }
        let mut request =
            Request { body: Body::Gathered(contents), receipts, made: Instant::now(), bytes: 0 };
        request.bytes = request.size();
        let mut state = self.0.state.lock();
        state.bytes += request.bytes;
        state.waiting.push_back(request);
        self.0.changed.notify_all();
        if !state.has_thread {
            let (shared, thread) = (self.0.clone(), std::thread::Builder::new());
            match thread.name("stackglot-send".into()).spawn(move || shared.serve()) {
                Ok(_) => state.has_thread = true,
                Err(error) => {
                    state.lose_while(|_| true);
                    self.0
                        .report(state, &format!("it has no thread: {error}; records are dropped"));
                }
            }
        }
    }

    /// The first call ends a wait that the receiver has not asked for.
    pub(super) fn hurry(&self, deadline: Instant) {
        let mut state = self.0.state.lock();
        if state.deadline.replace(deadline).is_none() {
            state.backoff_until = None;
        }
        self.0.changed.notify_all();
    }

    pub(super) fn wait(&self, deadline: Instant) {
        let mut state = self.0.state.lock();
        self.0.changed.wait_while_until(&mut state, |it| !it.waiting.is_empty(), deadline);
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.is_closed = true;
        self.0.changed.notify_all();
        if state.lose_while(|_| true) {
            self.0.report(state, "it has not taken the last records in time, so those are dropped");
        }
    }
}

impl Shared {
    fn report(&self, state: MutexGuard<'_, State>, text: &str) {
        let endpoint = state.endpoint.clone();
        drop(state);
        self.health.failed(&endpoint, &Failure { text: text.to_owned(), is_lasting: false });
    }

    fn serve(&self) {
        let (mut client, mut backoff) = (None::<Client>, FIRST_BACKOFF);
        while let Some((body, endpoint)) = self.next() {
            client.take_if(|it| !Arc::ptr_eq(&it.endpoint, &endpoint));
            let client = client.get_or_insert_with(|| Client::new(endpoint.clone()));
            // A panic has been reported by its hook.
            let answer = catch_unwind(AssertUnwindSafe(|| client.post(&body)));
            let verdict = Verdict::of(&endpoint, answer.unwrap_or_else(|_| Err("a bug".into())));
            match &verdict.failure {
                Some(failure) => self.health.failed(&endpoint, failure),
                None => self.health.succeeded(endpoint.signal),
            }
            self.follow(&verdict, &mut backoff);
        }
    }

    /// Waits until the first request may be sent. `None` once the sink is closed.
    fn next(&self) -> Option<(Arc<[u8]>, Arc<Endpoint>)> {
        let mut state = self.state.lock();
        while !state.is_closed {
            let (now, not_before) = (Instant::now(), state.asked_until.max(state.backoff_until));
            let is_too_late = state.deadline.is_some_and(|at| not_before > Some(at));
            let loses_all = is_too_late || state.is_limited();
            if state.lose_while(|request| loses_all || request.made + MAX_AGE <= now) {
                self.changed.notify_all();
                self.report(state, "it has not taken some records in time, so those are dropped");
                state = self.state.lock();
                continue;
            }
            // While it has to wait, it encodes the others, which makes them several times smaller.
            let not_before = not_before.filter(|at| *at > now);
            let wanted =
                if not_before.is_some() { state.waiting.len() } else { state.waiting.len().min(1) };
            if state.encoded < wanted {
                encode_next(&mut state);
                continue;
            }
            match (state.waiting.front(), not_before) {
                (Some(Request { body: Body::Encoded(bytes), .. }), None) => {
                    return Some((bytes.clone(), state.endpoint.clone()));
                }
                (Some(first), Some(at)) => {
                    let at = at.min(first.made + MAX_AGE);
                    self.changed.wait_until(&mut state, at);
                }
                (Some(_), None) => {
                    state.finish_first(usize::MAX);
                    self.changed.notify_all();
                }
                (None, _) => self.changed.wait(&mut state),
            }
        }
        None
    }

    fn follow(&self, verdict: &Verdict, backoff: &mut Duration) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        state.asked_until = verdict.wait.map(|wait| now + wait);
        match verdict.fate {
            Fate::Done { lost } => {
                state.finish_first(lost);
                *backoff = FIRST_BACKOFF;
            }
            // The JVM's exit does not wait for a receiver that is down.
            Fate::Retry { was_answered: false } if state.deadline.is_some() => {
                state.lose_while(|_| true);
            }
            Fate::Retry { .. } => {
                let own = if verdict.wait.is_some() { FIRST_BACKOFF } else { *backoff };
                state.backoff_until = Some(now + own.mul_f64(0.5 + fastrand::f64() / 2.0));
                *backoff = (*backoff * 2).min(MAX_BACKOFF);
            }
        }
        self.changed.notify_all();
    }
}

/// Only this thread takes requests away, until the sink is closed. So the place of this one stays the same.
fn encode_next(state: &mut MutexGuard<'_, State>) {
    let place = state.encoded;
    let body = std::mem::replace(&mut state.waiting[place].body, Body::Lost);
    let body = MutexGuard::unlocked(state, || body.encoded());
    let State { waiting, encoded, bytes, .. } = &mut **state;
    if let Some(request) = waiting.get_mut(place) {
        request.body = body;
        *bytes -= request.bytes;
        request.bytes = request.size();
        (*bytes, *encoded) = (*bytes + request.bytes, place + 1);
    }
}
