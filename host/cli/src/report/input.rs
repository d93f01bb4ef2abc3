//! The files that a report reads.

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use stackglot_formats::{BadLine, Input, Reader};
use stackglot_model::{Record, notice};
use stackglot_policy::Format;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const STANDARD_INPUT: &str = "-";
const ONLY_JSONL: &str = "`report` reads only the files of `jsonl` sinks";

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

    /// Gives each record, with its line.
    pub(super) fn read(&self, mut take: impl FnMut(&Record, &[u8]) -> Result<()>) -> Result<()> {
        let progress = self.progress()?;
        for &(path, _) in &self.files {
            let file = progress.wrap_read(open(path).with_context(|| cannot_read(path))?);
            let input = Input::new(file).with_context(|| cannot_read(path))?;
            if let Some(what) = input.other_format.and_then(describe) {
                bail!("{} is {what}\n{ONLY_JSONL}", name(path));
            }
            let mut reader = Reader::new(input.content);
            while let Some(read) = reader.read().with_context(|| cannot_read(path))? {
                let place = || format!("{}, line {}", name(path), reader.line_number());
                match read {
                    Ok(record) => take(&record, reader.line())?,
                    Err(bad @ BadLine::Torn) => {
                        progress
                            .suspend(|| notice(format_args!("{}: {bad}, and is skipped", place())));
                    }
                    Err(bad) if reader.line_number() == 1 => {
                        bail!("{}: {bad}\n{ONLY_JSONL}", place())
                    }
                    Err(bad) => bail!("{}: {bad}", place()),
                }
            }
        }
        Ok(())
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

fn describe(format: Format) -> Option<&'static str> {
    match format {
        Format::Pprof => Some("a pprof profile, which `go tool pprof` opens"),
        Format::Jfr => Some("a JFR recording, which `jfr print` and JDK Mission Control open"),
        Format::Flame => Some("an HTML page, such as a flame graph, which a browser opens"),
        Format::Folded => Some("a file of folded stacks, which flame graph tools open"),
        Format::Jsonl | Format::Text | Format::Summary => None,
    }
}
