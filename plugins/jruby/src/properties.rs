//! Whatever an application holds, the plugin does not panic.

use crate::JRuby;
use stackglot_fuzz::{corpus, plugin};

#[test]
fn survives_any_names_and_heap() {
    plugin::survives_any_names_and_heap::<JRuby>(env!("CARGO_MANIFEST_DIR"));
}

#[test]
fn survives_damaged_classes() {
    let classes = corpus::class_files("jruby-9.4", "org/jruby/ext/date");
    plugin::survives_damaged_classes::<JRuby>(&classes);
}
