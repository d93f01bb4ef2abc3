//! Samples threads whatever they are doing. Each tick visits a bounded number of them in turn, and a
//! sample stands for the time since its thread's last visit.
//!
//! A thread that is outside Java code is read from here, and never signalled. While its CPU clock stands
//! still, its last sample holds. One that is running is asked for a sample by its own CPU timer.

use crate::batch::Setup;
use crate::count;
use crate::seats::{self, Seat};
use foldhash::HashMap;
use stackglot_jvm::{Env, Jvm, leave_out_hook_frames};
use stackglot_model::{Capture, Moment, Trigger, WalkEnd};
use stackglot_threads::{Look, Others, Reading, Stamp};
use std::time::{Instant, SystemTime};

/// The most threads that one tick visits, and the most of those whose stacks it reads.
const MAX_VISITS: usize = 256;
const MAX_LOOKS: usize = 16;
/// The most visits that one record of an unchanged thread stands for.
const MAX_REPEATS: u32 = 20;

#[derive(Default)]
pub(crate) struct Wall {
    next: usize,
    /// By seat.
    visits: HashMap<usize, Visit>,
}

struct Visit {
    time: Instant,
    last: Option<(Stamp, Capture)>,
    /// The visits that have found `last` unchanged and are in no record yet, and their nanoseconds.
    repeats: (u32, u64),
}

impl Visit {
    fn report_repeats(&mut self, setup: &Setup) {
        if let ((1.., nanoseconds), Some((_, sample))) =
            (std::mem::take(&mut self.repeats), &self.last)
        {
            report(
                setup,
                nanoseconds,
                Capture { time: SystemTime::now(), moment: Moment::next(), ..sample.clone() },
            );
        }
    }
}

fn report(setup: &Setup, nanoseconds: u64, mut sample: Capture) {
    leave_out_hook_frames(&mut sample.frames, &*sample.methods);
    // The JVM has several threads that only ever wait, with no Java frame.
    if !sample.frames.is_empty() || !sample.is_whole {
        count(sample.frames.is_empty().then_some(WalkEnd::Bottom));
        setup.audience.hear(Trigger::Wall, nanoseconds, sample);
    }
}

impl Wall {
    pub(crate) fn tick(&mut self, jvm: &'static Jvm, env: Env<'_>, setup: &Setup) -> Option<()> {
        let (others, total, mut looks) =
            (Others::with(jvm, env, setup.sight.clone())?, seats::count(), 0);
        for _ in 0..total.min(MAX_VISITS) {
            self.next = (self.next + 1) % total;
            looks += usize::from(
                seats::get(self.next)
                    .and_then(|seat| self.visit((jvm, env), &others, setup, &seat))
                    .is_some(),
            );
            if looks == MAX_LOOKS {
                break;
            }
        }
        Some(())
    }

    /// Gives `Some` if it had to look.
    fn visit(
        &mut self,
        (jvm, env): (&'static Jvm, Env<'_>),
        others: &Others<'_>,
        setup: &Setup,
        seat: &Seat,
    ) -> Option<()> {
        let visit = self.visits.entry(seat.number).or_insert(Visit {
            time: seat.since,
            last: None,
            repeats: (0, 0),
        });
        let elapsed =
            std::mem::replace(&mut visit.time, Instant::now()).elapsed().as_nanos() as u64;
        if visit.last.as_ref().is_some_and(|(stamp, _)| stamp.has_not_run(&setup.sight)) {
            visit.repeats = (visit.repeats.0 + 1, visit.repeats.1 + elapsed);
            if visit.repeats.0 == MAX_REPEATS {
                visit.report_repeats(setup);
            }
            return None;
        }
        visit.report_repeats(setup);
        visit.last = None;

        let thread = seat.thread(jvm, env)?;
        let mounted = others.mounted_on(thread);
        let thread = mounted
            .as_ref()
            .map_or(thread, |mounted| others.thread(mounted.get()).unwrap_or(thread));
        match others.look(thread, &Reading::frames(setup.audience.plans())) {
            Look::Ended => {}
            Look::Seen(sample, Some(stamp)) if stamp.has_not_run(&setup.sight) => {
                report(setup, elapsed, (*sample).clone());
                visit.last = Some((stamp, *sample));
            }
            _ => seats::nudge(seat, elapsed),
        }
        Some(())
    }

    /// Reports what is known of seats that are about to be freed.
    pub(crate) fn forget(&mut self, setup: &Setup, seats: &[usize]) {
        seats
            .iter()
            .filter_map(|seat| self.visits.remove(seat))
            .for_each(|mut visit| visit.report_repeats(setup));
    }

    /// Reports all that is known, before the setup changes.
    pub(crate) fn settle(&mut self, setup: &Setup) {
        for visit in self.visits.values_mut() {
            visit.report_repeats(setup);
            visit.last = None;
        }
    }
}
