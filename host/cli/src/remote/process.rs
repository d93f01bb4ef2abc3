//! The target, as /proc shows it. Nothing here disturbs it.

use super::wait;
use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::fs::{Dir, Mode, OFlags};
use rustix::process::{Gid, Signal, Uid, getegid, geteuid};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How long a JVM that has only just been launched gets to start.
const START_PATIENCE: Duration = Duration::from_secs(10);
/// The last of these starts once the JVM can take a request to attach.
const THREADS_OF_A_READY_JVM: [&str; 2] = ["VM Thread", "Service Thread"];

/// A HotSpot JVM that can take a request to attach, and that we may command.
pub(super) struct Process {
    pub(super) pid: u32,
    /// Its id in its own pid namespace.
    pub(super) own_pid: u32,
    pub(super) user: User,
    /// `/proc/PID`. It stays with this process if the number is used again, and serves as a pidfd.
    folder: OwnedFd,
}

#[derive(Clone)]
pub(super) struct User {
    pub(super) uid: Uid,
    pub(super) gid: Gid,
    pub(super) groups: Vec<Gid>,
}

/// A file that the process has in memory.
pub(super) struct Mapping {
    /// As the process sees it.
    pub(super) path: PathBuf,
    pub(super) is_deleted: bool,
}

/// `/proc/PID/status`.
struct Status(String);

impl Status {
    fn read(folder: &OwnedFd) -> io::Result<Self> {
        Ok(Self(String::from_utf8_lossy(&read(folder, "status")?).into_owned()))
    }

    fn field(&self, name: &str) -> &str {
        let value = self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.unwrap_or_default().trim()
    }

    fn numbers(&self, name: &str) -> impl Iterator<Item = u32> {
        self.field(name).split_whitespace().filter_map(|word| word.parse().ok())
    }

    fn has_ended(&self) -> bool {
        self.field("State").starts_with(['Z', 'X'])
    }

    fn user(&self) -> Option<User> {
        // The second of each is the effective one.
        Some(User {
            uid: Uid::from_raw(self.numbers("Uid").nth(1)?),
            gid: Gid::from_raw(self.numbers("Gid").nth(1)?),
            groups: self.numbers("Groups").map(Gid::from_raw).collect(),
        })
    }
}

