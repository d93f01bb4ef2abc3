//! The thread that finishes captures and writes them.

use crate::accounts::Accounts;
use crate::class_path::{ClassPath, Launch};
use crate::finish::{Finishing, complete_state};
use crate::frames;
use crate::gate::{Gate, Stage};
use crate::job::Job;
use crate::live::Live;
use crate::objects::WeakObject;
use crate::outputs::Outputs;
use crate::queue::Queue;
use crate::recorder::Recorder;
use crate::rule_set::{PolicySet, RuleSet};
use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use stackglot_model::{Trigger, notice};
use stackglot_policy::Rules;
use stackglot_resolve::{LocalsSettings, Resolver};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// While captures keep coming, the worker looks for more this often instead of being woken. It is
/// several times cheaper to finish them in batches, with warm caches.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// After this long without one, it sleeps until it is woken.
const IDLE_TIMEOUT: Duration = Duration::from_millis(500);
/// Under a steady load, records are still written this often.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

/// What stays the same for the life of a pipeline.
#[derive(Clone)]
pub struct Setup {
    /// The only folder below which sinks may write.
    pub output_dir: Option<PathBuf>,
    /// Where raw captures are recorded for plugin authors.
    pub record_dir: Option<PathBuf>,
    /// How local variables are read.
    pub locals: LocalsSettings,
    /// How the JVM was started, once that is known.
    pub launch: fn() -> Option<Launch>,
    /// Runs its argument, with the thread attached to the JVM if it can be.
    pub attach: fn(&mut dyn FnMut()),
    /// Makes an object that the next collection takes.
    pub garbage: fn() -> Option<Arc<dyn WeakObject>>,
    /// Waits for a collection of the whole heap, if that can be had without stopping the application.
    pub collect: fn(),
}

/// What the worker shares with the rest of the pipeline.
pub(crate) struct Shared {
    pub(crate) queue: Arc<Queue>,
    pub(crate) current: ArcSwapOption<RuleSet>,
    /// The rules that have been in force since the worker last looked. Some may have come and gone during a backlog.
    pub(crate) installed: Mutex<Vec<Installed>>,
    pub(crate) class_path: Arc<ClassPath>,
    pub(crate) is_writing: AtomicBool,
    /// For when the queue is next empty. Each sender is dropped once its command is done.
    pub(crate) commands: Mutex<Vec<(SinkCommand, Sender<()>)>>,
}

pub(crate) type Installed = (Arc<Rules>, Arc<[Gate]>);

/// Something to do with every sink.
#[derive(Clone, Copy)]
pub(crate) enum SinkCommand {
    WriteAll,
    Close,
}

