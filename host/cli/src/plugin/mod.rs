//! `stackglot plugin`: the plugin author's loop.
//!
//! Whatever reads or runs a `.wasm` file is a job of the agent library, which holds the sandbox.

mod build;
mod new;
mod record;

use anyhow::Result;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Start a plugin project in Rust
    New {
        /// The folder to put it in, which also names the plugin
        dir: PathBuf,
    },
    /// Compile a plugin project, and print the path of its .wasm file
    Build {
        /// The project's folder
        dir: PathBuf,
    },
    /// Run a command with the plugin, and keep its captures as test cases in DIR/captures
    Record {
        #[command(flatten)]
        project: Project,
        /// What to record: exception, error, cpu, wall, alloc, lock, or any other trigger
        #[arg(long, value_name = "TRIGGER", default_value = "exception")]
        on: OsString,
        /// Record only exceptions, allocations or locks of this class; can be repeated
        #[arg(long, value_name = "GLOB")]
        class: Vec<OsString>,
        /// The command, which starts a JVM
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// Replay the recorded captures with no JVM, and show how the frames have changed
    Test {
        #[command(flatten)]
        project: Project,
        /// Expect the new frames from now on
        #[arg(long)]
        accept: bool,
    },
    /// Print a recorded capture's JVM frames, and what the plugin's reads copied
    Show {
        /// The project's folder
        dir: PathBuf,
        /// The number of a file in DIR/captures
        #[arg(default_value = "1")]
        capture: OsString,
    },
    /// Show what a .wasm file declares, without running it
    Inspect {
        /// The plugin's .wasm file
        file: PathBuf,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// List the bundled plugins
    List {
        /// Also list the plugins in this policy file's folders
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
pub(crate) struct Project {
    /// The project's folder
    dir: PathBuf,
    /// Use this .wasm file, and build nothing
    #[arg(long, value_name = "FILE")]
    plugin: Option<PathBuf>,
}

impl Project {
    fn wasm(&self) -> Result<PathBuf> {
        self.plugin.clone().map_or_else(|| build::build(&self.dir), Ok)
    }
}

pub(crate) fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::New { dir } => new::create(&dir).map(|()| ExitCode::SUCCESS),
        Command::Build { dir } => job("built", &[build::build(&dir)?.as_ref()]),
        Command::Record { project, on, class, command } => {
            record::record(&project, &on, &class, &command)
        }
        Command::Test { project, accept } => {
            let name = if accept { "accept" } else { "test" };
            job(name, &[project.wasm()?.as_ref(), project.dir.as_ref()])
        }
        Command::Show { dir, capture } => job("show", &[dir.as_ref(), &capture]),
        Command::Inspect { file, json } => {
            job(if json { "inspect-json" } else { "inspect" }, &[file.as_ref()])
        }
        Command::List { policy } => job("list", policy.as_ref().map(AsRef::as_ref).as_slice()),
    }
}

fn job(name: &str, arguments: &[&OsStr]) -> Result<ExitCode> {
    crate::agent::job([OsStr::new(name)].iter().chain(arguments))
}
