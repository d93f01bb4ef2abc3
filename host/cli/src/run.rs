//! `stackglot run`.

use crate::ready::Question;
use crate::{agent, class_archive};
use anyhow::{Context, Result, ensure};
use stackglot_policy::{Options, PolicyFile};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

const TOOL_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

/// Becomes the command, so that streams, signals and the exit code need no passing on. Returns only
/// if the command was not started.
pub(crate) fn run(
    mut options: Options,
    question: &Question,
    command: &[OsString],
) -> Result<ExitCode> {
    for plugin in &options.plugins {
        let found = plugin
            .metadata()
            .with_context(|| format!("cannot read the plugin {}", plugin.display()))?;
        ensure!(
            found.is_file(),
            "the plugin {} is not a file; name a .wasm file",
            plugin.display()
        );
    }
    if let Some(policy) = &options.policy {
        let rules = PolicyFile::read(policy, &options)?.rules;
        // Only plugins can judge these, and most policies are spared the loading of them.
        if !rules.plugins.is_empty() || rules.policies.iter().any(|policy| policy.decide.is_some())
        {
            let verdict = agent::job(["check-before-run".to_owned(), options.to_string()])?;
            if verdict != ExitCode::SUCCESS {
                return Ok(verdict);
            }
        }
    } else {
        options.policy = Some(question.policy()?);
    }
    let error = with_agent(&options, command)?.exec();
    Err(error).with_context(|| format!("cannot run `{}`", command[0].display()))
}

/// The command, set up so that every JVM that it starts loads the agent.
pub(crate) fn with_agent(options: &Options, command: &[OsString]) -> Result<Command> {
    let (program, arguments) = command.split_first().context("no command was given")?;
    let mut value = b"-agentpath:".to_vec();
    value.extend(quoted(agent::path()?.as_os_str().as_bytes()));
    value.extend(format!("={options}").bytes());
    if let Some(existing) = std::env::var_os(TOOL_OPTIONS).filter(|existing| !existing.is_empty()) {
        value.push(b' ');
        value.extend(existing.as_bytes());
    }
    let mut command = Command::new(program);
    command.args(arguments).env(TOOL_OPTIONS, OsString::from_vec(value));
    class_archive::prevent(&mut command);
    Ok(command)
}

/// The JVM splits the variable at white space, outside quotes of either kind. It has no escapes.
fn quoted(word: &[u8]) -> Vec<u8> {
    let quote = |&byte: &u8| match byte {
        b'"' => vec![b'\'', byte, b'\''],
        b'\'' | b' ' | b'\t'..=b'\r' => vec![b'"', byte, b'"'],
        _ => vec![byte],
    };
    word.iter().flat_map(quote).collect()
}
