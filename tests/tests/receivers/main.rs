//! Sends to real servers on loopback. `scripts/test-receivers` runs these.

mod bugsink;
mod collector;
mod outage;
mod service;

use stackglot_tests::{Launch, Live, Scene, Value};

/// Of each policy of a running JVM.
fn status(scene: &Scene, jvm: &Live) -> Value {
    let status =
        scene.stackglot().args(["status", "--json", &jvm.pid().to_string()]).finish().success();
    serde_json::from_str::<Value>(&status.stdout).unwrap()["policies"].take()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
