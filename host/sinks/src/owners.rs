//! Which files a path with `{pid}`, `{host}` or `{start}` has stood for, and who still writes them.
//!
//! A name is no proof that a sink made a file: `{host}.jsonl` fits any `jsonl` file. So each JVM
//! leaves a small hidden file that holds its path, and locks it for as long as its sink is open.

use crate::file_id::{identity, is_at};
use crate::folder::Folder;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stackglot_policy::PathPattern;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

/// How long to wait for another JVM that is deleting the files of an earlier one with our path.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);
/// More than any owner file.
const MAX_SIZE: u64 = 64 << 10;

/// What an owner file holds.
#[derive(Serialize, Deserialize)]
pub(crate) struct Owner {
    /// The sink's path, from the pattern's folder.
    pub(crate) path: PathBuf,
    host: String,
    /// Containers on one machine have the same.
    boot_id: String,
}

/// This JVM's owner file, with a shared lock on it.
pub(crate) struct Registration {
    path: PathBuf,
    file: File,
}

/// The owner files of one pattern.
pub(crate) struct Owners {
    pub(crate) folder: Folder,
    pub(crate) own: Owner,
    prefix: String,
    own_path: PathBuf,
}

impl Owner {
    pub(crate) fn is_on_the_machine_of(&self, other: &Self) -> bool {
        self.host == other.host || !self.boot_id.is_empty() && self.boot_id == other.boot_id
    }
}

impl Registration {
    /// Its folder may have been deleted.
    pub(crate) fn is_in_place(&self) -> bool {
        self.file.metadata().is_ok_and(|file| is_at(&self.path, identity(&file)))
    }
}

impl Owners {
    /// `path` is what the pattern stands for in this JVM.
    pub(crate) fn open(
        pattern: &PathPattern,
        path: &Path,
        output_dir: Option<&Path>,
    ) -> io::Result<Self> {
        let path = path.strip_prefix(&pattern.folder).map_err(io::Error::other)?.to_owned();
        let prefix = format!(".stackglot-{}-", digest(&pattern.rest));
        let own_path = pattern.folder.join(format!("{prefix}{}.owner", digest(&path)));
        if own_path.is_symlink() {
            return Err(io::Error::other("its owner file is a link"));
        }
        let (folder, _) = Folder::of(&own_path, output_dir)?;
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let own = Owner { path, host, boot_id: boot_id.trim().to_owned() };
        Ok(Self { folder, own, prefix, own_path })
    }

    pub(crate) fn register(&self) -> io::Result<Registration> {
        let (start, content) = (Instant::now(), serde_json::to_vec(&self.own)?);
        while start.elapsed() < LOCK_TIMEOUT {
            let file = self.folder.open_or_create(self.own_name())?;
            match file.try_lock_shared() {
                Ok(()) if self.folder.holds(self.own_name(), &file) => {
                    file.write_all_at(&content, 0)?;
                    file.set_len(content.len() as u64)?;
                    return Ok(Registration { path: self.own_path.clone(), file });
                }
                // Without locks, nobody could tell when we have ended.
                Err(TryLockError::Error(error)) => {
                    return self.folder.remove(self.own_name()).and(Err(error));
                }
                _ => std::thread::sleep(Duration::from_millis(1)),
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    /// The names of the other JVMs' owner files.
    pub(crate) fn others(&self) -> io::Result<Vec<OsString>> {
        let is_other = |name: &Vec<u8>| {
            name.starts_with(self.prefix.as_bytes()) && name != self.own_name().as_bytes()
        };
        Ok(self.folder.names()?.into_iter().filter(is_other).map(OsString::from_vec).collect())
    }

    /// If no running JVM holds this owner file: what it says, and a lock that keeps a new JVM from
    /// taking its path meanwhile. Another user's is not believed.
    pub(crate) fn lock_if_ended(&self, name: &OsStr) -> Option<(Owner, File)> {
        let file = self.folder.lock_if_unused(name).ok()??;
        let mut content = Vec::new();
        (&file).take(MAX_SIZE).read_to_end(&mut content).ok()?;
        let owner: Owner = serde_json::from_slice(&content).ok()?;
        let is_below = owner.path.components().all(|part| matches!(part, Component::Normal(_)));
        let is_ours = file.metadata().ok()?.uid() == rustix::process::geteuid().as_raw();
        (is_below && is_ours).then_some((owner, file))
    }

    fn own_name(&self) -> &OsStr {
        self.own_path.file_name().unwrap_or_default()
    }
}

/// The same in every release, as they share folders.
fn digest(path: &Path) -> String {
    hex::encode(&Sha256::digest(path.as_os_str().as_bytes())[..8])
}
