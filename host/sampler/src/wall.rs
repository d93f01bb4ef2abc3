//! Samples threads whatever they are doing. Each tick visits a bounded number of them in turn, and a
//! sample stands for the time since its thread's last visit.
//!
//! A thread that is outside Java code is read from here, and never signalled. Until it runs, its last
//! sample holds. One that is running is asked for a sample by a CPU timer. Virtual threads that are not mounted are
//! picked by chance.

use crate::buffer::Context;
use crate::registry::{self, SampledThread};
use crate::session::{Session, Weight, deliver};
use crate::unmounted::Picker;
use foldhash::HashMap;
use stackglot_jvm::JniHeap;
use stackglot_model::{Capture, Moment, WalkEnd};
use stackglot_threads::{Attempt, Clock, Fingerprint, ReadOptions, StackReader};
use std::time::{Instant, SystemTime};

/// The most threads that one tick visits, and the most of those whose stacks it reads.
const MAX_VISITS: usize = 256;
const MAX_READS: usize = 16;
/// The most visits that one record of an unchanged thread stands for.
const MAX_REPEATS: u32 = 20;

#[derive(Default)]
pub(crate) struct WallSampler {
    next: usize,
    /// By slot.
    visits: HashMap<usize, Visit>,
    unmounted: Picker,
    last_tick: Option<Instant>,
}

struct Visit {
    time: Instant,
    last: Option<(Clock, Capture)>,
    /// The visits that have found `last` unchanged and are in no record yet, and their nanoseconds.
    repeats: u32,
    unreported: u64,
}

impl WallSampler {
    pub(crate) fn tick(&mut self, session: Session<'_>, context: &Context) -> Option<()> {
        let reader = StackReader::with(session.jvm, session.env, Some(context.walker.clone()))?;
        let (total, mut reads) = (registry::with(|registry| registry.threads.len())?, 0);
        for _ in 0..total.min(MAX_VISITS) {
            self.next = (self.next + 1) % total;
            if let Some(thread) = registry::get(self.next) {
                reads += usize::from(self.visit(session, &reader, context, &thread));
            }
            if reads == MAX_READS {
                break;
            }
        }
        let last =
            self.last_tick.replace(Instant::now()).filter(|_| session.jvm.has_virtual_threads())?;
        self.visit_unmounted(session, &reader, context, last.elapsed().as_nanos() as u64);
        Some(())
    }

    /// The time of one that is mounted, or that runs while it is read, is its carrier's to report.
    fn visit_unmounted(
        &mut self,
        Session { jvm, env, .. }: Session<'_>,
        reader: &StackReader<'_>,
        context: &Context,
        elapsed: u64,
    ) {
        let options = ReadOptions::without_locals(context.sink.plans());
        for (object, count) in self.unmounted.pick(&JniHeap::new(jvm.heap, env)) {
            if let Some(thread) = jvm.thread(env, object.get())
                && let Some(capture) = reader.read_unmounted(thread, &options)
            {
                report(context, elapsed * count, capture);
            }
        }
    }

    /// Says whether it had to read the thread.
    fn visit(
        &mut self,
        session: Session<'_>,
        reader: &StackReader<'_>,
        context: &Context,
        thread: &SampledThread,
    ) -> bool {
        let first = Visit { time: thread.since, last: None, repeats: 0, unreported: 0 };
        let visit = self.visits.entry(thread.slot).or_insert(first);
        let elapsed =
            std::mem::replace(&mut visit.time, Instant::now()).elapsed().as_nanos() as u64;
        // Taken first, so that the thread has not run since.
        let (time, moment) = (SystemTime::now(), Moment::next());
        if let Some((clock, last)) = &mut visit.last
            && clock.is_unchanged(&context.walker)
        {
            (last.time, last.moment) = (time, moment);
            (visit.repeats, visit.unreported) = (visit.repeats + 1, visit.unreported + elapsed);
            if visit.repeats == MAX_REPEATS {
                visit.report_repeats(context);
            }
            return false;
        }
        visit.end(context);

        let Some(platform) = thread.java_thread(session) else { return false };
        let options = ReadOptions::without_locals(context.sink.plans());
        match reader.with_mounted(platform, |thread| reader.read(thread, &options)) {
            Attempt::Ended => {}
            Attempt::Read(capture, Some(Fingerprint::Clock(clock)))
                if clock.is_unchanged(&context.walker) =>
            {
                report(context, elapsed, (*capture).clone());
                visit.last = Some((clock, *capture));
            }
            _ => _ = registry::with(|it| it.timers.request_wall_sample(thread.slot, elapsed)),
        }
        true
    }

    /// Reports what is known of slots that are about to be freed.
    pub(crate) fn forget(&mut self, context: &Context, slots: &[usize]) {
        slots.iter().filter_map(|slot| self.visits.remove(slot)).for_each(|mut it| it.end(context));
    }

    /// Reports all that is known, before the context changes.
    pub(crate) fn flush(&mut self, context: &Context) {
        self.visits.values_mut().for_each(|visit| visit.end(context));
    }
}

impl Visit {
    fn report_repeats(&mut self, context: &Context) {
        if let (1.., Some((_, last))) = (std::mem::take(&mut self.repeats), &self.last) {
            report(context, std::mem::take(&mut self.unreported), last.clone());
        }
    }

    /// The last sample holds no longer.
    fn end(&mut self, context: &Context) {
        self.report_repeats(context);
        self.last = None;
    }
}

fn report(context: &Context, wall: u64, capture: Capture) {
    // The JVM has several threads that only ever wait, with no Java frame.
    if !capture.frames.is_empty() || !capture.is_whole {
        deliver(&*context.sink, capture, Weight { cpu: 0, wall }, WalkEnd::Bottom);
    }
}
