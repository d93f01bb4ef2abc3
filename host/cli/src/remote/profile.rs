//! `stackglot attach --duration` with no policy.

use super::files::by_descriptor;
use super::{Jvm, wait};
use crate::ready::Question;
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::time::Duration;

/// Where its policy writes, beside itself.
const CAPTURES: &str = "captures.jsonl";

impl Jvm {
    /// The captures go to a folder that the JVM is sure to see, and only the report outlives it.
    pub(super) fn profile(&self, question: &Question, duration: Duration) -> Result<()> {
        let folder = self.files.private_folder()?;
        let policy = folder.path.join("profile.toml");
        let prepare = || {
            self.files.create(&policy, question.to_records(CAPTURES).as_bytes())?;
            self.files.create(&folder.path.join(CAPTURES), b"")
        };
        let captures =
            prepare().with_context(|| format!("cannot write in {}", folder.path.display()))?;
        self.stay(&policy, duration)?;
        drop(folder);
        wait::release_interrupts();
        let flame = PathBuf::from(format!("stackglot-{}.html", self.pid()));
        crate::report::summarise(&by_descriptor(&captures), &flame, question.output.as_ref())
    }
}
