//! Compiled code, kept on disk for each user.
//!
//! An entry is machine code that the JVM will run, so it is believed only if nobody else could have
//! written it. Any failure here just means compiling.

use crate::{abi, address_space};
use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};
use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use wasmtime::Engine;

pub(crate) const MAX_BYTES: usize = 64 << 20;
const MAX_ENTRIES: usize = 128;

/// The place of one plugin's code. The file holds the code, then a checksum.
pub(crate) struct Entry {
    folder: PathBuf,
    name: String,
}

impl Entry {
    /// `None` if the user has no cache folder.
    pub(crate) fn new(engine: &Engine, plugin_digest: &[u8; 32]) -> Option<Self> {
        let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|p| p.is_absolute());
        let base = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
        let settings = BuildHasherDefault::<DefaultHasher>::new().hash_one((
            engine.precompile_compatibility_hash(),
            env!("CARGO_PKG_VERSION"),
            abi::WIT,
        ));
        let name = format!("{}-{settings:016x}", hex::encode(plugin_digest));
        Some(Self { folder: base.join("stackglot/code"), name })
    }

    /// Only this user can have written the file, and the checksum shows that this is, whole, what
    /// `store` was given for this name.
    pub(crate) fn load(&self) -> Option<Vec<u8>> {
        let mut bytes = self.read().ok()?;
        let (code, checksum) = bytes.split_last_chunk()?;
        let len = (self.checksum(code) == *checksum).then_some(code.len())?;
        bytes.truncate(len);
        Some(bytes)
    }

    pub(crate) fn store(&self, code: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        require_private(&fs::metadata(&self.folder)?)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(code)?;
        file.write_all(&self.checksum(code))?;
        file.persist(self.folder.join(&self.name))?;
        trim(&self.folder)
    }

    /// Owners are checked on the open handles, so nothing can be swapped in after the check.
    fn read(&self) -> io::Result<Vec<u8>> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let folder = rustix::fs::open(&self.folder, flags | OFlags::DIRECTORY, Mode::empty())?;
        let folder = File::from(folder);
        require_private(&folder.metadata()?)?;
        let file =
            rustix::fs::openat(&folder, &self.name, flags | OFlags::NOFOLLOW, Mode::empty())?;
        let file = File::from(file);
        let metadata = file.metadata()?;
        require_private(&metadata)?;
        let len = metadata.len().min(MAX_BYTES as u64);
        let mut bytes = address_space::buffer(len as usize).map_err(io::Error::other)?;
        file.take(len).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn checksum(&self, code: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(&self.name).chain_update(code).finalize().into()
    }
}

fn require_private(metadata: &Metadata) -> io::Result<()> {
    let ours = metadata.uid() == rustix::process::geteuid().as_raw();
    if ours && metadata.mode() & 0o022 == 0 {
        Ok(())
    } else {
        Err(io::ErrorKind::PermissionDenied.into())
    }
}

/// Removes the oldest files that are past the bounds.
fn trim(folder: &Path) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    files.sort();
    let mut total = 0;
    for (newer, (_, size, path)) in files.iter().rev().enumerate() {
        total += size;
        if newer >= MAX_ENTRIES || total > MAX_BYTES as u64 {
            // Another JVM may have removed it first.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
