//! Running a command with a time-out, and talking to it while it runs.

use rustix::process::{Pid, Signal};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// How long anything may take. It is long because the machine may be busy.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Asks until `probe` has an answer, and panics with `what` if none comes in time.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let answer = poll(PATIENCE, probe);
    let Some(answer) = answer else { panic!("timed out waiting for {what}") };
    answer
}

fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < limit {
        if let Some(answer) = probe() {
            return Some(answer);
        }
        thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)),
        );
    }
    None
}

/// Ways to run a command.
pub trait Launch {
    /// Starts it, with pipes for all three streams.
    fn start(&mut self) -> Live;

    /// Runs it to its end, with no input.
    #[track_caller]
    fn finish(&mut self) -> Finished {
        self.start().finish()
    }
}

impl Launch for Command {
    fn start(&mut self) -> Live {
        let description = format!("{self:?}");
        self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = self.spawn().unwrap_or_else(|e| panic!("cannot start {description}: {e}"));
        let stdout = Output::collect(child.stdout.take().expect("piped"));
        let stderr = Output::collect(child.stderr.take().expect("piped"));
        Live { description, child, stdout, stderr }
    }
}

/// One output stream, read as it comes.
struct Output {
    shared: Arc<(Mutex<Lines>, Condvar)>,
    /// How many lines earlier waits have passed.
    passed: usize,
}

#[derive(Default)]
struct Lines {
    lines: Vec<String>,
    ended: bool,
}

impl Output {
    fn collect(stream: impl Read + Send + 'static) -> Self {
        let shared = Arc::new((Mutex::new(Lines::default()), Condvar::new()));
        let output = Self { shared: shared.clone(), passed: 0 };
        thread::spawn(move || {
            let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
            while stream.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                shared.0.lock().unwrap().lines.push(String::from_utf8_lossy(&line).into_owned());
                shared.1.notify_all();
                line.clear();
            }
            shared.0.lock().unwrap().ended = true;
            shared.1.notify_all();
        });
        output
    }

    fn next_line_with(&mut self, text: &str) -> Option<String> {
        let (mut found, (lines, grown)) = (None, &*self.shared);
        let waited = grown.wait_timeout_while(lines.lock().unwrap(), PATIENCE, |so_far| {
            while let (None, Some(line)) = (&found, so_far.lines.get(self.passed)) {
                self.passed += 1;
                found = line.contains(text).then(|| line.trim_end_matches('\n').to_owned());
            }
            found.is_none() && !so_far.ended
        });
        drop(waited);
        found
    }

    fn text(&self) -> String {
        self.shared.0.lock().unwrap().lines.concat()
    }

    fn has_ended(&self) -> bool {
        self.shared.0.lock().unwrap().ended
    }
}

/// A running command. Dropping it kills the command and its children.
pub struct Live {
    description: String,
    child: Child,
    stdout: Output,
    stderr: Output,
}

impl Live {
    /// Its process id. Under `stackglot run`, that is the command's own.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Writes one line to its standard input.
    #[track_caller]
    pub fn send(&mut self, line: &str) {
        let stdin = self.child.stdin.as_mut().expect("piped");
        if let Err(error) = stdin.write_all(format!("{line}\n").as_bytes()) {
            self.fail(&format!("cannot send {line:?}: {error}"));
        }
    }

    /// Sends a line, and returns the next line of standard output.
    #[track_caller]
    pub fn ask(&mut self, line: &str) -> String {
        self.send(line);
        self.wait_for_stdout("")
    }

    /// Returns the next line of standard output that holds `text`. Lines up to it are used up.
    #[track_caller]
    pub fn wait_for_stdout(&mut self, text: &str) -> String {
        match self.stdout.next_line_with(text) {
            Some(line) => line,
            None => self.fail(&format!("no line of standard output held {text:?}")),
        }
    }

    /// Returns the next line of standard error that holds `text`. Lines up to it are used up.
    #[track_caller]
    pub fn wait_for_stderr(&mut self, text: &str) -> String {
        match self.stderr.next_line_with(text) {
            Some(line) => line,
            None => self.fail(&format!("no line of standard error held {text:?}")),
        }
    }

    /// All of standard output so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// All of standard error so far.
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Closes its standard input, and waits for its end.
    #[track_caller]
    pub fn finish(self) -> Finished {
        self.finish_within(PATIENCE)
    }

    /// Like [`finish`](Self::finish), for work that needs more than [`PATIENCE`].
    #[track_caller]
    pub fn finish_within(mut self, limit: Duration) -> Finished {
        self.child.stdin = None;
        let ended = poll(limit, || {
            let drained = self.stdout.has_ended() && self.stderr.has_ended();
            if drained { self.child.try_wait().unwrap() } else { None }
        });
        let Some(status) = ended else { self.fail("it did not end in time") };
        let description = std::mem::take(&mut self.description);
        Finished { description, status, stdout: self.stdout.text(), stderr: self.stderr.text() }
    }

    #[track_caller]
    fn fail(&self, why: &str) -> ! {
        panic!("{why}\n{}", transcript(&self.description, &self.stdout.text(), &self.stderr.text()))
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let drained = self.stdout.has_ended() && self.stderr.has_ended();
        if !drained || matches!(self.child.try_wait(), Ok(None)) {
            let _ = rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Finished {
    pub(crate) description: String,
    /// How it ended.
    pub status: ExitStatus,
    /// All of standard output.
    pub stdout: String,
    /// All of standard error.
    pub stderr: String,
}

impl Finished {
    /// Asserts that the exit code is 0.
    #[track_caller]
    pub fn success(self) -> Self {
        self.code(0)
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn code(self, code: i32) -> Self {
        let transcript = || transcript(&self.description, &self.stdout, &self.stderr);
        assert_eq!(self.status.code(), Some(code), "{}\n{}", self.status, transcript());
        self
    }

    /// The agent's messages: each line of standard error that starts with `stackglot:`, with the
    /// indented lines that follow it.
    pub fn notices(&self) -> Vec<String> {
        let (mut notices, mut inside) = (Vec::<String>::new(), false);
        for line in self.stderr.lines() {
            match notices.last_mut() {
                Some(notice) if inside && line.starts_with("  ") => *notice += &format!("\n{line}"),
                _ => {
                    inside = line.starts_with("stackglot:");
                    notices.extend(inside.then(|| line.to_owned()));
                }
            }
        }
        notices
    }

    /// Asserts that exactly one of the [`notices`](Self::notices) holds `text`, and returns it.
    #[track_caller]
    pub fn one_notice(&self, text: &str) -> String {
        let mut found = self.notices();
        found.retain(|notice| notice.contains(text));
        assert_eq!(found.len(), 1, "messages with {text:?} in:\n{}", self.stderr);
        found.remove(0)
    }
}

fn transcript(command: &str, stdout: &str, stderr: &str) -> String {
    let tail =
        |text: &str| text[text.ceil_char_boundary(text.len().saturating_sub(6000))..].to_owned();
    format!("command: {command}\nstdout:\n{}\nstderr:\n{}", tail(stdout), tail(stderr))
}
