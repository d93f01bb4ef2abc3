include_source!("slot.rs");

use crate::fakes::stackglot_unwind;
use crate::spawn_with;
use std::sync::Arc;

/// The hold may expire at any time. The thread's registers are its own address.
fn handle_signal(slot: &Slot, thread: usize) {
    slot.hold(thread, Registers([thread as u64]), |_, _| ());
}

#[test]
fn what_was_read_is_right_if_the_thread_is_still_held() {
    loom::model(|| {
        let shared = Arc::new((Slot::default(), AtomicUsize::new(0)));
        assert!(shared.0.request(1));
        let reader = spawn_with(&shared, |(slot, stack)| {
            let read = (slot.registers()?.0, stack.load(Ordering::Relaxed));
            slot.is_still_held().then_some(read)
        });
        let (slot, stack) = &*shared;
        stack.store(1, Ordering::Relaxed);
        handle_signal(slot, 1);
        stack.store(2, Ordering::Relaxed);
        assert!(matches!(reader.join().unwrap(), None | Some(([1], 1))));
    });
}

#[test]
fn a_late_signal_does_not_answer_a_request_for_another_thread() {
    loom::model(|| {
        let slot = Arc::new(Slot::default());
        assert!(slot.request(1));
        let reader = spawn_with(&slot, |slot| {
            (slot.release() && slot.request(2)).then(|| slot.registers())?.map(|it| it.0)
        });
        handle_signal(&slot, 1);
        assert_eq!(reader.join().unwrap(), None);
    });
}
