//! Whatever an application holds, the plugin does not panic.

use crate::Kotlin;
use stackglot_fuzz::{corpus, plugin};

#[test]
fn survives_any_names_and_heap() {
    plugin::survives_any_names_and_heap::<Kotlin>(env!("CARGO_MANIFEST_DIR"));
}

#[test]
fn survives_damaged_classes() {
    let classes = [
        corpus::class_files("kotlin-2.4", "kotlinx/coroutines"),
        corpus::class_files("kotlin-2.0", "kotlin/sequences"),
    ]
    .concat();
    plugin::survives_damaged_classes::<Kotlin>(&classes);
}
