//! A decider: a few ready instances that application threads borrow without waiting.

use crate::background;
use crate::code::Code;
use crate::counters::Counters;
use crate::fault::Fault;
use crate::instance::{Instance, NotStarted, Setup};
use crate::registration::{MAX_SLOTS, Registration};
use crate::side_stack::SideStack;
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
    /// Where this thread last found a free slot. Threads that collide drift apart.
    static LAST_SLOT: Cell<usize> = const { Cell::new(0) };
}

pub(crate) struct Pool {
    this: Weak<Self>,
    code: Arc<Code>,
    registration: Arc<Registration>,
    config: Config,
    counters: Arc<Counters>,
    /// A power of two of them. Deciding only ever tries these locks.
    slots: Vec<CachePadded<Mutex<Slot>>>,
    slow: Mutex<(Instant, Duration)>,
}

struct Slot {
    stack: SideStack,
    /// Empty from a fault until the background thread has started another.
    instance: Option<Instance>,
}

impl Pool {
    pub(crate) fn start(
        code: &Arc<Code>,
        registration: &Arc<Registration>,
        config: Config,
    ) -> Result<Arc<Self>, NotStarted> {
        if !background::start() {
            return Err(NotStarted::Broken("no thread could be started for it".to_owned()));
        }
        // More slots than cores, since a thread can lose its core while it holds one.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let count = if cores > 2 { MAX_SLOTS } else { MAX_SLOTS / 2 };
        let counters = Arc::default();
        let slot = |slot| {
            let setup = Setup { config: &config, counters: Some(&counters), slot, quiet: slot > 0 };
            let instance = Some(Instance::start(code, registration, &setup)?);
            let stack = SideStack::new().map_err(NotStarted::Broken)?;
            Ok(CachePadded::new(Mutex::new(Slot { stack, instance })))
        };
        let slots = (0..count).map(slot).collect::<Result<_, NotStarted>>()?;
        Ok(Arc::new_cyclic(|this| Self {
            this: this.clone(),
            code: Arc::clone(code),
            registration: Arc::clone(registration),
            config,
            counters,
            slots,
            slow: Mutex::new((Instant::now(), Duration::ZERO)),
        }))
    }

    /// `None` if the slot is taken or empty.
    #[inline]
    fn ask(&self, index: usize, question: &Question<'_>) -> Option<Result<Verdict, NoVerdict>> {
        let mut slot = self.slots[index].try_lock()?;
        let Slot { stack, instance: place } = &mut *slot;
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
            self.registration.settings.limits.time.saturating_mul(SLOW_CALLS).max(MIN_SLOW_TIME);
        if *total > allowed {
            let why = format!(
                "its slow verdicts held application threads for more than {allowed:?} in {SLOW_PERIOD:?}"
            );
            let message = self.registration.set_aside(&why);
            self.restart_later(message, None);
        }
    }

    #[cold]
    fn retire(&self, index: usize, broken: Option<Instance>, fault: &Fault) {
        self.restart_later(
            self.registration.fault("decide", fault),
            broken.map(|broken| (index, broken)),
        );
    }

    fn restart_later(&self, message: Option<String>, broken: Option<(usize, Instance)>) {
        let pool = self.this.clone();
        background::run(move || {
            message.into_iter().for_each(notice);
            let empty_slot = broken.map(|(index, _)| index);
            if let Some(pool) = pool.upgrade() {
                pool.restart(empty_slot);
            }
        });
    }

    fn restart(&self, empty_slot: Option<usize>) {
        if let Some(slot) = empty_slot.filter(|_| !self.registration.is_set_aside()) {
            let counters = Some(&self.counters);
            let setup = Setup { config: &self.config, counters, slot, quiet: true };
            match Instance::start(&self.code, &self.registration, &setup) {
                Ok(instance) => self.slots[slot].lock().instance = Some(instance),
                Err(NotStarted::Broken(why) | NotStarted::Rejected(why)) => {
                    self.registration.set_aside(&why).into_iter().for_each(notice);
                }
            }
        }
        if self.registration.is_set_aside() {
            self.slots.iter().for_each(|slot| slot.lock().instance = None);
        }
    }
}

impl Decider for Pool {
    fn decide(&self, question: &Question<'_>) -> Result<Verdict, NoVerdict> {
        if self.registration.is_set_aside() {
            return Err(NoVerdict::Failed);
        }
        let usual = LAST_SLOT.get();
        for step in 0..self.slots.len() {
            let index = (usual + step) & (self.slots.len() - 1);
            if let Some(answer) = self.ask(index, question) {
                if step > 0 {
                    LAST_SLOT.set(index);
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
