//! Reads a set of threads in rounds, stopping more of them each time, until none has run meanwhile.

use crate::locks::{LockReader, Subject};
use crate::reader::{Attempt, Fingerprint, ReadOptions, StackReader};
use crate::suspension::{self, Suspension};
use stackglot_jvm::{JavaThread, JniHeap};
use stackglot_model::{Capture, HostFrame, Methods, ThreadState};
use std::time::Duration;

/// In the first, nobody is stopped; in the last, everybody.
const ROUNDS: usize = 4;
/// How often, and how long apart, a suspended thread is given a chance to stop.
const STOP_TRIES: usize = 10;
const STOP_INTERVAL: Duration = Duration::from_micros(200);
/// After so many of JVMTI's pauses that a thread has spoilt by running, all are left to JVMTI.
const PAUSE_TRIES: usize = 3;

/// One reading of some threads.
pub(crate) struct Snapshot<'r, 'a> {
    pub(crate) reader: &'r StackReader<'a>,
    pub(crate) options: &'r ReadOptions<'r>,
    /// If frames are to have their locks.
    pub(crate) locks: Option<&'r LockReader<'r, 'a>>,
    pub(crate) is_one_instant: bool,
}

struct Entry<'t> {
    thread: JavaThread<'t>,
    attempt: Attempt,
    is_suspended: bool,
    /// Whether the current round reads it.
    is_due: bool,
}

impl Entry<'_> {
    fn is_running(&self) -> bool {
        matches!(self.attempt, Attempt::Running)
    }

    fn is_unmounted(&self) -> bool {
        matches!(self.attempt, Attempt::Read(_, Some(Fingerprint::Chunks(_))))
    }

    fn is_suspended_in_native(&self) -> bool {
        matches!(&self.attempt, Attempt::Read(capture, _) if self.is_suspended
            && capture.thread.state == Some(ThreadState::Runnable)
            && capture.frames.first().is_some_and(|top| top.bci() < 0))
    }
}

