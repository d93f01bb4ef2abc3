//! Whatever an application holds, the plugin does not panic.

use crate::Scala;
use stackglot_fuzz::{corpus, plugin};

#[test]
fn survives_any_names_and_heap() {
    plugin::survives_any_names_and_heap::<Scala>(env!("CARGO_MANIFEST_DIR"));
}

#[test]
fn survives_damaged_classes() {
    let classes = [
        corpus::class_files("scala-2.11", "scala/concurrent"),
        corpus::class_files("scala-2.13", "scala/concurrent"),
    ]
    .concat();
    plugin::survives_damaged_classes::<Scala>(&classes);
}
