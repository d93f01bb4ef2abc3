//! The trace and span that OpenTelemetry has made current. `plugin.toml` says it all, so no Wasm runs.

#[derive(Default)]
struct OpenTelemetry;

impl stackglot_sdk::Plugin for OpenTelemetry {}

stackglot_sdk::plugin!(OpenTelemetry);
