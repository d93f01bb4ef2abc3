//! The line of JSON that a command sends, and the lines that answer it.

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use stackglot_formats::JsonEncoder;
use stackglot_model::Record;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

const MAX_REQUEST: u64 = 64 << 10;
/// How long the command may take to speak, or to listen.
const IO_TIMEOUT: Duration = Duration::from_secs(30);
const BUFFER: usize = 128 << 10;
/// So that the command does not take a slow dump for a stuck one.
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    socket: UnixStream,
    encoder: JsonEncoder,
    out: Vec<u8>,
    last_flush: Instant,
    is_broken: bool,
}

impl Connection {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let (owner, own) = (path.symlink_metadata()?.uid(), rustix::process::geteuid().as_raw());
        ensure!(owner == own || owner == 0, "it belongs to another user");
        let socket = UnixStream::connect(path)?;
        socket.set_read_timeout(Some(IO_TIMEOUT))?;
        socket.set_write_timeout(Some(IO_TIMEOUT))?;
        Ok(Self {
            socket,
            encoder: JsonEncoder::default(),
            out: Vec::new(),
            last_flush: Instant::now(),
            is_broken: false,
        })
    }

    pub(super) fn request<T: DeserializeOwned>(&self) -> Result<T> {
        let mut line = Vec::new();
        BufReader::new((&self.socket).take(MAX_REQUEST)).read_until(b'\n', &mut line)?;
        serde_json::from_slice(&line).context(
            "the agent in this JVM does not know the request, and may be older than the command",
        )
    }

    pub(super) fn wait_for_hang_up(&self) {
        self.socket
            .set_read_timeout(None)
            .and_then(|()| std::io::copy(&mut &self.socket, &mut std::io::sink()))
            .ok();
    }

    pub(super) fn notice(&mut self, text: &str) {
        self.send(&json!({ "notice": text }));
    }

    /// Says whether the command is still listening.
    pub(super) fn record(&mut self, record: &Record) -> bool {
        self.encoder.encode(record, &mut self.out);
        if self.out.len() >= BUFFER || self.last_flush.elapsed() >= FLUSH_INTERVAL {
            self.flush();
        }
        !self.is_broken
    }

    pub(super) fn finish(&mut self, outcome: Result<impl Serialize>) {
        self.send(&outcome.map_or_else(
            |error| json!({ "error": format!("{error:#}") }),
            |value| json!({ "ok": value }),
        ));
    }

    fn send(&mut self, line: &serde_json::Value) {
        self.out.extend(format!("{line}\n").bytes());
        self.flush();
    }

    fn flush(&mut self) {
        self.is_broken = self.is_broken || self.socket.write_all(&self.out).is_err();
        self.out.clear();
        self.last_flush = Instant::now();
    }
}
