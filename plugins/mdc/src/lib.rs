//! Chosen keys of a logger's mapped diagnostic context. `plugin.toml` says how they are read.

use stackglot_sdk::{Config, Plugin};

#[derive(Default)]
struct Mdc;

impl Plugin for Mdc {
    /// The host reads `keys` itself. Asking for it here has any other key rejected.
    fn configure(&mut self, config: &mut Config) -> Result<(), String> {
        config
            .get::<Vec<String>>("keys")
            .map(drop)
            .or_else(|_| config.get::<String>("keys").map(drop))
    }
}

stackglot_sdk::plugin!(Mdc);
