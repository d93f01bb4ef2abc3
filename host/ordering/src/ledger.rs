include_source!("ledger.rs");

use crate::spawn_with;

#[test]
fn the_worker_sees_new_weight_or_is_told_to_look_again() {
    loom::model(|| {
        let shared = Arc::new((Ledger::new(Arc::new(Queue::new())), Site::default()));
        let (ledger, site) = &*shared;
        // Loom keeps a `SeqCst` load from an older value only if that too was stored with `SeqCst`.
        ledger.owe(site, Weight { events: 0, value: 0 });
        let worker = spawn_with(&shared, |(ledger, site)| {
            ledger.set_owing(false);
            !site.owed.is_empty()
        });
        ledger.owe(site, Weight { events: 1, value: 0 });
        assert!(worker.join().unwrap() || ledger.is_owing());
    });
}
