include_source!("deadline.rs");

mod wasmtime {
    pub(super) use super::FakeEngine as Engine;
}

/// Wasmtime's epoch is `Relaxed` too.
#[derive(Clone, Default)]
pub(crate) struct FakeEngine(Arc<AtomicU32>);

impl FakeEngine {
    /// The second tick ends the ticker.
    fn increment_epoch(&self) {
        if self.0.fetch_add(1, Relaxed) == 1 {
            std::panic::resume_unwind(Box::new(()));
        }
    }
}

/// Loom reports a deadlock if the ticker sleeps before the second tick.
#[test]
fn a_call_that_starts_after_the_last_tick_gets_another() {
    loom::model(|| {
        let engine = FakeEngine::default();
        let ticker = Ticker::start(engine.clone()).unwrap();
        ticker.request();
        if engine.0.load(Relaxed) == 1 {
            ticker.request();
        } else {
            // The first tick serves this call. This only keeps the ticker going to its end.
            std::mem::forget(Stopwatch::start(Box::leak(Box::new(ticker))));
        }
    });
}
