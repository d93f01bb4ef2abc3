//! A decider: a few ready instances that application threads borrow without waiting.

use crate::background;
use crate::counters::Counters;
use crate::fault::Fault;
use crate::instance::{Instance, NotStarted, Setup};
use crate::side_stack::SideStack;
use crate::tenant::{MAX_SEATS, Tenant};
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use stackglot_model::notice;
use stackglot_policy::Config;
use stackglot_resolve::{Decider, NoVerdict, Question, Verdict};
use std::cell::Cell;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// A decider that stays just inside its time limit would still stall the application. So in each
/// period, its slow calls together get this many time limits, and at least `MIN_SLOW_TIME`.
const SLOW_CALLS: u32 = 20;
const SLOW_PERIOD: Duration = Duration::from_secs(10);
const MIN_SLOW_TIME: Duration = Duration::from_secs(1);

thread_local! {
    /// Where this thread last found a free seat. Threads that collide drift apart.
    static USUAL_SEAT: Cell<usize> = const { Cell::new(0) };
}

pub(crate) struct Pool {
    this: Weak<Self>,
    tenant: Arc<Tenant>,
    config: Config,
    counters: Arc<Counters>,
    /// A power of two of them. Deciding only ever tries these locks.
    seats: Vec<CachePadded<Mutex<Seat>>>,
    slow: Mutex<(Instant, Duration)>,
}

struct Seat {
    stack: SideStack,
    /// Empty from a fault until the background thread has started another.
    instance: Option<Instance>,
}

impl Pool {
    pub(crate) fn start(tenant: &Arc<Tenant>, config: Config) -> Result<Arc<Self>, NotStarted> {
        if !background::start() {
            return Err(NotStarted::Broken("no thread could be started for it".to_owned()));
        }
        // More seats than cores, since a thread can lose its core while it is seated.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let count = if cores > 2 { MAX_SEATS } else { MAX_SEATS / 2 };
        let counters = Arc::default();
        let seat = |seat| {
            let setup = Setup { config: &config, counters: Some(&counters), seat, quiet: seat > 0 };
            let instance = Some(Instance::start(tenant, &setup)?);
            let stack = SideStack::new().map_err(NotStarted::Broken)?;
            Ok(CachePadded::new(Mutex::new(Seat { stack, instance })))
        };
        let seats = (0..count).map(seat).collect::<Result<_, NotStarted>>()?;
        Ok(Arc::new_cyclic(|this| Self {
            this: this.clone(),
            tenant: Arc::clone(tenant),
            config,
            counters,
            seats,
            slow: Mutex::new((Instant::now(), Duration::ZERO)),
        }))
    }

    /// `None` if the seat is taken or empty.
    #[inline]
    fn ask(&self, index: usize, question: &Question<'_>) -> Option<Result<Verdict, NoVerdict>> {
        let mut seat = self.seats[index].try_lock()?;
        let Seat { stack, instance: place } = &mut *seat;
        let instance = place.as_mut()?;
        let answer = stack.run(|| {
            let verdict = instance.decide(question);
            let slow_time = instance.take_slow_time();
            if !slow_time.is_zero() && verdict.is_ok() {
                self.charge(slow_time);
            }
            verdict
        });
        let fault = match answer {
            Ok(Ok(verdict)) => return Some(Ok(verdict)),
            Ok(Err(fault)) => fault,
            Err(_) => Fault::new("the sandbox itself panicked"),
        };
        let _ = stack.run(|| self.retire(index, place.take(), &fault));
        Some(Err(NoVerdict::Failed))
    }

    #[cold]
    fn charge(&self, time: Duration) {
        let Some(mut slow) = self.slow.try_lock() else { return };
        let (since, total) = &mut *slow;
        if since.elapsed() > SLOW_PERIOD {
            (*since, *total) = (Instant::now(), Duration::ZERO);
        }
        *total += time;
        let allowed =
            self.tenant.settings.limits.time.saturating_mul(SLOW_CALLS).max(MIN_SLOW_TIME);
        if *total > allowed {
            let why = format!(
                "its slow verdicts held application threads for more than {allowed:?} in {SLOW_PERIOD:?}"
            );
            let message = self.tenant.set_aside(&why);
            self.mend_later(message, None);
        }
    }

    #[cold]
    fn retire(&self, index: usize, broken: Option<Instance>, fault: &Fault) {
        self.mend_later(self.tenant.fault("decide", fault), broken.map(|broken| (index, broken)));
    }

    fn mend_later(&self, message: Option<String>, broken: Option<(usize, Instance)>) {
        let pool = self.this.clone();
        background::run(move || {
            message.into_iter().for_each(notice);
            let empty_seat = broken.map(|(index, _)| index);
            if let Some(pool) = pool.upgrade() {
                pool.mend(empty_seat);
            }
        });
    }

    fn mend(&self, empty_seat: Option<usize>) {
        if let Some(seat) = empty_seat.filter(|_| !self.tenant.is_set_aside()) {
            let counters = Some(&self.counters);
            let setup = Setup { config: &self.config, counters, seat, quiet: true };
            match Instance::start(&self.tenant, &setup) {
                Ok(instance) => self.seats[seat].lock().instance = Some(instance),
                Err(NotStarted::Broken(why) | NotStarted::Rejected(why)) => {
                    self.tenant.set_aside(&why).into_iter().for_each(notice);
                }
            }
        }
        if self.tenant.is_set_aside() {
            self.seats.iter().for_each(|seat| seat.lock().instance = None);
        }
    }
}

impl Decider for Pool {
    fn decide(&self, question: &Question<'_>) -> Result<Verdict, NoVerdict> {
        if self.tenant.is_set_aside() {
            return Err(NoVerdict::Failed);
        }
        let usual = USUAL_SEAT.get();
        for step in 0..self.seats.len() {
            let index = (usual + step) & (self.seats.len() - 1);
            if let Some(answer) = self.ask(index, question) {
                if step > 0 {
                    USUAL_SEAT.set(index);
                }
                return answer;
            }
        }
        Err(NoVerdict::Busy)
    }
}

/// Stands in for the decider of a plugin that cannot start.
pub(crate) struct Broken;

impl Decider for Broken {
    fn decide(&self, _: &Question<'_>) -> Result<Verdict, NoVerdict> {
        Err(NoVerdict::Failed)
    }
}
