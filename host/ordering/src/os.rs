#![expect(clippy::useless_conversion, reason = "the fake `Timespec` is a `Duration`")]

include_source!("futex.rs");

use crate::fakes::rustix;
use crate::spawn_with;
use std::sync::Arc;

/// As a sampled thread waits for the sampler, and may give up at any time. Its stack is 1 while it waits.
fn read_during_a_wait(has_stayed: fn(&Futex) -> bool) {
    loom::model(move || {
        let shared = Arc::new((Futex::new(0), AtomicU32::new(0)));
        let sampler = spawn_with(&shared, move |(sequence, stack)| {
            let word = (sequence.get() == 1).then(|| stack.load(Ordering::Relaxed));
            word.filter(|_| has_stayed(sequence))
        });
        let (sequence, stack) = &*shared;
        stack.store(1, Ordering::Relaxed);
        let wait = sequence.increment();
        sequence.compare_and_set(wait, wait + 1);
        stack.store(2, Ordering::Relaxed);
        assert!(matches!(sampler.join().unwrap(), None | Some(1)));
    });
}

#[test]
fn what_was_read_is_right_if_the_thread_still_waits() {
    read_during_a_wait(|sequence| sequence.is_still(1));
}

#[test]
fn what_was_read_is_right_if_the_reader_ends_the_wait() {
    read_during_a_wait(|sequence| sequence.compare_and_set(1, 2));
}
