//! The user's policy file, as the JVM will find it.

use super::Jvm;
use super::files::is_same_file;
use anyhow::{Context, Result, bail};
use stackglot_policy::{MAX_FILE_SIZE, Options, PolicyFile};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

impl Jvm {
    /// The JVM's path for the file. No library can be unloaded, so what can be refused without the
    /// agent is refused here.
    pub(super) fn find_policy(&self, given: &Path) -> Result<PathBuf> {
        let (pid, ours) = (self.pid(), std::path::absolute(given)?);
        let inside = ours.strip_prefix(format!("/proc/{pid}/root"));
        let theirs =
            inside.as_ref().map_or_else(|_| ours.clone(), |path| Path::new("/").join(path));
        let found = self.files.file(&theirs);

        // A path that we lack may still be one of the container's.
        let is_hidden = match &found {
            Ok(file) => {
                inside.is_err() && ours.exists() && !is_same_file(file.metadata(), ours.metadata())
            }
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        if is_hidden && !self.files.are_ours {
            bail!(
                "JVM {pid} has files of its own, and cannot see {}; put the policy below \
                 /proc/{pid}/root, and give that path",
                ours.display()
            );
        }
        let unreadable = || format!("JVM {pid} cannot read the policy {}", given.display());
        found.with_context(unreadable)?;

        let bytes = self.files.read(&theirs, MAX_FILE_SIZE as u64 + 1).with_context(unreadable)?;
        if self.files.are_ours && !depends_on_the_process(&bytes) {
            self.files.as_user(|| Ok(PolicyFile::read(given, &Options::default()).map(drop)))??;
        }
        Ok(theirs)
    }
}

/// Only the agent can judge a policy that takes values from the JVM's environment.
fn depends_on_the_process(policy: &[u8]) -> bool {
    let text = String::from_utf8_lossy(policy).to_ascii_lowercase();
    let is_placeholder =
        |rest: &str| ["env:", "cwd"].iter().any(|it| rest.trim_start().starts_with(it));
    text.split('{').skip(1).any(is_placeholder) || text.contains("otlp")
}
