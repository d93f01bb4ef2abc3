//! Runs one plugin, with all that it declares granted, on recorded captures.

use super::{granting_table, open};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;
use stackglot_model::{Escaped, Exception, Frame};
use stackglot_policy::{Options, PolicyFile};
use stackglot_resolve::Recording;
use stackglot_resolve::{Manifest, Plugin};
use stackglot_sandbox::Catalog;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

/// All but what the JDK throws and catches as it links code, which would crowd out the guest's own.
const DEFAULT_CLASSES: [&str; 2] = ["!java.lang.LinkageError", "!java.lang.ClassNotFoundException"];

fn language_manifest(wasm: &Path) -> Result<Manifest> {
    let manifest = open(wasm)?.manifest;
    ensure!(
        !manifest.owns.is_empty(),
        "plugin `{}` owns no frames, so it has nothing to record or replay; \
         test a decider with `cargo test` and `stackglot_sdk::testing`",
        manifest.name
    );
    Ok(manifest)
}

/// Writes the policy under which `plugin record` runs its command.
pub(crate) fn write_policy(wasm: &Path, file: &Path, classes: &[OsString]) -> Result<()> {
    let mut policy = granting_table(&language_manifest(wasm)?);
    policy += r#"
[sink.nowhere]
format = "jsonl"
path = "/dev/null"

[[policy]]
name = "record"
on = "exception"
message = true
rate = "1000/s"
to = ["nowhere"]
"#;
    let given: Vec<_> = classes.iter().map(|class| class.to_string_lossy()).collect();
    // A JSON array of strings is a TOML one too.
    let classes = if given.is_empty() { json!(DEFAULT_CLASSES) } else { json!(given) };
    policy += &format!("class = {classes}\n");
    std::fs::write(file, policy).with_context(|| format!("cannot write {}", file.display()))
}

pub(super) struct Replayer {
    plugin: Arc<dyn Plugin>,
}

/// What the plugin made of a capture.
pub(super) struct Shown {
    /// Projects keep this in files, so its layout must not change.
    pub text: String,
    /// A call failed, and the sandbox has said why.
    pub failed: bool,
}

impl Replayer {
    pub(super) fn start(wasm: &Path) -> Result<Self> {
        let policy = granting_table(&language_manifest(wasm)?);
        let policy = PolicyFile::parse(Path::new("replay.toml"), &policy, &Options::default());
        let rules = policy.map_err(|why| anyhow!("{why}"))?.rules;
        let mut catalog = Catalog::new(&[], vec![wasm.to_owned()]);
        if let Some((_, problem)) = catalog.check(&rules).first() {
            bail!("{}", Escaped(problem));
        }
        let plugin = catalog.load(&rules).plugins.pop().context("the plugin did not load")?;
        plugin.wake();
        Ok(Self { plugin })
    }

    pub(super) fn manifest(&self) -> &Manifest {
        self.plugin.manifest()
    }

    pub(super) fn show(&self, recording: &Recording) -> Shown {
        let (exception, replayed) = recording.replay(std::slice::from_ref(&self.plugin));
        let chain = std::iter::successors(Some(&exception), |e| e.cause.as_deref());
        let mut lines: Vec<_> = chain.enumerate().map(exception_line).collect();
        lines.extend(replayed.frames.iter().map(frame_line));
        lines.extend(replayed.truncated.then(|| "  ...".to_owned()));
        let text = lines.iter().map(|line| format!("{}\n", Escaped(line))).collect();
        Shown { text, failed: replayed.failed }
    }
}

fn exception_line((place, exception): (usize, &Exception)) -> String {
    let lead = if place == 0 { "" } else { "caused by " };
    let message = exception.message.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
    format!("{lead}{}{message}", exception.class)
}

fn frame_line(frame: &Frame) -> String {
    let function = &frame.function;
    let owner = function.owner.as_ref().map(|owner| format!(" [in {owner}]")).unwrap_or_default();
    format!("  {:<7} {}{}{owner}{}", function.lang, function.name, frame.place(), frame.marks())
}
