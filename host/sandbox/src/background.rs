//! A thread for what an application thread must not do: write messages and start instances.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

type Job = Box<dyn FnOnce() + Send>;

/// The queue needs no bound of its own: messages are limited, and an instance has one job at most.
static JOBS: OnceLock<Option<Sender<Job>>> = OnceLock::new();

/// Starts the thread, if need be, and says whether it runs.
pub(crate) fn start() -> bool {
    let spawn = || {
        let (sender, jobs) = mpsc::channel::<Job>();
        let work = move || jobs.iter().for_each(|job| drop(catch_unwind(AssertUnwindSafe(job))));
        let builder = thread::Builder::new().name("stackglot-restart".to_owned());
        builder.stack_size(2 << 20).spawn(work).ok().map(|_| sender)
    };
    JOBS.get_or_init(spawn).is_some()
}

/// Queues a job, once [`start`] has succeeded.
pub(crate) fn run(job: impl FnOnce() + Send + 'static) {
    if let Some(Some(jobs)) = JOBS.get() {
        let _ = jobs.send(Box::new(job));
    }
}

/// Waits, for a second at most, until the messages that deciders have caused so far are written.
/// Call it before the process exits.
pub fn settle() {
    let (done, wait) = mpsc::channel::<()>();
    run(move || drop(done));
    let _ = wait.recv_timeout(Duration::from_secs(1));
}
