//! An aggregate's file, which is replaced whole, so that a reader never finds half of one.

use crate::claim::{claim, promote};
use crate::file_id::{identity, is_at, is_same_as};
use crate::folder::{Folder, OWNER_ONLY};
use crate::names;
use stackglot_formats::Aggregate;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

pub(crate) struct Snapshot {
    path: PathBuf,
    output_dir: Option<PathBuf>,
    written: Option<Written>,
}

/// The last file. It is held open for its lock, and so that it outlasts being deleted.
struct Written {
    file: File,
    /// Not 0 while another writer has the path.
    number: u32,
    /// The length of the parts at its start that are full, and no longer in memory.
    sealed: u64,
}

impl Snapshot {
    pub(crate) fn new(path: PathBuf, output_dir: Option<PathBuf>) -> Self {
        Self { path, output_dir, written: None }
    }

    /// Whether `path` can be replaced: a pipe, a device or the application's own output cannot.
    pub(crate) fn suits(path: &Path) -> bool {
        !path.metadata().is_ok_and(|found| {
            !found.is_file() || is_same_as(io::stdout(), &found) || is_same_as(io::stderr(), &found)
        })
    }

    /// Where it is, or is to be.
    pub(crate) fn path(&self) -> PathBuf {
        names::numbered_path(&self.path, self.written.as_ref().map_or(0, |last| last.number))
    }

    /// One for the same path, with nothing in it.
    pub(crate) fn successor(&self) -> Self {
        Self::new(self.path.clone(), self.output_dir.clone())
    }

    /// The length of its parts that are full.
    pub(crate) fn sealed(&self) -> u64 {
        self.written.as_ref().map_or(0, |last| last.sealed)
    }

    pub(crate) fn is_written(&self) -> bool {
        self.written.is_some()
    }

    /// Whether the file at the sink's own path is this one.
    pub(crate) fn is_in_place(&self) -> bool {
        let last = self.written.as_ref().and_then(|last| last.file.metadata().ok());
        last.is_some_and(|last| is_at(&self.path, identity(&last)))
    }

    /// Returns the file's name in its folder.
    pub(crate) fn write(&mut self, aggregate: Option<&Aggregate>) -> io::Result<OsString> {
        if !Self::suits(&self.path) {
            return Err(io::Error::other("it is no longer a plain file"));
        }
        let (folder, name) = Folder::of(&self.path, self.output_dir.as_deref())?;
        let (file, (mut number, sealed)) = folder.with_scratch(OWNER_ONLY, |file, scratch| {
            let sealed = self.fill(file, aggregate)?;
            let own = self.written.as_ref().map(|last| (last, names::numbered(&name, last.number)));
            let number = match own.filter(|(last, own)| folder.holds(own, &last.file)) {
                Some((last, own)) => folder.rename(scratch, &own).map(|()| last.number)?,
                None => claim(&folder, scratch, &name)?,
            };
            Ok((number, sealed))
        })?;
        if number > 0 && promote(&folder, &name, number) {
            number = 0;
        }
        self.written = Some(Written { file, number, sealed });
        Ok(names::numbered(&name, number))
    }

    /// Returns the length of the sealed parts.
    fn fill(&mut self, mut file: &File, aggregate: Option<&Aggregate>) -> io::Result<u64> {
        let mut sealed = 0;
        if let Some(last) = self.written.as_mut().filter(|last| last.sealed > 0) {
            last.file.rewind()?;
            sealed = io::copy(&mut (&last.file).take(last.sealed), &mut file)?;
            if sealed < last.sealed {
                last.sealed = 0;
                return Err(io::Error::other("its earlier records have been cut from it"));
            }
        }
        let mut out = BufWriter::with_capacity(64 << 10, file);
        aggregate.map_or(Ok(()), |aggregate| aggregate.write("", &mut out))?;
        out.flush()?;
        Ok(if aggregate.is_some_and(Aggregate::is_full) { file.metadata()?.len() } else { sealed })
    }
}
