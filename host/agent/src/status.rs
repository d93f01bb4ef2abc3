//! The agent's counts, as it reports them.

use crate::agent::Agent;
use serde::Serialize;
use stackglot_formats::notice;
use stackglot_pipeline::{PluginStatus, Tally};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

/// How reading the policy file has gone.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Reloads {
    pub(crate) reloads: u64,
    /// Why the file, as it now stands, is not in force.
    pub(crate) last_error: Option<String>,
}

#[derive(Serialize)]
struct Status {
    policies: BTreeMap<Arc<str>, Tally>,
    #[serde(flatten)]
    reloads: Reloads,
    walks: Walks,
    plugins: BTreeMap<String, PluginStatus>,
}

#[derive(Serialize)]
struct Walks {
    native: u64,
    fallback: u64,
}

pub(crate) fn report_at_exit(agent: &Agent, policies: BTreeMap<Arc<str>, Tally>) {
    if let Some(path) = &agent.options.status_file {
        let walks = agent.jvm.get().and_then(|jvm| jvm.walker()).map(|walker| walker.counts());
        let walks = walks.unwrap_or_default();
        let status = Status {
            policies,
            reloads: agent.reloads.lock().clone(),
            walks: Walks { native: walks.native, fallback: walks.fallback },
            plugins: agent.pipeline.plugins(),
        };
        if let Err(error) = write(path, &status) {
            notice(format_args!("cannot write the status file {}: {error}", path.display()));
        }
    }
}

fn write(path: &Path, status: &Status) -> std::io::Result<()> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    std::fs::write(path, serde_json::to_string_pretty(status)? + "\n")
}