pub(crate) struct Worker {
    shared: Arc<Shared>,
    attach: fn(&mut dyn FnMut()),
    outputs: Outputs,
    accounts: Accounts,
    live: Live,
    recorder: Option<Recorder>,
    /// The plugins that have been told to wake.
    woken: Weak<Resolver>,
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
            accounts: Accounts::default(),
            live: Live::new(setup.clone()),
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
            let due = [self.outputs.due(), self.accounts.due(), self.live.due()];
            self.shared.queue.park(due.into_iter().flatten().min());
        }
    }

    /// Works until there has been nothing to do for a while. It attaches to the JVM only when a
    /// capture needs that, and then stays attached, since attaching is slow.
    fn serve(&mut self) {
        let mut next = self.next(Duration::ZERO);
        while let Some((job, size)) = next.take_if(|(job, _)| !job.needs_the_jvm()) {
            self.finish(job, size);
            next = self.next(IDLE_TIMEOUT);
        }
        if next.is_some() {
            (self.attach)(&mut || {
                while let Some((job, size)) = next.take() {
                    self.finish(job, size);
                    next = self.next(IDLE_TIMEOUT);
                }
            });
        }
    }

    fn next(&mut self, timeout: Duration) -> Option<(Job, usize)> {
        if let Some(next) = self.shared.queue.pop() {
            return Some(next);
        }
        self.flush();
        let start = Instant::now();
        loop {
            let commands = std::mem::take(&mut *self.shared.commands.lock());
            if let Some(next) = self.shared.queue.pop() {
                self.shared.commands.lock().extend(commands);
                return Some(next);
            }
            self.follow_rules();
            self.accounts.settle(!commands.is_empty(), &mut self.outputs);
            match commands.is_empty() {
                true => self.live.tick(&mut self.outputs),
                false => self.live.update(&mut self.outputs),
            }
            if self.outputs.has_pending()
                || self.outputs.due().is_some_and(|due| due <= Instant::now())
            {
                self.flush();
            }
            for (command, _done) in commands {
                match command {
                    SinkCommand::WriteAll => self.outputs.write_all(),
                    SinkCommand::Close => {
                        self.live.close();
                        self.outputs.close();
                    }
                }
            }
            if start.elapsed() >= timeout {
                return None;
            }
            std::thread::park_timeout(POLL_INTERVAL);
        }
    }

    fn follow_rules(&mut self) {
        let installed = std::mem::take(&mut *self.shared.installed.lock());
        installed.into_iter().for_each(|(config, gates)| self.accounts.open(&config, &gates));
        let current = self.shared.current.load_full();
        self.accounts.follow(current.as_deref(), &mut self.outputs);
        self.live.follow(current.as_deref(), &mut self.outputs);
        self.outputs.keep_only(current.as_ref().map(|current| &*current.config));
        if let Some(current) = current {
            self.wake(&current);
        }
    }

    fn wake(&mut self, rules: &RuleSet) {
        if self.woken.as_ptr() != Arc::as_ptr(&rules.resolver) {
            self.woken = Arc::downgrade(&rules.resolver);
            self.shared.class_path.prepare();
            rules.resolver.wake();
            self.outputs.set_languages(&rules.resolver);
        }
    }

    fn finish(&mut self, mut job: Job, size: usize) {
        self.unreleased += size;
        self.wake(&job.rules);
        if job.class.trigger != Trigger::Live || self.is_still_there(&job) {
            complete_state(&mut job);
            self.write(&job);
        }
        let rules = &job.rules;
        if self.outputs.has_a_batch() || self.last_flush.elapsed() >= FLUSH_INTERVAL {
            self.accounts.settle(false, &mut self.outputs);
            self.live.tick(&mut self.outputs);
            self.flush();
            // A backlog from earlier rules still needs their sinks.
            let is_current = |current: &Arc<RuleSet>| Arc::ptr_eq(&current.config, &rules.config);
            if self.shared.current.load().as_ref().is_some_and(is_current) {
                self.follow_rules();
            }
        }
    }

    /// Most sampled objects have gone before their stacks need names.
    fn is_still_there(&mut self, job: &Job) -> bool {
        self.live.follow(self.shared.current.load().as_deref(), &mut self.outputs);
        let has_gone = job.weak.as_ref().is_none_or(|it| self.live.has_gone(&**it, job.tick));
        let matched = job.claims.iter().filter(|claim| has_gone && claim.stage != Stage::Unmatched);
        matched.for_each(|claim| job.rules.gates[claim.policy].counts.skipped.add(1));
        !has_gone
    }

    fn write(&mut self, job: &Job) {
        let (rules, roles) = (&job.rules, job.rules.resolver.roles(&*job.capture.methods));
        let (mut finishing, mut is_wanted, mut counted) =
            (Finishing::new(job, &roles), false, PolicySet::default());
        for mut claim in job.claims.iter().cloned() {
            let gate = &rules.gates[claim.policy];
            gate.yield_to(counted, &mut claim);
            let record = finishing.record(&mut claim);
            if gate.counts(&claim) {
                counted.add(claim.policy);
            }
            let Some(record) = record else { continue };
            is_wanted = true;
            if let Some(object) = &job.weak {
                self.live.add(gate, record, object, job.tick);
                continue;
            }
            let is_admitted = matches!(claim.stage, Stage::Admitted { .. });
            if is_admitted {
                self.outputs.push(&rules.config, gate, &record);
            } else {
                gate.counts.skipped.add(1);
            }
            claim.site.inspect(|site| self.accounts.keep(rules, gate, site, record, is_admitted));
        }
        if let Some(recorder) = self.recorder.as_mut().filter(|_| is_wanted) {
            let name = Some(&*job.class.host.name).filter(|name| !name.is_empty());
            recorder.add(&rules.resolver, &job.capture, name.unwrap_or(job.class.trigger.name()));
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
