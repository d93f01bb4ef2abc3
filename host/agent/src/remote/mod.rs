//! The commands that reach into a running JVM.
//!
//! The agent listens to nothing. The command has the JVM load the library again, which only the JVM's
//! own user and root can do, and names a socket on which it is waiting.

mod connection;
mod dump;

use crate::agent::Agent;
use crate::control::{self, FOLLOWER, Follower, Paused};
use crate::lifecycle::{self, Connect};
use crate::status::Status;
use crate::watch::{Reader, WATCH};
use anyhow::{Context, Result, ensure};
use connection::Connection;
use parking_lot::Mutex;
use serde::Deserialize;
use stackglot_jvm::Jvm;
use stackglot_jvm::events::natives::raise_flag;
use stackglot_model::{collect_notices, notice};
use stackglot_policy::Options;
use std::path::{Path, PathBuf};
use std::sync::Once;

const CONTROL: &str = "control=";
const NO_SOURCE_MAPS: &str = "the JVM keeps source maps only for an agent that it starts with, so Kotlin's inline functions and JSP pages have the JVM's lines";
const RECOMPILING: &str = "before 21, the JDK recompiles all code, once, when a policy on exceptions or locks first comes into force";
const COARSE_SAMPLES: &str =
    "in code that was compiled before now, samples may miss inlined methods";

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "lowercase")]
enum Request {
    Attach {
        policy: Option<PathBuf>,
        #[serde(default)]
        while_connected: bool,
    },
    Detach,
    Status,
    Dump {
        thread: Option<String>,
        #[serde(default)]
        locals: bool,
        /// Each as the user has named it, and where it is.
        #[serde(default)]
        plugins: Vec<(String, PathBuf)>,
    },
}

/// `options` name a command's socket or, as from `jcmd`, are those of a start-up. The work is left to
/// another thread, since the JVM attends to no other tool meanwhile.
pub(crate) fn attach(options: &str, connect: impl Connect) {
    let socket = options.strip_prefix(CONTROL).map(PathBuf::from);
    let load = || {
        let options = Options::parse(if socket.is_some() { "" } else { options })
            .map_err(anyhow::Error::msg)?;
        ensure!(
            !options.exact_locals && !options.vm_exceptions,
            "`locals=exact` and `vm_exceptions` work only at start-up"
        );
        let policy = options.policy.clone();
        let (agent, jvm) = lifecycle::join(options, connect)?;
        Ok((Remote { agent, jvm }, policy))
    };
    let loaded: Result<_> = load();
    let work = move || {
        let outcome = match socket {
            Some(socket) => serve(&socket, loaded.map(|(remote, _)| remote)),
            None => loaded
                .and_then(|(remote, policy)| remote.attach(&mut FOLLOWER.lock(), policy).map(drop)),
        };
        outcome.inspect_err(|error| notice(format_args!("{error:#}"))).ok();
    };
    if let Err(error) = control::thread("stackglot-serve").spawn(work) {
        notice(format_args!("cannot start a thread for the command: {error}"));
    }
}

fn serve(socket: &Path, remote: Result<Remote>) -> Result<()> {
    let mut connection = Connection::open(socket)
        .with_context(|| format!("cannot reach the command at {}", socket.display()))?;
    let outcome = connection.request().and_then(|request| remote?.serve(request, &mut connection));
    connection.finish(outcome);
    Ok(())
}

#[derive(Clone, Copy)]
struct Remote {
    agent: &'static Agent,
    jvm: &'static Jvm,
}

