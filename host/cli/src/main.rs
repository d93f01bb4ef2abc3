//! The `stackglot` command.

mod agent;
mod cache;
mod class_archive;
mod jvm_flags;
mod plugin;
mod ready;
mod remote;
mod report;
mod run;
mod start_up;

use anyhow::Result;
use cache::Embedded;
use clap::{CommandFactory, Parser, Subcommand};
use ready::Question;
use start_up::StartUp;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

static JAR: Embedded = include!(concat!(env!("OUT_DIR"), "/jar.rs"));

/// Guest-language stacks from a live JVM.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command, with the agent in every JVM that it starts
    Run {
        /// A policy file, reloaded when it changes; or production, exceptions, allocations or fast [default: a profile of CPU time, errors and exceptions]
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
        #[command(flatten)]
        question: Question,
        #[command(flatten)]
        start_up: StartUp,
        /// The command and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Validate a policy file and its plugins, with no JVM
    Check {
        /// The policy file
        file: PathBuf,
        #[command(flatten)]
        start_up: StartUp,
    },
    #[command(flatten)]
    Remote(remote::Command),
    /// Merge capture files into a summary, a flame graph or another format
    Report(report::Arguments),
    /// Write, test and inspect plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Print where a part of Stackglot is
    #[command(subcommand)]
    Path(Part),
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
enum Part {
    /// The agent library, for -agentpath
    Agent,
    /// The Java API, for the class path
    Jar,
}

fn main() -> ExitCode {
    execute(Arguments::parse().command).unwrap_or_else(|error| {
        if let Some(usage) = error.downcast_ref::<clap::Error>() {
            usage.exit();
        }
        if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
            stackglot_model::notice(format_args!("{error:#}"));
        }
        ExitCode::FAILURE
    })
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run { policy, question, start_up, command } => {
            let policy = policy.as_deref().map(ready::find).transpose()?;
            run::run(start_up.options(policy.as_deref())?, &question, &command)
        }
        Command::Check { file, start_up } => {
            agent::job(["check".to_owned(), start_up.options(Some(&file))?.to_string()])
        }
        Command::Remote(command) => remote::run(command),
        Command::Report(arguments) => report::run(arguments),
        Command::Plugin(command) => plugin::run(command),
        Command::Completions { shell } => {
            // Gathered first, since the generator panics at a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "stackglot", &mut script);
            io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Path(part) => {
            let path = match part {
                Part::Agent => agent::path()?,
                Part::Jar => JAR.unpack()?,
            };
            io::stdout().write_all(&[path.as_os_str().as_bytes(), b"\n"].concat())?;
            Ok(ExitCode::SUCCESS)
        }
    }
}
