//! Files that the command carries, and unpacks for a JVM to read.

use anyhow::{Context, Result, ensure};
use std::env;
use std::fs::{self, DirBuilder, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// A file inside the command.
pub(crate) struct Embedded<'a> {
    pub(crate) name: &'a str,
    /// A hash of `bytes`, which names the folder, so that versions never replace each other.
    pub(crate) digest: u64,
    pub(crate) bytes: &'a [u8],
}

impl Embedded<'_> {
    /// The file's path in the user's cache, or in the temporary folder if they have no usable cache.
    pub(crate) fn unpack(&self) -> Result<PathBuf> {
        let absolute =
            |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        if let Some(Ok(path)) = cache.map(|cache| self.unpack_in(&cache.join("stackglot"))) {
            return Ok(path);
        }
        let spare =
            env::temp_dir().join(format!("stackglot-{}", rustix::process::geteuid().as_raw()));
        let spare = std::path::absolute(spare)?;
        let fix = "set XDG_CACHE_HOME to a folder that you can write";
        let unpacked = claim(&spare).and_then(|()| self.unpack_in(&spare));
        unpacked
            .with_context(|| format!("cannot unpack {} in {} ({fix})", self.name, spare.display()))
    }

    fn unpack_in(&self, cache: &Path) -> Result<PathBuf> {
        let folder = cache.join(format!("{}-{:016x}", env!("CARGO_PKG_VERSION"), self.digest));
        let path = folder.join(self.name);
        ensure!(
            !path.as_os_str().as_bytes().contains(&b'='),
            "-agentpath cannot take a path with `=`"
        );
        if !path.metadata().is_ok_and(|file| file.len() == self.bytes.len() as u64) {
            DirBuilder::new().recursive(true).mode(0o755).create(&folder)?;
            // By rename, since JVMs start together, and synced, since only the size is ever checked.
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(self.bytes)?;
            file.as_file().set_permissions(Permissions::from_mode(0o444))?;
            file.as_file().sync_data()?;
            file.persist(&path)?;
        }
        let mount = rustix::fs::statvfs(&path)?.f_flag;
        ensure!(!mount.contains(rustix::fs::StatVfsMountFlags::NOEXEC), "it is mounted noexec");
        Ok(path)
    }
}

/// Anyone can make a folder of this name, and code is loaded from it.
fn claim(folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    let found = fs::symlink_metadata(folder)?;
    let is_ours = found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
    ensure!(is_ours && found.mode() & 0o022 == 0, "another user can write there");
    Ok(())
}
