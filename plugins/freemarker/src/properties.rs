//! Whatever an application holds, the plugin does not panic.

use crate::FreeMarker;
use stackglot_fuzz::plugin;

#[test]
fn survives_any_names_and_heap() {
    plugin::survives_any_names_and_heap::<FreeMarker>(env!("CARGO_MANIFEST_DIR"));
}
