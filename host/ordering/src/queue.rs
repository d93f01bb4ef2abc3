include_source!("queue.rs");

use crate::spawn_with;
use std::sync::Arc;

/// Loom reports a deadlock if it does.
#[test]
fn the_worker_does_not_sleep_through_a_job() {
    loom::model(|| {
        let queue = Arc::new(Queue::new());
        // Loom keeps a `SeqCst` load from an older value only if that too was stored with `SeqCst`.
        queue.bytes.store(0, Ordering::SeqCst);
        queue.is_parked.store(false, Ordering::SeqCst);
        let worker = spawn_with(&queue, |queue| queue.park(None));
        queue.set_worker(worker.thread().clone());
        queue.push(Job::default());
        worker.join().unwrap();
    });
}
