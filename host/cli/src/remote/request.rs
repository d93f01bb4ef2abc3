//! One request to the agent.
//!
//! The agent listens to nothing. We listen, and have the JVM load the library with the socket's path;
//! the agent connects, reads one line of JSON, and answers with lines of its own.

use super::files::by_descriptor;
use super::{Jvm, wait};
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use stackglot_model::notice;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::time::Duration;

const OLDEST_RELEASE: u32 = 11;
/// From this release on, a JVM warns about an agent that comes late.
const WARNING_RELEASE: u32 = 21;

const CONNECT_PATIENCE: Duration = Duration::from_secs(20);
/// A first answer can take the compiling of plugins, on a busy machine.
const ANSWER_PATIENCE: Duration = Duration::from_secs(120);
const MAX_LINE: usize = 64 << 20;
const SOCKET: &str = "control";

pub(super) struct Request<'a> {
    jvm: &'a Jvm,
    answers: BufReader<UnixStream>,
    /// As much of the next line as has come.
    line: Vec<u8>,
}

/// What the agent said, apart from its notices.
pub(super) enum Heard {
    Nothing,
    /// A capture record, with the end of its line.
    Record(Vec<u8>),
    Ok(Value),
    End,
}

impl Jvm {
    /// Sends a request, and loads the agent first if need be.
    pub(super) fn request(&self, request: &Value) -> Result<Request<'_>> {
        let turn = self.take_turn()?;
        let (library, warning) = match self.loaded_library()? {
            Some(library) => (library, None),
            None => self.prepare_first_load()?,
        };
        let folder = self.files.private_folder()?;
        let (path, address) =
            (folder.path.join(SOCKET), by_descriptor(&folder.folder).join(SOCKET));
        let listener = self.files.as_user(|| UnixListener::bind(address));
        let listener = listener.with_context(|| format!("cannot listen on {}", path.display()))?;
        listener.set_nonblocking(true)?;
        self.load(&library, &format!("control={}", path.display()))?;
        drop(turn);
        warning.inspect(|warning| notice(warning));

        let accept = || match listener.accept() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.process.ensure_alive().map(|()| None)
            }
            accepted => Ok(Some(accepted?.0)),
        };
        let mut socket = wait::until(CONNECT_PATIENCE, accept)?.with_context(|| {
            format!("the agent in JVM {} does not answer; see the JVM's standard error", self.pid())
        })?;
        self.process.ensure_peer(&socket, &path)?;
        socket.set_read_timeout(Some(wait::GLANCE))?;
        socket
            .write_all(format!("{request}\n").as_bytes())
            .map_err(|error| anyhow::anyhow!("the agent in JVM {} hung up: {error}", self.pid()))?;
        let answers = BufReader::with_capacity(256 << 10, socket);
        Ok(Request { jvm: self, answers, line: Vec::new() })
    }

    /// The library to load, and what to tell the user once that is done.
    fn prepare_first_load(&self) -> Result<(PathBuf, Option<String>)> {
        let (pid, release) = (self.pid(), self.release()?.unwrap_or(OLDEST_RELEASE));
        ensure!(
            release >= OLDEST_RELEASE,
            "JVM {pid} is JDK {release}, and before {OLDEST_RELEASE} the agent must start with the JVM: use `stackglot run`"
        );
        let is_allowed =
            || self.flags().iter().any(|flag| flag == "-XX:+EnableDynamicAgentLoading");
        let warning = (release >= WARNING_RELEASE && !is_allowed()).then(|| {
            format!(
                "JDK {release} warns once, on its own standard error, that an agent was loaded; \
                 -XX:+EnableDynamicAgentLoading hides that"
            )
        });
        Ok((self.offer_library()?, warning))
    }
}

impl Request<'_> {
    /// Waits for the answer to a request that brings no records.
    pub(super) fn answer(&mut self) -> Result<Value> {
        self.answer_after(|_| Ok(()))
    }

    /// Waits for the answer, and passes on each record that comes before it.
    pub(super) fn answer_after(
        &mut self,
        record: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Value> {
        if let Some(value) = self.answer_or_end(record)? {
            return Ok(value);
        }
        self.jvm.process.ensure_alive()?;
        bail!("the agent in JVM {} hung up; the JVM may be exiting", self.jvm.pid())
    }

    /// `None` if the agent hangs up first.
    pub(super) fn answer_or_end(
        &mut self,
        mut record: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Option<Value>> {
        let pid = self.jvm.pid();
        loop {
            let listen =
                || Ok(Some(self.listen()?).filter(|heard| !matches!(heard, Heard::Nothing)));
            match wait::until(ANSWER_PATIENCE, listen)? {
                Some(Heard::Ok(value)) => return Ok(Some(value)),
                Some(Heard::Record(line)) => record(&line)?,
                Some(Heard::End) => return Ok(None),
                _ => bail!("the agent in JVM {pid} has been silent for {ANSWER_PATIENCE:?}"),
            }
        }
    }

    /// Ends a request that lasts while we are connected. Its last answer follows.
    pub(super) fn hang_up(&self) {
        // If the agent has gone, reading says so.
        let _ = self.answers.get_ref().shutdown(Shutdown::Write);
    }

    /// Listens for a moment. Notices are printed, and an error from the agent is returned as one.
    pub(super) fn listen(&mut self) -> Result<Heard> {
        let (pid, room) = (self.jvm.pid(), (MAX_LINE - self.line.len()) as u64);
        match self.answers.by_ref().take(room).read_until(b'\n', &mut self.line) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Heard::Nothing),
            Ok(_) if self.line.ends_with(b"\n") => {}
            _ if self.line.len() < MAX_LINE => return Ok(Heard::End),
            _ => bail!("the agent in JVM {pid} sent a line of over {} MiB", MAX_LINE >> 20),
        }
        let line = std::mem::take(&mut self.line);
        if line.starts_with(br#"{"v":"#) {
            return Ok(Heard::Record(line));
        }
        let mut said: Value = serde_json::from_slice(&line)
            .with_context(|| format!("cannot understand the agent in JVM {pid}"))?;
        if let Some(error) = said["error"].as_str() {
            bail!("{error}");
        }
        said["notice"].as_str().inspect(|text| notice(text));
        Ok(said.get_mut("ok").map_or(Heard::Nothing, |value| Heard::Ok(value.take())))
    }
}