impl Remote {
    fn serve(self, request: Request, connection: &mut Connection) -> Result<Status> {
        if let Request::Attach { .. } = request {
            self.say_what_is_missing(connection);
        }
        match request {
            Request::Attach { policy, while_connected: false } => {
                self.change(connection, |follower| self.attach(follower, policy))?;
            }
            Request::Attach { policy, while_connected: true } => {
                self.attach_for_now(policy, connection)?
            }
            Request::Detach => self.change(connection, |follower| self.detach(follower)),
            Request::Status => {}
            Request::Dump { thread, locals, plugins } => {
                self.change(connection, |_| WATCH.lock().begin_dump(self.agent, self.jvm));
                if !self.jvm.keeps_source_maps() && self.agent.pipeline.wants_source_maps() {
                    connection.notice(NO_SOURCE_MAPS);
                }
                let written =
                    dump::write(self.agent, self.jvm, thread, locals, &plugins, connection);
                WATCH.lock().end_dump(self.agent, self.jvm);
                written?;
            }
        }
        Ok(self.status())
    }

    /// Once in a JVM's life.
    fn say_what_is_missing(self, connection: &mut Connection) {
        static TOLD: Once = Once::new();
        TOLD.call_once(|| {
            let missing = [
                (!self.jvm.keeps_source_maps(), NO_SOURCE_MAPS),
                (self.agent.options.policy.is_none(), COARSE_SAMPLES),
                (
                    !self.jvm.keeps_source_maps()
                        && self.jvm.release().deoptimises_all_for_late_agent(),
                    RECOMPILING,
                ),
            ];
            missing
                .iter()
                .filter(|(applies, _)| *applies)
                .for_each(|(_, text)| connection.notice(text));
        });
    }

    /// One command at a time changes anything, and it hears what the agent has to say meanwhile.
    fn change<T>(
        self,
        connection: &mut Connection,
        work: impl FnOnce(&mut Option<Follower>) -> T,
    ) -> T {
        let mut follower = FOLLOWER.lock();
        let (outcome, notices) = collect_notices(|| work(&mut follower));
        drop(follower);
        notices.iter().for_each(|text| connection.notice(text));
        outcome
    }

    /// Gives back the file that it has replaced.
    fn attach(
        self,
        follower: &mut Option<Follower>,
        policy: Option<PathBuf>,
    ) -> Result<Option<Paused>> {
        // A Java API that has been used has found no agent, and does not look again unasked.
        self.jvm.attached(|env| raise_flag(self.jvm, env, "stackglot.Native", c"attached"))?;
        let Some(path) =
            policy.or_else(|| self.agent.options.policy.clone().filter(|_| follower.is_none()))
        else {
            WATCH.lock().serve(self.agent, self.jvm, Reader::Dumps);
            return Ok(None);
        };
        control::switch_to(self.agent, self.jvm, follower, path)
    }

    /// Afterwards, all is as it was, unless another command has changed it meanwhile.
    fn attach_for_now(self, policy: Option<PathBuf>, connection: &mut Connection) -> Result<()> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn =
            TURN.try_lock().context("another `attach --duration` is under way in this JVM")?;
        let path_of =
            |follower: &Option<Follower>| follower.as_ref().map(|follower| follower.path.clone());
        let (earlier, ours) = self.change(connection, |follower| {
            self.attach(follower, policy).map(|earlier| (earlier, path_of(follower)))
        })?;
        connection.finish(Ok(self.status()));
        connection.wait_for_hang_up();
        self.change(connection, |follower| {
            if path_of(follower) == ours {
                self.detach(follower);
                *follower = earlier
                    .map(|earlier| control::resume(self.agent, self.jvm, earlier))
                    .transpose()?;
            }
            Ok(())
        })
    }

    fn detach(self, follower: &mut Option<Follower>) {
        *follower = None;
        WATCH.lock().clear(self.agent, self.jvm);
        self.agent.pipeline.close_sinks();
        self.agent.reloads.lock().last_error = None;
    }

    fn status(self) -> Status {
        let path = FOLLOWER.lock().as_ref().map(|follower| follower.path.clone());
        let is_attached = path.is_some() || WATCH.lock().serves_dumps();
        Status::new(self.agent, self.agent.pipeline.policies(), (path.as_deref(), is_attached))
    }
}
