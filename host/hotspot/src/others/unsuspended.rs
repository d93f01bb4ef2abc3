//! Reads running threads where JVMTI must not suspend them: beside a debugger, or on JDK 21 once virtual
//! threads are in use.

use super::{Look, Others, Reading, Stamp};
use crate::sampler::hold::{Hold, Holder};
use crate::sampler::system::cpu_time;
use crate::threads::JavaThread;
use crate::walker::outside::{MAX_FRAMES, Stopped};
use std::time::{Duration, Instant};

/// How long running threads are given to stop. Their timers fire at the kernel's next tick.
const HOLD_TIMEOUT: Duration = Duration::from_millis(40);
const POLL_INTERVAL: Duration = Duration::from_micros(300);
/// After so many tries that a thread has spoilt by moving, all are left to JVMTI.
const TRIES: usize = 3;

/// A hold of one platform thread.
pub(super) struct Held {
    hold: Hold,
    address: usize,
    kernel_id: i32,
}

impl Others<'_> {
    /// Stops these threads, or their carriers, if they go on running.
    pub(super) fn hold(&self, threads: &[JavaThread<'_>]) -> Option<()> {
        let (sight, mut holder) = (self.sight.as_ref()?, Holder::new(self.jvm, self.env)?);
        let mut holds = self.holds.borrow_mut();
        let mut request = |runner: JavaThread<'_>| {
            let address = runner.address()?;
            let is_over = |held: &Held| !held.hold.is_pending() && held.hold.registers().is_none();
            if holds.iter().flatten().all(|held| held.address != address || is_over(held)) {
                let kernel_id = sight.thread(address).kernel_id()?;
                let hold = holder.request(address, kernel_id)?;
                holds.push(Some(Held { hold, address, kernel_id }));
            }
            Some(())
        };
        for thread in threads {
            thread.on_carrier(&mut request).unwrap_or_else(|| request(*thread));
        }

        let (start, mut clocks) = (Instant::now(), vec![None; holds.len()]);
        while start.elapsed() < HOLD_TIMEOUT {
            let is_running = |(held, clock): (&Option<Held>, &mut Option<u64>)| {
                held.as_ref().filter(|held| held.hold.is_pending()).is_some_and(|held| {
                    let now = cpu_time(held.kernel_id);
                    std::mem::replace(clock, now) != now || sight.thread(held.address).is_in_java()
                })
            };
            if holds.iter().zip(&mut clocks).map(is_running).filter(|is_so| *is_so).count() == 0 {
                break;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        // A thread that has come to rest must not be stopped later. Stamps refer to the others' places.
        holds
            .iter_mut()
            .for_each(|held| drop(held.take_if(|held| held.hold.registers().is_none())));
        Some(())
    }

    /// The stamp of the thread with this `JavaThread`, if it is held.
    pub(super) fn stamp_of_hold(&self, address: usize) -> Option<Stamp> {
        let is_it = |held: &Held| held.address == address && held.hold.registers().is_some();
        self.holds
            .borrow()
            .iter()
            .position(|held| held.as_ref().is_some_and(is_it))
            .map(Stamp::Held)
    }

    /// `None` once the thread has gone on.
    pub(super) fn held_at(&self, place: usize) -> Option<Stopped> {
        let holds = self.holds.borrow();
        let Held { hold, address, .. } = holds.get(place)?.as_ref()?;
        Some(Stopped::Interrupted(self.sight.as_ref()?.thread(*address), hold.registers()?))
    }

    /// Has JVMTI read the threads that are moving, in one pause. The others keep what was read of them if
    /// they have not run since, which makes all of them of that instant.
    pub(super) fn trace_at_one_instant(
        &self,
        threads: &[JavaThread<'_>],
        looks: &mut [Look],
        reading: &Reading<'_>,
    ) -> Option<()> {
        self.may_await_transitions.then_some(())?;
        let (walker, limit) = (self.jvm.walker()?, reading.plans.depth().min(MAX_FRAMES));
        let has_moved = |look: &Look, thread| match look {
            Look::Seen(_, Some(stamp)) => !self.holds(thread, stamp),
            Look::Seen(_, None) | Look::Ended => false,
            Look::Moving => true,
        };
        let mut traced: Vec<usize> = Vec::new();
        for tries in 0..=TRIES {
            let is_due = |index: &usize| {
                !traced.contains(index)
                    && (has_moved(&looks[*index], threads[*index])
                        || (tries == TRIES && matches!(looks[*index], Look::Seen(_, Some(_)))))
            };
            let moved: Vec<_> = (0..threads.len()).filter(is_due).collect();
            if moved.is_empty() {
                break;
            }
            traced.extend(moved);
            let objects: Vec<_> = traced.iter().map(|index| threads[*index].object).collect();
            let traces = match objects[..] {
                [only] => vec![walker.ask_jvmti(&self.names, only, limit)],
                _ => walker.ask_jvmti_for_all(&self.names, &objects, limit)?,
            };
            for (&index, trace) in traced.iter().zip(traces) {
                let sample = trace.and_then(|trace| self.sample_of(threads[index], &trace, limit));
                looks[index] =
                    sample.map_or(Look::Ended, |sample| Look::Seen(Box::new(sample), None));
            }
        }
        Some(())
    }
}
