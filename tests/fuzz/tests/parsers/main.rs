//! Properties of the host's parsers. Those of plugins are beside each plugin.

mod class_files;
mod contexts;
mod globs;
mod manifests;
mod options;
mod policies;
mod records;
mod source_maps;
mod spellings;

use stackglot_policy::{Options, PolicyFile, Rules};
use std::path::Path;

const FILE: &str = "/srv/shop/policy.toml";

fn rules(text: &str) -> Result<Rules, String> {
    let file = PolicyFile::parse(Path::new(FILE), text, &Options::default());
    file.map(|file| file.rules).map_err(|error| error.to_string())
}

/// A TOML string that holds any text.
fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}
