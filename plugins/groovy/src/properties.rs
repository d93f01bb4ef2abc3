//! Whatever an application holds, the plugin does not panic.

use crate::Groovy;
use stackglot_fuzz::{corpus, plugin};

#[test]
fn survives_any_names_and_heap() {
    plugin::survives_any_names_and_heap::<Groovy>(env!("CARGO_MANIFEST_DIR"));
}

#[test]
fn survives_damaged_classes() {
    let classes = corpus::class_files("groovy-4", "groovy/util");
    plugin::survives_damaged_classes::<Groovy>(&classes);
}
