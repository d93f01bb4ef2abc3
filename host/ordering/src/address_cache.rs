#![allow(unfulfilled_lint_expectations, reason = "the cache is not exported here")]

include_source!("address_cache.rs");

use crate::spawn_with;
use std::sync::Arc;

type Cache = AddressCache<4, { cache_size(4, 4) }>;
const ADDRESS: usize = 16;

#[test]
fn a_reader_never_sees_a_torn_entry() {
    loom::model(|| {
        let cache = Arc::new(Cache::new());
        cache.insert(ADDRESS, [1; 4]);
        let reader = spawn_with(&cache, |cache| cache.get(ADDRESS));
        cache.insert(ADDRESS, [2; 4]);
        let entry = reader.join().unwrap();
        assert!(matches!(entry, None | Some([_, 1, 1, 1] | [_, 2, 2, 2])), "{entry:?}");
    });
}

#[test]
fn two_writers_leave_a_whole_entry() {
    loom::model(|| {
        let cache = Arc::new(Cache::new());
        let writer = spawn_with(&cache, |cache| cache.insert(ADDRESS, [1; 4]));
        cache.insert(ADDRESS, [2; 4]);
        writer.join().unwrap();
        let entry = cache.get(ADDRESS);
        assert!(matches!(entry, Some([_, 1, 1, 1] | [_, 2, 2, 2])), "{entry:?}");
    });
}

/// The chains of inlined frames and the ring of `once` rely on this.
#[test]
fn an_entry_publishes_what_was_written_before_it() {
    loom::model(|| {
        let shared = Arc::new((Cache::new(), AtomicU64::new(0)));
        let reader = spawn_with(&shared, |(cache, chain)| {
            cache.get(ADDRESS).map(|_| chain.load(Ordering::Relaxed))
        });
        shared.1.store(1, Ordering::Relaxed);
        shared.0.insert(ADDRESS, [1; 4]);
        assert_ne!(reader.join().unwrap(), Some(0));
    });
}
