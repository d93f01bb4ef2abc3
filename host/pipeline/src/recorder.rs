//! Appends distinct captures to a file, for plugin authors to replay.

use foldhash::HashSet;
use stackglot_model::{Capture, notice};
use stackglot_resolve::{Recording, Resolver, hash};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

/// Recording stops after this many distinct captures, or bytes.
const MAX_LINES: usize = 10_000;
const MAX_BYTES: usize = 256 << 20;

pub(crate) struct Recorder {
    folder: PathBuf,
    file: Option<File>,
    seen: HashSet<u64>,
    bytes: usize,
}

impl Recorder {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, file: None, seen: HashSet::default(), bytes: 0 }
    }

    pub(crate) fn add(&mut self, resolver: &Resolver, capture: &Capture, class: &str) {
        if self.seen.len() < MAX_LINES
            && self.bytes < MAX_BYTES
            && let Err(error) = self.write(resolver, capture, class)
        {
            notice(format_args!("cannot record captures in {}: {error}", self.folder.display()));
            self.bytes = MAX_BYTES;
        }
    }

    fn write(&mut self, resolver: &Resolver, capture: &Capture, class: &str) -> io::Result<()> {
        let mut recording = Recording::new(resolver, capture, class);
        if !self.seen.insert(hash(serde_json::to_vec(&recording)?)) {
            return Ok(());
        }
        recording.add_class_files(resolver, capture);
        let mut line = serde_json::to_vec(&recording)?;
        line.push(b'\n');
        self.bytes += line.len();
        let file = self.file.take().map_or_else(|| self.create(), Ok)?;
        self.file.insert(file).write_all(&line)
    }

    /// A JVM with the same pid may be writing its own, or may have left half a line.
    fn create(&self) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        let (pid, mut number) = (std::process::id(), 0);
        loop {
            let infix = if number == 0 { String::new() } else { format!(".{number}") };
            let path = self.folder.join(format!("recording-{pid}{infix}.jsonl"));
            match OpenOptions::new().create_new(true).append(true).mode(0o600).open(path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
                opened => return opened,
            }
        }
    }
}
