//! HotSpot's own attach mechanism.
//!
//! A JVM that gets SIGQUIT while `/tmp/.attach_pidN` exists starts to listen on `/tmp/.java_pidN`, for
//! its own user and root. Each connection carries one operation.

use super::files::{TMP, by_descriptor};
use super::{Jvm, wait};
use anyhow::{Context, Result, bail, ensure};
use rustix::fs::OFlags;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

const PROTOCOL: &[u8] = b"1";
const MAX_ARGUMENT: usize = 1024;
const MAX_REPLY: u64 = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(20);

impl Jvm {
    /// Keeps other runs of this command away until it is dropped. A second SIGQUIT would make the JVM
    /// print its threads, and another build could load a second agent.
    pub(super) fn take_turn(&self) -> Result<File> {
        // Only those who may attach can open this.
        let lock = self.process.open("fd").with_context(|| self.process.closed_to_us())?;
        let take = || Ok((!matches!(lock.try_lock(), Err(TryLockError::WouldBlock))).then_some(()));
        wait::until(PATIENCE * 3, take)?
            .with_context(|| format!("another stackglot is attaching to JVM {}", self.pid()))?;
        Ok(lock)
    }

    /// Its feature release, such as 21.
    pub(super) fn release(&self) -> Result<Option<u32>> {
        let reply = self.operate("jcmd", [b"VM.version", b"", b""])?;
        let version = reply.lines().find_map(|line| line.strip_prefix("JDK "));
        Ok(version.and_then(|text| text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()))
    }

    /// Has the JVM call the library's `Agent_OnAttach`.
    pub(super) fn load(&self, library: &Path, options: &str) -> Result<()> {
        let arguments = [library.as_os_str().as_bytes(), b"true", options.as_bytes()];
        // Newer releases refuse until they have started. In older ones, the agent waits.
        let ask = || {
            let reply = self.operate("load", arguments)?;
            Ok(Some(reply).filter(|reply| !reply.contains("only permitted in the live phase")))
        };
        let reply = wait::until(PATIENCE, ask)?
            .with_context(|| format!("JVM {} has not finished starting; try again", self.pid()))?;
        // The first line is a status, which some releases leave at 0 after a failure.
        let outcome = reply.split_once('\n').map_or("", |(_, rest)| rest.trim());
        match outcome.strip_prefix("return code: ") {
            Some("0") => Ok(()),
            Some(code) => bail!(
                "the agent did not start in JVM {} (code {code}); the JVM's standard error says why",
                self.pid()
            ),
            None if outcome.contains("EnableDynamicAgentLoading") => bail!(
                "JVM {} lets no agent in while it runs, as under -XX:-EnableDynamicAgentLoading; \
                 restart it with -XX:+EnableDynamicAgentLoading",
                self.pid()
            ),
            None => bail!("JVM {} cannot load {}: {outcome}", self.pid(), library.display()),
        }
    }

    fn operate(&self, name: &str, arguments: [&[u8]; 3]) -> Result<String> {
        if let Some(long) = arguments.iter().find(|argument| argument.len() > MAX_ARGUMENT) {
            let long = String::from_utf8_lossy(long);
            bail!("a JVM takes no path of over {MAX_ARGUMENT} bytes, such as {long}");
        }
        let mut socket = self.connect()?;
        let [a, b, c] = arguments;
        let request = [PROTOCOL, name.as_bytes(), a, b, c, b""].join(&0);
        socket.write_all(&request).map_err(|error| self.hung_up(error))?;

        socket.set_read_timeout(Some(wait::GLANCE))?;
        let (mut socket, mut reply) = (socket.take(MAX_REPLY), Vec::new());
        let read = || match socket.read_to_end(&mut reply) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            read => read.map(Some).map_err(|error| self.hung_up(error)),
        };
        wait::until(PATIENCE, read)?.with_context(|| self.silent())?;
        ensure!(!reply.is_empty(), self.hung_up(ErrorKind::UnexpectedEof.into()));
        Ok(String::from_utf8_lossy(&reply).into_owned())
    }

    fn connect(&self) -> Result<UnixStream> {
        let path = self.well_known(".java_pid");
        let socket = match self.try_to_connect(&path)? {
            Some(socket) => socket,
            None => self.start_listener(&path)?,
        };
        self.process.ensure_peer(&socket, &path)?;
        socket.set_nonblocking(false)?;
        Ok(socket)
    }

    fn start_listener(&self, path: &Path) -> Result<UnixStream> {
        ensure!(
            !self.has_attach_disabled(),
            "JVM {} has attach disabled by -XX:+DisableAttachMechanism; restart it without that \
             flag, or under `stackglot run`",
            self.pid()
        );
        let trigger = self.well_known(".attach_pid");
        // One that is left over may be another user's, which the JVM would not heed.
        let _ = self.files.remove(&trigger);
        self.files.create(&trigger, b"").with_context(|| {
            format!("cannot create {} for JVM {}", trigger.display(), self.pid())
        })?;
        let connect = || self.process.ensure_alive().and_then(|()| self.try_to_connect(path));
        let socket = self.process.send_quit().and_then(|()| wait::until(PATIENCE, connect));
        let _ = self.files.remove(&trigger);
        socket?.with_context(|| format!("{}, or have attach disabled", self.silent()))
    }

    /// `None` if nothing listens there.
    fn try_to_connect(&self, path: &Path) -> Result<Option<UnixStream>> {
        let connect = |file: File| {
            let (family, flags) =
                (AddressFamily::UNIX, SocketFlags::NONBLOCK | SocketFlags::CLOEXEC);
            let socket = rustix::net::socket_with(family, SocketType::STREAM, flags, None)?;
            let address = SocketAddrUnix::new(by_descriptor(&file))?;
            self.files.as_user(|| Ok(rustix::net::connect(&socket, &address)?))?;
            Ok(UnixStream::from(socket))
        };
        match self.files.open(path, OFlags::PATH | OFlags::NOFOLLOW).and_then(connect) {
            Ok(socket) => Ok(Some(socket)),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::ConnectionRefused => Ok(None),
                // Its queue is full of requests that it has not taken.
                ErrorKind::WouldBlock => bail!(self.silent()),
                _ => bail!("cannot reach JVM {} through {}: {error}", self.pid(), path.display()),
            },
        }
    }

    fn well_known(&self, prefix: &str) -> PathBuf {
        Path::new(TMP).join(format!("{prefix}{}", self.process.own_pid))
    }

    fn silent(&self) -> String {
        let pid = self.pid();
        format!("JVM {pid} does not answer; it may be frozen or in a long pause")
    }

    fn hung_up(&self, error: io::Error) -> anyhow::Error {
        let refused = || anyhow::anyhow!("JVM {} refused the request: {error}", self.pid());
        self.process.ensure_alive().err().unwrap_or_else(refused)
    }
}
