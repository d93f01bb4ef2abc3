//! A record for every thread, with the owners of locks and the deadlocks.

use super::connection::Connection;
use crate::agent::Agent;
use crate::tool::load_plugin;
use anyhow::{Context, Result, ensure};
use stackglot_jvm::Jvm;
use stackglot_model::Patterns;
use stackglot_pipeline::StackRequest;
use stackglot_policy::MAX_DEPTH;
use stackglot_threads::{ReadOptions, ThreadDumper};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

pub(super) fn write(
    agent: &Agent,
    jvm: &'static Jvm,
    thread: Option<String>,
    with_locals: bool,
    plugins: &[(String, PathBuf)],
    connection: &mut Connection,
) -> Result<()> {
    ensure!(
        !(with_locals && agent.options.forbids_locals),
        "this JVM was started with `locals=off`"
    );
    let patterns =
        thread.map(|glob| Patterns::new(vec![glob])).transpose().map_err(anyhow::Error::msg)?;
    let rules = agent.pipeline.current().as_ref().context("the JVM is exiting")?.rules.clone();
    let plugins: Vec<_> =
        plugins.iter().map(|(name, file)| load_plugin(file, name)).collect::<Result<_>>()?;
    let rules = if plugins.is_empty() { rules } else { Arc::new(rules.with_plugins(plugins)) };
    rules.resolver.wake();
    jvm.attached(|env| {
        let dumper =
            ThreadDumper::new(jvm, env).context("the agent cannot read this JVM's threads")?;
        let request =
            StackRequest::new(&rules, dumper.methods(), MAX_DEPTH, with_locals).with_labels();
        let is_secret = |name: &str| rules.is_secret(name);
        let options = ReadOptions { plans: &request, is_secret: with_locals.then_some(&is_secret) };
        let is_wanted = |name: &str| patterns.as_ref().is_none_or(|globs| globs.accepts([name]));
        let _ = dumper.dump(&is_wanted, &options, &mut |capture, cpu_time| {
            let is_sent = connection.record(&request.record(capture, cpu_time));
            if is_sent { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        dumper.shortfalls().for_each(|text| connection.notice(&text));
        Ok(())
    })?
}
