//! The classes of methods, objects and locks.

use crate::*;

#[test]
fn methods_objects_and_locks_have_their_python_classes() {
    let others =
        [("alloc", "interval = '16KiB'\nclass = ['Cart', 'Line']"), ("lock", "class = 'Lock'")];
    let others =
        others.map(|(on, keys)| policy(on, keys).replace("'exception'", &format!("'{on}'")));
    let scene = Scene::with_policy(&capture_policy(&format!(
        "class = 'KeyError'\nwithin = 'tell'\n{}",
        others.concat()
    )));
    python(&scene, V2_7_4, "", &["owners.py"]);
    let records = scene.records();
    assert_eq!(records.len(), 5);
    for record in records {
        let qualified = record["frames"][1]["qualified"].as_str().unwrap_or_default();
        assert_eq!(record["exception"]["message"], format!("'{qualified}'"));
    }
    let allocations = scene.records_in("alloc.jsonl");
    for class in ["Gift", "Line"] {
        let own = allocations.iter().filter(|it| it["class"] == class);
        let objects: u64 = own.map(|it| it["weight"].as_u64().unwrap()).sum();
        assert!((30_000..70_000).contains(&objects), "{class}: {objects}");
    }
    assert_eq!(scene.records_in("lock.jsonl")[0]["class"], "threading.Lock");
}
