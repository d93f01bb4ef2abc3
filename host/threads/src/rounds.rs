//! Reads threads again and again, stopping more of them each time, until none has moved.

use crate::suspension::{self, Suspension};
use crate::unsuspended::has_several_unmounted;
use crate::{Look, Others, Reading, Stamp};
use stackglot_jvm::{JavaThread, JniHeap};
use stackglot_model::{Capture, ThreadState};
use std::time::Duration;

/// In the first, nobody is stopped; in the last, everybody.
const ROUNDS: usize = 4;
/// How often, and how long apart, a suspended thread is given a chance to come to rest.
const SETTLINGS: usize = 10;
const SETTLING: Duration = Duration::from_micros(200);

/// One reading of some threads. Its vectors have an entry for each.
struct Rounds<'r, 'a> {
    others: &'r Others<'a>,
    threads: &'r [JavaThread<'r>],
    reading: &'r Reading<'r>,
    is_one_instant: bool,
    looks: Vec<Look>,
    is_suspended: Vec<bool>,
    suspension: Option<Suspension>,
}

impl Others<'_> {
    pub(crate) fn read_all(
        &self,
        threads: &[JavaThread<'_>],
        reading: &Reading<'_>,
        is_one_instant: bool,
    ) -> Vec<Option<Capture>> {
        let mut rounds = Rounds {
            others: self,
            threads,
            reading,
            is_one_instant,
            looks: threads.iter().map(|_| Look::Moving).collect(),
            is_suspended: vec![false; threads.len()],
            suspension: None,
        };
        (0..ROUNDS).try_for_each(|round| rounds.run(round));
        rounds.finish()
    }

    /// A suspended thread takes a moment to stop, and goes on in native code. Its Java frames stay.
    fn look_at_suspended(&self, thread: JavaThread<'_>, reading: &Reading<'_>) -> Look {
        // Only variables need more than JVMTI can give.
        for _ in 0..if reading.is_secret.is_some() { SETTLINGS } else { 0 } {
            match self.look(thread, reading) {
                Look::Seen(_, Some(stamp)) if !self.holds(thread, &stamp) => {}
                Look::Moving => {}
                look => return look,
            }
            std::thread::sleep(SETTLING);
        }
        let Some(mut sample) = self.trace(thread, reading) else { return Look::Ended };
        let heap = JniHeap::of(self.jvm.heap, self.env, thread.object);
        sample.states = reading.plans.read(&heap, &sample.frames);
        Look::Seen(Box::new(sample), None)
    }
}

impl Rounds<'_, '_> {
    fn has_moving(&self) -> bool {
        self.looks.iter().any(Look::is_moving)
    }

    /// `None` if another round is of no use.
    fn run(&mut self, round: usize) -> Option<()> {
        let Self { others, threads, reading, .. } = *self;
        self.has_moving().then_some(())?;
        let stops_all = round == ROUNDS - 1 && self.is_one_instant && self.suspension.is_some();
        let is_due = |index: &usize| {
            self.looks[*index].is_moving() || (stops_all && !self.is_suspended[*index])
        };
        let due: Vec<_> = (0..threads.len()).filter(is_due).collect();
        if round > 0 {
            self.stop(&due);
        }
        for &index in &due {
            self.looks[index] = match self.is_suspended[index] {
                true => others.look_at_suspended(threads[index], reading),
                false => others.look(threads[index], reading),
            };
        }
        if reading.locks {
            self.add_locks(&due);
        }
        let has_lapsed = self.suspension.as_ref().is_some_and(Suspension::has_lapsed);
        // A stamp of chunks tells only of this instant, which the others' stamps must span.
        let is_unmounted = |at: &usize| self.looks[*at].is_unmounted();
        let (unmounted, rest): (Vec<_>, Vec<_>) = (0..threads.len()).partition(is_unmounted);
        for index in unmounted.into_iter().chain(rest) {
            let look = &mut self.looks[index];
            let has_moved = match look {
                _ if self.is_suspended[index] => has_lapsed,
                Look::Seen(_, Some(stamp))
                    if self.is_one_instant || due.binary_search(&index).is_ok() =>
                {
                    !others.holds(threads[index], stamp)
                }
                _ => false,
            };
            if has_moved {
                *look = Look::Moving;
            }
        }
        if has_lapsed {
            others.unstoppable.set(Some(suspension::TOO_SLOW));
        }
        if !self.is_one_instant {
            others.holds.take();
        }
        (!has_lapsed).then_some(())
    }