impl Process {
    pub(super) fn find_jvm(pid: u32) -> Result<Self> {
        let found = File::open(format!("/proc/{pid}")).map(OwnedFd::from);
        let found = found.and_then(|folder| Ok((Status::read(&folder)?, folder)));
        let (status, folder) = found.map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => anyhow!("process {pid} is another user's; run as root"),
            _ => anyhow!("there is no process {pid}"),
        })?;
        let leader = status.numbers("Tgid").next().unwrap_or(pid);
        ensure!(leader == pid, "{pid} is a thread of process {leader}; give that number instead");
        ensure!(!status.has_ended(), "process {pid} has ended, and only awaits its parent");

        let user = status.user().with_context(|| format!("cannot tell whose process {pid} is"))?;
        ensure!(
            geteuid().is_root() || (geteuid(), getegid()) == (user.uid, user.gid),
            "process {pid} belongs to user {} and group {}; run this as both of those, or as root",
            user.uid.as_raw(),
            user.gid.as_raw()
        );
        let own_pid = status.numbers("NSpid").last().unwrap_or(pid);
        let process = Self { pid, own_pid, user, folder };
        let is_ready = wait::until(START_PATIENCE, || Ok(process.is_ready()?.then_some(())))?;
        is_ready.with_context(|| {
            format!("process {pid} has loaded Java's libraries, but no JVM has started in it")
        })?;
        Ok(process)
    }

    /// Fails if waiting cannot help.
    fn is_ready(&self) -> Result<bool> {
        let (pid, status) = (self.pid, self.running_status()?);
        let mappings = self.mappings()?;
        let has = |name: &str| mappings.iter().any(|mapping| mapping.path.ends_with(name));
        ensure!(
            has("libjvm.so") || has("libjli.so") || has("bin/java"),
            "process {pid} ({}) is not a JVM{}",
            status.field("Name"),
            self.child_jvm().map(|child| format!(", but its child {child} is")).unwrap_or_default()
        );
        let is_j9 = |mapping: &Mapping| mapping.path.to_string_lossy().contains("/libj9vm");
        ensure!(!mappings.iter().any(is_j9), "process {pid} is an OpenJ9 JVM; only HotSpot works");
        ensure!(
            !status.field("State").starts_with(['T', 't']),
            "JVM {pid} is stopped, so it cannot answer; let it go on with `kill -CONT {pid}`, or \
             from its debugger"
        );
        let threads = self.thread_names();
        Ok(has("libjvm.so")
            && THREADS_OF_A_READY_JVM.iter().all(|name| threads.iter().any(|each| each == name)))
    }

    /// A launcher's script is often what the user has found.
    fn child_jvm(&self) -> Option<String> {
        let children = self.read(&format!("task/{}/children", self.pid)).ok()?;
        let is_jvm = |child: &&str| {
            std::fs::read_to_string(format!("/proc/{child}/maps"))
                .is_ok_and(|maps| maps.contains("/libjvm.so"))
        };
        String::from_utf8(children).ok()?.split_whitespace().find(is_jvm).map(str::to_owned)
    }

    fn running_status(&self) -> Result<Status> {
        let status = Status::read(&self.folder).ok().filter(|status| !status.has_ended());
        status.with_context(|| format!("process {} has ended", self.pid))
    }

    pub(super) fn ensure_alive(&self) -> Result<()> {
        self.running_status().map(drop)
    }

    /// Sends SIGQUIT, which would end a process that does not catch it.
    pub(super) fn send_quit(&self) -> Result<()> {
        let caught = u64::from_str_radix(self.running_status()?.field("SigCgt"), 16).unwrap_or(0);
        ensure!(
            caught >> (Signal::QUIT.as_raw() - 1) & 1 == 1,
            "JVM {} does not catch SIGQUIT (it may have -Xrs), and its socket /tmp/.java_pid{} is \
             gone; it takes no request until it is restarted",
            self.pid,
            self.own_pid
        );
        rustix::process::pidfd_send_signal(&self.folder, Signal::QUIT)
            .with_context(|| format!("cannot signal JVM {}", self.pid))
    }

    /// In the order of their creation.
    pub(super) fn thread_names(&self) -> Vec<String> {
        let tasks = self.open("task").ok().and_then(|tasks| Dir::new(tasks).ok());
        let name = |task: rustix::fs::DirEntry| {
            let name = self.read(&format!("task/{}/comm", task.file_name().to_str().ok()?)).ok()?;
            Some(String::from_utf8_lossy(name.trim_ascii_end()).into_owned())
        };
        tasks.into_iter().flatten().map_while(Result::ok).filter_map(name).collect()
    }

    pub(super) fn mappings(&self) -> Result<Vec<Mapping>> {
        let maps = self.read("maps").with_context(|| self.closed_to_us())?;
        let root = self.link("root");
        let mapping = |line: &[u8]| {
            let name = &line[line.iter().position(|&byte| byte == b'/')?..];
            let deleted = name.strip_suffix(b" (deleted)");
            let path = PathBuf::from(OsString::from_vec(deleted.unwrap_or(name).to_vec()));
            Some(Mapping { path: seen_from(&root, &path), is_deleted: deleted.is_some() })
        };
        Ok(maps.split(|&byte| byte == b'\n').filter_map(mapping).collect())
    }

    /// As the process sees it.
    pub(super) fn current_folder(&self) -> PathBuf {
        seen_from(&self.link("root"), &self.link("cwd"))
    }

    fn link(&self, name: &str) -> PathBuf {
        let target = rustix::fs::readlinkat(&self.folder, name, Vec::new()).unwrap_or_default();
        OsString::from_vec(target.into_bytes()).into()
    }

    /// The words of `cmdline` or `environ`.
    pub(super) fn words(&self, name: &str) -> Vec<String> {
        let bytes = self.read(name).unwrap_or_default();
        String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
    }

    /// A variable of the environment that it started with.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let value = |pair: &String| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        self.words("environ").iter().find_map(value)
    }

    pub(super) fn closed_to_us(&self) -> String {
        format!("cannot look into process {}; that takes root, with CAP_SYS_PTRACE", self.pid)
    }

    /// Opens an entry of `/proc/PID`.
    pub(super) fn open(&self, name: &str) -> io::Result<File> {
        open(&self.folder, name)
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        read(&self.folder, name)
    }

    /// Fails unless the other end of the socket is this process.
    pub(super) fn ensure_peer(&self, socket: &impl std::os::fd::AsFd, name: &Path) -> Result<()> {
        let peer = rustix::net::sockopt::socket_peercred(socket)?.pid.as_raw_pid();
        if peer.cast_unsigned() != self.pid {
            bail!("{} is in use by process {peer}, not by JVM {}", name.display(), self.pid);
        }
        self.ensure_alive()
    }
}

/// /proc gives the paths of a process under `chroot` from our root.
fn seen_from(root: &Path, path: &Path) -> PathBuf {
    Path::new("/").join(path.strip_prefix(root).unwrap_or(path))
}

fn open(folder: &OwnedFd, name: &str) -> io::Result<File> {
    Ok(rustix::fs::openat(folder, name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?.into())
}

fn read(folder: &OwnedFd, name: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(folder, name)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}
