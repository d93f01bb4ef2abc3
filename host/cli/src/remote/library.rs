//! Which copy of the agent library a JVM is to load.

use super::Jvm;
use super::files::{TMP, is_same_file, unguessable};
use crate::agent::LIBRARY;
use anyhow::{Result, bail, ensure};
use rustix::fs::{OFlags, StatVfsMountFlags};
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Where a copy can go, in the JVM's own view. Hardened systems mount some of them `noexec`.
const PLACES: [&str; 3] = [TMP, "/var/tmp", "/dev/shm"];
/// The start of the name of a thread that a loaded agent may have.
const AGENT_THREAD: &str = "stackglot-work";

impl Jvm {
    /// The copy that it already has. Any other would be a second agent.
    pub(super) fn loaded_library(&self) -> Result<Option<PathBuf>> {
        let mappings = self.process.mappings()?;
        let Some(mapping) = mappings.into_iter().find(|each| each.path.ends_with(LIBRARY.name))
        else {
            ensure!(
                !self.process.thread_names().iter().any(|name| name.starts_with(AGENT_THREAD)),
                "JVM {} has the agent from a file that was renamed; it must be called {}",
                self.pid(),
                LIBRARY.name
            );
            return Ok(None);
        };
        // With its file gone or replaced, the loader knows a library only by the name that it was given.
        let as_given = |flag: &String| {
            let path = Path::new(flag.strip_prefix("-agentpath:")?.split('=').next()?);
            path.ends_with(LIBRARY.name).then(|| path.to_owned())
        };
        let given = mapping.is_deleted.then(|| self.flags().iter().find_map(as_given)).flatten();
        Ok(Some(given.unwrap_or(mapping.path)))
    }

    /// Our own copy if the JVM can read that, or else a new one among its files.
    pub(super) fn offer_library(&self) -> Result<PathBuf> {
        if let Some(ours) = LIBRARY.unpack().ok().and_then(|path| path.canonicalize().ok())
            && let Ok(theirs) = self.files.file(&ours)
            && is_same_file(theirs.metadata(), ours.metadata())
            && ensure_executable(&theirs).is_ok()
        {
            return Ok(ours);
        }
        let mut reasons = String::new();
        for place in PLACES {
            match self.copy_library(Path::new(place)) {
                Ok(path) => return Ok(path),
                Err(error) => reasons += &format!("\n{place}: {error}"),
            }
        }
        bail!(
            "JVM {} cannot read our copy of the agent library, and there is no place for another; \
             give it one of these folders, writable and not `noexec`:{reasons}",
            self.pid()
        )
    }

    fn copy_library(&self, place: &Path) -> io::Result<PathBuf> {
        ensure_executable(&self.files.open(place, OFlags::PATH)?)?;
        let uid = self.process.user.uid.as_raw();
        let folder = place.join(format!("stackglot-{uid}-{:016x}", LIBRARY.digest));
        match self.files.make_folder(&folder) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
        // Anyone can make a folder of this name, and code is loaded from it.
        let found = self.files.open(&folder, OFlags::PATH | OFlags::NOFOLLOW)?.metadata()?;
        if !found.is_dir() || found.uid() != uid || found.mode() & 0o022 != 0 {
            return Err(io::Error::other(format!("another user can write {}", folder.display())));
        }

        let path = folder.join(LIBRARY.name);
        let size = self.files.file(&path).and_then(|file| file.metadata()).map(|file| file.len());
        if size.ok() != Some(LIBRARY.bytes.len() as u64) {
            let scratch = folder.join(format!(".{:016x}", unguessable()));
            let written = self.files.create(&scratch, LIBRARY.bytes).and_then(|file| {
                file.set_permissions(Permissions::from_mode(0o400))?;
                file.sync_data()?;
                self.files.rename(&scratch, LIBRARY.name.as_ref())
            });
            written.inspect_err(|_| drop(self.files.remove(&scratch)))?;
        }
        Ok(path)
    }
}

fn ensure_executable(file: &File) -> io::Result<()> {
    match rustix::fs::fstatvfs(file)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        true => Err(io::Error::other("it is mounted noexec")),
        false => Ok(()),
    }
}
