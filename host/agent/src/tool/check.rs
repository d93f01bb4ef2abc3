//! Checking a policy file against its plugins. Each job takes one argument: the start-up options.

use crate::bundled::BUNDLED;
use anyhow::{Context, Result};
use stackglot_model::{Escaped, collect_notices, notice};
use stackglot_pipeline::check_deciders;
use stackglot_policy::{Error, Options, Place, PolicyFile, Trace};
use stackglot_sandbox::{Catalog, Loaded};
use std::ffi::OsStr;
use std::io::{self, Write};

/// `stackglot check`: a plugin that cannot run is a failure, even though the agent would go on
/// without it.
pub(super) fn everything(options: &OsStr) -> Result<i32> {
    let (file, options) = read(options)?;
    file.warnings.iter().for_each(notice);
    let mut catalog = Catalog::new(BUNDLED, options.plugins);
    let problems = catalog.check(&file.rules);
    for (table, why) in &problems {
        match table {
            Some(name) => notice(file.error_at(Place::Plugin(name.clone()), why)),
            None => notice(why),
        }
    }
    let (loaded, _) = collect_notices(|| catalog.load(&file.rules));
    let deciders = decider_faults(&file, &loaded);
    deciders.iter().for_each(notice);
    if !problems.is_empty() || !deciders.is_empty() {
        return Ok(1);
    }
    // Each that has been compiled for the check names the grants that it lacks.
    loaded.plugins.iter().filter(|plugin| plugin.has_woken()).for_each(|plugin| plugin.wake());
    describe(&file)?;
    Ok(0)
}

/// `stackglot run`: fails only for what would make the agent refuse the policy. Anything else is
/// the agent's to say, once, when it starts.
pub(super) fn before_run(options: &OsStr) -> Result<i32> {
    let (file, options) = read(options)?;
    let (faults, reasons) = collect_notices(|| {
        let loaded = Catalog::new(BUNDLED, options.plugins).load(&file.rules);
        let rejected = loaded.rejected.iter();
        let rejected = rejected.map(|(name, why)| file.error_at(Place::Plugin(name.clone()), why));
        let faults: Vec<Error> = rejected.chain(decider_faults(&file, &loaded)).collect();
        stackglot_sandbox::settle();
        faults
    });
    if faults.is_empty() {
        return Ok(0);
    }
    reasons.iter().for_each(notice);
    faults.iter().for_each(notice);
    Ok(1)
}

fn read(options: &OsStr) -> Result<(PolicyFile, Options)> {
    let options = Options::parse(&options.to_string_lossy()).map_err(anyhow::Error::msg)?;
    let path = options.policy.as_ref().context("the options name no policy")?;
    Ok((PolicyFile::read(path, &options)?, options))
}

fn decider_faults(file: &PolicyFile, loaded: &Loaded) -> Vec<Error> {
    let faults = check_deciders(&file.rules, &loaded.plugins).into_iter();
    faults.map(|(policy, why)| file.error_at(Place::Decide(policy), &why)).collect()
}

fn describe(file: &PolicyFile) -> io::Result<()> {
    let (rules, mut out) = (&file.rules, io::stdout().lock());
    match rules.policies.len() {
        0 => writeln!(out, "ok, but no policy is enabled, so nothing will be captured")?,
        1 => writeln!(out, "ok: 1 policy")?,
        count => writeln!(out, "ok: {count} policies")?,
    }
    for policy in &rules.policies {
        let trace = policy.trace.filter(|trace| *trace != Trace::Keep || policy.to.is_empty());
        let effects =
            policy.to.iter().map(String::as_str).chain(trace.map(|_| "the exception's own trace"));
        writeln!(
            out,
            "  {} -> {}",
            Escaped(&policy.name),
            Escaped(&effects.collect::<Vec<_>>().join(", "))
        )?;
    }
    Ok(())
}
