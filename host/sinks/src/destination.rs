//! A sink's file or standard error, and the telling of its failures.

use crate::file::SinkFile;
use stackglot_model::stream::{Batch, Stream};
use stackglot_model::{notice, routine};
use stackglot_policy::Sink;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

/// How long a sink must go without a failure to count as recovered. A nearly full disk or a slow pipe
/// fails on and off, and that is one problem.
pub(crate) const RECOVERY_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct Destination {
    name: String,
    /// Without one, it is standard error.
    file: Option<SinkFile>,
    stderr: Stream,
    last_failure: Option<Instant>,
}

impl Destination {
    pub(crate) fn new(name: &str, sink: &Sink, output_dir: Option<&Path>) -> Self {
        let file = sink.path.as_ref().map(|path| SinkFile::new(path, sink, output_dir));
        Self { name: name.into(), file, stderr: Stream::default(), last_failure: None }
    }

    pub(crate) fn adjust(&mut self, sink: &Sink) {
        if let Some(file) = &mut self.file {
            file.adjust(sink);
        }
    }

    /// What sets our text apart from the application's.
    pub(crate) fn lead(&self) -> &'static str {
        if self.file.is_none() { "stackglot: " } else { "" }
    }

    /// Returns how many of the records, from the first on, were written whole.
    pub(crate) fn append(&mut self, batch: &Batch) -> usize {
        let outcome = match &mut self.file {
            Some(file) => file.append(batch),
            None => self.stderr.write_to_stderr(batch),
        };
        let Err(failure) = outcome else {
            self.succeeded();
            return batch.ends.len();
        };
        if let Some(path) = self.file.as_ref().map(|file| file.path().to_owned()) {
            self.failed(&path, &failure.cause, "its records are dropped until it can");
        }
        batch.records_within(failure.written)
    }

    pub(crate) fn succeeded(&mut self) {
        if self.last_failure.take_if(|at| at.elapsed() > RECOVERY_INTERVAL).is_some() {
            routine(format_args!("the sink `{}` is being written again", self.name));
        }
    }

    pub(crate) fn failed(&mut self, path: &Path, cause: &io::Error, outcome: &str) {
        if self.last_failure.replace(Instant::now()).is_none() {
            let (name, path) = (&self.name, path.display());
            notice(format_args!("the sink `{name}` cannot write {path}: {cause}; {outcome}"));
        }
    }
}
