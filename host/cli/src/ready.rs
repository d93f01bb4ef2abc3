//! Policies that need no file of the user's.

use crate::cache::Embedded;
use crate::report::format_of;
use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::json;
use stackglot_policy::Format;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

const DEFAULT: &str = include_str!("../../../config/default.toml");
const READY: [(&str, &str); 6] = [
    ("allocations", include_str!("../../../config/allocations.toml")),
    ("default", DEFAULT),
    ("exceptions", include_str!("../../../config/exceptions.toml")),
    ("fast", include_str!("../../../config/fast.toml")),
    ("fleet", include_str!("../../../config/fleet.toml")),
    ("production", include_str!("../../../config/production.toml")),
];
/// Where each of the default policy's tables sends its records.
const DESTINATIONS: &str = "to = [\"flame\", \"summary\"]";
/// Its first sink.
const FILE_SINK: &str = "[sink.flame]\nformat = \"flame\"\npath = \"{cwd}/stackglot-{pid}.html\"\n";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Profile {
    Cpu,
    Wall,
    Alloc,
    Live,
    Lock,
}

/// What to profile, and where to.
#[derive(clap::Args)]
pub(crate) struct Question {
    /// Profile these, in place of CPU time, errors and exceptions
    #[arg(long, value_name = "TRIGGER", value_delimiter = ',', conflicts_with = "policy")]
    on: Vec<Profile>,
    /// Write the profile here: .html, .folded, .pb.gz, .jfr or .jsonl [default: stackglot-PID.html]
    #[arg(long, short, value_name = "OUT", conflicts_with = "policy", value_parser = output)]
    pub(crate) output: Option<(PathBuf, Format)>,
}

fn output(path: &str) -> Result<(PathBuf, Format), &'static str> {
    let format =
        format_of(Path::new(path)).ok_or("end it in .html, .folded, .pb.gz, .jfr or .jsonl")?;
    Ok((path.into(), format))
}

impl Question {
    pub(crate) fn is_asked(&self) -> bool {
        !self.on.is_empty() || self.output.is_some()
    }

    /// The default file's policies, or those for `--on`; and its sinks.
    fn tables(&self) -> (String, &'static str) {
        let (policies, sinks) = DEFAULT.split_at(DEFAULT.find("[sink.").unwrap_or_default());
        let wanted = Profile::value_variants().iter().filter(|it| self.on.contains(it));
        let policy = |on| format!("[[policy]]\nname = \"{on}\"\non = \"{on}\"\n{DESTINATIONS}\n\n");
        (if self.on.is_empty() { policies.to_owned() } else { wanted.map(policy).collect() }, sinks)
    }

    /// The text of a policy file that writes every record to one `jsonl` file.
    pub(crate) fn to_records(&self, path: &str) -> String {
        let policies = self.tables().0.replace(DESTINATIONS, "to = [\"captures\"]");
        format!("{policies}[sink.captures]\nformat = \"jsonl\"\npath = {}\n", json!(path))
    }

    /// What `run` follows without `--policy`.
    pub(crate) fn policy(&self) -> Result<PathBuf> {
        let (policies, sinks) = self.tables();
        let mut text = policies + sinks;
        if let Some((path, format)) = &self.output {
            let path = std::path::absolute(path)?;
            let path = path.to_str().context("the current folder's path is not UTF-8")?;
            let sink = format!(
                "[sink.flame]\nformat = \"{}\"\npath = {}\n",
                <&str>::from(format),
                json!(path)
            );
            text = text.replace(FILE_SINK, &sink);
            if !format.aggregates() {
                text = text.replace("flush = \"1m\"\n", "");
            }
        }
        unpack("default.toml", &text)
    }
}

/// The file that `--policy` means. One of the user's comes before a ready policy of its name.
pub(crate) fn find(given: &Path) -> Result<PathBuf> {
    match READY
        .iter()
        .find(|(name, _)| given.as_os_str().eq_ignore_ascii_case(name) && !given.is_file())
    {
        // A relative path would start in the cache.
        Some((name, text)) => unpack(
            &format!("{name}.toml"),
            &text.replace("path = \"stackglot/", "path = \"{cwd}/stackglot/"),
        ),
        None => Ok(given.to_owned()),
    }
}

fn unpack(name: &str, text: &str) -> Result<PathBuf> {
    let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
    Embedded { name, digest, bytes: text.as_bytes() }.unpack()
}
