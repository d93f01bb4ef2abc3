include_source!("places.rs");

use crate::spawn_with;
use stackglot_model::MethodId;
use std::sync::Arc;

#[test]
fn a_place_is_found_only_with_its_element() {
    loom::model(|| {
        let frame = HostFrame::new(MethodId(1), 0);
        let shared = Arc::new((Places::default(), AtomicU32::new(0)));
        let reader = spawn_with(&shared, move |(places, element)| {
            places.get(frame).map(|_| element.load(Ordering::Relaxed))
        });
        shared.1.store(1, Ordering::Relaxed);
        shared.0.insert(frame, 0);
        assert_ne!(reader.join().unwrap(), Some(0));
    });
}
