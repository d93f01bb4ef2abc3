//! `stackglot dump`.

use super::{Jvm, wait};
use anyhow::{Context, Result};
use serde_json::json;
use stackglot_formats::{Decoder, write_dump};
use stackglot_model::{Patterns, notice};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::{env, fs};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// Print one capture record for each thread
    #[arg(long)]
    json: bool,
    /// Only threads whose names match; with a leading `!`, only those that do not
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    thread: Option<String>,
    /// Show each frame's variables
    #[arg(long)]
    locals: bool,
    /// Use this plugin too, for this dump alone, with all that it declares; can be repeated
    #[arg(long, value_name = "FILE")]
    plugin: Vec<PathBuf>,
}

fn glob(text: &str) -> Result<String, String> {
    Patterns::new(vec![text.to_owned()]).map(|_| text.to_owned())
}

impl Jvm {
    pub(super) fn dump(&self, flags: &Flags) -> Result<()> {
        // The JVM may have another user, or files of its own.
        let folder = (!flags.plugin.is_empty()).then(|| self.files.private_folder()).transpose()?;
        let mut plugins = Vec::new();
        for (given, folder) in flags.plugin.iter().zip(folder.iter().cycle()) {
            let copy = folder.path.join(format!("{}.wasm", plugins.len()));
            let bytes =
                fs::read(given).with_context(|| format!("cannot read {}", given.display()))?;
            self.files
                .create(&copy, &bytes)
                .with_context(|| format!("cannot give {} to the JVM", given.display()))?;
            plugins.push((given.display().to_string(), copy));
        }
        let request = json!({"command": "dump", "thread": flags.thread, "locals": flags.locals, "plugins": plugins});
        // All is read before any is printed, so that a pager cannot hold the agent up.
        let (mut lines, mut records, mut decoder) = (Vec::new(), Vec::new(), Decoder::default());
        self.request(&request)?.answer_after(|line| {
            match flags.json {
                true => lines.extend_from_slice(line),
                false => {
                    records.push(decoder.decode(line.trim_ascii_end()).with_context(|| {
                        format!("cannot read what the agent in JVM {} sent", self.pid())
                    })?)
                }
            }
            Ok(())
        })?;
        wait::release_interrupts();
        if let (Some(glob), true) = (&flags.thread, lines.is_empty() && records.is_empty()) {
            notice(format_args!("no thread matches `{glob}`"));
            return Ok(());
        }

        let mut out = BufWriter::new(io::stdout().lock());
        if flags.json {
            out.write_all(&lines)?;
        } else {
            let (pid, count) = (self.pid(), records.len());
            write!(out, "JVM {pid}: {count} {}", if count == 1 { "thread" } else { "threads" })?;
            match records.iter().filter(|record| record.thread.is_virtual).count() {
                0 => writeln!(out)?,
                light => writeln!(out, ", {light} virtual")?,
            }
            write_dump(&records, wants_colour(), &mut out)?;
        }
        Ok(out.flush()?)
    }
}

fn wants_colour() -> bool {
    io::stdout().is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
}
