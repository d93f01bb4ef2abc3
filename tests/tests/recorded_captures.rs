//! Each bundled language plugin replays its `captures` with no JVM.
//!
//! They are of programs whose stacks the plugin's own suite checks on a live runtime. The first release
//! recorded them, so they also show that its recordings still open.

use stackglot_tests::{Launch, repository, stackglot, target};
use std::fs;

#[test]
fn every_language_plugin_shows_its_recorded_captures_as_expected() {
    let mut replayed = 0;
    for folder in repository().join("plugins").read_dir().unwrap() {
        let folder = folder.unwrap().path();
        let manifest = fs::read_to_string(folder.join("plugin.toml")).unwrap_or_default();
        if !manifest.contains("owns") {
            continue;
        }
        let name = folder.file_name().unwrap().display();
        let wasm = format!("wasm32-unknown-unknown/plugin/stackglot_plugin_{name}.wasm");
        let mut test = stackglot();
        test.args(["plugin", "test"]).arg(&folder).arg("--plugin").arg(target().join(wasm));
        let run = test.finish().success();
        assert!(run.stdout.ends_with("as expected, 0 changed, 0 failed\n"), "{}", run.stdout);
        replayed += 1;
    }
    assert!(replayed >= 10, "{replayed}");
}