    fn stop(&mut self, due: &[usize]) {
        let Self { others, threads, reading, .. } = *self;
        if self.suspension.is_none() && others.unstoppable.get().is_none() {
            if reading.locks {
                others.prepare_for_locks();
            }
            let begun = Suspension::begin(others.jvm);
            self.suspension = begun.inspect_err(|why| others.unstoppable.set(Some(why))).ok();
        }
        let is_spared = |thread: JavaThread<'_>| {
            others.own == Some(thread.id()) || thread.is_carrying() || thread.is_the_agents()
        };
        let due = due.iter().copied().filter(|index| !is_spared(threads[*index]));
        if let Some(suspension) = &mut self.suspension {
            due.for_each(|at| self.is_suspended[at] = suspension.add(others.env, threads[at]));
        } else if reading.is_secret.is_some()
            || !reading.plans.all().is_empty()
            || others.is_in_transition
            || !others.jvm.walker().is_some_and(|walker| walker.can_ask_for_several())
        {
            // Otherwise JVMTI has all that is wanted, and has it sooner.
            others.hold(&due.map(|index| threads[index]).collect::<Vec<_>>());
        }
    }

    /// The JVM pauses to tell of locks, which ends every hold. So held threads are settled first, with none.
    fn add_locks(&mut self, due: &[usize]) {
        let (others, mut subjects) = (self.others, Vec::new());
        let is_in_native = |(look, is_suspended): (&Look, &bool)| {
            matches!(look, Look::Seen(sample, _) if *is_suspended
                && sample.thread.state == Some(ThreadState::Runnable)
                && sample.frames.first().is_some_and(|top| top.bci() < 0))
        };
        if self.looks.iter().zip(&self.is_suspended).any(is_in_native) {
            self.suspension.iter().for_each(Suspension::end_soon);
        }
        for (index, look) in self.looks.iter_mut().enumerate() {
            match look {
                _ if due.binary_search(&index).is_err() => {}
                Look::Seen(sample, stamp @ Some(Stamp::Held(_))) => {
                    if stamp.take().is_some_and(|stamp| others.holds(self.threads[index], &stamp)) {
                        others.note_unknown_locks(sample);
                    } else {
                        *look = Look::Moving;
                    }
                }
                _ => subjects.extend(look.subject(self.threads[index])),
            }
        }
        others.holds.take();
        others.add_locks(subjects);
    }

    /// JVMTI gives the frames of those that never stood still.
    fn finish(mut self) -> Vec<Option<Capture>> {
        let Self { others, threads, reading, .. } = self;
        let has_moving = self.has_moving();
        let was_moving: Vec<_> = self.looks.iter().map(Look::is_moving).collect();
        if has_moving {
            // Those that were suspended go on, and have no stamp to show that they stayed.
            let was_stopped = |(is_suspended, moved): (&bool, &bool)| *is_suspended && !moved;
            if self.is_one_instant && self.is_suspended.iter().zip(&was_moving).any(was_stopped) {
                others.is_spread.set(true);
            }
            self.suspension = None;
            others.holds.take();
            others.has_gaps.set(others.has_gaps.get() || !reading.plans.all().is_empty());
        }
        if self.is_one_instant
            && threads.len() > 1
            && (has_moving || has_several_unmounted(&self.looks))
            && others.trace_at_one_instant(threads, &mut self.looks, reading).is_none()
        {
            others.is_spread.set(true);
        }
        self.suspension = None;
        others.holds.take();
        let finish = |(look, thread): (Look, &JavaThread<'_>)| match look {
            Look::Seen(sample, _) => Some(*sample),
            Look::Moving => others.trace(*thread, reading),
            Look::Ended => None,
        };
        let samples: Vec<_> = self.looks.into_iter().zip(threads).map(finish).collect();
        let lockless = samples.iter().zip(was_moving).filter(|(_, moved)| *moved && reading.locks);
        lockless
            .flat_map(|(sample, _)| sample)
            .for_each(|sample| others.note_unknown_locks(sample));
        samples
    }
}
