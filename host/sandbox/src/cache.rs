//! Compiled code, kept on disk for each user.
//!
//! An entry is machine code that the JVM will run, so it is believed only if nobody else could have
//! written it. Any failure here just means compiling.
#![allow(unsafe_code, reason = "Wasmtime cannot verify compiled code")]

use crate::abi;
use crate::code::Compiled;
use crate::inspect::hex;
use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};
use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use wasmtime::component::Component;
use wasmtime::{Engine, Module, Precompiled};

const MAX_BYTES: u64 = 64 << 20;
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
        let name = format!("{}-{settings:016x}", hex(plugin_digest));
        Some(Self { folder: base.join("stackglot/code"), name })
    }

    pub(crate) fn load(&self, engine: &Engine) -> Option<Compiled> {
        let bytes = self.read().ok()?;
        let (code, checksum) = bytes.split_last_chunk()?;
        if self.checksum(code) != *checksum {
            return None;
        }
        // SAFETY: only this user can have written the file, and the checksum shows that it is,
        // whole, what `store` got from Wasmtime for this name.
        let compiled = unsafe {
            match Engine::detect_precompiled(code)? {
                Precompiled::Component => {
                    Component::deserialize(engine, code).map(Compiled::Component)
                }
                Precompiled::Module => Module::deserialize(engine, code).map(Compiled::Bare),
            }
        };
        compiled.ok()
    }

    pub(crate) fn store(&self, compiled: &Compiled) -> io::Result<()> {
        let code = match compiled {
            Compiled::Component(component) => component.serialize(),
            Compiled::Bare(module) => module.serialize(),
        };
        let code = code.map_err(io::Error::other)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        require_private(&fs::metadata(&self.folder)?)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&code)?;
        file.write_all(&self.checksum(&code))?;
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
        let mut bytes = Vec::with_capacity(metadata.len().min(MAX_BYTES) as usize);
        file.take(MAX_BYTES).read_to_end(&mut bytes)?;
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
        if newer >= MAX_ENTRIES || total > MAX_BYTES {
            // Another JVM may have removed it first.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
