//! Runs a program so that the application's own child handling never meets it.
//!
//! A child of the JVM would send it `SIGCHLD`, and be reaped by an application's `waitpid(-1)`. A
//! child that was cloned with no exit signal does neither, but only until it calls `execve`. So such
//! a child, the supervisor, starts the program and waits for it. It shares the JVM's memory, so
//! nothing is copied, and the JVM's descriptors, so it keeps none open.
//!
//! Until `execve`, every system call is one that the JVM makes for a thread or a `ProcessBuilder`.
//! The clones run on the calling thread's thread-locals, so they must not allocate, lock or panic.
#![allow(unsafe_code, reason = "clones the process")]

use crate::address_space;
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::{Errno, FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::thread::{ClockId, Timespec, clock_nanosleep_relative};
use rustix::{pipe, stdio};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::time::Duration;
use std::{io, mem, ptr};

const POLL_INTERVAL_MILLIS: u8 = 2;
const STACK_SIZE: usize = 64 << 10;
const PIPE_SIZE: usize = 64 << 10;

pub(super) struct Command {
    pub program: &'static CStr,
    /// With the program's name first. It gets no environment.
    pub arguments: Vec<CString>,
    /// Above 2. The program finds it under the same number.
    pub inherited: BorrowedFd<'static>,
}

pub(super) struct Finished {
    pub ending: ExitKind,
    /// Standard output and error together. `None` if there was more than allowed.
    pub output: Option<Vec<u8>>,
}

pub(super) enum ExitKind {
    Exited(i32),
    Signalled(i32),
    TimedOut,
}

/// What the clones read, and where they leave the outcome.
struct Shared {
    command: Command,
    argv: Vec<*const c_char>,
    stdin: OwnedFd,
    stdout: OwnedFd,
    /// The timeout is counted in these, so that a pause of the whole container is not part of it.
    intervals: u128,
    /// The supervisor's and the program's. The element gives the alignment.
    stacks: [*mut [u128]; 2],
    /// The process that made the latest clone.
    parent: AtomicI32,
    status: AtomicI32,
    errno: AtomicI32,
    timed_out: AtomicBool,
}

impl Shared {
    /// Has the current clone killed when its parent ends. It fails if that has ended already.
    fn end_with_parent(&self) -> Result<(), Errno> {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        let is_alive = Pid::as_raw(process::getppid()) == self.parent.load(SeqCst);
        is_alive.then_some(()).ok_or(Errno::SRCH)
    }

    fn fail(&self, error: Errno) -> c_int {
        self.errno.store(error.raw_os_error(), SeqCst);
        0
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        for stack in self.stacks {
            // SAFETY: it came from a box, and `run` leaks this value if a clone may still be alive.
            drop(unsafe { Box::from_raw(stack) });
        }
    }
}

/// So that making the program's standard streams cannot overwrite it.
pub(super) fn above_stdio(descriptor: OwnedFd) -> io::Result<OwnedFd> {
    Ok(if descriptor.as_raw_fd() > 2 { descriptor } else { fcntl_dupfd_cloexec(&descriptor, 3)? })
}

/// Gives the program `input`, which it must know the length of, and waits until it has ended.
pub(super) fn run(
    command: Command,
    input: [&[u8]; 2],
    max_output: usize,
    timeout: Duration,
) -> io::Result<Finished> {
    // All four ends stay open, so a write never raises `SIGPIPE`.
    let (stdin, to_program) = pipe::pipe_with(pipe::PipeFlags::CLOEXEC)?;
    let (from_program, stdout) = pipe::pipe_with(pipe::PipeFlags::CLOEXEC)?;
    fcntl_setfl(&to_program, OFlags::NONBLOCK)?;
    fcntl_setfl(&from_program, OFlags::NONBLOCK)?;
    let mut pipes =
        Pipes { to_program, input, from_program, output: Ok(Some(Vec::new())), max_output };
    let stack = |()| Box::into_raw(vec![0; STACK_SIZE / size_of::<u128>()].into_boxed_slice());
    let shared = Box::leak(Box::new(Shared {
        argv: command.arguments.iter().map(|each| each.as_ptr()).chain([ptr::null()]).collect(),
        command,
        stdin: above_stdio(stdin)?,
        stdout: above_stdio(stdout)?,
        intervals: timeout.as_millis() / u128::from(POLL_INTERVAL_MILLIS),
        stacks: [(); 2].map(stack),
        parent: AtomicI32::new(0),
        status: AtomicI32::new(0),
        errno: AtomicI32::new(0),
        timed_out: AtomicBool::new(false),
    }));
    let shared = ptr::from_mut(shared);
    // SAFETY: it is freed only below, once both clones have ended, and nothing changes but atomics.
    let supervisor = unsafe { start_supervisor(&*shared) };
    if supervisor.is_ok_and(|supervisor| !pipes.serve_until_exit(supervisor)) {
        return Err(io::Error::other("it was killed"));
    }
    // SAFETY: it came from a box. The supervisor never started, or it has outlived the program.
    let shared = unsafe { Box::from_raw(shared) };
    supervisor?;
    let status = shared.status.load(SeqCst);
    let ending = match shared.errno.load(SeqCst) {
        0 if shared.timed_out.load(SeqCst) => ExitKind::TimedOut,
        0 if libc::WIFSIGNALED(status) => ExitKind::Signalled(libc::WTERMSIG(status)),
        0 => ExitKind::Exited(libc::WEXITSTATUS(status)),
        errno => return Err(io::Error::from_raw_os_error(errno)),
    };
    Ok(Finished { ending, output: pipes.output? })
}

/// The JVM's ends of the program's standard streams.
struct Pipes<'a> {
    to_program: OwnedFd,
    input: [&'a [u8]; 2],
    from_program: OwnedFd,
    output: io::Result<Option<Vec<u8>>>,
    max_output: usize,
}

impl Pipes<'_> {
    /// Says whether the supervisor ended by itself.
    fn serve_until_exit(&mut self, supervisor: Pid) -> bool {
        let options = WaitOptions::from_bits_retain((libc::WNOHANG | libc::__WALL) as u32);
        let mut chunk = vec![0; PIPE_SIZE];
        loop {
            let waited = process::waitpid(Some(supervisor), options);
            while let Ok(len @ 1..) = rustix::io::read(&self.from_program, &mut chunk[..]) {
                self.keep(&chunk[..len]);
            }
            match waited {
                Ok(None) => self.write_and_wait(),
                Ok(Some((_, status))) => return status.exited(),
                Err(_) => return false,
            }
        }
    }

    fn keep(&mut self, chunk: &[u8]) {
        let Ok(Some(output)) = &mut self.output else { return };
        let len = output.len() + chunk.len();
        if len > self.max_output {
            self.output = Ok(None);
        } else if len <= output.capacity() {
            output.extend(chunk);
        } else {
            let larger = address_space::buffer(len.next_power_of_two());
            self.output =
                larger.map_err(|_| io::ErrorKind::OutOfMemory.into()).map(|mut larger| {
                    larger.extend(output.iter().chain(chunk));
                    Some(larger)
                });
        }
    }

    fn write_and_wait(&mut self) {
        let unsent = self.input.iter_mut().find(|part| !part.is_empty());
        let writable = if unsent.is_some() { libc::POLLOUT } else { 0 };
        if let Some(part) = unsent {
            *part = &part[rustix::io::write(&self.to_program, part).unwrap_or(0)..];
        }
        let mut wanted = [(&self.to_program, writable), (&self.from_program, libc::POLLIN)]
            .map(|(end, events)| libc::pollfd { fd: end.as_raw_fd(), events, revents: 0 });
        // SAFETY: the array has that many entries.
        unsafe { libc::poll(wanted.as_mut_ptr(), 2, POLL_INTERVAL_MILLIS.into()) };
    }
}

