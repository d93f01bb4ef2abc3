//! Whatever an application holds, the plugin does not panic.

use crate::Smap;
use stackglot_fuzz::{corpus, plugin};

#[test]
fn survives_damaged_classes() {
    let classes = corpus::class_files("kotlin-2.4", "kotlinx/coroutines/flow");
    plugin::survives_damaged_classes::<Smap>(&classes);
}
