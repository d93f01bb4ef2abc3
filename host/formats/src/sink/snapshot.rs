//! An aggregate's file, which is replaced whole, so that a reader never finds half of one.

use super::file::is_standard_output;
use super::folder::Folder;
use crate::aggregate::Aggregate;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// The most paths that are remembered as written. Past that, all are forgotten.
const MAX_REMEMBERED: usize = 1024;
/// How many files are kept of a sink that is opened again and again, the newest included.
const MAX_OPENINGS: u32 = 10;

/// The files that this process has written. They are not overwritten by a later attach.
static WRITTEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub(super) struct Snapshot {
    path: PathBuf,
    output_dir: Option<PathBuf>,
    is_written: bool,
    /// A file that starts with the parts that are full and no longer in memory, and their length.
    /// It is held open, so that it outlasts being deleted.
    sealed: Option<(File, u64)>,
}

impl Snapshot {
    pub(super) fn new(path: PathBuf, output_dir: Option<PathBuf>) -> Self {
        Self { path, output_dir, is_written: false, sealed: None }
    }

    /// Whether `path` can be replaced: a pipe or a device cannot.
    pub(super) fn suits(path: &Path) -> bool {
        !path.metadata().is_ok_and(|found| !found.is_file() || is_standard_output(&found))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn is_written(&self) -> bool {
        self.is_written
    }

    pub(super) fn write(&mut self, aggregate: Option<&Aggregate>) -> io::Result<()> {
        if !Self::suits(&self.path) {
            return Err(io::Error::other("it is no longer a plain file"));
        }
        let (folder, name) = Folder::of(&self.path, self.output_dir.as_deref())?;
        let written = || WRITTEN.lock().unwrap_or_else(PoisonError::into_inner);
        let is_taken = !self.is_written && written().contains(&self.path);
        let file = folder.replace(&name, |mut file| {
            if let Some((sealed, length)) = &mut self.sealed {
                sealed.rewind()?;
                if io::copy(&mut sealed.take(*length), &mut file)? < *length {
                    self.sealed = None;
                    return Err(io::Error::other("its earlier records have been cut from it"));
                }
            }
            let mut out = BufWriter::with_capacity(64 << 10, file);
            aggregate.map_or(Ok(()), |aggregate| aggregate.write("", &mut out))?;
            out.flush()?;
            if is_taken { folder.move_aside(&name, MAX_OPENINGS) } else { Ok(()) }
        })?;
        if aggregate.is_some_and(Aggregate::is_full) {
            let length = file.metadata()?.len();
            self.sealed = Some((file, length));
        } else if let Some((sealed, _)) = &mut self.sealed {
            *sealed = file;
        }
        self.is_written = true;
        let mut written = written();
        if written.len() >= MAX_REMEMBERED {
            written.clear();
        }
        written.insert(self.path.clone());
        Ok(())
    }
}
