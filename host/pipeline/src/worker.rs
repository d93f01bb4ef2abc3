//! The thread that finishes captures and writes them.

use crate::capture::Capture;
use crate::finish::Finishing;
use crate::frames;
use crate::gate::coarse_now;
use crate::guests::Guests;
use crate::live::Live;
use crate::outputs::Outputs;
use crate::pipeline::Setup;
use crate::queue::Queue;
use crate::recording::Recorder;
use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use stackglot_model::notice;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// While captures keep coming, the worker looks for more this often instead of being woken. It is
/// several times cheaper to finish them in batches, with warm caches.
const NAP: Duration = Duration::from_millis(100);
/// After this long without one, it sleeps until it is woken.
const LINGER: Duration = Duration::from_millis(500);
/// How long a runtime gets to finish an exception before `read_later` is carried out.
const SETTLE_NANOS: u64 = 20_000_000;
/// Under a steady load, records are still written this often.
const FLUSH_EVERY: Duration = Duration::from_millis(100);

/// What the worker shares with the rest of the pipeline.
pub(crate) struct Shared {
    pub(crate) queue: Arc<Queue>,
    pub(crate) live: ArcSwapOption<Live>,
    pub(crate) is_writing: AtomicBool,
    /// For when the queue is next empty. Each sender is dropped once its errand is done.
    pub(crate) errands: Mutex<Vec<(Errand, Sender<()>)>>,
}

/// Something to do with every sink.
#[derive(Clone, Copy)]
pub(crate) enum Errand {
    WriteAll,
    Close,
}

pub(crate) struct Worker {
    shared: Arc<Shared>,
    attach: fn(&mut dyn FnMut()),
    outputs: Outputs,
    recorder: Option<Recorder>,
    /// The guests that have been told to wake.
    woken: Weak<Guests>,
    /// The size of the captures finished since the last flush.
    unreleased: usize,
    last_flush: Instant,
    has_told_of_overflow: bool,
}

impl Worker {
    pub(crate) fn new(shared: Arc<Shared>, setup: &Setup) -> Self {
        Self {
            shared,
            attach: setup.attach,
            outputs: Outputs::new(setup.output_dir.clone()),
            recorder: setup.record_dir.clone().map(Recorder::new),
            woken: Weak::new(),
            unreleased: 0,
            last_flush: Instant::now(),
            has_told_of_overflow: false,
        }
    }

    pub(crate) fn run(mut self) {
        loop {
            // A panic has been reported by its hook, and costs the capture that caused it.
            catch_unwind(AssertUnwindSafe(|| self.serve())).ok();
            frames::shrink();
            self.shared.queue.park(self.outputs.due());
        }
    }

    /// Works until there has been nothing to do for a while. It attaches to the JVM only when a
    /// capture needs that, and then stays attached, since attaching is slow.
    fn serve(&mut self) {
        let mut next = self.next(Duration::ZERO);
        while let Some((capture, size)) = next.take_if(|(capture, _)| !capture.needs_the_jvm()) {
            self.finish(capture, size);
            next = self.next(LINGER);
        }
        if next.is_some() {
            (self.attach)(&mut || {
                while let Some((capture, size)) = next.take() {
                    self.finish(capture, size);
                    next = self.next(LINGER);
                }
            });
        }
    }

    fn next(&mut self, patience: Duration) -> Option<(Capture, usize)> {
        if let Some(next) = self.shared.queue.pop() {
            return Some(next);
        }
        self.flush();
        let start = Instant::now();
        loop {
            let errands = std::mem::take(&mut *self.shared.errands.lock());
            if let Some(next) = self.shared.queue.pop() {
                self.shared.errands.lock().extend(errands);
                return Some(next);
            }
            self.follow_rules();
            if self.outputs.due().is_some_and(|due| due <= Instant::now()) {
                self.flush();
            }
            for (errand, _done) in errands {
                match errand {
                    Errand::WriteAll => self.outputs.write_all(),
                    Errand::Close => self.outputs.close(),
                }
            }
            if start.elapsed() >= patience {
                return None;
            }
            std::thread::park_timeout(NAP);
        }
    }

    fn follow_rules(&mut self) {
        let live = self.shared.live.load_full();
        self.outputs.keep_only(live.as_ref().map(|live| &*live.rules));
        if let Some(live) = live {
            self.wake(&live);
        }
    }

    fn wake(&mut self, live: &Live) {
        let guests = &live.guests;
        if self.woken.as_ptr() != Arc::as_ptr(guests) {
            self.woken = Arc::downgrade(guests);
            live.wake_plugins();
        }
    }

    fn finish(&mut self, capture: Capture, size: usize) {
        self.unreleased += size;
        self.wake(&capture.live);
        if capture.reads_later() {
            // A whole period, so that the captures which follow have settled too.
            if coarse_now() < capture.tick + SETTLE_NANOS {
                std::thread::sleep(Duration::from_nanos(SETTLE_NANOS));
            }
        }
        let mut finishing = Finishing::new(&capture);
        let mut is_wanted = false;
        for ticket in &capture.tickets {
            if let Some(record) = finishing.record(*ticket) {
                self.outputs.push(&capture.live.rules, &capture.live.gates[ticket.policy], &record);
                is_wanted = true;
            }
        }
        if let Some(recorder) = self.recorder.as_mut().filter(|_| is_wanted) {
            recorder.add(&finishing);
        }
        if self.outputs.has_a_batch() || self.last_flush.elapsed() >= FLUSH_EVERY {
            self.flush();
            // A backlog from earlier rules still needs their sinks.
            if self
                .shared
                .live
                .load()
                .as_ref()
                .is_some_and(|live| Arc::ptr_eq(&live.rules, &capture.live.rules))
            {
                self.follow_rules();
            }
        }
    }

    fn flush(&mut self) {
        self.shared.is_writing.store(true, Ordering::Relaxed);
        self.outputs.flush();
        if self.shared.queue.has_overflowed()
            && !std::mem::replace(&mut self.has_told_of_overflow, true)
        {
            notice(
                "captures come faster than they can be written, so some are dropped; narrow `class`, or set a `rate` or `decide`",
            );
        }
        self.shared.is_writing.store(false, Ordering::Relaxed);
        self.shared.queue.release(std::mem::take(&mut self.unreleased));
        self.last_flush = Instant::now();
    }
}
