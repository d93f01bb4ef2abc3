//! Reads running threads where JVMTI must not suspend them: beside a debugger, or before JDK 24 once virtual
//! threads are in use.

use crate::hold::{Hold, Holder};
use crate::system::cpu_time;
use crate::{Look, Others, Reading, Stamp};
use stackglot_jvm::JavaThread;
use stackglot_model::{Capture, HostFrame, Methods};
use stackglot_unwind::StackTop;
use std::time::{Duration, Instant};

/// How long running threads are given to stop. Each has to be on a processor at one of the kernel's ticks.
const HOLD_TIMEOUT: Duration = Duration::from_millis(60);
const POLL_INTERVAL: Duration = Duration::from_micros(300);
/// After so many tries that a thread has spoilt by moving, all are left to JVMTI.
const TRIES: usize = 3;

/// A hold of one platform thread.
pub(crate) struct Held {
    hold: Hold,
    address: usize,
    kernel_id: i32,
}

impl Others<'_> {
    /// Stops these threads, or their carriers, if they go on running.
    pub(crate) fn hold(&self, threads: &[JavaThread<'_>]) -> Option<()> {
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
    pub(crate) fn stamp_of_hold(&self, address: usize) -> Option<Stamp> {
        let is_it = |held: &Held| held.address == address && held.hold.registers().is_some();
        self.holds
            .borrow()
            .iter()
            .position(|held| held.as_ref().is_some_and(is_it))
            .map(Stamp::Held)
    }

    /// `None` once the thread has gone on.
    pub(crate) fn held_at(&self, place: usize) -> Option<StackTop> {
        let holds = self.holds.borrow();
        let Held { hold, address, .. } = holds.get(place)?.as_ref()?;
        Some(StackTop::Interrupted(*address, hold.registers()?))
    }

    /// Has JVMTI read the threads that may have moved, in one pause. The others keep what was read of them
    /// if they have not run since, which makes all of them of that instant.
    pub(crate) fn trace_at_one_instant(
        &self,
        threads: &[JavaThread<'_>],
        looks: &mut [Look],
        reading: &Reading<'_>,
    ) -> Option<()> {
        let doubts_chunks = has_several_unmounted(looks);
        let has_moved = |look: &Look, thread| match look {
            Look::Seen(_, Some(Stamp::Chunks(_))) if doubts_chunks => true,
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
            let asked: Vec<_> = traced.iter().map(|index| threads[*index]).collect();
            for (&index, stack) in traced.iter().zip(self.ask_jvmti(&asked, reading.plans.depth())?)
            {
                match (&looks[index], stack.and_then(|stack| self.sample_of(threads[index], stack)))
                {
                    // What was read before has more than frames.
                    (Look::Seen(before, _), Some(now)) if self.is_same_stack(before, &now) => {}
                    (_, Some(now)) => looks[index] = Look::Seen(Box::new(now), None),
                    (_, None) => looks[index] = Look::Ended,
                }
            }
        }
        Some(())
    }

    /// JVMTI leaves out the hidden frames by which a virtual thread yields, so it may reach further down.
    fn is_same_stack(&self, ours: &Capture, jvmtis: &Capture) -> bool {
        let is_shown = |frame: &&HostFrame| {
            self.names.get(frame.method()).is_none_or(|method| {
                !method.hidden && !method.class.starts_with("jdk.internal.vm.Continuation")
            })
        };
        let [a, b] = [ours, jvmtis].map(|sample| sample.frames.iter().filter(is_shown));
        if ours.is_whole && jvmtis.is_whole {
            a.eq(b)
        } else {
            !jvmtis.frames.is_empty() && !ours.frames.is_empty() && a.zip(b).all(|(a, b)| a == b)
        }
    }
}

/// Each of them was as its stamp says at some instant, but nothing shows that it was the same one.
pub(crate) fn has_several_unmounted(looks: &[Look]) -> bool {
    looks.iter().filter(|look| look.is_unmounted()).count() > 1
}
