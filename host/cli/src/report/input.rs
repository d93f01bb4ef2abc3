//! The files that a report reads.

use super::filter::Sieve;
use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use stackglot_formats::{BadLine, Input, Jvm, LastSnapshots, Loaded, Reader};
use stackglot_model::{Record, notice};
use stackglot_policy::Format;
use std::fs::{File, Metadata};
use std::io::{self, BufRead};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const STANDARD_INPUT: &str = "-";
const READABLE: &str = "`report` reads the files of `jsonl`, `flame` and `pprof` sinks";

/// What a file holds.
pub(super) enum Item<'a> {
    /// With its line, if it has one of its own.
    Record(&'a Record, Option<&'a [u8]>),
    /// One that the records may not name.
    Jvm(&'a Jvm),
}

pub(super) struct Inputs<'a> {
    files: Vec<(&'a Path, Metadata)>,
    shows_progress: bool,
}

impl<'a> Inputs<'a> {
    /// Looks at them all, so that a wrong name is not found only after a long read.
    pub(super) fn new(paths: &'a [PathBuf]) -> Result<Self> {
        let look = |path: &'a PathBuf| {
            let is_stdin = path == Path::new(STANDARD_INPUT);
            let found =
                if is_stdin { open(path).and_then(|f| f.metadata()) } else { path.metadata() };
            let metadata = found.with_context(|| cannot_read(path))?;
            ensure!(!metadata.is_dir(), "{} is a folder; name the files in it", name(path));
            Ok((&**path, metadata))
        };
        Ok(Self { files: paths.iter().map(look).collect::<Result<_>>()?, shows_progress: false })
    }

    /// Whether this is one of them, under any name.
    pub(super) fn include(&self, other: &Metadata) -> bool {
        let is_same = |file: &Metadata| (file.dev(), file.ino()) == (other.dev(), other.ino());
        other.is_file() && self.files.iter().any(|(_, file)| is_same(file))
    }

    /// It is drawn only on a terminal.
    pub(super) fn show_progress(&mut self) {
        self.shows_progress = true;
    }

    /// Gives what passes the sieve. Where the records are to be added up, it leaves out those that would count
    /// something twice.
    pub(super) fn read(
        &self,
        sieve: &mut Sieve<'_>,
        are_added: bool,
        mut take: impl FnMut(Item<'_>) -> Result<()>,
    ) -> Result<()> {
        let (progress, mut snapshots) = (self.progress()?, LastSnapshots::default());
        let flag_of_events = sieve.flag_of_events();
        let mut offer =
            |record: Record, line: Option<&[u8]>, take: &mut dyn FnMut(Item<'_>) -> Result<()>| {
                let record = match sieve.passes(&record) {
                    true if !are_added => Some(record),
                    true if !sieve.has_counted(&record) => snapshots.hold(record)?,
                    _ => None,
                };
                record.map_or(Ok(()), |record| take(Item::Record(&record, line)))
            };
        for &(path, _) in &self.files {
            let file = progress.wrap_read(open(path).with_context(|| cannot_read(path))?);
            let Input { content, other_format } =
                Input::new(file).with_context(|| cannot_read(path))?;
            let load = match other_format {
                Some(Format::Flame) => Loaded::flame,
                Some(Format::Pprof) => Loaded::pprof,
                Some(Format::Jfr) => bail!(
                    "{} is a JFR recording, which `jfr print` and JDK Mission Control open\n{READABLE}",
                    name(path)
                ),
                Some(_) => bail!(
                    "{} is a file of folded stacks, which flame graph tools open\n{READABLE}",
                    name(path)
                ),
                None => {
                    read_lines(path, content, &progress, |record, line| {
                        offer(record, Some(line), &mut take)
                    })?;
                    continue;
                }
            };
            if let Some(flag) = flag_of_events {
                bail!(
                    "{flag} needs `jsonl` files, and {} has only totals\nprofile with `-o FILE.jsonl` to keep every record",
                    name(path)
                );
            }
            let loaded = load(content).with_context(|| cannot_read(path))?;
            loaded.jvms().iter().try_for_each(|jvm| take(Item::Jvm(jvm)))?;
            for record in loaded.records() {
                offer(record.with_context(|| cannot_read(path))?, None, &mut take)?;
            }
        }
        snapshots.finish().try_for_each(|record| take(Item::Record(&record, None)))
    }

    fn progress(&self) -> Result<ProgressBar> {
        if !self.shows_progress {
            return Ok(ProgressBar::hidden());
        }
        let length = self.files.iter().map(|(_, file)| file.is_file().then_some(file.len())).sum();
        let template = match length {
            Some(_) => "reading {bar:32} {bytes} of {total_bytes}, {eta} left",
            None => "reading {bytes}",
        };
        Ok(ProgressBar::with_draw_target(length, ProgressDrawTarget::stderr())
            .with_style(ProgressStyle::with_template(template)?)
            .with_finish(ProgressFinish::AndClear))
    }
}

fn open(path: &Path) -> io::Result<File> {
    if path == Path::new(STANDARD_INPUT) {
        return io::stdin().as_fd().try_clone_to_owned().map(File::from);
    }
    File::open(path)
}

fn name(path: &Path) -> String {
    if path == Path::new(STANDARD_INPUT) {
        "standard input".into()
    } else {
        path.display().to_string()
    }
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", name(path))
}

fn read_lines(
    path: &Path,
    content: impl BufRead,
    progress: &ProgressBar,
    mut take: impl FnMut(Record, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader::new(content);
    while let Some(read) = reader.read().with_context(|| cannot_read(path))? {
        let place = || format!("{}, line {}", name(path), reader.line_number());
        match read {
            Ok(record) => take(record, reader.line())?,
            Err(bad @ BadLine::Torn) => {
                progress.suspend(|| notice(format_args!("{}: {bad}, and is skipped", place())));
            }
            Err(bad) if reader.line_number() == 1 => bail!("{}: {bad}\n{READABLE}", place()),
            Err(bad) => bail!("{}: {bad}", place()),
        }
    }
    Ok(())
}