/// # Safety
/// `shared` stays valid until both clones have ended.
unsafe fn start_supervisor(shared: &Shared) -> Result<Pid, Errno> {
    // SAFETY: the sets are valid, and the caller keeps `shared`. The clones inherit a mask that
    // blocks everything, so none of the JVM's handlers runs in them.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let supervisor = clone(supervise, shared.stacks[0], libc::CLONE_FILES, shared);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        supervisor
    }
}

/// # Safety
/// Nothing else uses `stack`. It and `shared` stay valid until the clone ends or calls `execve`.
unsafe fn clone(
    main: extern "C" fn(*mut c_void) -> c_int,
    stack: *mut [u128],
    flags: c_int,
    shared: &Shared,
) -> Result<Pid, Errno> {
    let top = stack.cast::<u128>().wrapping_add(stack.len()).cast();
    shared.parent.store(Pid::as_raw(Some(process::getpid())), SeqCst);
    let shared = ptr::from_ref(shared).cast_mut().cast();
    // SAFETY: by the contract.
    let pid = unsafe { libc::clone(main, top, libc::CLONE_VM | flags, shared) };
    Pid::from_raw(pid.max(0)).ok_or_else(last_errno)
}

fn last_errno() -> Errno {
    Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)
}

extern "C" fn supervise(shared: *mut c_void) -> c_int {
    // SAFETY: `clone` passes a `Shared` that outlives this process.
    let shared = unsafe { &*shared.cast::<Shared>() };
    if let Err(error) = shared.end_with_parent() {
        return shared.fail(error);
    }
    // If the application ignores `SIGCHLD`, the exit status would be lost. This is the bare system
    // call, since `libjsig` puts a lock around `sigaction`.
    let default_action = [0_u64; 4];
    // SAFETY: zeros are the kernel's default action, and this process has its own table of them.
    unsafe {
        libc::syscall(libc::SYS_rt_sigaction, libc::SIGCHLD, &default_action, 0_usize, 8_usize)
    };
    let flags = libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: that stack is the program's alone, and `shared` is kept as for this process.
    let program = match unsafe { clone(execute, shared.stacks[1], flags, shared) } {
        Ok(program) => program,
        Err(error) => return shared.fail(error),
    };
    let interval = Timespec { tv_sec: 0, tv_nsec: i64::from(POLL_INTERVAL_MILLIS) * 1_000_000 };
    let mut left = shared.intervals;
    loop {
        match process::waitpid(Some(program), WaitOptions::NOHANG) {
            Ok(Some((_, status))) => {
                shared.status.store(status.as_raw(), SeqCst);
                return 0;
            }
            Ok(None) if left == 0 => {
                shared.timed_out.store(true, SeqCst);
                let _ = process::kill_process(program, Signal::KILL);
            }
            Ok(None) => left -= 1,
            Err(error) => return shared.fail(error),
        }
        let _ = clock_nanosleep_relative(ClockId::Monotonic, &interval);
    }
}

extern "C" fn execute(shared: *mut c_void) -> c_int {
    // SAFETY: `clone` passes a `Shared` that is valid until `execve`.
    let shared = unsafe { &*shared.cast::<Shared>() };
    let prepared = shared
        .end_with_parent()
        .and_then(|()| stdio::dup2_stdin(&shared.stdin))
        .and_then(|()| stdio::dup2_stdout(&shared.stdout))
        .and_then(|()| stdio::dup2_stderr(&shared.stdout))
        .and_then(|()| fcntl_setfd(shared.command.inherited, FdFlags::empty()));
    if let Err(error) = prepared {
        return shared.fail(error);
    }
    let (program, environment) = (shared.command.program, [ptr::null()]);
    // SAFETY: these are a C string and two lists of them, which end in null.
    unsafe { libc::execve(program.as_ptr(), shared.argv.as_ptr(), environment.as_ptr()) };
    shared.fail(last_errno())
}
