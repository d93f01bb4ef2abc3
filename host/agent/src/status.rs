//! The agent's counts, as it reports them.

use crate::agent::{Agent, Reloads};
use crate::control::FOLLOWER;
use serde::Serialize;
use serde_json::{Value, json};
use stackglot_jvm::WalkCounts;
use stackglot_model::notice;
use stackglot_pipeline::{PluginStatus, PolicyStatus};
use stackglot_sampler::{SampleCounts, sample_counts};
use stackglot_sinks::write_keeping_earlier;
use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Serialize)]
pub(crate) struct Status {
    attached: bool,
    policy_file: Option<String>,
    policies: BTreeMap<Arc<str>, PolicyStatus>,
    #[serde(flatten)]
    reloads: Reloads,
    walks: Value,
    samples: Value,
    jni_reads: u64,
    plugins: BTreeMap<String, PluginStatus>,
}

impl Status {
    pub(crate) fn new(
        agent: &Agent,
        policies: BTreeMap<Arc<str>, PolicyStatus>,
        (policy_file, attached): (Option<&Path>, bool),
    ) -> Self {
        let walks = agent.jvm.get().and_then(|jvm| jvm.walker()).map(|walker| walker.counts());
        let (WalkCounts { native, fallbacks }, SampleCounts { walked, unknown, lost }) =
            (walks.unwrap_or_default(), sample_counts());
        Self {
            attached,
            policy_file: policy_file.map(|path| path.display().to_string()),
            policies,
            reloads: agent.reloads.lock().clone(),
            walks: json!({"native": native, "fallback": fallbacks.values().sum::<u64>(), "fallback_causes": fallbacks}),
            samples: json!({"walked": walked, "unknown": unknown.values().sum::<u64>(), "unknown_causes": unknown, "lost": lost}),
            jni_reads: agent.jvm.get().map_or(0, |jvm| jvm.heap.jni_reads.load(Relaxed)),
            plugins: agent.pipeline.plugins(),
        }
    }
}

pub(crate) fn report_at_exit(agent: &Agent, policies: BTreeMap<Arc<str>, PolicyStatus>) {
    // Someone who is watching would wonder at the silence. A server's log has no use for it.
    if std::io::stderr().is_terminal() && policies.values().all(|policy| policy.tally.matched == 0)
    {
        let writing = policies.iter().filter(|(_, policy)| policy.writes);
        let names: Vec<_> = writing.map(|(name, _)| format!("`{name}`")).collect();
        if !names.is_empty() {
            notice(format_args!(
                "nothing was captured, since no event matched {}",
                names.join(" or ")
            ));
        }
    }
    if let Some(folder) = &agent.options.record {
        let (file, outcomes) = (
            folder.join(format!("reads-{}.outcomes", std::process::id())),
            json!(stackglot_plan::outcomes()),
        );
        write_keeping_earlier(&file, outcomes.to_string().as_bytes(), 0o600).ok();
    }
    let Some(path) = &agent.options.status_file else { return };
    // The exit does not wait for a command that is under way.
    let policy_file =
        FOLLOWER.try_lock().and_then(|follower| Some(follower.as_ref()?.path.clone()));
    if let Err(error) =
        write(path, &Status::new(agent, policies, (policy_file.as_deref(), policy_file.is_some())))
    {
        notice(format_args!("cannot write the status file {}: {error}", path.display()));
    }
}

fn write(path: &Path, status: &Status) -> std::io::Result<()> {
    let text = serde_json::to_string_pretty(status)? + "\n";
    write_keeping_earlier(path, text.as_bytes(), 0o666).map(drop)
}
