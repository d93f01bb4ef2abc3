//! The commands that reach into a running JVM.

mod attach;
mod dump;
mod files;
mod flags;
mod hotspot;
mod library;
mod policy;
mod process;
mod profile;
mod request;
mod status;
mod wait;

use anyhow::Result;
use clap::Subcommand;
use files::Files;
use process::Process;
use serde_json::json;
use status::Status;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Start the agent in a running JVM
    Attach {
        #[command(flatten)]
        target: Target,
        /// A policy file, reloaded when it changes; or production, exceptions, allocations or fast
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
        #[command(flatten)]
        question: crate::ready::Question,
        /// Stay for this long, such as 30s; with no policy, take a profile
        #[arg(long, value_name = "TIME", value_parser = duration)]
        duration: Option<Duration>,
    },
    /// Switch the agent off in a running JVM
    Detach(Target),
    /// Print what the agent in a running JVM is doing
    Status {
        #[command(flatten)]
        target: Target,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Print every thread's stack, in each language's terms
    Dump {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        flags: dump::Flags,
    },
}

#[derive(clap::Args)]
pub(crate) struct Target {
    /// The JVM's process id
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(i32::MAX)))]
    pid: u32,
}

fn duration(text: &str) -> Result<Duration, String> {
    let parsed = humantime::parse_duration(text).ok().filter(|time| !time.is_zero());
    parsed.ok_or_else(|| "give a time above zero with its unit, such as 30s or 5m".to_owned())
}

pub(crate) fn run(command: Command) -> Result<ExitCode> {
    wait::catch_interrupts()?;
    match command {
        Command::Attach { target, policy, question, duration } => {
            if question.is_asked() && duration.is_none() {
                let kind = clap::error::ErrorKind::MissingRequiredArgument;
                return Err(clap::Error::raw(kind, "--on and -o need --duration\n").into());
            }
            let policy = policy.as_deref().map(crate::ready::find).transpose()?;
            Jvm::find(&target)?.attach(policy.as_deref(), &question, duration)
        }
        Command::Detach(target) => Jvm::find(&target)?.detach(),
        Command::Status { target, json } => Jvm::find(&target)?.print_status(json),
        Command::Dump { target, flags } => Jvm::find(&target)?.dump(&flags),
    }?;
    Ok(ExitCode::SUCCESS)
}

/// A JVM that is ready to be attached to.
struct Jvm {
    process: Process,
    files: Files,
}

impl Jvm {
    fn find(target: &Target) -> Result<Self> {
        let process = Process::find_jvm(target.pid)?;
        Ok(Self { files: Files::of(&process)?, process })
    }

    fn pid(&self) -> u32 {
        self.process.pid
    }

    /// Leaves a JVM that has no agent untouched.
    fn ask_if_loaded(&self, command: &str) -> Result<Status> {
        if self.loaded_library()?.is_none() {
            return Ok(Status::without_agent());
        }
        Ok(Status::new(self.request(&json!({"command": command}))?.answer()?))
    }

    fn detach(&self) -> Result<()> {
        self.print_headline(&self.ask_if_loaded("detach")?)
    }

    fn print_status(&self, as_json: bool) -> Result<()> {
        let status = self.ask_if_loaded("status")?;
        if as_json {
            return Ok(writeln!(io::stdout(), "{}", status.as_json())?);
        }
        self.print_headline(&status)?;
        Ok(status.write_details(&mut io::stdout().lock())?)
    }

    fn print_headline(&self, status: &Status) -> Result<()> {
        Ok(writeln!(io::stdout(), "JVM {} {}", self.pid(), status.headline())?)
    }
}
