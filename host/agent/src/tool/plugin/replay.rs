//! Runs one plugin, with all that it declares granted, on recorded captures.

use super::{granting_table, load_plugin, open};
use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;
use stackglot_model::{Escaped, Exception, Frame, notice};
use stackglot_policy::{Options, PolicyFile};
use stackglot_resolve::Recording;
use stackglot_resolve::{Manifest, Plugin};
use std::ffi::{OsStr, OsString};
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
pub(crate) fn write_policy(
    wasm: &Path,
    file: &Path,
    trigger: &OsStr,
    classes: &[OsString],
) -> Result<()> {
    let (manifest, trigger) = (language_manifest(wasm)?, trigger.to_string_lossy());
    manifest.mistakes().into_iter().for_each(notice);
    let mut policy = granting_table(&manifest);
    policy += "[sink.nowhere]\nformat = \"jsonl\"\npath = \"/dev/null\"\n";
    // A JSON string, or an array of them, is a TOML one too.
    policy +=
        &format!("[[policy]]\nname = \"record\"\non = {}\nto = [\"nowhere\"]\n", json!(trigger));
    let is_thrown = matches!(&*trigger, "exception" | "error");
    if is_thrown {
        policy += &format!(
            "message = true\nrate = \"1000/s\"\nlocals = {}\n",
            !manifest.variables.is_empty()
        );
    }
    let given: Vec<_> = classes.iter().map(|class| class.to_string_lossy()).collect();
    if is_thrown || !given.is_empty() {
        policy += &format!(
            "class = {}\n",
            if given.is_empty() { json!(DEFAULT_CLASSES) } else { json!(given) }
        );
    }
    PolicyFile::parse(Path::new("the policy for `record`"), &policy, &Options::default())
        .map_err(|why| anyhow!("{why}"))?;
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
    pub has_unresolved: bool,
    pub has_guest: bool,
}

impl Shown {
    /// It has unresolved frames, and none of the guest's.
    pub(super) fn is_unresolved(&self) -> bool {
        self.has_unresolved && !self.has_guest
    }
}

impl Replayer {
    pub(super) fn start(wasm: &Path) -> Result<Self> {
        language_manifest(wasm)?;
        let plugin = load_plugin(wasm, &wasm.display().to_string())?;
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
        let is_named = |frame: &Frame| {
            !frame.unresolved && !frame.function.builtin && &*frame.function.lang != "java"
        };
        let has_unresolved = replayed.frames.iter().any(|it| it.unresolved);
        let has_guest = replayed.frames.iter().any(is_named);
        Shown { text, failed: replayed.failed, has_unresolved, has_guest }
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