impl Snapshot<'_, '_> {
    /// `None` for a thread that is not alive. JVMTI gives the frames of those that never stood still.
    pub(crate) fn take(&self, threads: &[JavaThread<'_>]) -> Vec<Option<Capture>> {
        let Self { reader, options, .. } = *self;
        let entry = |&thread| Entry {
            thread,
            attempt: Attempt::Running,
            is_suspended: false,
            is_due: true,
        };
        let (mut entries, mut suspension) = (threads.iter().map(entry).collect::<Vec<_>>(), None);
        for round in 0..ROUNDS {
            if !entries.iter().any(Entry::is_running)
                || !self.run_round(round, &mut entries, &mut suspension)
            {
                break;
            }
        }
        let was_running: Vec<_> = entries.iter().map(Entry::is_running).collect();
        let has_running = was_running.contains(&true);
        if has_running {
            // Those that were suspended go on, and have no fingerprint to show that they stayed.
            if self.is_one_instant && entries.iter().any(|it| it.is_suspended && !it.is_running()) {
                self.reader.shortfalls.is_spread.set(true);
            }
            suspension.take();
            reader.holds.take();
            reader.shortfalls.has_gaps.update(|has| has || !options.plans.all().is_empty());
        }
        if self.is_one_instant
            && threads.len() > 1
            && (has_running || has_several_unmounted(&entries))
            && self.read_in_one_pause(&mut entries).is_none()
        {
            self.reader.shortfalls.is_spread.set(true);
        }
        drop(suspension);
        reader.holds.take();
        let finish = |(Entry { thread, attempt, .. }, was_running)| {
            let capture = match attempt {
                Attempt::Read(capture, _) => *capture,
                Attempt::Running => reader.read_with_jvmti(thread, options)?,
                Attempt::Ended => return None,
            };
            self.locks.filter(|_| was_running).inspect(|locks| locks.note_unknown(&capture));
            Some(capture)
        };
        entries.into_iter().zip(was_running).map(finish).collect()
    }

    /// Says whether another round can be of use.
    fn run_round(
        &self,
        round: usize,
        entries: &mut [Entry<'_>],
        suspension: &mut Option<Suspension>,
    ) -> bool {
        let stops_all = round == ROUNDS - 1 && self.is_one_instant && suspension.is_some();
        for entry in &mut *entries {
            entry.is_due = entry.is_running() || (stops_all && !entry.is_suspended);
        }
        if round > 0 {
            self.stop(entries, suspension);
        }
        for entry in entries.iter_mut().filter(|entry| entry.is_due) {
            entry.attempt = match entry.is_suspended {
                true => self.read_suspended(entry.thread),
                false => self.reader.read(entry.thread, self.options),
            };
        }
        if let Some(locks) = self.locks {
            if entries.iter().any(Entry::is_suspended_in_native) {
                suspension.iter().for_each(Suspension::shorten_timeout);
            }
            self.add_locks(locks, entries);
        }
        let has_timed_out = suspension.as_ref().is_some_and(Suspension::has_timed_out);
        // A hash of chunks tells only of this instant, which the other fingerprints must span.
        let (unmounted, rest): (Vec<_>, Vec<_>) =
            entries.iter_mut().partition(|it| it.is_unmounted());
        for entry in unmounted.into_iter().chain(rest) {
            let has_run = match entry.attempt {
                _ if entry.is_suspended => has_timed_out,
                Attempt::Read(_, Some(fingerprint)) if self.is_one_instant || entry.is_due => {
                    !self.reader.is_unchanged(entry.thread, fingerprint)
                }
                _ => false,
            };
            if has_run {
                entry.attempt = Attempt::Running;
            }
        }
        if has_timed_out {
            self.reader.shortfalls.cannot_suspend.set(Some(suspension::TOO_SLOW));
        }
        if !self.is_one_instant {
            self.reader.holds.take();
        }
        !has_timed_out
    }

    fn stop(&self, entries: &mut [Entry<'_>], suspension: &mut Option<Suspension>) {
        let Self { reader, options, .. } = *self;
        if suspension.is_none() && reader.shortfalls.cannot_suspend.get().is_none() {
            self.locks.inspect(|locks| locks.prepare());
            let begun = Suspension::begin(reader.jvm);
            *suspension =
                begun.inspect_err(|why| reader.shortfalls.cannot_suspend.set(Some(why))).ok();
        }
        let is_exempt = |thread: JavaThread<'_>| {
            reader.own_id == Some(thread.id()) || thread.is_carrying() || thread.is_the_agents()
        };
        let due = entries.iter_mut().filter(|entry| entry.is_due && !is_exempt(entry.thread));
        // Otherwise JVMTI has all that is wanted, and has it sooner.
        let needs_holds = options.is_secret.is_some()
            || !options.plans.all().is_empty()
            || reader.is_in_transition
            || !reader.jvm.walker().is_some_and(|walker| walker.can_ask_for_several());
        if let Some(suspension) = suspension {
            due.for_each(|entry| entry.is_suspended = suspension.add(reader.env, entry.thread));
        } else if needs_holds && let Some(walker) = &reader.walker {
            let threads: Vec<_> = due.map(|entry| entry.thread).collect();
            reader.holds.borrow_mut().add(reader.jvm, reader.env, walker, &threads);
        }
    }

    /// A suspended thread takes a moment to stop, and goes on in native code. Its Java frames stay.
    fn read_suspended(&self, thread: JavaThread<'_>) -> Attempt {
        let Self { reader, options, .. } = *self;
        // Only variables need more than JVMTI can give.
        let needs_variables = options.is_secret.is_some() || options.plans.attachments().is_some();
        for _ in 0..if needs_variables { STOP_TRIES } else { 0 } {
            match reader.read(thread, options) {
                Attempt::Read(_, Some(fingerprint))
                    if !reader.is_unchanged(thread, fingerprint) => {}
                Attempt::Running => {}
                attempt => return attempt,
            }
            std::thread::sleep(STOP_INTERVAL);
        }
        let Some(mut capture) = reader.read_with_jvmti(thread, options) else {
            return Attempt::Ended;
        };
        let heap = JniHeap::of(reader.jvm.heap, reader.env, thread.object);
        capture.states = reader.read_state(&capture, &&heap, options.plans, None);
        Attempt::Read(Box::new(capture), None)
    }

    /// The JVM pauses to tell of locks, which ends every hold. So held threads are finished first, with none.
    fn add_locks(&self, locks: &LockReader<'_, '_>, entries: &mut [Entry<'_>]) {
        let mut subjects = Vec::new();
        for Entry { thread, attempt, .. } in entries.iter_mut().filter(|entry| entry.is_due) {
            if let Attempt::Read(capture, held @ Some(Fingerprint::Held(_))) = attempt {
                match held.take().is_some_and(|held| self.reader.is_unchanged(*thread, held)) {
                    true => locks.note_unknown(capture),
                    false => *attempt = Attempt::Running,
                }
            } else if let Attempt::Read(capture, fingerprint) = attempt {
                subjects.push(Subject::new(*thread, capture, *fingerprint));
            }
        }
        self.reader.holds.take();
        locks.add(subjects);
    }

    /// Has JVMTI read the threads that may have run, in one pause. The others keep what was read of them
    /// if they have not run since, which makes all of them of that instant.
    fn read_in_one_pause(&self, entries: &mut [Entry<'_>]) -> Option<()> {
        let (reader, doubts_chunks) = (self.reader, has_several_unmounted(entries));
        entries.iter_mut().for_each(|entry| entry.is_due = false);
        for tries in 0..=PAUSE_TRIES {
            let mut has_more = false;
            for entry in entries.iter_mut().filter(|entry| !entry.is_due) {
                entry.is_due = match entry.attempt {
                    Attempt::Read(_, Some(Fingerprint::Chunks(_))) if doubts_chunks => true,
                    Attempt::Read(_, Some(fingerprint)) => {
                        tries == PAUSE_TRIES || !reader.is_unchanged(entry.thread, fingerprint)
                    }
                    Attempt::Read(_, None) | Attempt::Ended => false,
                    Attempt::Running => true,
                };
                has_more |= entry.is_due;
            }
            if !has_more {
                break;
            }
            let due: Vec<_> = entries.iter_mut().filter(|entry| entry.is_due).collect();
            let threads: Vec<_> = due.iter().map(|entry| entry.thread).collect();
            let stacks = reader.ask_jvmti(&threads, self.options.plans.depth())?;
            for (entry, stack) in due.into_iter().zip(stacks) {
                match (&entry.attempt, stack.and_then(|it| reader.capture_of(entry.thread, it))) {
                    // What was read before has more than frames.
                    (Attempt::Read(before, _), Some(now))
                        if is_same_stack(&*reader.methods, before, &now) => {}
                    (_, Some(now)) => entry.attempt = Attempt::Read(Box::new(now), None),
                    (_, None) => entry.attempt = Attempt::Ended,
                }
            }
        }
        Some(())
    }
}

/// Each of them matched its fingerprint at some instant, but nothing shows that it was the same one.
fn has_several_unmounted(entries: &[Entry<'_>]) -> bool {
    entries.iter().filter(|entry| entry.is_unmounted()).count() > 1
}

/// JVMTI leaves out the hidden frames by which a virtual thread yields, so it may reach further down.
fn is_same_stack(methods: &dyn Methods, ours: &Capture, jvmtis: &Capture) -> bool {
    let is_shown = |frame: &&HostFrame| {
        methods.get(frame.method()).is_none_or(|method| {
            !method.hidden && !method.class.starts_with("jdk.internal.vm.Continuation")
        })
    };
    let [a, b] = [ours, jvmtis].map(|capture| capture.frames.iter().filter(is_shown));
    if ours.is_whole && jvmtis.is_whole {
        a.eq(b)
    } else {
        !jvmtis.frames.is_empty() && !ours.frames.is_empty() && a.zip(b).all(|(a, b)| a == b)
    }
}
