//! Where a report goes. A file is replaced only by a whole report.

use super::input::Inputs;
use anyhow::{Context, Result, ensure};
use stackglot_policy::Format;
use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use tempfile::TempPath;

pub(super) struct Output {
    pub(super) file: BufWriter<File>,
    /// For messages.
    pub(super) name: String,
    /// The file that is being written, and the one that it will become.
    replacement: Option<(TempPath, PathBuf)>,
}

impl Output {
    /// Without a path, it is standard output.
    pub(super) fn open(path: Option<&Path>, format: Format, inputs: &[Inputs<'_>]) -> Result<Self> {
        let name = path.map_or("standard output".into(), |path| path.display().to_string());
        let (file, replacement) = create(path).with_context(|| format!("cannot write {name}"))?;
        let target = path.map_or_else(|| file.metadata(), Path::metadata);
        ensure!(
            !target.is_ok_and(|target| inputs.iter().any(|it| it.include(&target))),
            "{name} is one of the files to read; write the report somewhere else"
        );
        ensure!(
            !(matches!(format, Format::Flame | Format::Pprof | Format::Jfr) && file.is_terminal()),
            "this format is not for a terminal; add `-o FILE`"
        );
        Ok(Self { file: BufWriter::with_capacity(64 << 10, file), name, replacement })
    }

    /// Puts the file in place.
    pub(super) fn keep(mut self) -> io::Result<()> {
        self.file.flush()?;
        self.replacement.map_or(Ok(()), |(scratch, path)| Ok(scratch.persist(path)?))
    }
}

fn create(path: Option<&Path>) -> io::Result<(File, Option<(TempPath, PathBuf)>)> {
    let Some(path) = path else {
        return Ok((io::stdout().as_fd().try_clone_to_owned()?.into(), None));
    };
    // A pipe or a device is written to as it is, and so is a file that the shell has opened.
    if path.metadata().is_ok_and(|found| !found.is_file()) || path == Path::new("/dev/stdout") {
        return Ok((File::options().append(true).open(path)?, None));
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    let (file, scratch) =
        tempfile::Builder::new().prefix(".stackglot-").tempfile_in(folder)?.into_parts();
    Ok((file, Some((scratch, path))))
}
